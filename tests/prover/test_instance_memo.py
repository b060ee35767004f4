"""The attempts of one search share the instances that Lean has resolved."""

import pytest

from leanevolve.core.values import Proposal
from leanevolve.kernel.workbench import Workbench

TEXT = """
class Deep (α : Type) (n : Nat) : Prop where
instance {α n} [Deep α n] : Deep α (n + 1) := ⟨⟩
theorem has (α β : Type) [Deep α 0] : Deep α 25 := sorry
theorem lacks (α β : Type) [Deep β 0] : Deep α 25 := sorry
"""


@pytest.fixture(scope="module")
def attempt(pool):
    workbench = Workbench(pool, TEXT)
    goals = {found.name: found.goals[0] for found in workbench.declarations if found.goals}

    def run(name, search, script="infer_instance"):
        proposals = [Proposal(proof=script)]
        return workbench.try_each(goals[name], proposals, 60, heartbeats=5000, search=search)[0]

    return run


def test_an_instance_is_resolved_once_in_each_search(attempt):
    first, again, elsewhere = (attempt("lacks", search) for search in "aab")
    assert first.failure == again.failure == elsewhere.failure == "error"
    assert 2 * again.heartbeats < min(first.heartbeats, elsewhere.heartbeats)


def test_a_result_is_not_carried_to_another_context(attempt):
    assert attempt("lacks", "c").failure
    assert attempt("has", "c").closes
    assert attempt("lacks", "c").failure


def test_a_result_about_an_attempt_s_own_variables_is_not_kept(attempt):
    script = "have : ∀ γ [Deep {} 0], Deep γ 3 := fun _ _ => inferInstance"
    assert attempt("has", "d", script.format("β")).failure
    assert not attempt("has", "d", script.format("γ")).failure
