"""Goals whose variables have finitely many values: bound them, then check every case."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from leanevolve.graph.splice import bullet
from leanevolve.search.builtin.bounds import Box, narrow
from leanevolve.search.builtin.terms import INSTANCES, NoValueError, Problem, Term, numeral

# The kernel checks some ten thousand points a second; a case closed by a tactic costs far more.
MAX_POINTS = 30_000
MAX_CASES = 100
MAX_SIGN_SPLITS = 2
DECIDE = "decide +kernel"


@dataclass(frozen=True)
class _Domain:
    values: Sequence[int]
    # What follows the variable in `∀ x ≤ 9`, and the proof of that for the goal's variable.
    binder: str
    proof: str


def _interval_domain(name: str, kind: str, low: int, high: int) -> _Domain:
    values = range(low, high + 1)
    if kind == "Int":
        binder = f"∈ (List.range {len(values)}).map fun k : Nat => {low} + (k : Int)"
        witness = f"({name} - {numeral(low)}).toNat"
        return _Domain(values, binder, f"(List.mem_map.2 ⟨{witness}, by simp; omega, by omega⟩)")
    if low > len(values):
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
    """The proof of the conclusion by `decide`, with each hypothesis as early as it can stand."""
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
    return (
        f"have cases : {statement}{conclusion} := by\n"
        f"  set_option synthInstance.maxSize 2000 in {DECIDE}\n"
        f"exact cases {' '.join(arguments)}"
    )


def _due(order: Mapping[str, _Domain], facts: Mapping[str, Term], name: str) -> dict[str, Term]:
    """The hypotheses whose last variable this is, the cheap ones first."""
    position = list(order).index
    due = [
        (label, fact)
        for label, fact in facts.items()
        if fact.variables and fact.variables <= order.keys()
        if max(fact.variables, key=position) == name
    ]
    return dict(sorted(due, key=lambda item: item[1].head == "∀"))


def _survivors(domains: Mapping[str, _Domain], facts: Mapping[str, Term]) -> list[dict[str, int]]:
    points: list[dict[str, int]] = [{}]
    for name, domain in domains.items():
        if len(points) * len(domain.values) > MAX_POINTS:
            raise NoValueError
        due = _due(domains, facts, name).values()
        extended = ({**point, name: value} for point in points for value in domain.values)
        points = [point for point in extended if all(_holds(fact, point) for fact in due)]
    return points


def _exhaustion(problem: Problem, domains: dict[str, _Domain]) -> str | None:
    """Show that no point satisfies the hypotheses, after sieving each long range on its own."""
    facts = {label: fact for label, fact in problem.facts.items() if _is_checkable(fact)}
    lines = []
    try:
        for name, domain in domains.items():
            if len(domains) == 1 or not 100 < len(domain.values) <= MAX_POINTS:
                continue
            values = [point[name] for point in _survivors({name: domain}, facts)]
            if 0 < len(values) <= min(64, len(domain.values) // 4):
                proof = _check({name: domain}, facts, f"{name} ∈ {values}")
                label = problem.fresh(f"{name}_mem")
                lines.append(f"have {label} : {name} ∈ {values} := by\n{_indented(proof)}")
                typed = values if problem.variables[name] == "Nat" else f"({values} : List Int)"
                domains[name] = _Domain(values, f"∈ {typed}", label)
        ordered = dict(sorted(domains.items(), key=lambda item: len(item[1].values)))
        return None if _survivors(ordered, facts) else "\n".join([*lines, _check(ordered, facts)])
    except NoValueError:
        return None


def _indented(text: str) -> str:
    return "  " + text.replace("\n", "\n  ")


def _divisors(problem: Problem) -> Iterator[tuple[Term, str]]:
    """What divides a known product or least common multiple, with a proof."""
    for label, fact in problem.facts.items():
        for side, total in (fact.args, fact.args[::-1]) if fact.head == "=" else ():
            if not total.constant or side.type != "Nat":
                continue
            if side.head == "@Nat.lcm":
                for arg, which in zip(side.args, ("left", "right"), strict=True):
                    rule = f"Nat.dvd_trans (Nat.dvd_lcm_{which} {' '.join(a.show(100) for a in side.args)})"
                    yield Term("∣", "Prop", (arg, total)), f"{rule} (by rw [{label}]; decide)"
            factors = _factors(side)
            for i, factor in enumerate(factors if len(factors) > 1 else ()):
                rest = " * ".join(other.show(71) for other in factors[:i] + factors[i + 1 :])
                yield Term("∣", "Prop", (factor, total)), f"⟨{rest}, by grind⟩"


def _factors(term: Term) -> list[Term]:
    return [factor for arg in term.args for factor in _factors(arg)] if term.head == "*" else [term]


def _search(problem: Problem, box: Box, splits: int) -> str | None:
    box, lines = narrow([fact for fact in problem.facts.values() if fact.computable], box)
    if any(low > high for low, high in box.values()):
        return "\n".join([*lines, "omega"])
    domains = {
        name: _interval_domain(name, problem.variables[name], int(low), int(high))
        for name, (low, high) in box.items()
        if high - low < MAX_POINTS
    }
    if domains and (proof := _exhaustion(problem, dict(domains))):
        return "\n".join([*lines, proof])
    unsigned = [name for name, (low, high) in box.items() if low < 0 < high and name not in domains]
    name = min(domains, key=lambda name: box[name][1] - box[name][0], default="")
    if name and len(domains) < len(box) and box[name][1] - box[name][0] < MAX_CASES:
        values = range(int(box[name][0]), int(box[name][1]) + 1)
        cases = " ∨ ".join(f"{name} = {value}" for value in values)
        lines.append(f"obtain {' | '.join(['rfl'] * len(values))} : {cases} := by omega")
        return "\n".join([*lines, "all_goals first | omega | grind"])
    if unsigned and splits:
        name, (low, high) = unsigned[0], box[unsigned[0]]
        lines.append(f"rcases Int.lt_or_le {name} 0 with _ | _")
        for half in ((low, -1), (0, high)):
            if not (proof := _search(problem, {**box, name: half}, splits - 1)):
                return None
            lines.append(bullet(proof))
        return "\n".join(lines)
    return None


def by_enumeration(problem: Problem) -> Iterator[str]:
    """The denial of the conclusion counts as a hypothesis, since it often bounds a variable."""
    facts, lines = dict(problem.facts), []
    if problem.target.head != "@False":
        denial = problem.fresh("contrary")
        facts[denial] = Term("¬", "Prop", (problem.target,))
        lines.append(f"refine Classical.byContradiction fun {denial} => ?_")
    for index, (fact, proof) in enumerate(_divisors(problem), 1):
        if fact.variables:
            facts[label := problem.fresh(f"divides{index}")] = fact
            lines.append(f"have {label} : {fact} := {proof}")
    used = frozenset[str]().union(*(fact.variables for fact in facts.values()))
    box = {
        name: (0 if kind == "Nat" else -math.inf, math.inf)
        for name, kind in problem.variables.items()
        if name in used
    }
    if found := _search(replace(problem, facts=facts), box, MAX_SIGN_SPLITS):
        yield "\n".join([*lines, found])
