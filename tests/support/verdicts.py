"""A small campaign for testing the kernel, and a way to write candidates for it."""

import json

from leanevolve.project.config import load_config
from support.projects import make_project

LIBRARY = """namespace Shop

def triple : Nat → Nat
  | 0 => 0
  | n + 1 => triple n + 3

def TripleTarget : Prop := ∀ n : Nat, triple n = 3 * n
def LengthTarget.{u} : Prop := ∀ (α : Type u) (xs : List α), (xs ++ xs).length = 2 * xs.length
def OddTarget : Prop := ∀ n : Nat, triple n % 2 = 1

theorem promised (n : Nat) : triple n = 3 * n := sorry
theorem indirect (n : Nat) : triple n = 3 * n := promised n
axiom believed (n : Nat) : triple n = 3 * n

end Shop
"""
GOALS = [
    ("triple", "Shop.TripleTarget", 1, []),
    ("le", "∀ n : Nat, n ≤ n + 2", 2, []),
    ("length", "Shop.LengthTarget", 4, ["le"]),
    ("odd", "Shop.OddTarget", 8, []),
    ("above", "∀ n : Nat, n + 1 ≤ n", 16, []),
]
TRIPLE = """theorem triple : Shop.TripleTarget := by
  intro n
  induction n with
  | zero => rfl
  | succ n ih => rw [Shop.triple]; omega
"""
LE = "theorem le (n : Nat) : n ≤ n + 2 := Nat.le_add_right n 2\n"


def make_campaign(root, lakefile_extra="", files=None, **kernel):
    make_project(root / "lean", {"Shop.lean": LIBRARY, **(files or {})}, "Shop", lakefile_extra)
    goals = [
        {"name": n, "declaration": f"Evolved.{n}", "target_type": t, "weight": w, "depends_on": d}
        for n, t, w, d in GOALS
    ]
    config = {"format": "leanevolve-config-v1", "lean_project": "lean", "seed": "seed.lean"}
    config |= {"prompt": "prompt.md", "goals": goals}
    config["kernel"] = {"warning_as_error": False, "timeout_seconds": 120, **kernel}
    (root / "evolve.json").write_text(json.dumps(config))
    return load_config(root / "evolve.json")


def candidate(*commands, header="import Shop\n"):
    block = "\n".join(commands)
    markers = f"-- EVOLVE-BLOCK-START\n{block}\n-- EVOLVE-BLOCK-END\n"
    return f"{header}\nnamespace Evolved\n{markers}".encode()
