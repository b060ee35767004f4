"""Every candidate of a campaign: judged once, addressed by its lineage, and kept in the record."""

import json
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from leanevolve.campaign.frame import Frame, block_of
from leanevolve.core.errors import InterruptError
from leanevolve.core.events import Event, EventData
from leanevolve.core.hashing import hash_json, sha256
from leanevolve.core.run_events import CandidateAdded, Origin
from leanevolve.core.values import Verdict
from leanevolve.runs.record import Run

# All of a campaign's scoring goes through one of these.
type Evaluate = Callable[[bytes], Verdict]


def address_of(content: bytes, parent: str | None) -> str:
    return hash_json([sha256(content), parent])


@dataclass(frozen=True)
class Candidate:
    address: str
    parent: str | None
    generation: int
    island: int
    origin: Origin
    file: str
    verdict: Verdict
    content: bytes

    @property
    def block(self) -> str:
        return block_of(self.content.decode())

    @property
    def correct(self) -> bool:
        return self.verdict.failure is None

    @property
    def accepted(self) -> set[str]:
        return set(self.verdict.accepted)


class Population:
    """Safe to share between threads."""

    def __init__(self, run: Run, events: list[Event], frame: Frame, judge: Evaluate) -> None:
        self.run, self.frame = run, frame
        self._judge = judge
        self._mutex = threading.RLock()
        self._closed = False
        self._members: dict[str, Candidate] = {}
        for added in CandidateAdded.among(events):
            content = (run.folder / added.file).read_bytes()
            self._members[added.address] = Candidate(**dict(added), content=content)

    def __getitem__(self, address: str) -> Candidate:
        return self._members[address]

    def all(self) -> list[Candidate]:
        with self._mutex:
            return list(self._members.values())

    @property
    def seed(self) -> Candidate:
        return self.all()[0]

    @property
    def best(self) -> Candidate:
        """Of those with the highest score, the first."""
        return max(self.all(), key=lambda member: (member.verdict.score, member.correct))

    def judge(self, block: str) -> Verdict:
        return self._judge(self.frame.file(block))

    def record(self, data: EventData, files: Mapping[str, bytes] | None = None) -> None:
        with self._mutex:
            if self._closed:
                raise InterruptError("The campaign has stopped.", "Go on with --resume.")
            self.run.append(data, files)

    def close(self) -> None:
        """Work that is still under way was cut short, so nothing more may be recorded of it."""
        with self._mutex:
            self._closed = True

    def add(
        self, content: bytes, parent: Candidate | None, origin: Origin, generation: int, island: int
    ) -> Candidate:
        above = parent.address if parent else None
        address = address_of(content, above)
        verdict = self._judge(content)
        with self._mutex:
            known = self._members.get(address)
            # A timeout or a crash is no verdict, so a later one takes its place.
            if known and (known.verdict.is_final or not verdict.is_final):
                return known
            stem = f"candidates/{generation:04}-{address[:12]}{'-again' if known else ''}"
            added = CandidateAdded(
                address=address,
                parent=above,
                generation=generation,
                island=island,
                origin=origin,
                file=f"{stem}.lean",
                verdict=verdict,
            )
            receipt = {"format": "leanevolve-candidate-v1", **added.stored()}
            text = json.dumps(receipt, indent=1, ensure_ascii=False)
            self.record(added, {added.file: content, f"{stem}.json": text.encode()})
            self._members[address] = Candidate(**dict(added), content=content)
            return self._members[address]


@dataclass(frozen=True)
class Generation:
    """The candidates of one generation, on one island."""

    population: Population
    number: int
    island: int

    def add(self, block: str, parent: Candidate, origin: Origin) -> Candidate:
        content = self.population.frame.file(block)
        return self.population.add(content, parent, origin, self.number, self.island)
