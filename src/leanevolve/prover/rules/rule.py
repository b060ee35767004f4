"""A row of the prover's table: when it applies, its scripts, and what it may cost."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from leanevolve.prover.engine import Engine, Move, MoveGenerator, Node
from leanevolve.prover.goal_info import LemmaInfo
from leanevolve.prover.printed_term import PrintedTerm
from leanevolve.prover.rules.tactics import Tactics

_RANKED, _TRIED = 100, 24
_MAX_LOOPS = 4
# Marks of steps that leave only a part of the goal, which is too little to conjecture from.
_PARTIAL = {"part", "conjunct", "tested", "induction", "cases", "lemma", "ext"}
# How much longer most rules wait while a loop has no invariant.
_HOLD = 1.5


class Stage(Enum):
    """What a goal needs first. Most rules wait until it is `OPEN`."""

    # It has variables or hypotheses to introduce.
    INTRO = auto()
    # A hypothesis holds a witness.
    OBTAIN = auto()
    # It names a definition of the user's that can be unfolded.
    UNFOLD = auto()
    OPEN = auto()


class Site:
    """A goal of the search, as the rules see it. Lean is asked for each part once, on demand."""

    def __init__(self, search: Engine, node: Node, without: Collection[str] = ()) -> None:
        """`without` names the rules to leave out, for measuring what they win."""
        self.without, self.is_unstudied = without, search.inspector.is_unstudied
        self.search, self.node, self.view = search, node, search.view(node)
        self.tactics = Tactics(search.inspector, self.view)
        self.depth, self.head = node.depth, self.view.target.head

    @cached_property
    def stage(self) -> Stage:
        # An invariant is guessed from a claim about all positions, so that is not taken apart yet.
        if self.view.binders and not (self.is_unstudied and self.tactics.places):
            return Stage.INTRO
        if any(entry.head == "Exists" for entry in self.view.hypotheses):
            return Stage.OBTAIN
        return Stage.UNFOLD if self.tactics.places else Stage.OPEN

    @cached_property
    def has_recursion(self) -> bool:
        return any(definition.own and definition.recursive for definition in self.view.definitions)

    @property
    def is_in_a_theory(self) -> bool:
        """Whether lemmas are likelier to prove it than the methods for programs and derivations."""
        return not (self.is_unstudied or self.view.predicates)

    @cached_property
    def may_conjecture(self) -> bool:
        repeats = self.has_recursion or self.mentions("List.foldl", "Array.foldl", "ForIn.forIn")
        return repeats and _PARTIAL.isdisjoint(self.node.marks) and self.count("loop") < _MAX_LOOPS

    @cached_property
    def awaits_conjectures(self) -> bool:
        """Whether it has a loop or a recursion that nothing is known of yet."""
        is_new = self.count("loop") == self.count("nested") and not self.count("fact")
        is_opaque = self.mentions("ForIn.forIn") or (self.is_unstudied and is_new)
        is_apt = self.stage in (Stage.INTRO, Stage.OPEN) and not self.view.predicates
        return self.may_conjecture and is_opaque and is_apt and not self.exit

    @cached_property
    def exit(self) -> str:
        """The hypothesis that a loop's body has ended the loop, if there is one."""
        ended = (h for h in self.view.hypotheses if re.search(r"= ForInStep.done [\w']+$", h.text))
        return next((h.name for h in ended if h.head == "Eq"), "")

    @cached_property
    def statements(self) -> list[PrintedTerm]:
        """The hypotheses, in the order of `view.hypotheses`, and then the target."""
        return self.search.inspector.statements(self.node.goal)

    @cached_property
    def ranked(self) -> list[str]:
        """The theorems that bear on the goal, the best first."""
        return self.search.premises.ranked(self.node.goal, self.view.constants, _RANKED)

    @cached_property
    def lemmas(self) -> list[LemmaInfo]:
        """The best of them, with their uses at the goal."""
        return self.search.premises.with_uses(self.node.goal, self.ranked[:_TRIED])

    def has(self, tactic: str) -> bool:
        """Whether the imports provide a tactic, of those that `Inspector` asks about."""
        return tactic in self.search.inspector.tactics

    def mentions(self, *constants: str) -> bool:
        return not self.view.constants.isdisjoint(constants)

    def count(self, mark: str) -> int:
        """How many of the steps that led here have this mark."""
        return self.node.marks.count(mark)


@dataclass(frozen=True)
class Option:
    """One of a rule's scripts, where it is less or more promising than the others."""

    script: str
    # Work to wait for, after the rule is due.
    delay: float = 0
    # A factor on the rule's share.
    weight: float = 1


type Scripts = Callable[[Site], Iterable[str | Option | Rule]]


@dataclass(frozen=True)
class Rule:
    name: str
    # A script, or a function that is called when the rule is due. That may ask Lean, add steps to
    # the search by itself, and yield further rules.
    scripts: str | Scripts
    # A quick test that needs no more than `site.view`.
    when: Callable[[Site], object] = lambda _: True
    # These are the fields of its moves: see `Move`.
    wait: float | Callable[[Site], float] = 0
    share: float = 0
    heartbeats: int = Move.heartbeats
    mark: str = ""
    is_borrowed: bool = False
    stages: Collection[Stage] = (Stage.OPEN,)
    # Whether it keeps its place at a goal that `awaits_conjectures`.
    suits_loops: bool = False

    def entries(self, site: Site) -> list[Move | MoveGenerator]:
        """What it adds to the goal's agenda, which is nothing if it does not apply."""
        return [self.scheduled(site)] if site.stage in self.stages and self.when(site) else []

    def due(self, site: Site) -> float:
        wait = self.wait(site) if callable(self.wait) else self.wait
        return wait + _HOLD * (bool(site.awaits_conjectures or site.exit) and not self.suits_loops)

    def scheduled(self, site: Site) -> Move | MoveGenerator:
        """Its entry on the goal's agenda."""
        wait, scripts = self.due(site), self.scripts
        if isinstance(scripts, str):
            return self._move(Option(scripts), wait)
        return MoveGenerator(lambda *_: self._moves(site, scripts, wait), wait, self.name)

    def _move(self, option: Option, wait: float) -> Move:
        return Move(
            option.script,
            wait + option.delay,
            self.share * option.weight,
            self.heartbeats,
            self.mark,
            self.name,
            self.is_borrowed,
        )

    def _moves(self, site: Site, scripts: Scripts, wait: float) -> Iterator[Move | MoveGenerator]:
        for found in scripts(site):
            if not isinstance(found, Rule):
                yield self._move(Option(found) if isinstance(found, str) else found, wait)
            elif found.name not in site.without:
                yield found.scheduled(site)
