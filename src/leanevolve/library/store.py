"""The SQLite library of schemas. A schema is untrusted text: Lean checks every use again."""

import contextlib
import json
import math
import random
import re
import sqlite3
import textwrap
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leanevolve.core.database import explained
from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.core.files import shown
from leanevolve.core.hashing import hash_json
from leanevolve.core.paths import make_library_folder
from leanevolve.core.settings import storage
from leanevolve.core.validation import suggestion
from leanevolve.library.entry import SCHEMA_MODULE, Entry

VERSION = 2
# "LEvL": tells a library from any other SQLite file.
APPLICATION_ID = 0x4C45764C
BUSY_SECONDS = 60
SCHEMA_NAME = re.compile(r"\bschema_[0-9a-f]{12}(?:_\d+)?\b")

_TABLES = (
    """CREATE TABLE schemas (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,
        content TEXT NOT NULL, origin TEXT NOT NULL, use_count INTEGER NOT NULL,
        created REAL NOT NULL, last_used REAL)""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)
_UPGRADE_FROM_1 = (
    "DROP TABLE terms",
    "ALTER TABLE schemas DROP COLUMN term_count",
    f"PRAGMA user_version = {VERSION}",
)
_SELECT = "SELECT name, content, origin, use_count, created, last_used FROM schemas"


@dataclass(frozen=True)
class Schema:
    name: str
    statement: str
    proof: str
    helpers: str
    opens: tuple[str, ...]
    # Names of the schemas that the proof cites.
    uses: tuple[str, ...]
    constants: tuple[str, ...]
    levels: tuple[str, ...]
    origin: str
    use_count: int
    created: float
    last_used: float | None
    # The name of the theorem that it states, if it is the whole of one.
    title: str = ""

    @property
    def signature(self) -> str:
        levels = f".{{{', '.join(self.levels)}}}" if self.levels else ""
        return f"{self.name}{levels} : {self.statement}"

    def entry(self) -> Entry:
        """The schema as lemma search indexes it."""
        constants, uses = list(self.constants), list(self.uses)
        return Entry(self.name, SCHEMA_MODULE, 0, "schema", self.signature, "", constants, [], uses)

    def source(self) -> str:
        """Lean text that declares the schema, given the schemas that it uses."""
        signature = self.signature.replace("\n", "\n    ")
        theorem = f"theorem {signature} := by\n{textwrap.indent(self.proof, '  ')}"
        if not self.helpers:
            return "\n".join(["section", *self.opens, theorem, "end\n"])
        # Two schemas may give their helpers the same names.
        scope = f"{self.name}_helpers"
        lines = [f"namespace {scope}", self.helpers, f"end {scope}", f"open {scope}", theorem]
        return "\n".join(["section", *self.opens, *lines, "end\n"])


def _schema(row: Sequence[Any]) -> Schema:
    content: dict[str, Any] = json.loads(row[1])
    content |= {key: tuple(value) for key, value in content.items() if isinstance(value, list)}
    return Schema(
        row[0], **content, origin=row[2], use_count=row[3], created=row[4], last_used=row[5]
    )


class Store:
    """Every call is one transaction on its own connection, so threads and processes may share."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = (path or storage().library).absolute()

    @contextlib.contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        if write:
            make_library_folder(self.path.parent)
        on_disk = write or (self.path.exists() and self.path.stat().st_size > 0)
        where = shown(self.path)
        recovery = f"Move {where} away, or name another file as `library` under [storage]."

        def damaged(error: Exception) -> ValidationError:
            return ValidationError(f"The library {where} is damaged: {error}.", recovery)

        with explained(f"the library {where}", damaged):
            connection = sqlite3.connect(self.path if on_disk else ":memory:", timeout=BUSY_SECONDS)
            with contextlib.closing(connection) as database, database:
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                    for table in _TABLES:
                        database.execute(table)
                marks = "SELECT * FROM pragma_application_id, pragma_user_version"
                application, version = database.execute(marks).fetchone()
                if application != APPLICATION_ID or version not in (1, VERSION):
                    cause = f"{where} is not a library of version 1 or {VERSION}."
                    raise ValidationError(cause, recovery)
                for statement in _UPGRADE_FROM_1 if write and version == 1 else ():
                    database.execute(statement)
                try:
                    yield database
                except json.JSONDecodeError as error:
                    raise damaged(error) from None

    def add(
        self,
        statement: str,
        proof: str,
        helpers: str = "",
        opens: Iterable[str] = (),
        uses: Iterable[str] = (),
        constants: Iterable[str] = (),
        levels: Iterable[str] = (),
        origin: str = "",
        title: str = "",
    ) -> Schema:
        """Store a schema and return it. Adding the same text again changes nothing."""
        content: dict[str, Any] = {
            "statement": statement.strip(),
            "proof": textwrap.dedent(proof).strip("\n"),
            "helpers": helpers.strip(),
            "opens": list(opens),
            "uses": sorted(set(uses)),
            "levels": list(levels),
        }
        name = f"schema_{hash_json(content)[:12]}"
        content |= {"constants": sorted(set(constants)), "title": title}
        with self._transaction(write=True) as database:
            for used in content["uses"]:
                self._one(database, used)
            database.execute(
                "INSERT OR IGNORE INTO schemas VALUES (NULL, ?, ?, ?, 0, ?, NULL)",
                (name, json.dumps(content, ensure_ascii=False), origin, time.time()),
            )
            return self._one(database, name)

    def _one(self, database: sqlite3.Connection, name: str) -> Schema:
        if row := database.execute(f"{_SELECT} WHERE name = ?", (name,)).fetchone():
            return _schema(row)
        known = (known for (known,) in database.execute("SELECT name FROM schemas"))
        raise UsageError(
            f'The library has no schema "{name}"{suggestion(name, known)}.', "leanevolve library"
        )

    def all(self) -> list[Schema]:
        """Oldest first, so each schema comes after those that it uses."""
        with self._transaction() as database:
            return [_schema(row) for row in database.execute(f"{_SELECT} ORDER BY id")]

    def get(self, *names: str) -> list[Schema]:
        """These schemas and all that they use, each once and after those that it uses."""
        with self._transaction() as database:
            found: dict[str, Schema] = {}
            pending = list(names)
            while pending:
                if (name := pending.pop()) not in found:
                    found[name] = self._one(database, name)
                    pending += found[name].uses
            ordered = "SELECT name FROM schemas WHERE name IN (SELECT value FROM json_each(?))"
            rows = database.execute(f"{ordered} ORDER BY id", (json.dumps(list(found)),))
            return [found[name] for (name,) in rows]

    def scored(
        self, text: str = "", k: int = 8, constants: Iterable[str] = ()
    ) -> list[tuple[Schema, float]]:
        """The best schemas among those that share a term with the query. The first scores 1."""
        with self._transaction() as database:
            keys = database.execute("SELECT name, created FROM schemas ORDER BY id").fetchall()
            if not keys:
                return []
            # These import NumPy, which a run with an empty library should not wait for.
            from leanevolve.library.ranking import rank
            from leanevolve.library.schema_corpus import schema_corpus

            def load(start: int, count: int) -> Iterator[Entry]:
                rows = database.execute(f"{_SELECT} ORDER BY id LIMIT ? OFFSET ?", (count, start))
                return (_schema(row).entry()._replace(lemmas=[]) for row in rows)

            # The ranker was fitted on large libraries. In a small one, a single use would outweigh
            # the statement, and the odds that it gives are too low to drop a schema by.
            corpus = schema_corpus(keys, load)
            ranked = zip(*rank(corpus, text, k, constants, unlikely=True), strict=True)
            return [(self._one(database, keys[at][0]), float(score)) for at, score in ranked]

    def relevant(self, text: str = "", k: int = 8, constants: Iterable[str] = ()) -> list[Schema]:
        return [schema for schema, _ in self.scored(text, k, constants)]

    def random(self, k: int, seed: int) -> list[Schema]:
        with self._transaction() as database:
            names = [name for (name,) in database.execute("SELECT name FROM schemas ORDER BY name")]
            drawn = random.Random(seed).sample(names, min(k, len(names)))
            return [self._one(database, name) for name in drawn]

    def mark_used(self, names: Iterable[str]) -> None:
        with self._transaction(write=True) as database:
            database.executemany(
                "UPDATE schemas SET use_count = use_count + 1, last_used = ? WHERE name = ?",
                ((time.time(), name) for name in names),
            )

    def prune(
        self, names: Sequence[str] = (), idle_days: float | None = None, dry_run: bool = False
    ) -> list[str]:
        """Remove the named and the idle schemas, except those that a remaining schema uses."""
        idle_before = -math.inf if idle_days is None else time.time() - idle_days * 86400
        with self._transaction(write=self.path.exists() and not dry_run) as database:
            named = {self._one(database, name).name for name in names}
            needed: set[str] = set()
            removed = []
            for schema in map(_schema, database.execute(f"{_SELECT} ORDER BY id DESC").fetchall()):
                idle = (schema.last_used or schema.created) <= idle_before
                if (idle or schema.name in named) and schema.name not in needed:
                    removed.append(schema.name)
                else:
                    needed.update(schema.uses)
            if not dry_run:
                database.executemany("DELETE FROM schemas WHERE name = ?", zip(removed))
            return removed


def as_module(schemas: Iterable[Schema], imports: Iterable[str]) -> str:
    header = "".join(f"import {module}\n" for module in imports)
    return "\n".join([header, *(schema.source() for schema in schemas)]).lstrip()
