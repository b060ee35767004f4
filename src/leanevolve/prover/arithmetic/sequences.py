"""Functions given by hypotheses: compute the values that a goal asks for, one `have` each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from leanevolve.prover.arithmetic.terms import NUMERIC, ArithmeticGoal, NoValueError, Term, numeral

type Call = tuple[Any, ...]

MAX_VALUES = 1200
MAX_INSTANCES = 40


@dataclass(frozen=True)
class _Rule:
    label: str
    variables: tuple[Term, ...]
    premises: tuple[Term, ...]
    equation: Term
    # The call in the equation that it is solved for.
    call: Term


def _rules(facts: Mapping[str, Term]) -> Iterator[_Rule]:
    for label, fact in facts.items():
        variables, premises = [], []
        while fact.head == "∀":
            variables.append(fact.args[0])
            fact = fact.args[1]
        while fact.head == "→":
            premises.append(fact.args[0])
            fact = fact.args[1]
        if fact.head == "=" and fact.args[0].type in NUMERIC:
            calls = [term for term in fact.walk() if term.is_local and term.args]
            # An equation with a call alone on its left is a definition: use it left to right.
            for call in [fact.args[0]] if fact.args[0] in calls else calls:
                yield _Rule(label, tuple(variables), tuple(premises), fact, call)


def _instance(rule: _Rule, wanted: Call) -> dict[str, int] | None:
    """Values for the rule's variables that make its call equal to `wanted`."""
    if rule.call.head != wanted[0] or not all(arg.computable for arg in rule.call.args):
        return None
    known: dict[str, int] = {}
    for pattern, value in zip(rule.call.args, wanted[1:], strict=True):
        for name in pattern.variables - known.keys():
            if pattern.variables - known.keys() != {name}:
                return None
            # Sample far from zero, where truncated subtraction is linear too.
            first, second = (pattern.value({**known, name: far}) for far in (1000, 1001))
            known[name] = 1000 + (value - first) // (second - first or 1)
        if pattern.value(known) != value:
            return None
    fits = all(
        known.get(v.head, -1) >= 0 or (v.type == "Int" and v.head in known) for v in rule.variables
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
    if not all(premise.value(known) for premise in rule.premises):
        return None

    def excess(guess: int) -> int:
        known[wanted] = guess
        return int(rule.equation.args[0].value(known) - rule.equation.args[1].value(known))

    slope = excess(1) - excess(0)
    value = -excess(0) // (slope or 1)
    if not slope or excess(value):
        return None
    applied = " ".join([rule.label, *(numeral(instance[v.head]) for v in rule.variables)])
    used = ", ".join(_label(call) for call in known.read if call != wanted)
    simp = f"simp [{used}]" if used else "simp"
    if rule.call == rule.equation.args[0]:
        return value, f"by simpa{simp.removeprefix('simp')} using {applied}"
    return value, f"by have := {applied}; {simp} at this; omega"


def _evaluation(goal: Term, rules: list[_Rule]) -> str | None:
    values: dict[Call, int] = {}
    waiting: list[Call] = []
    lines: list[str] = []
    while len(waiting) + len(values) < MAX_VALUES:
        try:
            if not waiting:
                known = _Recording(values)
                if not goal.value(known):
                    return None
                used = ", ".join(map(_label, known.read))
                return "\n".join([*lines, f"simp only [{used}] <;> decide +kernel"])
            wanted = waiting[-1]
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


def by_instances(problem: ArithmeticGoal) -> Iterator[str]:
    """Instantiate each one-variable equation at the indices in the problem, then call `grind`."""
    calls = (term for term in problem.subterms() if term.is_local and len(term.args) == 1)
    indices = [index for call in calls if (index := call.args[0].constant) is not None]
    laws = {r.label for r in _rules(problem.facts) if len(r.variables) == 1}
    if laws and indices and 0 <= min(indices) < max(indices) <= min(indices) + MAX_INSTANCES:
        span = range(max(0, min(indices) - 2), max(indices) + 1)
        yield "\n".join([*(f"have := {law} {i}" for law in sorted(laws) for i in span), "grind"])


def by_evaluation(problem: ArithmeticGoal) -> Iterator[str]:
    """Compute the goal's calls, solving each equation for its first call, or else its last."""
    rules = list(_rules(problem.facts))
    if not rules or problem.target.computable:
        return
    for ordered in (rules, rules[::-1]):
        # Base cases come first, or a recurrence would be unrolled past them.
        if proof := _evaluation(problem.target, sorted(ordered, key=lambda r: bool(r.variables))):
            yield proof
            return
