"""What a proof from the library looks like in the user's file."""

import pytest

from leanevolve.core.values import Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.library.store import Store
from leanevolve.project.lake import Project
from leanevolve.prover import schemas
from leanevolve.prover.automation import by_library
from leanevolve.search.goal_search import GoalSearch, Tools
from leanevolve.syntax.lemma_names import lemma_name
from leanevolve.workers.pool import Pool

TWICE = "@[irreducible] def twice (n : Nat) := n + n\n"
EARLIER = "theorem twice_is (n : Nat) : twice n = 2 * n := "
PROOF = "unfold twice\nomega"
LATER = "theorem t (k : Nat) : twice (k + 1) = 2 * (k + 1) := sorry\n"


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("∀ {α : Type} (l : List α), l.reverse.length = l.length", "length_reverse"),
        ("∀ (a b : Nat), a < b → a ≤ b", "le_of_lt"),
        ("∀ (x y : BitVec 32), x ^^^ y ^^^ y = x", "xor_xor"),
        ("∀ (a b : Nat), a * b = b * a", "mul_comm"),
        ("∀ (l : List Nat), List.length l = (0 : Nat) ↔ l = []", "length_eq_zero_iff_eq"),
        ("∀ (p : Prop), p → p", "aux"),
    ],
)
def test_a_name_is_made_from_the_statement(statement, name):
    assert lemma_name(statement, ["List.reverse", "List.length", "List", "Nat"]) == name


@pytest.fixture(scope="module")
def pool():
    with Pool(Project.around_or_bare(None), 1) as pool:
        yield pool


def searching(pool, library, text):
    workbench = Workbench(pool, TWICE + text)
    search = GoalSearch(workbench, "t", Tools(library=library))
    search.add_goal(goal := workbench.declarations[-1].goals[0])
    return search, goal


def from_library(pool, library, text):
    search, goal = searching(pool, library, text)
    assert by_library(search, goal, 30)
    return search.graph.best_step(goal.id).proposal


@pytest.fixture
def library(pool, tmp_path):
    library = Store(tmp_path / "library.sqlite")
    search, goal = searching(pool, library, f"{EARLIER}sorry")
    search.submit(goal, Proposal(proof=PROOF), "test")
    schemas.keep(search, goal)
    return library


def test_a_schema_is_written_as_the_theorem_that_it_was(pool, library):
    found = from_library(pool, library, LATER)
    assert found.helpers.startswith("theorem twice_is (n : Nat) : twice n = ")
    assert found.helpers.endswith(":= by\n  unfold twice\n  omega") and "twice_is" in found.proof


def test_a_theorem_in_sight_is_cited_and_none_gets_a_copy_of_itself(pool, library):
    cited = from_library(pool, library, f"{EARLIER}by unfold twice; omega\n{LATER}")
    assert "twice_is" in cited.proof and not cited.helpers
    assert from_library(pool, library, f"{EARLIER}sorry") == Proposal(proof=PROOF)


def test_an_old_schema_and_its_helpers_lose_their_hashes(pool, tmp_path):
    library, old = Store(tmp_path / "old.sqlite"), "schema_0123456789ab"
    helper = f"theorem {old} : ∀ (n : Nat), twice n = n + n := by\n  simp [twice]"
    library.add("∀ (n : Nat), twice n = 2 * n", f"grind [{old}]", helper, constants=["twice"])
    found = from_library(pool, library, LATER)
    assert "schema_" not in found.helpers + found.proof
    assert "grind [twice_eq_add]" in found.helpers and "twice_eq_two_mul" in found.proof


def test_a_proof_gets_no_schema_that_it_does_not_need(pool, library):
    found = from_library(pool, library, "theorem t : ∀ n, (twice n, 0).1 = twice n := sorry")
    assert not found.helpers and "[" not in found.proof
