"""The one event type and the one hash chain, shared by runs and the ledger."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, ClassVar, Self

from leanevolve.core.errors import ValidationError
from leanevolve.core.hashing import hash_json
from leanevolve.core.validation import Strict, known

GENESIS = "0" * 64


class Event(Strict):
    seq: int
    time: str
    kind: str
    data: dict[str, Any]
    # The SHA-256 of each file that this event brought into the record, by name.
    files: dict[str, str]
    prev: str
    hash: str

    def expected_hash(self) -> str:
        return hash_json({key: value for key, value in self if key != "hash"})


def next_event(
    last: Event | None, kind: str, data: dict[str, Any], files: dict[str, str] | None = None
) -> Event:
    body: dict[str, Any] = {
        "seq": last.seq + 1 if last else 0,
        "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "kind": kind,
        "data": data,
        "files": files or {},
        "prev": last.hash if last else GENESIS,
    }
    return Event(**body, hash=hash_json(body))


def broken(source: str, fault: str) -> ValidationError:
    return ValidationError(f"{source}: {fault}.", f"Restore {source} from a copy that you trust.")


def verified(events: Iterable[Event], source: str) -> Iterator[Event]:
    """Pass events through, and stop at the first that is edited, missing or out of order."""
    prev = GENESIS
    for seq, event in enumerate(events):
        if event.seq != seq:
            raise broken(source, f"event {seq} is missing or out of order (found {event.seq})")
        try:
            intact = event.hash == event.expected_hash()
        except ValueError:  # a number that canonical JSON cannot hold
            intact = False
        if not intact:
            raise broken(source, f"event {seq} ({event.kind}) was edited")
        if event.prev != prev:
            raise broken(source, f"event {seq} ({event.kind}) does not follow event {seq - 1}")
        prev = event.hash
        yield event


class EventData(Strict):
    """The typed `data` of one kind of event."""

    KIND: ClassVar[str]

    @classmethod
    def read(cls, event: Event) -> Self:
        """Fields that this release does not know are passed over."""
        return known(cls, event.data)

    @classmethod
    def among(cls, events: Iterable[Event]) -> Iterator[Self]:
        return (cls.read(event) for event in events if event.kind == cls.KIND)

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
