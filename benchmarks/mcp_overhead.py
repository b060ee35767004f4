"""What a warm check through MCP adds to Lean's own time. The target is under 20 ms.

Lean's own time is that of the same proof put straight to the workers, elaborator and judge. The
project has 1,000 modules by default (`--modules N`), and each call looks at every one for edits.
"""

import argparse
import asyncio
import contextlib
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

from leanevolve import Session
from leanevolve.core.values import Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.lake import Project
from leanevolve.workers.pool import Pool

WARM_UP, REPEATS = 5, 60
GOAL = "theorem goal (a b : Nat) : a + b = b + a := by\n  sorry\n"


def make_project(root: Path, modules: int) -> None:
    (root / "Proj").mkdir()
    (root / "lakefile.toml").write_text('name = "proj"\n[[lean_lib]]\nname = "Proj"\n')
    (root / "Proj.lean").write_text(GOAL)
    for index in range(modules):
        (root / f"Proj/M{index}.lean").write_text(f"def m{index} := {index}\n")


async def measure(root: Path) -> dict[str, list[float]]:
    arguments = ["-m", "leanevolve", "mcp", "--workers", "1"]
    server = StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ})
    times: dict[str, list[float]] = {"Lean alone": [], "Python API": [], "MCP": []}
    async with Client(server) as client:
        with Pool(Project(root), 1) as pool, Session(root, workers=1) as session:
            workbench = Workbench(pool, GOAL, root / "Proj.lean")
            [goal] = workbench.declarations[0].goals
            # In turns, so that a busy moment falls on all three; no proof comes twice.
            for index in range(WARM_UP + REPEATS):
                proof = f"have h{index} := Nat.add_comm a b\nexact h{index}"
                marks = [time.perf_counter()]
                attempt = workbench.submit(goal, Proposal(proof=proof), 60)
                marks.append(time.perf_counter())
                checked = session.check("goal", proof)
                marks.append(time.perf_counter())
                reply = await client.call_tool("check_proof", {"goal": "goal", "proof": proof})
                marks.append(time.perf_counter())
                assert attempt.closes
                assert checked.status == reply.structured_content["status"] == "closes"
                for taken, start, end in zip(times.values(), marks, marks[1:], strict=False):
                    taken.append(1000 * (end - start))
    return {way: taken[WARM_UP:] for way, taken in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modules", type=int, default=1000)
    modules = parser.parse_args().modules
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make_project(Path(folder), modules)
        times = asyncio.run(measure(Path(folder).resolve()))
    print(f"{REPEATS} warm checks in a project of {modules:,} modules, in ms")
    print(f"{'':12}{'median':>8}{'added':>8}{'fastest':>9}{'added':>8}")
    alone = times["Lean alone"]
    for way, taken in times.items():
        median, fastest = statistics.median(taken), min(taken)
        added = median - statistics.median(alone), fastest - min(alone)
        print(f"{way:12}{median:8.1f}{added[0]:+8.1f}{fastest:9.1f}{added[1]:+8.1f}")


if __name__ == "__main__":
    main()
