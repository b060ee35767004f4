"""Facts about greatest common divisors, for the tactics that take those for unknowns."""

import math
from collections.abc import Iterator

from leanevolve.prover.arithmetic.evaluation import is_computable, value
from leanevolve.prover.arithmetic.problem import Problem
from leanevolve.prover.printed_term import PrintedTerm


def _euclid(gcd: PrintedTerm) -> Iterator[str]:
    """State a constant that the gcd of two linear terms in one variable divides."""
    if len(gcd.symbols) != 1 or not is_computable(gcd):
        return
    [name], (first, second) = gcd.symbols, gcd.operands
    a, b = (value(term, {name: 101}) - value(term, {name: 100}) for term in gcd.operands)
    a, b = (slope // (math.gcd(a, b) or 1) for slope in (a, b))
    gaps = {b * value(first, {name: n}) - a * value(second, {name: n}) for n in (0, 1, 7)}
    if len(gaps) == 1 and (gap := gaps.pop()) and min(a, b) >= 0:
        sides = [(b, first, "left"), (a, second, "right")][:: 1 if gap > 0 else -1]
        difference = " - ".join(f"{factor} * {term.argument}" for factor, term, _ in sides)
        multiples = (f"(Nat.dvd_mul_left_of_dvd (Nat.gcd_dvd_{side} _ _) _)" for *_, side in sides)
        yield f"have : {gcd.text} ∣ {difference} :="
        yield "  Nat.dvd_sub " + "\n    ".join(multiples)
        yield f"rw [show {difference} = {abs(gap)} by omega] at this"
        if abs(gap) > 1:
            yield "have positive := Nat.pos_of_dvd_of_pos this (by decide)"
        yield f"have := Nat.{'le_of_dvd (by decide)' if abs(gap) > 1 else 'eq_one_of_dvd_one'} this"


def by_divisors(problem: Problem) -> Iterator[str]:
    lines: list[str] = []
    for term in (term for term in problem.subterms() if term.symbols):
        if term.head == "Nat.gcd":
            lines += _euclid(term)
        if term.head == "Nat.lcm":
            lines.append(f"have := Nat.gcd_mul_lcm {' '.join(t.argument for t in term.operands)}")
    if lines:
        yield "\n".join([*lines, "grind"])
