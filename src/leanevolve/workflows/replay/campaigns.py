"""Rechecking a run from its own files: no model, and no verdict taken on trust."""

from pathlib import Path
from typing import Any

from leanevolve.campaign.frame import Frame
from leanevolve.campaign.inputs import CONFIG, SEED, in_project
from leanevolve.campaign.population import Candidate, address_of
from leanevolve.campaign.results import Auditor
from leanevolve.campaign.spotlights import link_claim
from leanevolve.core.errors import ValidationError
from leanevolve.core.events import Event, broken
from leanevolve.core.files import shown
from leanevolve.core.progress import Progress, silent
from leanevolve.core.values import Result, Verdict
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.project.config import load_config
from leanevolve.project.lake import Project
from leanevolve.runs.reading import understood
from leanevolve.runs.record import read_events, verify_files
from leanevolve.runs.snapshot import restored
from leanevolve.runs.verify import Sealed, recorded_files, verify
from leanevolve.workflows.replay.searches import recheck


def _lineage(folder: Path, sealed: Sealed) -> dict[str, Candidate]:
    """The candidates by file, each with the address and the frame that it should have."""
    seed = (folder / SEED).read_bytes()
    members: dict[str, Candidate] = {}
    addresses: set[str | None] = set()
    for event in (event for event in sealed.events if event.kind == "candidate"):
        if event.data["file"] not in event.files:
            raise broken(shown(folder), f"event {event.seq} does not vouch for its candidate")
        member = Candidate.recorded(event, folder)
        if member.address != address_of(member.content, member.parent):
            raise broken(shown(folder), f"{member.file} does not have its recorded address")
        if not (member.parent in addresses if addresses else member.content == seed):
            raise broken(shown(folder), f"{member.file} does not descend from the seed")
        if Frame.of(member.content) != Frame.of(seed):
            raise broken(shown(folder), f"{member.file} differs from the seed outside its markers")
        members[member.file] = member
        addresses.add(member.address)
    return members


class _Recheck:
    def __init__(self, folder: Path, members: dict[str, Candidate], evaluator: Evaluator) -> None:
        self._folder, self._members, self._evaluator = folder, members, evaluator
        self._auditor = Auditor(evaluator)
        self._goals = {goal.name: goal for goal in evaluator.config.goals}
        self.results: dict[str, Result] = {}

    def _same(self, what: str, recorded: object, now: object, why: str = "") -> None:
        if recorded != now:
            raise ValidationError(
                f"{shown(self._folder)}: {what}: the run says {recorded}, and the replay finds "
                f"{now}{f' ({why})' if why else ''}.",
                "Do not rely on this run; restore it from a copy that you trust, or run it again.",
            )

    def candidate(self, member: Candidate, now: Verdict) -> None:
        # Running out of time claims nothing, and a faster machine may well get further.
        if member.verdict.failure in ("timeout", "crash") and not member.accepted:
            return
        accepted = [list(verdict.accepted) for verdict in (member.verdict, now)]
        self._same(f"the goals of {member.file}", accepted[0], accepted[1], now.reason)
        self._same(f"the score of {member.file}", member.verdict.score, now.score)

    def event(self, event: Event) -> None:
        data, place = event.data, f"event {event.seq} ({event.kind})"
        if event.kind == "run_started":
            goals = [goal.model_dump(mode="json") for goal in self._goals.values()]
            self._same(f"the goals of {CONFIG}", data["goals"], goals)
        elif event.kind == "result":
            self._result(place, Result(**data))
        elif event.kind == "spotlight":
            self._same(place, data["statement"], self._evaluator.statements[data["goal"]])
            if data["status"] != "unresolved":
                self._same(place, data["status"], self.results[data["goal"]].status)
            for link in (link for link in data["path"] if link["status"] != "declared"):
                content = self._members[link["file"]].content
                [found] = self._evaluator.check_claims(content, [link_claim(link)])
                self._same(f"{place}, the link to {link['to']}", "accepted", found.status)
        elif event.kind == "run_finished":
            best, seed = self._members[data["best_file"]], next(iter(self._members.values()))
            now = self._auditor.verdict(best) if data["rung"] == "audited" else best.verdict
            claimed = [data[key] for key in ("seed_score", "best_score", "possible", "accepted")]
            found_now = [
                seed.verdict.score,
                now.score,
                self._evaluator.config.possible,
                list(now.accepted),
            ]
            # An audit that gave no verdict is recorded as a score of nothing.
            if data["accepted"] or data["best_score"]:
                self._same(place, claimed, found_now, now.reason)

    def _result(self, place: str, recorded: Result) -> None:
        goal, now = self._goals[recorded.name], self.results.get(recorded.name)
        if recorded.status == "unresolved":
            now = self._auditor.unresolved(goal)
        elif now is None or (now.status, now.file) != (recorded.status, recorded.file):
            audit = self._auditor.proved if recorded.status == "proved" else self._auditor.refuted
            now = audit(goal, self._members[recorded.file])
        for key in ("status", "rung", "statement", "statement_hash", "axioms", "proof"):
            what = f"{place}, the {key} of {goal.name}"
            self._same(what, getattr(recorded, key), getattr(now, key), now.reason)
        self.results[goal.name] = recorded


def _campaign(folder: Path, sealed: Sealed, project: Project, progress: Progress) -> dict[str, Any]:
    members = _lineage(folder, sealed)
    config_file = in_project(load_config(folder / CONFIG), project)
    with Evaluator(config_file, progress=progress) as evaluator:
        again = _Recheck(folder, members, evaluator)
        waiting = iter(enumerate(members.values(), 1))

        def compare(verdict: Verdict) -> None:
            number, member = next(waiting)
            progress(f"Judged {number} of {len(members)} candidates")
            again.candidate(member, verdict)

        evaluator.evaluate_many([member.content for member in members.values()], done=compare)
        progress("Auditing the results")
        for event in sealed.events:
            again.event(event)
        shown_keys = {"name", "status", "rung", "statement"}
        return {
            "candidates": len(members),
            "best_score": max((member.verdict.score for member in members.values()), default=0),
            "possible": evaluator.config.possible,
            "goals": [result.model_dump(include=shown_keys) for result in again.results.values()],
            "containment": evaluator.pool.sandbox.report(),
        }


def replay(
    folder: Path,
    supplier: Path | None = None,
    digest: str | None = None,
    progress: Progress = silent,
    finished: bool = True,
) -> dict[str, Any]:
    """Raise for the first thing that differs. Unless `finished`, a killed run will do."""
    events = [] if finished else list(read_events(folder))
    if events and events[-1].kind != "run_finished":
        sealed = Sealed(events, recorded_files(events))
        verify_files(folder, sealed.files)
    else:
        sealed = verify(folder, digest)
    kind = sealed.events[0].data.get("kind")
    with understood(shown(folder)), restored(folder, supplier, progress) as project:
        if kind == "campaign":
            found = _campaign(folder, sealed, project, progress)
        else:
            found = recheck(folder, project, progress)
    return {
        "run_dir": shown(folder),
        "kind": kind,
        "events": len(sealed.events),
        "files": len(sealed.files),
        "digest": sealed.digest,
        "digest_checked": digest is not None,
        **found,
    }
