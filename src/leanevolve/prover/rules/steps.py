"""When a step about the user's inductive predicates is taken, and what waits for it."""

from collections.abc import Callable, Iterable

from leanevolve.prover.engine import Edge, Move
from leanevolve.prover.rules.rule import Rule, Scripts, Site, Stage

FIRST = -1
# The share of a step that loses nothing. No other rule has this one.
_COMMITTED = 7
# Marks of steps after which an induction comes too late to be the first choice.
_TOUCHING = {"induction", "inversion", "inverted", "fact", "applied", "simp", "cases", "lemma"}


def applies(site: Site) -> bool:
    return bool(site.view.predicates)


def is_untouched(site: Site) -> bool:
    return applies(site) and _TOUCHING.isdisjoint(site.node.marks)


def first(name: str, scripts: Scripts, when: Callable[[Site], object] = applies) -> Rule:
    return Rule(name, scripts, when, FIRST, stages=Stage)


def step(name: str, scripts: Iterable[str], share: float, mark: str, wait: float) -> Rule:
    """The rule that takes the first of the scripts that Lean accepts."""

    def run(site: Site) -> list[str]:
        take(site, scripts, share, mark)
        return []

    return Rule(name, run, wait=wait)


def take(site: Site, scripts: Iterable[str], share: float, mark: str) -> Edge | None:
    """Add the first script that Lean accepts to the search."""
    for script in scripts:
        if edge := site.search.attempt(site.node, Move(script, share=share, mark=mark)):
            site.search.adopt(site.node, edge)
            return edge
    return None


def focusing(spared: Iterable[str]) -> Rule:
    """The rule that lets those named go before the general ones."""
    names = [*spared, "grind", "omega", "law by rfl"]

    def focus(site: Site) -> list[str]:
        if is_untouched(site):
            site.node.postpone(0.7, names)
        else:
            site.node.postpone(0.3, [*names, "simp_all"])
        return []

    return first("focus", focus)


def committing(scripts: Callable[[Site], Iterable[str]], mark: str = "") -> Scripts:
    """Take a step that loses nothing, and put off the rest of the goal's agenda.

    Without a mark the step only tidies the goal, and does not count towards its depth.
    """

    def commit(site: Site) -> list[str]:
        node = site.node
        if any(edge.move.share == _COMMITTED for edge in node.edges):
            return []
        if edge := take(site, scripts(site), _COMMITTED, mark):
            # An induction has to come before the steps that take its hypotheses apart.
            site.node.postpone(3 if not mark else 0.1 if is_untouched(site) else 1)
            for child in () if mark else edge.children:
                child.depth = min(child.depth, max(node.depth, 1))
        return []

    return commit
