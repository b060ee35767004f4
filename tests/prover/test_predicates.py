"""Inductive predicates, mutual types, class laws and monadic code."""

import pytest
from support.prover import judged_proof

from leanevolve.prover.eliminations import Names, pattern

HEADER = """
inductive Star (r : α → α → Prop) : α → α → Prop
  | refl : Star r a a
  | head : r a b → Star r b c → Star r a c
inductive Snoc (r : α → α → Prop) : α → α → Prop
  | refl : Snoc r a a
  | tail : Snoc r a b → r b c → Snoc r a c
inductive Com | tick | seq (c d : Com) | loop (c : Com)
inductive Runs : Com → Nat → Nat → Prop
  | tick : Runs .tick n (n + 1)
  | seq : Runs c l m → Runs d m n → Runs (.seq c d) l n
  | again : l < 9 → Runs c l m → Runs (.loop c) m n → Runs (.loop c) l n
  | done : 9 ≤ n → Runs (.loop c) n n
inductive Rose | node (kids : List Rose)
mutual
def Rose.size : Rose → Nat | .node kids => sizes kids + 1
def sizes : List Rose → Nat | [] => 0 | t :: ts => t.size + sizes ts
end
mutual
def Rose.marks : Rose → List Unit | .node kids => () :: allMarks kids
def allMarks : List Rose → List Unit | [] => [] | t :: ts => t.marks ++ allMarks ts
end
structure Box (α : Type) where value : α
instance : Monad Box := { pure := Box.mk, bind := fun m f => f m.value }
def half (n : Nat) : Except String Nat := do
  if n % 2 = 1 then throw "odd"
  return n / 2
"""
# Each statement, and a part of its proof.
GOALS = {
    "witness": (": ∃ n, Runs (.seq .tick .tick) 0 n", "exact ⟨_, Runs.seq Runs.tick Runs.tick⟩"),
    "inversion": ("(h : Runs (.seq .tick d) l n) : Runs d (l + 1) n", "cases h"),
    "concrete_index": ("(h : Runs (.loop c) m n) : 9 ≤ n", "generalize"),
    "determinism": ("(h : Runs c l m) (k : Runs c l n) : m = n", "generalizing"),
    "missing_lemma": ("(h : Star r a b) : Snoc r a b", "induction ih"),
    "nested": ("(t : Rose) : t.marks.length = t.size", "motive_2"),
    "laws": (": LawfulMonad Box", "LawfulMonad.mk'"),
    "monadic": ("(h : half n = .ok m) : n = 2 * m", "half"),
}


@pytest.mark.parametrize("name", GOALS)
def test_it_is_proved_by_the_expected_method(pool, name):
    statement, part = GOALS[name]
    assert part in judged_proof(pool, f"{HEADER}\ntheorem goal {statement}", 4)


def test_a_pattern_follows_the_connectives():
    tree = ["Or", ["Or", "rfl", "h"], ["Exists", "x", ["And", "h", "h"]]]
    assert pattern(tree, Names({"x"}), True, True) == "(rfl | h) | ⟨x1, h, h1⟩"
    assert pattern(tree[2], Names({"h"}), False, False) == "⟨x, h1, h2⟩"
