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
from leanevolve.prover.certificates.system import System

# These keep the Gröbner basis quick.
_MAX_DEGREE = 4
_MAX_TERMS = 6
_LARGEST = 20_000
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


def scripts(
    system: System, equation: Polynomial, names: Iterator[str], charge: Charge
) -> Iterator[str]:
    """Give the first factor each divisor of the constant in turn."""
    charge(0.02)
    if not (found := as_product(equation)):
        return
    (first, rest, total), (product, case) = found, (next(names), next(names))
    size, factor = abs(total), f"({written(first, system.names)} : {system.spelt('Int')})"
    if len(sizes := divisors(size)) > _MOST_DIVISORS:
        return
    values = " ∨ ".join(f"d = {d} ∨ d = -{d}" for d in sizes)
    lines = [
        f"have {product} : {factor} * {system.text(rest)} = {total} := by grind",
        f"have cases (d : {system.spelt('Int')}) (h : d ∣ {total}) : {values} := by",
        f"  have table : ∀ n ∈ List.range' 1 {size}, n ∣ {size} → n ∈ {sizes} := by decide +kernel",
        f"  have h : d.natAbs ∣ {size} := Int.natAbs_dvd_natAbs.2 h",
        "  have := Nat.le_of_dvd (by decide) h",
        "  have := Nat.pos_of_dvd_of_pos h (by decide)",
        "  have := table _ (List.mem_range'_1.2 (by omega)) h",
        "  simp only [List.mem_cons, List.not_mem_nil, or_false] at this",
        "  omega",
        f"rcases cases _ ⟨_, {product}.symm⟩ with {' | '.join([case] * 2 * len(sizes))}",
    ]
    for closer in ("omega", "grind"):
        yield "\n".join([*lines, f"all_goals rw [{case}] at {product}; {closer}"])
