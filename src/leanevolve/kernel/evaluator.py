"""Scoring a campaign's candidates: gate, elaborate, judge and, when asked, audit."""

import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from cachetools import LRUCache

from leanevolve.core.deadline import Deadline
from leanevolve.core.errors import InfrastructureError, ValidationError
from leanevolve.core.files import read_bytes, shown
from leanevolve.core.hashing import hash_json, sha256
from leanevolve.core.progress import Progress, silent
from leanevolve.core.values import (
    Failure,
    GoalStatus,
    GoalVerdict,
    Json,
    Message,
    Result,
    Rung,
    Verdict,
)
from leanevolve.kernel import gate
from leanevolve.kernel.audit import audit, refused
from leanevolve.kernel.builds import BuildError, building
from leanevolve.kernel.targets import GoalClaim, Targets
from leanevolve.project.config import ConfigFile
from leanevolve.project.lake import Project
from leanevolve.project.sources import Sources
from leanevolve.workers.batches import map_by_descent
from leanevolve.workers.judge import Finding, KernelRefusalError
from leanevolve.workers.lane import Lane
from leanevolve.workers.pool import Pool
from leanevolve.workers.protocol import (
    IMPORT_SECONDS,
    Block,
    Source,
    WorkerDiedError,
    WorkerError,
    WorkerFaultError,
    WorkerTimeoutError,
)


@dataclass(frozen=True)
class _Judgement:
    rung: Rung = "none"
    failure: Failure | None = None
    reason: str = ""
    findings: Sequence[Finding] = ()
    messages: tuple[Message, ...] = ()
    # What the audit made of each claim, if there was one.
    results: Sequence[Result] = ()


def _unresolved(goal: str) -> Result:
    return Result(name=goal, status="unresolved")


class Evaluator:
    def __init__(
        self,
        config_file: ConfigFile,
        workers: int | None = None,
        progress: Progress = silent,
        frame: gate.SeedFrame | None = None,
        first: bytes | None = None,
    ) -> None:
        """`frame` stands for the seed's on a machine that does not have the seed.

        The imports of the `first` candidate, by default the seed, load while targets are frozen.
        """
        self.config = config_file.config
        self._rules = self.config.kernel
        self.project = config_file.project or Project(config_file.project_root)
        seed = read_bytes(config_file.seed) if config_file.seed.is_file() else None
        self.frame = frame or (None if seed is None else gate.frame_of(seed))
        self.pool = Pool(self.project, workers, self._rules.sandbox_prefix, progress)
        self._verdicts: LRUCache[str, Verdict] = LRUCache(512)
        self._mutex = threading.Lock()
        self.statements = {goal.name: goal.target_type for goal in self.config.goals}
        try:
            progress("Building the project")
            given = self.config.imports
            self.imports = list(self.project.root_modules() if given is None else given)
            if expected := first or seed:
                # A fault in it is reported when it is judged.
                with contextlib.suppress(gate.GateError, WorkerError, ValidationError):
                    self._admit(expected)
            self._frozen = self._freeze(shown(config_file.path), progress)
            self._context = [Sources.read(self.project).fingerprint(), self.config.digest()]
        except BaseException:
            self.pool.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()

    def _admit(self, candidate: bytes) -> Source:
        limit = self.config.candidate.max_bytes
        return self.pool.source(gate.admit_candidate(candidate, limit, self.frame))

    def _freeze(self, config: str, progress: Progress) -> Sequence[Block]:
        def work(lane: Lane) -> Json:
            return lane.elaborator.ask(source.request("check") | {"exact": True}, IMPORT_SECONDS)

        try:
            self.targets = Targets(self.pool, self.imports, self.config)
            source = self.targets.source
            progress("Freezing the targets")
            reply = self.pool.run_once(source, work)
        except WorkerFaultError as fault:
            raise ValidationError(
                f"Lean cannot import {', '.join(self.imports)}: {fault}",
                f"Correct `imports` in {config}, or the lakefile's default targets.",
            ) from None
        except (WorkerDiedError, WorkerTimeoutError) as fault:
            raise InfrastructureError(
                f"Lean did not start: {fault}", "Run `leanevolve doctor`."
            ) from None
        for message in (Message(**found) for found in reply["messages"]):
            goal = self.targets.goal_at(message.line)
            if message.severity == "error":
                raise ValidationError(
                    f'The target of goal "{goal.name}" does not elaborate: {message.text}',
                    f"Correct its `target_type` in {config}.",
                )
            if message.severity == "information" and ":=" in message.text:
                self.statements[goal.name] = message.text.partition(":=")[2].strip()
        blocks: Sequence[Block] = reply["blocks"]
        return blocks

    def evaluate(self, candidate: bytes) -> Verdict:
        """The verdict of the warm workers."""
        digest = sha256(candidate)
        with self._mutex:
            known = self._verdicts.get(digest)
        verdict = known or self._verdict(candidate, audited=False)[0]
        if verdict.is_final:
            with self._mutex:
                self._verdicts[digest] = verdict
        return verdict

    def audit(self, candidate: bytes) -> Verdict:
        """The verdict of fresh processes."""
        return self.audit_goals(candidate)[0]

    def audit_goals(self, candidate: bytes) -> tuple[Verdict, dict[str, Result]]:
        """That verdict, and each goal's result."""
        verdict, judgement = self._verdict(candidate, audited=True)
        audited = {result.name: result for result in judgement.results}
        return verdict, {
            goal.name: audited[goal.name]
            if goal.status == "accepted"
            else refused(_unresolved(goal.name), goal.reason)
            for goal in verdict.goals
        }

    def audit_claim(self, candidate: bytes, claim: GoalClaim) -> Result:
        judgement = self._judge(candidate, [claim], audited=True)
        return next(iter(judgement.results), refused(_unresolved(claim.goal), judgement.reason))

    def evaluate_many(
        self,
        candidates: Sequence[bytes],
        audited: bool = False,
        done: Callable[[Verdict], object] = lambda _: None,
    ) -> list[Verdict]:
        judge = self.audit if audited else self.evaluate
        return map_by_descent(judge, candidates, self.pool.size, done)

    def check_claims(self, candidate: bytes, claims: Sequence[GoalClaim]) -> list[GoalVerdict]:
        return self._goal_verdicts(claims, self._judge(candidate, claims, audited=False))

    def _verdict(self, candidate: bytes, audited: bool) -> tuple[Verdict, _Judgement]:
        started = time.monotonic()
        claims = [GoalClaim(goal.name, goal.declaration) for goal in self.config.goals]
        judgement = self._judge(candidate, claims, audited)
        goals = {goal.name: goal for goal in self._goal_verdicts(claims, judgement)}
        for spec in self.config.in_dependency_order():
            waiting = [name for name in spec.depends_on if goals[name].status != "accepted"]
            if waiting and goals[spec.name].status == "accepted":
                reason = f"it depends on {', '.join(waiting)}, which is not accepted"
                goals[spec.name] = GoalVerdict(name=spec.name, status="refused", reason=reason)
        accepted = [spec for spec in self.config.goals if goals[spec.name].status == "accepted"]
        return Verdict(
            candidate_sha256=sha256(candidate),
            input_hash=hash_json([sha256(candidate), *self._context]),
            rung=judgement.rung,
            failure=judgement.failure,
            reason=judgement.reason,
            score=sum(spec.weight for spec in accepted),
            possible=self.config.possible,
            accepted=tuple(spec.name for spec in accepted),
            goals=tuple(goals.values()),
            messages=judgement.messages,
            seconds=round(time.monotonic() - started, 3),
        ), judgement

    def _goal_verdicts(
        self, claims: Sequence[GoalClaim], judgement: _Judgement
    ) -> list[GoalVerdict]:
        status: GoalStatus
        if judgement.failure:
            status = "unresolved" if judgement.failure in ("timeout", "crash") else "refused"
            return [
                GoalVerdict(name=c.goal, status=status, reason=judgement.reason) for c in claims
            ]
        verdicts = []
        for asked, found in zip(claims, judgement.findings, strict=True):
            reason = found.fault(self._rules.policy)
            status = "refused" if reason else "accepted"
            axioms = tuple(sorted([*found.imported, *found.declared]))
            verdicts.append(
                GoalVerdict(name=asked.goal, status=status, reason=reason, axioms=axioms)
            )
        return verdicts

    def _judge(self, candidate: bytes, claims: Sequence[GoalClaim], audited: bool) -> _Judgement:
        try:
            source = self._admit(candidate)
            # A project that makes warnings errors has asked for all of its linters.
            style = self._rules.style_linters or "warningAsError" in str(source.setup["options"])
            source = replace(source, style=style)
            modules = self.targets.judged_modules(source)
            related = {hash(paragraph) for paragraph in source.text.split("\n\n")}
            # The gate on Lean's parse is part of the warm check, so an audit needs it too.
            warm = self.pool.run(
                source, lambda lane: self._warm(lane, source, claims), modules, related
            )
            if not audited or warm.failure:
                return warm
            asked = [(_unresolved(claim.goal), self.targets.claim(claim)) for claim in claims]
            allowed, seconds = self._rules.policy, self._rules.timeout_seconds
            with building(self.pool, runs_leanchecker=True) as builder:
                done = audit(builder, self.targets, source, asked, allowed, seconds)
            return replace(warm, rung=done.rung, findings=done.findings, results=done.results)
        except gate.GateError as refusal:
            return _Judgement(failure="gate", reason=str(refusal))
        except (WorkerFaultError, ValidationError) as fault:
            return _Judgement(failure="error", reason=f"the imports do not load: {fault}")
        except BuildError as refusal:
            return _Judgement(failure="error", reason=f"Lean does not build it: {refusal}")
        except KernelRefusalError as refusal:
            return _Judgement("elaborated", "kernel", str(refusal))
        except WorkerTimeoutError:
            limit = self._rules.timeout_seconds
            return _Judgement(failure="timeout", reason=f"the time limit of {limit:g} s ran out")
        except WorkerDiedError as death:
            return _Judgement(failure="crash", reason=str(death))

    def _warm(self, lane: Lane, source: Source, claims: Sequence[GoalClaim]) -> _Judgement:
        lane.elaborator.prepare_for(source, source.text)
        deadline = Deadline(self._rules.timeout_seconds)
        start, end = gate.proposed_span(source.text, self.frame)
        request = source.request("check", lint=(strict := self._rules.warning_as_error)) | {
            "policy": gate.parse_policy(holes=False),
            "proposed": [len(source.text[:offset].encode()) for offset in (start, end)],
        }

        def check(exact: bool) -> _Judgement:
            reply = lane.elaborator.ask(request | {"exact": exact}, deadline.left)
            if reply["refusal"]:
                raise gate.GateError("line {line}: {text}".format(**reply["refusal"]))
            messages = [Message(**m) for m in reply["messages"] if m["severity"] != "information"]
            faults = [m for m in messages if strict or m.severity == "error"]
            faults.sort(key=lambda message: message.severity != "error")
            if faults:
                reason = str(faults[0]).partition("\n")[0]
                return _Judgement("none", "error", reason, messages=tuple(faults[:50]))
            blocks = [*self._frozen, *reply["blocks"]]
            findings = lane.judge.check(
                blocks, list(map(self.targets.claim, claims)), deadline.left
            )
            return _Judgement("kernel_checked", findings=findings, messages=tuple(messages[:50]))

        try:
            return check(exact=False)
        except KernelRefusalError:
            # Reuse is a shortcut, so it must never be the reason for a refusal.
            return check(exact=True)
