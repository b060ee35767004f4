"""One generation: from Shinka's choice of parent to a judged child.

A `proposal` event, with the prompt, is written before anything is paid, and a `turn` event closes
it. A resume sends the prompts of unclosed proposals again, and the client answers from the record.
"""

import json
import threading
from collections.abc import Collection, Sequence

from leanevolve.campaign import moves
from leanevolve.campaign.goals import open_goals, served_by
from leanevolve.campaign.population import Candidate, Generation, Population
from leanevolve.campaign.prompt import Prompter, Situation
from leanevolve.campaign.replies import UnusableError, child_block
from leanevolve.campaign.results import Auditor, refutation
from leanevolve.campaign.schedule import Spotlight
from leanevolve.campaign.settings import MAX_STEPS, CampaignSettings
from leanevolve.campaign.shinka_link import Choice
from leanevolve.campaign.spotlights import Spotlights, checked_path
from leanevolve.core.events import Event
from leanevolve.core.progress import Progress
from leanevolve.core.run_events import (
    GoalNoted,
    ProposalMade,
    RunStarted,
    SpotlightChanged,
    TurnEnded,
    TurnOutcome,
)
from leanevolve.core.values import Result
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.llm.exchange import Model, ProviderError
from leanevolve.project.config import GoalSpec


class Campaign:
    """Its state follows from the run's events, so a resumed campaign is the same as a live one."""

    def __init__(
        self,
        evaluator: Evaluator,
        population: Population,
        settings: CampaignSettings,
        schedule: Sequence[Spotlight],
        events: Sequence[Event],
    ) -> None:
        self.evaluator, self.population, self.settings = evaluator, population, settings
        self.goals = {goal.name: goal for goal in evaluator.config.goals}
        self.auditor = Auditor(evaluator, RunStarted.read(events[0]).provenance.project_fingerprint)
        self.spotlights = Spotlights(schedule)
        self.proposals: dict[int, ProposalMade] = {}
        self.turns: dict[int, TurnEnded] = {}
        self.refuted: dict[str, Result] = {}
        self.notes: dict[str, str] = {}
        # A model and its prompts, or neither on the built-in route.
        self.asking: tuple[Model, Prompter] | None = None
        self._tried: set[tuple[str, bool, frozenset[str]]] = set()
        self._mutex = threading.RLock()
        for event in events:
            self._on_event(event)
        # A resume gives back the steps that the provider's faults took.
        lost = sum(turn.outcome == "provider" for turn in self.turns.values())
        self.steps = settings.proposal_steps + lost
        # The latest fault that cost a turn.
        self.fault: ProviderError | None = None
        population.run.listeners.append(self._on_event)

    def _on_event(self, event: Event) -> None:
        self.spotlights.on_event(event)
        # New dictionaries, since other threads may be reading the old.
        for proposal in ProposalMade.among([event]):
            self.proposals = self.proposals | {proposal.generation: proposal}
        for turn in TurnEnded.among([event]):
            self.turns = self.turns | {turn.generation: turn}
        for note in GoalNoted.among([event]):
            self.notes[note.goal] = note.text
        for result in Result.among([event]):
            if result.status == "refuted":
                self.refuted = self.refuted | {result.name: result}

    def attainable(self, member: Candidate | None = None, aim: str = "") -> list[GoalSpec]:
        accepted = (member or self.population.best).accepted
        return open_goals(self.evaluator.config, accepted, self.refuted, aim)

    @property
    def unusable(self) -> int:
        return sum(turn.outcome == "unusable" for turn in self.turns.values())

    @property
    def exhausted(self) -> bool:
        """Nothing is left to gain. The built-in prover would only repeat a turn that failed."""
        names = [goal.name for goal in self.attainable()]
        stuck = self.asking is None and all(
            (goal.name, False, frozenset(self.population.best.accepted)) in self._tried
            for goal in self.attainable()
            if self.population.best.accepted >= set(goal.depends_on)
        )
        return not names or (stuck and not self.spotlights.next(names))

    def propose(self, choice: Choice) -> ProposalMade:
        generation = Generation(self.population, choice.generation, choice.island)
        parent = self.population[choice.parent]
        if self.settings.share_proofs:
            parent = moves.catch_up(generation, parent, self.population.best)
        with self._mutex:
            spotlight = self.spotlights.next([goal.name for goal in self.attainable()])
            aim = spotlight.goal if spotlight else ""
            started = self._started(spotlight) if spotlight else None
            goals = self.attainable(parent, aim)
            name, files = "", {}
            if self.asking:
                latest = [*self.turns.values()][-1] if self.turns else None
                answers = [m for m in self.population.all() if m.origin == "model"]
                situation = Situation(
                    parent,
                    goals,
                    self.refuted,
                    choice.patch,
                    [self.population[address] for address in choice.inspirations],
                    started,
                    failed=next(
                        (m for m in answers[::-1][: self.settings.parallel] if not m.correct), None
                    ),
                    unusable=latest.reason if latest and latest.outcome == "unusable" else "",
                )
                messages = self.asking[1].messages(situation)
                name = f"prompts/{choice.generation:04}.json"
                files[name] = json.dumps(messages, indent=1, ensure_ascii=False).encode()
            proposal = ProposalMade(**dict(choice), base=parent.address, aim=aim, file=name)
            self.population.record(proposal, files)
        return proposal

    def play(self, proposal: ProposalMade) -> Candidate | None:
        """Finish a proposal, and return the child that Shinka is to keep."""
        generation = Generation(self.population, proposal.generation, proposal.island)
        parent, aim = self.population[proposal.base], proposal.aim
        outcome: TurnOutcome
        child, outcome, reason = None, "nothing", ""
        try:
            if not (self.asking and proposal.file):
                child = self._search(generation, parent, aim)
            elif self.attainable():
                child = self._ask(*self.asking, generation, parent, proposal)
        except UnusableError as fault:
            outcome, reason = "unusable", str(fault)
        except ProviderError as fault:
            if fault.fatal:
                raise
            outcome, reason, self.fault = "provider", fault.message, fault
        if child:
            with self._mutex:
                self._find_refutations(child)
                child = self._shared(generation, child)
        self.population.record(
            TurnEnded(
                generation=generation.number,
                aim=aim,
                outcome="child" if child else outcome,
                reason=reason,
                child=child.address if child else None,
            )
        )
        self.end_spotlights([goal.name for goal in self.attainable()])
        return child

    def _ask(
        self,
        model: Model,
        prompter: Prompter,
        generation: Generation,
        parent: Candidate,
        proposal: ProposalMade,
    ) -> Candidate | None:
        messages = json.loads((self.population.run.folder / proposal.file).read_bytes())
        sample = self.settings.seed * MAX_STEPS + generation.number
        reply = model.complete(messages, "generator", proposal.aim, sample)
        first = self.attainable(parent, proposal.aim)[:1]
        wanted = prompter.heading(first[0]) if first else ""
        try:
            block = child_block(self.population.frame, parent.block, reply.text, wanted)
        except UnusableError as fault:
            raise UnusableError(
                "it was cut off at its length limit" if reply.cut_off else fault
            ) from None
        child = generation.add(block, parent, "model")
        seconds = self.settings.repair_seconds if self.attainable() else 0
        return moves.repair(self.evaluator, generation, child, parent, seconds)

    def _search(self, generation: Generation, parent: Candidate, aim: str) -> Candidate | None:
        """The built-in route: try each goal that is ready, on top of those just proved."""
        seconds, served = self.settings.prover_seconds, served_by(self.evaluator.config)
        child = (
            parent
            if parent.correct
            else moves.repair(self.evaluator, generation, parent, None, seconds)
        )
        if not child.correct:
            return None
        for goal in self.attainable(child, aim):
            off_path = aim and aim not in {goal.name, *served[goal.name]}
            if off_path or not child.accepted >= set(goal.depends_on):
                continue
            if self._first_try(goal, False, child.accepted):
                child = moves.prove(self.evaluator, generation, child, goal, seconds) or child
        if aim and aim not in child.accepted and self._first_try(self.goals[aim], True, ()):
            self._try_to_refute(generation, child, self.goals[aim], seconds)
        return None if child is parent else child

    def _first_try(self, goal: GoalSpec, negated: bool, accepted: Collection[str]) -> bool:
        attempt = (goal.name, negated, frozenset(accepted))
        fresh = attempt not in self._tried
        self._tried.add(attempt)
        return fresh

    def refute_first(self, progress: Progress) -> None:
        """No budget should go on a goal that a moment's search shows to be false."""
        seconds, seed = self.settings.refute_seconds, self.population.seed
        for goal in self.attainable() if seconds and seed.correct and not self.proposals else ():
            progress(f"Trying to refute {goal.name}")
            self._try_to_refute(Generation(self.population, 0, 0), seed, goal, seconds)

    def _try_to_refute(
        self, generation: Generation, base: Candidate, goal: GoalSpec, seconds: float
    ) -> None:
        check = moves.RefutationCheck(self.evaluator, generation, base, goal)
        if child := check.refuted(seconds):
            self._find_refutations(child)
        elif goal.name not in self.notes and check.vacuous(seconds / 2):
            text = "its hypotheses are contradictory, so it holds vacuously"
            self.population.record(GoalNoted(goal=goal.name, text=text))

    def _find_refutations(self, member: Candidate) -> None:
        declared = {part.full_name for part in self.population.frame.commands(member.block)}
        for goal in self.goals.values() if member.correct else ():
            claim = refutation(goal)
            if claim.declaration not in declared or goal.name in self.refuted:
                continue
            if self.evaluator.check_claims(member.content, [claim])[0].status == "accepted":
                self.population.record(self.auditor.refuted(goal, member))

    def _shared(self, generation: Generation, child: Candidate) -> Candidate:
        """Join a child's new goals with those that were proved while it was being made."""
        others = [m for m in self.population.all() if m.accepted - child.accepted]
        if not (self.settings.share_proofs and others):
            return child
        return moves.catch_up(
            generation, child, max(others, key=lambda member: member.verdict.score)
        )

    def _started(self, spotlight: Spotlight) -> SpotlightChanged:
        if spotlight.goal not in self.spotlights.latest:
            frame, best = self.population.frame, self.population.best
            started = SpotlightChanged(
                **dict(spotlight),
                phase="started",
                statement=self.evaluator.statements[spotlight.goal],
                path=tuple(checked_path(self.evaluator, frame, best, spotlight.goal)),
            )
            self.population.record(started)
        return self.spotlights.latest[spotlight.goal]

    def end_spotlights(self, attainable: Collection[str]) -> None:
        with self._mutex:
            for spotlight in self.spotlights.over(attainable):
                started, best = self._started(spotlight), self.population.best
                result = self.refuted.get(spotlight.goal)
                if not result and spotlight.goal in best.accepted:
                    result = self.auditor.proved(self.goals[spotlight.goal], best)
                    self.population.record(result)
                ended = {"phase": "ended", "status": (result or started).status}
                self.population.record(started.model_copy(update=ended))
