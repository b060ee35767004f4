"""Hypotheses that hold for all values, and the points at which they are worth using."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

from leanevolve.prover.arithmetic.evaluation import INTEGERS, NoValueError
from leanevolve.prover.printed_term import PrintedTerm, enclosed
from leanevolve.prover.valuation import Evaluator, Point, Values, generic, inhabits, spelt

_MOST_INSTANCES = 150
_MOST_NEEDED = 24
_LAST_INDEX = 24
# For each unknown, which is a variable or a function at a point, how an equation varies with it.
type Gradient = dict[object, Fraction]


def is_call(term: PrintedTerm) -> bool:
    """Whether it applies a function of the context."""
    return bool(term.name and term.children)


@dataclass(frozen=True)
class Law:
    name: str
    # What it takes, in order: variables, and conditions, whose type is `Prop`.
    parameters: Sequence[PrintedTerm]
    conclusion: PrintedTerm

    @classmethod
    def of(cls, name: str, statement: PrintedTerm) -> Law:
        parameters, is_implicit = list[PrintedTerm](), False
        while statement.head in ("∀", "→") and statement.operands:
            marks = "".join(part for part in statement.parts if isinstance(part, str))
            is_implicit |= statement.head == "∀" and ("{" in marks or "⦃" in marks)
            *bound, statement = statement.operands
            parameters += bound
        return cls("@" * is_implicit + name, parameters, statement)

    @property
    def variables(self) -> list[PrintedTerm]:
        return [parameter for parameter in self.parameters if parameter.type != "Prop"]

    @property
    def conditions(self) -> list[PrintedTerm]:
        return [parameter for parameter in self.parameters if parameter.type == "Prop"]

    @property
    def calls(self) -> list[PrintedTerm]:
        """The calls in its conclusion that depend on its variables."""
        bound = {variable.text for variable in self.variables}
        return [t for t in self.conclusion.walk() if is_call(t) and t.variables & bound]

    def at(self, points: Sequence[str], proof: str, is_whole: bool = True) -> str:
        """Its instance. Unless that is to be whole, the last conditions stay as premises."""
        rest, arguments = list(points), [self.name]
        for parameter in self.parameters:
            if rest or is_whole:
                arguments.append(proof if parameter.type == "Prop" else enclosed(rest.pop(0)))
        return " ".join(arguments)


class Linearisation:
    """Equations as linear forms in their unknowns, near a generic point.

    A goal follows from the instances of laws only if its form is a combination of theirs, so
    elimination picks the few that matter from many.
    """

    def __init__(self, variables: Sequence[str]) -> None:
        self._values: Values = {name: generic(name) for name in variables}
        self.evaluator = Evaluator(generic)
        # Each has its leading unknown, and the instances that it was combined from.
        self._rows: list[tuple[object, Gradient, Gradient]] = []

    def value(self, term: PrintedTerm) -> Fraction:
        return self.evaluator.value(term, self._values)

    def allows(self, law: Law, bound: Values) -> bool:
        values = {**self._values, **bound}
        return not any(self.evaluator.refutes(condition, values) for condition in law.conditions)

    def gradient(self, equation: PrintedTerm, bound: Values) -> Gradient:
        points: dict[Point, Fraction] = {}
        left, right = equation.operands

        def gap(moved: object) -> Fraction:
            def function(point: Point) -> Fraction:
                if point not in points:
                    points[point] = generic(point)
                return points[point] + (point == moved)

            self.evaluator.function = function
            values = {name: x + (name == moved) for name, x in self._values.items()} | dict(bound)
            return self.evaluator.value(left, values) - self.evaluator.value(right, values)

        base, calls = gap(None), [term for term in equation.walk() if is_call(term)]
        fixed = set(bound).union(*(call.variables for call in calls))
        unknowns = [*points, *sorted(equation.variables & self._values.keys() - fixed)]
        return {unknown: slope for unknown in unknowns if (slope := gap(unknown) - base)}

    def _reduced(self, row: Gradient, sources: Gradient) -> tuple[Gradient, Gradient]:
        for unknown, other, others in self._rows:
            if unknown in row:
                factor = row[unknown] / other[unknown]
                row, sources = _less(row, factor, other), _less(sources, factor, others)
        return row, sources

    def add(self, row: Gradient, instance: str = "") -> None:
        row, sources = self._reduced(row, {instance: Fraction(1)} if instance else {})
        if row:
            self._rows.append((next(iter(row)), row, sources))

    def sources(self, row: Gradient) -> list[str] | None:
        """The instances that the row is a combination of, if it is one."""
        rest, sources = self._reduced(row, {})
        return None if rest else list(map(str, sources))


def _less(row: Gradient, factor: Fraction, other: Gradient) -> Gradient:
    entries = ((key, row.get(key, 0) - factor * other.get(key, 0)) for key in row | other)
    return {key: entry for key, entry in entries if entry}


def _points(
    forms: Linearisation, variable: PrintedTerm, law: Law, seen: Sequence[PrintedTerm]
) -> dict[Fraction, str]:
    """Values for a variable with their texts: the arguments in sight, and what leads to those."""
    kind, found = variable.type, dict[Fraction, str]()
    for term in seen:
        with suppress(NoValueError):
            if inhabits(value := forms.value(term), kind) and (
                term.type == kind or not term.variables
            ):
                found.setdefault(value, term.text if term.variables else spelt(value))
    numbers = [value for value, text in found.items() if text == spelt(value)]
    symbols = {value: text for value, text in found.items() if value not in numbers}
    more = [Fraction(0), Fraction(1)]
    patterns = [p for call in law.calls for p in call.children if p.variables == {variable.text}]
    for pattern, number in itertools.product(patterns, numbers):
        with suppress(NoValueError, ZeroDivisionError):
            start, end, image = (
                forms.evaluator.value(pattern, {variable.text: Fraction(x)}) for x in (1, 2, number)
            )
            more += [1 + (number - start) / (end - start), image]
    parts = (abs(part) for number in numbers for part in number.as_integer_ratio())
    more += [Fraction(d) for n in parts for d in (*range(2, _LAST_INDEX), n) if d and n % d == 0]
    more += map(Fraction, (2, -1, *range(3, min(int(max(numbers, default=0)), _LAST_INDEX) + 5)))
    for value in more:
        if inhabits(value, kind):
            found.setdefault(value, spelt(value))
    for value, text in symbols.items():
        found.setdefault(value + 1, f"{text} + 1")
        if kind != "Nat":
            found.setdefault(-value, f"-{enclosed(text)}")
        if kind not in INTEGERS and any(p.operator in ("*", "/", "⁻¹") for p in patterns):
            found.setdefault(1 / value, f"{enclosed(text)}⁻¹")
    # Terms with variables go first, so that those made here are not cut off.
    return dict(sorted(found.items(), key=lambda entry: entry[1] == spelt(entry[0])))


def _instances(
    forms: Linearisation, law: Law, seen: Sequence[PrintedTerm]
) -> Iterator[tuple[int, Law, Values, list[str]]]:
    """Each has its rank, which is low where all its points are likely ones."""
    choices = [list(_points(forms, v, law, seen).items()) for v in law.variables]
    ranks = sorted(itertools.product(*(range(len(each[:20])) for each in choices)), key=sum)
    for places in ranks:
        chosen = [each[place] for each, place in zip(choices, places, strict=True)]
        bound = {v.text: value for v, (value, _) in zip(law.variables, chosen, strict=True)}
        yield sum(places), law, bound, [text for _, text in chosen]


def needed_instances(
    forms: Linearisation,
    laws: Sequence[Law],
    facts: Sequence[PrintedTerm],
    targets: Sequence[PrintedTerm],
    proof: str,
) -> list[str]:
    """Instances of equations which, with the facts, fix the values that the targets compare."""
    calls = (term for fact in (*targets, *facts) for term in fact.walk() if is_call(term))
    seen = [part for call in calls for argument in call.children for part in argument.walk()]
    for fact in facts:
        with suppress(NoValueError):
            forms.add(forms.gradient(fact, {}))
    goals = [forms.gradient(target, {}) for target in targets]
    instances = [found for law in laws for found in _instances(forms, law, seen)]
    order: dict[str, int] = {}
    for _, law, bound, texts in sorted(instances, key=lambda found: found[0])[:_MOST_INSTANCES]:
        if forms.allows(law, bound):
            order[instance := law.at(texts, proof)] = len(order)
            with suppress(NoValueError):
                forms.add(forms.gradient(law.conclusion, bound), instance)
            sources = [forms.sources(goal) for goal in goals]
            if None not in sources:
                needed = {each for found in sources for each in found or ()}
                return sorted(needed, key=order.__getitem__) * (len(needed) <= _MOST_NEEDED)
    return []


def is_arithmetic(recurrence: Law) -> bool:
    """Whether an equation in one index makes the second differences of its sequence zero."""
    forms, (index,), sequence = Linearisation(()), recurrence.variables, recurrence.calls[0].name
    try:
        for n in (0, 1):
            forms.add(forms.gradient(recurrence.conclusion, {index.text: Fraction(n)}))
    except NoValueError:
        return False
    weights = enumerate(map(Fraction, (1, -2, 1)))
    return forms.sources({(sequence, (Fraction(n),)): weight for n, weight in weights}) is not None


def matches(law: Law, calls: Sequence[PrintedTerm]) -> Iterator[list[str]]:
    """The values of its variables that make one of its calls one of these."""
    names = [variable.text for variable in law.variables]
    options: dict[str, dict[str, None]] = {name: {} for name in names}
    for pattern, call in itertools.product(law.calls, calls):
        for name, text in _matched(pattern, call, options):
            options[name][text] = None
    return map(list, itertools.product(*options.values()))


def _matched(
    pattern: PrintedTerm, term: PrintedTerm, names: Mapping[str, object]
) -> Iterator[tuple[str, str]]:
    if pattern.text in names and pattern.type == term.type:
        yield pattern.text, term.text
    elif (pattern.head, pattern.name) == (term.head, term.name):
        for inner, other in zip(pattern.children, term.children, strict=False):
            yield from _matched(inner, other, names)
