"""Schemas as an in-memory corpus, so that they are ranked like any other lemmas."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from leanevolve.library.entry import SCHEMA_MODULE, Entry
from leanevolve.library.ragged import Mask
from leanevolve.library.segment import Arrays, Corpus, build_segment

# The segments of the library that was searched last, by the keys of their schemas.
_cached: dict[tuple[Hashable, ...], tuple[Arrays, Mask]] = {}
_mutex = threading.Lock()


def schema_part(entries: Iterable[Entry], module: str = SCHEMA_MODULE) -> tuple[Arrays, Mask]:
    return build_segment([module], list(entries)), np.array([True])


def schema_corpus(keys: Sequence[Hashable], load: Callable[[int, int], Iterable[Entry]]) -> Corpus:
    """A corpus with one entry for each key. `load(start, count)` gives those not yet cached.

    Segment sizes are the powers of two that sum to the number of schemas. So as a library grows to
    n schemas, each is indexed at most log n times.
    """
    parts, start = {}, 0
    with _mutex:
        while left := len(keys) - start:
            count = 1 << left.bit_length() - 1
            held = tuple(keys[start : start + count])
            parts[held] = _cached.get(held) or schema_part(load(start, count))
            start += count
        _cached.clear()
        _cached.update(parts)
    return Corpus(list(parts.values()))
