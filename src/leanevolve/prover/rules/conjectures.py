"""When to guess facts about the user's recursive functions, and invariants of loops."""

from collections.abc import Callable, Iterable, Sequence

from leanevolve.prover.engine import Engine, Node
from leanevolve.prover.invariants import loops
from leanevolve.prover.rules import facts
from leanevolve.prover.rules.rule import Rule, Site, Stage

_BEFORE_INTRO = (Stage.INTRO, Stage.OPEN)
_SECOND_TRY = 2
# Invariants say `a[i]!`, and proving the bounds for `a[i]` is most of what `simp` would do.
_TOTAL = ["-getElem!_pos", "-getElem!_neg"]


def _about_functions(site: Site) -> bool:
    return site.may_conjecture and site.has_recursion and not site.tactics.places


def _about_loops(site: Site) -> bool:
    # Before `intro`, a quantifier can still be restricted to the part of a loop that has run.
    return site.may_conjecture and not site.tactics.places


def _is_simplified(site: Site) -> bool:
    return site.node.marks[-1:] in (("simp",), ("indexed",), ("fact",))


def _after_simp(site: Site) -> float:
    """Conjectures work best on the simplified goal, so let `simp` go first."""
    if site.awaits_conjectures:
        return 0.001
    return 0.2 * (site.view.target.branches + (not _is_simplified(site)))


def _simplified(site: Site) -> list[str]:
    total = _TOTAL * site.mentions("GetElem?.getElem!")
    return [site.tactics.simp_all([*site.tactics.plain, *total])]


def _split(site: Site) -> list[str]:
    """Split a choice around the loop, but not one on its result, as an early `return` makes."""
    known = {entry.name for entry in site.view.locals}
    choices = (p for p in site.statements[-1].walk() if p.head in ("match", "ite", "dite"))
    subjects = (choice.children[0] for choice in choices if choice.children)
    closed = (subject for subject in subjects if subject.symbols <= known)
    own = {definition.name for definition in site.view.definitions if definition.recursive}
    results = {*own, "ForIn.forIn", "List.foldl"}
    is_around = any(results.isdisjoint(part.head for part in s.walk()) for s in closed)
    return ["split"] * is_around


def _exits(site: Site) -> list[str]:
    """Take each way out of a loop's body, which tells what the last state is."""
    return [f"(repeat' split at {site.exit}) <;> cases {site.exit}"]


def _guessing(
    name: str, step: Callable[[Engine, Node], Iterable[object]], when: Callable[[Site], bool]
) -> Rule:
    def now(site: Site) -> list[str]:
        step(site.search, site.node)
        return []

    def scripts(site: Site) -> Sequence[str | Rule]:
        """Conjecturing is costly, so it is first done only for the clearest form of the goal."""
        clearer = ("split",) if _is_simplified(site) else ("split", "simp")
        if any(edge.move.mark in clearer for edge in site.node.edges):
            return [Rule(name, now, wait=site.node.below + _SECOND_TRY)]
        return now(site)

    return Rule(name, scripts, when, _after_simp, stages=_BEFORE_INTRO, suits_loops=True)


RULES = (
    Rule("exits", _exits, lambda s: s.exit, -0.1, share=10, stages=Stage, suits_loops=True),
    Rule(
        "simp for loops",
        _simplified,
        lambda s: s.awaits_conjectures and not _is_simplified(s),
        share=8,
        heartbeats=4000,
        mark="simp",
        stages=_BEFORE_INTRO,
        suits_loops=True,
    ),
    Rule(
        "split around loop",
        lambda s: [] if s.node.edges else _split(s),
        lambda s: s.awaits_conjectures and s.view.target.branches,
        share=8,
        mark="split",
        suits_loops=True,
    ),
    _guessing("facts about helpers", facts.about_helpers, _about_functions),
    _guessing("invariants", loops.conjecture, _about_loops),
    _guessing("facts about loops", facts.about_all, _about_functions),
)
