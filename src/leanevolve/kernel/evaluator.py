"""Scoring a campaign's candidates: gate, elaborate, judge and, when asked, audit."""

import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

from cachetools import LRUCache

from leanevolve.core.deadline import Deadline
from leanevolve.core.errors import InfrastructureError, ValidationError
from leanevolve.core.files import shown
from leanevolve.core.hashing import hash_json, sha256
from leanevolve.core.progress import Progress, silent
from leanevolve.core.values import Failure, GoalStatus, GoalVerdict, Json, Message, Rung, Verdict
from leanevolve.kernel import gate
from leanevolve.kernel.audit import BuildRefusalError, scratch
from leanevolve.kernel.targets import TARGETS_MODULE, Claim, Targets, objection
from leanevolve.project.config import ConfigFile
from leanevolve.project.lake import Project
from leanevolve.workers.batches import map_by_descent
from leanevolve.workers.pool import Lane, Pool, Source
from leanevolve.workers.protocol import (
    IMPORT_SECONDS,
    Block,
    Finding,
    Judge,
    KernelRefusalError,
    WorkerDiedError,
    WorkerFaultError,
    WorkerTimeoutError,
    claim,
)


@dataclass(frozen=True)
class _Judgement:
    rung: Rung = "none"
    failure: Failure | None = None
    reason: str = ""
    findings: Sequence[Finding] = ()
    messages: tuple[Message, ...] = ()


class Evaluator:
    def __init__(
        self, config_file: ConfigFile, workers: int | None = None, progress: Progress = silent
    ) -> None:
        self.config = config_file.config
        self._rules = self.config.kernel
        self.project = Project(config_file.project_root)
        self.pool = Pool(self.project, workers, self._rules.sandbox_prefix, progress)
        self._verdicts: LRUCache[str, Verdict] = LRUCache(512)
        self._mutex = threading.Lock()
        self._audits = threading.Semaphore(self.pool.size)
        self.statements = {goal.name: goal.target_type for goal in self.config.goals}
        try:
            progress("Building the project")
            self.project.build()
            given = self.config.imports
            self.imports = list(self.project.root_modules() if given is None else given)
            self._context = [self.project.fingerprint(), self.config.digest()]
            progress("Freezing the targets")
            self._targets = Targets(self.imports, self.config.goals)
            self._frozen = self._freeze(shown(config_file.path))
        except BaseException:
            self.pool.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()

    def _freeze(self, config: str) -> Sequence[Block]:
        def work(lane: Lane) -> Json:
            request = {**source.request("check"), "policy": None, "lint": False, "exact": True}
            return lane.elaborator.ask(request, IMPORT_SECONDS)

        try:
            self._targets_source = source = self.pool.source(self._targets.text)
            reply = self.pool.run(source, work, source.modules)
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
            goal = self._targets.goal_at(message.line)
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
        verdict = known or self._verdict(candidate, audit=False)
        if verdict.failure not in ("timeout", "crash"):
            with self._mutex:
                self._verdicts[digest] = verdict
        return verdict

    def audit(self, candidate: bytes) -> Verdict:
        """The verdict of fresh processes, through Lake."""
        return self._verdict(candidate, audit=True)

    def evaluate_many(
        self,
        candidates: Sequence[bytes],
        audit: bool = False,
        done: Callable[[Verdict], object] = lambda _: None,
    ) -> list[Verdict]:
        judge = self.audit if audit else self.evaluate
        return map_by_descent(judge, candidates, self.pool.size, done)

    def check_claims(
        self, candidate: bytes, claims: Sequence[Claim], audit: bool = False
    ) -> list[GoalVerdict]:
        return self._goal_verdicts(claims, self._judge(candidate, claims, audit))

    def _verdict(self, candidate: bytes, audit: bool) -> Verdict:
        started = time.monotonic()
        claims = [Claim(goal.name, goal.declaration) for goal in self.config.goals]
        judgement = self._judge(candidate, claims, audit)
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
        )

    def _goal_verdicts(self, claims: Sequence[Claim], judgement: _Judgement) -> list[GoalVerdict]:
        status: GoalStatus
        if judgement.failure:
            status = "unresolved" if judgement.failure in ("timeout", "crash") else "refused"
            return [
                GoalVerdict(name=c.goal, status=status, reason=judgement.reason) for c in claims
            ]
        verdicts = []
        for asked, found in zip(claims, judgement.findings, strict=True):
            reason = found.fault(self._rules.allowed_axioms)
            status = "refused" if reason else "accepted"
            axioms = tuple(sorted([*found.imported, *found.declared]))
            verdicts.append(
                GoalVerdict(name=asked.goal, status=status, reason=reason, axioms=axioms)
            )
        return verdicts

    def _judge(self, candidate: bytes, claims: Sequence[Claim], audit: bool) -> _Judgement:
        try:
            text = gate.admit_candidate(candidate, self.config.candidate.max_bytes)
            source = self.pool.source(text)
            modules = list(dict.fromkeys(self._targets_source.modules + source.modules))
            related = {hash(paragraph) for paragraph in source.text.split("\n\n")}
            # The gate on Lean's parse is part of the warm check, so an audit needs it too.
            warm = self.pool.run(
                source, lambda lane: self._warm(lane, source, claims), modules, related
            )
            if not audit or warm.failure:
                return warm
            with self._audits:
                findings = self.pool.retrying(lambda: self._standalone(source, modules, claims))
            return replace(warm, rung="audited", findings=findings)
        except gate.GateError as refusal:
            return _Judgement(failure="gate", reason=str(refusal))
        except (WorkerFaultError, ValidationError) as fault:
            return _Judgement(failure="error", reason=f"the imports do not load: {fault}")
        except BuildRefusalError as refusal:
            return _Judgement(failure="error", reason=f"Lake does not build it: {refusal}")
        except KernelRefusalError as refusal:
            return _Judgement("elaborated", "kernel", str(refusal))
        except WorkerTimeoutError:
            limit = self._rules.timeout_seconds
            return _Judgement(failure="timeout", reason=f"the time limit of {limit:g} s ran out")
        except WorkerDiedError as death:
            return _Judgement(failure="crash", reason=str(death))

    def _requests(self, claims: Sequence[Claim]) -> list[Json]:
        frozen = self._targets.constants
        return [
            claim(c.declaration, frozen[c.goal], c.negated, (frozen[name] for name in c.given))
            for c in claims
        ]

    def _warm(self, lane: Lane, source: Source, claims: Sequence[Claim]) -> _Judgement:
        deadline = Deadline(self._rules.timeout_seconds)
        strict = self._rules.warning_as_error

        def check(exact: bool) -> _Judgement:
            options = {"policy": gate.parse_policy(holes=False), "lint": strict, "exact": exact}
            reply = lane.elaborator.ask(source.request("check") | options, deadline.left)
            if reply["refusal"]:
                raise gate.GateError("line {line}: {text}".format(**reply["refusal"]))
            messages = [Message(**m) for m in reply["messages"] if m["severity"] != "information"]
            faults = [m for m in messages if strict or m.severity == "error"]
            faults.sort(key=lambda message: message.severity != "error")
            if faults:
                reason = str(faults[0]).partition("\n")[0]
                return _Judgement("none", "error", reason, messages=tuple(faults[:50]))
            blocks = [*self._frozen, *reply["blocks"]]
            findings = lane.judge.check(blocks, self._requests(claims), deadline.left)
            return _Judgement("kernel_checked", findings=findings, messages=tuple(messages[:50]))

        try:
            return check(exact=False)
        except KernelRefusalError:
            # Reuse is a shortcut, so it must never be the reason for a refusal.
            return check(exact=True)

    def _standalone(
        self, source: Source, modules: Sequence[str], claims: Sequence[Claim]
    ) -> list[Finding]:
        module = source.setup["name"]
        setup = {**self._targets_source.setup, "name": TARGETS_MODULE}
        judge = Judge(self.pool.launcher, modules)
        with contextlib.closing(judge), scratch(self.pool) as package:
            package.build(replace(self._targets_source, setup=setup), Deadline(IMPORT_SECONDS))
            frozen = package.export(TARGETS_MODULE, Deadline(IMPORT_SECONDS))["blocks"]
            deadline = Deadline(self._rules.timeout_seconds)
            package.build(source, deadline, strict=self._rules.warning_as_error)
            with ThreadPoolExecutor(1) as beside:
                rechecked = beside.submit(package.leanchecker, module, deadline)
                built = package.export(module, deadline)
                blocks = [*frozen, *built["blocks"]]
                findings = judge.check(blocks, self._requests(claims), deadline.left)
                text = self._targets.check_text(module, claims, built["names"])
                messages = package.elaborate(text, deadline)
                rechecked.result()
        allowed = self._rules.allowed_axioms
        for index, found in enumerate(findings):
            if not found.fault(allowed) and (why := objection(messages, index, allowed)):
                findings[index] = Finding(holds=False, reason=why)
        return findings
