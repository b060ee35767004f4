"""Finds the meaning of a reply that gets furthest in Lean."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from leanevolve.core.attempts import Attempt, laid_out
from leanevolve.core.deadline import Deadline
from leanevolve.core.values import Goal, Proposal, Span
from leanevolve.kernel.declarations import Declaration
from leanevolve.kernel.workbench import Workbench
from leanevolve.llm.readings import Reading, code_blocks, readings
from leanevolve.llm.replies import lean_code
from leanevolve.llm.reply_block import GoalContext
from leanevolve.prover.schemas import ApplicableSchemas
from leanevolve.search.assemble import renamed
from leanevolve.search.editing import with_indentation
from leanevolve.search.goal_search import GoalSearch
from leanevolve.search.unaudited import spliced
from leanevolve.strategies.common.prompt_context import PromptContext
from leanevolve.syntax.commands import declared_names
from leanevolve.syntax.lexer import HOLES
from leanevolve.syntax.names import last_part, mentioned
from leanevolve.syntax.restating import OpenCommand

MAX_READINGS = 16


class Read(NamedTuple):
    goal: Goal
    attempt: Attempt
    reading: Reading
    # Tactics for a hole of the user's sketch, which were tried in place as they call the theorem.
    recursive: Proposal | None = None

    @property
    def closes(self) -> bool:
        return self.attempt.closes or bool(self.recursive and not self.attempt.failure)


def _open_command(workbench: Workbench, declaration: Declaration, goal: Goal) -> OpenCommand:
    text = with_indentation(workbench.source.text, declaration, ())
    shift = declaration.command[1] - len(text)

    def moved(span: Span) -> Span:
        return span[0] - shift, span[1] - shift

    return OpenCommand(
        text,
        declaration.inner - shift,
        {each.name: moved(each.value) for each in workbench.block(declaration) if each.value},
        [moved(hole.span) for hole in declaration.holes],
        next(index for index, hole in enumerate(declaration.holes) if goal in hole.goals),
        workbench.source.modules,
    )


class ReplyReader(PromptContext):
    def __init__(self, search: GoalSearch, root: Goal) -> None:
        super().__init__(search, root)
        # By goal, the schemas that a reply may cite.
        self._schemas: dict[str, ApplicableSchemas] = {}

    def _context(self, goal: Goal, kept: Mapping[str, str]) -> GoalContext:
        (owner, helpers), declaration = self._scope(goal), self.declaration
        # The reply's own proof of one of the user's open lemmas is better than none.
        declared = [*(command for command in self.known if not self.pending(command)), *helpers]
        is_hole = goal in declaration.goals
        return GoalContext(
            goal.state,
            declaration.name if is_hole or owner == last_part(declaration.name) else owner,
            declared,
            kept,
            _open_command(self.workbench, declaration, goal) if is_hole else None,
            functools.partial(self.resolves, goal),
        )

    def _with_schemas(self, goal: Goal, reading: Reading) -> Reading:
        shown = self._schemas.get(goal.id) or self._schemas.get(self.root.id)
        words = mentioned(laid_out(reading.proposal))
        if shown and any(schema.name in words for schema in shown.schemas):
            return replace(reading, proposal=shown.completed(reading.proposal))
        return reading

    def _renamed(self, goal: Goal, reading: Reading, clashes: Sequence[str]) -> Reading:
        taken = [name for command in (*self.known, *self._scope(goal)[1]) for name in command.names]
        proposal = renamed(self.workbench, goal, reading.proposal, clashes, taken)
        names = (declared_names(each.helpers) for each in (reading.proposal, proposal))
        changes = [(old, new) for old, new in zip(*names, strict=False) if old != new]
        notes = (f"The name `{old}` is taken, so yours is now `{new}`." for old, new in changes)
        return replace(reading, proposal=proposal).noting(*notes)

    def _tries(self, goal: Goal, found: Sequence[Reading], time: Deadline) -> Iterator[Read]:
        def tried(proposal: Proposal) -> Attempt | None:
            seconds = max(time.left, 1)
            return next(iter(self.workbench.try_each(goal, [proposal], seconds)), None)

        for index, reading in enumerate(found):
            reading = self._with_schemas(goal, reading)
            if (index and time.left <= 0) or not (attempt := tried(reading.proposal)):
                return
            if attempt.clashes:
                reading = self._renamed(goal, reading, attempt.clashes)
                attempt = tried(reading.proposal) or attempt
            if attempt.failure and reading.likely and self._recurses(goal, reading.proposal):
                command = spliced(self.search, self.declaration, goal, reading.proposal)
                is_whole = HOLES.isdisjoint(mentioned(laid_out(reading.proposal)))
                if placed := tried(command):
                    yield Read(goal, placed, reading, reading.proposal if is_whole else None)
                    continue
            yield Read(goal, attempt, reading)

    def _recurses(self, goal: Goal, proposal: Proposal) -> bool:
        declaration = self.declaration
        names = {last_part(each.name) for each in self.workbench.block(declaration)}
        at_hole = bool(declaration.value) and goal in declaration.goals and not proposal.in_place
        return at_hole and not names.isdisjoint(mentioned(proposal.proof))

    def read(self, goals: Sequence[Goal], reply: str, kept: Mapping[str, str] = {}) -> Read | None:
        """The reading of a reply that gets furthest, and its goal: the first, among equals."""
        blocks = code_blocks(reply)
        time = Deadline(2 * self.search.check_seconds)
        likely: list[Read] = []
        # A proof of the root may also close a hole, which would leave the other holes open.
        for goal in sorted(goals, key=lambda goal: goal != self.root):
            found = readings(blocks or [lean_code(reply)], self._context(goal, kept))
            found = [r for index, r in enumerate(found) if index < MAX_READINGS or r.likely]
            for read in self._tries(goal, found, time):
                if read.closes:
                    return read
                # Text with no fence is prose, unless Lean can make something of it.
                if read.reading.likely and (blocks or not read.attempt.failure):
                    likely.append(read)
        return min(likely, key=lambda read: (_distance(read), goals.index(read.goal)), default=None)


def _distance(read: Read) -> tuple[int, int, int]:
    """How far it is from a proof: whether it fails, how much lies unread, and what was changed."""
    errors, changes = read.attempt.errors, len(read.reading.notes)
    if not errors:
        return 0, 0, changes
    lines = laid_out(read.attempt.proposal).count("\n") + 1
    return 1, lines - errors[0].line, changes
