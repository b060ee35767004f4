"""How a search run keeps its inputs, settlements and audited files, and reads them back."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from leanevolve.core.files import read_bytes
from leanevolve.core.hashing import sha256
from leanevolve.core.values import Result, UnauditedProof
from leanevolve.runs.record import Run, read_events, verify_files
from leanevolve.search.editing import as_saved
from leanevolve.workflows.conclude import Conclusion
from leanevolve.workflows.inputs import Input


def stored_name(folder: str, source: str, content: bytes) -> str:
    name = PurePosixPath(source).name or "statement.lean"
    return f"{folder}/{sha256(content)[:16]}/{name}"


def record_conclusion(run: Run, given: Input, conclusion: Conclusion) -> list[Result]:
    """Write the audited files, what a replay needs to audit them again, and each result."""
    contents = {
        "original": given.original,
        "proved": as_saved(given.original, conclusion.edits) if conclusion.edits else b"",
        "refuted": conclusion.refutations.encode(),
    }
    folders = {"original": "inputs", "proved": "proofs", "refuted": "refutations"}
    names = {k: stored_name(folders[k], given.source, v) for k, v in contents.items() if v}
    if conclusion.kept:
        kept = [settlement.model_dump(mode="json") for settlement in conclusion.kept]
        data = {"source": given.source, **names, "settlements": kept}
        run.append("audited", data, {names[key]: contents[key] for key in names})
    results = [
        result.model_copy(update={"source": given.source, "file": names.get(result.status, "")})
        for result in conclusion.results
    ]
    for result in results:
        run.append("result", result.model_dump(mode="json"))
    return results


class Audited(NamedTuple):
    given: Input
    settlements: Sequence[UnauditedProof]
    # The file with its proofs, as the run audited it; the original if it has none.
    edited: bytes
    # Where the run keeps the files that its results name.
    files: dict[str, str]


def audited_files(folder: Path) -> Iterator[Audited]:
    """The last audit of each input of a run."""
    events = (event for event in read_events(folder) if event.kind == "audited")
    for event in {(e.data["source"], e.data["original"]): e for e in events}.values():
        verify_files(folder, event.files)
        names = {
            k: event.data[k]
            for k in ("original", "proved", "refuted")
            if event.data.get(k) in event.files
        }
        original = read_bytes(folder / names["original"])
        yield Audited(
            Input(event.data["source"], original),
            [UnauditedProof.model_validate(found) for found in event.data["settlements"]],
            read_bytes(folder / names["proved"]) if "proved" in names else original,
            names,
        )
