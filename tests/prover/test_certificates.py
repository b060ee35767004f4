"""Certificates for polynomial goals: exact in Python, and accepted by Lean with no Mathlib."""

import random
import re
import subprocess
import sys

import pytest
from support.projects import make_project

from leanevolve.kernel.workbench import Workbench
from leanevolve.project.lake import Project
from leanevolve.prover.builtin import Prover
from leanevolve.prover.certificates.goals import PolynomialGoal
from leanevolve.prover.certificates.polynomials import ATOMS, RING, degree, monomials
from leanevolve.prover.certificates.positivstellensatz import Constraint, refutation
from leanevolve.prover.certificates.system import System
from leanevolve.prover.rules import table
from leanevolve.workers.pool import Pool

a, b, c, x, y, z = ATOMS[:6]
POSITIVE = [Constraint(atom, ">") for atom in (a, b, c)]
SIDES = [Constraint(a + b + c - 2 * atom, ">") for atom in (a, b, c)]
# Each has hypotheses, a polynomial that is then not negative, and the degree of its certificate.
CLASSICS = {
    "cauchy_schwarz": (
        [],
        (a**2 + b**2 + c**2) * (x**2 + y**2 + z**2) - (a * x + b * y + c * z) ** 2,
        4,
    ),
    "am_gm": (POSITIVE, (a + b + c) ** 3 - 27 * a * b * c, 3),
    "am_gm_normalised": ([*POSITIVE, Constraint(a * b * c - 1, "=")], a + b + c - 3, 3),
    "schur": (POSITIVE, a * (a - b) * (a - c) + b * (b - a) * (b - c) + c * (c - a) * (c - b), 4),
    "padoa": (SIDES, a * b * c - (a + b - c) * (b + c - a) * (c + a - b), 3),
    "vasc": ([], (a**2 + b**2 + c**2) ** 2 - 3 * (a**3 * b + b**3 * c + c**3 * a), 4),
    "motzkin": ([], x**4 * y**2 + x**2 * y**4 - 3 * x**2 * y**2 + 1, 8),
}
PROVED = {
    "parabola": "(a : Int) : a * (2 - a) ≤ 1",
    "naturals": "(a b c : Nat) : 3 * a * b * c ≤ a ^ 3 + b ^ 3 + c ^ 3",
    "rationals": "(a b : Rat) (h : 0 < a ∧ a < b) : a * a * a < b * b * b",
    "row_major": "(i j n m : Nat) (hi : i < n) (hj : j < m) : i * m + j < n * m",
    "truncated": "(n : Nat) (h : 5 ≤ n) : 3 * n < (n - 1) * (n - 1)",
    "discriminant": "(a b c x : Int) (h : a * x ^ 2 + b * x + c = 0) : 4 * a * c ≤ b ^ 2",
    "equation": "(x y : Int) (h : x ^ 2 + y ^ 2 = 2 * x + 4 * y - 5) : x + y = 3",
    "divisor_pairs": "(x y : Nat) (h : x ^ 2 = y ^ 2 + 21) : x = 5 ∨ x = 11",
    "indirect": "(r s n : Nat) (h : r * r ≤ n) (k : n < (s + 1) * (s + 1)) : r ≤ s",
}


def certificate(hypotheses, polynomial, limit):
    return refutation([*hypotheses, Constraint(-polynomial, ">")], limit, lambda _: None)


def assert_exact(found, hypotheses, polynomial):
    """The identity, evaluated at random points, apart from the check that the search makes."""
    constraints, draw = [*hypotheses, Constraint(-polynomial, ">")], random.Random(1)
    assert all(summand.coefficient > 0 for summand in found.summands)
    for _ in range(3):
        point = [draw.randrange(-99, 99) for _ in ATOMS]
        total = sum((q * constraints[i].polynomial)(*point) for i, q in found.cofactors.items())
        for summand in found.summands:
            term = summand.coefficient * summand.root(*point) ** 2
            for place in summand.factors:
                term *= constraints[place].polynomial(*point)
            total += term
        assert total == 0


def random_squares(draw):
    """A sum of squares that is zero at a point, so that no rounding error is forgiven."""
    atoms, total = range(draw.randint(1, 3)), RING.zero
    basis, zero = list(monomials(atoms, range(3))), [draw.randint(-2, 2) for _ in ATOMS]
    for _ in range(draw.randint(1, 3)):
        root = RING({m: draw.choice([-3, -2, -1, 1, 2]) for m in draw.sample(basis, 3)})
        total += (root - root(*zero)) ** 2
    return total


@pytest.mark.parametrize("name", CLASSICS)
def test_a_classic_inequality_has_a_short_certificate(name):
    hypotheses, polynomial, limit = CLASSICS[name]
    found = certificate(hypotheses, polynomial, limit)
    assert_exact(found, hypotheses, polynomial)
    assert found.length <= 16


def test_random_sums_of_squares_have_exact_certificates():
    for polynomial in map(random_squares, map(random.Random, range(20))):
        assert_exact(certificate([], polynomial, degree(polynomial)), [], polynomial)


def test_an_inequality_that_is_just_false_has_none():
    for polynomial in map(random_squares, map(random.Random, range(20))):
        assert certificate([], 10**9 * polynomial - 1, degree(polynomial)) is None


def test_the_solvers_are_not_imported_with_the_prover():
    code = "import sys, leanevolve.prover.builtin; print({'sympy', 'clarabel'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("certificates"), {"Proj.lean": ""})
    with Pool(Project(root), 1) as pool:
        yield pool


def prover_for(pool, statement):
    workbench = Workbench(pool, f"theorem t {statement} := by sorry")
    goal, alone = workbench.declarations[0].goals[0], table.FAMILIES.keys() - {"polynomials"}
    return workbench, goal, Prover(workbench, goal, 600, (), table.policy(alone))


@pytest.mark.parametrize("name", PROVED)
def test_lean_accepts_the_certificate(pool, name):
    workbench, goal, prover = prover_for(pool, PROVED[name])
    assert workbench.submit(goal, prover.prove(3), 120).closes


def for_mathlib(pool, statement):
    _, goal, prover = prover_for(pool, statement)
    *statements, target = prover.engine.inspector.statements(goal)
    names = (entry.name for entry in prover.engine.view(prover.root).hypotheses)
    hypotheses = dict(zip(names, statements, strict=True))
    return PolynomialGoal(System("Rat", True, True), hypotheses, target, "new", lambda _: None)


def test_scripts_for_mathlib_name_only_what_is_needed(pool):
    goal = for_mathlib(pool, "(a b : Rat) (h : 0 < b) : a * (2 - a) ≤ 1")
    assert goal.by_certificate(2) == ["linarith [sq_nonneg (a - 1)]"]
    goal = for_mathlib(pool, "(a b : Rat) (h : a = b + 1) (k : 0 < a) : a * a = a * b + a")
    assert list(goal.by_combination()) == ["linear_combination a * h"]
    goal = for_mathlib(pool, "(a b : Rat) (h : 0 < a ∧ 0 < b) : a / (a + b) < 1")
    assert list(goal.by_clearing(iter("de"))) == ["have : 0 < a + b := by linarith\nfield_simp"]
    [script] = for_mathlib(pool, "(x : Rat) (h : x * x = x + 6) : x < 4").by_factoring()
    assert {*re.findall(r"\(x . \d\)", script)} == {"(x - 3)", "(x + 2)"}
