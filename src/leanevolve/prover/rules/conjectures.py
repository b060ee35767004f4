"""When to guess facts about the user's recursive functions, and invariants of loops."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from leanevolve.prover.engine import Engine, Node
from leanevolve.prover.invariants import loops
from leanevolve.prover.rules import facts
from leanevolve.prover.rules.rule import Rule, Scripts, Site, Stage

_MAX_LOOPS = 4
_SECOND_TRY = 2
# Marks of steps that leave only a part of the goal, which is too little to conjecture from.
_PARTIAL = {"part", "tested", "induction", "cases", "lemma", "ext"}


def _has_recursion(site: Site) -> bool:
    return any(definition.own and definition.recursive for definition in site.view.definitions)


def may_conjecture(site: Site) -> bool:
    repeats = _has_recursion(site) or site.mentions("List.foldl", "ForIn.forIn")
    return repeats and _PARTIAL.isdisjoint(site.node.marks) and site.count("loop") < _MAX_LOOPS


def _about_functions(site: Site) -> bool:
    return may_conjecture(site) and _has_recursion(site)


def _about_loops(site: Site) -> bool:
    # Before `intro`, a quantifier can still be restricted to the part of a loop that has run.
    is_quantified = site.head == "∀" and not site.tactics.places
    return may_conjecture(site) and (site.stage is Stage.OPEN or is_quantified)


def _is_simplified(site: Site) -> bool:
    return site.node.marks[-1:] in (("simp",), ("indexed",), ("fact",))


def _after_simp(site: Site) -> float:
    """Conjectures work best on the simplified goal, so let `simp` go first."""
    return 0.2 * (site.view.target.branches + (not _is_simplified(site)))


def _running(name: str, step: Callable[[Engine, Node], Iterable[object]]) -> Scripts:
    def now(site: Site) -> list[str]:
        step(site.search, site.node)
        return []

    def scripts(site: Site) -> Sequence[str | Rule]:
        """Conjecturing is costly, so it is first done only for the clearest form of the goal."""
        clearer = ("split",) if _is_simplified(site) else ("split", "simp")
        if any(edge.move.mark in clearer for edge in site.node.edges):
            return [Rule(name, now, wait=site.node.below + _SECOND_TRY)]
        return now(site)

    return scripts


def _rule(name: str, step: Callable[[Engine, Node], Iterable[object]]) -> Rule:
    return Rule(name, _running(name, step), _about_functions, _after_simp)


RULES = (
    _rule("facts about helpers", facts.about_helpers),
    replace(
        _rule("invariants", loops.conjecture), when=_about_loops, stages=(Stage.INTRO, Stage.OPEN)
    ),
    _rule("facts about loops", facts.about_all),
)
