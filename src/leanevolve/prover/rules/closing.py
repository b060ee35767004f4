"""Lean's own decision procedures, which close a goal or leave it alone."""

from collections.abc import Iterator

from leanevolve.prover.invariants.loop_description import NUMBERS, ORDER
from leanevolve.prover.rules.context import assumes_structure, wants_lemmas
from leanevolve.prover.rules.rule import Option, Rule, Site, Stage
from leanevolve.prover.rules.tactics import QUIET

# A target with one of these needs the library's lemmas.
_UPDATES = {
    "Array.set!",
    "Array.setIfInBounds",
    "Array.push",
    "Membership.mem",
    "List.foldl",
    "List.take",
}
# Marks of the steps that leave only true goals, given a true one.
_FAITHFUL = {"simp", "split", "conjunct", "induction", "cases", "ext", "indexed", "total", "fact"}
_OWN_TO_GRIND = ("intro", "obtain", "assume")
_GRIND_PATIENCE = 0.3


def is_whole(site: Site) -> bool:
    """Whether the goal is worth costly rules. A conjunction is better split first."""
    return site.view.conjuncts == 1


def by_depth(site: Site) -> float:
    return min(0.1 + site.depth / 8, 0.7)


def _is_root(site: Site) -> bool:
    return site.depth == 0


def _is_tested(site: Site) -> bool:
    return site.node.marks[-1:] in (("tested",), ("ending",)) and not site.awaits_conjectures


def _may_be_false(site: Site) -> bool:
    """Whether a step on the way to the goal was a guess."""
    return not _FAITHFUL.issuperset(site.node.marks)


def _is_new_to_grind(site: Site) -> bool:
    """`grind` introduces and obtains by itself, so it is not tried again after those steps."""
    return not (_is_tested(site) or (site.is_in_a_theory and site.node.via in _OWN_TO_GRIND))


def _grind_wait(site: Site) -> float:
    """In abstract structures each call is costly. After a few failures, `simp_all` goes first."""
    is_costly = site.search.usage.get("grind", 0) > _GRIND_PATIENCE
    return 0.15 * (is_costly and site.is_in_a_theory and assumes_structure(site))


def _grind(site: Site) -> list[str]:
    return [site.tactics.grind(site.tactics.grindable)]


def _grind_tested(site: Site) -> Iterator[Option]:
    """What a loop's invariants must meet is most often plain logic and arithmetic."""
    tactics = site.tactics
    if _UPDATES.isdisjoint(site.view.target.constants):
        yield Option(f"grind{QUIET} only")
    yield Option(tactics.grind(tactics.grindable, is_quick=True))
    if tactics.costly:
        yield Option(tactics.grind(tactics.grindable), delay=0.3)


def _roomy_grind(site: Site) -> list[str]:
    options = " (splits := 40) (ematch := 10) (gen := 12)"
    return [site.tactics.grind(site.tactics.irreducible, options)]


def _drop_if_false(site: Site) -> Iterator[str]:
    site.search.drop_if_false(site.node)
    return iter(())


RULES = (
    Rule("rfl", "rfl", _is_root, stages=Stage),
    Rule(
        "late rfl",
        "rfl",
        lambda s: s.depth and s.head in ("Eq", "Iff") and wants_lemmas(s),
        heartbeats=60,
    ),
    Rule("omega first", "omega", _is_root, stages=Stage),
    Rule("simp", lambda s: [s.tactics.simp("simp")], _is_root, stages=Stage, suits_loops=True),
    Rule("decide", "decide", lambda s: not s.view.variables, stages=Stage),
    Rule(
        "omega",
        "omega",
        lambda s: s.depth and (s.head in ORDER or s.view.inner_head in NUMBERS),
        stages=Stage,
    ),
    Rule("test first", _drop_if_false, lambda s: s.node.marks[-1:] == ("ending",), stages=Stage),
    Rule("grind", _grind, _is_new_to_grind, _grind_wait, stages=Stage),
    Rule("grind tested", _grind_tested, _is_tested, heartbeats=3000, stages=Stage),
    Rule(
        "solve_by_elim",
        "solve_by_elim",
        lambda s: any(entry.head in ("∀", "→") for entry in s.view.hypotheses),
        heartbeats=150,
        stages=(Stage.OBTAIN, Stage.UNFOLD, Stage.OPEN),
    ),
    Rule(
        "test",
        _drop_if_false,
        _may_be_false,
        lambda s: 0.5 if assumes_structure(s) else 0.02,
        stages=(Stage.UNFOLD, Stage.OPEN),
    ),
    Rule("roomy grind", _roomy_grind, is_whole, lambda s: by_depth(s) + 1.5, heartbeats=4000),
)
