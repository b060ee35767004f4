"""AND-OR search that divides its time among the moves at each goal.

A goal's moves are tried as the time spent on its subgoals passes their `wait`. In between, its open
steps get time according to their shares, and each works only on its first open premise.
"""

import itertools
import re
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from leanevolve.core.attempts import Attempt
from leanevolve.core.deadline import Deadline
from leanevolve.core.process import write_log
from leanevolve.core.values import Goal, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.prover.counterexamples import samples
from leanevolve.prover.goal_info import GoalInfo, Inspector

MAX_DEPTH = 16
# The share of a move that keeps the goal provable. While one is open, other moves wait longer.
SAFE = 5
_PATIENCE = 2.5
# Time goes to steps in proportion to this power of their shares.
_GREED = 1.4
# Seconds added to each step's cost, so that among new steps the largest share goes first.
_HANDICAP = 0.15
# The fraction of a proved goal's time that is refunded to its ancestors.
_REFUND = 0.7
_MOST_HEARTBEATS = 10_000
_SECONDS_TO_COMPILE = 1


@dataclass(frozen=True)
class Move:
    """Tactics to try. Each `sorry` in them stands alone on its line or after a bullet."""

    script: str
    # Seconds to spend on the goal's subgoals before trying this, unless nothing else is left.
    wait: float = 0
    # The weight of its subgoals when time is divided. With 0, the move must close the goal.
    share: float = 0
    # In thousands, as `maxHeartbeats` counts them.
    heartbeats: int = 1200
    # A label that all its subgoals inherit, so that a kind of move is not repeated for ever.
    mark: str = ""


@dataclass(frozen=True)
class MoveGenerator:
    """A deferred computation of further moves. It may run searches of its own."""

    run: Callable[[Engine, Node], Iterable[Move]]
    wait: float = 0


@dataclass(eq=False)
class Edge:
    move: Move
    attempt: Attempt
    # One for each `sorry`, then one for each goal left at the end.
    children: list[Node]

    @property
    def open(self) -> Node | None:
        return next((child for child in self.children if not child.proof), None)


@dataclass(eq=False)
class Node:
    goal: Goal
    depth: int = 0
    marks: tuple[str, ...] = ()
    # The moves not yet tried. None until the goal is first visited.
    agenda: list[Move | MoveGenerator] | None = None
    # Extra moves, supplied by the code that created the goal.
    first: list[Move] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    # Seconds spent on it in all, and on its subgoals. Time for proved subgoals is partly refunded.
    spent: float = 0
    below: float = 0
    # A goal with the same variables and fewer hypotheses, whose samples are quicker to draw.
    sampled: Goal | None = None
    tested: bool = False
    # Whether a test showed it to be false, and whether it is that or has no move left.
    refuted: bool = False
    exhausted: bool = False
    proof: Edge | None = None


def _ran_out(move: Move, attempt: Attempt) -> bool:
    if move.script.startswith("grind"):
        # Quiet `grind` does not report a timeout. A faster failure cannot have used its heartbeats.
        return attempt.seconds > move.heartbeats / 30_000
    return move.heartbeats >= Move.heartbeats and any("timeout" in m.text for m in attempt.messages)


def report_fault(error: Exception) -> None:
    write_log("prover", "".join(traceback.format_exception(error)).encode(errors="replace"))


def _guessing[T](work: Callable[[], Iterable[T]]) -> list[T]:
    """Run a rule. If it raises on a goal of an unexpected shape, log that and return nothing."""
    try:
        return list(work())
    except (LookupError, ValueError, RecursionError, re.error) as error:
        report_fault(error)
        return []


class Engine:
    def __init__(
        self,
        workbench: Workbench,
        inspector: Inspector,
        deadline: Deadline,
        policy: Callable[[Engine, Node, GoalInfo], Iterable[Move | MoveGenerator]],
    ) -> None:
        self.workbench, self.inspector, self.deadline, self._policy = (
            workbench,
            inspector,
            deadline,
            policy,
        )
        self._nodes: dict[str, Node] = {}
        self._views: dict[str, GoalInfo] = {}
        self._path: list[Node] = []
        # The functions that lemmas have been conjectured about, anywhere in the search.
        self.studied: set[str] = set()

    def solve(self, node: Node, seconds: float) -> bool:
        """Search until the goal is proved, has no move left, or has used `seconds` in all."""
        self._nodes.setdefault(node.goal.id, node)
        while not (node.proof or node.exhausted or node in self._path):
            if node.spent >= seconds or self.deadline.left <= 0:
                break
            self._advance(node)
        return node.proof is not None

    def view(self, node: Node) -> GoalInfo:
        if node.goal.id not in self._views:
            self._views[node.goal.id] = self.inspector.view(node.goal)
        return self._views[node.goal.id]

    def survivors(self, node: Node, statements: list[str], states: str = "") -> list[bool | None]:
        """Which statements pass tests in the goal's context."""
        goal, view = node.sampled or node.goal, self.view(node)
        if view.hidden:
            naming = Proposal(proof=f"rename_i {' '.join(view.hidden)}")
            attempts = self.workbench.try_each(goal, [naming], max(self.deadline.left, 0))
            goal = next((named for attempt in attempts for named in attempt.premises), goal)
        return samples.survives(
            self.workbench, goal, statements, states, max(self.deadline.left, 0)
        )

    def is_false(self, node: Node) -> bool:
        """Whether a small input refutes the goal, which then gets no more time."""
        view = self.view(node)
        if not node.tested and self.deadline.left > _SECONDS_TO_COMPILE:
            # A failed `∃` is weak evidence: its witness may be larger than any that was tried.
            enough = samples.CERTAIN if "Exists" in view.constants else samples.LIKELY
            found = samples.counterexamples(self.workbench, node.goal, 0.1)
            node.tested = True
            node.refuted = any(reason.score <= -enough for reason in found.reasons)
            node.exhausted |= node.refuted
        return node.exhausted

    def _advance(self, node: Node) -> None:
        before = self.deadline.left
        self._path.append(node)
        if node.agenda is None:
            view = self.view(node)
            moves = _guessing(lambda: self._policy(self, node, view))
            node.agenda = sorted([*node.first, *moves], key=lambda move: move.wait)
        live = [
            (edge.move.share, child)
            for edge in node.edges
            if (child := edge.open)
            and child not in self._path
            and not any(other.exhausted for other in edge.children)
        ]
        patience = _PATIENCE if any(share >= SAFE for share, _ in live) else 1
        if any(not edge.open for edge in node.edges):
            pass  # Its premises were proved on another path.
        elif node.agenda and (node.agenda[0].wait * patience <= max(node.below, 0) or not live):
            self._release(node, node.agenda)
        elif live:
            _, child = min(live, key=lambda way: (way[1].spent + _HANDICAP) / way[0] ** _GREED)
            self._advance(child)
            node.below += before - self.deadline.left
        else:
            node.exhausted = True
        node.proof = next((edge for edge in node.edges if not edge.open), None)
        node.spent += before - self.deadline.left
        self._path.pop()
        for ancestor in self._path if node.proof else ():
            ancestor.spent -= _REFUND * node.spent
            ancestor.below -= _REFUND * node.spent * (ancestor.below > 0)

    def _release(self, node: Node, agenda: list[Move | MoveGenerator]) -> None:
        first = agenda.pop(0)
        if isinstance(first, MoveGenerator):
            agenda[:0] = _guessing(lambda: first.run(self, node))
            agenda.sort(key=lambda move: move.wait)
            return
        alike = itertools.takewhile(
            lambda move: (
                isinstance(move, Move)
                and (move.wait, move.heartbeats) == (first.wait, first.heartbeats)
            ),
            agenda,
        )
        batch = [first, *(move for move in alike if isinstance(move, Move))]
        del agenda[: len(batch) - 1]
        for move, attempt in self._try(node, batch):
            if edge := self._edge(node, move, attempt):
                self.adopt(node, edge)
            elif _ran_out(move, attempt) and move.heartbeats < _MOST_HEARTBEATS:
                # Success is usually quick and failure slow, so effort is raised late.
                more = 5 * move.heartbeats
                agenda.append(replace(move, heartbeats=more, wait=node.below + more / 2500))
        agenda.sort(key=lambda move: move.wait)

    def adopt(self, node: Node, edge: Edge) -> None:
        if all(edge.children != other.children for other in node.edges):
            node.edges.append(edge)

    def attempt(self, node: Node, move: Move) -> Edge | None:
        """Try a move and return its edge, without adding the edge to the search."""
        tried = self._try(node, [move])
        return self._edge(node, *tried[0]) if tried else None

    def _try(self, node: Node, moves: list[Move]) -> list[tuple[Move, Attempt]]:
        """Try moves in one round trip, up to the first that closes the goal."""
        seconds = self.deadline.left
        if seconds <= 0:
            return []
        proposals = [Proposal(proof=self.view(node).named(move.script)) for move in moves]
        heartbeats = moves[0].heartbeats
        # Some tactics, and the kernel under them, work for long without a heartbeat.
        each = min(seconds, 1 + heartbeats / 2000)
        attempts = self.workbench.try_each(node.goal, proposals, seconds, each, heartbeats)
        return list(zip(moves, attempts, strict=False))

    def _edge(self, node: Node, move: Move, attempt: Attempt) -> Edge | None:
        if attempt.failure or (attempt.premises and not (move.share and node.depth < MAX_DEPTH)):
            return None
        marks = (*node.marks, move.mark) if move.mark else node.marks
        for goal in attempt.premises:
            self._nodes.setdefault(goal.id, Node(goal, node.depth + 1, marks))
        gaps = sorted(attempt.gaps, key=lambda gap: gap.start)
        goals = (*(gap.goals[0] for gap in gaps), *attempt.rest)
        return Edge(move, attempt, [self._nodes[goal] for goal in goals])
