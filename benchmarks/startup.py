"""How long the quick commands take, in a workspace with 100 runs of 1,000 events each.

With `--run`, the same commands are also timed through `./run`, which installs its tools first.
"""

import contextlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from leanevolve.core.run_events import GoalNoted, RunFinished, RunStarted
from leanevolve.runs.record import Run

REPEATS = 9


def median_seconds(command: list[str]) -> float:
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main() -> None:
    programs = {"leanevolve": str(Path(sys.executable).with_name("leanevolve"))}
    if "--run" in sys.argv:
        programs["./run"] = str(Path(__file__).resolve().parents[1] / "run")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        with Run.create(RunStarted(kind="prove")) as run:
            for index in range(1000):
                run.append(GoalNoted(goal=f"goal_{index}", text=""))
            run.finish(RunFinished(outcome="completed", solved=1, total=1))
        for index in range(99):
            shutil.copytree(run.folder, f"{run.folder}-{index}")
        for words in ("status --help", "status", "status --json", "campaigns", "menu"):
            for name, program in programs.items():
                print(f"{median_seconds([program, *words.split()]):6.3f} s  {name} {words}")


if __name__ == "__main__":
    main()
