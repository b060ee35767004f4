"""Costs with Mathlib imported, each beside plain Lean. docs/performance.md explains the method.

PROJECT is a built Lake project that has Mathlib as a git dependency. It is only read.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import workloads

from leanevolve.core.paths import user_cache
from leanevolve.project.lake import Project
from leanevolve.project.manifest import package_folders
from leanevolve.syntax.commands import THEOREM_WORDS, split_commands

EASY = "theorem planted (a b : Nat) (h : a ≤ b) : a < b + 1 := by\n  sorry\n"
# The options that each library's files are written for.
LAKEFILE = """name = "copies"
[[lean_lib]]
name = "OfMathlib"
[lean_lib.leanOptions]
autoImplicit = false
maxSynthPendingDepth = 3
pp.unicode.fun = true
weak.linter.mathlibStandardSet = true
[[lean_lib]]
name = "OfBatteries"
"""


class Copies:
    """A project for copies of library files, which uses the packages of the `given` one."""

    def __init__(self, given, root):
        self.packages = package_folders(given)
        (root / "lakefile.toml").write_text(LAKEFILE)
        workloads.share_packages(given, root)
        self.project = Project(root)

    def modules(self, library):
        """The sources of a library's built modules, by name."""
        package = self.packages[library.lower()]
        built = package / ".lake/build/lib/lean"
        stems = (file.relative_to(built) for file in sorted(built.glob(f"{library}/**/*.olean")))
        return {".".join(s.with_suffix("").parts): package / s.with_suffix(".lean") for s in stems}

    def draw(self, count, seed):
        usable = [
            (name, file.read_text())
            for name, file in self.modules("Mathlib").items()
            if not workloads.is_kept_back(name)
        ]
        return random.Random(seed).sample(usable, min(count, len(usable)))

    def write(self, module, text):
        file = self.project.root / f"Of{module.replace('.', '/')}.lean"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def ours(self, *arguments, **variables):
        command = [sys.executable, "-m", "leanevolve", *arguments, "--json"]
        environment = os.environ | variables
        done = subprocess.run(command, cwd=self.project.root, env=environment, capture_output=True)
        receipt = json.loads(done.stdout)
        return receipt["result"] or sys.exit(f"leanevolve failed: {receipt['error']}")

    def plain(self, files):
        """A call that runs `lean` on each file under Lake's options, on all cores."""
        environment = workloads.lean_environment(self.project)
        setups = self.project.setups(files) or {
            file: self.project.setup({"isModule": False, "imports": []}, file) for file in files
        }

        def lean(file):
            options = [f"-D{k}={json.dumps(v)}" for k, v in setups[file]["options"].items()]
            command = [self.project.toolchain.program("lean"), *options, file]
            return subprocess.run(command, env=environment, capture_output=True).returncode == 0

        def run():
            with ThreadPoolExecutor(os.cpu_count()) as threads:
                return list(threads.map(lean, files))

        return run


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def compare(title, ours, plain, rounds):
    """The two take turns, so that a change in the machine's speed affects both."""
    pairs = [(timed(ours), timed(plain)[0]) for _ in range(rounds)]
    mine, theirs = map(statistics.median, zip(*((a, b) for (a, _), b in pairs), strict=True))
    outcome = pairs[-1][0][1]
    print(f"{title}: {mine:.2f} s, plain {theirs:.2f} s, ratio {mine / theirs:.2f}; {outcome}")


def blanked(text, draw):
    """One theorem's proof is replaced by `sorry`. A file with none gets an easy theorem."""
    commands = split_commands(text)
    if not (theorems := [c for c in commands if c.kind in THEOREM_WORDS and c.value]):
        return f"{text}\n{EASY}"
    chosen = draw.choice(theorems)
    return f"{text[: chosen.start + chosen.value]} by sorry{text[chosen.end :]}"


def read(copies, options):
    draw = random.Random(options.seed)
    mathlib = copies.modules("Mathlib")
    texts = dict(copies.draw(options.files, options.seed))
    texts |= {name: mathlib[name].read_text() for name in options.also}
    texts |= {name: file.read_text() for name, file in copies.modules("Batteries").items()}
    files = [copies.write(name, blanked(text, draw)) for name, text in texts.items()]
    seconds, result = timed(lambda: copies.ours("goals", *files))
    root, errors = copies.project.root, dict(e.split(": ", 1) for e in result["errors"][::-1])
    listed = {goal["file"] for goal in result["goals"]}
    print(f"Read {len(files)} files in {seconds:.0f} s; {len(listed)} have a listed goal")
    accepted = copies.plain([root / label for label in errors])()
    for (label, error), is_false in zip(errors.items(), accepted, strict=True):
        print(f"  {'FALSE ERROR' if is_false else 'Lean agrees'}: {label}: {error[:200]!r}")
    for label in sorted({str(file.relative_to(root)) for file in files} - listed - errors.keys()):
        print(f"  no goal: {label}")


def prove(copies, title, files, rounds):
    def ours():
        return f"{copies.ours('prove', *files)['solved']} of {len(files)} proved"

    ours()  # Lake's configuration and the workers are compiled once for a project
    compare(title, ours, copies.plain(files), rounds)


def hole(copies, options):
    for number, imported in enumerate(options.imports):
        file = copies.write(f"Mathlib.One{number}", f"import {imported}\n\n{EASY}")
        count = 'run_cmd Lean.logInfo m!"{(← Lean.getEnv).constants.map₁.size}"'
        text = f"import {imported}\n{count}"
        constants = workloads.lean_says(copies.project, text).stdout.decode().split()[-1]
        prove(copies, f"One hole, import {imported} ({constants} constants)", [file], 5)


def holes(copies, options):
    drawn = copies.draw(20, options.seed)
    files = [copies.write(name, f"{text}\n{EASY}") for name, text in drawn]
    prove(copies, "One hole in each of 20 files", files, 1)


def search(copies, options):
    for number, imported in enumerate(options.imports):
        file = copies.write(f"Mathlib.Bare{number}", f"import {imported}\n")
        with tempfile.TemporaryDirectory() as cache:
            workers = Path(cache, "leanevolve/workers")

            def ours():
                words = ("search", "a * b ≤ a * c", "--import", imported)  # noqa: B023
                return f"{len(copies.ours(*words, XDG_CACHE_HOME=cache)['hits'])} hits"

            workers.parent.mkdir()
            workers.symlink_to(user_cache() / "workers")
            plain = copies.plain([file])
            plain()
            compare(f"First search, import {imported}", ours, plain, 1)
            compare("Later searches", ours, plain, 5)


MEASURES = {measure.__name__: measure for measure in (hole, holes, search, read)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("measures", nargs="*", help=f"of {', '.join(MEASURES)}; by default all")
    parser.add_argument("--imports", nargs="+", default=["Lean", "Batteries", "Mathlib"])
    parser.add_argument("--files", type=int, default=300, help="how many of Mathlib's to read")
    parser.add_argument("--also", nargs="*", default=[], help="modules to read in any case")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.measures or MEASURES:
        with tempfile.TemporaryDirectory() as folder:
            MEASURES[name](Copies(options.project.resolve(), Path(folder).resolve()), options)


if __name__ == "__main__":
    main()
