"""Read a recorded run as typed events. Unknown kinds and fields are ignored."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from leanevolve.core.events import EventData, broken
from leanevolve.core.files import shown
from leanevolve.core.run_events import RunFinished, RunStarted
from leanevolve.core.values import Result, Truth
from leanevolve.kernel.gate import GateError
from leanevolve.runs.verify import checked_events


def truth(result: Result) -> Truth:
    """The result's status if it was audited, else `unresolved`."""
    return result.status if result.rung == "audited" else "unresolved"


@contextlib.contextmanager
def understood(source: str) -> Iterator[None]:
    """Report malformed event data as a damaged record. A valid hash chain can hold any data."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, GateError) as error:
        raise broken(source, f"an event is not as LeanEvolve writes it ({error!r:.200})") from None


class History:
    """A run whose hash chain has been verified."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.events = checked_events(folder)
        if not self.events:
            raise broken(shown(folder), "it holds no event")
        self._read: dict[type[EventData], list[Any]] = {}
        last = self.events[-1]
        self.digest = last.hash
        with understood(shown(folder)):
            self.started = RunStarted.read(self.events[0])
            self.finished = next(RunFinished.among([last]), None)
        self.id, self.kind = self.started.id, self.started.kind
        if not self.id:
            raise broken(shown(folder), "its first event has no run id")
        self.model = str(self.started.model.get("name", ""))
        self.outcome = self.finished.outcome if self.finished else "unfinished"
        # After a resume, the last result counts. Two files may each use the same name.
        latest = {(result.name, result.source): result for result in self.of(Result)}
        uses = Counter(name for name, _ in latest)
        self.results = {
            name if uses[name] == 1 else f"{name} ({source})": result
            for (name, source), result in latest.items()
        }

    def of[T: EventData](self, model: type[T]) -> list[T]:
        """The data of all events of one kind, in order."""
        if model not in self._read:
            with understood(shown(self.folder)):
                self._read[model] = list(model.among(self.events))
        return self._read[model]

    def each(self, *models: type[EventData]) -> Iterator[EventData | None]:
        """For every event, its data if it is of one of these kinds, else `None`."""
        pending = {model.KIND: iter(self.of(model)) for model in models}
        return (next(pending[e.kind]) if e.kind in pending else None for e in self.events)

    def proved_lemmas(self) -> set[str]:
        """What a step may wait on and still count: `module:name`, or in old runs `name`."""
        proved = (result for result in self.results.values() if truth(result) == "proved")
        return {key for r in proved for key in (r.name, f"{r.module}:{r.name}")}
