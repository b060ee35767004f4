"""How fast candidates are judged, beside cold Lean and the community REPL. Start-up is included.

Run `mise run benchmark -- --repl PATH`. docs/performance.md explains the method.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import workloads

from leanevolve.project.lake import Project
from leanevolve.project.toolchain import find_toolchain
from leanevolve.workers.program import worker_program

HEADER = "import Lean\nimport Bench\n"


def ours(project, files, workers):
    """The `evaluate` command, as a user runs it. Returns how many goals each file earned."""
    paths = [project.root / f"candidate{index}.lean" for index in range(len(files))]
    for path, text in zip(paths, files, strict=True):
        path.write_text(text, encoding="utf-8")
    command = [sys.executable, "-m", "leanevolve", "evaluate", "--json", f"--workers={workers}"]
    done = subprocess.run([*command, *paths], cwd=project.root, capture_output=True, check=True)
    return [found["score"] for found in json.loads(done.stdout)["result"]["evaluations"]]


def checks(size):
    return [
        f"example : {workloads.statement(k)} := Evolved.t{k}\n#print axioms Evolved.t{k}\n"
        for k in workloads.goal_numbers(size)
    ]


def lean_accepts(project, text):
    return workloads.lean_says(project, text).returncode == 0


def cold_per_file(project, files, size):
    goals = checks(size)
    return [len(goals) * lean_accepts(project, text + "".join(goals)) for text in files]


def cold_per_goal(project, files, size):
    return [
        lean_accepts(project, text) and sum(lean_accepts(project, text + g) for g in checks(size))
        for text in files
    ]


def warm_repl(project, files, size, program):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([program], env=workloads.lean_environment(project), **pipes) as repl:

        def ask(request):
            repl.stdin.write(json.dumps(request, ensure_ascii=False) + "\n\n")
            repl.stdin.flush()
            return json.loads("".join(itertools.takewhile(str.strip, repl.stdout)))

        imported, goals, scores = ask({"cmd": HEADER})["env"], checks(size), []
        for text in files:
            reply = ask({"cmd": text.removeprefix(HEADER) + "".join(goals), "env": imported})
            failed = any(message["severity"] == "error" for message in reply.get("messages", []))
            scores.append(0 if failed else len(goals))
        repl.stdin.close()
    return scores


def timed(work, *arguments):
    started = time.perf_counter()
    scores = work(*arguments)
    return (time.perf_counter() - started) / len(scores), scores


def measure(options, kind, size, count):
    with tempfile.TemporaryDirectory() as folder:
        toolchain = find_toolchain(None)
        project = Project(workloads.write_project(Path(folder), size, toolchain.version).parent)
        if options.mathlib:
            workloads.share_packages(options.mathlib.resolve(), project.root)
            library = project.root / "Bench.lean"
            library.write_text(f"import Mathlib\n{library.read_text()}")
        project.build()
        worker_program(toolchain)
        files = list(itertools.islice(getattr(workloads, kind)(size, options.seed), count))
        # The rivals reuse nothing, so their cost per file does not depend on how many they check.
        few = files[: max(1, options.rival_theorems // size)]
        one, expected = timed(ours, project, files, 1)
        rivals = {
            "two workers": (ours, project, files, 2),
            "warm REPL": (warm_repl, project, few, size, options.repl) if options.repl else None,
            "cold, per file": (cold_per_file, project, few[: options.cold_files], size),
            "cold, per goal": (cold_per_goal, project, few[: options.cold_files], size),
        }
        print(
            f"{kind}, {count} files of {size} theorems: one worker {one:.3f} s a file", flush=True
        )
        for name, call in rivals.items():
            if call and (options.cold_files or "cold" not in name):
                seconds, scores = timed(*call)
                if scores != expected[: len(scores)]:
                    sys.exit(f"{name} disagrees: {scores} against {expected}")
                ratio = f"{seconds / one:.2f} times one worker's"
                print(
                    f"  {name:15} {seconds:7.3f} s a file over {len(scores)}: {ratio}", flush=True
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repl", type=Path, help="the REPL, built for this Lean; else left out")
    parser.add_argument("--mathlib", type=Path, help="import the built Mathlib of this project")
    parser.add_argument("--sizes", type=int, nargs="*", default=[5, 30, 300])
    parser.add_argument("--children", type=int, default=100)
    parser.add_argument("--unrelated", type=int, default=20, help="files with nothing to reuse")
    parser.add_argument("--rival-theorems", type=int, default=3000, help="most that a rival checks")
    parser.add_argument("--cold-files", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.repl = options.repl and options.repl.resolve()
    for size in options.sizes:
        measure(options, "stream", size, options.children)
    if options.unrelated:
        measure(options, "unrelated", 30, options.unrelated)


if __name__ == "__main__":
    main()
