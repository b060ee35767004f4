"""Find finite ranges for variables. A bound is proved by refuting all values beyond it."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import product

from leanevolve.prover.arithmetic.terms import NUMERIC, NoValueError, Term, numeral, power

type Range = tuple[float, float]
type Box = Mapping[str, Range]
type Polynomial = Counter[tuple[str, ...]]

FARTHEST = 2**20
MAX_DEGREE = 8
MAX_MONOMIALS = 500
ROUNDS = 4
# A box with so few points is quicker to check than to narrow.
SMALL_ENOUGH = 400
_ANY = (-math.inf, math.inf)


def _times(a: float, b: float) -> float:
    return a and b and a * b


def _raised(base: float, exponent: float) -> float:
    if math.inf in (base, exponent):
        return math.inf
    return power(int(base), int(exponent))


def _nonlinear(term: Term, ranges: list[Range], facts: list[str]) -> Range:
    """The range of a nonlinear `Nat` term. Appends to `facts` what `omega` needs to prove it."""
    (low, high), (floor, ceiling) = ranges
    a, b = (arg.show(100) for arg in term.args)
    if term.head == "*":
        if low:
            facts.append(f"{low} * {b} ≤ {term} := Nat.mul_le_mul_right _ (by omega)")
        if high < math.inf:
            facts.append(f"{term} ≤ {high} * {b} := Nat.mul_le_mul_right _ (by omega)")
        if ceiling < math.inf:
            facts.append(f"{term} ≤ {a} * {ceiling} := Nat.mul_le_mul_left _ (by omega)")
        return low * floor, _times(high, ceiling)
    if term.head == "^":
        rule = "Nat.pow_le_pow_left (by omega) _"
        if term.args[1].variables:
            widened = "Nat.pow_le_pow_right (by omega) (by omega)"
            rule = widened if not term.args[0].variables else f"Nat.le_trans ({rule}) ({widened})"
        if not low and term.args[1].variables:
            return 0, math.inf
        # Cap the exponent: a larger power exceeds anything it is likely to be compared with.
        least = min(floor, 256) if floor < ceiling else floor
        facts.append(f"{low} ^ {least} ≤ {term} := {rule}")
        if high == math.inf or ceiling > 256:
            return _raised(low, least), math.inf
        facts.append(f"{term} ≤ {high} ^ {ceiling} := {rule}")
        return _raised(low, least), _raised(high, ceiling)
    if term.head == "@Nat.lcm" and low and floor:
        positive = "Nat.le_of_dvd (Nat.lcm_pos (by omega) (by omega))"
        facts.append(f"{a} ≤ {term} := {positive} (Nat.dvd_lcm_left _ _)")
        facts.append(f"{b} ≤ {term} := {positive} (Nat.dvd_lcm_right _ _)")
        return max(low, floor), math.inf
    if term.head == "@Nat.gcd":
        sides = [s for s in ((a, "left", *ranges[0]), (b, "right", *ranges[1])) if s[2]]
        facts += (f"{term} ≤ {text} := Nat.gcd_le_{side} _ (by omega)" for text, side, *_ in sides)
        return 0, min((side[3] for side in sides), default=math.inf)
    return 0, math.inf


def interval(term: Term, box: Box, facts: list[str]) -> Range:
    if (value := term.constant) is not None:
        return value, value
    if not term.args:
        return box.get(term.head, _ANY)
    least = 0 if term.type == "Nat" else -math.inf
    if any(arg.type not in NUMERIC for arg in term.args):
        return least, math.inf
    ranges = [interval(arg, box, facts) for arg in term.args]
    (low, high), (floor, ceiling) = ranges[0], ranges[-1]
    divisor = term.args[-1].constant
    match term.head:
        case "↑":
            return low, high
        case "−":
            return -high, -low
        case "@Int.natAbs":
            return max(0, low, -high), max(high, -low)
        case "+":
            return low + floor, high + ceiling
        case "-":
            return max(least, low - ceiling), max(least, high - floor)
        case "*" if any(arg.constant is not None for arg in term.args):
            corners = [_times(a, b) for a, b in product(*ranges)]
            return min(corners), max(corners)
        case "%" if divisor:
            return 0, abs(divisor) - 1
        case "/" if divisor and divisor > 0:
            first, last = (end if math.isinf(end) else end // divisor for end in (low, high))
            return first, last
    if term.type == "Nat" and [arg.type for arg in term.args] == ["Nat", "Nat"]:
        return _nonlinear(term, ranges, facts)
    return least, math.inf


def _gap(fact: Term) -> tuple[Term, Term, Range] | None:
    """The left and right sides of a comparison, and the range that it gives `right - left`."""
    negated = fact.head == "¬"
    comparison = fact.args[0] if negated else fact
    gaps: dict[str, tuple[float, float]] = {"≤": (-math.inf, -1), "<": (-math.inf, 0)}
    if not negated:
        gaps = {"=": (0, 0), "≤": (0, math.inf), "<": (1, math.inf)}
    if comparison.head not in gaps or comparison.args[0].head == ",":
        return None
    return comparison.args[0], comparison.args[1], gaps[comparison.head]


def _by_intervals(fact: Term, box: Box) -> list[str] | None:
    facts: list[str] = []
    if fact.head == "∣":
        (low, high), (floor, ceiling) = (interval(arg, box, facts) for arg in fact.args)
        if floor < 1 or (low <= ceiling and (low, high) != (0, 0)):
            return None
        a, b, kind = *fact.args, fact.args[0].type
        rule = "Nat.pos_of_dvd_of_pos ‹_› (by omega)"
        if low and kind == "Int":
            facts.append(f"{a} ≤ {b} := Int.le_of_dvd (by omega) ‹_›")
        elif low:
            facts.append(f"{a} ≤ {b} := Nat.le_of_dvd (by omega) ‹_›")
        elif kind == "Nat":
            facts.append(f"0 < {a} := {rule.replace('‹_›', f'‹{fact}›')}")
        else:
            return None
    elif gap := _gap(fact):
        (low, high), (floor, ceiling) = (interval(side, box, facts) for side in gap[:2])
        if floor - high <= gap[2][1] and ceiling - low >= gap[2][0]:
            return None
    else:
        return None
    return [*(f"have : {line}" for line in dict.fromkeys(facts)), "omega"]


def _product(factors: Iterable[Polynomial]) -> Polynomial:
    result: Polynomial = Counter({(): 1})
    for factor in factors:
        if len(result) * len(factor) > MAX_MONOMIALS:
            raise NoValueError
        result, earlier = Counter(), result
        for (left, a), (right, b) in product(earlier.items(), factor.items()):
            result[tuple(sorted(left + right))] += a * b
    return result


def _shifted(term: Term, box: Box) -> Polynomial:
    """The term as a polynomial in each variable's distance from one end of its range."""
    if (value := term.constant) is not None:
        return Counter({(): value})
    if not term.args and (ends := box.get(term.head, _ANY)) != _ANY:
        sign = 1 if ends[0] > -math.inf else -1
        start = int(ends[0] if sign > 0 else ends[1])
        return Counter({(): start, (term.head,): 0 if ends[0] == ends[1] else sign})
    if term.head == "^" and (degree := term.args[1].constant) and degree <= MAX_DEGREE:
        return _product([_shifted(term.args[0], box)] * degree)
    if term.head not in "+-*−↑" or (term.head, term.type) == ("-", "Nat"):
        raise NoValueError
    parts = [_shifted(arg, box) for arg in term.args]
    if term.head == "*":
        return _product(parts)
    total = parts[0] if len(parts) == 2 else Counter()
    (total.subtract if term.head in "-−" else total.update)(parts[-1])
    return total


def _by_signs(fact: Term, box: Box) -> list[str] | None:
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
    for name in sorted(fact.variables):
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


def refutation(facts: Iterable[Term], box: Box) -> list[str] | None:
    """Tactics that derive `False` from the hypotheses, if the variables lie in the box."""
    for method, fact in product((_by_intervals, _by_signs), facts):
        try:
            if lines := method(fact, box):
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


def _shave(facts: list[Term], box: dict[str, Range], name: str, upper: bool) -> list[str]:
    """Tighten one end of a variable's range, and return the `have` that proves the new bound."""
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
    proof, claim = beyond(cut) or [], f"{name} ≤ {cut - 1}" if upper else f"{cut + 1} ≤ {name}"
    box[name] = new
    if proof == ["omega"]:
        return []  # later `omega` calls derive this bound themselves
    return [f"have : {claim} := by", *(f"  {line}" for line in ["false_or_by_contra", *proof])]


def narrow(facts: Iterable[Term], box: Box) -> tuple[Box, list[str]]:
    """Return narrower ranges, possibly empty, and the tactics that prove them."""
    narrowed, lines = dict(box), []
    about = {name: [fact for fact in facts if name in fact.variables] for name in box}
    for _, upper, name in product(range(ROUNDS), (True, False), box):
        sizes = [max(0, high - low + 1) for low, high in narrowed.values()]
        if 0 in sizes or math.prod(sizes) <= SMALL_ENOUGH:
            break
        lines += _shave(about[name], narrowed, name, upper)
    return narrowed, lines
