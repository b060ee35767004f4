"""Consequences of equations in a commutative ring, by linear algebra on their multiples."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, islice

from leanevolve.prover.certificates.inequalities import MAX_FACTS, listed
from leanevolve.prover.certificates.polynomials import (
    ATOMS,
    RING,
    Charge,
    Polynomial,
    atoms_in,
    degree,
    monomials,
    primitive,
    relations,
    written,
)
from leanevolve.prover.certificates.system import Fact, System

_MAX_MULTIPLES = 300
_EXTRA_DEGREES = 2
_MAX_NONZERO = 4
_MAX_ELIMINANT = 4
_MAX_FACTORED = 20


class Ideal:
    """The multiples of the equations that bear on some polynomials, up to a bounded size."""

    def __init__(self, system: System, about: Sequence[Polynomial], charge: Charge) -> None:
        self._system, self._charge = system, charge
        self.facts = system.bearing_on(about, MAX_FACTS)
        self.equations = [fact for fact in self.facts if fact.sign == "="]
        polynomials = [*about, *(fact.polynomial for fact in self.equations)]
        self._top = max(map(degree, polynomials), default=0)
        self._atoms = atoms_in(*polynomials)

    def _multiples(self, limit: int) -> list[tuple[Fact, Polynomial]]:
        """Those of low degree come first, so that a solution prefers them."""
        found = (
            (fact, RING.term_new(monomial, 1))
            for size in range(limit + 1)
            for fact in self.equations
            if size + degree(fact.polynomial) <= limit
            for monomial in monomials(self._atoms, [size])
        )
        return list(islice(found, _MAX_MULTIPLES))

    def _relations(
        self, extra: Sequence[Polynomial], limit: int
    ) -> Iterator[tuple[Polynomial, dict[Fact, Polynomial]]]:
        """Combinations of the extra polynomials that lie in the ideal, with their cofactors."""
        multiples = self._multiples(limit)
        columns = [*(fact.polynomial * monomial for fact, monomial in multiples), *extra]
        for last, earlier in relations(columns, self._charge).items():
            member, cofactors = columns[last], dict[Fact, Polynomial]()
            for place, weight in sorted(earlier.items()) if last >= len(multiples) else ():
                if place < len(multiples):
                    fact, monomial = multiples[place]
                    cofactors[fact] = cofactors.get(fact, 0) + monomial * weight
                else:
                    member -= columns[place] * weight
            if cofactors:
                yield member, cofactors

    def combination(self, member: Polynomial, extra_degrees: int = _EXTRA_DEGREES) -> str | None:
        """A tactic that proves an equation whose sides differ by this polynomial."""
        top = max(self._top, degree(member))
        for limit in range(top, top + extra_degrees + 1) if self.equations else ():
            for _, cofactors in self._relations([member], limit):
                return self._written(cofactors)
        return None

    def _written(self, cofactors: dict[Fact, Polynomial]) -> str:
        system = self._system
        is_whole = all(q.clear_denoms()[0] == 1 for q in cofactors.values())
        if not system.has_mathlib or (system.kind == "Int" and not is_whole):
            return "grind"
        terms: list[str] = []
        for fact, cofactor in cofactors.items():
            is_negative = all(value < 0 for value in cofactor.values())
            size = -cofactor if is_negative else cofactor
            factor = system.text(size) if len(size) > 1 else written(size, system.names)
            proof = fact.hint or fact.proof
            sign = ("+ ", "- ") if terms else ("", "-")
            terms.append(sign[is_negative] + (proof if size == 1 else f"{factor} * {proof}"))
        return listed("linear_combination ", terms, "")

    def cancelling(self, gap: Polynomial) -> str | None:
        """Prove an equation after multiplying it by what is known not to be zero."""
        nonzero = [fact for fact in self.facts if fact.sign in "≠>"][:_MAX_NONZERO]
        for count in (1, 2):
            for facts in combinations_with_replacement(nonzero, count):
                if rest := self.combination(math.prod((f.polynomial for f in facts), start=gap), 1):
                    proofs = (f.proof + ".ne'" * (f.sign == ">") for f in facts)
                    return "\n".join([*(f"apply mul_left_cancel₀ {p}" for p in proofs), rest])
        return None

    def _eliminants(self, atoms: Sequence[int]) -> Iterator[Polynomial]:
        """For each atom, the polynomial of least degree in it alone that the equations imply."""
        for place in atoms:
            powers = [ATOMS[place] ** n for n in range(_MAX_ELIMINANT + 1)]
            found = self._relations(powers, max(self._top + 1, _MAX_ELIMINANT))
            yield from (member for member, _ in islice(found, 1))

    def factored(self, atoms: Sequence[int]) -> tuple[Polynomial, Polynomial, int] | None:
        """A factor, the others and its power, of a member that has no factor known to be zero."""
        known = [fact.polynomial for fact in self.equations if not fact.hint]
        if max(map(degree, known), default=0) < 2:
            return None
        for member in (*known, *self._eliminants(atoms)):
            if degree(member) < 2 or len(member) > _MAX_FACTORED:
                continue
            self._charge(0.005)
            factors = [(primitive(factor), power) for factor, power in member.factor_list()[1]]
            if not any(self.combination(factor, 0) for factor, _ in factors):
                (first, power), *others = factors
                rest = math.prod((factor**n for factor, n in others), start=RING.one)
                return first, rest, power
        return None
