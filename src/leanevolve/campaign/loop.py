"""The campaign's loop: Shinka's choices in, judged children out, until a reason to stop."""

import queue
import threading
from collections.abc import Callable
from typing import Any

from leanevolve.campaign.goals import metrics
from leanevolve.campaign.population import Candidate
from leanevolve.campaign.shinka_link import Choice, Shinka, ShinkaEndedError
from leanevolve.campaign.turns import Campaign
from leanevolve.core.errors import NoResultError


def _member(member: Candidate, generation: int) -> dict[str, Any]:
    return {
        "block": member.block,
        "generation": generation,
        "correct": member.correct,
        "metrics": metrics(member.verdict, address=member.address),
    }


def _start_message(campaign: Campaign, parallel: int) -> dict[str, Any]:
    """Shinka's database is rebuilt from the record, so no kill can leave the two at odds."""
    population, settings = campaign.population, campaign.settings
    history = [_member(population.seed, 0)]
    for generation, turn in campaign.turns.items():
        if turn["child"]:
            place = {key: campaign.proposals[generation][key] for key in ("parent", "island")}
            history.append(_member(population[turn["child"]], generation) | place)
    first = max(campaign.proposals, default=0) + 1
    return {
        "history": history,
        "first": first,
        "last": first + settings.proposal_steps - len(campaign.proposals) - 1,
        "parallel": parallel,
        "seed": (settings.seed + len(campaign.proposals)) % 2**32,
        "database": {"num_islands": settings.islands, "migration_rate": 0.1},
    }


class CampaignLoop:
    """Work runs on daemon threads and the main thread only waits, so Ctrl-C stops it at once."""

    def __init__(self, campaign: Campaign, shinka: Shinka, tick: Callable[[], None]) -> None:
        self._campaign, self._shinka, self._tick = campaign, shinka, tick
        self._parallel = campaign.settings.parallel if campaign.asking else 1
        # A choice; or the end of a thread, as `None` or as its error.
        self._inbox: queue.Queue[Choice | Exception | None] = queue.Queue()
        self._threads = 0
        self._unusable_before, self._turns_before = campaign.unusable, len(campaign.turns)

    def _spawn[T](self, work: Callable[[T], object], argument: T) -> None:
        def guarded() -> None:
            try:
                work(argument)
                self._inbox.put(None)
            except Exception as error:
                self._inbox.put(error)

        self._threads += 1
        threading.Thread(target=guarded, daemon=True).start()

    def _listen(self, start: dict[str, Any]) -> None:
        for choice in self._shinka.choices(start):
            self._inbox.put(choice)

    def _turn(self, choice: Choice) -> None:
        child = self._campaign.play(self._campaign.propose(choice))
        self._shinka.answer(choice.generation, _member(child, choice.generation) if child else None)

    def _advice(self) -> NoResultError | None:
        campaign = self._campaign
        unusable = campaign.unusable - self._unusable_before
        turns = list(campaign.turns.values())[self._turns_before :]
        if unusable < campaign.settings.max_unusable or 2 * unusable <= len(turns):
            return None
        why = next(turn["reason"] for turn in reversed(turns) if turn["outcome"] == "unusable")
        return NoResultError(
            f"{unusable} of {len(turns)} replies were unusable; of the last, {why}.",
            "Read the replies in the run's calls/, then raise --max-tokens or change --model.",
        )

    def _drain(self) -> None:
        """Calls in flight are paid for, so they are heard out even after a reason to stop."""
        stop: Exception | None = None
        stopping = False
        while self._threads:
            self._tick()
            try:
                message = self._inbox.get(timeout=0.5)
            except queue.Empty:
                continue
            if not isinstance(message, Choice):
                self._threads -= 1
                # Once we have stopped Shinka, its silence is no fault.
                if not (stopping and isinstance(message, ShinkaEndedError)):
                    stop = stop or message
            if not stopping and ((stop := stop or self._advice()) or self._campaign.exhausted):
                stopping = True
                self._shinka.stop()
            if isinstance(message, Choice) and not stopping:
                self._spawn(self._turn, message)
        self._tick()
        if stop:
            raise stop

    def run(self) -> None:
        campaign = self._campaign
        for generation, proposal in campaign.proposals.items():
            if generation not in campaign.turns and campaign.attainable():
                self._spawn(campaign.play, proposal)
        self._drain()
        if not campaign.exhausted and len(campaign.proposals) < campaign.settings.proposal_steps:
            self._spawn(self._listen, _start_message(campaign, self._parallel))
            self._drain()
