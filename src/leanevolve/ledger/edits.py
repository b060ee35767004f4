"""What people, models and agents may do: propose, link, annotate and retract."""

from pathlib import Path
from typing import Any

from leanevolve.core.errors import UsageError
from leanevolve.core.events import Event
from leanevolve.core.files import read_bytes
from leanevolve.core.validation import suggestion, validate
from leanevolve.ledger.store import Ledger
from leanevolve.ledger.tables import EDITS

MAX_FILE_BYTES = 256 * 2**20


def resolve(ledger: Ledger, word: str) -> str:
    """An object's id, from the id or from a name that only one object has."""
    found = [r["id"] for r in ledger.rows("SELECT id FROM objects WHERE ? IN (id, name)", word)]
    if word in found or len(found) == 1:
        return word if word in found else str(found[0])
    if found:
        raise UsageError(f'"{word}" is ambiguous.', f"Write one of: {', '.join(found)}.")
    known = (row["id"] for row in ledger.rows("SELECT id FROM objects LIMIT 5000"))
    raise UsageError(
        f'The ledger has no object "{word}"{suggestion(word, known)}.', "leanevolve ledger list"
    )


def edit(ledger: Ledger, kind: str, file: Path | None = None, **fields: Any) -> Event:
    for key in {"source", "target", "object"} & fields.keys():
        fields[key] = resolve(ledger, fields[key])
    data = validate(EDITS[kind], fields, "the command's arguments", UsageError).model_dump()
    if kind == "linked" and data["source"] == data["target"]:
        raise UsageError("An object cannot be linked to itself.", "Name two objects.")
    if kind == "unlinked":
        query = "SELECT 1 FROM relations WHERE source = ? AND type = ? AND target = ?"
        if not ledger.rows(query, data["source"], data["relation"], data["target"]):
            raise UsageError("There is no such link.", "leanevolve ledger graph")
    files = {file.name: ledger.artifacts.put(read_bytes(file, MAX_FILE_BYTES))} if file else {}
    return ledger.append(kind, data, files)
