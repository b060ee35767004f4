"""The campaign's loop: Shinka's choices in, judged children out, until a reason to stop."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from leanevolve.campaign.goals import metrics
from leanevolve.campaign.population import Candidate
from leanevolve.campaign.shinka_link import Choice, Shinka, ShinkaEndedError
from leanevolve.campaign.turns import Campaign
from leanevolve.core.errors import NoResultError
from leanevolve.core.run_events import ProposalMade
from leanevolve.core.runner import Task, run_tasks


def _member(member: Candidate, generation: int) -> dict[str, Any]:
    return {
        "block": member.block,
        "generation": generation,
        "correct": member.correct,
        "metrics": metrics(member.verdict, address=member.address),
    }


def _start_message(campaign: Campaign, parallel: int) -> dict[str, Any]:
    """Shinka's database is rebuilt from the record, so the two agree even after a kill."""
    population, settings = campaign.population, campaign.settings
    history = [_member(population.seed, 0)]
    for generation, turn in campaign.turns.items():
        if turn.child:
            place = campaign.proposals[generation].model_dump(include={"parent", "island"})
            history.append(_member(population[turn.child], generation) | place)
    first = max(campaign.proposals, default=0) + 1
    return {
        "history": history,
        "first": first,
        "last": first + campaign.steps - len(campaign.proposals) - 1,
        "parallel": parallel,
        "seed": (settings.seed + len(campaign.proposals)) % 2**32,
        "database": {"num_islands": settings.islands, "migration_rate": 0.1},
    }


class CampaignLoop:
    """Calls in flight are paid for, so their turns are finished even after a reason to stop."""

    def __init__(self, campaign: Campaign, shinka: Shinka, tick: Callable[[], None]) -> None:
        self._campaign, self._shinka, self._tick = campaign, shinka, tick
        self._parallel = campaign.settings.parallel if campaign.asking else 1
        self._unusable_before, self._turns_before = campaign.unusable, len(campaign.turns)
        self._error: Exception | None = None
        self._stopping = False

    def _task[T](self, work: Callable[[T], list[Task]], argument: T) -> Task:
        def guarded() -> list[Task]:
            try:
                return work(argument)
            except Exception as error:
                # Shinka ends when we stop it, which is no fault.
                if not (self._stopping and isinstance(error, ShinkaEndedError)):
                    self._error = self._error or error
                return []
            finally:
                self._stop_if_done()

        return guarded

    def _next_choice(self, choices: Iterator[Choice]) -> list[Task]:
        choice = next(choices, None)
        if self._stop_if_done() or choice is None:
            return []
        return [self._task(self._turn, choice), self._task(self._next_choice, choices)]

    def _turn(self, choice: Choice) -> list[Task]:
        child = self._campaign.play(self._campaign.propose(choice))
        self._shinka.answer(choice.generation, _member(child, choice.generation) if child else None)
        return []

    def _finish_turn(self, proposal: ProposalMade) -> list[Task]:
        self._campaign.play(proposal)
        return []

    def _too_many_unusable(self) -> NoResultError | None:
        campaign = self._campaign
        unusable = campaign.unusable - self._unusable_before
        turns = list(campaign.turns.values())[self._turns_before :]
        if unusable < campaign.settings.max_unusable or 2 * unusable <= len(turns):
            return None
        why = next(turn.reason for turn in reversed(turns) if turn.outcome == "unusable")
        return NoResultError(
            f"{unusable} of {len(turns)} replies were unusable; of the last, {why}.",
            "Read the replies in the run's calls/, then raise --max-tokens or change --model.",
        )

    def _stop_if_done(self) -> bool:
        if not self._stopping:
            self._error = self._error or self._too_many_unusable()
            if self._error or self._campaign.exhausted:
                self._stopping = True
                self._shinka.stop()
        return self._stopping

    def _run(self, tasks: Iterable[Task]) -> None:
        # Shinka keeps the turns in flight to `parallel`, and one task waits for its choices.
        run_tasks(((None, task) for task in tasks), lambda: 2 * self._parallel + 1, tick=self._tick)
        if self._error:
            raise self._error

    def run(self) -> None:
        campaign = self._campaign
        unfinished = [p for p in campaign.proposals.values() if p.generation not in campaign.turns]
        self._run(self._task(self._finish_turn, p) for p in unfinished if campaign.attainable())
        if not campaign.exhausted and len(campaign.proposals) < campaign.steps:
            choices = self._shinka.choices(_start_message(campaign, self._parallel))
            self._run([self._task(self._next_choice, choices)])
