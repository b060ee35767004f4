"""Arithmetic goals that `omega` and `grind` leave, and the evaluator that guides their proofs."""

import math
import random

import pytest
from support.projects import make_project

from leanevolve.core.values import STANDARD_AXIOMS, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.lake import Project
from leanevolve.prover.arithmetic import bounds
from leanevolve.prover.arithmetic.evaluation import value
from leanevolve.prover.builtin import Prover
from leanevolve.prover.printed_term import PrintedTerm
from leanevolve.prover.rules import numbers, table
from leanevolve.workers.pool import Pool

TRUE = {
    "large_power": ": 7 ^ 3001 % 1000 = 7",
    "large_value": "(x : Nat) (h : x = 10 ^ 5000) : x % 7 = 2",
    "tower": ": 7 ^ 7 ^ 7 % 100 = 43",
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


def search(pool, statement, work=4):
    """The prover without its other families, which would hide a rule that has stopped working."""
    workbench, goal = goal_of(pool, statement)
    others = table.FAMILIES.keys() - {"numbers", "closing", "logic", "polynomials", "instances"}
    prover = Prover(workbench, goal, 600, (), table.policy(others))
    found = prover.prove(work)
    return prover, found and workbench.submit(goal, found, 120).step


@pytest.mark.parametrize("name", TRUE)
def test_the_goal_is_proved(pool, name):
    assert set(search(pool, TRUE[name])[1].axioms) <= set(STANDARD_AXIOMS)


def test_a_false_goal_is_not_closed(pool):
    assert search(pool, OTHERS["false"], 1)[1] is None


def test_other_kinds_of_goal_cost_no_more_than_a_look(pool):
    usage = search(pool, OTHERS["lists"], 1)[0].engine.usage
    assert sum(usage[rule.name] for rule in numbers.RULES) < 0.02


def random_term(draw, kind, depth, names=()):
    if depth == 0:
        leaf = draw.choice([*names, 0, 1, 2, 7, *[-3] * (kind == "Int")])
        return PrintedTerm((leaf,), "", kind) if leaf in names else PrintedTerm.number(leaf, kind)
    operator, left = draw.choice("+-*/%^"), random_term(draw, kind, depth - 1, names)
    if operator == "^":
        return PrintedTerm.infix(left, operator, PrintedTerm.number(2, "Nat"))
    return PrintedTerm.infix(left, operator, random_term(draw, kind, depth - 1, names))


def test_terms_are_printed_and_evaluated_as_lean_reads_them(pool):
    draw = random.Random(0)
    terms = [random_term(draw, kind, 3) for kind in ("Nat", "Int") for _ in range(20)]
    claims = " ∧ ".join(f"({term.text} : {term.type}) = {value(term, {})}" for term in terms)
    workbench, goal = goal_of(pool, f": {claims}")
    assert workbench.submit(goal, Proposal(proof="and_intros <;> decide +kernel"), 60).closes
    [target] = Prover(workbench, goal, 60).engine.inspector.statements(goal)
    assert value(target, {}) is True


def test_narrowing_keeps_every_solution():
    draw = random.Random(0)
    for _ in range(150):
        solution = {"x": draw.randrange(9), "y": draw.randrange(9)}
        side = random_term(draw, "Nat", 2, ("x", "y") * 2)
        fact = PrintedTerm.infix(side, "=", PrintedTerm.number(value(side, solution), "Nat"))
        start, kinds = dict.fromkeys(solution, (0, math.inf)), dict.fromkeys(solution, "Nat")
        *_, (box, _) = bounds.narrowings({"h": fact}, start, kinds, lambda _: None)
        assert all(box[name][0] <= n <= box[name][1] for name, n in solution.items()), fact.text
