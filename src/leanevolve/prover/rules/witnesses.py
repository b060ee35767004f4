"""Witnesses for `∃`, from the terms in sight."""

import functools
import itertools
from collections.abc import Iterator
from contextlib import suppress

from leanevolve.prover.arithmetic.evaluation import INTEGERS, NoValueError
from leanevolve.prover.invariants.loop_description import NUMBERS
from leanevolve.prover.laws import Law
from leanevolve.prover.printed_term import INDEXING, PrintedTerm, enclosed, fresh
from leanevolve.prover.rules.context import (
    COMPARISONS,
    DECISIVE,
    facts,
    in_sight,
    is_mathematics,
    is_numeric,
    laws,
    new_names,
)
from leanevolve.prover.rules.rule import Option, Rule, Site
from leanevolve.prover.solving import isolated, quotient, tested
from leanevolve.prover.valuation import FIELDS, Evaluator, spelt


def _wants(site: Site, proof: bool) -> bool:
    return site.head == "Exists" and bool(site.view.inner and site.view.inner.is_proof) == proof


def solutions(site: Site) -> Iterator[tuple[PrintedTerm, PrintedTerm]]:
    """For each comparison under a binder, its one unknown part, and the value that balances it."""
    known = {entry.name for entry in site.view.locals}
    for term in (part for statement in reversed(site.statements) for part in statement.walk()):
        if term.operator in COMPARISONS and (found := isolated(term, known, _is_commutative(site))):
            yield found


def _is_commutative(site: Site) -> bool:
    return site.mentions(*INTEGERS, *FIELDS, "Complex", "Field.toSemifield")


def thresholds(site: Site, kind: str) -> Iterator[str]:
    """A value that is past every `N` of a law `∀ n ≥ N`, or within every `δ` of `… < δ`."""
    variables = {entry.name for entry in site.view.variables if entry.text == kind}
    conditions = [c for law in laws(site) for c in law.conditions if c.operator in ("≤", "<")]
    for side, join in enumerate(("max", "min")):
        names = dict.fromkeys(c.operands[side].text for c in conditions)
        if ends := [name for name in names if name in variables]:
            yield functools.reduce(lambda left, right: f"{join} {enclosed(left)} {right}", ends)


def _bounds(site: Site, wanted: PrintedTerm) -> Iterator[str]:
    """For `∃ c, ∀ x, f x + g x ≤ c`: the other side, with the bounds that laws give its calls."""
    ends = {
        call.name: end.text
        for law in laws(site)
        if law.conclusion.operator in ("≤", "<")
        for call, end in itertools.permutations(law.conclusion.operands)
        if call in law.calls and not end.variables & {v.text for v in law.variables}
    }
    for term in site.statements[-1].walk():
        for side, other in itertools.permutations(term.operands, 2):
            changes = {t.text: ends[t.name] for t in other.walk() if t.children and t.name in ends}
            if term.operator in ("≤", "<") and side.text == wanted.text and changes:
                yield other.replace(changes).text


def _equations(site: Site) -> list[PrintedTerm]:
    return [fact for fact in facts(site).values() if fact.operator == "="]


def _simplest(term: PrintedTerm) -> str:
    with suppress(NoValueError):
        return spelt(Evaluator().value(term, {})) if term.type in FIELDS else term.text
    return term.text


def _reasoned(site: Site) -> list[str]:
    """The witnesses that solve an equation of the target, or pass tests, or suit the laws."""
    target, known = site.statements[-1], {entry.name for entry in site.view.locals}
    if len(target.operands) != 2 or not is_mathematics(site):
        return []
    (wanted, body), kind = target.operands, target.operands[0].type
    balanced = [
        (term.operator, found[1])
        for term in body.walk()
        if term.operator in COMPARISONS
        if (found := isolated(term, known - {wanted.text}, _is_commutative(site)))
        if found[0].text == wanted.text
    ]
    solved = [_simplest(value) for relation, value in balanced if relation == "="]
    if kind in INTEGERS and body.operator == "=":
        solved = [*quotient(body, wanted, _equations(site)), *solved][:1]
    evaluator = Evaluator()
    with suppress(NoValueError):
        numbers = {v.name: v.text for v in site.view.variables if v.text in (*INTEGERS, *FIELDS)}
        models = evaluator.models(numbers, list(facts(site).values()))
        sighted = [term for term in in_sight(site) if term.type == kind]
        terms = [*(value for _, value in balanced), *sorted(sighted, key=lambda t: len(t.text))]
        for term in itertools.islice(tested(evaluator, models, wanted, body, terms), 2):
            solved.append(term)
    site.search.meter.work += evaluator.work
    return list(dict.fromkeys([*solved, *thresholds(site, kind), *_bounds(site, wanted)]))[:3]


def _holes(site: Site) -> str:
    """What is left to show of a witness. If it ends in `∀`, that is introduced in the same step."""
    *parts, last = site.statements[-1].operands[-1].conjuncts()
    law, proofs = Law.of("", last), new_names(site, "h")
    taken = {entry.name for entry in site.view.locals}
    names = [next(proofs) if p.type == "Prop" else fresh(p.text, taken) for p in law.parameters]
    if not names or law.name:
        return "?_"
    return ", ".join([*["?_"] * len(parts), f"fun {' '.join(names)} => ?_"])


def _by_reason(site: Site) -> Iterator[Option]:
    for rank, term in enumerate(_reasoned(site)):
        yield Option(f"refine ⟨{term}, {_holes(site)}⟩", rank * 0.4, 1 / (1 + rank))


def _cofactor(site: Site) -> Iterator[str]:
    """The witness that `Even`, `Odd` and `∣` hide, by dividing polynomials."""
    *divisor, number = site.statements[-1].operands
    k, two = PrintedTerm(("_k",), "", number.type), PrintedTerm.number(2, number.type)
    product = PrintedTerm.infix(divisor[0] if divisor else two, "*", k)
    if site.head == "Odd":
        product = PrintedTerm.infix(product, "+", PrintedTerm.number(1, number.type))
    for term in quotient(PrintedTerm.infix(number, "=", product), k, given := _equations(site)):
        yield f"exact ⟨{term}, by {'ring' if site.has('ring') and not given else 'grind'}⟩"


def _by_unification(site: Site) -> Iterator[str]:
    if len(operands := site.statements[-1].operands) == 2:
        for law in laws(site):
            if law.conclusion.head == operands[1].head and not law.conditions:
                yield f"exact ⟨_, {law.at(['_'] * len(law.variables), '')}⟩"


def _matched(pattern: PrintedTerm, term: PrintedTerm, name: str) -> Iterator[str]:
    """What stands in the term where the pattern has the variable."""
    if pattern.text == name:
        yield term.text
    elif (pattern.head, len(pattern.children)) == (term.head, len(term.children)):
        for pair in zip(pattern.children, term.children, strict=True):
            yield from _matched(*pair, name)


def _candidates(site: Site) -> list[str]:
    """The goal's terms of the right type, and values next to them."""
    view = site.view
    kind, known = view.inner.text if view.inner else "", {entry.name for entry in view.locals}
    parts = [part for statement in reversed(site.statements) for part in statement.walk()]
    sighted = [p for p in parts if p.type == kind and p.variables and p.variables <= known]
    indices = [p.children[1].text for p in parts if p.head in INDEXING and p.children[1] in sighted]
    terms = [*indices, *(v.name for v in reversed(view.variables) if v.text == kind)]
    for equation in (p for p in parts if p.head == "Eq" and len(p.children) == 2):
        for side, other in itertools.permutations(equation.children):
            solved = {"HMul.hMul": "/", "HAdd.hAdd": "-"}.get(other.head)
            given = [c for c in other.children if c.variables <= known]
            if side in sighted and not other.variables <= known:
                if solved and given:
                    terms.insert(0, f"{side.argument} {solved} {given[0].argument}")
                elif not other.children:
                    terms.insert(0, side.text)
            if side.variables <= known and side.children and other.children:
                terms[:0] = _matched(other, side, view.target.witness)
    terms += [part.text for part in sighted]
    if kind in NUMBERS:
        near = [f"{enclosed(term)} {step}" for term in terms[:2] for step in ("+ 1", "- 1")]
        terms = [*terms[:4], "0", *near, *terms[4:], "1"]
    return list(dict.fromkeys(terms))[:12]


def _finished(site: Site) -> Iterator[str]:
    grind = site.tactics.grind(site.tactics.grindable)
    return (f"refine ⟨{term}, ?_⟩\n{grind}" for term in _candidates(site)[:5])


def _chosen(site: Site) -> Iterator[Option]:
    for rank, term in enumerate(_candidates(site)):
        yield Option(f"refine ⟨{term}, ?_⟩", rank // 4 / 2, 1 / (1 + rank / 2))


def _wait(site: Site) -> float:
    """In mathematics, a term that is merely in sight is seldom the witness."""
    return 0.3 if is_numeric(site) else 0


RULES = (
    Rule("proof as witness", "refine ⟨by grind, ?_⟩", lambda s: _wants(s, True), share=4),
    Rule("witness by rfl", "exact ⟨_, rfl⟩", lambda s: _wants(s, False)),
    Rule(
        "cofactor", _cofactor, lambda s: s.head in ("Dvd.dvd", "Even", "Odd") and is_mathematics(s)
    ),
    Rule("witness by a law", _by_unification, lambda s: _wants(s, False) and is_mathematics(s)),
    Rule("reasoned witness", _by_reason, lambda s: _wants(s, False), share=DECISIVE, mark="part"),
    Rule("witness and grind", _finished, lambda s: _wants(s, False), _wait),
    Rule("witness", _chosen, lambda s: _wants(s, False), _wait, share=1.5, mark="part"),
)
