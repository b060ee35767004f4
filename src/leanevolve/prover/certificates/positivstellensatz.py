"""Refute polynomial constraints over an ordered field, by an identity that is checked exactly.

The identity says that a sum is zero. Its terms are squares times products of inequalities, at least
one of them positive, and multiples of the equations.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice

import numpy as np

from leanevolve.prover.certificates import gram
from leanevolve.prover.certificates.gram import Block, Program, Root
from leanevolve.prover.certificates.polynomials import (
    MAX_ATOMS,
    RING,
    Charge,
    Monomial,
    Polynomial,
    Rational,
    atoms_in,
    degree,
    is_homogeneous,
    monomials,
    relations,
)

# These keep one search well under a second.
_MAX_PRODUCTS = 400
_MAX_MONOMIALS = 350
_MAX_BASIS = 21
_MAX_ENTRIES = 1200
_MAX_ENTRIES_FOR_FINE = 400
# A basis may start larger, since pruning often shrinks it.
_MAX_UNPRUNED = 60
# A certificate with no more products and squares than this is not worth improving.
_SHORT = 3
_LONGEST = 24
_SAMPLES = 3000
_CONSTANT = (0,) * MAX_ATOMS


@dataclass(frozen=True)
class Constraint:
    polynomial: Polynomial
    # How it compares with zero: `>`, `≥`, `=` or `≠`. A product counts `≠` as a positive square.
    sign: str

    @property
    def factor(self) -> Polynomial:
        return self.polynomial**2 if self.sign == "≠" else self.polynomial


@dataclass(frozen=True)
class Summand:
    coefficient: Rational
    # Places among the constraints.
    factors: tuple[int, ...]
    # The polynomial that is squared.
    root: Polynomial

    @property
    def size(self) -> int:
        return len(self.factors) + (not self.root.is_ground)


@dataclass(frozen=True)
class Certificate:
    summands: list[Summand]
    # The multiplier of each equation, by its place among the constraints.
    cofactors: dict[int, Polynomial]

    @property
    def length(self) -> int:
        return sum(s.size > 1 or not s.root.is_ground for s in self.summands)

    def refutes(self, constraints: Sequence[Constraint]) -> bool:
        total = sum((constraints[i].polynomial * q for i, q in self.cofactors.items()), RING.zero)
        is_strict = False
        for summand in self.summands:
            factors = [constraints[place] for place in summand.factors]
            signs = {factor.sign for factor in factors}
            if summand.coefficient <= 0 or "=" in signs or not summand.root:
                return False
            is_strict |= summand.root.is_ground and "≥" not in signs
            total += math.prod(
                (f.factor for f in factors), start=summand.root**2 * summand.coefficient
            )
        return is_strict and not total and all(constraints[i].sign == "=" for i in self.cofactors)


def has_model(constraints: Sequence[Constraint]) -> bool:
    """Whether some point of a fixed sample meets them all, so that no certificate exists."""
    draw = np.random.default_rng(0)
    values = [0, 1, 1, 2, 2, 3, 4, 5, 10, 0.5, 0.25, -0.5, -1, -2, -5]
    points = draw.choice(values, (_SAMPLES, MAX_ATOMS))
    for constraint in constraints:
        terms = constraint.polynomial.clear_denoms()[1].items()
        powers = ((float(c), [points[:, i] ** n for i, n in enumerate(m) if n]) for m, c in terms)
        value = sum((math.prod(p, start=c) for c, p in powers), np.zeros(len(points)))
        tests = {">": value > 0, "≥": value >= 0, "=": value == 0, "≠": value != 0}
        points = points[tests[constraint.sign]]
    return len(points) > 0


def _products(constraints: Sequence[Constraint], limit: int) -> Iterator[tuple[int, ...]]:
    """Products of the inequalities within the degree, those with fewer factors first."""
    degrees = {i: degree(c.factor) for i, c in enumerate(constraints) if c.sign != "="}
    level: list[tuple[int, ...]] = [()]
    while level:
        # Those with no repeated factor matter more.
        yield from sorted(level, key=lambda factors: len(factors) - len(set(factors)))
        level = [
            (*factors, i)
            for factors in level
            for i, size in degrees.items()
            if i >= max(factors, default=0)
            and size + sum(map(degrees.__getitem__, factors)) <= limit
        ]


class _Search:
    def __init__(self, constraints: Sequence[Constraint], limit: int, charge: Charge) -> None:
        self._constraints, self._limit, self._charge = constraints, limit, charge
        polynomials = [constraint.polynomial for constraint in constraints]
        self._atoms = atoms_in(*polynomials)
        self._is_graded = all(map(is_homogeneous, polynomials))
        self._equations = {i: c.polynomial for i, c in enumerate(constraints) if c.sign == "="}

    @property
    def is_small(self) -> bool:
        free = len(self._atoms) - self._is_graded
        return math.comb(max(free, 0) + self._limit, self._limit) <= _MAX_MONOMIALS

    def _monomials(self, room: int) -> Iterator[Monomial]:
        return monomials(self._atoms, [room] * (room >= 0) if self._is_graded else range(room + 1))

    def _basis(self, room: int) -> tuple[Monomial, ...]:
        """The monomials of a square. Those that an equation rewrites add nothing."""
        leading = [equation.LM for equation in self._equations.values()]
        fitting = () if self._is_graded and room % 2 else self._monomials(room // 2)
        kept = (m for m in fitting if all(RING.monomial_div(m, lead) is None for lead in leading))
        return tuple(islice(kept, _MAX_UNPRUNED))

    def _blocks(self) -> Iterator[Block]:
        products: dict[tuple[int, ...], Polynomial] = {(): RING.one}
        bases = [self._basis(room) for room in range(self._limit + 1)]
        for factors in islice(_products(self._constraints, self._limit), _MAX_PRODUCTS):
            if factors:
                products[factors] = products[factors[:-1]] * self._constraints[factors[-1]].factor
            product = products[factors]
            room = self._limit - degree(product)
            self._charge(len(product) / 5e4 + 1e-4)
            is_strict = all(self._constraints[i].sign != "≥" for i in factors)
            if not (self._is_graded and room):
                yield Block(factors, product, (_CONSTANT,), is_strict)
            if room > 1 and len(set(factors)) == len(factors) and any(map(any, bases[room])):
                yield Block(factors, product, bases[room])

    def certificate(self, squares: Sequence[Polynomial]) -> Certificate | None:
        multiples = [
            (place, RING.term_new(monomial, 1))
            for place, equation in self._equations.items()
            for monomial in self._monomials(self._limit - degree(equation))
        ][:_MAX_ENTRIES]
        free = [self._equations[place] * monomial for place, monomial in multiples]
        blocks, entries = [], len(free)
        for block in gram.pruned(list(self._blocks()), free, self._charge):
            block = replace(block, basis=block.basis[:_MAX_BASIS])
            if block.entries == 1 or entries + block.entries <= _MAX_ENTRIES:
                blocks.append(block)
                entries += block.entries
        if not any(block.is_strict for block in blocks):
            return None
        program, found = Program(blocks, free, self._charge), list[Certificate]()
        for stage, roots in enumerate(
            self._dictionaries(program, squares) if program.is_small else ()
        ):
            pairs = zip(blocks, roots, strict=True)
            chosen, used = program.support(
                roots, [self._cost(b, r) for b, own in pairs for r in own]
            )
            if certificate := self._exact(chosen, [multiples[place] for place in used]):
                found.append(certificate)
            if found and (stage or found[0].length <= _SHORT):
                break
        shortest = min(found, key=lambda certificate: certificate.length, default=None)
        return shortest if shortest and shortest.length <= _LONGEST else None

    def _cost(self, block: Block, root: Root) -> float:
        """Roughly the length of its text. A constraint by itself needs none."""
        if block.basis == (_CONSTANT,) and len(block.factors) < 2:
            return 0.05
        digits = sum(1 + math.log10(abs(entry)) for entry in root if entry)
        is_indirect = len(self._constraints) - 1 in block.factors
        return 0.5 * (len(block.factors) + is_indirect) + 0.3 * digits

    def _dictionaries(
        self, program: Program, squares: Sequence[Polynomial]
    ) -> Iterator[list[list[Root]]]:
        """Ever longer lists of squares for each block. The first needs no semidefinite program."""
        roots = [dict.fromkeys(_plain_roots(block, squares)) for block in program.blocks]
        yield list(map(list, roots))
        has_squares = any(block.entries > 1 for block in program.blocks)
        matrices = program.gram_matrices() if has_squares else []
        is_tiny = sum(block.entries for block in program.blocks) <= _MAX_ENTRIES_FOR_FINE
        for is_fine in (False, True)[: 1 + is_tiny] if matrices else ():
            largest = max(np.abs(matrix).max() for matrix in matrices)
            for own, matrix in zip(roots, matrices, strict=True):
                if len(matrix) > 1:
                    self._charge(len(matrix) ** 3 / 1e5 + 2e-3)
                    own.update(dict.fromkeys(gram.candidates(matrix, largest, is_fine)))
            yield list(map(list, roots))

    def _exact(
        self, chosen: Sequence[tuple[Block, Root]], multiples: Sequence[tuple[int, Polynomial]]
    ) -> Certificate | None:
        """Solve for the coefficients again, in rationals."""
        if len(chosen) > 2 * _LONGEST:
            return None
        roots = [RING(dict(zip(block.basis, root, strict=True))) for block, root in chosen]
        columns = [self._equations[place] * monomial for place, monomial in multiples]
        columns += [block.product * root**2 for (block, _), root in zip(chosen, roots, strict=True)]
        for last, earlier in relations(columns, self._charge).items():
            weights = {last: RING.domain.one, **{place: -value for place, value in earlier.items()}}
            summands, cofactors = [], dict[int, Polynomial]()
            for place, weight in sorted(weights.items()):
                if (square := place - len(multiples)) >= 0:
                    summands.append(Summand(weight, chosen[square][0].factors, roots[square]))
                else:
                    equation, monomial = multiples[place]
                    cofactors[equation] = cofactors.get(equation, 0) + monomial * weight
            if (certificate := Certificate(summands, cofactors)).refutes(self._constraints):
                return certificate
        return None


def _plain_roots(block: Block, squares: Sequence[Polynomial]) -> Iterator[Root]:
    """Monomials, their sums and differences, and what the goal itself squares."""
    places = range(len(block.basis))
    yield from gram.with_pairs([tuple(int(i == j) for j in places) for i in places])
    for square in squares:
        if square.keys() <= set(block.basis):
            vector = [Fraction(str(square.get(monomial, 0))) for monomial in block.basis]
            yield from filter(None, [gram.as_root(vector)])


def refutation(
    constraints: Sequence[Constraint],
    limit: int,
    charge: Charge,
    squares: Sequence[Polynomial] = (),
) -> Certificate | None:
    """A short certificate of at most this degree, which prefers not to multiply the last.

    No constraint may be constant. The `squares` are tried before any that a solver finds.
    """
    search = _Search(constraints, limit, charge)
    return search.certificate(squares) if search.is_small else None
