"""The user's cache of segments: find those that cover an environment, and build what is missing.

A segment holds modules of one package. It is put in place by an atomic rename.
"""

import contextlib
import itertools
import json
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from leanevolve.core.hashing import sha256
from leanevolve.core.progress import Progress
from leanevolve.library.modules import Module, index_home, run_script
from leanevolve.library.segment import Corpus, Segment, write_segment
from leanevolve.library.terms import Entry
from leanevolve.project.lake import Project

# Each segment slows every query a little, so a package's smallest are merged past this number.
SEGMENTS_KEPT = 4
IDLE_DAYS = 30
REPORT_SECONDS = 3

type Cover = list[tuple[Path, list[bool]]]


def _listings() -> dict[Path, list[str]]:
    listings = {}
    for file in sorted(index_home().glob("segments/*/keys.txt")):
        with contextlib.suppress(FileNotFoundError):
            listings[file.parent] = file.read_text().split()
    return listings


def _cover(modules: Sequence[Module]) -> tuple[Cover, list[list[Module]]]:
    """The segments to use, with the modules to take from each; and unindexed modules by package."""
    listings = _listings()
    cover: Cover = []
    missing = []
    for package in dict.fromkeys(module.package for module in modules):
        own = [module for module in modules if module.package == package]
        wanted = {module.key for module in own}
        offers = {f: held for f, keys in listings.items() if (held := wanted.intersection(keys))}
        taken = []
        while offers := {folder: keys & wanted for folder, keys in offers.items() if keys & wanted}:
            folder = max(offers, key=lambda folder: len(offers[folder]))
            taken.append((folder, offers[folder]))
            wanted -= offers[folder]
        if wanted:
            wanted.update(*(keys for _, keys in taken[SEGMENTS_KEPT:]))
            missing.append([module for module in own if module.key in wanted])
        cover += [(folder, [key in keys for key in listings[folder]]) for folder, keys in taken]
    return cover, missing


def open_corpus(project: Project, modules: Sequence[Module], progress: Progress) -> Corpus:
    cover, missing = _cover(modules)
    if missing:
        with _exclusive(progress):
            # Another process may have built it while this one waited.
            for group in _cover(modules)[1]:
                _build(project, group, progress)
            cover, _ = _cover(modules)
            _evict({folder for folder, _ in cover})
    for folder, _ in cover:
        os.utime(folder)
    return Corpus([(Segment(folder), np.array(wanted)) for folder, wanted in cover])


@contextlib.contextmanager
def _exclusive(progress: Progress) -> Iterator[None]:
    lock = FileLock(index_home() / "build.lock")
    while not lock.is_locked:
        try:
            lock.acquire(timeout=1)
        except Timeout:
            progress("Waiting for another process that is building the index")
    try:
        yield
    finally:
        lock.release()


def _scratch() -> Path:
    """An empty folder on the cache's file system. Only the holder of the lock may use it."""
    scratch = index_home() / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    return scratch


def _evict(in_use: set[Path]) -> None:
    idle_before = time.time() - IDLE_DAYS * 86400
    for folder in _listings().keys() - in_use:
        if folder.stat().st_mtime < idle_before:
            shutil.rmtree(folder.rename(_scratch() / "evicted"))
    for file in index_home().glob("environments/*.json"):
        if file.stat().st_mtime < idle_before:
            file.unlink()


@contextlib.contextmanager
def _counting_lines(path: Path, report: Callable[[int], None]) -> Iterator[None]:
    finished = threading.Event()

    def watch() -> None:
        count = 0
        with path.open("rb") as file:
            while not finished.wait(REPORT_SECONDS):
                count += file.read().count(b"\n")
                report(count)

    path.touch()
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def _build(project: Project, modules: Sequence[Module], progress: Progress) -> None:
    order = {module.name: number for number, module in enumerate(modules)}
    roots = itertools.islice(dict.fromkeys(name.partition(".")[0] for name in order), 3)
    title = f"Indexing {', '.join(roots)}"
    scratch = _scratch()
    dump = scratch / "entries.jsonl"
    progress(f"{title} once, for later searches too (modules: {len(order):,})")
    with _counting_lines(dump, lambda count: progress(f"{title}: {count:,} declarations read")):
        run_script(project, "ListTheorems.lean", [str(dump)], "\n".join(order))

    def position(line: bytes) -> tuple[int, int, str]:
        entry = Entry(*json.loads(line))
        return order[entry.module], entry.line, entry.name

    # Sorted as text, which takes a fraction of the memory of parsed entries.
    with dump.open("rb") as file:
        lines = sorted(file, key=position)
    dump.unlink()
    progress(f"{title}: writing {len(lines):,} declarations")
    write_segment(scratch, list(order), (Entry(*json.loads(line)) for line in lines))
    keys = "\n".join(module.key for module in modules)
    (scratch / "keys.txt").write_text(keys)
    target = index_home() / "segments" / sha256(keys)[:20]
    target.parent.mkdir(exist_ok=True)
    scratch.rename(target)
