"""The numerical half of the search: which squares to use, and which few of them suffice.

A semidefinite program gives each block a Gram matrix. For a tight inequality these are singular, so
rounding their entries fails. Their ranges are rounded instead, which gives candidate squares, and a
linear program picks a few of those.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations

import clarabel
import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize, sparse

from leanevolve.prover.certificates.polynomials import Charge, Monomial, Polynomial

type Floats = NDArray[np.float64]
# Integer coefficients for a block's basis.
type Root = tuple[int, ...]

_ITERATIONS = 60
# Relative to the largest eigenvalue, what may count as zero.
_RANK_CUTS = (1e-3, 1e-5, 1e-7)
_ROUNDING_ERRORS = (2e-2, 1e-3, 1e-5)
_LARGEST_COEFFICIENT = 10**7
_REWEIGHTINGS = 2
# The simplex method is given no larger matrix, and no more steps.
_MAX_NONZEROS = 25_000
_MAX_PIVOTS = 600
_MAX_ROWS = 130


@dataclass(frozen=True)
class Block:
    """A product of constraints, times a sum of squares of polynomials in the basis."""

    factors: tuple[int, ...]
    product: Polynomial
    basis: tuple[Monomial, ...]
    # Whether it is known to be positive. Its basis is then the constant.
    is_strict: bool = False

    @property
    def entries(self) -> int:
        return math.comb(len(self.basis) + 1, 2)


def _code(monomial: Monomial) -> int:
    """A number for each monomial, such that multiplying monomials adds their numbers."""
    return int.from_bytes(bytes(monomial))


def _coded(polynomial: Polynomial) -> dict[int, float]:
    """Its terms, scaled so that the largest coefficient is 1."""
    largest = max(map(abs, polynomial.values()))
    return {_code(monomial): float(value / largest) for monomial, value in polynomial.items()}


def pruned(blocks: Sequence[Block], free: Sequence[Polynomial], charge: Charge) -> list[Block]:
    """Drop each monomial of a basis whose square has a term that nothing could cancel."""
    terms = [_coded(block.product) for block in blocks]
    bases = [{_code(monomial): monomial for monomial in block.basis} for block in blocks]
    unsigned = {_code(monomial) for column in free for monomial in column}
    size = math.inf
    while size > (size := sum(map(len, bases))):
        pairs = list(zip(terms, bases, strict=True))
        charge(sum(len(product) * len(basis) ** 2 for product, basis in pairs) / 2e7)
        signs = {(t + 2 * b, c > 0) for p, basis in pairs for t, c in p.items() for b in basis}
        mixed = unsigned | {
            t + a + b for p, basis in pairs for a, b in combinations(basis, 2) for t in p
        }
        mixed |= {code for code, sign in signs if (code, not sign) in signs}
        bases = [
            {b: monomial for b, monomial in basis.items() if all(t + 2 * b in mixed for t in p)}
            for p, basis in pairs
        ]
    kept = zip(blocks, bases, strict=True)
    return [replace(block, basis=tuple(basis.values())) for block, basis in kept if basis]


def _triangle(size: int) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """The entries of a symmetric matrix in Clarabel's order, and the scale of each."""
    rows, columns = np.tril_indices(size)
    return rows, columns, np.where(rows == columns, 1, math.sqrt(2))


class Program:
    """The equations: blocks and free columns add up to zero, and the strict blocks weigh 1."""

    def __init__(self, blocks: Sequence[Block], free: Sequence[Polynomial], charge: Charge) -> None:
        self.blocks, self._charge = blocks, charge
        columns: list[dict[int, float]] = []
        for block in blocks:
            terms, basis = _coded(block.product), list(map(_code, block.basis))
            for i, j, scale in zip(*_triangle(len(basis)), strict=True):
                columns.append({t + basis[i] + basis[j]: c * scale for t, c in terms.items()})
            if block.is_strict:
                columns[-1][-1] = 1
        self._starts = np.cumsum([0, *(block.entries for block in blocks)])
        columns += map(_coded, free)
        rows = {code: row for row, code in enumerate(sorted({-1}.union(*columns)))}
        values = [value for column in columns for value in column.values()]
        places = [rows[code] for column in columns for code in column]
        starts = np.cumsum([0, *map(len, columns)])
        self._matrix = sparse.csc_array((values, places, starts), (len(rows), len(columns)))
        self._right = np.eye(1, len(rows))[0]
        charge(len(values) / 3e5 + len(blocks) / 5e3)

    @property
    def is_small(self) -> bool:
        return bool(self._matrix.shape[0] <= _MAX_ROWS and self._matrix.nnz <= _MAX_NONZEROS / 5)

    def gram_matrices(self) -> list[Floats]:
        """A solution of the greatest rank, as interior-point methods find; or none."""
        (height, width), bound = self._matrix.shape, int(self._starts[-1])
        cones = [clarabel.ZeroConeT(height)] + [
            clarabel.PSDTriangleConeT(len(b.basis))
            if b.entries > 1
            else clarabel.NonnegativeConeT(1)
            for b in self.blocks
        ]
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads, settings.max_iter = False, 1, _ITERATIONS
        settings.tol_feas = settings.tol_gap_abs = settings.tol_gap_rel = 1e-10
        matrix = sparse.vstack([self._matrix, -sparse.eye_array(bound, width)], format="csc")
        right = np.concatenate([self._right, np.zeros(bound)])
        objective = sparse.csc_array((width, width)), np.zeros(width)
        solution = clarabel.DefaultSolver(*objective, matrix, right, cones, settings).solve()
        cubes = height**3 + sum(block.entries**3 for block in self.blocks)
        self._charge(solution.iterations * (cubes / 4e9 + width / 2e5))
        values = np.array(solution.s[height:])
        if "Infeasible" in str(solution.status) or not np.isfinite(values).all():
            return []
        matrices = []
        for block, start in zip(self.blocks, self._starts, strict=False):
            rows, columns, scales = _triangle(len(block.basis))
            gram = np.zeros((len(block.basis),) * 2)
            gram[rows, columns] = gram[columns, rows] = values[start:][: block.entries] / scales
            matrices.append(gram)
        return matrices

    def support(
        self, roots: Sequence[Sequence[Root]], costs: Sequence[float]
    ) -> tuple[list[tuple[Block, Root]], list[int]]:
        """A cheap solution that uses only these squares: those it needs, and its free columns."""
        labels = [(b, root) for b, own in zip(self.blocks, roots, strict=True) for root in own]
        squares = []
        for block, own in zip(self.blocks, roots, strict=True):
            rows, columns, scales = _triangle(len(block.basis))
            vectors = np.array(own, dtype=float)
            vectors /= np.abs(vectors).max(axis=1, keepdims=True)
            squares.append(sparse.coo_array((vectors[:, rows] * vectors[:, columns] * scales).T))
        bound, free = self._matrix[:, : self._starts[-1]], self._matrix[:, self._starts[-1] :]
        matrix = sparse.hstack([bound @ sparse.block_diag(squares), free, -free], format="csc")
        prices = weights = np.concatenate([costs, np.full(2 * free.shape[1], 0.3)])
        best = np.zeros(0, dtype=int)
        for _ in range(1 + _REWEIGHTINGS if matrix.nnz <= _MAX_NONZEROS else 0):
            self._charge(0.004 + matrix.nnz / 1.5e5)
            found = optimize.linprog(
                weights,
                A_eq=matrix,
                b_eq=self._right,
                method="highs-ds",
                options={"maxiter": _MAX_PIVOTS},
            )
            if not found.success:
                break
            used = np.flatnonzero(found.x > 1e-10)
            if len(best) and prices[used].sum() >= prices[best].sum():
                break
            # Dividing by the last solution makes the sum approach a count of the columns used.
            best, weights = used, prices / (found.x / found.x.max() + 0.1)
        chosen = [labels[place] for place in best if place < len(labels)]
        return chosen, [int(p - len(labels)) % free.shape[1] for p in best if p >= len(labels)]


def _simplest(value: float, error: float) -> Fraction:
    """The first convergent of the value's continued fraction that is within the error."""
    rest, (p, q), (before_p, before_q) = value, (1, 0), (0, 1)
    while True:
        whole = round(rest)
        p, q, before_p, before_q = whole * p + before_p, whole * q + before_q, p, q
        if abs(p / q - value) <= error or rest == whole:
            return Fraction(p, q)
        rest = 1 / (rest - whole)


def _rounded(matrix: Floats, error: float) -> NDArray[np.object_]:
    return np.array([[_simplest(float(v), error) for v in row] for row in matrix], dtype=object)


def as_root(vector: Sequence[Fraction | int] | NDArray[np.object_]) -> Root | None:
    """The multiple with coprime integers and a positive first entry, unless it is huge."""
    scale = math.lcm(*(entry.denominator for entry in vector))
    whole = [entry.numerator * (scale // entry.denominator) for entry in vector]
    divisor = math.gcd(*whole) * (1 if next(filter(None, whole), 0) > 0 else -1)
    if not divisor or max(map(abs, whole)) > _LARGEST_COEFFICIENT * abs(divisor):
        return None
    return tuple(entry // divisor for entry in whole)


def with_pairs(roots: Sequence[Root]) -> Iterator[Root]:
    """With their sums and differences, their squares span every diagonally dominant form."""
    yield from roots
    for first, second in combinations(roots, 2):
        for sign in (1, -1):
            yield tuple(a + sign * b for a, b in zip(first, second, strict=True))


def candidates(gram: Floats, largest: float, is_fine: bool) -> Iterator[Root]:
    """Polynomials in the matrix's range: simple ones, or else near its Cholesky factor."""
    values, vectors = np.linalg.eigh(gram)
    for rank in sorted({int((values > cut * largest).sum()) for cut in _RANK_CUTS} - {0}):
        span = vectors[:, -rank:].T
        pivots = linalg.qr(span, pivoting=True, mode="r")[1][:rank]
        echelon = np.linalg.solve(span[:, pivots], span)
        reduced = (span[:, pivots].T * values[-rank:]) @ span[:, pivots]
        factor = np.linalg.cholesky(reduced + 1e-12 * largest * np.eye(rank)).T
        seen = []
        for error in _ROUNDING_ERRORS:
            basis = _rounded(echelon, error)
            if basis.tolist() in seen or None in map(as_root, basis):
                continue
            seen.append(basis.tolist())
            if is_fine:
                rows = np.rint(factor * 20 / factor.diagonal().min()).astype(int).astype(object)
            else:
                rows = _rounded(factor / factor.diagonal()[:, None], 0.1)
            scale = math.lcm(*(entry.denominator for entry in basis.flat))
            whole = np.array([[int(entry * scale) for entry in row] for row in basis], dtype=object)
            paired = with_pairs([tuple(row) for row in (rows @ whole if is_fine else whole)])
            yield from filter(None, map(as_root, (*paired, *(rows @ whole))))
