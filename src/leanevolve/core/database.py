"""Turns SQLite's errors into errors with a cause and a recovery."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator

from leanevolve.core.errors import InfrastructureError, LeanEvolveError, disk_full

# Our queries are fixed, so a plain error means that the tables are not ours.
_DAMAGE = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


@contextlib.contextmanager
def explained(name: str, damaged: Callable[[Exception], LeanEvolveError]) -> Iterator[None]:
    """`damaged` builds the error for a corrupt or foreign file. Disk faults are handled here."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        if code in _DAMAGE:
            raise damaged(error) from None
        if code == sqlite3.SQLITE_FULL:
            raise disk_full(name) from None
        raise InfrastructureError(
            f"Cannot use {name}: {error}.",
            "Check that its disk is mounted and writable, and that no other program holds it.",
        ) from None
