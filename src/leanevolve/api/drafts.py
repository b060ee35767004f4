"""An open file, and the steps that have been checked at its declarations so far."""

import copy
import textwrap
from collections.abc import Sequence

from leanevolve.api.answers import Checked, Note, OpenDeclaration, OpenGoal, OpenHole, Shown, Trial
from leanevolve.core.attempts import Attempt
from leanevolve.core.deadline import Deadline
from leanevolve.core.files import unix_text
from leanevolve.core.values import Fill, Goal, Message, Proposal, Rung, UnauditedProof
from leanevolve.kernel.declarations import Declaration
from leanevolve.kernel.workbench import Workbench
from leanevolve.search.assemble import assemble
from leanevolve.search.editing import proof_edits
from leanevolve.search.goal_search import MAX_CHECK_SECONDS, GoalSearch, Tools
from leanevolve.search.inputs import Input
from leanevolve.search.unaudited import unresolved_result
from leanevolve.syntax.edits import edited_span
from leanevolve.syntax.names import unqualified
from leanevolve.syntax.proofs import as_tactics
from leanevolve.workers.pool import Pool

ORIGIN = "agent"
# Of one declaration. Beyond it, the oldest that its best steps do not use are forgotten.
MAX_REMEMBERED_GOALS = 2000


def _tidy(text: str) -> str:
    return textwrap.dedent(unix_text(text)).strip("\n")


def _proposal(proof: str, helpers: str = "") -> Proposal:
    proof = _tidy(proof)
    return Proposal(
        proof=_tidy(as_tactics(proof)) if proof.split()[:1] == ["by"] else proof,
        helpers=_tidy(helpers),
    )


def _open(goals: Sequence[Goal]) -> tuple[OpenGoal, ...]:
    return tuple(OpenGoal(id=goal.id, state=goal.state) for goal in dict.fromkeys(goals))


def _note(message: Message, proposal: Proposal) -> Note:
    # Lean read the helpers, then a line with `by`, then the proof.
    by = proposal.helpers.count("\n") + 2
    if proposal.helpers and message.line < by:
        return Note(part="helpers", **dict(message))
    moved = message.model_copy(update={"line": max(message.line - by, 1)})
    return Note(part="proof", **dict(moved))


def _trial(attempt: Attempt) -> Trial:
    rung: Rung = "kernel_checked" if attempt.step else "elaborated"
    unknown = attempt.failure in ("timeout", "crash")
    return Trial(
        proof=attempt.proposal.proof,
        status=("unresolved" if unknown else "refused")
        if attempt.failure
        else ("leaves_goals" if attempt.premises else "closes"),
        rung=rung if attempt.failure in (None, "kernel") else "none",
        failure=attempt.failure,
        messages=tuple(_note(message, attempt.proposal) for message in attempt.messages),
        goals=() if attempt.failure else _open(attempt.premises),
        lean_seconds=round(attempt.seconds, 4),
    )


class DeclarationDraft:
    """One declaration's graph of checked steps. Each call brings the pool that it may use."""

    def __init__(self, given: Input, workbench: Workbench, declaration: Declaration) -> None:
        self.given, self.workbench, self.declaration = given, workbench, declaration
        self.name = declaration.name
        self._search = GoalSearch(workbench, self.name, Tools())
        self.graph = self._search.graph
        for goal in declaration.goals:
            self._search.add_goal(goal)

    def _on(self, pool: Pool) -> GoalSearch:
        search = copy.copy(self._search)
        search.workbench = copy.copy(self.workbench)
        search.workbench.pool = pool
        search.deadline = Deadline(MAX_CHECK_SECONDS)
        return search

    def _forget_oldest(self) -> None:
        graph = self.graph
        with self._search.mutex:
            if (excess := len(graph.goals) - MAX_REMEMBERED_GOALS) > 0:
                used = {g.id for root in self.declaration.goals for g, _ in graph.walk(root.id)}
                oldest = [goal for goal in graph.goals if goal not in used][:excess]
                for goal in oldest:
                    graph.forget(goal)
                self.workbench.forget(oldest)

    @property
    def begun(self) -> bool:
        return any(self.graph.steps[goal.id] for goal in self.declaration.goals)

    @property
    def open(self) -> list[Goal]:
        return [left for goal in self.declaration.goals for left in self._search.open_goals(goal)]

    @property
    def waits_on(self) -> list[str]:
        return sorted({n for goal in self.declaration.goals for n in self.graph.waits_on(goal.id)})

    def proposals_for(self, pool: Pool, now: Declaration) -> list[tuple[Goal, Proposal]]:
        """The best proofs so far, with their holes, for the declaration as it was read again."""
        begun = {g.state: g.id for g in self.declaration.goals if self.graph.steps[g.id]}
        workbench = self._on(pool).workbench
        return [
            (g, assemble(workbench, self.graph, begun[g.state]))
            for g in now.goals
            if g.state in begun
        ]

    def inherit(self, pool: Pool, earlier: DeclarationDraft) -> None:
        """Check again what was found before the file changed. What no longer holds is dropped."""
        for goal, proposal in earlier.proposals_for(pool, self.declaration):
            self._on(pool).submit(goal, proposal, ORIGIN)

    def check(self, pool: Pool, goal: Goal, proof: str, helpers: str) -> Checked:
        attempt = self._on(pool).submit(goal, _proposal(proof, helpers), ORIGIN)
        self._forget_oldest()
        left, waits_on = self.open, list(map(unqualified, self.waits_on))
        if attempt.failure and "restates" in " ".join(m.text for m in attempt.messages):
            advice = "Tactics such as `intro` are no step alone. Keep them, and add the next ones."
        elif attempt.failure:
            advice = "Correct the proof, or put `sorry` for the part that fails to keep the rest."
        elif left:
            advice = "Check a proof at each id under `open`, or run the prover on the declaration."
        elif waits_on:
            advice = f"Prove {', '.join(waits_on)} too, since this rests on it, and then audit."
        else:
            advice = f"Audit {self.name}: it is not proved until then."
        return Checked(
            **dict(_trial(attempt)),
            declaration=self.name,
            open=_open(left),
            waits_on=tuple(waits_on),
            next=advice,
        )

    def try_each(
        self, pool: Pool, goal: Goal, tactics: Sequence[str], seconds: float
    ) -> list[Trial]:
        workbench, proposals = self._on(pool).workbench, [_proposal(tactic) for tactic in tactics]
        attempts: list[Attempt] = []
        # The list is cut short where a worker had to be ended.
        while rest := proposals[len(attempts) :]:
            found = workbench.try_each(goal, rest, seconds * len(rest) + 1, seconds, stop=False)
            attempts += found or [Attempt(rest[0], "timeout")]
        for attempt in attempts:
            for premise in attempt.premises:
                self._search.add_goal(premise)
        self._forget_oldest()
        return [_trial(attempt) for attempt in attempts]

    def listed(self) -> OpenDeclaration:
        found, text = self.declaration, self.workbench.source.text
        return OpenDeclaration(
            name=self.name,
            file=self.given.source,
            line=found.line,
            statement=found.statement,
            holes=tuple(
                OpenHole(
                    line=found.line_of(hole, text),
                    goals=_open(hole.goals),
                    obstacle=hole.obstacle,
                )
                for hole in found.holes
            ),
        )

    def shown(self, pool: Pool) -> Shown:
        workbench = self._on(pool).workbench
        found, text = self.declaration, self.workbench.source.text
        fills = tuple(
            Fill(
                hole=i,
                shapes=(),
                proposals=tuple(assemble(workbench, self.graph, g.id) for g in hole.goals),
            )
            for i, hole in enumerate(found.holes)
            if any(self.graph.steps[goal.id] for goal in hole.goals)
        )
        proof = UnauditedProof(result=unresolved_result(self.workbench, found), fills=fills)
        start, end = found.command
        edits = proof_edits(workbench, [(found, proof)])
        return Shown(
            **dict(self.listed()),
            text=text[start:end],
            imports=tuple(self.workbench.source.modules),
            errors=tuple(map(str, self.workbench.errors[:10])),
            draft=edited_span(text, found.command, edits) if fills else "",
            open=_open(self.open),
            rung="kernel_checked" if fills else "none",
        )
