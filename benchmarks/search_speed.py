"""The time of one query on 200,000 entries, and of the whole `search` command.

The entries are renamed copies of Lean's `Init`, in one large segment and five small ones, as in a
project with Mathlib. Copies make every term commoner than it would be there, which costs time.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from leanevolve.library.retriever import Retriever
from leanevolve.library.segment import Corpus, Segment, write_segment
from leanevolve.project.lake import Project

SEGMENT_SIZES = (170_000, 22_000, 5_000, 2_000, 900, 100)
QUESTIONS = (
    "length of a reversed list",
    "addition of natural numbers is commutative",
    "gcd divides",
)


def copies(theorems):
    for copy in range(sum(SEGMENT_SIZES)):
        for entry in theorems:
            yield entry._replace(
                name=f"C{copy}.{entry.name}",
                module="M",
                signature=f"C{copy}.{entry.signature}",
                lemmas=[f"C{copy}.{name}" for name in entry.lemmas],
            )


def report(title, action, arguments):
    times = []
    for argument in arguments:
        start = time.perf_counter()
        action(argument)
        times.append(1000 * (time.perf_counter() - start))
    print(f"{title}: median {np.median(times):.1f} ms, 95% {np.percentile(times, 95):.1f} ms")


def command(query):
    words = [sys.executable, "-m", "leanevolve", "search", query, "--import", "Init", "--json"]
    subprocess.run(words, check=True, capture_output=True)


def main(scratch):
    os.chdir(scratch)
    retriever = Retriever(Project.around_or_bare(), ["Init"], print)
    report("The command, on Init", command, QUESTIONS * 3)
    numbers = np.flatnonzero(retriever.corpus.visible & retriever.corpus.is_theorem)
    theorems = [retriever.corpus.entry(number) for number in numbers]
    stream = copies(theorems)
    folders = [Path(scratch, str(size)) for size in SEGMENT_SIZES]
    for folder, size in zip(folders, SEGMENT_SIZES, strict=True):
        folder.mkdir()
        write_segment(folder, ["M"], [next(stream) for _ in range(size)])

    def reopen(_):
        parts = [(Segment(folder), np.array([True])) for folder in folders]
        retriever._corpus = retriever._version, Corpus(parts)

    report(f"Opening {sum(SEGMENT_SIZES):,} entries", reopen, range(3))
    asked = random.Random(0).sample(theorems, 200)
    report("A goal", lambda e: retriever.search(e.statement, 16, e.constants), asked)
    report("A misspelt name", lambda e: retriever.search(e.name[:-2] + e.name[-1]), asked)
    report("Words", retriever.search, QUESTIONS * 10)
    os.chdir("/")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
