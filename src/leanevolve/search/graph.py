"""Goals are OR-nodes and steps are AND-edges. With no cycle, closure is well founded."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Self

from leanevolve.core.events import Event
from leanevolve.core.run_events import GoalAdded, StepAdded, StepWithdrawn
from leanevolve.core.values import Goal, Step


class CycleError(Exception):
    """A premise is the goal again, or a goal that this one serves."""


class ProofGraph:
    def __init__(self, granted: Collection[str] = ()) -> None:
        self.goals: dict[str, Goal] = {}
        self.steps: dict[str, list[Step]] = {}
        self.refuted: set[str] = set()
        self._granted = frozenset(granted)
        self._parents: dict[str, set[str]] = {}
        self._closures: dict[str, Fraction] = {}

    @classmethod
    def from_events(cls, events: Iterable[Event], granted: Collection[str] = ()) -> Self:
        """The graph of a run. `granted` names the lemmas that steps may wait on and be closed."""
        graph = cls(granted)
        for event in events:
            if event.kind == GoalAdded.KIND:
                graph.add_goal(GoalAdded.read(event).goal)
            # A resumed search may take another way, which the first would make a cycle.
            elif event.kind == StepAdded.KIND and not graph.would_cycle(
                step := StepAdded.read(event).step
            ):
                graph.add_step(step)
            elif event.kind == StepWithdrawn.KIND:
                graph.withdraw(StepWithdrawn.read(event).step)
        return graph

    def restricted(self, root: str, chosen: Mapping[str, Step]) -> ProofGraph:
        """The goals under `root` with one step each: a closed goal's best, else the chosen one."""
        graph, pending = ProofGraph(self._granted), [root]
        while pending:
            if graph.add_goal(self.goals[goal := pending.pop()]):
                step = self.best_step(goal) if self.closed(goal) else chosen.get(goal)
                step = step if step in self.steps[goal] else None
                graph.steps[goal] = [step] if step else []
                pending += step.premises if step else ()
        return graph

    def forget(self, goal: str) -> None:
        """Drop a goal, its steps and the steps that lead to it."""
        for above in self._parents.pop(goal, set()) & self.steps.keys():
            self.steps[above] = [step for step in self.steps[above] if goal not in step.premises]
        for step in self.steps.pop(goal):
            for premise in step.premises:
                self._parents.get(premise, set()).discard(goal)
        del self.goals[goal]
        self._closures.clear()

    def grant(self, lemmas: Collection[str]) -> None:
        self._granted = frozenset(lemmas)
        self._closures.clear()

    def add_goal(self, goal: Goal) -> bool:
        """Whether the goal is new."""
        new = goal.id not in self.goals
        self.goals[goal.id] = goal
        self.steps.setdefault(goal.id, [])
        return new

    def ancestors(self, goal: str) -> set[str]:
        """The goal and all that it serves."""
        found, pending = {goal}, [goal]
        while pending:
            above = self._parents.get(pending.pop(), set()) - found
            found |= above
            pending += above
        return found

    def would_cycle(self, step: Step) -> bool:
        shapes = {self.goals[goal].shape for goal in self.ancestors(step.goal)}
        return any(self.goals[premise].shape in shapes for premise in step.premises)

    def add_step(self, step: Step) -> None:
        if step in self.steps[step.goal]:
            return
        if self.would_cycle(step):
            raise CycleError
        self.steps[step.goal].append(step)
        for premise in step.premises:
            self._parents.setdefault(premise, set()).add(step.goal)
        for goal in self.ancestors(step.goal):
            self._closures.pop(goal, None)

    def withdraw(self, step: Step) -> None:
        self.steps[step.goal] = [other for other in self.steps[step.goal] if other != step]
        self._closures.clear()

    def _is_trivial(self, goal: str) -> bool:
        """Whether one line from the built-in prover or the library closes it."""
        return any(
            step.origin in ("builtin", "library")
            and not (step.premises or step.waits_on or "\n" in step.proposal.proof)
            for step in self.steps[goal]
        )

    def step_closure(self, step: Step) -> Fraction:
        """The mean over its premises. Trivial ones weigh nothing, so padding earns nothing."""
        parts = [
            self.closure(premise) for premise in step.premises if not self._is_trivial(premise)
        ]
        parts += [Fraction(0) for lemma in step.waits_on if lemma not in self._granted]
        return sum(parts, Fraction(0)) / len(parts) if parts else Fraction(1)

    def closure(self, goal: str) -> Fraction:
        """Verified closure: 1 exactly when the goal is proved, and 0 when it has no step."""
        if goal not in self._closures:
            steps = self.steps[goal]
            self._closures[goal] = max(map(self.step_closure, steps), default=Fraction(0))
        return self._closures[goal]

    def closed(self, goal: str) -> bool:
        return self.closure(goal) == 1

    def best_step(self, goal: str) -> Step | None:
        """The step that is closest to a proof; among equals, the latest that waits on least."""
        viable = [step for step in self.steps[goal] if self.refuted.isdisjoint(step.premises)]
        return max(
            reversed(viable),
            key=lambda step: (self.step_closure(step), -len(step.waits_on)),
            default=None,
        )

    def walk(self, goal: str) -> Iterator[tuple[Goal, Step | None]]:
        """Each goal under the best steps from this one, once, with its own best step."""
        seen, pending = {goal}, [goal]
        while pending:
            step = self.best_step(current := pending.pop())
            yield self.goals[current], step
            below = [premise for premise in step.premises if premise not in seen] if step else []
            seen.update(below)
            pending += reversed(below)

    def depth(self, goal: str) -> int:
        """The most steps from this goal down to another, along the best steps."""
        depths = {goal: 0}
        for found, step in self.walk(goal):
            for premise in step.premises if step else ():
                depths.setdefault(premise, depths[found.id] + 1)
        return max(depths.values())

    def open_goals(self, goal: str) -> list[Goal]:
        return [found for found, step in self.walk(goal) if step is None]

    def waits_on(self, goal: str) -> list[str]:
        return sorted({lemma for _, step in self.walk(goal) if step for lemma in step.waits_on})
