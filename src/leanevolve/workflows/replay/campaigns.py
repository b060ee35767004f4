"""Replaying a campaign: its lineage, the verdict of every candidate, and its results."""

from leanevolve.campaign.frame import Frame
from leanevolve.campaign.inputs import CONFIG, SEED, in_project
from leanevolve.campaign.population import Candidate, address_of
from leanevolve.campaign.results import Auditor
from leanevolve.campaign.spotlights import link_claim
from leanevolve.core.events import Event
from leanevolve.core.run_events import CandidateAdded, RunFinished, RunStarted, SpotlightChanged
from leanevolve.core.values import Json, Result, Verdict
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.project.config import load_config
from leanevolve.runs.replay import Replay
from leanevolve.runs.snapshot import Snapshot


def _lineage(replay: Replay) -> dict[str, Candidate]:
    """The candidates by file, each with the address and the frame that it should have."""
    seed = replay.read(replay.events[0], SEED)
    members: dict[str, Candidate] = {}
    addresses: set[str | None] = set()
    for event in (event for event in replay.events if event.kind == CandidateAdded.KIND):
        added = CandidateAdded.read(event)
        member = Candidate(**dict(added), content=replay.read(event, added.file))
        if member.address != address_of(member.content, member.parent):
            raise replay.damaged(f"{member.file} does not have its recorded address")
        if not (member.parent in addresses if addresses else member.content == seed):
            raise replay.damaged(f"{member.file} does not descend from the seed")
        if Frame.of(member.content) != Frame.of(seed):
            raise replay.damaged(f"{member.file} differs from the seed outside its markers")
        members[member.file] = member
        addresses.add(member.address)
    return members


class _Recheck:
    def __init__(self, replay: Replay, members: dict[str, Candidate], evaluator: Evaluator) -> None:
        self._replay, self._members, self._evaluator = replay, members, evaluator
        start = RunStarted.read(replay.events[0])
        self._auditor = Auditor(evaluator, start.provenance.project_fingerprint)
        self._goals = {goal.name: goal for goal in evaluator.config.goals}
        self._was_stricter = "style_linters" not in evaluator.config.kernel.model_fields_set
        self._results: dict[str, Result] = {}
        self._waiting = iter(enumerate(members.values(), 1))
        goals = [goal.model_dump(mode="json") for goal in self._goals.values()]
        replay.same(f"the goals of {CONFIG}", list(start.goals), goals)

    def next_candidate(self, now: Verdict) -> None:
        number, member = next(self._waiting)
        self._replay.progress(f"Judged {number} of {len(self._members)} candidates")
        # Running out of time claims nothing, and a faster machine may well get further.
        # Nor does a refusal by release 0.1.0, whose gate and linters let less through.
        is_lenient = member.verdict.failure in ("gate", "error") and not now.failure
        if (member.verdict.is_final and not (is_lenient and self._was_stricter)) or member.accepted:
            accepted = [list(verdict.accepted) for verdict in (member.verdict, now)]
            self._replay.same(f"the goals of {member.file}", accepted[0], accepted[1], now.reason)
            self._replay.same(f"the score of {member.file}", member.verdict.score, now.score)

    def event(self, event: Event) -> None:
        place = f"event {event.seq} ({event.kind})"
        if event.kind == Result.KIND:
            self._result(Result.read(event))
        elif event.kind == SpotlightChanged.KIND:
            self._spotlight(place, SpotlightChanged.read(event))
        elif event.kind == RunFinished.KIND:
            self._summary(place, RunFinished.read(event))

    def _result(self, recorded: Result) -> None:
        goal, now = self._goals[recorded.name], self._results.get(recorded.name)
        if recorded.status == "unresolved":
            now = self._auditor.unresolved(goal)
        elif now is None or (now.status, now.file) != (recorded.status, recorded.file):
            audit = self._auditor.proved if recorded.status == "proved" else self._auditor.refuted
            now = audit(goal, self._members[recorded.file])
        self._replay.confirm(recorded, now)
        self._results[goal.name] = recorded

    def _spotlight(self, place: str, spotlight: SpotlightChanged) -> None:
        same = self._replay.same
        same(place, spotlight.statement, self._evaluator.statements[spotlight.goal])
        if spotlight.status != "unresolved":
            same(place, spotlight.status, self._results[spotlight.goal].status)
        for link in (link for link in spotlight.path if link["status"] != "declared"):
            content = self._members[link["file"]].content
            [found] = self._evaluator.check_claims(content, [link_claim(link)])
            same(f"{place}, the link to {link['to']}", "accepted", found.status)

    def _summary(self, place: str, summary: RunFinished) -> None:
        # An audit that gave no verdict is recorded as a score of nothing.
        if summary.accepted or summary.best_score:
            best, possible = self._members[summary.best_file], self._evaluator.config.possible
            now = self._auditor.verdict(best) if summary.rung == "audited" else best.verdict
            seeds = [member.verdict.score for member in self._members.values() if not member.parent]
            claimed = [
                summary.seed_score in seeds,
                summary.best_score,
                summary.possible,
                list(summary.accepted),
            ]
            self._replay.same(
                place, claimed, [True, now.score, possible, list(now.accepted)], now.reason
            )


def read_campaign(replay: Replay) -> Json:
    members = _lineage(replay)
    replay.progress("Rebuilding the project from the run's snapshot")
    with Snapshot(replay.folder, replay.events[0]).restored(replay.supplier) as project:
        config_file = in_project(load_config(replay.folder / CONFIG), project)
        with Evaluator(config_file, progress=replay.progress) as evaluator:
            again = _Recheck(replay, members, evaluator)
            evaluator.evaluate_many(
                [m.content for m in members.values()], done=again.next_candidate
            )
            replay.progress("Auditing the results")
            for event in replay.events:
                again.event(event)
            return {
                "candidates": len(members),
                "best_score": max((member.verdict.score for member in members.values()), default=0),
                "possible": evaluator.config.possible,
                "containment": evaluator.pool.sandbox.report(),
            }
