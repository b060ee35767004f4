"""Seeded Lean files for timing the checker, and the scratch projects that they are checked in."""

import hashlib
import json
import random
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from leanevolve.project.manifest import MANIFEST, MATHLIB, read_manifest

GOALS = 10
LIBRARY = """import Lean

def total (k : Nat) : Nat → Nat
  | 0 => 0
  | n + 1 => total k n + k * (n + 1)

def scaled (k : Nat) : List Nat → List Nat
  | [] => []
  | x :: xs => (k * x) :: scaled k xs
"""

# Variables, their type, the two sides of an equation about the number `k`, and its proof.
FAMILIES = [
    (
        "n",
        "Nat",
        "2 * total {k} n",
        "{k} * n * (n + 1)",
        ["induction n with", "| zero => simp [total]", "| succ n ih => rw [total]; grind"],
    ),
    (
        "xs ys",
        "List Nat",
        "(scaled {k} (xs ++ ys)).sum",
        "{k} * xs.sum + (scaled {k} ys).sum",
        ["induction xs <;> grind [scaled]"],
    ),
    ("a b", "Nat", "min a (b + {k}) + max a (b + {k})", "a + b + {k}", ["omega"]),
    (
        "xs ys",
        "List Nat",
        "((scaled {k} xs ++ ys).reverse.take {k}).length",
        "min {k} (xs.length + ys.length)",
        [
            "have same : (scaled {k} xs).length = xs.length := by",
            "  induction xs <;> simp_all [scaled]",
            "grind",
        ],
    ),
]


def statement(k):
    names, kind, left, right, _ = FAMILIES[k % len(FAMILIES)]
    return f"∀ {names} : {kind}, {left} = {right}".format(k=k + 2)


def theorem(name, k, variant=0, broken=False):
    """Each variant proves the equation shifted by another amount, so no part of it is reused."""
    names, _, left, right, proof = FAMILIES[k % len(FAMILIES)]
    shift = f"suffices h : {left} + {variant + 1} = {right} + {variant + 1}"
    steps = [f"intro {names}", shift, "  from Nat.add_right_cancel h", *proof]
    steps += ["exact no_such_lemma"] if broken else []
    body = "".join(f"  {step}\n" for step in steps).format(k=k + 2)
    return f"theorem {name} : {statement(k)} := by\n{body}"


def candidate(theorems) -> str:
    block = "\n".join(theorem(*entry) for entry in theorems)
    return (
        "import Lean\nimport Bench\n\nnamespace Evolved\n\n-- EVOLVE-BLOCK-START\n\n"
        f"{block}\n-- EVOLVE-BLOCK-END\n\nend Evolved\n"
    )


def goal_numbers(size):
    return list(range(0, size, max(1, size // GOALS)))[:GOALS]


def is_kept_back(module):
    """Half of Mathlib's modules are never measured or tuned on, so that they can test later."""
    return hashlib.sha256(module.encode()).digest()[0] % 2 == 1


def share_packages(given: Path, root: Path) -> None:
    """Have the project at `root` require the built Mathlib of the `given` project."""
    manifest = read_manifest(given)
    (mathlib,) = (package for package in manifest["packages"] if package["name"] == MATHLIB)
    with (root / "lakefile.toml").open("a") as lakefile:
        lakefile.write(f'[[require]]\nname = "{MATHLIB}"\ngit = "{mathlib["url"]}"\n')
    for name in (MANIFEST, "lean-toolchain"):
        shutil.copy(given / name, root)
    (packages := root / manifest["packagesDir"]).parent.mkdir(exist_ok=True)
    packages.symlink_to(given / manifest["packagesDir"])


def lean_environment(project):
    path = ":".join(map(str, project.search_path))
    return {**project.toolchain.environment(), "LEAN_PATH": path}


def lean_says(project, text):
    command = [project.toolchain.program("lean"), "--stdin"]
    environment = lean_environment(project)
    return subprocess.run(command, input=text.encode(), env=environment, capture_output=True)


def write_project(root: Path, size: int, version: str) -> Path:
    goals = [
        {"name": f"g{k}", "declaration": f"Evolved.t{k}", "target_type": statement(k), "weight": 1}
        for k in goal_numbers(size)
    ]
    config = {"format": "leanevolve-config-v1", "lean_project": ".", "seed": "seed.lean"}
    config |= {"prompt": "prompt.md", "goals": goals}
    config["kernel"] = {"warning_as_error": False, "timeout_seconds": 600}
    files = {
        "lean-toolchain": f"leanprover/lean4:v{version}\n",
        "lakefile.toml": 'name = "bench"\ndefaultTargets = ["Bench"]\n'
        '[[lean_lib]]\nname = "Bench"\n',
        "Bench.lean": LIBRARY,
        "evolve.json": json.dumps(config),
    }
    root.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (root / name).write_text(text, encoding="utf-8")
    return root / "evolve.json"


def stream(size: int, seed: int) -> Iterator[str]:
    """Children of valid candidates: 60% another proof, 25% a broken one, 15% a new lemma."""
    draw = random.Random(seed)
    parents = [[(f"t{k}", k, 0, False) for k in range(size)]]
    for number in range(1, 10**9):
        child = list(draw.choice(parents))
        place, kind = draw.randrange(len(child)), draw.random()
        if kind < 0.85:
            child[place] = (*child[place][:2], number, kind >= 0.6)
        else:
            child.insert(place, (f"lemma{number}", size + number, 0, False))
        if not 0.6 <= kind < 0.85:
            parents.append(child)
        yield candidate(child)


def unrelated(size: int, seed: int) -> Iterator[str]:
    """Files that prove the same goals, and share no proof."""
    for number in range(1, 10**9):
        yield candidate([(f"t{k}", k, 100 * seed + number, False) for k in range(size)])
