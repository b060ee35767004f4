"""The user's cache of segments: which of them cover an environment, and what is missing.

A segment holds modules of one package. It is put in place by an atomic rename.
"""

import contextlib
import itertools
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from leanevolve.library.modules import Module, index_home
from leanevolve.library.segment import Corpus, Segment

# The most modules in a segment, and so the most that a kill loses.
SEGMENT_MODULES = 256
# Each segment slows every query a little, so a package's small ones are merged past this number.
SMALL_SEGMENTS = 4

# The segments to use, with the modules to take from each.
type Cover = list[tuple[Path, list[bool]]]


def listings() -> dict[Path, list[str]]:
    """The keys of the modules in each segment."""
    found = {}
    for file in sorted(index_home().glob("segments/*/keys.txt")):
        with contextlib.suppress(FileNotFoundError):
            found[file.parent] = file.read_text().split()
    return found


def find_cover(modules: Sequence[Module]) -> tuple[Cover, list[Sequence[Module]]]:
    """The cover, and the segments still to build: the project's own first."""
    known = listings()
    cover: Cover = []
    missing: list[Sequence[Module]] = []
    for package in dict.fromkeys(module.package for module in modules):
        own = [module for module in modules if module.package == package]
        wanted = {module.key for module in own}
        offers = {f: held for f, keys in known.items() if (held := wanted.intersection(keys))}
        taken = []
        while offers := {folder: keys & wanted for folder, keys in offers.items() if keys & wanted}:
            folder = max(offers, key=lambda folder: len(offers[folder]))
            taken.append((folder, offers[folder]))
            wanted -= offers[folder]
        if wanted:
            small = [keys for _, keys in taken if len(keys) < SEGMENT_MODULES // 4]
            wanted.update(*small[SMALL_SEGMENTS:])
            missing[:0] = itertools.batched((m for m in own if m.key in wanted), SEGMENT_MODULES)
        # In the order of the imports, as if it were one segment.
        place = {module.key: number for number, module in enumerate(own)}
        taken.sort(key=lambda offer: min(map(place.__getitem__, offer[1])))
        cover += [(folder, [key in keys for key in known[folder]]) for folder, keys in taken]
    return cover, missing


def open_corpus(cover: Cover) -> Corpus:
    for folder, _ in cover:
        os.utime(folder)
    return Corpus([(Segment(folder), np.array(wanted)) for folder, wanted in cover])
