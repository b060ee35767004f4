"""Turn a finished search into proof text, and drop the hints that it does not need."""

import itertools
import re
from collections.abc import Callable, Collection, Mapping

from leanevolve.core.attempts import Attempt
from leanevolve.core.deadline import Deadline
from leanevolve.core.values import Goal, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.prover.engine import Edge, Node
from leanevolve.prover.goal_info import Inspector
from leanevolve.prover.rules.tactics import QUIET
from leanevolve.syntax.edits import bullet, column_of, hanging

_SECONDS_PER_TRIM = 0.6
_SECONDS_PER_JUDGEMENT = 3
_HINTED = re.compile(
    r"\b(simp_all|simp|grind|solve_by_elim)\b([^\[\n]*?) \[([^\[\]\n]*)\]([^\n]*)\Z"
)
_SAME_BULLETS = re.compile(r"(?m)(^.*refine .*)\n( *)· (?!sorry)(\w+)$(?:\n\2· \3$)+(?!\n\2[· ])")
_NAME = re.compile(r"[^\s,\[\]←↓=]+")


def _needed(hint: str, report: str) -> bool:
    """Whether the report of `simp?` names a hint, or one of its equations."""
    name = _NAME.findall(hint)[0].rpartition(".")[2]
    return hint.startswith(("-", "show ")) or any(
        name in used.split(".") for used in _NAME.findall(report)
    )


class Writer:
    def __init__(
        self,
        workbench: Workbench,
        deadline: Deadline,
        inspector: Inspector,
        steps: Mapping[Node, Edge] = {},
    ) -> None:
        """An open goal is written as its step in `steps`, or else as `sorry`."""
        self._workbench, self._deadline, self._steps = workbench, deadline, steps
        self._written: dict[Node, str] = {}
        self._barred = {*inspector.erased("simp"), *inspector.erased("grind")}

    def _same(self, node: Node, edge: Edge, script: str) -> Attempt | None:
        """Try another script, and return the attempt if it leaves the same goals as the edge."""
        if (seconds := self._deadline.left) <= 0:
            return None
        proposal, heartbeats = Proposal(proof=script), edge.move.heartbeats
        attempts = self._workbench.try_each(node.goal, [proposal], seconds, None, heartbeats)
        return next((a for a in attempts if not a.failure and a.rest == edge.attempt.rest), None)

    def _fewest(self, hints: list[str], works: Callable[[list[str]], object]) -> list[str]:
        """Minimise the hints by dropping ever smaller batches. This is cheaper than `grind?`."""
        size, stop = len(hints), self._deadline.left - _SECONDS_PER_TRIM
        while size and self._deadline.left > stop:
            for run in itertools.batched(hints, size):
                kept = [hint for hint in hints if hint not in run or hint in self._barred]
                if kept != hints and self._deadline.left > stop and works(kept):
                    hints = kept
            size //= 2
        return hints

    def _trimmed(self, node: Node, edge: Edge) -> str:
        script = edge.attempt.proposal.proof
        found = _HINTED.search(script)
        if not found or edge.attempt.gaps:
            return script
        before, (tactic, options, listed, after) = script[: found.start()], found.groups()

        def written(hints: list[str], mark: str = "") -> str:
            brackets = f" [{', '.join(hints)}]" if hints else ""
            return f"{before}{tactic}{mark}{options}{brackets}{after}"

        hints = listed.split(", ")
        barred = [hint for hint in hints if hint in self._barred]
        if not tactic.startswith("simp"):
            return written(self._fewest(hints, lambda kept: self._same(node, edge, written(kept))))
        if not (reported := self._same(node, edge, written(hints, "?"))):
            return script
        report = " ".join(message.text for message in reported.messages)
        used = [hint for hint in hints if _needed(hint, report)]
        for kept in ([h for h in used if h in barred or not h.startswith("-")], used):
            if kept == hints or self._same(node, edge, written(kept)):
                return written(kept)
        return script

    def _closes(self, node: Node, script: str) -> bool:
        seconds = min(self._deadline.left / 4, 3)
        if seconds <= 0:
            return False
        attempts = self._workbench.try_each(node.goal, [Proposal(proof=script)], seconds)
        return any(attempt.closes for attempt in attempts)

    def unbarred(self, goal: Goal, script: str, usable: Collection[str]) -> str:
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
            if kept != needed:
                seconds = max(self._deadline.left, _SECONDS_PER_JUDGEMENT)
                step = self._workbench.submit(goal, Proposal(proof=written(kept)), seconds).step
                if step and not step.premises and {*step.waits_on} <= {*usable}:
                    needed = kept
        return written(needed)

    def proof(self, node: Node) -> str:
        if node not in self._written:
            self._written[node] = self._write(node)
        return self._written[node]

    def _write(self, node: Node) -> str:
        if not (edge := node.proof or self._steps.get(node)):
            return "sorry"
        if edge.move.mark == "fact" and node.proof:
            sequel = self.proof(edge.children[-1])
            if self._closes(node, sequel):
                return sequel
        script, gaps = self._trimmed(node, edge), sorted(edge.attempt.gaps, key=lambda g: g.start)
        proofs = [self.proof(child) for child in edge.children]
        for gap, proof in reversed(list(zip(gaps, proofs, strict=False))):
            margin = column_of(script, gap.start)
            if gap.position == "term":
                line = script[gap.start - margin :]
                margin, proof = len(line) - len(line.lstrip(" ·")) + 2, f"by\n{proof}"
            script = script[: gap.start] + hanging(proof, margin) + script[gap.end :]
        script = _SAME_BULLETS.sub(r"\1 <;> \3", script.replace(QUIET, ""))
        rest = proofs[len(gaps) :]
        if len(rest) < 2:
            return "\n".join([script, *rest])
        is_shared = len(set(rest)) == 1 and node.proof and not gaps
        if is_shared and "\n" not in rest[0] and "<;>" not in rest[0]:
            return f"{script} <;> {rest[0]}"
        return "\n".join([script, *map(bullet, rest)])
