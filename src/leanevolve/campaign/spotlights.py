"""Spotlights: whose turn it is, and the path from a goal to the goals that it serves."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from leanevolve.campaign.frame import Frame
from leanevolve.campaign.goals import served_by
from leanevolve.campaign.population import Candidate
from leanevolve.campaign.schedule import Spotlight
from leanevolve.core.events import Event
from leanevolve.core.run_events import ProposalMade, SpotlightChanged, TurnEnded
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.kernel.targets import GoalClaim
from leanevolve.project.config import Config
from leanevolve.syntax.commands import THEOREM_WORDS

MAX_LINK_CLAIMS = 2000

type Link = dict[str, Any]


def declared_path(config: Config, goal: str) -> list[Link]:
    """Each `depends_on` that leads from the goal towards those that it serves."""
    reach = {goal, *served_by(config)[goal]}
    return [
        {"from": needed, "to": served.name, "status": "declared"}
        for served in config.in_dependency_order()
        for needed in served.depends_on
        if needed in reach
    ]


def link_claim(link: Link) -> GoalClaim:
    return GoalClaim(link["to"], link["declaration"], given=tuple(link["given"]))


def checked_path(evaluator: Evaluator, frame: Frame, candidate: Candidate, goal: str) -> list[Link]:
    """A link is checked if a theorem of the candidate derives its end from its start."""
    specs = {spec.name: spec for spec in evaluator.config.goals}
    parts = frame.commands(candidate.block) + frame.fixed
    theorems = [part.full_name for part in parts if part.kind in THEOREM_WORDS and part.name]
    path = declared_path(evaluator.config, goal)
    trials = [
        (link, {**link, "declaration": name, "given": given, "file": candidate.file})
        for name in reversed(theorems)
        for link in path
        for given in dict.fromkeys([(link["from"],), specs[link["to"]].depends_on])
    ][:MAX_LINK_CLAIMS]
    claims = [link_claim(trial) for _, trial in trials]
    verdicts = evaluator.check_claims(candidate.content, claims) if claims else []
    for (link, trial), verdict in zip(trials, verdicts, strict=True):
        if verdict.status == "accepted":
            link.update(trial, status="kernel_checked")
    return path


class Spotlights:
    """The schedule's state, which follows from the run's events alone."""

    def __init__(self, schedule: Sequence[Spotlight]) -> None:
        self.schedule = schedule
        self.latest: dict[str, SpotlightChanged] = {}
        self._taken: Counter[str] = Counter()
        self._finished: Counter[str] = Counter()

    def on_event(self, event: Event) -> None:
        self.latest |= {changed.goal: changed for changed in SpotlightChanged.among([event])}
        self._taken.update(proposal.aim for proposal in ProposalMade.among([event]))
        for turn in TurnEnded.among([event]):
            if turn.outcome == "provider":
                self._taken[turn.aim] -= 1
            else:
                self._finished[turn.aim] += 1

    def _live(self) -> list[Spotlight]:
        ended = {changed.goal for changed in list(self.latest.values()) if changed.phase == "ended"}
        return [spotlight for spotlight in self.schedule if spotlight.goal not in ended]

    def next(self, attainable: Collection[str]) -> Spotlight | None:
        return next(
            (s for s in self._live() if s.goal in attainable and self._taken[s.goal] < s.turns),
            None,
        )

    def over(self, attainable: Collection[str]) -> list[Spotlight]:
        """Those not yet ended whose goal is settled or whose turns have all been played."""
        return [
            s for s in self._live() if s.goal not in attainable or self._finished[s.goal] >= s.turns
        ]
