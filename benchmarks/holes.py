"""`prove` from command to audited proof: one easy hole, then projects of 100 and 1,000."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from leanevolve.project.toolchain import find_toolchain

HOLES_PER_FILE = 50


def project(root, holes):
    (root / "Holes").mkdir()
    (root / "lean-toolchain").write_text(f"leanprover/lean4:v{find_toolchain(None).version}\n")
    lakefile = 'name = "holes"\ndefaultTargets = ["Holes"]\n[[lean_lib]]\nname = "Holes"\n'
    (root / "lakefile.toml").write_text(lakefile)
    starts = range(0, holes, HOLES_PER_FILE)
    (root / "Holes.lean").write_text("".join(f"import Holes.M{start}\n" for start in starts))
    for start in starts:
        numbers = range(start, min(holes, start + HOLES_PER_FILE))
        theorems = (f"theorem t{i} (a b : Nat) : a + {i} ≤ b + a + {i} := sorry\n" for i in numbers)
        (root / f"Holes/M{start}.lean").write_text("".join(theorems), encoding="utf-8")


def main():
    for holes in map(int, sys.argv[1:] or (1, 100, 1000)):
        with tempfile.TemporaryDirectory() as folder:
            project(Path(folder), holes)
            command = [sys.executable, "-m", "leanevolve", "prove", "--json"]
            started = time.perf_counter()
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            with subprocess.Popen(command, cwd=folder, **pipes) as running:
                running.stderr.readline()
                first = time.perf_counter() - started
                solved = json.loads(running.communicate()[0])["result"]["solved"]
            seconds = time.perf_counter() - started
            each = f"{1000 * seconds / holes:.0f} ms each"
            print(f"{solved} of {holes} in {seconds:.1f} s, {each}; progress after {first:.1f} s")


if __name__ == "__main__":
    main()
