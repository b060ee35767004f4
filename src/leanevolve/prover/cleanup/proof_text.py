"""Turn a finished search into proof text, without the steps and hints that it does not need."""

import functools
import itertools
import re
from collections.abc import Collection, Iterator, Mapping

from leanevolve.core.attempts import Attempt
from leanevolve.core.values import Goal, Proposal
from leanevolve.prover.cleanup import hints, layout, merging
from leanevolve.prover.engine import Edge, Node
from leanevolve.prover.goal_info import CHECK_SECONDS, Inspector
from leanevolve.prover.meter import Meter
from leanevolve.prover.rules.tactics import QUIET
from leanevolve.syntax.edits import bullet, column_of, hanging

# A shorter proof may take this many times the heartbeats of the longer, and so many more.
_SLOWER, _GRACE = 1.5, 150
# What one call that stands for several steps may take in any case, and how many hints it may have.
_ONE_CALL, _MOST_HINTS = 400, 5
# A proof that takes more heartbeats than this is not run again to save one line above it.
_HEAVY = 1500
_MOST_REFINEMENTS = 4
_SHORT_PROOF = re.compile(r".*|(?!.* by )\w.{0,40}\n\w.{0,30}")
# Parts of a step that the proof below it may not need.
_OPTIONAL = re.compile(r"(?m)^(?:have|replace) .*\n(?: .*\n)*| generalizing(?: (?!with\b)[\w']+)+")


def _cost(node: Node) -> int:
    edge = node.proof
    return edge.attempt.heartbeats + sum(map(_cost, edge.children)) if edge else 0


def _goals_left(attempt: Attempt) -> tuple[object, ...]:
    return attempt.rest, [gap.goals for gap in sorted(attempt.gaps, key=lambda gap: gap.start)]


class Writer:
    def __init__(self, meter: Meter, inspector: Inspector, steps: Mapping[Node, Edge] = {}) -> None:
        """An open goal is written as its step in `steps`, or else as `sorry`.

        Once the meter is over, the rest of the proof is written as it was found.
        """
        self._meter, self._workbench, self._steps = meter, meter.workbench, steps
        self._inspector, self._written = inspector, dict[Node, str]()
        # Whether a step was left out, which may leave another with a hint that it does not need.
        self._has_dropped = False
        self._barred = {*inspector.erased("simp"), *inspector.erased("grind")}

    def _attempt(self, node: Node, script: str, heartbeats: int) -> Attempt | None:
        # A report of the lemmas that were used takes extra.
        allowed = (_SLOWER + 2 * ("? " in script)) * heartbeats + _GRACE
        attempt = self._meter.attempt(node.goal, script, int(allowed))
        return attempt if attempt and not attempt.failure else None

    def _closing(self, node: Node, proof: str, at_least: int = 0) -> Attempt | None:
        attempt = self._attempt(node, proof, max(_cost(node), at_least))
        return attempt if attempt and attempt.closes else None

    def _trimmed(self, node: Node, edge: Edge) -> Attempt:
        """The edge's step with as few hints as it can do with."""
        attempts = {edge.attempt.proposal.proof: edge.attempt}

        def check(script: str) -> Attempt | None:
            attempt = self._attempt(node, script, edge.attempt.heartbeats)
            if attempt and _goals_left(attempt) == _goals_left(edge.attempt):
                return attempts.setdefault(script, attempt)
            return None

        script = edge.attempt.proposal.proof
        rigid = hints.with_simp_only(script, check, goes_on=bool(edge.attempt.rest))
        script = hints.without_unused(script, self._barred, check) if rigid == script else rigid
        return attempts.get(next(filter(check, hints.plainer(script)), script), edge.attempt)

    def _shortcuts(self, edge: Edge) -> Iterator[str]:
        """Proofs of the step's subgoals that may prove its goal without it."""
        proofs = [self._text(child) for child in edge.children]
        if edge.attempt.gaps and edge.attempt.rest:
            yield proofs[-1]
        elif proofs and not re.match(r"(fun_)?induction", edge.move.script):
            longest = max(proofs, key=len)
            yield from [longest] if len(proofs) == 1 or "\n" not in longest else ()

    def _assembled(self, node: Node, edge: Edge) -> str:
        step = self._trimmed(node, edge)
        script, gaps = step.proposal.proof, sorted(step.gaps, key=lambda gap: gap.start)
        proofs = [self._text(child) for child in edge.children]
        for gap, proof in reversed(list(zip(gaps, proofs, strict=False))):
            margin = column_of(script, gap.start)
            if gap.position == "term":
                line = script[gap.start - margin :]
                margin, proof = len(line) - len(line.lstrip(" ·")) + 2, f"by\n{proof}"
            script = script[: gap.start] + hanging(proof, margin) + script[gap.end :]
        rest = proofs[len(gaps) :]
        if len(rest) < 2:
            return "\n".join([script, *rest])
        is_shared = len(set(rest)) == 1 and node.proof and not gaps and "<;>" not in script
        if is_shared and _SHORT_PROOF.fullmatch(rest[0]) and "<;>" not in rest[0]:
            shared = rest[0].replace("\n", "; ")
            # Without brackets, only the first tactic would run on every goal.
            joined = f"{script} <;> ({shared})" if ";" in shared else f"{script} <;> {shared}"
            # After several tactics, it reaches only the goals of the last one.
            if not re.search("[\n;]", script) or self._closing(node, joined):
                return joined
        return "\n".join([script, *map(bullet, rest)])

    def _write(self, node: Node) -> str:
        if not (edge := node.proof or self._steps.get(node)):
            return "sorry"
        if not node.proof:
            return self._assembled(node, edge)
        shortcuts = self._shortcuts(edge) if _cost(node) - edge.attempt.heartbeats < _HEAVY else ()
        if shortcut := next((proof for proof in shortcuts if self._closing(node, proof)), None):
            self._has_dropped = True
            return shortcut
        proof = self._assembled(node, edge)
        for part in reversed(_OPTIONAL.findall(edge.move.script + "\n")):
            if part in proof and self._closing(node, shorter := proof.replace(part, "", 1)):
                proof, self._has_dropped = shorter, True
        return self._merged(node, edge, proof) if _cost(node) < _HEAVY else proof

    def _merged(self, node: Node, edge: Edge, proof: str) -> str:
        """Most effort goes to the top of a proof, which is all of a short one."""
        is_top = node.depth <= 1
        closing = functools.partial(self._closing, node, at_least=_ONE_CALL * is_top)
        for joined in filter(closing, merging.merged(proof, is_top)):
            trimmed = hints.without_unused(joined, (), closing)
            calls = [each for each in hints.hint_lists(trimmed) if "only" not in each.options]
            is_short = all(len(call.hints) <= _MOST_HINTS for call in calls)
            if is_short and self._inspector.stands_alone(node.goal, trimmed):
                return trimmed
        if len(edge.children) == 1 and node.depth <= 3:
            narrow = merging.narrowed(proof, node.goal.state, edge.children[0].goal.state)
            return narrow if narrow and closing(narrow) else proof
        return proof

    def _text(self, node: Node) -> str:
        if node not in self._written:
            self._written[node] = self._write(node)
        return self._written[node]

    def _holds(self, goal: Goal, proof: str) -> bool:
        step = self._inspector.permitted(goal, proof, CHECK_SECONDS)
        return bool(step and not step.rest)

    def _unbarred(self, goal: Goal, script: str) -> str:
        """Drop the `-lemma` arguments that are not needed to avoid an unproved lemma."""

        def written(kept: Collection[str]) -> str:
            text = script
            for hint in self._barred.difference(kept):
                name = re.escape(hint)
                text = re.sub(rf", {name}(?=[,\]])|(?<=\[){name}, | \[{name}\]", "", text)
            return text

        needed = [hint for hint in sorted(self._barred) if hint in script]
        halves = (itertools.batched(needed, -(-len(needed) // n)) for n in (1, 2, 4) if needed)
        for run in list(itertools.chain.from_iterable(halves)):
            kept = [hint for hint in needed if hint not in run]
            if (
                kept != needed
                and self._meter.deadline.left > 0
                and self._holds(goal, written(kept))
            ):
                needed = kept
        return written(needed)

    def _margin(self, goal: Goal) -> int:
        """The column at which the proof will stand, if the goal is at a hole of the file."""
        owner, text = self._workbench.owner(goal), self._workbench.source.text
        for hole in owner.holes if owner else ():
            if goal in hole.goals:
                before = text[hole.span[0] - column_of(text, hole.span[0]) : hole.span[0]]
                return len(before) - len(before.lstrip(" ·")) + 2 * bool(before.strip(" ·"))
        return 2

    def _idiomatic(self, root: Node, proof: str) -> str:
        proof = layout.idiomatic(proof, self._workbench.source.text)
        candidates = layout.refinements(proof) if root.proof and _cost(root) < _HEAVY else ()
        for refined in itertools.islice(candidates, _MOST_REFINEMENTS):
            if self._closing(root, refined):
                return self._idiomatic(root, refined)
        return proof

    def versions(self, root: Node) -> list[str]:
        """The proof as it is to be shown, then plainer ones in case Lean refuses that."""
        found = self._unbarred(root.goal, self._text(root).replace(QUIET, ""))

        def run(proof: str) -> Attempt | None:
            tried = self._workbench.try_each(root.goal, [Proposal(proof=proof)], CHECK_SECONDS)
            return next((attempt for attempt in tried if not attempt.failure), None)

        is_trimmed = not (self._has_dropped or self._meter.is_over)
        trimmed = found if is_trimmed else hints.without_unreported(found, run)
        polished = (self._idiomatic(root, trimmed), trimmed, found)
        wrapped = (layout.wrapped(text, self._margin(root.goal)) for text in polished)
        return list(dict.fromkeys([*wrapped, found]))
