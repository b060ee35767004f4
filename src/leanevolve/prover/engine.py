"""AND-OR search that divides its work among the moves at each goal.

A goal's moves are tried as the work on its subgoals passes their `wait`. In between, its open steps
get work according to their shares, and each works only on its first open premise.
"""

import itertools
import math
import re
import traceback
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

from leanevolve.core.attempts import Attempt
from leanevolve.core.process import write_log
from leanevolve.core.values import Goal
from leanevolve.prover.counterexamples import samples
from leanevolve.prover.goal_info import GoalInfo, Inspector
from leanevolve.prover.meter import HEARTBEATS_PER_SECOND
from leanevolve.prover.neighbours.analogy import Analogy
from leanevolve.prover.neighbours.sources import Theorem
from leanevolve.prover.premises import Premises

MAX_DEPTH = 16
# The share of a move that keeps the goal provable. While one is open, other moves wait longer.
SAFE = 5
_PATIENCE = 2.5
# Work goes to steps in proportion to this power of their shares.
_GREED = 1.4
# Added to each step's work, so that among new steps the largest share goes first.
_HANDICAP = 0.15
# The fraction of a proved goal's work that is refunded to its ancestors.
_REFUND = 0.7
# A move that runs out of fewer heartbeats than this is tried again with more.
_RETRIED_BELOW = 10_000
_FAULTS = (LookupError, ValueError, TypeError, ArithmeticError, RecursionError, re.error)


@dataclass(frozen=True)
class Move:
    """Tactics to try. Each `sorry` in them stands alone on its line or after a bullet."""

    script: str
    # The work to do on the goal's subgoals before trying this, unless nothing else is left.
    wait: float = 0
    # The weight of its subgoals when work is divided. With 0, the move must close the goal.
    share: float = 0
    # In thousands, as `maxHeartbeats` counts them.
    heartbeats: int = 1200
    # A label that all its subgoals inherit, so that a kind of move is not repeated for ever.
    mark: str = ""
    # The name of the rule that it comes from.
    rule: str = ""
    # Whether it is text from elsewhere, which may cite an open lemma that must not be used.
    is_borrowed: bool = False


@dataclass(frozen=True)
class MoveGenerator:
    """A deferred computation of further moves. It may run searches of its own."""

    run: Callable[[Engine, Node], Iterable[Move | MoveGenerator]]
    wait: float = 0
    rule: str = ""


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
    # The rule whose step first led to it.
    via: str = ""
    # The moves not yet tried. None until the goal is first visited.
    agenda: list[Move | MoveGenerator] | None = None
    # Extra moves, supplied by the code that created the goal.
    first: list[Move] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    # The work on it in all, and on its subgoals. That on proved subgoals is partly refunded.
    spent: float = 0
    below: float = 0
    # A goal with the same variables and fewer hypotheses, whose samples are quicker to draw.
    sampled: Goal | None = None
    tested: bool = False
    # A test has shown it to be false.
    refuted: bool = False
    # It is refuted, or no move is left.
    exhausted: bool = False
    proof: Edge | None = None

    def postpone(self, delay: float, spared: Collection[str] = ()) -> None:
        """Make the moves that are still to be tried wait longer, apart from those of some rules."""
        for place, move in enumerate(agenda := self.agenda or []):
            if move.rule not in spared:
                agenda[place] = replace(move, wait=max(move.wait, 0) + delay)

    @property
    def closing_edge(self) -> Edge | None:
        """A step with no open premise. It becomes `proof` when the search next leaves the goal."""
        return next((edge for edge in self.edges if not edge.open), None)

    @property
    def steps(self) -> list[Edge]:
        """Those of its proof, the first one first."""
        below = self.proof.children if self.proof else []
        return [*filter(None, [self.proof]), *(step for child in below for step in child.steps)]


type Policy = Callable[[Engine, Node], Iterable[Move | MoveGenerator]]


def report_fault(error: Exception) -> None:
    write_log("prover", "".join(traceback.format_exception(error)).encode(errors="replace"))


class Engine:
    def __init__(self, inspector: Inspector, policy: Policy) -> None:
        self.inspector, self.meter, self._policy = inspector, inspector.meter, policy
        self.root, self.premises = Node(inspector.root), Premises(inspector)
        self._nodes: dict[str, Node] = {}
        self._views: dict[str, GoalInfo] = {}
        self._path: list[Node] = []
        self._refunded = 0.0
        # Steps of little promise that ran out of heartbeats, as they would at other goals too.
        self._endless: set[str] = set()
        # The rule whose generator is running. Moves with no rule of their own are credited to it.
        self._rule = ""
        # The functions that lemmas have been conjectured about, anywhere in the search.
        self.conjectured: set[str] = set()
        # The theorems whose proofs it learns from, once a rule has looked for them.
        self.neighbours: list[tuple[Theorem, Analogy]] | None = None
        # By rule, the work that it took, without that of the other rules that it ran.
        self.usage: defaultdict[str, float] = defaultdict(float)
        # For a rule that another one yielded, that other rule.
        self.sources: dict[str, str] = {}
        # Told of each attempt, for those who write rules.
        self.observer: Callable[[Node, Move, Attempt], None] = lambda *_: None

    def restarted(self, policy: Policy) -> Engine:
        """A new search for the same goal, which keeps what is known of goals and lemmas."""
        fresh = Engine(self.inspector, policy)
        fresh.premises, fresh.neighbours, fresh._views = self.premises, self.neighbours, self._views
        return fresh

    def solve(self, node: Node, work: float = math.inf) -> bool:
        """Search until the goal is proved, has no move left, or has taken `work` in all."""
        self._nodes.setdefault(node.goal.id, node)
        while not (node.proof or node.exhausted or node in self._path):
            if node.spent >= work or self.meter.is_over:
                break
            self._advance(node)
        return node.proof is not None

    def retract(self) -> None:
        """The kernel has refused the proof. Drop the steps that it refuses, or else the first."""
        steps = self.root.steps
        proved = [(node, node.proof) for node in self._nodes.values() if node.proof]
        refused = [edge for node, edge in proved if edge in steps and self._is_refused(node, edge)]
        refused = refused or steps[:1]
        for node in [node for node, _ in proved if any(step in refused for step in node.steps)]:
            node.proof, node.edges = None, [edge for edge in node.edges if edge not in refused]

    def _is_refused(self, node: Node, edge: Edge) -> bool:
        if (seconds := self.meter.deadline.left) <= 0:
            return False
        step = self.meter.workbench.submit(node.goal, edge.attempt.proposal, seconds).step
        # A step such as `intro` is sound, but is refused alone because it restates its goal.
        return not self.inspector.permits(step) if step else not edge.children

    def view(self, node: Node) -> GoalInfo:
        if node.goal.id not in self._views:
            self._views[node.goal.id] = self.inspector.view(node.goal)
        return self._views[node.goal.id]

    def survivors(self, node: Node, statements: list[str], states: str = "") -> list[bool | None]:
        """Which statements pass tests in the goal's context."""
        goal, view = node.sampled or node.goal, self.view(node)
        if view.hidden:
            naming = self.meter.attempt(goal, f"rename_i {' '.join(view.hidden)}", Move.heartbeats)
            goal = naming.premises[0] if naming and naming.premises else goal
        return samples.survives(self.meter, goal, statements, states)

    def drop_if_false(self, node: Node) -> None:
        """If a small input refutes the goal, it gets no more work."""
        if not node.tested:
            # A failed `∃` is weak evidence: its witness may be larger than any that was tried.
            enough = samples.CERTAIN if "Exists" in self.view(node).constants else samples.LIKELY
            found = samples.counterexamples(self.meter, node.goal, samples.GLANCE)
            node.tested = True
            node.refuted = any(reason.score <= -enough for reason in found.reasons)
            node.exhausted |= node.refuted

    def guarded[T](self, work: Callable[[], Iterable[T]]) -> list[T]:
        """Run a rule. If it raises on a goal of an unexpected shape, log that and go on."""
        try:
            return list(work())
        except _FAULTS as error:
            # Past the limit Lean is not asked, and a rule may miss the answer.
            if not self.meter.is_over:
                report_fault(error)
            return []

    @property
    def _charged(self) -> float:
        """The work so far, less refunds. Each goal on the path is charged with its increase."""
        return self.meter.work - self._refunded

    def _advance(self, node: Node) -> None:
        before = self._charged
        self._path.append(node)
        if node.agenda is None:
            moves = self.guarded(lambda: self._policy(self, node))
            node.agenda = sorted([*node.first, *moves], key=lambda move: move.wait)
        live = [
            (edge.move.share, child)
            for edge in node.edges
            if (child := edge.open)
            and child not in self._path
            and not any(other.exhausted for other in edge.children)
        ]
        patience = _PATIENCE if any(share >= SAFE for share, _ in live) else 1
        if node.closing_edge:
            pass  # Its premises were proved on another path.
        elif node.agenda and (node.agenda[0].wait * patience <= max(node.below, 0) or not live):
            self._release(node, node.agenda)
        elif live:
            _, child = min(live, key=lambda way: (way[1].spent + _HANDICAP) / way[0] ** _GREED)
            self._advance(child)
            node.below += self._charged - before
        else:
            node.exhausted = True
        node.proof = node.closing_edge
        node.spent += self._charged - before
        self._path.pop()
        if node.proof:
            self._refunded += _REFUND * max(node.spent, 0)

    def _release(self, node: Node, agenda: list[Move | MoveGenerator]) -> None:
        """Run the first entry of a goal's agenda, and charge its rule."""
        first, outer = agenda.pop(0), self._rule
        unaccounted = self.meter.work - sum(self.usage.values())
        self._rule = first.rule or outer
        if isinstance(first, MoveGenerator):
            entries = self.guarded(lambda: first.run(self, node))
            self.sources |= {e.rule: self._rule for e in entries if e.rule != self._rule}
            agenda[:0] = entries
        else:
            self._try_alike(node, first, agenda)
        agenda.sort(key=lambda move: move.wait)
        self.usage[self._rule] += self.meter.work - sum(self.usage.values()) - unaccounted
        self._rule = outer

    def _try_alike(self, node: Node, first: Move, agenda: list[Move | MoveGenerator]) -> None:
        """Try a move, and in the same round trip those of its rule that are due with it."""
        alike = itertools.takewhile(
            lambda move: (move.wait, move.rule) == (first.wait, first.rule), agenda
        )
        batch = [first, *(move for move in alike if isinstance(move, Move))]
        agenda[:] = [move for move in agenda if move not in batch]
        batch = [move for move in batch if move.script not in self._endless]
        tried = self._try(node, batch)
        # Lean stops at a script that closes the goal, which may yet be refused, and at a crash.
        agenda[:0] = batch[len(tried) :] if tried else []
        for move, attempt in tried:
            if edge := self.edge(node, move, attempt):
                self.adopt(node, edge)
            elif Move.heartbeats <= move.heartbeats < min(_RETRIED_BELOW, attempt.heartbeats + 1):
                # It ran out. Success is usually quick and failure slow, so effort is raised late.
                more = 5 * move.heartbeats
                wait = node.below + 1.6 * more / HEARTBEATS_PER_SECOND
                agenda.append(replace(move, heartbeats=more, wait=wait))
            elif move.share and move.heartbeats <= attempt.heartbeats < Move.heartbeats:
                self._endless.add(move.script)

    def adopt(self, node: Node, edge: Edge) -> None:
        if all(edge.children != other.children for other in node.edges):
            node.edges.append(edge)

    def attempt(self, node: Node, move: Move) -> Edge | None:
        """Try a move and return its edge, without adding the edge to the search."""
        tried = self._try(node, [move])
        return self.edge(node, *tried[0]) if tried else None

    def _try(self, node: Node, moves: list[Move]) -> list[tuple[Move, Attempt]]:
        if not moves:
            return []
        moves = [replace(move, rule=move.rule or self._rule) for move in moves]
        scripts = [self.view(node).named(move.script) for move in moves]
        attempts = self.meter.try_each(node.goal, scripts, moves[0].heartbeats)
        tried = list(zip(moves, attempts, strict=False))
        for move, attempt in tried:
            self.observer(node, move, attempt)
        return tried

    def edge(self, node: Node, move: Move, attempt: Attempt) -> Edge | None:
        """The step that an attempt makes, if it worked and left no more than the move may."""
        if attempt.failure or (attempt.premises and not (move.share and node.depth < MAX_DEPTH)):
            return None
        script, seconds = attempt.proposal.proof, self.meter.deadline.left
        # A proof is written into each hole, which must have one goal and a line to itself.
        lines = {script.count("\n", 0, gap.start) for gap in attempt.gaps if len(gap.goals) == 1}
        if len(lines) < len(attempt.gaps):
            return None
        if move.is_borrowed and not self.inspector.permitted(node.goal, script, seconds):
            return None
        marks = (*node.marks, move.mark) if move.mark else node.marks
        move = replace(move, rule=move.rule or self._rule)
        for goal in attempt.premises:
            self._nodes.setdefault(goal.id, Node(goal, node.depth + 1, marks, move.rule))
        gaps = sorted(attempt.gaps, key=lambda gap: gap.start)
        goals = (*(gap.goals[0] for gap in gaps), *attempt.rest)
        return Edge(move, attempt, [self._nodes[goal] for goal in goals])
