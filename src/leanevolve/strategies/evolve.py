"""`evolve`: quality-diversity search over drafts, whose fitness is their verified closure."""

import math
import random
import re
from collections import Counter
from collections.abc import Iterable, Mapping

from leanevolve.core.run_events import RoundPlayed
from leanevolve.core.values import Goal, Step
from leanevolve.llm.excerpt import clipped
from leanevolve.llm.feedback import written
from leanevolve.prover import schemas
from leanevolve.strategies.common.conversation import (
    Question,
    SavedEvolution,
    SavedFailure,
    read_state,
    restored_draft,
    saved_draft,
)
from leanevolve.strategies.common.drafts import Draft
from leanevolve.strategies.common.model_session import ModelSession
from leanevolve.syntax.commands import split_commands

# A parent with a quarter more closure is drawn e times as often.
TEMPERATURE = 0.25
# Deeper or wider drafts share a cell, so the archive stays small.
MAX_DEPTH, MAX_WIDTH = 4, 4
REPAIRS_IN_A_ROW = 2
SHOWN_OPENINGS = 4

type Cell = tuple[int, int, str]


def cell_of(draft: Draft) -> Cell:
    """Its shape: depth, open goals and the kind of its opening step."""
    opening = draft.steps.get(draft.root.id)
    words = re.findall(r"[a-z_]+", opening.proposal.proof) if opening else []
    tactic = next((word for word in words if not word.startswith(("intro", "rintro"))), "")
    kind = "helpers" if opening and opening.proposal.helpers else tactic
    depth = draft.graph.depth(draft.root.id)
    return min(depth, MAX_DEPTH), min(len(draft.open_goals), MAX_WIDTH), kind


class Archive:
    """MAP-Elites: the fittest draft of each shape."""

    def __init__(self, drafts: Iterable[Draft]) -> None:
        self.cells: dict[Cell, Draft] = {}
        for draft in drafts:
            self.add(draft)

    def add(self, draft: Draft) -> None:
        """The later of equals wins, so that the search keeps moving."""
        if draft.viable:
            holder = self.cells.setdefault(cell := cell_of(draft), draft)
            if draft.closure >= holder.closure:
                self.cells[cell] = draft

    def refiled(self) -> Archive:
        """A goal that is closed or refuted in one draft changes all that share it."""
        return Archive(self.cells.values())


class Evolution:
    def __init__(
        self, session: ModelSession, drafts: Iterable[Draft] = (), kept: Mapping[str, str] = {}
    ) -> None:
        self.session, self.search, self.limits = session, session.search, session.settings.evolve
        self.archive = Archive([Draft(session.search, session.root), *drafts])
        self._kept = kept
        self._round = 0
        self._failures: dict[str, SavedFailure] = {}
        self._recombined: set[str] = set()
        self._turns: Counter[str] = Counter()

    def run(self, saved: SavedEvolution | None = None) -> None:
        session = self.session
        question = self._restore(saved) if saved else None
        session.model.begin("evolve", self.limits.rounds)
        while self._round < self.limits.rounds and not session.done and self.search.left > 0:
            if question:
                parent = restored_draft(self.search, session.root, question.parent)
                goal, operator = self.search.graph.goals[question.goal], question.operator
            elif drawn := self._draw():
                parent, goal, operator = drawn
            else:
                return
            if operator == "recombination":
                steps = self._recombine(goal)
            else:
                steps = self._ask(goal, question or self._question(parent, goal, operator))
            for step in steps:
                self.archive.add(parent.extended(step))
            self._keep_schemas(steps)
            self.archive = self.archive.refiled()
            best = max(draft.closure for draft in self.archive.cells.values())
            played = RoundPlayed(
                round=self._round,
                goal=goal.id,
                cells=len(self.archive.cells),
                operator=operator,
                accepted=len(steps),
                closure=float(best),
            )
            self.search.record(played)
            self._round, question = self._round + 1, None

    def _save(self, question: Question) -> None:
        saved = SavedEvolution(
            session=self.session.saved(),
            round=self._round,
            question=question,
            drafts=tuple(map(saved_draft, self.archive.cells.values())),
            kept=dict(self._kept),
            failures=self._failures,
            recombined=tuple(self._recombined),
            turns=dict(self._turns),
        )
        self.session.memory.save(saved.model_dump(mode="json"))

    def _restore(self, saved: SavedEvolution) -> Question | None:
        """Returns the question that was about to be asked."""
        search, root = self.search, self.session.root
        self.session.restore(saved.session)
        drafts = (restored_draft(search, root, draft) for draft in saved.drafts)
        self.archive = Archive([Draft(search, root), *drafts])
        self._round, self._kept, self._failures = saved.round, saved.kept, dict(saved.failures)
        self._recombined, self._turns = set(saved.recombined), Counter(saved.turns)
        return saved.question if saved.question.goal in search.graph.goals else None

    def _operator(self, goal: Goal) -> str:
        """What costs nothing goes first. Empty if no operator applies."""
        limits, library = self.limits, self.search.tools.library
        new = limits.recombination and goal.id not in self._recombined
        if new and library and library.relevant(goal.state, 1):
            return "recombination"
        failed = self._failures.get(goal.id)
        if limits.repair and failed and failed.repairs < REPAIRS_IN_A_ROW:
            return "repair"
        # With no decomposition, a repair still needs a whole proof to start from.
        return "decomposition" if limits.decomposition else "proof" if limits.repair else ""

    def _draw(self) -> tuple[Draft, Goal, str] | None:
        drafts = list(self.archive.cells.values())
        goals = dict.fromkeys(goal for draft in drafts for goal in draft.open_goals)
        operators = {goal: self._operator(goal) for goal in goals}
        if not (parents := [d for d in drafts if any(map(operators.get, d.open_goals))]):
            return None
        # A goal that has had its turns gives way to those that have not.
        appeal = {g: bool(operators[g]) / (1 + self._turns[g.id]) ** 2 for g in goals}
        weights = [
            math.exp(parent.closure / TEMPERATURE) * max(appeal[g] for g in parent.open_goals)
            for parent in parents
        ]
        # Seeded for each round, so that a resumed search draws as the first would have.
        chance = random.Random(f"{self.session.settings.seed} {self._round}")
        [parent] = chance.choices(parents, weights)
        [goal] = chance.choices(parent.open_goals, [appeal[g] for g in parent.open_goals])
        return parent, goal, operators[goal]

    def _recombine(self, goal: Goal) -> list[Step]:
        session, library = self.session, self.search.tools.library
        self._recombined.add(goal.id)
        found = (
            schemas.applications(library, session.workbench, goal, session.share) if library else []
        )
        outcomes = (
            session.submit(goal, p, "library") for p in found if not self.search.closed(goal)
        )
        return [outcome.step for outcome in outcomes if outcome.step]

    def _question(self, parent: Draft, goal: Goal, operator: str) -> Question:
        session = self.session
        self._turns[goal.id] += 1
        failed = self._failures[goal.id] if operator == "repair" else None
        others = self.search.graph.steps[goal.id][-SHOWN_OPENINGS:]
        messages = session.opening(
            "evolve",
            goal,
            holes=self.limits.decomposition,
            lemmas=session.lemmas.about(goal),
            examples=session.examples(goal) if self.limits.recombination else [],
            failed=failed and failed.written,
            feedback=failed and failed.feedback,
            others=[] if failed else [clipped(written(s.proposal), 1000) for s in others],
            kept=[
                command.without_proof
                for text in self._kept.values()
                for command in split_commands(text)
            ],
        )
        return Question(
            parent=saved_draft(parent), goal=goal.id, operator=operator, messages=messages
        )

    def _ask(self, goal: Goal, question: Question) -> list[Step]:
        """Decomposition and repair: the model proposes a step at the goal."""
        session = self.session
        self._save(question)
        reply = session.model.complete(question.messages)
        # A proof of the whole theorem is welcome wherever it was asked for.
        if goal != session.root and session.take_if_complete(session.root, reply.text, "prover"):
            return []
        outcome = session.take([goal], reply, kept=self._kept, holes=self.limits.decomposition)
        before = self._failures.pop(goal.id, None)
        if outcome.attempt and outcome.attempt.failure:
            self._failures[goal.id] = SavedFailure(
                written=written(outcome.attempt.proposal),
                feedback=outcome.feedback,
                repairs=before.repairs + 1 if before and question.operator == "repair" else 0,
            )
        wanted = outcome.step and (self.limits.decomposition or not outcome.step.premises)
        return [outcome.step] if outcome.step and wanted else []

    def _keep_schemas(self, steps: list[Step]) -> None:
        """Closed subgraphs join the library at once, and may then serve any open goal."""
        search = self.search
        if search.tools.library and not self.session.done:
            goals = (search.graph.goals[g] for step in steps for g in (step.goal, *step.premises))
            for goal in filter(search.closed, goals):
                schemas.keep(search, goal)
                self._recombined.clear()


def evolve(session: ModelSession) -> None:
    saved = read_state(SavedEvolution, session.memory.state)
    if saved or not session.prepass(session.root):
        Evolution(session).run(saved)
