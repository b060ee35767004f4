"""A run read back for a view, which passes over the kinds and fields that it does not know."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from leanevolve.core.events import Event, broken
from leanevolve.core.files import shown
from leanevolve.core.validation import known
from leanevolve.core.values import Result, Truth
from leanevolve.kernel.gate import GateError
from leanevolve.runs.verify import checked_events


def truth(result: Result) -> Truth:
    return result.status if result.rung == "audited" else "unresolved"


@contextlib.contextmanager
def understood(source: str) -> Iterator[None]:
    """A valid chain may still hold nonsense, since anyone can compute hashes."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, GateError) as error:
        raise broken(source, f"an event is not as LeanEvolve writes it ({error!r:.200})") from None


class History:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.events = checked_events(folder)
        if not self.events:
            raise broken(shown(folder), "it holds no event")
        self._by_kind: dict[str, list[Event]] = defaultdict(list)
        for event in self.events:
            self._by_kind[event.kind].append(event)
        self.started, last = self.events[0].data, self.events[-1]
        self.finished = last.data if last.kind == "run_finished" else {}
        self.digest = last.hash
        with understood(shown(folder)):
            self.id, self.kind = str(self.started["id"]), str(self.started["kind"])
            self.model = str((self.started.get("model") or {}).get("name", ""))
            self.outcome = str(self.finished.get("outcome", "unfinished"))
            # After a resume, the last result counts. Two files may each use the same name.
            results = (known(Result, event.data) for event in self.of("result"))
            latest = {(result.name, result.source): result for result in results}
        uses = Counter(name for name, _ in latest)
        self.results = {
            name if uses[name] == 1 else f"{name} ({source})": result
            for (name, source), result in latest.items()
        }

    def of(self, kind: str) -> list[Event]:
        return self._by_kind.get(kind, [])
