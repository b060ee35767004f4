"""The cost of an append at 1,000 and at 100,000 events, and of the goal board and `verify`."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from leanevolve.core.events import next_event
from leanevolve.core.values import Result
from leanevolve.ledger.runs import add_event
from leanevolve.ledger.store import Ledger

EVENTS = 100_000
# One event in this many is a result, each for a goal of its own.
RESULT_EVERY = int(sys.argv[1]) if len(sys.argv) > 1 else 10


def fill(ledger: Ledger) -> list[float]:
    seconds, event = [], None
    for n in range(EVENTS):
        if n == 0:
            kind, data = "run_started", {"id": "big", "kind": "bench"}
        elif n % RESULT_EVERY:
            kind, data = "attempt", {"subject": f"p{n}", "messages": ["unsolved goals"]}
        else:
            result = Result(name=f"p{n}", status="proved", rung="audited", statement=f"{n} = {n}")
            kind, data = "result", result.model_dump(mode="json")
        event = next_event(event, kind, data)
        start = time.perf_counter()
        add_event(ledger, "big", event, witnessed=True)
        seconds.append(time.perf_counter() - start)
    return seconds


def command(*words: str) -> float:
    start = time.perf_counter()
    place = ["--database", "ledger.sqlite", "--artifacts", "artifacts"]
    program = [sys.executable, "-m", "leanevolve", "ledger", *place]
    subprocess.run([*program, *words], check=True, capture_output=True)
    return time.perf_counter() - start


with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    with Ledger(Path("ledger.sqlite"), Path("artifacts"), create=True) as big:
        costs = fill(big)
    for end in (1_000, EVENTS):
        window = costs[end - 500 : end]
        print(
            f"append at {end:,} events: median {statistics.median(window) * 1000:.3f} ms,"
            f" mean {statistics.mean(window) * 1000:.3f} ms"
        )
    goals = (EVENTS - 1) // RESULT_EVERY
    print(f"ledger board, {goals:,} goals: {min(command('board') for _ in range(3)):.2f} s")
    print(f"ledger verify --deep: {command('verify', '--deep'):.1f} s")
