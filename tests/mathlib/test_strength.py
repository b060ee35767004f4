"""The prover with Mathlib's notation and types, and files that use the module system."""

import pytest
from support.mathlib import BY_PATH, OPTIONS
from support.projects import make_project

from leanevolve.core.deadline import Deadline
from leanevolve.core.values import Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.lake import Project
from leanevolve.prover.builtin import prove
from leanevolve.prover.goal_info import Inspector
from leanevolve.prover.meter import Meter
from leanevolve.workers.pool import Pool

PROGRAMS = """
def odds : Nat → Nat → Nat
  | 0, sum => sum
  | n + 1, sum => odds n (sum + 2 * n + 1)
theorem square (n : Nat) : odds n 0 = n * n := sorry
theorem folded (l : List Int) : l.foldl (fun s x => s + x) 0 = l.sum := sorry
theorem residue (n : Nat) : n * n % 4 ≠ 3 := sorry
"""
PRIVATE_IN_PUBLIC = """module
public section
set_option backward.privateInPublic true
set_option backward.privateInPublic.warn false
private theorem small : 1 < 2 := by decide
def one : Fin 2 := ⟨1, by decide⟩
theorem is_one : (⟨1, small⟩ : Fin 2).val = 1 := sorry
"""


@pytest.fixture(scope="module")
def pool(home):
    files = {"Proj.lean": "module\n@[expose] public def double (n : Nat) := n + n\n"}
    root = make_project(home / "strength", files, lakefile_extra=OPTIONS + BY_PATH)
    with Pool(Project(root), 1) as opened:
        yield opened


def test_notation_changes_no_proof(pool):
    found = []
    for header in ("import Lean", "import Mathlib"):
        workbench = Workbench(pool, header + PROGRAMS)
        goals = [declaration.goals[0] for declaration in workbench.declarations]
        found.append([prove(workbench, goal, 240) for goal in goals])
    assert "n : ℕ" in goals[0].state and "↦" in goals[1].state
    assert all(found[0]) and found[0] == found[1]


def test_a_librarys_structure_is_sealed_and_the_users_is_not(pool):
    text = "import Mathlib\nstructure Mine where x : Nat\n"
    workbench = Workbench(pool, f"{text}example (r : ℝ) (q : Rat) (m : Mine) : r + r = r := sorry")
    (goal,) = workbench.declarations[0].goals
    view = Inspector(Meter(workbench, Deadline(240)), goal, ()).view(goal)
    assert {v.name: v.sealed for v in view.variables} == {"r": True, "q": True, "m": False}


def test_a_public_statement_may_name_a_private_theorem_where_lean_allows_it(pool):
    workbench = Workbench(pool, PRIVATE_IN_PUBLIC)
    assert not workbench.errors
    assert [declaration.name for declaration in workbench.declarations] == ["is_one"]


def test_a_counterexample_runs_a_definition_that_a_module_imports(pool, cli):
    file = pool.project.root / "False.lean"
    file.write_text("module\npublic import Proj\ntheorem grows (n : Nat) : n < double n := sorry\n")
    assert [goal["status"] for goal in cli("prove", file).result["goals"]] == ["refuted"]


def test_a_theorem_that_an_attribute_copied_waits_on_its_original(pool):
    text = "import Mathlib\n@[to_additive] theorem a : 1 < 2 := sorry\ntheorem b : 1 < 2 := sorry\n"
    workbench = Workbench(pool, text)
    original, user = workbench.declarations
    step = workbench.submit(user.goals[0], Proposal(proof="exact a_add"), 60).step
    assert step.waits_on == (original.id,)
