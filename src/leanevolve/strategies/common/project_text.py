"""Chooses what a prompt shows of the user's project, for `prove` and for campaigns."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from leanevolve.core.values import Goal
from leanevolve.kernel.workbench import Workbench
from leanevolve.llm.excerpt import Excerpt
from leanevolve.llm.outline import Outline, proves, statements
from leanevolve.llm.reach import Reach
from leanevolve.syntax.commands import Command, split_commands
from leanevolve.syntax.names import last_part

if TYPE_CHECKING:
    from leanevolve.library.similar import Theorems

SHOWN_PROOFS = 3
MAX_PROOF_CHARACTERS = 2500
# For a theorem about none of the goal's definitions. Unrelated ones score up to about 0.1.
LEAST_SIMILARITY = 0.12
RANKED = 200
# Lemma search does not cover the file in hand, so its theorems are stated.
SHOWN_STATEMENTS = 40
# The share of the limit for each kind of definition that the goal may not need.
DOUBTFUL_SHARE = 1 / 16
_BY_RFL = re.compile(r":=\s*(?:by\s+)?(?:Iff\.|\.)?rfl\Z")


@dataclass(frozen=True)
class Subject:
    """A goal that a prompt is about: as Lean prints it, and with the constants that Lean found."""

    state: str
    constants: Sequence[str]

    @classmethod
    def of(cls, workbench: Workbench, goal: Goal) -> Self:
        facts = workbench.ask(goal, "describe", hints=[]) or {"constants": []}
        return cls(goal.state, facts["constants"])


@dataclass(frozen=True)
class Theorem:
    index: int
    name: str
    # Its binders and type, and the commands that those name.
    statement: str
    about: tuple[int, ...]


@dataclass(frozen=True)
class ProjectExcerpt:
    text: str
    # The full names of the declarations in it.
    names: frozenset[str]


@functools.lru_cache(2**14)
def _after_name(theorem: str) -> str:
    return "".join(part.text[part.heading[1] :] for part in split_commands(theorem)[-1:])


class ProjectText:
    def __init__(self, commands: Sequence[Command]) -> None:
        """`commands` are those that a proof may use, in order."""
        self._outline, self._commands = Outline(commands), commands
        self._theorems = [
            theorem
            for index, command in enumerate(commands)
            if proves(command)
            for theorem in self._theorems_in(index)
        ]

    def _theorems_in(self, index: int) -> Iterator[Theorem]:
        names, stated = self._outline.names[index], statements(self._commands[index])
        for name, text in zip(names, stated, strict=False):
            statement = _after_name(text)
            about = self._outline.named_in(statement, index)
            yield Theorem(index, ".".join(name), statement, tuple(about))

    @functools.cached_property
    def _ranked(self) -> Theorems:
        # This imports NumPy, which a run with no model should not wait for.
        from leanevolve.library.similar import Theorems

        names = [[".".join(name) for name in each] for each in self._outline.names]
        return Theorems(
            (theorem.name, theorem.statement, [name for at in theorem.about for name in names[at]])
            for theorem in self._theorems
        )

    @functools.cached_property
    def abbreviations(self) -> set[str]:
        """The full names of the definitions that do not call themselves."""
        named = zip(self._commands, self._outline.names, strict=True)
        return {".".join(names[0]) for command, names in named if names and command.is_abbreviation}

    def _similar(self, subject: Subject, count: int) -> list[tuple[Theorem, float]]:
        if not self._theorems:
            return []
        found = self._ranked.similar(subject.state, count, subject.constants)
        return [(self._theorems[place], score) for place, score in found]

    def similar_names(self, subject: Subject, count: int) -> list[str]:
        return [theorem.name for theorem, _ in self._similar(subject, count)]

    def _examples(
        self, subjects: Sequence[Subject], needed: set[int], unproved: set[str]
    ) -> list[int]:
        """The theorems with proofs worth following: the best for each subject, then the next."""
        rankings = (
            [
                theorem.index
                for theorem, score in self._similar(subject, RANKED)
                if score >= LEAST_SIMILARITY or not needed.isdisjoint(theorem.about)
            ]
            for subject in subjects
        )
        ranked = dict.fromkeys(itertools.chain.from_iterable(itertools.zip_longest(*rankings)))
        unproved, fit = set(map(last_part, unproved)), set()
        for index, command in enumerate(self._commands):
            if proves(command) and (command.unfinished or not unproved.isdisjoint(command.words)):
                unproved.update(map(last_part, command.names))
            elif len(command.text) <= MAX_PROOF_CHARACTERS and not _BY_RFL.search(command.text):
                fit.add(index)
        return [index for index in ranked if index in fit]

    def excerpt(
        self,
        subjects: Sequence[Subject],
        written: str,
        limit: int,
        unproved: set[str],
        proofs: int = SHOWN_PROOFS,
    ) -> ProjectExcerpt:
        """What the subjects and the text `written` reach, similar proofs, and the file's lemmas.

        No proof is shown that names one of the `unproved` lemmas.
        """
        outline, commands = self._outline, self._commands
        shown, reach = Excerpt(outline, limit), Reach(outline)

        def add(indexes: Iterable[int], share: float, needed: bool, proof: bool = False) -> None:
            """As many as fit in a share of the limit, each with what it uses."""
            floor = max(shown.room - limit * share, 0)
            for index in indexes:
                if shown.add(index, floor, proof):
                    for used in reach.from_command(index, implied=needed):
                        shown.add(used, floor)

        constants = [name for subject in subjects for name in subject.constants]
        for index in reach.from_goal(constants, written):
            shown.add(index)
        add(reach.likely, 1 / 4, needed=True)
        reached = set(reach.reached)
        add(reach.possible, DOUBTFUL_SHARE, needed=True)
        add(self._examples(subjects, reached, unproved)[:proofs], 1 / 2, needed=False, proof=True)
        add(self._lemmas(subjects, reached)[:SHOWN_STATEMENTS], 1, needed=False)
        # The file's nearest other definitions may be meant as witnesses or invariants.
        nearby = (
            index
            for index, command in reversed(list(enumerate(commands)))
            if not (command.module or proves(command) or outline.is_scope(index))
            and not command.kind.startswith(("#", "/-"))
        )
        add(nearby, DOUBTFUL_SHARE, needed=False)
        names = (".".join(name) for index in shown.shown for name in outline.names[index])
        return ProjectExcerpt(shown.text, frozenset(names))

    def _lemmas(self, subjects: Sequence[Subject], needed: set[int]) -> list[int]:
        """The file's own theorems, but for those about other definitions only. The best first."""
        ranked = [theorem for subject in subjects for theorem, _ in self._similar(subject, RANKED)]
        return [
            theorem.index
            for theorem in dict.fromkeys([*ranked, *reversed(self._theorems)])
            if not self._commands[theorem.index].module
            and not (theorem.about and needed.isdisjoint(theorem.about))
        ]
