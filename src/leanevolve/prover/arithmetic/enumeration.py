"""Goals whose variables have finitely many values: bound them, then check every case."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from leanevolve.prover.arithmetic.bounds import Box, narrow
from leanevolve.prover.arithmetic.terms import (
    INSTANCES,
    ArithmeticGoal,
    NoValueError,
    Term,
    numeral,
)
from leanevolve.syntax.edits import bullet

# The kernel checks a few thousand points a second; a case closed by a tactic costs far more.
MAX_POINTS = 25_000
FEW_POINTS = 1_500
MAX_CASES = 100
MAX_SIGN_SPLITS = 2
DECIDE = "decide +kernel"


@dataclass(frozen=True)
class _Domain:
    values: Sequence[int]
    # The binder's condition, such as `≤ 9` in `∀ x ≤ 9`, and a proof that the variable meets it.
    binder: str
    proof: str


def _interval_domain(name: str, kind: str, low: int, high: int) -> _Domain:
    values = range(low, high + 1)
    if kind == "Int":
        binder = f"∈ (List.range {len(values)}).map fun k : Nat => {low} + (k : Int)"
        witness = f"({name} - {numeral(low)}).toNat"
        return _Domain(values, binder, f"(List.mem_map.2 ⟨{witness}, by simp; omega, by omega⟩)")
    # The kernel takes quadratic time over `∀ x ≤ n`.
    if high > 32 or low > 1:
        binder = f"∈ List.range' {low} {len(values)}"
        return _Domain(values, binder, "(List.mem_range'_1.2 (by omega))")
    return _Domain(range(high + 1), f"≤ {high}", "(by omega)")


def _holds(fact: Term, known: Mapping[str, int]) -> bool:
    if fact.head != "∀":
        return bool(fact.value(known))
    return all(_holds(fact.args[1], {**known, fact.args[0].head: n}) for n in range(INSTANCES))


def _is_checkable(fact: Term) -> bool:
    if fact.head == "∀":
        return fact.args[0].type == "Nat" and fact.args[1].computable
    return fact.computable


def _check(
    domains: Mapping[str, _Domain], facts: Mapping[str, Term], conclusion: str = "False"
) -> str:
    """Prove the conclusion by `decide`, testing each hypothesis once its variables are bound."""
    statement, arguments = "", []
    for name, domain in domains.items():
        statement += f"∀ {name} {domain.binder}, "
        arguments += [name, domain.proof]
        for label, fact in _due(domains, facts, name).items():
            if fact.head == "∀":
                statement += f"(∀ {fact.args[0]} < {INSTANCES}, {fact.args[1]}) → "
                arguments.append(f"(fun {fact.args[0]} _ => {label} {fact.args[0]})")
            else:
                statement += f"{fact.show(26)} → "
                arguments.append(label)
    # Lean's default limits are too low for a long statement, and for a long range.
    options = ["synthInstance.maxSize 2000"] * (len(statement + conclusion) > 80)
    options += ["maxRecDepth 200000"] * (sum(len(d.values) for d in domains.values()) > 100)
    lines = [*(f"set_option {option} in" for option in options), DECIDE]
    proof = _indented("\n".join(lines))
    return f"have cases : {statement}{conclusion} := by\n{proof}\nexact cases {' '.join(arguments)}"


def _due(order: Mapping[str, _Domain], facts: Mapping[str, Term], name: str) -> dict[str, Term]:
    """The hypotheses whose last variable in `order` is `name`, unquantified ones first."""
    position = list(order).index
    due = [
        (label, fact)
        for label, fact in facts.items()
        if fact.variables and fact.variables <= order.keys()
        if max(fact.variables, key=position) == name
    ]
    return dict(sorted(due, key=lambda item: item[1].head == "∀"))


def _survivors(
    domains: Mapping[str, _Domain], facts: Mapping[str, Term], limit: int
) -> list[dict[str, int]]:
    points: list[dict[str, int]] = [{}]
    for name, domain in domains.items():
        if (limit := limit - len(points) * len(domain.values)) < 0:
            raise NoValueError
        due = _due(domains, facts, name).values()
        extended = ({**point, name: value} for point in points for value in domain.values)
        points = [point for point in extended if all(_holds(fact, point) for fact in due)]
    return points


def _exhaustion(problem: ArithmeticGoal, domains: dict[str, _Domain], limit: int) -> str | None:
    """Prove that no point satisfies the hypotheses. With too many, filter each range first."""
    facts = {label: fact for label, fact in problem.facts.items() if _is_checkable(fact)}
    lines: list[str] = []
    for name in [*sorted(domains, key=lambda name: len(domains[name].values)), None]:
        ordered = dict(sorted(domains.items(), key=lambda item: len(item[1].values)))
        with suppress(NoValueError):
            if _survivors(ordered, facts, min(limit, 2 * FEW_POINTS) if name else limit):
                return None
            return "\n".join([*lines, _check(ordered, facts)])
        if not name or len(domains) == 1:
            continue
        with suppress(NoValueError):
            alone = {name: domains[name]}
            values = [point[name] for point in _survivors(alone, facts, limit)]
            if 0 < len(values) <= min(64, len(alone[name].values) // 3):
                label = problem.fresh(f"{name}_mem")
                proof = _indented(_check(alone, facts, f"{name} ∈ {values}"))
                lines.append(f"have {label} : {name} ∈ {values} := by\n{proof}")
                typed = values if problem.variables[name] == "Nat" else f"({values} : List Int)"
                domains[name] = _Domain(values, f"∈ {typed}", label)
                limit -= len(alone[name].values)
    return None


def _indented(text: str) -> str:
    return "  " + text.replace("\n", "\n  ")


def _divisors(problem: ArithmeticGoal) -> Iterator[tuple[Term, Term, str]]:
    """Yield (divisor, multiple, proof) from equations about a product, a gcd or an lcm."""
    for label, fact in problem.facts.items():
        for side, total in (fact.args, fact.args[::-1]) if fact.head == "=" else ():
            written = " ".join(arg.show(100) for arg in side.args)
            rule = label if side == fact.args[0] else f"← {label}"
            for arg, which in zip(side.args, ("left", "right"), strict=False):
                if side.head == "@Nat.lcm":
                    yield arg, total, f"by simpa only [{rule}] using Nat.dvd_lcm_{which} {written}"
                if side.head == "@Nat.gcd":
                    yield total, arg, f"by simpa only [{rule}] using Nat.gcd_dvd_{which} {written}"
            factors = _factors(side)
            for i, factor in enumerate(factors if len(factors) > 1 and total.constant else ()):
                rest = " * ".join(other.show(71) for other in factors[:i] + factors[i + 1 :])
                yield factor, total, f"⟨{rest}, by grind⟩"


def _factors(term: Term) -> list[Term]:
    return [factor for arg in term.args for factor in _factors(arg)] if term.head == "*" else [term]


def _search(
    problem: ArithmeticGoal, box: Box, limit: int, splits: int = MAX_SIGN_SPLITS
) -> str | None:
    box, lines = narrow([fact for fact in problem.facts.values() if fact.computable], box)
    if any(low > high for low, high in box.values()):
        return "\n".join([*lines, "omega"])
    domains = {
        name: _interval_domain(name, problem.variables[name], int(low), int(high))
        for name, (low, high) in box.items()
        if high - low < MAX_POINTS
    }
    if domains and (proof := _exhaustion(problem, dict(domains), limit)):
        return "\n".join([*lines, proof])
    if limit < MAX_POINTS:
        return None
    unsigned = [name for name, (low, high) in box.items() if low < 0 < high and name not in domains]
    name = min(domains, key=lambda name: box[name][1] - box[name][0], default="")
    if name and len(box) > 1 and box[name][1] - box[name][0] < MAX_CASES:
        values = range(int(box[name][0]), int(box[name][1]) + 1)
        cases = " ∨ ".join(f"{name} = {value}" for value in values)
        # `omega` is slow to prove a long disjunction.
        proof = _check({name: domains[name]}, {}, cases) if len(values) > 16 else "omega"
        lines.append(f"obtain {' | '.join(['rfl'] * len(values))} : {cases} := by")
        lines.append(_indented(proof))
        return "\n".join([*lines, "all_goals first | omega | grind"])
    if unsigned and splits:
        name, (low, high) = unsigned[0], box[unsigned[0]]
        lines.append(f"rcases Int.lt_or_le {name} 0 with _ | _")
        for half in ((low, -1), (0, high)):
            if not (proof := _search(problem, {**box, name: half}, limit, splits - 1)):
                return None
            lines.append(bullet(proof))
        return "\n".join(lines)
    return None


def by_enumeration(problem: ArithmeticGoal) -> Iterator[str]:
    """Prove by contradiction over finite ranges. The negated conclusion often bounds a variable."""
    facts, lines = dict(problem.facts), []
    if problem.target.head != "@False":
        denial = problem.fresh("contrary")
        facts[denial] = Term("¬", "Prop", (problem.target,))
        lines.append(f"refine Classical.byContradiction fun {denial} => ?_")
    used = frozenset[str]().union(*(fact.variables for fact in facts.values()))
    box = {
        name: (0 if kind == "Nat" else -math.inf, math.inf)
        for name, kind in problem.variables.items()
        if name in used
    }
    if not (found := _search(replace(problem, facts=facts), box, FEW_POINTS)):
        for divisor, multiple, proof in _divisors(problem):
            if (fact := Term("∣", "Prop", (divisor, multiple))).variables:
                facts[label := problem.fresh(f"divides{len(lines)}")] = fact
                lines.append(f"have {label} : {fact} := {proof}")
        found = _search(replace(problem, facts=facts), box, MAX_POINTS)
    if found:
        yield "\n".join([*lines, found])
