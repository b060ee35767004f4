"""Witnesses for `∃`: numbers by search, or simple terms that fit a few samples."""

from collections.abc import Iterator
from itertools import islice, product

from leanevolve.prover.arithmetic.enumeration import DECIDE
from leanevolve.prover.arithmetic.evaluation import is_computable, value
from leanevolve.prover.arithmetic.problem import Problem
from leanevolve.prover.printed_term import PrintedTerm

MAX_WITNESSES = 20_000
_SAMPLES = 12


def _candidates(kind: str, free: list[str], problem: Problem) -> Iterator[PrintedTerm]:
    numbers = [PrintedTerm.number(n, kind) for n in range(4)]
    variables = [PrintedTerm((name,), "", kind) for name in free if problem.variables[name] == kind]
    yield from (*numbers, *variables)
    for operator, left, right in product("+*-/", variables, [*numbers[1:], *variables]):
        yield PrintedTerm.infix(left, operator, right)
    for n in range(1, 20 if free else MAX_WITNESSES):
        yield PrintedTerm.number(n + 3, kind)
        if kind == "Int":
            yield PrintedTerm.number(-n, kind)


def by_search(problem: Problem) -> Iterator[str]:
    unknowns, conditions, shape = list[PrintedTerm](), list[PrintedTerm](), list[str]()
    term = problem.target
    while term.operator == "∃" or (term.operator == "∧" and not is_computable(term)):
        *firsts, rest = term.operands
        for first in firsts:
            shape.append(f"{{{len(unknowns)}}}" if term.operator == "∃" else "?_")
            (unknowns if term.operator == "∃" else conditions).append(first)
        term = rest
    conditions.append(term)
    if not unknowns or not all(map(is_computable, conditions)):
        return
    free = sorted(problem.target.symbols & problem.variables.keys())
    given = [f for f in problem.facts.values() if is_computable(f) and f.symbols <= set(free)]
    grid = (dict(zip(free, p, strict=True)) for p in product((3, 0, 8, 1, 13, 6), repeat=len(free)))
    points = [p for p in islice(grid, 999) if all(value(f, p) for f in given)][:_SAMPLES]
    reach = int(MAX_WITNESSES ** (1 / len(unknowns)))
    menus = [list(islice(_candidates(u.type, free, problem), reach)) for u in unknowns]
    for count, choice in enumerate(product(*menus) if points else ()):
        if count % 100 == 0:
            problem.evaluating(conditions, 200)
        pairs = list(zip(unknowns, choice, strict=True))
        samples = ({**p, **{u.name: value(term, p) for u, term in pairs}} for p in points)
        if all(value(condition, sample) for sample in samples for condition in conditions):
            chosen = ", ".join(shape).format(*(term.text for term in choice))
            yield f"refine ⟨{chosen}, ?_⟩ <;> {'grind' if free else DECIDE}"
            return
