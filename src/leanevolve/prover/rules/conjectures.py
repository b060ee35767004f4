"""When to guess facts about the user's recursive functions, and invariants of loops."""

from collections.abc import Callable, Iterable

from leanevolve.prover.engine import Engine, Node
from leanevolve.prover.invariants import loops
from leanevolve.prover.rules import facts
from leanevolve.prover.rules.rule import Rule, Scripts, Site, Stage

_MAX_LOOPS = 3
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


def _after_simp(site: Site) -> float:
    """Conjectures work best on the simplified goal, so let `simp` go first."""
    is_simplified = site.node.marks[-1:] in (("simp",), ("indexed",), ("fact",))
    return 0.2 * (site.view.target.branches + (not is_simplified))


def _running(step: Callable[[Engine, Node], Iterable[object]]) -> Scripts:
    def scripts(site: Site) -> list[str]:
        step(site.search, site.node)
        return []

    return scripts


RULES = (
    Rule("facts about helpers", _running(facts.about_helpers), _about_functions, _after_simp),
    Rule(
        "invariants",
        _running(loops.conjecture),
        _about_loops,
        _after_simp,
        stages=(Stage.INTRO, Stage.OPEN),
    ),
    Rule("facts about loops", _running(facts.about_all), _about_functions, _after_simp),
)
