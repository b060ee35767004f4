"""Turning proposals at the holes of one file into kernel-checked steps.

The holes are frozen when the file is read, before any proposal. A goal lives in whichever worker
last used it, and is rebuilt from its recipe in any other.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from leanevolve.core.attempts import Attempt, failed, laid_out
from leanevolve.core.axioms import how_to_allow, native_tactic
from leanevolve.core.deadline import Deadline, off_the_clock
from leanevolve.core.hashing import hash_json, sha256
from leanevolve.core.values import Gap, Goal, Json, Message, Proposal, Span, Step
from leanevolve.kernel import gate
from leanevolve.kernel.builds import allowing_holes
from leanevolve.kernel.declarations import (
    Declaration,
    Offsets,
    proposed_parts,
    read_commands,
    read_declarations,
)
from leanevolve.project.lake import UNLISTED_MODULE
from leanevolve.workers.judge import Claim, KernelRefusalError
from leanevolve.workers.lane import Lane
from leanevolve.workers.pool import Pool
from leanevolve.workers.protocol import (
    IMPORT_SECONDS,
    WARMING_SECONDS,
    Block,
    WorkerError,
    WorkerFaultError,
    WorkerTimeoutError,
)

MAX_PROPOSAL_CHARACTERS = 2**18
_STEP = "_step"
# The name that the elaborator gives to a `sorry` inside a goal's statement.
_INNER_HOLE = "_hole."


@dataclass(frozen=True)
class _Frozen:
    goal: Goal
    key: str
    constant: str
    blocks: Sequence[Block]
    # Goals with one context see the same declarations and helpers.
    context: str
    # The goal that it came from, and the request that made it; neither for a hole of the file.
    parent: _Frozen | None = None
    recipe: Json = field(default_factory=dict)
    # The holes in the helper theorems that it can see.
    inherited: tuple[_Frozen, ...] = ()


class Workbench:
    """One file's open declarations, and proposals at their goals. Safe to share between threads."""

    def __init__(self, pool: Pool, text: str, file: Path | None = None) -> None:
        self.pool = pool
        self.source = allowing_holes(pool.source(text, file))
        self._frozen: dict[str, _Frozen] = {}
        reply = pool.run(self.source, self._scan, related=[self.source.text])
        text, module = self.source.text, self.source.module
        # Files that are no modules share one module name, so their text tells them apart.
        self.module = f"{module}-{sha256(text)[:12]}" if module == UNLISTED_MODULE else module
        self.errors = tuple(Message(**m) for m in reply["messages"] if m["severity"] == "error")
        self.commands = read_commands(text, reply["commands"])
        self.declarations = read_declarations(
            text, reply, self.module, lambda goal: self._freeze(goal, goal["key"]).goal
        )
        self._sources = {name: found.id for found in self.declarations for name in found.beside}
        self._sources |= {found.id: found.id for found in self.declarations}

    def _scan(self, lane: Lane) -> Json:
        """A worker that has read nothing yet also gives the audit its original."""
        pool, is_first = self.pool, self.pool.judging and not lane.elaborator.requests
        request = self.source.request("scan") | {"declares": is_first}
        reply = lane.elaborator.ask(request, pool.settings.file_seconds)
        if is_first and reply["declarations"]:
            with pool.originals_mutex:
                pool.originals[self.source.identity] = reply
        return reply

    def _freeze(
        self,
        found: Json,
        context: str,
        parent: _Frozen | None = None,
        recipe: Json | None = None,
        inherited: tuple[_Frozen, ...] = (),
    ) -> _Frozen:
        shape = hash_json(sorted(block.digest for block in found["blocks"]))
        # A case's tag does not make it another goal.
        state = re.sub(r"\Acase .*\n", "", found["state"])
        goal = Goal(id=hash_json([shape, state, context])[:24], shape=shape[:24], state=state)
        parts = (found["key"], found["constant"], found["blocks"])
        return self._frozen.setdefault(
            goal.id, _Frozen(goal, *parts, context, parent, recipe or {}, inherited)
        )

    def goal(self, goal_id: str) -> Goal:
        return self._frozen[goal_id].goal

    def owner(self, goal: Goal) -> Declaration | None:
        """The declaration that has this goal at a hole, or as its whole statement."""
        return next((d for d in self.declarations if goal == d.whole or goal in d.goals), None)

    def source_of(self, unfinished: str) -> str:
        """The open declaration whose proof would rid this one of its `sorry`."""
        return self._sources.get(unfinished, unfinished)

    def block(self, declaration: Declaration) -> list[Declaration]:
        """The open declarations of its command: more than itself in a `mutual` block."""
        return [d for d in self.declarations if d.command == declaration.command]

    def forget(self, goal_ids: Iterable[str]) -> None:
        for goal_id in goal_ids:
            self._frozen.pop(goal_id, None)

    def _ask(self, lane: Lane, frozen: _Frozen, request: Json, seconds: float) -> Json:
        request = {**request, "goal": frozen.key}
        reply = lane.elaborator.ask(request, seconds)
        if reply.get("lost"):
            if frozen.parent:
                self._ask(lane, frozen.parent, frozen.recipe, self.pool.settings.file_seconds)
            else:
                with off_the_clock():
                    self._scan(lane)
            reply = lane.elaborator.ask(request, seconds)
        if reply.get("lost"):
            raise WorkerFaultError("the goal could not be rebuilt")
        return reply

    def _on_lane[T](self, frozen: _Frozen, work: Callable[[Lane], T], judged: bool = False) -> T:
        modules = self.source.modules if judged else None
        return self.pool.run(self.source, work, modules, [self.source.text, frozen.context])

    def forbidden_axioms(self, goal: Goal) -> list[str]:
        """The axioms outside the policy that the goal's statement needs, and so any proof does.

        It also has a lane read the file and start its judge, so that no search pays for that.
        """
        frozen, allowed = self._frozen[goal.id], self.pool.settings.policy

        def work(lane: Lane) -> list[str]:
            request = {"op": "attempt", "trials": [], "policy": gate.parse_policy(holes=True)}
            self._ask(lane, frozen, request, 30)
            claim = Claim(frozen.constant, frozen.constant)
            [found] = lane.judge.check(frozen.blocks, [claim], IMPORT_SECONDS)
            return found.forbidden(allowed, [*allowed, frozen.constant])

        try:
            return self._on_lane(frozen, work, judged=True)
        except WorkerError, KernelRefusalError:
            return []

    def references(self, goal: Goal, proposal: Proposal, seconds: float) -> dict[str, list[int]]:
        """By helper, where the identifiers that Lean resolves to it end in `laid_out`."""
        limits = {"final": False, "references": True, "heartbeats": None, "seconds": seconds}
        request = {"policy": gate.parse_policy(holes=True), "stop": False}
        trial = self._admit(goal, proposal)
        trials = [] if isinstance(trial, Attempt) else [trial | limits]
        reply = self.ask(goal, "attempt", seconds, trials=trials, **request) or {"results": []}
        offsets = Offsets(laid_out(proposal))
        found = (pair for result in reply["results"] for pair in result.get("references", ()))
        return {name: sorted(set(map(offsets.of, ends))) for name, ends in found}

    def ask(self, goal: Goal, op: str, seconds: float = 30, **arguments: object) -> Json | None:
        """Put one of the elaborator's questions about a goal; `None` if it has no answer.

        With `indexed=True` it needs an index of the imports, which is first built off the clock.
        """
        frozen = self._frozen[goal.id]
        request = {"op": op, **arguments}

        def work(lane: Lane) -> Json:
            if arguments.get("indexed"):
                with off_the_clock():
                    self._ask(lane, frozen, request | {"warm": True}, WARMING_SECONDS)
            return self._ask(lane, frozen, request, seconds)

        try:
            return self._on_lane(frozen, work)
        except WorkerError:
            return None

    def negation(self, goal: Goal) -> Goal | None:
        """The goal `¬ goal`, over all of its variables and hypotheses."""
        frozen = self._frozen[goal.id]
        reply = self.ask(goal, "negate")
        recipe = {"op": "negate"}
        return (reply and self._freeze(reply["goal"], frozen.context, frozen, recipe).goal) or None

    def try_each(
        self,
        goal: Goal,
        proposals: Sequence[Proposal],
        seconds: float,
        each: float | None = None,
        heartbeats: int | None = None,
        stop: bool = True,
        search: str | None = None,
    ) -> list[Attempt]:
        """Elaborate proposals in one round trip, with no kernel check and no credit.

        The list is cut short when `seconds` run out or, with `stop`, one closes the goal.
        Attempts that name the same `search` share the instances that Lean has resolved.
        """
        limits = {"seconds": each or seconds, "heartbeats": heartbeats, "search": search}
        return self._attempts(goal, proposals, seconds, limits, stop, False)

    def submit(self, goal: Goal, proposal: Proposal, seconds: float) -> Attempt:
        """Elaborate a proposal and have the judge check it."""
        attempts = self._attempts(goal, [proposal], seconds, {"seconds": seconds}, False, True)
        return attempts[0] if attempts else failed(proposal, "timeout", "the time ran out")

    def _admit(self, goal: Goal, proposal: Proposal) -> Json | Attempt:
        """The proposal as the elaborator takes it, or the first gate's refusal."""
        text, command = laid_out(proposal), None
        parts = [(0, len(text))]
        try:
            if len(text) > MAX_PROPOSAL_CHARACTERS:
                raise gate.GateError(f"it is longer than {MAX_PROPOSAL_CHARACTERS:,} characters")
            if "\r" in text:
                raise gate.GateError("it has a carriage return")
            if proposal.in_place:
                owner, shift = self.owner(goal), len(text) - len(proposal.proof)
                new = owner and proposed_parts(self.source.text, self.block(owner), proposal.proof)
                if not (owner and owner.value and new):
                    raise gate.GateError("it changes more of the theorem than its proof")
                parts = [(0, shift), *((a + shift, b + shift) for a, b in new)]
                in_bytes = [[len(text[:at].encode()) for at in part] for part in parts[1:]]
                command = {"constant": owner.constant, "proposed": in_bytes}
            for part in parts:
                gate.check_text(text, holes=True, proposed=part)
        except gate.GateError as refusal:
            return failed(proposal, "gate", str(refusal), refusal.line)
        return {"helpers": proposal.helpers, "proof": proposal.proof, "command": command}

    def _attempts(
        self,
        goal: Goal,
        proposals: Sequence[Proposal],
        seconds: float,
        limits: Json,
        stop: bool,
        final: bool,
    ) -> list[Attempt]:
        frozen = self._frozen[goal.id]
        gated = [self._admit(goal, proposal) for proposal in proposals]
        refusals = [each if isinstance(each, Attempt) else None for each in gated]
        admitted = [p for p, refusal in zip(proposals, refusals, strict=True) if not refusal]
        limits = {"final": final, "references": False, **limits}
        request = {"op": "attempt", "policy": gate.parse_policy(holes=True), "stop": stop}

        def work(lane: Lane) -> list[Attempt]:
            lane.elaborator.prepare_for(self.source, "\n".join(map(laid_out, admitted)))
            deadline = Deadline(seconds)
            trials: list[Json] = [each | limits for each in gated if not isinstance(each, Attempt)]
            reply = self._ask(lane, frozen, {**request, "trials": trials}, seconds)
            attempts = []
            for proposal, trial, result in zip(admitted, trials, reply["results"], strict=False):
                patient = {**trial, "seconds": max(60, 4 * trial["seconds"]), "heartbeats": None}
                attempt = self._read(frozen, proposal, result, {**request, "trials": [patient]})
                if final and not attempt.failure:
                    name = trial["command"]["constant"] if trial["command"] else _STEP
                    attempt = self._judged(lane, frozen, attempt, name, result["blocks"], deadline)
                costs = {key: result[key] for key in ("seconds", "heartbeats")}
                attempts.append(replace(attempt, **costs))
            return attempts

        try:
            done = self._on_lane(frozen, work, judged=final) if admitted else []
        except WorkerTimeoutError:
            done = [failed(admitted[0], "timeout", "the time ran out")]
        except WorkerError as fault:
            done = [failed(admitted[0], "crash", str(fault))]
        ordered = [refusal or (done.pop(0) if done else None) for refusal in refusals]
        return [attempt for attempt in ordered[: [*ordered, None].index(None)] if attempt]

    def _read(self, frozen: _Frozen, proposal: Proposal, result: Json, recipe: Json) -> Attempt:
        if result.get("timeout"):
            return failed(proposal, "timeout", "the time ran out")
        if refusal := result.get("refusal"):
            return failed(proposal, "gate", refusal["text"], refusal["line"])
        offsets = Offsets(laid_out(proposal))
        messages = tuple(Message(**message) for message in result["messages"])
        outline = tuple(tuple(map(offsets.span, block)) for block in result["outline"] if block)
        if "premises" not in result:
            clashes = tuple(result["clashes"])
            return Attempt(proposal, "error", messages, outline=outline, clashes=clashes)
        added = laid_out(proposal) if proposal.in_place else proposal.helpers
        context = hash_json([frozen.context, added]) if added else frozen.context
        proof_start = len(laid_out(proposal)) - len(proposal.proof)
        inherited, premises, rest = frozen.inherited, {}, []
        gaps: dict[Span, Gap] = {}
        for premise in result["premises"]:
            span = offsets.span(premise["hole"][0]) if premise["hole"] else None
            in_helper = span is not None and span[0] < proof_start
            # A hole inside a helper sees only the helpers before it.
            own = hash_json([context, span]) if in_helper else context
            child = self._freeze(premise["goal"], own, frozen, recipe, inherited)
            premises[child.goal.id] = child.goal
            inherited += (child,) if in_helper else ()
            if span is None:
                rest.append(child.goal.id)
                continue
            shift = 0 if in_helper else proof_start
            gaps[span] = Gap(
                part="helpers" if in_helper else "proof",
                start=span[0] - shift,
                end=span[1] - shift,
                position="tactic" if premise["hole"][1] else "term",
                goals=tuple(
                    dict.fromkeys([*(gaps[span].goals if span in gaps else ()), child.goal.id])
                ),
            )
        found = (tuple(premises.values()), tuple(gaps.values()), tuple(rest))
        return Attempt(proposal, None, messages, *found, outline=outline)

    def _judged(
        self,
        lane: Lane,
        goal: _Frozen,
        attempt: Attempt,
        constant: str,
        proof: Sequence[Block],
        deadline: Deadline,
    ) -> Attempt:
        own = [self._frozen[premise.id] for premise in attempt.premises]
        assumable = [*goal.inherited, *own]
        if any(premise.constant == goal.constant for premise in own):
            return failed(
                attempt.proposal, "error", "a hole restates the goal, so nothing is gained"
            )
        # The goal's own blocks come first, so nothing in the proposal can take their place.
        blocks = [
            *goal.blocks,
            *(block for premise in assumable for block in premise.blocks),
            *proof,
        ]
        try:
            # A proof found just inside its time still gets its check.
            seconds = max(deadline.left, 10)
            [found] = lane.judge.check(blocks, [Claim(constant, goal.constant)], seconds)
        except KernelRefusalError as refusal:
            return failed(attempt.proposal, "kernel", str(refusal))
        allowed = self.pool.settings.policy
        axioms = [name for name in found.imported if name != "sorryAx" or not found.unfinished]
        permitted = [*allowed, *(p.constant for p in assumable if p.constant != goal.constant)]
        if fault := found._replace(imported=axioms, unfinished=()).fault(allowed, permitted):
            forbidden = found.forbidden(allowed, permitted)
            advice = f"; {how_to_allow(forbidden)}" if forbidden else ""
            return failed(attempt.proposal, "kernel", fault + advice)
        lemmas = [(m, name) for m, name in found.unfinished if not name.startswith(_INNER_HOLE)]
        used = [premise.goal for premise in goal.inherited if premise.constant in found.declared]
        premises = tuple(dict.fromkeys([*attempt.premises, *used]))
        waits_on = found._replace(unfinished=lemmas).waits_on(self.module)
        step = Step(
            goal=goal.goal.id,
            proposal=attempt.proposal,
            premises=tuple(premise.id for premise in premises),
            gaps=attempt.gaps,
            rest=attempt.rest,
            waits_on=tuple(sorted(set(map(self.source_of, waits_on)))),
            axioms=tuple(sorted([*axioms, *filter(native_tactic, found.declared)])),
        )
        return replace(attempt, premises=premises, step=step)
