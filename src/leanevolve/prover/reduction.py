"""The furthest that a failed search got: a partial proof, as a choice of its steps."""

from dataclasses import dataclass, field

from leanevolve.prover.engine import SAFE, Edge, Node

# With more goals than this, a reader would do better to start again.
MAX_GOALS = 4
_SPLITS = ("induction", "cases")
# A split is a guess at the proof's shape, so what it closes counts for less.
_SPLIT_WEIGHT = 0.5
# With nothing closed, the goals must be at most this fraction of the first one's length.
_SHORTER = 0.8


@dataclass(frozen=True)
class Partial:
    # The step at each open goal that has one, and the open goals that have none.
    steps: dict[Node, Edge] = field(default_factory=dict)
    left: tuple[Node, ...] = ()
    # The share of the goal that is proved.
    closure: float = 0

    @property
    def size(self) -> int:
        return sum(len(node.goal.state) for node in self.left)


def _keeps_provable(edge: Edge) -> bool:
    """A choice of a witness, a side of `∨` or a lemma to apply may leave a false goal."""
    move = edge.move
    if any(child.refuted for child in edge.children):
        return False
    if move.mark == "loop":
        # Its invariants have passed tests. They are worth keeping if they do most of the work.
        return sum(not child.proof for child in edge.children) <= max(len(edge.children) / 2, 1)
    is_conjunction = move.mark in ("part", "conjunct") and len(edge.children) > 1
    return move.share >= SAFE or is_conjunction or move.mark in (*_SPLITS, "simp")


class Reducer:
    def __init__(self) -> None:
        self._best: dict[tuple[Node, bool], Partial] = {}

    def best(self, node: Node, may_split: bool = True) -> Partial:
        """The steps that prove most of the goal; among equals, those that leave least to read."""
        if node.proof:
            return Partial(closure=1)
        if (node, may_split) not in self._best:
            # A step that leads back here finds the goal as it stands.
            self._best[node, may_split] = untouched = Partial(left=(node,))
            ways = [self._through(node, edge, may_split) for edge in node.edges]
            self._best[node, may_split] = min(
                (untouched, *filter(None, ways)), key=lambda way: (-way.closure, way.size)
            )
        return self._best[node, may_split]

    def _through(self, node: Node, edge: Edge, may_split: bool) -> Partial | None:
        splits = edge.move.mark in _SPLITS
        if not _keeps_provable(edge) or (splits and not may_split):
            return None
        parts = [self.best(child, may_split and not splits) for child in edge.children]
        steps = {at: step for part in parts for at, step in part.steps.items()}
        left = tuple(leaf for part in parts for leaf in part.left)
        # Any goal about a number or a list has an easy first case.
        too_easy = splits and sum(part.closure > 0 for part in parts) < 2
        if too_easy or len(left) > MAX_GOALS or node in steps or node in left:
            return None
        closure = sum(part.closure for part in parts) / max(len(parts), 1)
        return Partial(steps | {node: edge}, left, closure * (_SPLIT_WEIGHT if splits else 1))


def unvisited(node: Node, seen: set[Node]) -> list[Node]:
    """Goals that were never tried, since a search stays at the first open goal of each step."""
    if node.proof or node in seen:
        return []
    seen.add(node)
    if node.agenda is None:
        return [node]
    edges = sorted(filter(_keeps_provable, node.edges), key=lambda edge: -edge.move.share)
    waiting = [child for edge in edges for child in edge.children if child.agenda is None]
    below = [found for edge in edges for child in edge.children for found in unvisited(child, seen)]
    return list(dict.fromkeys([*waiting, *below]))


def furthest(root: Node) -> Partial | None:
    """`None` unless it is real progress: a part is proved, or the goal is plainly simpler."""
    found = Reducer().best(root)
    return found if found.closure or found.size <= _SHORTER * len(root.goal.state) else None
