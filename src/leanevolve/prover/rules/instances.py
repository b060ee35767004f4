"""Using the hypotheses that hold for all values: definitions, equations and `∀ ε > 0, ∃ …`."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress

from leanevolve.prover.arithmetic.evaluation import INTEGERS, NoValueError
from leanevolve.prover.laws import (
    Law,
    Linearisation,
    is_arithmetic,
    is_call,
    matches,
    needed_instances,
)
from leanevolve.prover.printed_term import PrintedTerm, enclosed, fresh, words
from leanevolve.prover.rules.context import (
    DECISIVE,
    facts,
    hypotheses,
    in_sight,
    is_mathematics,
    is_numeric,
    laws,
    new_names,
)
from leanevolve.prover.rules.rule import Option, Rule, Site
from leanevolve.prover.rules.witnesses import solutions, thresholds
from leanevolve.prover.valuation import FIELDS

_MOST_INSTANCES = 8
_MOST_CHOICES = 2


def _has_laws(site: Site) -> bool:
    return any(entry.head == "∀" for entry in site.view.hypotheses) and is_mathematics(site)


def _defines(law: Law) -> str:
    """The function that it gives a formula for, perhaps under conditions."""
    if law.conclusion.operator != "=" or not law.variables:
        return ""
    call, formula = law.conclusion.operands
    is_general = sorted(c.text for c in call.children) == sorted(v.text for v in law.variables)
    return call.name if is_general and call.name not in words(formula.text) else ""


def _substituted(site: Site) -> Iterator[str]:
    defining = [law for law in laws(site) if _defines(law)]
    formulas = {law.name.removeprefix("@"): _defines(law) for law in defining}
    tactic = "simp only"
    if any(law.conditions for law in defining):
        tactic = "norm_num" if site.has("norm_num") else "simp"
    users = [
        shape.name or "⊢"
        for shape in (*site.view.hypotheses, site.view.target)
        if shape.name not in formulas and words(shape.text) & {*formulas.values()}
    ]
    if users:
        yield f"{tactic} [{', '.join(formulas)}]" + f" at {' '.join(users)}" * (users != ["⊢"])


def _is_definition(law: Law) -> bool:
    return bool(_defines(law)) and not law.conditions


def _stated(instances: Sequence[str]) -> str:
    return "\n".join(f"have := {instance}" for instance in instances)


def _solved(site: Site) -> Iterator[str | Option]:
    """The instances of equations that determine the target."""
    equations = [
        law for law in laws(site) if law.conclusion.operator == "=" and not _is_definition(law)
    ]
    targets = site.statements[-1].conjuncts()
    if not equations or any(target.operator not in ("=", "≤", "<") for target in targets):
        return
    forms = Linearisation([entry.name for entry in site.view.variables])
    known = [fact for fact in facts(site).values() if fact.operator == "="]
    proof, needed = "(by norm_num)" if site.has("norm_num") else "(by grind)", []
    with suppress(NoValueError):
        needed = needed_instances(
            forms, [e for e in equations if len(e.variables) < 4], known, targets, proof
        )
    site.search.meter.work += forms.evaluator.work
    if needed:
        yield Option(f"{_stated(needed)}\n{site.tactics.grind()}", weight=0)
        if site.has("norm_num"):
            yield Option(f"{_stated(needed)}\nnorm_num at *", delay=0.3)


def _progression(site: Site) -> Iterator[str]:
    """The closed form of a sequence whose recurrence makes its differences constant."""
    for law in laws(site):
        names = {call.name for call in law.calls}
        if [v.type for v in law.parameters] != ["Nat"] or law.conclusion.operator != "=":
            continue
        if len(names) == 1 and law.calls[0].type != "Nat" and is_arithmetic(law):
            u, (c, d) = names.pop(), (fresh(stem, site.view.names) for stem in "cd")
            n, ih = fresh("n", {u}), fresh("ih", site.view.names)
            yield (
                f"obtain ⟨{c}, {d}, {fresh(f'h{u}', site.view.names)}⟩ : "
                f"∃ {c} {d}, ∀ {n} : ℕ, {u} {n} = {c} + {n} * {d} := by\n"
                f"  refine ⟨{u} 0, {u} 1 - {u} 0, fun {n} ↦ ?_⟩\n"
                f"  induction {n} using Nat.twoStepInduction with\n"
                f"  | zero => simp\n  | one => simp\n  | more {n} {ih} {ih}' =>\n"
                f"    push_cast at {ih}' ⊢\n"
                f"    linarith [{law.name} {n}, {law.name} ({n} + 1)]\nclear {law.name}"
            )


def _matching(site: Site) -> Iterator[str]:
    """The instances at the calls in sight, for the tactics that do not instantiate."""
    calls = [term for term in in_sight(site) if is_call(term)]
    found = [
        law.at(points, "(by grind)", is_whole=False)
        for law in laws(site)
        if law.variables and not (_is_definition(law) or law.conclusion.head == "Exists")
        for points in itertools.islice(matches(law, calls), _MOST_INSTANCES)
        # A law that compares two points says nothing of one.
        if not law.conditions or len(set(points)) == len(points)
    ]
    if found:
        yield _stated(found[:_MOST_INSTANCES])


def _at_likely_points(site: Site) -> Iterator[Option]:
    """Every law at one point: beyond the thresholds of the laws, or at a small number."""
    single = [
        law
        for law in laws(site)
        if len(law.variables) == 1 and not _is_definition(law) and not _is_for_small(law)
    ]
    for kind in dict.fromkeys(law.variables[0].type for law in single):
        variables = [v.name for v in reversed(site.view.variables) if v.text == kind]
        numbers = ["0", "1"] * (kind in (*FIELDS, *INTEGERS))
        is_located = any(is_call(t) and t.children[0].type == kind for t in in_sight(site))
        beyond = [] if is_located else list(thresholds(site, kind))
        for point in list(dict.fromkeys(beyond or [*variables[:2], *numbers]))[:3]:
            chosen = (law for law in single if law.variables[0].type == kind)
            stated = _stated([law.at([point], "(by grind)", is_whole=False) for law in chosen])
            yield Option(f"{stated}\n{site.tactics.grind()}", 0 if beyond else 1)


def _contraposed(site: Site) -> Iterator[str]:
    """A law about numbers alone becomes a search for the number at which it would fail."""
    for name, statement in hypotheses(site).items():
        law = Law.of(name, statement)
        kinds = {variable.type for variable in law.variables}
        is_plain = (
            kinds and kinds <= {*FIELDS, *INTEGERS} and not any(map(is_call, statement.walk()))
        )
        is_bound = law.conclusion.operator in ("≤", "<", "≠", "¬", "∣")
        if is_plain and is_bound and not _is_for_small(law):
            yield f"contrapose! {name}"


def _is_for_small(law: Law) -> bool:
    """Whether it starts with `∀ ε > 0`."""
    if len(law.parameters) < 2 or law.parameters[0].type not in FIELDS:
        return False
    size, condition = law.parameters[:2]
    return condition.operator == "<" and [t.text for t in condition.operands] == ["0", size.text]


def _used(site: Site, chosen: Sequence[Law], point: str, proof: str) -> str:
    """Lines that apply the laws at a point, and name what they say exists."""
    lines, taken = [], set[str]()

    def named(stem: str) -> str:
        taken.add(name := next(name for name in new_names(site, stem) if name not in taken))
        return name

    for law in chosen:
        body, pattern, stem = law.conclusion, [], ""
        while body.operator in ("∃", "∧") and len(body.operands) == 2:
            is_witness = body.operator == "∃"
            pattern.append(named(body.operands[0].text if is_witness else f"h{stem}"))
            stem, body = body.operands[0].text if is_witness else stem, body.operands[1]
        instance = law.at([point], proof)
        if law.conclusion.operator == "∃":
            lines.append(f"obtain ⟨{', '.join([*pattern, named(f'h{stem}')])}⟩ := {instance}")
        else:
            lines.append(f"have := {instance}")
    return "\n".join(lines)


def _gap(term: PrintedTerm, is_denied: bool) -> tuple[str, str] | None:
    """A positive number that a comparison gives, and the tactic that shows it to be so."""
    if len(term.operands) != 2 or term.operands[0].type not in FIELDS:
        return None
    low, high = term.operands[::-1] if is_denied else term.operands
    size = high if low.numeral == 0 else PrintedTerm.infix(high, "-", low)
    if term.operator == ("≤" if is_denied else "<"):
        return size.within(70), "positivity" if size is high else "linarith"
    if term.operator != ("=" if is_denied else "≠"):
        return None
    left, right = term.operands
    size = left if right.numeral == 0 else PrintedTerm.infix(left, "-", right)
    return f"|{size.text}|", "positivity" if is_denied else "simp [sub_eq_zero, *]"


def _epsilons(site: Site) -> Iterator[Option]:
    small = [law for law in laws(site) if _is_for_small(law) and len(law.variables) == 1]
    if not small:
        return
    target, start = site.statements[-1], ""
    gaps = [gap for fact in reversed(facts(site).values()) if (gap := _gap(fact, False))][:1]
    if denied := _gap(target, True):
        gaps, start = [denied], f"by_contra! {(name := next(new_names(site, 'hne')))}\n"
        start += f"have := sub_ne_zero.2 {name}\n" * (
            target.operator == "=" and target.operands[1].numeral != 0
        )
    terms = [part for term in (target, *(law.conclusion for law in small)) for part in term.walk()]
    factors = [factor for term in terms if term.operator == "*" for factor in term.operands]
    scale = int(max((factor.numeral or 1 for factor in factors), default=1))
    divisors = [str(scale * len(small)), str(2 * scale * len(small))][:: -1 if start else 1]
    variables = {entry.name for entry in site.view.variables}
    divisors[:0] = [f"(|{factor.text}| + 1)" for factor in factors if factor.text in variables][:1]
    points = [(f"{size} / {n}".removesuffix(" / 1"), by) for size, by in gaps for n in divisors]
    for rank, (point, by) in enumerate([*points, ("1", "norm_num")]):
        yield Option(start + _used(site, small, point, f"(by {by})"), rank * 0.4, 1 / (1 + rank))


def _choices(site: Site) -> Iterator[Rule]:
    """Apply `∀ y, ∃ x, …` where the `x` would solve something."""
    for law in laws(site):
        if law.conclusion.operator != "∃" or len(law.variables) != 1 or _is_for_small(law):
            continue
        kind, heads = law.variables[0].type, {t.name for t in law.conclusion.walk() if is_call(t)}
        solved = [value for atom, value in solutions(site) if atom.name in heads]
        points = [value.text for value in solved if value.type == kind]
        points += [v.name for v in reversed(site.view.variables) if v.text == kind]
        points += [*thresholds(site, kind), *(t.text for t in in_sight(site) if t.type == kind)]
        for rank, point in enumerate(list(dict.fromkeys(points))[:3]):
            if not site.count(mark := f"choice {law.name} {enclosed(point)}"):
                script = _used(site, [law], point, "(by grind)")
                yield Rule("choice", script, wait=rank * 0.3, share=4 / (1 + rank), mark=mark)


def _may_choose(site: Site) -> bool:
    made = sum(mark.startswith("choice") for mark in site.node.marks)
    offers = (entry for entry in site.view.hypotheses if entry.head == "∀")
    return made < _MOST_CHOICES and any("Exists" in entry.constants for entry in offers)


def _is_fresh(site: Site) -> bool:
    return _has_laws(site) and is_numeric(site) and not site.count("instance")


RULES = (
    Rule(
        "formula",
        _substituted,
        lambda s: _has_laws(s) and s.mentions("Eq") and s.count("formula") < 2,
        share=DECISIVE,
        mark="formula",
    ),
    Rule(
        "epsilon",
        _epsilons,
        lambda s: _has_laws(s) and s.has("linarith") and is_numeric(s) and not s.count("epsilon"),
        share=DECISIVE,
        mark="epsilon",
    ),
    Rule(
        "contrapose",
        _contraposed,
        lambda s: _is_fresh(s) and s.has("push") and s.head != "Exists",
        share=4,
        mark="instance",
    ),
    Rule("choice", _choices, lambda s: _may_choose(s) and is_mathematics(s)),
    Rule("needed instances", _solved, _is_fresh, share=4, heartbeats=3000, mark="instance"),
    Rule(
        "progression",
        _progression,
        lambda s: _has_laws(s) and s.has("linarith") and s.mentions("Nat") and is_numeric(s),
        wait=0.05,
        share=DECISIVE,
        heartbeats=2500,
    ),
    Rule(
        "instances in sight",
        _matching,
        lambda s: _is_fresh(s) and s.has("linarith") and s.head != "Exists",
        wait=0.1,
        share=2,
        mark="instance",
    ),
    Rule(
        "likely instances",
        _at_likely_points,
        lambda s: _is_fresh(s) and s.head != "Exists",
        heartbeats=2500,
    ),
)
