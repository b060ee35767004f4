"""Counterexamples that sampling alone does not find, or cannot check."""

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
structure Queue where
  front : List Nat
  back : List Nat
structure Machine where
  memory : Nat → Nat
  counter : Nat
structure Span where
  low : Nat
  high : Nat
inductive Even : Nat → Prop where
  | zero : Even 0
  | step : Even n → Even (n + 2)
inductive Double : Nat → Prop where
  | of (k) : Double (2 * k)
inductive Path (r : α → α → Prop) : α → α → Prop where
  | here : Path r a a
  | step : r a b → Path r b c → Path r a c
def charge (n : Nat) : Nat := if 7 * n + 3 = 86418 then 0 else 1

-- Like Mathlib's, this has no code.
structure Real where
  value : Rat
noncomputable instance : OfNat Real n := ⟨⟨n⟩⟩
noncomputable instance : Mul Real := ⟨fun a b => ⟨a.value * b.value⟩⟩
noncomputable instance : Div Real := ⟨fun a b => ⟨a.value / b.value⟩⟩
noncomputable instance : Neg Real := ⟨fun a => ⟨-a.value⟩⟩
instance : LE Real := ⟨fun a b => a.value ≤ b.value⟩
noncomputable instance : DecidableLE Real := fun a b => inferInstanceAs (Decidable (a.value ≤ b.value))
"""
FALSE = {
    "structure": ("(q r : Queue) (h : q.front ++ q.back = r.front ++ r.back) : q = r", None),
    "function_field": ("(m : Machine) : { m with memory := fun _ => 0 } = m", None),
    "derivation": ("(n : Nat) (h : Even n) : n < 4", "n = 4"),
    "inversion": ("(n : Nat) (h : Even n) : Even (n + 3)", "n = 0"),
    "computed_index": ("(n : Nat) : Double n", "n = 1"),
    "closure": ("(r : Nat → Nat → Prop) (a b : Nat) (h : Path r a b) : Path r b a", None),
    "law": (
        "(f : Nat → Nat) (c : Nat) (h : ∀ x, f x = 7 * x + c) : f 2 = 2 * f 1",
        "f = fun x => 7 * x + 1, c = 1",
    ),
    "recurrence": (
        "(a : Nat → Nat) (h0 : a 0 = 2) (h1 : a 1 = 1) (h : ∀ n, a (n + 2) = a (n + 1) + a n)"
        " (n : Nat) : a n < 10",
        "a = (2, 1, 3, 4, 7, …), n = 5",
    ),
    "real": ("(x : Real) : x ≤ x * x", "x = 1 / 2"),
    "equations": (
        "(x y : Nat) (h : x + y = 1000) (k : 3 * x = y + 136) : x * y < 9",
        "x = 284, y = 716",
    ),
    "constant": ("(s : Span) (h : s.high = 2 * s.low) : 0 < charge s.low", None),
}
TRUE = {
    "sum": "(m n : Nat) (h : Even m) (k : Even n) : Even (m + n)",
    "deep": "(n : Nat) : Even (2 * n + 100)",
    "far": "(n : Nat) : Double (2 * n + 100)",
    "unbounded": "(n : Nat) (h : 1000 < n) (k : ∀ m, m ≤ n) : False",
    "linear": "(x y : Nat) (h : x + y = 1000) (k : 3 * x = y + 136) : x < 300",
}


@pytest.fixture(scope="module")
def workbench(tmp_path_factory):
    statements = {name: statement for name, (statement, _) in FALSE.items()} | TRUE
    theorems = (f"theorem t_{name} {text} := by sorry" for name, text in statements.items())
    root = make_project(tmp_path_factory.mktemp("kinds"), {"Proj.lean": ""})
    with Pool(Project(root), 1) as pool:
        workbench = Workbench(pool, DEFINITIONS + "\n".join(theorems))
        assert not workbench.errors
        yield workbench


def declared(workbench, name):
    return next(found for found in workbench.declarations if found.name == f"t_{name}")


@pytest.mark.parametrize("name", FALSE)
def test_a_false_statement_gets_a_checked_negation(workbench, name):
    found = refute.refute(workbench, declared(workbench, name).whole, 120)
    attempt = workbench.submit(found.goal, found.proposal, 60)
    assert attempt.closes
    assert set(attempt.step.axioms) <= set(STANDARD_AXIOMS)
    assert FALSE[name][1] in (None, found.values)


@pytest.mark.parametrize("name", TRUE)
def test_a_true_statement_is_never_likely_to_be_false(workbench, name):
    found = samples.counterexamples(Meter(workbench, Deadline(60)), declared(workbench, name).whole)
    assert all(reason.score > -samples.LIKELY for reason in found.reasons)


def test_conjectures_are_tested_on_derivations(workbench):
    expected = {"m % 2 = 0": True, "m ≤ n": False, "Even (m * n)": True, "Even (m + 1)": False}
    goal = declared(workbench, "sum").goals[0]
    assert samples.survives(Meter(workbench, Deadline(60)), goal, [*expected]) == [
        *expected.values()
    ]


def test_the_samples_are_counted_and_charged_by_work(workbench):
    goal = declared(workbench, "linear").whole
    brief, long = (Meter(workbench, Deadline(60)) for _ in range(2))
    samples.counterexamples(long, goal)
    samples.counterexamples(brief, goal, samples.GLANCE)
    assert long.work > brief.work + (samples.THOROUGH - samples.GLANCE) / 2 / 4000
