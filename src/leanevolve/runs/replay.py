"""Rechecking a run from its own files, with no model and no verdict taken on trust.

This driver verifies the record and compares results. A reader for each kind of run, in
`workflows/replay/`, has Lean derive them again.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from pathlib import Path

from leanevolve.core.errors import ValidationError
from leanevolve.core.events import Event, broken
from leanevolve.core.files import shown
from leanevolve.core.progress import Progress
from leanevolve.core.receipts.runs import ReplayedGoal, ReplayResult
from leanevolve.core.run_events import RunFinished, RunKind, RunStarted
from leanevolve.core.validation import known
from leanevolve.core.values import Json, Result
from leanevolve.runs.reading import understood
from leanevolve.runs.record import read_events, verify_files
from leanevolve.runs.verify import Sealed, recorded_files, verify

# What a result asserts. The rest of it describes the search.
_ASSERTED = ("status", "rung", "statement", "statement_hash", "axioms", "proof")


class Replay:
    def __init__(
        self, folder: Path, events: Sequence[Event], supplier: Path | None, progress: Progress
    ) -> None:
        self.folder, self.events = folder, events
        self.supplier, self.progress = supplier, progress
        # After a resume, the last result of a name counts.
        self.results = {(result.source, result.name): result for result in Result.among(events)}
        self.claimed = {result for result in self.results.values() if result.status != "unresolved"}
        # For each recorded result, the one that the replay derived.
        self.confirmed: dict[Result, Result] = {}

    def damaged(self, fault: str) -> ValidationError:
        return broken(shown(self.folder), fault)

    def read(self, event: Event, name: str) -> bytes:
        if name not in event.files:
            raise self.damaged(f"event {event.seq} does not vouch for {name or 'a file'}")
        return (self.folder / name).read_bytes()

    def same(self, what: str, recorded: object, now: object, why: str = "") -> None:
        if recorded != now:
            raise ValidationError(
                f"{shown(self.folder)}: {what}: the run says {recorded}, and the replay finds "
                f"{now}{f' ({why})' if why else ''}.",
                "Do not rely on this run; restore it from a copy that you trust, or run it again.",
            )

    def confirm(self, recorded: Result, now: Result, ignored: Container[str] = ()) -> None:
        for field in (field for field in _ASSERTED if field not in ignored):
            what = f"the {field} of {recorded.name}" + (recorded.file and f" in {recorded.file}")
            self.same(what, getattr(recorded, field), getattr(now, field), now.reason)
        self.confirmed[recorded] = now

    def finish(self) -> None:
        for result in self.claimed - self.confirmed.keys():
            raise self.damaged(f"{result.name} is {result.status}, but has no audited file")


# Confirms a run's results, and returns the fields that its kind adds to the receipt.
type Reader = Callable[[Replay], Json]


def replay_with(
    readers: Mapping[RunKind, Reader],
    folder: Path,
    supplier: Path | None,
    digest: str | None,
    progress: Progress,
    finished: bool,
) -> ReplayResult:
    """Raise for the first thing that differs. Unless `finished`, a killed run will do."""
    events = [] if finished else list(read_events(folder))
    if events and events[-1].kind != RunFinished.KIND:
        sealed = Sealed(events, recorded_files(events))
        verify_files(folder, sealed.files)
    else:
        sealed = verify(folder, digest)
    with understood(shown(folder)):
        kind = RunStarted.read(sealed.events[0]).kind
        replay = Replay(folder, sealed.events, supplier, progress)
        details = readers[kind](replay)
        replay.finish()
    listed = (r for r in replay.results.values() if kind != "bench" or r in replay.claimed)
    return ReplayResult(
        run_dir=shown(folder),
        kind=kind,
        events=len(sealed.events),
        files=len(sealed.files),
        digest=sealed.digest,
        digest_checked=digest is not None,
        solved=sum(result.status == "proved" for result in replay.claimed),
        total=len(replay.results),
        rechecked=len(replay.claimed),
        goals=tuple(
            known(ReplayedGoal, dict(replay.confirmed.get(r, r)) | {"name": r.name}) for r in listed
        ),
        **details,
    )
