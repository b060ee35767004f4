"""Counterexamples, and the proofs of negations that the judge accepts for them."""

import pytest
from support.projects import make_project

from leanevolve.core.deadline import Deadline
from leanevolve.core.values import STANDARD_AXIOMS
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.lake import Project
from leanevolve.prover.counterexamples import refute, samples
from leanevolve.prover.meter import Meter
from leanevolve.workers.pool import Pool

DEFINITIONS = """
inductive Tree (α : Type) where
  | leaf
  | node (left : Tree α) (item : α) (right : Tree α)
def Tree.mirror : Tree α → Tree α
  | .leaf => .leaf
  | .node l x r => .node r.mirror x l.mirror
def Tree.items : Tree α → List α
  | .leaf => []
  | .node l x r => l.items ++ x :: r.items
structure Span where
  low : Nat
  high : Nat
  ordered : low ≤ high
def Ascending : List Nat → Prop
  | a :: b :: rest => a ≤ b ∧ Ascending (b :: rest)
  | _ => True
def Claim : Prop := ∀ n : Nat, n * n ≠ n + 6
def halvings (n : Nat) : Nat := if h : n < 2 then 0 else halvings (n / 2) + 1
def position (a : Array Int) (x : Int) : Option Nat := a.findIdx? (· ≥ x)
def Locates (a : Array Int) (x : Int) : Option Nat → Prop
  | some i => ∃ j, j = i ∧ a[j]! = x
  | none => ∀ i : Nat, a[i]? ≠ some x
def sortedFirstTwo (a : Array Nat) : Bool := a.size < 2 || a[0]! ≤ a[1]!
def ackermann : Nat → Nat → Nat
  | 0, n => n + 1
  | m + 1, 0 => ackermann m 1
  | m + 1, n + 1 => ackermann m (ackermann (m + 1) n)
partial def spin (n : Nat) : Nat := spin (n + 1)
partial def hidden (n : Nat) : Nat := if n > 9 then hidden (n - 1) else n
def sums (a b : Array Int) (i : Nat) (acc : Array Int) : List (Nat × Array Int) :=
  if i < a.size then (i, acc) :: sums a b (i + 1) (acc.push (a[i]! + b[i]!)) else [(i, acc)]
"""
# A statement, and its smallest counterexample where there is just one.
FALSE = {
    "closed": (": 2 ^ 10 = 1000", ""),
    "behind_definition": (": Claim", "n = 3"),
    "integer": ("(z : Int) : z ≤ z * z * z", "z = -2"),
    "literal": ("(n : Nat) (h : n > 4000) : n ≠ 77777", "n = 77777"),
    "equation": ("(a n : Nat) (h : n = 1000 * a + 7) : n < 2000", "a = 2, n = 2007"),
    "polymorphic": ("{α : Type u} [DecidableEq α] (xs : List α) : xs.reverse = xs", None),
    "function": ("(f : Nat → Nat) (xs : List Nat) : xs.map f = xs", None),
    "propositions": ("(p q : Prop) (h : p ∨ q) : p", "p = False, q = True"),
    "predicate": ("(P : Nat → Prop) (h : ∃ n, P n) : P 1", None),
    "tree": ("(t : Tree Nat) : t.mirror.items = t.items", None),
    "invariant": ("(s : Span) : s.high - s.low < 2", None),
    "dependent": ("(a : Array Nat) (i : Fin a.size) : a[i] ≤ a[0]!", None),
    "word": ("(x : UInt8) : x < x + 1", "x = 255"),
    "bits": ("(w : Nat) (x : BitVec w) : x + x = x", None),
    "text": ("(s : String) (c : Char) : (s.push c).toUpper = s.toUpper.push c", None),
    "word_literal": ('(s : String) : s ≠ "kernel"', 's = "kernel"'),
    "pair": ("(p : Option Bool × Nat) : p.1.isSome → p.2 = 0", None),
    "well_founded": ("(n : Nat) : halvings n < 3", "n = 8"),
    "library_sort": ("(xs : List Nat) : xs.mergeSort = xs", "xs = [1, 0]"),
    "recursive_predicate": ("(xs : List Nat) (h : Ascending xs) : Ascending xs.reverse", None),
    "sorted": (
        "(xs ys : List Int) (h : xs.Pairwise (· < ·)) (k : xs.length = ys.length + 3) :"
        " (xs ++ ys).Nodup",
        None,
    ),
    "long": ("(a : Array Nat) (h : 10 ≤ a.size) : a[9]! ≤ a[0]!", None),
    "matched": ("(a : Array Int) (x : Int) : Locates a x (position a x)", None),
    "indices": (
        "(a : Array Nat) : sortedFirstTwo a ↔ ∀ i j, i < j → j < a.size → a[i]! ≤ a[j]!",
        None,
    ),
    "assumed_indices": (
        "(a : Array Nat) (h : ∀ i j, i < j → j < a.size → a[i]! ≤ a[j]!) : a.toList.Nodup",
        "a = #[0, 0]",
    ),
    "no_indices": ("(a : Array Nat) (h : 1 < a.size) : ∃ i j : Nat, i < j ∧ a[i]! < a[j]!", None),
    "no_witness": ("(n : Nat) : ∃ k, n = 2 * k", "n = 1"),
    "existential": (": ∃ n : Nat, 2 * n = 7", ""),
    "conditional": ("(n : Nat) : if halvings n = 1 then ∀ k, k + n ≠ 5 else True", None),
}
TRUE = {
    "commutes": "(xs ys : List Nat) : (xs ++ ys).length = (ys ++ xs).length",
    "far_witness": "(n : Nat) : ∃ k, k > 1000 * n + 1000",
    "huge": "(m n : Nat) : n < ackermann m n",
    "tower": "(n : Nat) : 0 < 2 ^ 2 ^ 2 ^ n",
    "memory": "(n : Nat) : (List.range (n ^ 9)).length = n ^ 9",
    "loops": "(n : Nat) : spin n = spin n",
    "out_of_range": "(a : Array Nat) : a[a.size]! = 0",
}
OTHERS = {
    "opaque_value": "(n : Nat) : hidden n ≠ 3",
    "vacuous": "(n : Nat) (h : n < 2) (k : 5 ∣ n + 1) : n = 7",
    "denial": "(n : Nat) (h : n < n) : False",
    "loop": "(a b : Array Int) (h : a.size = b.size) : True",
}


@pytest.fixture(scope="module")
def workbench(tmp_path_factory):
    statements = {name: statement for name, (statement, _) in FALSE.items()} | TRUE | OTHERS
    theorems = (f"theorem t_{name} {text} := by sorry" for name, text in statements.items())
    root = make_project(tmp_path_factory.mktemp("refute"), {"Proj.lean": ""})
    with Pool(Project(root), 1) as pool:
        workbench = Workbench(pool, DEFINITIONS + "\n".join(theorems))
        assert not [message for message in workbench.errors if message.severity == "error"]
        yield workbench


def declared(workbench, name):
    return next(found for found in workbench.declarations if found.name == f"t_{name}")


@pytest.mark.parametrize("name", FALSE)
def test_a_false_statement_gets_a_checked_negation(workbench, name):
    found = refute.refute(workbench, declared(workbench, name).whole, 60)
    attempt = workbench.submit(found.goal, found.proposal, 60)
    assert attempt.closes
    assert set(attempt.step.axioms) <= set(STANDARD_AXIOMS)
    assert FALSE[name][1] in (None, found.values)


def test_a_goal_is_refuted_over_its_context(workbench):
    assert refute.refute(workbench, declared(workbench, "integer").goals[0], 60).values == "z = -2"


@pytest.mark.parametrize("name", TRUE)
def test_a_true_statement_is_left_alone_and_the_worker_lives(workbench, name):
    goal = declared(workbench, name).whole
    worker = workbench.pool.lanes[0].elaborator
    assert refute.examine(workbench, goal, 60) is None
    assert worker.alive


def test_a_counterexample_with_no_proof_is_only_a_suspicion(workbench):
    goal = declared(workbench, "opaque_value").whole
    assert refute.examine(workbench, goal, 60) == refute.Suspicion("n = 3")
    assert refute.refute(workbench, goal, 60) is None


@pytest.mark.parametrize(
    ("name", "expected"), [("vacuous", True), ("denial", False), ("commutes", False)]
)
def test_contradictory_hypotheses_are_noticed(workbench, name, expected):
    assert refute.contradictory(workbench, declared(workbench, name).whole, 20) is expected


def test_conjectures_are_tested_on_the_states_of_a_loop(workbench):
    expected = {
        "fun s => s.2.size = s.1": True,
        "fun s => s.1 < a.size": False,
        "fun s => nonsense": None,
        "fun s => s.1 ≤ b.size": True,
        "fun s => ∀ k, 1 ≤ k → k < s.1 → s.2[k]! = a[k]!": False,
    }
    goal = declared(workbench, "loop").goals[0]
    meter = Meter(workbench, Deadline(60))
    assert samples.survives(meter, goal, [*expected], "sums a b 0 #[]") == [*expected.values()]


def test_a_statement_that_no_sample_reaches_has_no_verdict(workbench):
    statements = ["∀ n : Nat, n < 3", "a.size ≤ b.size", "∀ n : Nat, n < 0 → n = 1", "("]
    found = samples.survives(
        Meter(workbench, Deadline(60)), declared(workbench, "loop").goals[0], statements
    )
    assert found == [False, True, None, None]
