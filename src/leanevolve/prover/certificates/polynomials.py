"""Exact polynomials in numbered atoms, and the linear relations among them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations_with_replacement
from typing import Any

from sympy import QQ, grevlex, ring
from sympy.polys.matrices import DomainMatrix

# SymPy's `PolyElement` and its rationals, which come without types.
type Polynomial = Any
type Rational = Any
# The exponent of each atom.
type Monomial = tuple[int, ...]
# Told of each computation, in the units of `Meter.work`, as estimated from its size.
type Charge = Callable[[float], None]

MAX_ATOMS = 16
RING, *ATOMS = ring(f"x:{MAX_ATOMS}", QQ, grevlex)


def degree(polynomial: Polynomial) -> int:
    return max(map(sum, polynomial), default=0)


def is_homogeneous(polynomial: Polynomial) -> bool:
    return len(set(map(sum, polynomial))) < 2


def atoms_in(*polynomials: Polynomial) -> list[int]:
    return sorted({i for p in polynomials for m in p for i, power in enumerate(m) if power})


def monomials(atoms: Sequence[int], degrees: Iterable[int]) -> Iterator[Monomial]:
    for size in degrees:
        for chosen in combinations_with_replacement(atoms, size):
            yield tuple(map(chosen.count, range(MAX_ATOMS)))


def primitive(polynomial: Polynomial) -> Polynomial:
    """The positive multiple that has coprime integers for coefficients."""
    return polynomial.primitive()[1]


def relations(columns: Sequence[Polynomial], charge: Charge) -> dict[int, dict[int, Rational]]:
    """For each column that is a combination of earlier ones, the coefficients of those."""
    rows: dict[Monomial, dict[int, Rational]] = {}
    for place, column in enumerate(columns):
        for monomial, coefficient in column.items():
            rows.setdefault(monomial, {})[place] = coefficient
    charge(len(rows) * len(columns) / 1e6)
    matrix = DomainMatrix(dict(enumerate(rows.values())), (len(rows), len(columns)), QQ)
    echelon, pivots = matrix.rref(method="GJ")
    found: dict[int, dict[int, Rational]] = {p: {} for p in range(len(columns)) if p not in pivots}
    for (row, place), coefficient in echelon.to_dok().items():
        if place in found:
            found[place][pivots[row]] = coefficient
    return found


def written(polynomial: Polynomial, names: Sequence[str]) -> str:
    """Lean's text, given that of each atom. It starts with a positive term if there is one."""
    terms = sorted(polynomial.items(), key=lambda term: (sum(term[0]), term[0]), reverse=True)
    if first := next((term for term in terms if term[1] > 0), None):
        terms.insert(0, terms.pop(terms.index(first)))
    text = ""
    for monomial, coefficient in terms:
        factors = [names[i] + f" ^ {n}" * (n > 1) for i, n in enumerate(monomial) if n]
        if abs(coefficient) != 1 or not factors:
            factors.insert(0, str(abs(coefficient)).replace("/", " / "))
        sign = (" + ", " - ") if text else ("", "-")
        text += sign[coefficient < 0] + " * ".join(factors)
    return text or "0"
