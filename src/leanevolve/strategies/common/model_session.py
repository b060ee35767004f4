"""Sends one hole's prompts, and parses and checks the replies."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from leanevolve.core.attempts import Attempt, laid_out
from leanevolve.core.deadline import Deadline
from leanevolve.core.errors import UsageError
from leanevolve.core.values import Goal, Proposal, Step
from leanevolve.llm.excerpt import clipped
from leanevolve.llm.exchange import Model, Reply
from leanevolve.llm.feedback import attempt_errors, in_brief
from leanevolve.llm.prompts import render
from leanevolve.llm.readings import GoalContext, Reading, assuming, code_blocks, readings
from leanevolve.llm.replies import lean_code
from leanevolve.prover import automation, schemas
from leanevolve.search.assemble import renamed
from leanevolve.search.goal_search import GoalSearch
from leanevolve.search.rounds import HoleMemory
from leanevolve.strategies.common.calls import Calls, GiveUpError
from leanevolve.strategies.common.conversation import SavedSession
from leanevolve.strategies.common.drafts import proved_helpers
from leanevolve.strategies.common.lemma_search import LemmaSearch, unknown_names
from leanevolve.strategies.common.prompt_context import MAX_STATE, PromptContext
from leanevolve.syntax.commands import PROOF_WORDS, split_commands
from leanevolve.syntax.names import mentioned, unqualified

MAX_READINGS = 12
REFUTE_SECONDS = 2


@dataclass(frozen=True)
class ReplyOutcome:
    """What came of a reply."""

    goal: Goal
    # The attempt of the reply as it was written; `None` if it held no proof.
    attempt: Attempt | None = None
    # The checked step that it gave, perhaps after its failing parts were cut out.
    step: Step | None = None
    # For the model, if the goal is still open: what is wrong, and the goals that are left.
    faults: str = ""
    left: str = ""

    @property
    def feedback(self) -> str:
        return f"{self.faults}\n\n{self.left}".strip()


class ModelSession(PromptContext):
    def __init__(self, search: GoalSearch, model: Model, root: Goal, memory: HoleMemory) -> None:
        super().__init__(search, root)
        self.memory = memory
        self.model = Calls(search, model)
        self.lemmas = LemmaSearch(search, self.settings.lemmas, self.unfolded)
        self._schemas: dict[str, schemas.ApplicableSchemas] = {}
        self._tried: set[tuple[str, ...]] = set()
        self._unusable = 0

    def saved(self) -> SavedSession:
        shown = self._schemas.get(self.root.id)
        return SavedSession(
            calls=self.model.made,
            asked=dict(self.model.asked),
            unusable=self._unusable,
            tried=tuple(self._tried),
            schemas=tuple(schema.name for schema in shown.schemas) if shown else (),
            reduction=automation.reduction(self.search, self.root, self.share),
        )

    def restore(self, saved: SavedSession) -> None:
        """Go on from a checkpoint, whose steps are in the search's graph already."""
        graph, library = self.search.graph, self.search.tools.library
        self.model.made, self._unusable = saved.calls, saved.unusable
        self.model.asked.update(saved.asked)
        self._tried.update(saved.tried)
        self.search.reductions[self.root.id] = lambda _: saved.reduction
        for goal, steps in graph.steps.items():
            for step in steps if self.root.id in graph.ancestors(goal) else ():
                self.enter(graph.goals[goal], step)
        if library and saved.schemas:
            shown = schemas.ApplicableSchemas(library, self.workbench, self.root, self.share)
            # The library has grown since, and one of them may have been pruned.
            with contextlib.suppress(UsageError):
                shown.schemas = library.get(*saved.schemas)
            self._schemas[self.root.id] = shown

    @property
    def done(self) -> bool:
        return self.search.closed(self.root)

    def examples(self, goal: Goal) -> list[str]:
        """Proved schemas of the library, which a reply at this goal may then cite by name."""
        library = self.search.tools.library
        if not library or not library.relevant(goal.state, 1):
            return []
        applicable = self._schemas[goal.id] = schemas.ApplicableSchemas(
            library, self.workbench, goal, self.share
        )
        return [
            clipped(schema.source(), 1200)
            for schema in applicable.schemas
            if not self.copies_a_theorem(schema, applicable.stub(schema))
        ]

    @property
    def share(self) -> float:
        """The built-in prover's time between two model calls."""
        return min(self.settings.mend_seconds, self.search.left / 8)

    def prepass(self, goal: Goal) -> bool:
        """Give a goal to the built-in prover before any model sees it."""
        left, seconds = self.search.left, self.share
        if goal == self.root:
            # The search for a counterexample has had some of the first third.
            third = max(left - self.search.tools.timeout * 2 / 3, left / 9)
            seconds = min(self.settings.prepass_seconds, third)
        return self.settings.prepass and self._close_automatically(goal, seconds)

    def _close_automatically(self, goal: Goal, seconds: float) -> bool:
        key = (goal.shape, *(command.statement for command in self._scope(goal)[1]))
        if key in self._tried or seconds <= 0:
            return self.search.closed(goal)
        ablated = self.settings.name == "evolve" and not self.settings.evolve.recombination
        if (automation.by_prover if ablated else automation.close)(self.search, goal, seconds):
            return True
        self._tried.add(key)
        return False

    def close_holes(self, step: Step) -> None:
        """Each premise goes to the built-in prover, unless one has a counterexample."""
        search, time = self.search, Deadline(self.share)
        pending = [search.graph.goals[p] for p in step.premises if not search.graph.closed(p)]
        for goal in pending:
            seconds = min(REFUTE_SECONDS, time.left / (3 * len(pending)))
            if goal.id in search.graph.refuted or (
                seconds > 0 and automation.disprove(search, goal, seconds)
            ):
                return
        for index, goal in enumerate(pending):
            self._close_automatically(goal, time.left / (len(pending) - index))

    def _readings(
        self, goal: Goal, blocks: Sequence[str], kept: Mapping[str, str]
    ) -> list[Reading]:
        owner, helpers = self._scope(goal)
        theorems = [*(command for command in self.known if command.kind in PROOF_WORDS), *helpers]
        # The reply's own proof of one of the user's open lemmas is better than none.
        declared = [
            command for command in theorems if command in helpers or not self.pending(command)
        ]
        found = readings(blocks, GoalContext(goal.state, owner, declared, kept))[:MAX_READINGS]
        taken = {name for command in (*self.known, *helpers) for name in command.names}
        for index, (proposal, likely) in enumerate(found):
            if any(helper.name in taken for helper in split_commands(proposal.helpers)):
                found[index] = Reading(
                    renamed(self.workbench, goal, proposal, taken, taken), likely
                )
        if applicable := self._schemas.get(goal.id) or self._schemas.get(self.root.id):
            names = {schema.name for schema in applicable.schemas}
            cites = (not names.isdisjoint(mentioned(laid_out(r.proposal))) for r in found)
            found = [
                reading._replace(proposal=applicable.completed(reading.proposal))
                if cited
                else reading
                for reading, cited in zip(found, cites, strict=True)
            ]
        return found

    def read(
        self, goals: Sequence[Goal], reply: str, kept: Mapping[str, str] = {}
    ) -> tuple[Goal, Attempt] | None:
        """The reading of a reply that gets furthest, and its goal: the first, among equals."""
        blocks = code_blocks(reply)
        time = Deadline(self.search.check_seconds)
        likely: list[tuple[Goal, Attempt]] = []
        # A proof of the root may also close a hole, which would leave the other holes open.
        for goal in sorted(goals, key=lambda goal: goal != self.root):
            found = self._readings(goal, blocks or [lean_code(reply)], kept)
            proposals = [reading.proposal for reading in found]
            tried = self.workbench.try_each(
                goal, proposals, max(time.left, 1), max(time.left, 1) / 2
            )
            if closing := next((attempt for attempt in tried if attempt.closes), None):
                return goal, closing
            # Text with no fence is prose, unless Lean can make something of it.
            pairs = zip(found, tried, strict=False)
            likely += [(goal, a) for r, a in pairs if r.likely and (blocks or not a.failure)]
        return min(
            likely, key=lambda item: (_distance(item[1]), goals.index(item[0])), default=None
        )

    def take(
        self,
        goals: Sequence[Goal],
        reply: Reply,
        role: str = "prover",
        kept: Mapping[str, str] = {},
        holes: bool = True,
    ) -> ReplyOutcome:
        """Submit a reply. With `holes`, outside a baseline, what works of it is kept."""
        goal, tried = self.read(goals, reply.text, kept) or (goals[0], None)
        self._unusable = 0 if tried else self._unusable + 1
        if self._unusable >= self.settings.unusable_replies and not self.settings.pure:
            advice = "raise --max-tokens" if reply.cut_off or reply.empty else "try another model"
            raise GiveUpError(f"{self._unusable} replies in a row held no Lean proof; {advice}")
        if not tried:
            self.search.diagnosis = self.search.diagnosis or "a reply held no Lean proof"
            return ReplyOutcome(goal, faults=render("unusable", cut_off=reply.cut_off))
        return self.submit(goal, tried.proposal, role, holes, reply.cut_off)

    def take_if_complete(self, goal: Goal, reply: str, role: str) -> bool:
        """Take a finished proof from a reply that was asked for something else."""
        found = self.read([goal], reply) if code_blocks(reply) else None
        if found and found[1].closes:
            self.search.submit(goal, found[1].proposal, role)
        return self.search.closed(goal)

    def _salvaged(self, goal: Goal, failed: Attempt) -> Attempt | None:
        """What works of a proof. If nothing of its tactics does, its helpers may still serve."""
        search, helpers = self.search, failed.proposal.helpers
        if found := search.salvage(goal, failed, max(self.share, 2)):
            return found
        if proved := proved_helpers(helpers, failed):
            rest = Proposal(helpers="\n\n".join(proved.values()), proof=assuming(proved))
            found = search.submit(goal, rest, "salvage")
        return found if found and found.step else None

    def submit(
        self, goal: Goal, proposal: Proposal, origin: str, holes: bool = True, cut_off: bool = False
    ) -> ReplyOutcome:
        search = self.search
        attempt = working = search.submit(goal, proposal, origin)
        if holes and not self.settings.pure:
            if attempt.failure and self.share > 0:
                working = self._salvaged(goal, attempt) or attempt
            if working.step:
                self.enter(goal, working.step)
                self.close_holes(working.step)
        if search.closed(goal):
            return ReplyOutcome(goal, attempt, working.step)
        left = [premise for premise in working.premises if not search.closed(premise)]
        refuted = {p: search.counterexamples[p.id] for p in left if p.id in search.counterexamples}
        errors = attempt_errors(attempt)
        faults = render(
            "feedback",
            cut_off=cut_off,
            errors=errors,
            near={name: self.lemmas.near(name) for name in unknown_names(attempt)},
            waits_on=sorted(
                map(unqualified, set(working.step.waits_on if working.step else ()) - search.usable)
            ),
            refuted=[(clipped(p.state, MAX_STATE), found.values) for p, found in refuted.items()],
        )
        states = [
            clipped(p.state, MAX_STATE // 2) for p in left[:3] if working.step and not refuted
        ]
        search.diagnosis = f"last error: {in_brief(errors[0])}" if errors else "a proof left holes"
        return ReplyOutcome(goal, attempt, working.step, faults, render("left", states=states))


def _distance(attempt: Attempt) -> tuple[int, int]:
    """How far an attempt is from a proof: whether it fails, and how much of it lies unread."""
    errors = attempt.errors
    lines = laid_out(attempt.proposal).split("\n")
    if not errors:
        return 0, 0
    # A restated theorem that does not give the goal was no answer to it.
    misfit = "".join(lines[errors[0].line - 1 : errors[0].line]).endswith("<;> assumption")
    return 1 + misfit, len(lines) - errors[0].line
