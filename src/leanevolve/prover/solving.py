"""Finding a value for an unknown: by undoing operations, by division, or by trial."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from string import Formatter

from leanevolve.prover.arithmetic.evaluation import NoValueError
from leanevolve.prover.printed_term import PrintedTerm
from leanevolve.prover.valuation import FIELDS, Evaluator, Values, inhabits, samples_of, spelt

_MOST_TERMS = 6
_LARGEST = 40
# A term's text, and its value in each model.
type Trial = tuple[str, tuple[Fraction, ...]]
# A number in a field is the precedence that the term needs there; with none, it is an argument.
_OF_ONE: Mapping[str, Callable[[Fraction], Fraction]] = {
    "{:65} + 1": lambda x: x + 1,
    "{:65} - 1": lambda x: x - 1,
    "-{}": lambda x: -x,
    "{:70} / 2": lambda x: x / 2,
    "2 * {:71}": lambda x: 2 * x,
    "{} ^ 2": lambda x: x * x,
    "{} ^ 2 + 1": lambda x: x * x + 1,
    "min 1 {} / 2": lambda x: min(Fraction(1), x) / 2,
    "max 1 {} + 1": lambda x: max(Fraction(1), x) + 1,
}
_OF_TWO: Mapping[str, Callable[[Fraction, Fraction], Fraction]] = {
    "({:65} + {:66}) / 2": lambda x, y: (x + y) / 2,
    "min {} {}": min,
    "max {} {}": max,
    "{:65} + {:66}": lambda x, y: x + y,
    "{:70} * {:71}": lambda x, y: x * y,
    "min {} {} / 2": lambda x, y: min(x, y) / 2,
    "max {} {} + 1": lambda x, y: max(x, y) + 1,
    "min {} {} - 1": lambda x, y: min(x, y) - 1,
}


def _filled(form: str, *terms: PrintedTerm) -> str:
    rest = iter(terms)
    return "".join(
        text + ("" if field is None else next(rest).within(int(at)) if at else next(rest).argument)
        for text, field, at, _ in Formatter().parse(form)
    )


def isolated(
    comparison: PrintedTerm, known: Collection[str], commutes: bool
) -> tuple[PrintedTerm, PrintedTerm] | None:
    """The one part with other variables than those known, and the value that balances the sides."""

    def unknown_of(terms: Sequence[PrintedTerm]) -> int | None:
        places = [place for place, term in enumerate(terms) if term.variables.difference(known)]
        return places[0] if len(places) == 1 else None

    if len(comparison.operands) != 2 or (place := unknown_of(comparison.operands)) is None:
        return None
    part, value = comparison.operands[place], comparison.operands[1 - place]
    while part.operator in ("+", "-", "*", "/", "neg", "⁻¹"):
        if (place := unknown_of(part.operands)) is None:
            return None
        value, part = _undone(part, place, value, commutes), part.operands[place]
    return part, value


def _undone(term: PrintedTerm, place: int, value: PrintedTerm, commutes: bool) -> PrintedTerm:
    """What the operand at a place must be, for the term to have the value."""
    other, infix = term.operands[place - 1], PrintedTerm.infix
    match term.operator, place:
        case "neg", _:
            return PrintedTerm(("-(", value, ")"), term.head, term.type)
        case "⁻¹", _:
            return _inverse(value)
        case "+", _:
            return infix(value, "-", other)
        case "-" | "/", 1:
            return infix(other, term.operator, value)
        case "-" | "/", _:
            return infix(value, "+" if term.operator == "-" else "*", other)
        case _ if commutes:
            return infix(value, "/", other)
    return infix(_inverse(other), "*", value) if place else infix(value, "*", _inverse(other))


def _inverse(term: PrintedTerm) -> PrintedTerm:
    parts = (term, "⁻¹") if term.argument == term.text else ("(", term, ")⁻¹")
    return PrintedTerm(parts, "Inv.inv", term.type)


def quotient(
    equation: PrintedTerm, unknown: PrintedTerm, given: Sequence[PrintedTerm]
) -> Iterator[str]:
    """The polynomial with whole coefficients that solves an equation of degree one.

    Each of the given equations is used to remove an atom of its left side.
    """
    # These import SymPy, which takes a second that most goals can do without.
    from leanevolve.prover.certificates.polynomials import ATOMS, atoms_in, written
    from leanevolve.prover.certificates.system import System, TooLargeError

    system = System(unknown.type, is_ordered=False, has_mathlib=False)
    with suppress(TooLargeError):
        x, gap = system.polynomial(unknown), system.difference(*equation.operands)
        gaps = [gap]
        for left, right in (t.operands for t in given if t.operands[0].type == unknown.type):
            zero, atoms = system.difference(left, right), atoms_in(system.polynomial(left))
            if atom := next((ATOMS[i] for i in atoms if zero.diff(ATOMS[i]) in (1, -1)), None):
                gaps.append(gaps[-1].compose(atom, atom - zero * zero.diff(atom)))
        for gap in (gap for gap in gaps if gap.degree(x) == 1):
            found, rest = (gap.diff(x) * x - gap).div(gap.diff(x))
            if not rest and all(c.denominator == 1 for c in found.values()):
                yield written(found, system.names)
                return


def tested(
    evaluator: Evaluator,
    models: Sequence[Values],
    unknown: PrintedTerm,
    claim: PrintedTerm,
    terms: Sequence[PrintedTerm],
) -> Iterator[str]:
    """Numbers, and simple functions of the terms, that make the claim true in every model."""
    seen = set[tuple[Fraction, ...]]()
    for text, values in _trials(evaluator, models, unknown.type, terms) if models else ():
        if values not in seen and all(inhabits(value, unknown.type) for value in values):
            seen.add(values)
            cases = zip(models, values, strict=True)
            if all(evaluator.value(claim, {**model, unknown.text: x}) for model, x in cases):
                yield text


def _trials(
    evaluator: Evaluator, models: Sequence[Values], kind: str, terms: Sequence[PrintedTerm]
) -> Iterator[Trial]:
    def constant(number: Fraction) -> Trial:
        return spelt(number), (number,) * len(models)

    varying, numbers = dict[tuple[Fraction, ...], PrintedTerm](), list[Fraction]()
    fixed: list[tuple[PrintedTerm, tuple[Fraction, ...]]] = []
    for term in terms:
        with suppress(NoValueError):
            values = tuple(evaluator.value(term, model) for model in models)
            if term.variables:
                varying.setdefault(values, term)
            else:
                fixed.append((term, values))
                numbers += [values[0] + step for step in (0, 1, -1)]
    chosen = [(term, values) for values, term in varying.items()][:_MOST_TERMS]
    yield from ((term.text, values) for term, values in chosen)
    yield from map(constant, [*samples_of(kind)[:3], *numbers])
    for (form, one), (term, values) in itertools.product(_OF_ONE.items(), chosen):
        yield _filled(form, term), tuple(map(one, values))
    pairs = [*itertools.combinations(chosen, 2), *itertools.product(chosen[:2], fixed[:2])]
    for pair, (form, two) in itertools.product(pairs, _OF_TWO.items()):
        (left, lefts), (right, rights) = pair
        yield (
            _filled(form, left, right),
            tuple(map(two, lefts, rights, strict=True)),
        )
    for (term, values), n in itertools.product(chosen, range(2, 21)):
        if kind in FIELDS:
            yield f"{term.within(70)} / {n}", tuple(x / n for x in values)
            yield f"min 1 ({term.within(70)} / {n})", tuple(min(Fraction(1), x / n) for x in values)
        else:
            yield f"{n} * ({term.text} + 1)", tuple(n * (x + 1) for x in values)
    yield from map(constant, samples_of(kind))
    yield from (constant(Fraction(sign * n)) for n in range(_LARGEST) for sign in (1, -1))
