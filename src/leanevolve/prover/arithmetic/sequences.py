"""Functions given by hypotheses: compute the values that a goal asks for, one `have` each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from leanevolve.prover.arithmetic.evaluation import (
    INTEGERS,
    NoValueError,
    constant,
    is_computable,
    numeral,
    value,
)
from leanevolve.prover.arithmetic.problem import Problem
from leanevolve.prover.printed_term import PrintedTerm

type Call = tuple[Any, ...]

MAX_VALUES = 1200
MAX_INSTANCES = 40


@dataclass(frozen=True)
class _Rule:
    label: str
    variables: tuple[PrintedTerm, ...]
    premises: tuple[PrintedTerm, ...]
    equation: PrintedTerm
    # The call in the equation that it is solved for.
    call: PrintedTerm


def _rules(facts: Mapping[str, PrintedTerm]) -> Iterator[_Rule]:
    for label, fact in facts.items():
        variables, premises = list[PrintedTerm](), []
        while fact.operator == "∀":
            variables += fact.operands[:-1]
            fact = fact.operands[-1]
        while fact.operator == "→":
            premises.append(fact.operands[0])
            fact = fact.operands[1]
        if fact.operator == "=" and fact.operands[0].type in INTEGERS:
            calls = [term for term in fact.walk() if term.name and term.operands]
            # An equation with a call alone on its left is a definition: use it left to right.
            for call in [fact.operands[0]] if fact.operands[0] in calls else calls:
                yield _Rule(label, tuple(variables), tuple(premises), fact, call)


def _instance(rule: _Rule, wanted: Call) -> dict[str, int] | None:
    """Values for the rule's variables that make its call equal to `wanted`."""
    if rule.call.name != wanted[0] or not all(is_computable(arg) for arg in rule.call.operands):
        return None
    known: dict[str, int] = {}
    for pattern, number in zip(rule.call.operands, wanted[1:], strict=True):
        for name in pattern.symbols - known.keys():
            if pattern.symbols - known.keys() != {name}:
                return None
            # Sample far from zero, where truncated subtraction is linear too.
            first, second = (value(pattern, {**known, name: far}) for far in (1000, 1001))
            known[name] = 1000 + (number - first) // (second - first or 1)
        if value(pattern, known) != number:
            return None
    fits = all(
        known.get(v.name, -1) >= 0 or (v.type == "Int" and v.name in known) for v in rule.variables
    )
    return known if fits else None


class _Recording(dict[Any, int]):
    """A dictionary of values that records which calls were looked up."""

    def __init__(self, *sources: Mapping[Any, int]) -> None:
        super().__init__(item for source in sources for item in source.items())
        self.read: dict[Call, None] = {}

    def __getitem__(self, key: Any) -> int:
        if isinstance(key, tuple):
            self.read[key] = None
        return super().__getitem__(key)


def _label(call: Call) -> str:
    return "_".join(map(str, call)).replace("-", "neg")


def _solve(rule: _Rule, wanted: Call, values: Mapping[Call, int]) -> tuple[int, str] | None:
    """The wanted value and its proof. Raises `NoValueError` with a call that is needed first."""
    if (instance := _instance(rule, wanted)) is None:
        return None
    known = _Recording(values, instance)
    if not all(value(premise, known) for premise in rule.premises):
        return None

    def excess(guess: int) -> int:
        known[wanted] = guess
        return int(
            value(rule.equation.operands[0], known) - value(rule.equation.operands[1], known)
        )

    slope = excess(1) - excess(0)
    solved = -excess(0) // (slope or 1)
    if not slope or excess(solved):
        return None
    applied = " ".join([rule.label, *(numeral(instance[v.name]) for v in rule.variables)])
    used = ", ".join(_label(call) for call in known.read if call != wanted)
    simp = f"simp [{used}]" if used else "simp"
    if rule.call == rule.equation.operands[0]:
        return solved, f"by simpa{simp.removeprefix('simp')} using {applied}"
    return solved, f"by have := {applied}; {simp} at this; omega"


def _evaluation(problem: Problem, rules: list[_Rule]) -> str | None:
    values: dict[Call, int] = {}
    waiting: list[Call] = []
    lines: list[str] = []
    while len(waiting) + len(values) < MAX_VALUES:
        try:
            if not waiting:
                known = _Recording(values)
                if not value(problem.target, known):
                    return None
                used = ", ".join(map(_label, known.read))
                return "\n".join([*lines, f"simp only [{used}] <;> decide +kernel"])
            wanted = waiting[-1]
            problem.evaluating([rule.equation for rule in rules], 5)
            if not (found := next(filter(None, (_solve(r, wanted, values) for r in rules)), None)):
                return None
            values[waiting.pop()], proof = found
            call = " ".join([wanted[0], *map(numeral, wanted[1:])])
            lines.append(f"have {_label(wanted)} : {call} = {found[0]} := {proof}")
        except NoValueError as missing:
            if not (missing.args and isinstance(call := missing.args[0], tuple)) or call in waiting:
                return None
            waiting.append(call)
    return None


def by_instances(problem: Problem) -> Iterator[str]:
    """Instantiate each one-variable equation at the indices in the problem, then call `grind`."""
    calls = (term for term in problem.subterms() if term.name and len(term.operands) == 1)
    indices = [index for call in calls if (index := constant(call.operands[0])) is not None]
    laws = {r.label for r in _rules(problem.facts) if len(r.variables) == 1}
    if laws and indices and 0 <= min(indices) < max(indices) <= min(indices) + MAX_INSTANCES:
        span = range(max(0, min(indices) - 2), max(indices) + 1)
        yield "\n".join([*(f"have := {law} {i}" for law in sorted(laws) for i in span), "grind"])


def by_evaluation(problem: Problem) -> Iterator[str]:
    """Compute the goal's calls, solving each equation for its first call, or else its last."""
    rules = list(_rules(problem.facts))
    if not rules or is_computable(problem.target):
        return
    for ordered in (rules, rules[::-1]):
        # Base cases come first, or a recurrence would be unrolled past them.
        if proof := _evaluation(problem, sorted(ordered, key=lambda r: bool(r.variables))):
            yield proof
            return
