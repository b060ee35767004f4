"""Proofs from the file's own lemmas and from its earlier proofs."""

import pytest
from support.prover import judged_proof

from leanevolve.prover import engine
from leanevolve.prover.neighbours.analogy import Analogy
from leanevolve.prover.rules import table
from leanevolve.prover.rules.rule import Rule, Stage

# No tactic sees through these, so a proof has to find the lemmas.
THEORY = """
class Theory (α : Type) where
  (up down : α → α)
  (Good Fine : α → Prop)
  up_down : ∀ x, up (down x) = x
  down_up : ∀ x, down (up x) = x
  fine_of_good : ∀ {x}, Good x → Fine (up x)
  good_of_fine : ∀ {x}, Fine x → Good (down x)
open Theory
variable {α : Type} [Theory α]
theorem up_injective {x y : α} (h : up x = up y) : x = y := by
  rw [← down_up x, h, down_up]
"""
GOALS = {
    "neighbour's proof": (
        "down_injective {x y : α} (h : down x = down y) : x = y",
        "rw [← up_down x, h, up_down]",
    ),
    "chain": (
        "both_ways {x : α} (h : Good x) : Good (down (up x))",
        "exact good_of_fine (fine_of_good h)",
    ),
    "rewrite": (
        "there_and_back (x : α) : up (down (down (up x))) = x",
        "rw [",
    ),
}
BY_CASES = """
inductive Above (y : α) : α → Prop | mk : Above y (up y)
theorem Above.down_eq : {x y : α} → Above y x → down x = y
  | _, _, ⟨⟩ => down_up _
inductive Below (y : α) : α → Prop | mk : Below y (down y)
theorem Below.up_eq : {x y : α} → Below y x → up x = y"""


@pytest.mark.parametrize("rule", GOALS)
def test_the_rule_alone_finds_the_proof(pool, rule):
    statement, start = GOALS[rule]
    others = [row.name for rows in table.FAMILIES.values() for row in rows if row.name != rule]
    assert judged_proof(pool, f"{THEORY}theorem {statement}", 4, others).startswith(start)
    assert not judged_proof(pool, f"{THEORY}theorem {statement}", 4, [*others, rule])


def test_a_neighbour_by_alternatives_is_followed(pool):
    others = [family for family in table.FAMILIES if family != "neighbours"]
    assert "| _, _, ⟨⟩ => up_down _" in judged_proof(pool, THEORY + BY_CASES, 4, others)


def test_each_rule_has_its_own_name():
    names = [row.name for rows in table.FAMILIES.values() for row in rows]
    assert len(names) == len(set(names))


def test_an_analogy_leaves_literals_alone():
    proof = """cases left == "left" <;> simp [f_left 'a']"""
    assert Analogy({"left": "right"}).applied(proof) == (
        """cases right == "left" <;> simp [f_right 'a']"""
    )


def by_rules(pool, text, rules, monkeypatch):
    monkeypatch.setattr(table, "FAMILIES", {"only": rules})
    return judged_proof(pool, text, 4)


def test_the_search_goes_on_after_a_step_that_rests_on_an_open_lemma(pool, monkeypatch):
    text = """
@[simp] theorem unproved (n : Nat) : n < 2 * n + 1 := sorry
theorem t : ∀ n : Nat, n < 2 * n + 1"""
    rules = [
        Rule("intro", "intro n", share=8, stages=[Stage.INTRO]),
        Rule("bare simp", "simp"),
        Rule("omega", "omega", wait=1),
    ]
    assert by_rules(pool, text, rules, monkeypatch).endswith("omega")


def test_a_rule_that_raises_while_it_is_scheduled_costs_only_itself(pool, monkeypatch):
    faults = []
    monkeypatch.setattr(engine, "report_fault", faults.append)
    rules = [Rule("broken", "rfl", lambda _: {}["key"]), Rule("omega", "omega")]
    assert by_rules(pool, "theorem t (n : Nat) : n < n + 1", rules, monkeypatch) == "omega"
    assert len(faults) == 1


@pytest.mark.parametrize(
    "step", ["constructor\nall_goals sorry", "exact ⟨by sorry, by sorry⟩", "constructor\nintro h"]
)
def test_a_step_of_an_awkward_shape_loses_no_proof(pool, monkeypatch, step):
    rules = [
        Rule("awkward", step, lambda s: not s.depth, share=8),
        Rule("plain", "constructor", lambda s: not s.depth, wait=1, share=1),
        Rule("omega", "omega", lambda s: s.depth, stages=Stage),
    ]
    assert by_rules(pool, "theorem t (n : Nat) : 0 < n ↔ n ≠ 0", rules, monkeypatch)


def test_a_borrowed_simp_that_steps_follow_names_its_lemmas(pool, monkeypatch):
    text = "theorem t (f : Nat → Prop) (n : Nat) (h : ∀ k, f k) : f (n + 0) ∧ True"
    rules = [
        Rule(
            "step", "cases n with\n| zero => simp [h]\n| succ k => simp\n            sorry", share=8
        ),
        Rule("close", "exact h _", lambda s: s.depth),
    ]
    assert "| succ k =>\n  simp only [" in by_rules(pool, text, rules, monkeypatch)
