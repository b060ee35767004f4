"""Equations in integers that can be written as a product equal to a constant."""

import math
from collections.abc import Iterator

from sympy import QQ, divisors, lex, ring
from sympy.polys.groebnertools import groebner

from leanevolve.prover.certificates.polynomials import (
    RING,
    Charge,
    Polynomial,
    atoms_in,
    degree,
    primitive,
    written,
)
from leanevolve.prover.certificates.system import Fact, System

# These keep the Gröbner basis quick.
_MAX_DEGREE = 4
_MAX_TERMS = 6
_LARGEST = 5000
_MOST_DIVISORS = 16
_PLANE, *_COORDINATES, _LEVEL = ring("x y t", QQ, lex)


def _constants(polynomial: Polynomial) -> Iterator[Polynomial]:
    """What to subtract so that it may factor. The factors meet at a critical point."""
    yield RING(polynomial.coeff(1))
    atoms = atoms_in(polynomial)
    if len(atoms) == 2 and degree(polynomial) <= _MAX_DEGREE and len(polynomial) <= _MAX_TERMS:
        curve = _PLANE({(m[atoms[0]], m[atoms[1]], 0): c for m, c in polynomial.items()})
        eliminant = groebner([curve - _LEVEL, *map(curve.diff, _COORDINATES)], _PLANE)[-1]
        for factor, _ in eliminant.factor_list()[1]:
            if factor.LM == _LEVEL.LM:
                yield RING(-factor.monic().coeff(1))


def as_product(polynomial: Polynomial) -> tuple[Polynomial, Polynomial, int] | None:
    """Two factors, whose product is the number wherever the polynomial is zero."""
    for constant in filter(None, _constants(polynomial)):
        factors = [
            primitive(f) for f, n in (polynomial - constant).factor_list()[1] for _ in range(n)
        ]
        if len(factors) > 1:
            first, rest = factors[0], math.prod(factors[1:], start=RING.one)
            total = -constant.LC * (first * rest).LC / polynomial.LC
            if total.denominator == 1 and abs(total) <= _LARGEST:
                return first, rest, int(total)
    return None


def scripts(system: System, equation: Fact, names: Iterator[str], charge: Charge) -> Iterator[str]:
    """Give the first factor each divisor of the constant in turn."""
    charge(0.02)
    if not (found := as_product(equation.polynomial)):
        return
    (first, rest, total), (product, case) = found, (next(names), next(names))
    size, factor = abs(total), f"({written(first, system.names)} : {system.spelt('Int')})"
    if len(sizes := divisors(size)) > _MOST_DIVISORS:
        return
    is_lifted = any(system.atoms[i].type == "Nat" for i in atoms_in(equation.polynomial))
    listed = f"∀ n ∈ List.range {size + 1}, n ∣ {size} → n ∈ {sizes}"
    lines = [
        f"have {product} : {factor} * {system.text(rest)} = {total} := by",
        f"  {f'have := {equation.proof}; ' * is_lifted}grind",
        f"have divisors : {listed} := by",
        f"  {'set_option maxRecDepth 200000 in ' * (size > 100)}decide +kernel",
        f"have {case} := Int.natAbs_dvd_natAbs.2 ⟨_, {product}.symm⟩",
        f"have bound := List.mem_range.2 (Nat.lt_succ_of_le (Nat.le_of_dvd (by decide) {case}))",
        f"replace {case} := divisors _ bound {case}",
        "clear divisors bound",
        "simp only [List.mem_cons, List.not_mem_nil, or_false, Int.natAbs_eq_iff,",
        f"  Int.cast_ofNat_Int] at {case}",
        f"rcases {case} with {' | '.join([f'({case} | {case})'] * len(sizes))}",
    ]
    for closer in ("omega", "grind"):
        yield "\n".join([*lines, f"all_goals rw [{case}] at {product}; {closer}"])
