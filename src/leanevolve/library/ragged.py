"""Many short lists as flat arrays, so that a library's statements are worked on all at once."""

import collections
import itertools
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.integer]
type Floats = NDArray[np.floating]
type Mask = NDArray[np.bool_]


def ranges(starts: Ints, counts: Ints, steps: Ints | None = None) -> tuple[Ints, Ints]:
    """Ranges laid end to end: which range each position belongs to, and the positions."""
    which = np.repeat(np.arange(len(counts)), counts)
    within = np.arange(len(which)) - np.repeat(np.cumsum(counts) - counts, counts)
    return which, starts[which] + (within if steps is None else within * steps[which])


def distinct(values: Ints) -> Ints:
    """In order. On numbers this is several times as fast as `np.unique`."""
    values = np.sort(values)
    return values[np.append(True, values[1:] != values[:-1])] if len(values) else values


def text_hashes(texts: Iterable[str]) -> Ints:
    return np.array([zlib.crc32(text.encode(errors="replace")) for text in texts], np.uint32)


def mixed(*hashes: Ints) -> Ints:
    """A 32-bit hash of each row of the columns `hashes`."""
    total = np.zeros(len(hashes[0]), np.uint32)
    for column in hashes:
        total = (total ^ total >> 15 ^ column.astype(np.uint32, copy=False)) * np.uint32(0x9E3779B1)
    return total


class Hashes(NamedTuple):
    """Hashed items, each with the number of the list that it is in."""

    owners: Ints
    values: Ints


class Texts(NamedTuple):
    """Lists of strings. Each item is its list's number and its place in the `vocabulary`."""

    owners: Ints
    ids: Ints
    vocabulary: list[str]

    @classmethod
    def of(cls, lists: Sequence[Sequence[str]]) -> Self:
        numbers: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        counts = np.fromiter(map(len, lists), np.int32, len(lists))
        items = map(numbers.__getitem__, itertools.chain.from_iterable(lists))
        ids = np.fromiter(items, np.int32, int(counts.sum()))
        return cls(np.repeat(np.arange(len(lists), dtype=np.int32), counts), ids, list(numbers))

    def each[T](self, function: Callable[[str], T], kind: type = bool) -> np.ndarray:
        """The function's value for each item. It is called once for each distinct string."""
        return np.fromiter(map(function, self.vocabulary), kind, len(self.vocabulary))[self.ids]

    def among(self, *wanted: str) -> Mask:
        return self.each(frozenset(wanted).__contains__)

    def where(self, kept: Mask) -> Texts:
        return Texts(self.owners[kept], self.ids[kept], self.vocabulary)

    def replaced(self, choices: Ints, lists: Sequence[Sequence[str]]) -> tuple[Ints, Texts]:
        """Put `lists[choice]` for each item. Also gives the item that each new one came from."""
        table = Texts.of(lists)
        counts = np.bincount(table.owners, minlength=len(lists))
        origins, places = ranges((np.cumsum(counts) - counts)[choices], counts[choices])
        return origins, Texts(self.owners[origins], table.ids[places], table.vocabulary)

    def split(self, function: Callable[[str], Sequence[str]]) -> Texts:
        return self.replaced(self.ids, list(map(function, self.vocabulary)))[1]

    def sets(self) -> Texts:
        """Each list without its repetitions, in no particular order."""
        pairs = distinct(self.owners.astype(np.int64) << 32 | self.ids)
        return Texts((pairs >> 32).astype(np.int32), pairs.astype(np.int32), self.vocabulary)

    def hashed(self) -> Hashes:
        return Hashes(self.owners, text_hashes(self.vocabulary)[self.ids])
