"""Steps, salvage and the library, on one warm workbench."""

import contextlib

import pytest
from support.projects import make_project

from leanevolve.core.values import Fill, Proposal, Result, UnauditedProof
from leanevolve.kernel.builds import building
from leanevolve.kernel.workbench import Workbench
from leanevolve.library.store import Store
from leanevolve.project.lake import Project
from leanevolve.prover import schemas
from leanevolve.prover.automation import by_library, mend_proof
from leanevolve.prover.whole_file import mend
from leanevolve.search.assemble import assemble
from leanevolve.search.goal_search import GoalSearch, Tools
from leanevolve.search.inputs import Input
from leanevolve.search.unaudited import unaudited_proof, unresolved_result
from leanevolve.syntax.commands import split_commands
from leanevolve.workers.judge import Claim, KernelRefusalError
from leanevolve.workers.pool import Pool
from leanevolve.workflows.audit_file import audit_file, audit_text

DEFINITIONS = """axiom Magic : Nat → Prop
axiom spell : Magic 0
def twice : Nat → Nat
  | 0 => 0
  | n + 1 => twice n + 2
@[irreducible] def hidden (n : Nat) := n + n
"""
TEXT = (
    DEFINITIONS
    + """theorem first (n : Nat) : twice n = n + n := by
  sorry
theorem second (n : Nat) : twice n % 2 = 0 := sorry
theorem both (n : Nat) : n ≤ n + 1 ∧ n = n := by
  constructor
  sorry
  rfl
theorem magic : Magic 0 := sorry
def late (n : Nat) : Nat := if n = 0 then panic! "zero" else match n with | 1 => sorry | _ => 2
"""
)


@pytest.fixture(scope="module")
def workbench(tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("steps"), {"Proj.lean": ""})
    with contextlib.chdir(root), Pool(Project(root), 1) as pool:
        yield Workbench(pool, TEXT)


def searching(workbench, index=0, **tools):
    declaration = workbench.declarations[index]
    return GoalSearch(workbench, declaration.name, Tools(**tools)), declaration.goals[0]


def audited(workbench, searched):
    with building(workbench.pool) as builder:
        return audit_file(builder, Input("", workbench.source.text.encode()), workbench, searched)


def concluded(workbench, search, index=0):
    declaration = workbench.declarations[index]
    return audited(workbench, [(declaration, unaudited_proof(search, declaration))]).results[0]


def test_holes_in_proofs_and_helpers_become_premises_and_assemble(workbench):
    search, goal = searching(workbench)
    sketch = Proposal(
        helpers="theorem second (n : Nat) : twice (n + 1) = twice n + 2 := by\n  sorry",
        proof="induction n with\n| zero => sorry\n| succ k ih =>\n  have h : k ≤ k := sorry\n  rw [second]",
    )
    assert search.submit(goal, sketch, "test").failure == "error"
    sketch = sketch.model_copy(update={"proof": sketch.proof + "\n  sorry"})
    helper, zero, known, last = search.submit(goal, sketch, "test").premises
    assert known.state == "k : Nat\nih : twice k = k + k\n⊢ k ≤ k"
    workbench.pool.lanes[0].close()  # so the goals must be rebuilt in another worker
    for premise, proof in [(helper, "rfl"), (zero, "rfl"), (known, "exact?")]:
        assert search.submit(premise, Proposal(proof=proof), "test").closes
    assert search.graph.closure(goal.id) == 0.75
    search.submit(last, Proposal(proof="rw [ih]\nomega"), "test")
    result = concluded(workbench, search)
    assert result.status == "proved" and "exact?" not in result.proof
    assert "private theorem second_2" in result.proof


def test_assembly_keeps_helpers_apart_and_drops_what_is_unused(workbench):
    search, goal = searching(workbench)
    sketch = Proposal(proof="induction n with\n| zero => sorry\n| succ k ih => sorry")
    zero, successor = search.submit(goal, sketch, "test").premises
    idle = "theorem idle : True := trivial\ntheorem aux : twice 0 = 0 := rfl"
    assert search.submit(zero, Proposal(helpers=idle, proof="exact aux"), "test").closes
    other = "theorem aux (k : Nat) : twice (k + 1) = twice k + 2 := rfl"
    proof = "have h := (aux k).symm -- aux\nhave aux := h\nhave := aux\nomega"
    assert search.submit(successor, Proposal(helpers=other, proof=proof), "test").closes
    whole = assemble(workbench, search.graph, goal.id)
    assert [helper.name for helper in split_commands(whole.helpers)] == ["aux", "aux_2"]
    assert "(aux_2 k).symm -- aux\n" in whole.proof and "have := aux\n" in whole.proof
    assert workbench.submit(goal, whole, 60).closes


@pytest.mark.parametrize(
    ("proposal", "failure"),
    [
        (Proposal(proof="exact first n"), "error"),
        (Proposal(proof="sorry"), "error"),
        (Proposal(proof="exact sorryAx _ false"), "error"),
        (Proposal(proof="exact lie n", helpers="axiom lie (n : Nat) : twice n = n + n"), "gate"),
        (Proposal(proof="rfl", helpers="instance : Add Nat := ⟨fun n _ => twice n⟩"), "error"),
        (Proposal(proof="trivial\ntheorem other : True := trivial"), "error"),
    ],
)
def test_a_proposal_cannot_cheat(workbench, proposal, failure):
    search, goal = searching(workbench)
    assert search.submit(goal, proposal, "test").failure == failure and not search.closed(goal)


def test_an_axiom_of_the_file_is_no_proof_and_an_open_lemma_is_a_premise(workbench):
    search, goal = searching(workbench, 3)
    assert "spell" in search.submit(goal, Proposal(proof="exact spell"), "test").messages[0].text
    search, goal = searching(workbench, 1)
    step = search.submit(goal, Proposal(proof="rw [first]\nomega"), "test").step
    assert step.waits_on == (workbench.declarations[0].id,) and not search.closed(goal)


def test_a_proof_leaves_the_goals_after_its_hole_alone(workbench):
    search, goal = searching(workbench, 2)
    search.submit(goal, Proposal(proof="skip\nall_goals omega"), "test")
    assert concluded(workbench, search, 2).status == "proved"


def test_the_audit_finds_the_piece_that_fails_in_the_assembled_file(workbench):
    def settled(index, proof):
        declaration = workbench.declarations[index]
        fill = Fill(hole=0, shapes=(), proposals=(Proposal(proof=proof),))
        result = unresolved_result(workbench, declaration)
        return declaration, UnauditedProof(result=result, fills=(fill,), complete=True)

    conclusion = audited(workbench, [settled(0, "rfl"), settled(2, "omega")])
    assert [(r.status, r.stop) for r in conclusion.results] == [
        ("unresolved", "audit"),
        ("proved", ""),
    ]
    assert len(conclusion.edits) == 1


def test_an_edit_may_shift_lines_and_matchers_but_not_meaning(workbench):
    proof = "have : ∀ m : Nat, (match m with | 1 => 1 | _ => 2) > 0 := by intro m; split <;> omega\n  induction n <;> grind [twice]"
    edited = TEXT.replace("by\n  sorry", f"by\n  {proof}")
    claims = [(Result(name="first", status="unresolved"), Claim("first", "first"))]
    with building(workbench.pool) as builder:
        assert audit_text(builder, workbench.source, edited, claims).results[0].status == "proved"
        for change in [("n + n := by", "twice n := by"), ("twice n + 2", "twice n + 3")]:
            with pytest.raises(KernelRefusalError, match="changes the meaning"):
                audit_text(builder, workbench.source, TEXT.replace(*change), [])


@pytest.mark.parametrize(
    "broken",
    [
        "induction n with\n| zero => exact nope\n| succ k ih =>\n  rw [twice, ih]\n  omega",
        "induction n with\n| zero => rfl\n| succ k ih =>\n  rw [twice]",
        "induction n with\n| zero => rfl\n| succ k ih =>\n  ring_nf at ih ⊢\n  rw [twice, ih]\n  omega",
        "induction n with\n| zero => rfl\n| succ k ih =>\n  have e : twice (k + 1) = twice k + 2 := nope k\n  omega",
        "induction n with\n| zero => rfl\n| succ k ih =>\n  rw [twise, ih]\n  omega",
        "induction n\n· rfl\n  rfl\n· simp only [nope, twice]\n  omega",
    ],
)
def test_a_failed_proof_gives_up_its_working_parts(workbench, broken):
    search, goal = searching(workbench)
    assert mend_proof(search, goal, Proposal(proof=broken), 30).failure == "error"
    assert search.closed(goal) and assemble(workbench, search.graph, goal.id).proof.startswith(
        broken[:14]
    )


def test_mending_a_whole_file(workbench):
    theorem = "theorem t (n : Nat) : twice n = n + n := by\n  induction n with\n  | zero => exact nope\n  | succ k ih => rw [twice, ih]; omega\n"
    assert "| succ k ih => rw [twice, ih]; omega" in mend(workbench.pool, DEFINITIONS + theorem, 30)
    assert (
        mend(workbench.pool, DEFINITIONS + "theorem t : Magic 1 := by\n  exact nope\n", 2) is None
    )


def test_the_library_serves_a_later_file_and_a_forged_schema_earns_nothing(workbench, tmp_path):
    library = Store(tmp_path / "library.sqlite")
    earlier = Workbench(
        workbench.pool, DEFINITIONS + "theorem a (n : Nat) : hidden n = 2 * n := sorry"
    )
    search, goal = searching(earlier, library=library)
    search.submit(goal, Proposal(proof="unfold hidden\nomega"), "test")
    schemas.keep(search, goal)
    library.add("∀ n : Nat, hidden n = 7", "exact fun _ => rfl", constants=["hidden"])
    later = Workbench(
        workbench.pool,
        DEFINITIONS + "theorem b (k : Nat) : hidden k + 1 ≠ 2 * k + 1 → False := sorry\n"
        "theorem c (k : Nat) : hidden k = 7 := sorry",
    )
    search, goal = searching(later, 1, library=library)
    assert not by_library(search, goal, 20)
    library.prune([library.all()[1].name])
    search, goal = searching(later, library=library)
    assert by_library(search, goal, 20)
    result = concluded(later, search)
    assert result.status == "proved" and "schema_" not in result.proof
