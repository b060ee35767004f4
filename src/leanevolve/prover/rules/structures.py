"""Identities in groups, rings and lattices."""

import itertools
from collections.abc import Iterator

from leanevolve.prover.group_words import Relation, chain, word_of
from leanevolve.prover.invariants.loop_description import ORDER
from leanevolve.prover.printed_term import PrintedTerm
from leanevolve.prover.rules.context import CONTINUA, facts, laws
from leanevolve.prover.rules.rule import Rule, Site

_MOST_RELATIONS = 12
_WORK_PER_RELATION = 0.02
# Whitman's conditions, which decide what holds in every lattice.
_WHITMAN = "inf_le_of_left_le, inf_le_of_right_le, le_sup_of_le_left, le_sup_of_le_right"


def _in_group(site: Site) -> bool:
    return site.head == "Eq" and site.mentions("Group.toDivInvMonoid")


def _normaliser(site: Site) -> str:
    if site.has("group"):
        return "group"
    return f"simp [mul_assoc{', pow_succ' * site.mentions('HPow.hPow')}]"


def _relations(site: Site, kind: str) -> Iterator[Relation]:
    """The equations in the group, with its laws taken at the variables and their products."""

    def is_relation(term: PrintedTerm) -> bool:
        return term.operator == "=" and term.operands[0].type == kind

    yield from (Relation.of(proof, t, {}) for proof, t in facts(site).items() if is_relation(t))
    elements = [PrintedTerm((v.name,), "", kind) for v in site.view.variables if v.text == kind]
    products = [PrintedTerm.infix(a, "*", b) for a, b in itertools.permutations(elements, 2)]
    for law in laws(site):
        if is_relation(law.conclusion) and all(p.type == kind for p in law.parameters):
            points = elements + products * (len(law.parameters) == 1)
            for chosen in itertools.product(points, repeat=len(law.parameters)):
                bound = {v.text: point for v, point in zip(law.parameters, chosen, strict=True)}
                yield Relation.of(law.at([p.text for p in chosen], ""), law.conclusion, bound)


def _calculation(site: Site) -> Iterator[str]:
    (left, right), normalise = site.statements[-1].operands, _normaliser(site)
    found = (r for r in _relations(site, left.type) if r.words[0] != r.words[1])
    relations = list(itertools.islice(found, _MOST_RELATIONS))
    site.search.meter.work += _WORK_PER_RELATION * len(relations)
    if (steps := chain(word_of(left), word_of(right), relations)) is None:
        return
    lines, last = [f"calc {left.text}"], left.text
    for step in steps:
        old, new = step.text(step.old), step.text(step.new)
        lines += [f"  _ = {old} := by {normalise}"] * (old != last)
        lines.append(f"  _ = {(last := new)} := by rw [{step.proof}]")
    lines += [f"  _ = {right.text} := by {normalise}"] * (right.text != last)
    yield "\n".join(lines) if steps else normalise


def _is_abstract(site: Site) -> bool:
    return not site.mentions(*CONTINUA, "Int", "instAddNat", "instMulNat")


def _in_lattice(site: Site) -> bool:
    is_lattice = site.mentions("SemilatticeSup.toMax", "SemilatticeInf.toMin")
    return is_lattice and site.head in (*ORDER, "Eq") and _is_abstract(site)


def _whitman(site: Site) -> Iterator[str]:
    start = "apply le_antisymm <;> " * (site.head == "Eq")
    yield f"{start}simp (maxDischargeDepth := 4) [*, {_WHITMAN}]"


def _normalising(tactic: str, operation: str) -> Rule:
    def when(site: Site) -> bool:
        is_fit = site.head == "Eq" and operation in site.view.target.constants
        return is_fit and site.has(tactic) and _is_abstract(site)

    return Rule(tactic, tactic, when, 0.1)


RULES = (
    Rule("group", _calculation, _in_group, heartbeats=2000),
    _normalising("abel", "HAdd.hAdd"),
    _normalising("noncomm_ring", "Distrib.toMul"),
    Rule("order", "order", lambda s: s.has("order") and _in_lattice(s)),
    Rule("lattice", _whitman, _in_lattice, 0.1),
)
