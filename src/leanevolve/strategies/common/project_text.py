"""Chooses what a prompt shows of the user's project, for `prove` and for campaigns."""

import functools
import itertools
from collections.abc import Sequence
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
# Of the best theorem's score.
LEAST_SIMILARITY = 0.25
RANKED = 200
# Lemma search does not cover the file in hand, so its theorems are stated.
SHOWN_STATEMENTS = 40
# The share of the limit for the file's nearest other definitions, which may serve as witnesses.
NEARBY_SHARE = 1 / 16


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
class ProjectExcerpt:
    text: str
    # The full names of the declarations in it.
    names: frozenset[str]


class ProjectText:
    def __init__(self, commands: Sequence[Command]) -> None:
        """`commands` are those that a proof may use, in order."""
        self._outline, self._commands = Outline(commands), commands
        # Each theorem's command, full name, and binders with type.
        self._theorems = [
            (index, ".".join(name), part.text[part.heading[1] :])
            for index, command in enumerate(commands)
            if command.names and proves(command)
            for name, statement in zip(
                self._outline.names[index], statements(command), strict=False
            )
            for part in split_commands(statement)[-1:]
        ]

    @functools.cached_property
    def _ranked(self) -> Theorems:
        # This imports NumPy, which a run with no model should not wait for.
        from leanevolve.library.similar import Theorems

        outline = self._outline

        def constants(index: int, statement: str) -> list[str]:
            used = outline.named_in(statement, index)
            return [".".join(name) for at in used for name in outline.names[at]]

        return Theorems((name, text, constants(at, text)) for at, name, text in self._theorems)

    def _similar(self, subject: Subject, count: int, least: float = 0) -> list[int]:
        """Positions in `_theorems`."""
        if not self._theorems:
            return []
        found = self._ranked.similar(subject.state, count, subject.constants)
        return [place for place, score in found if score >= least]

    def similar_names(self, subject: Subject, count: int) -> list[str]:
        return [self._theorems[place][1] for place in self._similar(subject, count)]

    def _examples(self, subjects: Sequence[Subject], unproved: set[str]) -> list[int]:
        """The theorems with proofs worth following: the best for each subject, then the next."""
        rankings = (self._similar(subject, RANKED, LEAST_SIMILARITY) for subject in subjects)
        places = itertools.chain.from_iterable(itertools.zip_longest(*rankings))
        ranked = dict.fromkeys(self._theorems[at][0] for at in places if at is not None)
        unproved, unfit = set(map(last_part, unproved)), set()
        for index, command in enumerate(self._commands):
            if proves(command) and (command.unfinished or not unproved.isdisjoint(command.words)):
                unproved.update(map(last_part, command.names))
                unfit.add(index)
        return [
            index
            for index in ranked
            if index not in unfit and len(self._commands[index].text) <= MAX_PROOF_CHARACTERS
        ]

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

        def add(index: int, with_proof: bool = False) -> None:
            shown.add(index, with_proof)
            for used in reach.from_command(index) if index in shown.shown else ():
                if used != index:
                    shown.add(used)

        constants = [name for subject in subjects for name in subject.constants]
        for index in reach.from_goal(constants, written):
            shown.add(index)
        needed = set(reach.reached)
        for index in self._examples(subjects, unproved)[:proofs]:
            add(index, with_proof=True)
        for index in self._lemmas(subjects, needed)[:SHOWN_STATEMENTS]:
            add(index)
        floor = shown.room - limit * NEARBY_SHARE
        for index, command in reversed(list(enumerate(commands))):
            is_local = not (command.module or proves(command) or outline.is_scope(index))
            if is_local and command.kind[0] not in "#/" and shown.room - len(command.text) > floor:
                add(index)
        names = (".".join(name) for index in shown.shown for name in outline.names[index])
        return ProjectExcerpt(shown.text, frozenset(names))

    def _lemmas(self, subjects: Sequence[Subject], needed: set[int]) -> list[int]:
        """The file's own theorems, but for those about other definitions only. The best first."""
        ranked = [place for subject in subjects for place in self._similar(subject, RANKED)]
        found = []
        for place in dict.fromkeys([*ranked, *reversed(range(len(self._theorems)))]):
            index, _, statement = self._theorems[place]
            if not self._commands[index].module:
                about = self._outline.named_in(statement, index)
                if not about or not needed.isdisjoint(about):
                    found.append(index)
        return found
