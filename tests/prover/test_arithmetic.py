"""Arithmetic goals that `omega` and `grind` leave, and the evaluator that guides their proofs."""

import math
import random

import pytest
from support.projects import make_project

from leanevolve.core.values import STANDARD_AXIOMS, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.lake import Project
from leanevolve.prover.arithmetic import bounds
from leanevolve.prover.arithmetic import methods as arithmetic
from leanevolve.prover.arithmetic.terms import Term, read_problem
from leanevolve.workers.pool import Pool

TRUE = {
    "large_power": ": 7 ^ 3001 % 1000 = 7",
    "large_value": "(x : Nat) (h : x = 10 ^ 5000) : x % 7 = 2",
    "tower": "(k : Nat) (h : k = 3 ^ 200 + 1) : 7 ^ k % 10 = 9",
    "square_residue": "(z : Int) : z ^ 2 % 5 ≠ 2",
    "no_solution": "(x y : Int) : x ^ 2 ≠ 3 * y ^ 2 + 2",
    "known_residues": "(x y : Nat) (h : x % 23 = 5) (k : y % 23 = 2) : (x + y) ^ 3 * y % 23 = 19",
    "period": "(n : Nat) (h : 13 ∣ 3 ^ n - 1) : 3 ∣ n",
    "late_period": ": ∀ n : Nat, 2 ≤ n → 6 ^ n % 20 = 16",
    "two_powers": "(n : Nat) : 7 ∣ 3 ^ (2 * n + 1) + 2 ^ (n + 2)",
    "product": "(p q : Nat) (h : 1 < p ∧ p < q) (k : p * q = 221) : q - p = 4",
    "gcd_and_lcm": "(u v : Nat) (h : Nat.gcd u v = 4) (k : Nat.lcm u v = 60) : 32 ≤ u + v",
    "linear_gcd": "(n : Nat) : Nat.gcd (12 * n + 1) (30 * n + 2) = 1",
    "exponents": "(i j : Nat) (h : 5 ^ i * 2 ^ j = 4000) : j = i + 2",
    "either_sign": "(z : Int) (h : z ^ 3 + z = -130) : z = -5",
    "unnamed": ": ∀ n : Nat, 1 < n → (∃ r, r ^ 2 = n) → (∃ r, r ^ 3 = n) → 64 ≤ n",
    "quantified": "(d : Nat) (h : 0 < d) (k : ∀ n, Nat.gcd (6 * n) (d + 1) ≠ 2) : 2 ≤ d",
    "definition": "(g : Nat → Nat) (h : ∀ x, g x = x ^ 2 + x) (n : Nat) (k : g n = 132) : n = 11",
    "recurrence": "(s : Nat → Nat) (a : s 0 = 2) (b : s 1 = 1)"
    " (h : ∀ n, s (n + 2) = s (n + 1) + s n) : s 30 = 1860498",
    "implicit": "(g : Int → Int) (h : ∀ x, g x + g (x + 1) = 3 * x) (k : g 2 = 7) : g (-9) = -19",
    "closed_form": "(s : Nat → Int) (a : s 0 = 2) (b : s 1 = 4)"
    " (h : ∀ n, s (n + 2) = 4 * s (n + 1) - 3 * s n) (n : Nat) : s n = 3 ^ n + 1",
    "progression": "(s : Nat → Int) (d : Int) (h : ∀ n, s (n + 1) = s n + d)"
    " (a : s 3 = 1) (b : s 8 = 16) : s 20 = 52",
    "distance": "(z : Int) (h : (z + 1).natAbs < 4) : z * z ≤ 16",
    "growth": "(n : Nat) (h : 3 ≤ n) : 2 * n ^ 2 < 3 ^ n",
    "squares": "(x y : Int) : 4 * (x * y) ≤ (x + y) ^ 2 + x ^ 2 - x * x + y ^ 2",
    "witnesses": ": ∃ x y : Int, x ^ 3 + y ^ 3 = 91 ∧ x < 0",
    "witness_term": "(n : Nat) : ∃ m, n < m ∧ m * m = n * n + 2 * n + 1",
    "not_always": ": ¬ ∀ a b : Nat, (∃ k, a * b = 4 * k) → a % 4 = 0 ∨ b % 4 = 0",
}
OTHERS = {
    "false": "(p q : Nat) (k : p * q = 221) : p + q = 30",
    "lists": "(xs : List Nat) : xs.reverse.length = xs.length",
}


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("arithmetic"), {"Proj.lean": ""})
    with Pool(Project(root), 1) as pool:
        yield pool


def goal_of(pool, statement):
    workbench = Workbench(pool, f"theorem t {statement} := by sorry")
    return workbench, workbench.declarations[0].goals[0]


def proof_of(pool, statement):
    workbench, goal = goal_of(pool, statement)
    attempts = (
        workbench.submit(goal, found, 120) for found in arithmetic.proposals(workbench, goal)
    )
    return next((attempt.step for attempt in attempts if attempt.closes), None)


@pytest.mark.parametrize("name", TRUE)
def test_a_proposal_closes_the_goal(pool, name):
    assert set(proof_of(pool, TRUE[name]).axioms) <= set(STANDARD_AXIOMS)


def test_a_false_goal_is_not_closed(pool):
    assert proof_of(pool, OTHERS["false"]) is None


def test_other_kinds_of_goal_get_no_proposal(pool):
    assert not list(arithmetic.proposals(*goal_of(pool, OTHERS["lists"])))


def random_term(draw, kind, depth, names=()):
    if depth == 0:
        return Term(draw.choice([*names, *"0127"]), kind)
    head = draw.choice("+-*/%^" + "−↑" * (kind == "Int"))
    if head == "^":
        return Term(head, kind, (random_term(draw, kind, depth - 1, names), Term("2", "Nat")))
    kinds = {"−": [kind], "↑": ["Nat"]}.get(head, [kind, kind])
    return Term(head, kind, tuple(random_term(draw, k, depth - 1, names) for k in kinds))


def test_terms_are_printed_and_evaluated_as_lean_reads_them(pool):
    draw = random.Random(0)
    terms = [random_term(draw, kind, 3) for kind in ("Nat", "Int") for _ in range(20)]
    claims = " ∧ ".join(f"({term} : {term.type}) = {term.value({})}" for term in terms)
    workbench, goal = goal_of(pool, f": {claims}")
    assert workbench.submit(goal, Proposal(proof="and_intros <;> decide +kernel"), 60).closes
    assert read_problem(workbench, goal).target.value({}) is True


def test_narrowing_keeps_every_solution():
    draw = random.Random(0)
    for _ in range(150):
        solution = {"x": draw.randrange(9), "y": draw.randrange(9)}
        side = random_term(draw, "Nat", 2, "xyxy")
        fact = Term("=", "Prop", (side, Term(str(side.value(solution)), "Nat")))
        box, _ = bounds.narrow([fact], dict.fromkeys(solution, (0, math.inf)))
        assert all(box[name][0] <= value <= box[name][1] for name, value in solution.items()), fact
