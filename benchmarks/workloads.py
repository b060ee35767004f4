"""Seeded Lean files for timing the checker: campaign-shaped streams, and unrelated files."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

GOALS = 10
LIBRARY = """import Lean

def total (k : Nat) : Nat → Nat
  | 0 => 0
  | n + 1 => total k n + k * (n + 1)

def scaled (k : Nat) : List Nat → List Nat
  | [] => []
  | x :: xs => (k * x) :: scaled k xs
"""

# A statement and its proof for the number `k`. They lean on `grind`, induction, `omega` and `simp`.
FAMILIES = [
    (
        "∀ n : Nat, 2 * total {k} n = {k} * n * (n + 1)",
        ["intro n", "induction n with", "| zero => rfl", "| succ n ih => rw [total]; grind"],
    ),
    (
        "∀ xs ys : List Nat, (scaled {k} (xs ++ ys)).sum = {k} * xs.sum + (scaled {k} ys).sum",
        ["intro xs ys", "induction xs <;> grind [scaled]"],
    ),
    (
        "∀ a b c d : Nat, min (max a (b + {k})) (max c d) ≤ max (min a c) (max (b + {k}) d)"
        " ∧ (a + b + {k}) % 7 < 7 + c / 3",
        ["intro a b c d", "omega"],
    ),
    (
        "∀ xs ys : List Nat, ((scaled {k} xs ++ ys).reverse.take {k}).length"
        " = min {k} (xs.length + ys.length)",
        [
            "intro xs ys",
            "have same : (scaled {k} xs).length = xs.length := by induction xs <;> simp_all [scaled]",
            "simp [same]",
            "grind",
        ],
    ),
]


def statement(k):
    return FAMILIES[k % len(FAMILIES)][0].format(k=k + 2)


def theorem(name, k, variant=0, broken=False):
    """Each variant is another proof term, so neither text nor kernel work can be reused."""
    steps = [line.format(k=k + 2) for line in FAMILIES[k % len(FAMILIES)][1]]
    steps.insert(0, f"refine (fun (_ : {variant} ≤ {variant}) => ?_) (Nat.le_refl _)")
    if broken:
        steps.append("exact no_such_lemma")
    return f"theorem {name} : {statement(k)} := by\n" + "".join(f"  {step}\n" for step in steps)


def candidate(theorems) -> str:
    block = "\n".join(theorem(*entry) for entry in theorems)
    return (
        "import Lean\nimport Bench\n\nnamespace Evolved\n\n-- EVOLVE-BLOCK-START\n\n"
        f"{block}\n-- EVOLVE-BLOCK-END\n\nend Evolved\n"
    )


def goal_numbers(size):
    return list(range(0, size, max(1, size // GOALS)))[:GOALS]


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
        "lakefile.toml": 'name = "bench"\ndefaultTargets = ["Bench"]\n[[lean_lib]]\nname = "Bench"\n',
        "Bench.lean": LIBRARY,
        "evolve.json": json.dumps(config),
    }
    root.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (root / name).write_text(text, encoding="utf-8")
    return root / "evolve.json"


def stream(size: int, seed: int) -> Iterator[str]:
    """Children of earlier valid candidates: 60% another proof, 25% a broken one, 15% a new lemma."""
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
        yield candidate([(f"t{k}", k, seed * 10**6 + number, False) for k in range(size)])
