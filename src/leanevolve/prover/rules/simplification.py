"""Unfolding the user's definitions, and calls of `simp` that change what a goal speaks of."""

from collections.abc import Iterator
from dataclasses import replace

from leanevolve.prover.rules import induction, lemmas, logic, witnesses
from leanevolve.prover.rules.rule import Option, Rule, Site, Stage

_BY_INDEX = ["List.mem_iff_getElem", "Array.mem_iff_getElem", "List.pairwise_iff_getElem"]


def _simplified(site: Site) -> Iterator[Option]:
    tactics = site.tactics
    # Unfolding a recursive call once would spoil the conjectures about it.
    is_kept_whole = tactics.equations != tactics.plain and site.may_conjecture
    if is_kept_whole:
        yield Option(site.tactics.simp_all(tactics.plain))
    yield Option(site.tactics.simp_all(tactics.equations), weight=0.4 if is_kept_whole else 1)


def _by_index(site: Site) -> list[Option]:
    eager = any(name.startswith("GetElem") for name in site.view.constants)
    script = site.tactics.simp_all(_BY_INDEX)
    return [Option(script) if eager else Option(script, delay=1.2, weight=0.25)]


def _by_counting(site: Site) -> list[Option]:
    script = site.tactics.simp_all(["List.perm_iff_count", "List.count_cons"])
    return [Option(script, weight=8 if site.head == "List.Perm" else 1)]


def _by_bits(site: Site) -> list[str]:
    bits = [f"← {word}.toBitVec_inj" for word in logic.WORDS if site.mentions(word)]
    return [site.tactics.simp_all([*bits, "BitVec.eq_of_getElem_eq_iff"])]


def _folded(site: Site) -> Iterator[Rule]:
    """The rules for an open goal. The user's lemmas match only before unfolding."""
    is_studied = not site.is_unstudied and any(lemma.own for lemma in site.lemmas)
    simp = Rule("folded simp", site.tactics.simp(), share=4)
    rules = (simp, *logic.RULES, *witnesses.RULES, *induction.RULES)
    for rule in (*(lemmas.RULES if is_studied else ()), *rules):
        if Stage.OPEN in rule.stages and Stage.UNFOLD not in rule.stages and rule.when(site):
            late = replace(rule, wait=3 * rule.due(site) + 3, share=rule.share / 8)
            yield rule if is_studied else late


RULES = (
    Rule("unfold", lambda s: [s.tactics.unfolding], share=8, stages=[Stage.UNFOLD]),
    Rule("folded", _folded, wait=lambda s: 1.5 if s.is_unstudied else 0.15, stages=[Stage.UNFOLD]),
    Rule(
        "delta",
        lambda s: [f"delta {' '.join(s.tactics.stale)}"],
        lambda s: s.tactics.stale and not s.count("stale"),
        share=10,
        mark="stale",
    ),
    Rule("simp_all", _simplified, share=5, mark="simp"),
    Rule(
        "members by index",
        _by_index,
        lambda s: s.mentions("Membership.mem", "List.Pairwise") and not s.count("indexed"),
        wait=0.3,
        share=2,
        mark="indexed",
    ),
    Rule(
        "total indexing",
        lambda s: [s.tactics.simp_all(["← getElem!_pos"])],
        lambda s: (
            {"GetElem.getElem", "GetElem?.getElem!"} <= s.view.constants and not s.count("total")
        ),
        wait=0.1,
        share=3,
        mark="total",
    ),
    Rule("permutations by counting", _by_counting, lambda s: s.mentions("List.Perm"), share=1),
    Rule(
        "words by bits",
        _by_bits,
        lambda s: s.mentions("HXor.hXor", "HAnd.hAnd", "HOr.hOr"),
        share=5,
    ),
)
