"""The values of terms at rational points, to test a guess before Lean is asked to prove it."""

import itertools
import operator
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction

from leanevolve.prover.arithmetic.evaluation import INTEGERS, MEANINGS, NoValueError, power
from leanevolve.prover.printed_term import PrintedTerm

FIELDS = ("Rat", "Real")
# A function of the context, and the values of its arguments.
type Point = tuple[str, tuple[Fraction, ...]]
type Values = Mapping[str, Fraction]

_STEPS_PER_WORK = 250_000
_MOST_STEPS = 100_000
_WHOLE = (0, 1, 2, 3, 4, 5, 6, 7, 9, 12, 40)
_RATIONAL = ("1/2", "1/3", "3/2", "1/10", "1000", "1/1000")
_DRAWS = 150
_MODELS = 14
_NEAR = Fraction(1, 1000)
_REACH = 1000
# Those that need no whole numbers.
_OPERATIONS: Mapping[str, Callable[..., Fraction | int]] = {
    **{"+": operator.add, "*": operator.mul, "neg": operator.neg, "abs": abs},
    **{"=": operator.eq, "≠": operator.ne, "≤": operator.le, "<": operator.lt},
    **{"Max.max": max, "Min.min": min},
    "↑": lambda x: x,
    "⁻¹": lambda x: x and 1 / x,
}


def samples_of(kind: str) -> list[Fraction]:
    if kind not in (*INTEGERS, *FIELDS):
        raise NoValueError
    sizes = [*map(Fraction, _WHOLE), *map(Fraction, _RATIONAL if kind in FIELDS else ())]
    return sizes if kind == "Nat" else list(dict.fromkeys(x for n in sizes for x in (n, -n)))


def generic(name: object) -> Fraction:
    """A value that depends only on the name, and satisfies no equation by accident."""
    return Fraction(random.Random(str(name)).randrange(10**5, 10**6))


class Evaluator:
    """Truth is 1 and falsity 0. A quantifier ranges over samples, so its value is only evidence."""

    def __init__(self, function: Callable[[Point], Fraction] | None = None) -> None:
        self.function, self._steps = function, 0

    @property
    def work(self) -> float:
        return self._steps / _STEPS_PER_WORK

    def value(self, term: PrintedTerm, values: Values) -> Fraction:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise NoValueError
        if term.numeral is not None:
            return term.numeral
        if term.name and not term.children and term.text in values:
            return values[term.text]
        operands = (self.value(operand, values) for operand in term.operands)
        match term.operator:
            case "∧":
                return Fraction(all(operands))
            case "∨":
                return Fraction(any(operands))
            case "→":
                return Fraction(not next(operands) or next(operands))
            case "∀" | "∃" if len(term.operands) > 1:
                cases = (self.value(term.operands[-1], v) for v in self._ranging(term, values))
                return Fraction(all(cases) if term.operator == "∀" else any(cases))
            case "" if term.children and self.function:
                return self.function((term.name, tuple(operands)))
        try:
            return _applied(term, list(operands))
        except TypeError as error:
            # It is not applied to all of its arguments.
            raise NoValueError from error

    def _ranging(self, binder: PrintedTerm, values: Values) -> Iterator[Values]:
        """Samples for the bound variables, with points at and near the values in hand."""
        variables, known = binder.operands[:-1], list(values.values())[-3:]
        near = [x + step for x in known for step in (0, 1, -1)]
        between = [
            point
            for x, y in itertools.permutations(known, 2)
            for point in (x + y * Fraction(99, 100), x - y * Fraction(99, 100), (x + y) / 2)
        ]
        ranges = [
            dict.fromkeys(x for x in (*near, *between, *samples_of(v.type)) if inhabits(x, v.type))
            for v in variables
        ]
        for chosen in itertools.product(*ranges):
            yield {**values, **{v.text: x for v, x in zip(variables, chosen, strict=True)}}

    def models(self, kinds: Mapping[str, str], hypotheses: Sequence[PrintedTerm]) -> list[Values]:
        """Values of the variables at which no hypothesis is known to fail."""
        draw, found = random.Random(0), list[Values]()
        limits = {t.numeral for h in hypotheses for t in h.walk() if t.numeral is not None}
        edges = [limit + side * _NEAR for limit in sorted(limits)[:4] for side in (1, -1)]
        samples = {
            name: samples_of(kind) + edges * (kind in FIELDS) for name, kind in kinds.items()
        }
        parts = [part for hypothesis in hypotheses for part in hypothesis.conjuncts()]
        definitions = [p.operands for p in parts if p.operator == "=" and p.operands]
        # A wrong guess is most likely to fail at the last samples: the extremes and the edges.
        for turn in range(1, _DRAWS if kinds else 2):
            values = {name: draw.choice(each) for name, each in samples.items()}
            if kinds and turn <= 4 + len(edges):
                name = draw.choice(list(kinds))
                values[name] = samples[name][-turn % len(samples[name])]
            for left, right in definitions:
                with suppress(NoValueError):
                    values |= {left.text: self.value(right, values)} if left.text in kinds else {}
            if values not in found and not any(self.refutes(part, values) for part in parts):
                found.append(values)
            if len(found) == _MODELS:
                break
        return found

    def refutes(self, term: PrintedTerm, values: Values) -> bool:
        try:
            return not self.value(term, values)
        except NoValueError:
            return False


def inhabits(number: Fraction, kind: str) -> bool:
    return kind not in INTEGERS or (number.denominator == 1 and (kind == "Int" or number >= 0))


def _applied(term: PrintedTerm, operands: list[Fraction]) -> Fraction:
    match term.operator, operands:
        case "-", [x, y]:
            return max(x - y, Fraction(0)) if term.type == "Nat" else x - y
        case "/", [x, y] if term.type not in INTEGERS:
            return y and x / y
        case "^", [x, y] if y.denominator == 1:
            raised = Fraction(*(power(part, abs(int(y))) for part in x.as_integer_ratio()))
            return 1 / raised if y < 0 and raised else raised
        case name, _ if name in _OPERATIONS:
            return Fraction(_OPERATIONS[name](*operands))
        case name, _ if name in MEANINGS and all(x.denominator == 1 for x in operands):
            return Fraction(MEANINGS[name](*map(int, operands)))
    raise NoValueError


def spelt(number: Fraction) -> str:
    return str(number).replace("/", " / ")


def elements(evaluator: Evaluator, variable: PrintedTerm, condition: PrintedTerm) -> list[Fraction]:
    """The small numbers that satisfy a condition, in order."""
    numerals = (int(term.numeral or 0) for term in condition.walk())
    reach = min(2 * max(numerals) + 20, _REACH)
    points = {*map(Fraction, range(-reach, reach + 1))}
    if variable.type not in INTEGERS:
        points |= {Fraction(above, below) for above in range(-30, 31) for below in range(2, 9)}
    points = {point for point in points if inhabits(point, variable.type)}
    return sorted(x for x in points if evaluator.value(condition, {variable.text: x}))


def may_be_identity(equation: PrintedTerm) -> bool:
    """False if its sides differ at a point that is chosen with no regard to any hypothesis."""
    values = {name: Fraction(7 + 4 * n) for n, name in enumerate(sorted(equation.variables))}
    return not Evaluator(generic).refutes(equation, values)
