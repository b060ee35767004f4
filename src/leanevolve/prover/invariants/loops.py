"""Proving a claim about a loop's result through invariants.

A loop is a tail-recursive function, a fold, a `for` or a `while`. Guessed invariants are tested on
samples. Those that cannot be proved are then dropped, and the rest are tried again.
"""

import itertools
import math
import re
from collections.abc import Iterator

from leanevolve.prover.engine import Edge, Engine, Move, MoveGenerator, Node
from leanevolve.prover.goal_info import Call, GoalInfo
from leanevolve.prover.invariants.folds import Fold
from leanevolve.prover.invariants.guesses import Groups, candidates, contents, history
from leanevolve.prover.invariants.loop_description import Loop
from leanevolve.prover.invariants.recursions import Recursion
from leanevolve.prover.invariants.whiles import While

_MAX_GUESSES = 90
_MAX_UNTESTED = 5
_ROUNDS = 3
_SHORT = 24
# With more invariants than this, some work goes into finding those that are not needed.
_FEW, _SLIMMING_WORK = 5, 1
_WORK_PER_OBLIGATION = 1.2
_WORK_PER_RECHECK = 0.15

type LoopShape = Recursion | Fold | While


def _tested(search: Engine, node: Node, subject: LoopShape) -> list[Groups]:
    """What to try: the guesses that the specification suggests, then all that hold."""
    basic, from_code, from_goal = tiers = candidates(subject.loop)
    every_guess = (guess for tier in tiers for group in tier for guess in group)
    guesses = list(dict.fromkeys(every_guess))[-_MAX_GUESSES:]
    predicates = [subject.predicate(guess) for guess in guesses]
    holds = dict(zip(guesses, search.survivors(node, predicates, subject.states), strict=True))

    if all(verdict is None for verdict in holds.values()):
        # The loop cannot be evaluated, so use the guesses from its code untested.
        loop = subject.loop
        in_range = [f"{loop.counter} ≤ {limit}" for limit in loop.limits[:1]]
        suggested = list(dict.fromkeys([*history(loop), *contents(loop)]))
        return [[[guess] for guess in in_range + suggested[:_MAX_UNTESTED]]]

    def holding(groups: Groups) -> Groups:
        return [kept for group in groups if (kept := list(filter(holds.get, group)))]

    few, every = holding(basic + from_goal), holding(basic + from_code + from_goal)
    return [few, every] if holding(from_goal) and _firsts(few) != _firsts(every) else [every]


def _firsts(groups: Groups) -> list[str]:
    return list(dict.fromkeys(group[0] for group in groups if group))


def _is_measured(search: Engine, node: Node, subject: While) -> bool:
    """Choose the first measure that falls in tests."""
    measures = list(dict.fromkeys(subject.measures()))
    claims = [subject.predicate(subject.falls(measure)) for measure in measures]
    verdicts = search.survivors(node, claims, subject.states)
    subject.measure = next(itertools.compress(measures, verdicts), "")
    return bool(subject.measure)


def _mark(loop: Loop, about: str | None) -> str:
    """What an obligation is: one that has a further loop, an invariant, or the postcondition."""
    is_followed = about is None and any(part.head in loop.others for part in loop.post.walk())
    return "nested" if loop.is_nested or is_followed else "ending" if about is None else "tested"


def _solve(search: Engine, obligation: Node) -> bool:
    is_nested = obligation.marks[-1:] == ("nested",)
    return search.solve(obligation, _WORK_PER_OBLIGATION * (3 if is_nested else 1))


def _obligations(
    search: Engine, node: Node, subject: LoopShape, invariants: list[str]
) -> tuple[Edge | None, list[tuple[str | None, Node]]]:
    """The step, and what it leaves: first the endings, then the invariants likeliest to fail."""
    script = subject.script(invariants)
    move = Move("\n".join(script.lines), share=10, heartbeats=20_000, mark="loop")
    if not (edge := search.attempt(node, move)):
        return None, []
    subjects = itertools.chain(script.subjects, itertools.cycle(script.on_each_path))
    pairs = list(zip(subjects, edge.children, strict=False))
    for about, child in pairs:
        if child.agenda is None and child.marks[-1] == "loop":
            child.marks += (_mark(subject.loop, about),)
    return edge, sorted(pairs, key=lambda pair: -math.inf if pair[0] is None else -len(pair[0]))


def _round(
    search: Engine, node: Node, subject: LoopShape, invariants: list[str], thorough: bool
) -> set[str]:
    """Try one set of invariants. Return those that could not be proved."""
    edge, obligations = _obligations(search, node, subject, invariants)
    endings = [child for about, child in obligations if about is None]
    # Invariants too weak for the result are not worth proving.
    sufficient = all(_solve(search, child) for child in endings)
    if not edge or any(child.exhausted for child in endings) or not (sufficient or thorough):
        return set()
    search.adopt(node, edge)
    failing: set[str] = set()
    for about, child in obligations:
        if about is None or about in failing:
            continue
        # The short ones seldom fail, and would have to be proved again in the next round.
        if failing and (not thorough or len(about) < _SHORT):
            break
        if not _solve(search, child):
            failing.add(about)
    if sufficient and not failing:
        is_crowded = len(invariants) > _FEW
        node.edges = [(is_crowded and _slimmed(search, node, subject, invariants)) or edge]
    return failing - {""}


def _prove(search: Engine, node: Node, subject: LoopShape) -> None:
    if isinstance(subject, While) and not _is_measured(search, node, subject):
        return
    choices = _tested(search, node, subject)
    for groups in choices:
        thorough = groups is choices[-1]
        for _ in range(_ROUNDS if thorough else 2):
            if node.closing_edge or search.meter.is_over:
                return
            if not (failing := _round(search, node, subject, _firsts(groups), thorough)):
                break
            # A bound that is true but too tight to be inductive gives way to the next of its group.
            kept = (g for g in groups if g and (g[0] not in failing or len(g[0]) < _SHORT))
            groups = [[guess for guess in group if guess not in failing] for group in kept]
            if not thorough and max(map(len, _firsts(groups)), default=0) < _SHORT:
                break


def _slimmed(search: Engine, node: Node, subject: LoopShape, invariants: list[str]) -> Edge | None:
    """The same proof without the invariants that it does not need, as far as time allows."""
    best, stop = None, search.meter.work + _SLIMMING_WORK
    for spare in sorted(invariants, key=len, reverse=True):
        if search.meter.work > stop:
            break
        fewer = [invariant for invariant in invariants if invariant != spare]
        edge, obligations = _obligations(search, node, subject, fewer)
        if edge and all(search.solve(child, _WORK_PER_RECHECK) for _, child in obligations):
            best, invariants = edge, fewer
    return best


def _shape(call: Call, calls: list[Call], view: GoalInfo) -> LoopShape:
    is_while = call.is_fold and call.phrase("list").type.endswith("Loop")
    shape = (While if is_while else Fold if call.is_fold else Recursion)(call, view)
    functions = (other.phrase("general") for other in calls if other.repeats and not other.is_fold)
    own = call.phrase("step" if call.is_fold else "general")
    shape.loop.others = {f.head for f in functions if f.type != "Bool"} - {own.head}
    shape.loop.members = {h.text.partition(" ∈ ")[0] for h in view.hypotheses}
    body = [own] if call.is_fold else [t for b in call.branches for t in (*b.conditions, b.result)]
    inner = {*shape.loop.others, "List.foldl", "ForIn.forIn"}
    # An inner loop that the postcondition has too is a mere value.
    inner -= {part.head for part in call.post.walk()}
    shape.loop.is_nested = any(part.head in inner for term in body for part in term.walk())
    return shape


def conjecture(search: Engine, node: Node) -> Iterator[Move]:
    """Try to prove the goal by invariants for the first loop whose result it mentions."""
    # If lemmas about the loop's helpers were added, work on the subgoal that has them instead.
    if any(edge.move.mark == "fact" for edge in node.edges):
        return iter(())
    view, calls = search.view(node), search.inspector.calls(node.goal)[0]
    names = {"foldl", "forIn", *(call.function.rpartition(".")[2] for call in calls)}
    facts = [h for h in view.hypotheses if h.head != "∀" and names & {*re.split(r"\W", h.text)}]
    # In a loop's own obligations, the hypotheses are invariants, unless there is a further loop.
    is_first = node.marks.count("loop") == node.marks.count("nested")
    if facts and not any(call.result for call in calls) and is_first:
        reverting = Move(f"revert {' '.join(fact.name for fact in facts)}", share=10, mark="loop")
        if edge := search.attempt(node, reverting):
            # Use a new node, since the search may already have this goal from before an `intro`.
            [goal] = edge.attempt.premises
            edge.children = [
                Node(
                    goal, node.depth + 1, (*node.marks, "loop"), agenda=[MoveGenerator(conjecture)]
                )
            ]
            search.adopt(node, edge)
    # Try the user's functions first: a fold is likely their specification, unless it is an input.
    fed = " ".join(first.text for call in calls if not call.is_fold for first in call.initial)
    for call in sorted(calls, key=lambda call: call.is_fold and call.text("folder") not in fed):
        # A fold that an invariant mentions is part of the specification.
        is_known = call.is_fold and any(call.text("folder") in fact.text for fact in facts)
        if call.is_loop and (is_first or not is_known):
            _prove(search, node, _shape(call, calls, view))
            break
    return iter(())
