"""Saving one declaration's search and restoring it, with the time that each hole has had."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace

from leanevolve.core.attempts import Refutation
from leanevolve.core.deadline import Deadline
from leanevolve.core.transcript import Transcript
from leanevolve.core.values import Goal, Json, Step
from leanevolve.kernel.declarations import Declaration
from leanevolve.search.goal_search import MAX_CHECK_SECONDS, GoalSearch
from leanevolve.search.rounds import Checkpoint, HoleMemory, SavedHole


class Checkpoints:
    """Starts the search: from its round's checkpoint, if there is one. The clock runs from then."""

    def __init__(self, search: GoalSearch, declaration: Declaration, seconds: float) -> None:
        self._search, self._goals = search, declaration.goals
        saved = search.round.checkpoint or Checkpoint(strategy=search.tools.settings.name)
        if search.round.checkpoint:
            _restore(search, declaration, saved)
            seconds = search.tools.timeout - saved.spent
        for goal in declaration.goals:
            search.add_goal(goal, "hole")
        self._holes = dict(saved.holes)
        self._started = time.monotonic() - saved.seconds
        self._clock = search.deadline = Deadline(seconds)

    @property
    def seconds(self) -> float:
        """How long the search has run, over all rounds."""
        return time.monotonic() - self._started

    def _hole(self, goal: Goal) -> SavedHole:
        return self._holes.get(goal.id, SavedHole())

    @property
    def unfinished(self) -> list[Goal]:
        """The holes that are open, and whose strategy has not given up."""
        return [g for g in self._goals if not (self._search.closed(g) or self._hole(g).finished)]

    @contextlib.contextmanager
    def working_on(self, goal: Goal) -> Iterator[HoleMemory]:
        """The unfinished holes share the time equally. Leaving with no error finishes this one."""
        search, spent, left = self._search, self._hole(goal).spent, self._clock.left
        spent_by_all = [self._hole(other).spent for other in {goal, *self.unfinished}]
        share = (left + sum(spent_by_all)) / len(spent_by_all)

        def save(state: Json) -> None:
            self._holes[goal.id] = SavedHole(spent=spent + left - self._clock.left, state=state)
            self.save()

        search.deadline = Deadline(min(share - spent, left))
        try:
            yield HoleMemory(self._hole(goal).state, save)
        finally:
            search.deadline = self._clock
        # A closed hole opens again, and starts afresh, if a lemma under it is not proved.
        self._holes[goal.id] = SavedHole(finished=not search.closed(goal))

    def save(self) -> None:
        search = self._search
        with search.mutex:
            checkpoint = Checkpoint(
                strategy=search.tools.settings.name,
                spent=max(search.tools.timeout - self._clock.left, 0),
                seconds=self.seconds,
                slowest_reply=search.slowest_reply,
                stage=search.stage,
                diagnosis=search.diagnosis,
                objection=search.objection,
                suspicion=search.suspicion,
                reductions=dict(search.reductions),
                exhausted=tuple(
                    goal for goal, kept in search.transcripts.items() if kept.exhausted
                ),
                attempts=search.attempts,
                error_classes=tuple(search.error_classes),
                steps=tuple(step for steps in search.graph.steps.values() for step in steps),
                refuted={g: (r.proposal, r.values) for g, r in search.counterexamples.items()},
                remarks=tuple(search.remarks),
                recursive=dict(search.recursive),
                holes=dict(self._holes),
            )
        search.round.save(checkpoint)


def _restore(search: GoalSearch, declaration: Declaration, saved: Checkpoint) -> None:
    tools, goals = search.tools, search.graph.goals
    if saved.recorded:
        search.tools = replace(tools, record=lambda data, files: None)
    try:
        for goal in declaration.goals:
            search.add_goal(goal, "hole")
        for step in (s for s in saved.steps if s.goal in goals or s.proposal.in_place):
            search.deadline = Deadline(MAX_CHECK_SECONDS)
            if step.proposal.in_place:
                search.submit(declaration.goals[0], step.proposal, step.origin)
            elif not (saved.recorded and _added_as_it_is(search, step)):
                search.submit(goals[step.goal], step.proposal, step.origin)
        for name, (proposal, values) in saved.refuted.items():
            search.deadline = Deadline(MAX_CHECK_SECONDS)
            if name in goals and (negation := search.workbench.negation(goals[name])):
                search.add_refutation(goals[name], Refutation(negation, proposal, values))
    finally:
        search.tools = tools
    search.stage, search.diagnosis = saved.stage, saved.diagnosis
    search.remarks, search.recursive = dict.fromkeys(saved.remarks), dict(saved.recursive)
    search.attempts, search.error_classes = saved.attempts, list(saved.error_classes)
    search.slowest_reply, search.objection = saved.slowest_reply, saved.objection
    search.suspicion, search.reductions = saved.suspicion, dict(saved.reductions)
    search.transcripts = {goal: Transcript(exhausted=True) for goal in saved.exhausted}


def _added_as_it_is(search: GoalSearch, step: Step) -> bool:
    """A step need not run again, unless Lean must rebuild its premises."""
    try:
        premises = [search.workbench.goal(premise) for premise in step.premises]
    except KeyError:
        return False
    for premise in premises:
        search.add_goal(premise)
    if not search.graph.would_cycle(step):
        search.add_step(step)
    return True
