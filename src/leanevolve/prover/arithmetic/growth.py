"""Induction on an exponent or an index, from the least value that the hypotheses allow."""

from collections.abc import Iterator

from leanevolve.prover.arithmetic.evaluation import is_computable, value
from leanevolve.prover.arithmetic.problem import Problem

_LATEST_START = 64


def _counters(problem: Problem) -> tuple[list[str], set[str]]:
    """The variables to induct on, and those of them that index a function of the context."""
    terms = list(problem.target.walk())
    steep = (t.operands[-1] for t in terms if t.operator in ("^", "Nat.factorial"))
    indices = {name for term in terms if term.name for a in term.operands for name in a.symbols}
    names = indices.union(*(term.symbols for term in steep))
    return sorted(name for name in names if problem.variables.get(name) == "Nat"), indices


def by_induction(problem: Problem) -> Iterator[str]:
    """Leave the step as a goal, with the induction hypothesis ready to use."""
    ih, base = problem.fresh("ih"), problem.fresh("base")
    for n in _counters(problem)[0]:
        own = [fact for fact in problem.hypotheses.values() if n in fact.symbols]
        bounds = [f for f in problem.facts.values() if f.symbols == {n} and is_computable(f)]
        allowed = (k for k in range(_LATEST_START) if all(value(f, {n: k}) for f in bounds))
        lines = [f"specialize {ih}{' (by omega)' * len(own)}"] * (0 < len(own) <= len(bounds))
        if start := next(allowed, 0):
            first = f"· obtain rfl : {n} = {start - 1} := by omega"
            lines = [f"by_cases {base} : {n} < {start}", first, "  sorry", *lines]
        opening = f"induction {n} with\n| zero =>\n  sorry\n| succ {n} {ih} =>"
        yield "\n  ".join([opening, *lines, "sorry"])


def by_two_steps(problem: Problem) -> Iterator[str]:
    """For a recurrence of the second order."""
    ih, (names, indices) = problem.fresh("ih"), _counters(problem)
    for n in (name for name in names if name in indices):
        yield (
            f"induction {n} using Nat.strongRecOn with | _ {n} {ih}\n"
            f"rcases {n} with _ | _ | {n}\n· grind\n· grind\n"
            f"· have := {ih} {n}\n  have := {ih} ({n} + 1)\n  clear {ih}\n  grind"
        )
