"""The search index: immutable segments, and a corpus that reads several of them as one.

A segment is a set of arrays: for each term its entries, and for each entry its terms. On disk it is
a folder of files that are memory-mapped. All counts are taken over the visible entries alone.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from leanevolve.library.entry import Entry
from leanevolve.library.ragged import Floats, Ints, Mask, ranges
from leanevolve.library.terms import FIELD_SHIFT, PATTERN_FIELDS, Field, index_terms

type Arrays = dict[str, np.ndarray]


def build_segment(modules: Sequence[str], entries: Sequence[Entry]) -> Arrays:
    numbers, count = {module: number for number, module in enumerate(modules)}, len(entries)
    records = [entry.encode().encode(errors="replace") for entry in entries]
    owners, terms = index_terms(entries)
    pairs = np.sort(terms.astype(np.uint64) << 32 | owners)
    in_order = (pairs >> 32).astype(np.uint32)
    (starts,) = np.nonzero(np.append(True, in_order[1:] != in_order[:-1])[: len(pairs)])
    sizes = np.bincount(owners * len(Field) + (terms >> FIELD_SHIFT), minlength=count * len(Field))
    return {
        # One code past all others, so that a search never runs off the end.
        "vocabulary": np.append(in_order[starts], np.uint32(2**32 - 1)),
        "starts": np.append(starts, [len(pairs), len(pairs)]),
        "postings": pairs.astype(np.uint32),
        "forward": terms,
        "forward_starts": owners.searchsorted(np.arange(count + 1, dtype=np.uint32)),
        "text": np.frombuffer(b"".join(records), np.uint8),
        "text_starts": np.cumsum([0, *map(len, records)]),
        "module": np.array([numbers[entry.module] for entry in entries], np.int32),
        "is_theorem": np.array([entry.is_theorem for entry in entries], bool),
        "is_plumbing": np.array([entry.is_plumbing for entry in entries], bool),
        "sizes": sizes.reshape(count, len(Field)).astype(np.float32),
    }


def write_segment(folder: Path, modules: Sequence[str], entries: Sequence[Entry]) -> None:
    for name, values in build_segment(modules, entries).items():
        np.save(folder / f"{name}.npy", values)


class Segment(dict[str, np.ndarray]):
    def __init__(self, folder: Path) -> None:
        files = folder.glob("*.npy")
        super().__init__((f.stem, np.asarray(np.load(f, mmap_mode="r"))) for f in files)


class Corpus:
    """Segments with their entries numbered consecutively. Only `visible` entries are reported."""

    def __init__(self, parts: Sequence[tuple[Arrays, Mask]]) -> None:
        """Each segment comes with a flag for each of its modules: whether that is imported."""
        self.parts = parts
        self._segments = [segment for segment, _ in parts]
        self._firsts = np.cumsum([0, *(len(segment["module"]) for segment in self._segments)])
        self.visible: Mask = np.concatenate([wanted[s["module"]] for s, wanted in parts])
        self.is_theorem: Mask = np.concatenate([s["is_theorem"] for s in self._segments])
        self.is_plumbing: Mask = np.concatenate([s["is_plumbing"] for s in self._segments])
        # How many terms each entry has in each field.
        self.sizes: Floats = np.concatenate([s["sizes"] for s in self._segments])
        self.lengths: Floats = np.sqrt(8 + self.sizes[:, Field.NAME_WORD : Field.FORM].sum(axis=1))
        self.pattern_lengths: Floats = 3 + self.sizes[:, PATTERN_FIELDS].sum(axis=1)

    def postings(self, terms: Ints, sample: int = 2**31) -> tuple[Ints, Ints, Ints]:
        """For each occurrence: the term's place in `terms`, the entry, and how many it stands for.

        Where a term occurs more than `sample` times in a segment, evenly spaced ones stand for all.
        """
        found = []
        terms = terms.astype(np.uint32)
        for segment, first in zip(self._segments, self._firsts, strict=False):
            at = segment["vocabulary"].searchsorted(terms)
            starts = segment["starts"][at]
            counts = (segment["starts"][at + 1] - starts) * (segment["vocabulary"][at] == terms)
            steps = np.maximum(1, -(-counts // sample))
            which, positions = ranges(starts, -(-counts // steps), steps)
            entries = segment["postings"][positions] + first
            kept = self.visible[entries]
            found.append((which[kept], entries[kept], steps[which[kept]]))
        places, entries, weights = map(np.concatenate, zip(*found, strict=True))
        return places, entries, weights

    def frequency(self, terms: Ints) -> Floats:
        places, _, weights = self.postings(terms, sample=32)
        return np.bincount(places, weights, len(terms)).astype(float)

    def terms_of(self, entries: Ints) -> tuple[Ints, Ints]:
        """For each term of these entries: the entry's place in `entries`, and the term."""
        found = []
        homes = self._firsts.searchsorted(entries, "right") - 1
        for home, segment in enumerate(self._segments):
            (places,) = np.nonzero(homes == home)
            local = entries[places] - self._firsts[home]
            starts = segment["forward_starts"][local]
            which, positions = ranges(starts, segment["forward_starts"][local + 1] - starts)
            found.append((places[which], segment["forward"][positions]))
        places, terms = map(np.concatenate, zip(*found, strict=True))
        return places, terms

    def entry(self, number: int) -> Entry:
        home = int(self._firsts.searchsorted(number, "right")) - 1
        segment, local = self._segments[home], number - self._firsts[home]
        start, end = segment["text_starts"][local : local + 2]
        return Entry.decode(segment["text"][start:end].tobytes().decode())
