"""Find finite ranges for variables. A bound is proved by refuting all values beyond it."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product

from leanevolve.prover.arithmetic.evaluation import (
    INTEGERS,
    NoValueError,
    constant,
    numeral,
    power,
)
from leanevolve.prover.printed_term import PrintedTerm

type Range = tuple[float, float]
type Box = Mapping[str, Range]
# Hypotheses, by the terms that prove them.
type Facts = Mapping[str, PrintedTerm]
type Polynomial = Counter[tuple[str, ...]]

FARTHEST = 2**20
MAX_DEGREE = 8
MAX_MONOMIALS = 500
ROUNDS = 4
_LARGEST_FACTORIAL = 20
# A box with so few points is quicker to check than to narrow.
SMALL_ENOUGH = 400
_ANY = (-math.inf, math.inf)


def _times(a: float, b: float) -> float:
    return a and b and a * b


def _raised(base: float, exponent: float) -> float:
    if math.inf in (base, exponent):
        return math.inf
    return power(int(base), int(exponent))


@dataclass
class _Estimates:
    """What `omega` must be told to bound the nonlinear terms from below and from above."""

    lower: list[str] = field(default_factory=list)
    upper: list[str] = field(default_factory=list)


def _nonlinear(term: PrintedTerm, ranges: list[Range], facts: _Estimates) -> Range:
    """The range of a nonlinear `Nat` term."""
    (low, high), (floor, ceiling) = ranges
    (a, b), text = (operand.argument for operand in term.operands), term.text
    if term.operator == "*":
        if low:
            facts.lower.append(f"{low} * {b} ≤ {text} := Nat.mul_le_mul_right _ (by omega)")
        if high < math.inf:
            facts.upper.append(f"{text} ≤ {high} * {b} := Nat.mul_le_mul_right _ (by omega)")
        if ceiling < math.inf:
            facts.upper.append(f"{text} ≤ {a} * {ceiling} := Nat.mul_le_mul_left _ (by omega)")
        return low * floor, _times(high, ceiling)
    if term.operator == "^":
        rule, (base, exponent) = "Nat.pow_le_pow_left (by omega) _", term.operands
        if exponent.symbols:
            widened = "Nat.pow_le_pow_right (by omega) (by omega)"
            rule = f"Nat.le_trans ({rule}) ({widened})" if base.symbols else widened
        if not low and exponent.symbols:
            return 0, math.inf
        # Cap the exponent: a larger power exceeds anything it is likely to be compared with.
        least = min(floor, 256) if floor < ceiling else floor
        if low:
            facts.lower.append(f"{low} ^ {least} ≤ {text} := {rule}")
        if high == math.inf or ceiling > 256:
            return _raised(low, least), math.inf
        facts.upper.append(f"{text} ≤ {high} ^ {ceiling} := {rule}")
        return _raised(low, least), _raised(high, ceiling)
    if term.head == "Nat.lcm" and low and floor:
        positive = "Nat.le_of_dvd (Nat.lcm_pos (by omega) (by omega))"
        facts.lower.append(f"{a} ≤ {text} := {positive} (Nat.dvd_lcm_left _ _)")
        facts.lower.append(f"{b} ≤ {text} := {positive} (Nat.dvd_lcm_right _ _)")
        return max(low, floor), math.inf
    if term.head == "Nat.gcd":
        sides = [s for s in ((a, "left", *ranges[0]), (b, "right", *ranges[1])) if s[2]]
        facts.upper += (f"{text} ≤ {x} := Nat.gcd_le_{side} _ (by omega)" for x, side, *_ in sides)
        return 0, min((side[3] for side in sides), default=math.inf)
    return 0, math.inf


def _factorial(term: PrintedTerm, size: Range, facts: _Estimates) -> Range:
    least = int(min(size[0], _LARGEST_FACTORIAL))
    proof = f"Nat.factorial_le (m := {least}) (by omega)"
    facts.lower.append(f"{math.factorial(least)} ≤ {term.text} := {proof}")
    return math.factorial(least), math.inf


def _interval(term: PrintedTerm, box: Box, facts: _Estimates) -> Range:
    if (number := constant(term)) is not None:
        if any(part.head.startswith(("Nat.", "Int.")) for part in term.walk()):
            # `omega` computes only with operators.
            for side in (facts.lower, facts.upper):
                side.append(f"{term.text} = {number} := by decide +kernel")
        return number, number
    if not term.operands:
        return box.get(term.name, _ANY)
    least = 0 if term.type == "Nat" else -math.inf
    if any(arg.type not in INTEGERS for arg in term.operands):
        return least, math.inf
    ranges = [_interval(arg, box, facts) for arg in term.operands]
    (low, high), (floor, ceiling) = ranges[0], ranges[-1]
    divisor = constant(term.operands[-1])
    match term.operator:
        case "↑":
            return low, high
        case "neg":
            return -high, -low
        case "Int.natAbs" | "abs":
            return max(0, low, -high), max(high, -low)
        case "+":
            return low + floor, high + ceiling
        case "-":
            return max(least, low - ceiling), max(least, high - floor)
        case "*" if any(constant(arg) is not None for arg in term.operands):
            corners = [_times(a, b) for a, b in product(*ranges)]
            return min(corners), max(corners)
        case "%" if divisor:
            return 0, abs(divisor) - 1
        case "/" if divisor and divisor > 0:
            first, last = (end if math.isinf(end) else end // divisor for end in (low, high))
            return first, last
        case "Nat.factorial":
            return _factorial(term, ranges[0], facts)
        case "Nat.succ":
            return low + 1, high + 1
    if term.type == "Nat" and [arg.type for arg in term.operands] == ["Nat", "Nat"]:
        return _nonlinear(term, ranges, facts)
    return least, math.inf


def _gap(fact: PrintedTerm) -> tuple[PrintedTerm, PrintedTerm, Range] | None:
    """The left and right sides of a comparison, and the range that it gives `right - left`."""
    negated = fact.operator == "¬"
    comparison = fact.operands[0] if negated else fact
    gaps: dict[str, tuple[float, float]] = {"≤": (-math.inf, -1), "<": (-math.inf, 0)}
    if not negated:
        gaps = {"=": (0, 0), "≤": (0, math.inf), "<": (1, math.inf)}
    if comparison.operator not in gaps or comparison.operands[0].operator == ",":
        return None
    return comparison.operands[0], comparison.operands[1], gaps[comparison.operator]


def _by_intervals(proof: str, fact: PrintedTerm, box: Box) -> list[str] | None:
    gap, left, right = _gap(fact), _Estimates(), _Estimates()
    if fact.operator == "Nat.Prime":
        is_small = _interval(fact.operands[0], box, left)[1] < 2 and not left.upper
        return [f"have := {proof}.two_le", "omega"] if is_small else None
    if not (gap or fact.operator == "∣"):
        return None
    a, b = gap[:2] if gap else fact.operands
    (low, high), (floor, ceiling) = _interval(a, box, left), _interval(b, box, right)
    if not gap:
        if floor < 1 or (low <= ceiling and (high or a.type == "Int" or low)):
            return None
        claim = f"{a.text} ≤ {b.text} := {a.type}.le_of_dvd (by omega) {proof}"
        if not low:
            claim = f"0 < {a.text} := Nat.pos_of_dvd_of_pos {proof} (by omega)"
        needed = [*left.lower, *left.upper, *right.lower, *right.upper, claim]
    elif floor - high <= gap[2][1] and ceiling - low >= gap[2][0]:
        return None
    elif any(part.operator in ("-", "neg", "Nat.gcd") for part in fact.walk()):
        needed = [*left.lower, *left.upper, *right.lower, *right.upper]
    else:
        is_less = floor - high > gap[2][1]
        needed = [*left.upper, *right.lower] if is_less else [*left.lower, *right.upper]
    # `omega` does not know Mathlib's `abs`.
    closer = "grind" if any(part.operator == "abs" for part in fact.walk()) else "omega"
    return [*(f"have : {line}" for line in dict.fromkeys(needed)), closer]


def _product(factors: Iterable[Polynomial]) -> Polynomial:
    result: Polynomial = Counter({(): 1})
    for factor in factors:
        if len(result) * len(factor) > MAX_MONOMIALS:
            raise NoValueError
        result, earlier = Counter(), result
        for (left, a), (right, b) in product(earlier.items(), factor.items()):
            result[tuple(sorted(left + right))] += a * b
    return result


def _shifted(term: PrintedTerm, box: Box) -> Polynomial:
    """The term as a polynomial in each variable's distance from one end of its range."""
    if (number := constant(term)) is not None:
        return Counter({(): number})
    if not term.operands and (ends := box.get(term.name, _ANY)) != _ANY:
        sign = 1 if ends[0] > -math.inf else -1
        start = int(ends[0] if sign > 0 else ends[1])
        return Counter({(): start, (term.name,): 0 if ends[0] == ends[1] else sign})
    if term.operator == "^" and (degree := constant(term.operands[1])) and degree <= MAX_DEGREE:
        return _product([_shifted(term.operands[0], box)] * degree)
    if term.operator not in ("+", "-", "*", "neg", "↑") or (term.operator, term.type) == (
        "-",
        "Nat",
    ):
        raise NoValueError
    parts = [_shifted(arg, box) for arg in term.operands]
    if term.operator == "*":
        return _product(parts)
    total = parts[0] if len(parts) == 2 else Counter()
    (total.subtract if term.operator in ("-", "neg") else total.update)(parts[-1])
    return total


def _by_signs(_: str, fact: PrintedTerm, box: Box) -> list[str] | None:
    """Refute a comparison by shifting its polynomial so that all coefficients have one sign."""
    if not (gap := _gap(fact)):
        return None
    difference = _shifted(gap[1], box)
    difference.subtract(_shifted(gap[0], box))
    start = difference.pop((), 0)
    too_high = start > gap[2][1] and min(difference.values(), default=0) >= 0
    if not (too_high or (start < gap[2][0] and max(difference.values(), default=0) <= 0)):
        return None
    lines = []
    for name in sorted(fact.symbols):
        low, high = box[name]
        if low == high:
            lines.append(f"obtain rfl : {name} = {low} := by omega")
            continue
        form, distance = f"{high} - {name}'", f"{high} - {name}"
        if low > -math.inf:
            form, distance = f"{low} + {name}'", f"{name} - {numeral(int(low))}"
        claim = f"∃ {name}' : Nat, {name} = {form}"
        lines.append(f"obtain ⟨{name}, rfl⟩ : {claim} := ⟨Int.toNat ({distance}), by omega⟩")
    return [*lines, "grind"]


def refutation(facts: Facts, box: Box) -> list[str] | None:
    """Tactics that derive `False` from the hypotheses, if the variables lie in the box."""
    for method, (proof, fact) in product((_by_intervals, _by_signs), facts.items()):
        try:
            if lines := method(proof, fact, box):
                return lines
        except NoValueError, OverflowError, ValueError:  # the last two from huge numbers
            continue
    return None


def _edge(refuted: Callable[[int], object], start: int, end: int) -> int | None:
    """Binary search for the last refuted number from `start` to `end`. Refuted ones come first."""
    if not refuted(start):
        return None
    step = 1 if end > start else -1
    while start != end:
        middle = start + step * ((abs(end - start) + 1) // 2)
        start, end = (middle, end) if refuted(middle) else (start, middle - step)
    return start


@dataclass(frozen=True)
class Bound:
    """One end of a variable's range, and the tactics that refute the values beyond it."""

    name: str
    is_upper: bool
    claim: PrintedTerm
    refutation: list[str]


def _shave(facts: Facts, box: dict[str, Range], name: str, kind: str, upper: bool) -> list[Bound]:
    """Tighten one end of a variable's range, and return the new bound if it needs a proof."""
    low, high = box[name]

    def beyond(cut: int) -> list[str] | None:
        return refutation(facts, {**box, name: (cut, high) if upper else (low, cut)})

    ends = int(max(low, min(high, 0) - FARTHEST)), int(min(high, max(low, 0) + FARTHEST))
    cut = _edge(beyond, *(ends[::-1] if upper else ends))
    if cut is None:
        return []
    new = (low, cut - 1) if upper else (cut + 1, high)
    opens = math.isinf(high if upper else low) or low == 0 != new[0]
    if not opens and (math.isinf(high - low) or new[1] - new[0] > 0.6 * (high - low)):
        return []
    sides = PrintedTerm((name,), "", kind), PrintedTerm.number(cut - 1 if upper else cut + 1, kind)
    proof, claim = beyond(cut) or [], PrintedTerm.infix(sides[not upper], "≤", sides[upper])
    box[name] = new
    if proof == ["omega"]:
        return []  # later `omega` calls derive this bound themselves
    if kind == "Nat" and new[1] < 0:
        # No natural number is left, and `x ≤ -1` cannot be stated.
        claim = PrintedTerm.infix(sides[0], "<", PrintedTerm.number(0, kind))
    return [Bound(name, upper, claim, proof)]


def narrowings(
    facts: Facts, box: Box, kinds: Mapping[str, str], charge: Callable[[Facts], None]
) -> Iterator[tuple[Box, list[Bound]]]:
    """Ever narrower ranges, possibly empty, each with the bounds to prove for it, in order."""
    narrowed, bounds = dict(box), list[Bound]()
    about = {name: {p: fact for p, fact in facts.items() if name in fact.symbols} for name in box}
    idle = 0
    for _, upper, name in product(range(ROUNDS), (True, False), box):
        sizes = [max(0, high - low + 1) for low, high in narrowed.values()]
        if 0 in sizes or math.prod(sizes) <= SMALL_ENOUGH or idle == 2 * len(box):
            break
        charge(about[name])
        before = dict(narrowed)
        if found := _shave(about[name], narrowed, name, kinds[name], upper):
            yield before, bounds
            bounds = [*bounds, *found]
        idle = idle + 1 if narrowed == before else 0
    yield narrowed, bounds
