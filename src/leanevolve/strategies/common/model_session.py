"""Sends one hole's prompts, and parses and checks the replies."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from leanevolve.core.attempts import Attempt
from leanevolve.core.axioms import ALLOWING
from leanevolve.core.deadline import Deadline
from leanevolve.core.errors import UsageError
from leanevolve.core.values import Goal, Proposal, Step
from leanevolve.llm.excerpt import clipped
from leanevolve.llm.exchange import Model, Reply
from leanevolve.llm.feedback import attempt_errors, in_brief
from leanevolve.llm.prompts import render
from leanevolve.llm.readings import Reading, assuming, code_blocks, theorem_names
from leanevolve.prover import automation, schemas
from leanevolve.search.goal_search import GoalSearch
from leanevolve.search.rehearsal import objections
from leanevolve.search.rounds import HoleMemory
from leanevolve.search.unaudited import as_command
from leanevolve.strategies.common.calls import Calls, GiveUpError
from leanevolve.strategies.common.conversation import SavedSession
from leanevolve.strategies.common.drafts import proved_helpers
from leanevolve.strategies.common.lemma_search import LemmaSearch, unknown_names
from leanevolve.strategies.common.prompt_context import MAX_STATE
from leanevolve.strategies.common.reply_reader import Read, ReplyReader
from leanevolve.syntax.commands import split_commands
from leanevolve.syntax.names import answers_to, unqualified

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


class ModelSession(ReplyReader):
    def __init__(self, search: GoalSearch, model: Model, root: Goal, memory: HoleMemory) -> None:
        super().__init__(search, root)
        self.memory = memory
        self.model = Calls(search, model)
        self.lemmas = LemmaSearch(search, self.settings.lemmas, self.unfolded)
        self._tried: set[tuple[str, ...]] = set()
        self._unusable = 0
        self._is_mutual = bool(
            self.declaration.value and self.workbench.block(self.declaration)[1:]
        )
        self._joined: Proposal | None = None

    def saved(self) -> SavedSession:
        # The prover's search is not saved, so this is the last chance to ask how far it got.
        automation.reduction(self.search, self.root, self.share)
        shown = self._schemas.get(self.root.id)
        return SavedSession(
            calls=self.model.made,
            asked=dict(self.model.asked),
            unusable=self._unusable,
            tried=tuple(self._tried),
            schemas=tuple(schema.name for schema in shown.schemas) if shown else (),
        )

    def restore(self, saved: SavedSession) -> None:
        """Go on from a checkpoint, whose steps are in the search's graph already."""
        graph, library = self.search.graph, self.search.tools.library
        self.model.made, self._unusable = saved.calls, saved.unusable
        self.model.asked.update(saved.asked)
        self._tried.update(saved.tried)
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
        """Whether the hole is closed, perhaps by the replies to other theorems of its block."""
        search = self.search
        joined = self._is_mutual and search.tools.mutual.joined(self.workbench, self.declaration)
        if joined and joined != self._joined and not search.graph.closed(self.root.id):
            self._joined = joined
            search.submit(self.root, joined, "prover")
        return search.closed(self.root)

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
        if self.settings.prepass and not self._close_automatically(goal, seconds):
            self.reduction(goal)
        return self.settings.prepass and self.search.closed(goal)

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

    def take(
        self,
        goals: Sequence[Goal],
        reply: Reply,
        role: str = "prover",
        kept: Mapping[str, str] = {},
        holes: bool = True,
    ) -> ReplyOutcome:
        """Submit a reply. With `holes`, outside a baseline, what works of it is kept."""
        read = self.read(goals, reply.text, kept)
        self._unusable = 0 if read else self._unusable + 1
        if self._unusable >= self.settings.unusable_replies and not self.settings.pure:
            advice = "raise --max-tokens" if reply.cut_off or reply.empty else "try another model"
            raise GiveUpError(f"{self._unusable} replies in a row held no Lean proof; {advice}")
        if not read:
            self.search.diagnosis = self.search.diagnosis or "a reply held no Lean proof"
            return ReplyOutcome(goals[0], faults=render("unusable", cut_off=reply.cut_off))
        outcome = self._submit(read, role, holes, reply.cut_off)
        if self.done and any(self.declaration.written in code for code in code_blocks(reply.text)):
            # A copy of the user's sketch may have filled its other holes too.
            for other in self.declaration.goals:
                if not self.search.closed(other):
                    self.take_if_complete(other, reply.text, role, kept)
        return outcome

    def take_if_complete(
        self, goal: Goal, reply: str, role: str, kept: Mapping[str, str] = {}
    ) -> bool:
        """Take a finished proof from a reply that was asked for something else."""
        read = self.read([goal], reply, kept) if code_blocks(reply) else None
        if read and read.closes:
            self._submit(read, role, holes=False)
        return self.search.closed(goal)

    def _salvaged(self, goal: Goal, failed: Attempt) -> Attempt | None:
        """What works of a proof. If nothing of its tactics does, its helpers may still serve."""
        search, helpers = self.search, failed.proposal.helpers
        if found := search.salvage(goal, failed, max(self.share, 2)):
            return found
        proved = "\n\n".join(proved_helpers(helpers, failed).values())
        if names := theorem_names(split_commands(proved)):
            found = search.submit(goal, Proposal(helpers=proved, proof=assuming(names)), "salvage")
        return found if found and found.step else None

    def submit(self, goal: Goal, proposal: Proposal, origin: str) -> ReplyOutcome:
        return self._submit(Read(goal, Attempt(proposal), Reading(proposal)), origin)

    def _submit(
        self, read: Read, origin: str, holes: bool = True, cut_off: bool = False
    ) -> ReplyOutcome:
        search, goal = self.search, read.goal
        hole = goal if goal in self.declaration.goals else self.root
        attempt = working = search.submit(goal, read.attempt.proposal, origin)
        if attempt.step and read.recursive and not search.closed(goal):
            search.recursive[goal.id] = read.recursive
        if holes and not self.settings.pure and not search.closed(goal):
            if attempt.failure and self.share > 0:
                working = self._salvaged(goal, attempt) or attempt
            if working.step:
                self.enter(goal, working.step)
                self.close_holes(working.step)
        refusals = objections(search, self.declaration) if search.closed(hole) else []
        search.objection = "".join(refusals[:1])
        if refusals:
            search.withdraw(hole, search.objection)
            return ReplyOutcome(goal, attempt, faults=render("in_file", errors=refusals))
        notes = list(read.reading.notes)
        if self._is_mutual and search.closed(hole):
            command = as_command(search, self.declaration)
            search.tools.mutual.offer(self.workbench, self.declaration, command)
        elif self._is_mutual and working.step and working.proposal.in_place:
            search.tools.mutual.offer(self.workbench, self.declaration, working.proposal)
            notes.append("The theorems of a `mutual` block hold only together. Give them all.")
        # A step in place may be one of the whole theorem, and then belongs in no draft of a hole.
        step = working.step if working.step and working.step.goal == goal.id else None
        if search.closed(goal):
            return ReplyOutcome(goal, attempt, step)
        left = [premise for premise in working.premises if not search.closed(premise)]
        refuted = {p: search.counterexamples[p.id] for p in left if p.id in search.counterexamples}
        errors = attempt_errors(attempt, read.reading.is_written)
        unknown = unknown_names(attempt)
        misplaced = {name: why for name in unknown if (why := self._why_unknown(name))}
        faults = render(
            "feedback",
            cut_off=cut_off,
            notes=[*notes, *misplaced.values()],
            errors=errors,
            near={name: self.lemmas.near(name) for name in unknown if name not in misplaced},
            waits_on=sorted(
                map(unqualified, set(working.step.waits_on if working.step else ()) - search.usable)
            ),
            refuted=[(clipped(p.state, MAX_STATE), found.values) for p, found in refuted.items()],
        )
        states = [
            clipped(p.state, MAX_STATE // 2) for p in left[:3] if working.step and not refuted
        ]
        search.diagnosis = f"last error: {in_brief(errors[0])}" if errors else "a proof left holes"
        if attempt.failure == "kernel" and ALLOWING in errors[0]:
            search.remarks[f"a proof was refused, since {errors[0]}"] = None
            search.diagnosis = ""
        return ReplyOutcome(goal, attempt, step, faults, render("left", states=states))

    def _why_unknown(self, name: str) -> str:
        """For a name that the file declares too late. The user hears of it too."""
        workbench, (start, end) = self.workbench, self.declaration.command

        def means(written: str) -> bool:
            namespace = name.removesuffix(written)
            is_inside = answers_to(name, written) and self.declaration.name.startswith(namespace)
            return is_inside or answers_to(written, name)

        for command in workbench.commands:
            if any(map(means, command.names)):
                if start <= command.start < end:
                    return f"`{name}` can be called only in a proof of the whole theorem."
                if command.start >= end:
                    line = workbench.source.text.count("\n", 0, command.start + command.heading[0])
                    remark = f"`{name}` was wanted, but stands later, at line {line + 1}"
                    self.search.remarks[f"{remark}: move it above this declaration"] = None
                    return f"`{name}` stands later in the file. Prove what you need as a helper."
        return ""
