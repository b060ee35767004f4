"""Each command through each way in, on the demo and on ten times as many goals or files."""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from leanevolve.core.paths import bundled

SCORER = """import sys
from pathlib import Path
from leanevolve import Scorer
with Scorer("evolve.json") as scorer:
    for name in sys.argv[1:]:
        scorer.score(Path(name).read_bytes())
"""


def timed(label, *arguments):
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    print(f"  {time.perf_counter() - started:6.2f} s  {label} (exit {done.returncode})", flush=True)
    return done.stdout


def command(*words, label=None):
    reply = timed(label or words[0], "-m", "leanevolve", *words, "--json")
    return json.loads(reply)["result"]


def measure(size):
    print(f"{size} goals, holes and candidates:")
    config = json.loads(Path("evolve.json").read_text())
    config["goals"] += [
        {"name": f"g{i}", "declaration": f"Evolved.g{i}", "target_type": f"∀ n : Nat, n ≤ n + {i}"}
        for i in range(size - 2)
    ]
    Path("evolve.json").write_text(json.dumps(config))
    holes = (f"theorem h{i} (a b : Nat) : a ≤ b + a + {i} := sorry\n" for i in range(size))
    Path("lean/Holes.lean").write_text("".join(holes))
    files = [Path(f"child{i}.lean") for i in range(size)]
    for i, file in enumerate(files):
        file.write_text(f"{Path('seed.lean').read_text()}\nexample : {i} < {i + 1} := by omega\n")
    command("check")
    command("evaluate", *files)
    command("evaluate", files[0], "--audit", label="evaluate --audit, one file")
    alone = ["--program_path", files[0], "--results_dir", "out", "--config", "evolve.json"]
    timed("python -m leanevolve.evaluate, one file", "-m", "leanevolve.evaluate", *alone)
    timed("Scorer in Python", "-c", SCORER, *files)
    command("plan", "shinka", label="plan shinka")
    run = command("shinka", "--yes")["run_dir"]
    command("replay", "--run-dir", run)
    command("report", "--run-dir", run)
    command("goals", "lean/Holes.lean")
    command("apply", "--run-dir", command("prove", "lean/Holes.lean")["run_dir"])


if __name__ == "__main__":
    for size in (2, 20):
        with tempfile.TemporaryDirectory() as folder:
            leftovers = shutil.ignore_patterns(".lake", ".cache", "runs")
            demo = shutil.copytree(bundled("examples") / "demo", f"{folder}/demo", ignore=leftovers)
            with contextlib.chdir(demo):
                measure(size)
