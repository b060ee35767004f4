"""Goals whose variables have finitely many values: bound them, then check every case."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from leanevolve.prover.arithmetic.bounds import Bound, Box, narrowings
from leanevolve.prover.arithmetic.evaluation import (
    NoValueError,
    constant,
    is_computable,
    is_understood,
    numeral,
    value,
)
from leanevolve.prover.arithmetic.problem import Problem
from leanevolve.prover.printed_term import PrintedTerm
from leanevolve.syntax.edits import bullet, hanging

# The kernel checks a few thousand points a second; a case closed by a tactic costs far more.
MAX_POINTS = 25_000
FEW_POINTS = 1_500
MAX_CASES = 100
MAX_SIGN_SPLITS = 2
# How many values are tried for an unbounded quantifier.
INSTANCES = 40
DECIDE = "decide +kernel"
# The evaluations that one binary search for a bound is worth.
_SHAVING = 300
_FALSE = PrintedTerm(("False",), "False", "Prop")


@dataclass(frozen=True)
class _Domain:
    values: Sequence[int]
    # A condition that `decide` can range over, such as `x ≤ 9`, and its proof.
    claim: str
    proof: str


def _interval(problem: Problem, name: str, low: int, high: int) -> _Domain:
    values = range(low, high + 1)
    if problem.variables[name] == "Int":
        listed = f"(List.range {len(values)}).map fun k : Nat => {low} + (k : Int)"
        proof = f"List.mem_map.2 ⟨({name} - {numeral(low)}).toNat, by simp; omega, by omega⟩"
        return _Domain(values, f"{name} ∈ {listed}", proof)
    # The kernel takes quadratic time over `∀ x ≤ n`.
    if high > 32:
        claim = f"{name} ∈ List.range' {low} {len(values)}"
        return _Domain(values, claim, "List.mem_range'_1.2 (by omega)")
    return _Domain(range(high + 1), f"{name} ≤ {high}", "by omega")


def _holds(fact: PrintedTerm, known: Mapping[str, int]) -> bool:
    if fact.operator != "∀":
        return bool(value(fact, known))
    bound, body = fact.operands
    return all(value(body, {**known, bound.name: n}) for n in range(INSTANCES))


def _is_checkable(fact: PrintedTerm) -> bool:
    if fact.operator == "∀" and is_understood(fact):
        *bound, body = fact.operands
        return [variable.type for variable in bound] == ["Nat"] and is_computable(body)
    return is_understood(fact) and is_computable(fact)


def _due(problem: Problem, order: Sequence[str], name: str) -> dict[str, PrintedTerm]:
    """The hypotheses to test once `name` has a value, unquantified ones first."""
    due = [
        (label, fact)
        for label, fact in problem.hypotheses.items()
        if fact.symbols and fact.symbols <= set(order) and _is_checkable(fact)
        if max(fact.symbols, key=order.index) == name
    ]
    return dict(sorted(due, key=lambda item: item[1].operator == "∀"))


def _survivors(
    problem: Problem, domains: Mapping[str, _Domain], limit: int
) -> list[dict[str, int]]:
    """The points that meet the hypotheses."""
    points: list[dict[str, int]] = [{}]
    for name, domain in domains.items():
        if (limit := limit - len(points) * len(domain.values)) < 0:
            raise NoValueError
        due = _due(problem, list(domains), name).values()
        problem.evaluating(due, len(points) * len(domain.values))
        extended = ({**point, name: number} for point in points for number in domain.values)
        points = [point for point in extended if all(_holds(fact, point) for fact in due)]
    return points


def _decision(problem: Problem, domains: Mapping[str, _Domain], conclusion: str) -> list[str]:
    """Revert the variables, the last first, so that each hypothesis is tested early."""
    due = {name: _due(problem, list(domains), name) for name in domains}
    tested = {label: fact for facts in due.values() for label, fact in facts.items()}
    lines, ranges = [], {name: problem.fresh(f"{name}_range") for name in domains}
    for name, domain in domains.items():
        own = (label for label, fact in problem.hypotheses.items() if fact.text == domain.claim)
        if stated := next(own, None):
            ranges[name] = stated
        else:
            lines.append(f"have {ranges[name]} : {domain.claim} := {domain.proof}")
    for label, fact in tested.items():
        if fact.operator == "∀":
            bound = fact.operands[0].name
            lines.append(
                f"replace {label} := fun {bound} (_ : {bound} < {INSTANCES}) => {label} {bound}"
            )
    others = (h for h, fact in problem.hypotheses.items() if not fact.symbols.isdisjoint(domains))
    if unused := [label for label in others if label not in (*tested, *ranges.values())]:
        lines.append(f"clear {' '.join(unused)}")
    for name in reversed(list(domains)):
        labels = [label for label in due[name] if label != ranges[name]]
        # Lean reverts in the order of the context, where the range may not come first.
        lines.append(f"revert {' '.join(labels)}; " * bool(labels) + f"revert {name}")
    # Lean's default limits are too low for a long statement, and for a long range.
    length = len(conclusion) + sum(len(fact.text) + 3 for fact in tested.values())
    options = ["synthInstance.maxSize 2000"] * (length + 12 * len(domains) > 80)
    options += ["maxRecDepth 200000"] * (sum(len(d.values) for d in domains.values()) > 100)
    return [*lines, *(f"set_option {option} in" for option in options), DECIDE]


def _assuming(problem: Problem, label: str, fact: PrintedTerm) -> Problem:
    return replace(problem, hypotheses={**problem.hypotheses, label: fact})


def _exhaustion(problem: Problem, domains: dict[str, _Domain], limit: int) -> list[str] | None:
    """Check the target wherever the hypotheses hold. With too many points, filter each range."""
    target, lines = problem.target, list[str]()
    for name in [*sorted(domains, key=lambda name: len(domains[name].values)), None]:
        ordered = dict(sorted(domains.items(), key=lambda item: len(item[1].values)))
        with suppress(NoValueError):
            points = _survivors(problem, ordered, min(limit, 2 * FEW_POINTS) if name else limit)
            if not points and target is not _FALSE:
                return [*lines, "exfalso", *_decision(problem, ordered, "")]
            if not (is_computable(target) and all(value(target, point) for point in points)):
                return None
            return [*lines, *_decision(problem, ordered, target.text)]
        if not name or len(domains) == 1:
            continue
        with suppress(NoValueError):
            alone = {name: domains[name]}
            values = [point[name] for point in _survivors(problem, alone, limit)]
            if 0 < len(values) <= min(64, len(alone[name].values) // 3):
                label, claim = problem.fresh(f"{name}_mem"), f"{name} ∈ {values}"
                proof = "\n".join(_decision(problem, alone, claim))
                lines.append(f"have {label} : {claim} := by\n  {hanging(proof, 2)}")
                listed = (PrintedTerm((name,), "", problem.variables[name]), f" ∈ {values}")
                problem = _assuming(problem, label, PrintedTerm(listed, "Membership.mem", "Prop"))
                domains[name] = _Domain(values, claim, label)
                limit -= len(alone[name].values)
    return None


def _divisors(problem: Problem) -> Iterator[tuple[PrintedTerm, PrintedTerm, str]]:
    """Yield (divisor, multiple, proof) from equations about a product, a gcd or an lcm."""
    for label, fact in problem.facts.items():
        for side, total in (fact.operands, fact.operands[::-1]) if fact.operator == "=" else ():
            written = " ".join(operand.argument for operand in side.operands)
            rule = label if side is fact.operands[0] else f"← {label}"
            for part, which in zip(side.operands, ("left", "right"), strict=False):
                if side.head == "Nat.lcm":
                    yield part, total, f"by simpa only [{rule}] using Nat.dvd_lcm_{which} {written}"
                if side.head == "Nat.gcd":
                    yield total, part, f"by simpa only [{rule}] using Nat.gcd_dvd_{which} {written}"
            factors = _factors(side)
            for i, factor in enumerate(factors if len(factors) > 1 and constant(total) else ()):
                rest = " * ".join(other.within(71) for other in factors[:i] + factors[i + 1 :])
                yield factor, total, f"⟨{rest}, by grind⟩"


def _factors(term: PrintedTerm) -> list[PrintedTerm]:
    return [f for part in term.operands for f in _factors(part)] if term.operator == "*" else [term]


def _stated(problem: Problem, bounds: Sequence[Bound]) -> tuple[Problem, list[str]]:
    """The lines that prove the bounds, and the problem that has them as hypotheses."""
    lines, labels = [], dict[tuple[str, bool], str]()
    for bound in bounds:
        end = bound.name, bound.is_upper
        keyword = "replace" if end in labels else "have"
        label = labels.setdefault(end, problem.fresh(bound.name + ("_ge", "_le")[bound.is_upper]))
        first, *rest = bound.refutation
        proof = "\n  ".join(["by", "false_or_by_contra", first, *rest])
        if rest == ["omega"] and first.startswith(direct := f"have : {bound.claim.text} := "):
            proof = first.removeprefix(direct)
        lines.append(f"{keyword} {label} : {bound.claim.text} := {proof}")
        problem = _assuming(problem, label, bound.claim)
    return problem, lines


def _by_cases(problem: Problem, name: str, values: range) -> Iterator[list[str]]:
    """Give one variable each of its values, for the tactics that are linear in the others."""
    cases = " ∨ ".join(f"{name} = {number}" for number in values)
    # `omega` is slow to prove a long disjunction.
    domain = {name: _interval(problem, name, values[0], values[-1])}
    proof = "\n".join(_decision(problem, domain, cases)) if len(values) > 16 else "omega"
    split = f"obtain {' | '.join(['rfl'] * len(values))} : {cases} := by\n  {hanging(proof, 2)}"
    for closer in ("omega", "grind"):
        if problem.has_mathlib:
            ends = [f"{values[0]} ≤ {name}", f"{name} ≤ {values[-1]}"]
            ends = ends[1:] if (problem.variables[name], values[0]) == ("Nat", 0) else ends
            stated = {fact.text for fact in problem.hypotheses.values()}
            known = [f"have : {end} := by omega" for end in ends if end not in stated]
            yield [*known, f"interval_cases {name} <;> {closer}"]
        else:
            yield [split, f"all_goals {closer}"]


def _charge(problem: Problem, facts: Mapping[str, PrintedTerm]) -> None:
    problem.evaluating(facts.values(), _SHAVING)


def _checked(posed: Problem, box: Box, bounds: Sequence[Bound], limit: int) -> list[str] | None:
    problem, lines = _stated(posed, bounds)
    if any(low > high for low, high in box.values()):
        return [*lines, "omega"]
    domains = {name: _interval(problem, name, r[0], r[-1]) for name, r in _ranges(box).items()}
    proof = _exhaustion(problem, domains, limit) if domains else None
    return proof and [*lines, *proof]


def _ranges(box: Box) -> dict[str, range]:
    return {n: range(int(a), int(b) + 1) for n, (a, b) in box.items() if b - a < MAX_POINTS}


def _search(problem: Problem, box: Box, limit: int, splits: int) -> Iterator[list[str]]:
    facts = {proof: fact for proof, fact in problem.facts.items() if is_computable(fact)}
    stages = list(narrowings(facts, box, problem.variables, partial(_charge, problem)))
    # The fewer bounds it states, the shorter the proof.
    for place, (box, bounds) in enumerate(stages, 1):
        if proof := _checked(problem, box, bounds, limit if place == len(stages) else FEW_POINTS):
            yield proof
            return
    (problem, lines), ranges = _stated(problem, bounds), _ranges(box)
    if limit < MAX_POINTS:
        return
    unsigned = [name for name, (low, high) in box.items() if low < 0 < high and name not in ranges]
    name = min(ranges, key=lambda name: len(ranges[name]), default="")
    if name and len(box) > 1 and len(ranges[name]) <= MAX_CASES:
        yield from ([*lines, *cases] for cases in _by_cases(problem, name, ranges[name]))
    elif unsigned and splits:
        name, (low, high), label = unsigned[0], box[unsigned[0]], problem.fresh("sign")
        lines.append(f"rcases Int.lt_or_le {name} 0 with {label} | {label}")
        variable, zero = PrintedTerm((name,), "", "Int"), PrintedTerm.number(0, "Int")
        signs = PrintedTerm.infix(variable, "<", zero), PrintedTerm.infix(zero, "≤", variable)
        for half, sign in zip(((low, -1), (0, high)), signs, strict=True):
            signed = _assuming(problem, label, sign)
            if not (found := list(_search(signed, {**box, name: half}, limit, splits - 1))):
                return
            lines.append(bullet("\n".join(found[-1])))
        yield lines


def _denied(problem: Problem) -> tuple[Problem, list[str]]:
    """The problem by contradiction. The negated conclusion often bounds a variable."""
    if problem.target.head == "False":
        return replace(problem, target=_FALSE), []
    label = problem.fresh("contra")
    denied = replace(_assuming(problem, label, problem.target.negated()), target=_FALSE)
    opening = (
        "by_contra {}" if problem.has_mathlib else "refine Classical.byContradiction fun {} => ?_"
    )
    return denied, [opening.format(label)]


def _with_divisors(problem: Problem) -> tuple[Problem, list[str]]:
    lines = []
    for divisor, multiple, proof in list(_divisors(problem)):
        if (fact := PrintedTerm.infix(divisor, "∣", multiple)).symbols:
            label = problem.fresh("dvd")
            problem = _assuming(problem, label, fact)
            lines.append(f"have {label} : {fact.text} := {proof}")
    return problem, lines


def by_enumeration(problem: Problem) -> Iterator[str]:
    """Try the shorter forms first: with few points, and with no proof by contradiction."""
    used = {name for term in (*problem.facts.values(), problem.target) for name in term.symbols}
    box = {
        name: (0 if kind == "Nat" else -math.inf, math.inf)
        for name, kind in problem.variables.items()
        if name in used
    }
    denied, denial = _denied(problem)
    divided, division = _with_divisors(denied)
    ways = [(problem, list[str](), FEW_POINTS)] if denial else []
    ways += [(denied, denial, FEW_POINTS), (divided, [*denial, *division], MAX_POINTS)]
    for posed, opening, limit in ways if box else ():
        if found := list(_search(posed, box, limit, MAX_SIGN_SPLITS)):
            yield from ("\n".join([*opening, *lines]) for lines in found)
            return
