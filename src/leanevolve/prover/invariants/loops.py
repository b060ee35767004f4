"""Proving a claim about a loop's result through invariants.

A loop is a tail-recursive function or a fold. Guessed invariants are tested on samples. Those whose
preservation cannot be proved are then dropped, and the rest are tried again.
"""

import re
from collections.abc import Iterator

from leanevolve.prover.engine import Edge, Engine, Move, MoveGenerator, Node
from leanevolve.prover.invariants.folds import Fold
from leanevolve.prover.invariants.guesses import candidates, contents, history
from leanevolve.prover.invariants.loop_description import Script
from leanevolve.prover.invariants.recursions import Recursion

_MAX_GUESSES = 90
_MAX_UNTESTED = 5
_ROUNDS = 3
_SLIMMING_WORK = 1
_WORK_PER_OBLIGATION = 1.2
_WORK_PER_RECHECK = 0.15

type LoopShape = Recursion | Fold


def _tested(search: Engine, node: Node, subject: LoopShape) -> list[list[str]]:
    """Sets of invariants to try: those that the specification suggests, then all that hold."""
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
        return [in_range + suggested[:_MAX_UNTESTED]]

    def firsts(groups: list[list[str]]) -> list[str]:
        found = (next((guess for guess in group if holds.get(guess)), None) for group in groups)
        return list(dict.fromkeys(filter(None, found)))

    few, every = firsts(basic + from_goal), firsts(basic + from_code + from_goal)
    return [few, every] if firsts(from_goal) and few != every else [every]


def _attempt(search: Engine, node: Node, script: Script) -> Edge | None:
    text = "\n".join(script.lines)
    edge = search.attempt(node, Move(text, share=10, heartbeats=20_000, mark="loop"))
    for about, child in zip(script.subjects, edge.children, strict=True) if edge else ():
        child.marks += ("tested",) * (about is not None)
    return edge


def _round(
    search: Engine, node: Node, subject: LoopShape, invariants: list[str], thorough: bool
) -> set[str]:
    """Try one set of invariants. Return those that could not be proved."""
    patience = _WORK_PER_OBLIGATION
    script = subject.script(invariants)
    if not (edge := _attempt(search, node, script)):
        return set()
    obligations = list(zip(script.subjects, edge.children, strict=True))
    endings = [child for about, child in obligations if about is None]
    # Invariants too weak for the result are not worth proving.
    sufficient = all(search.solve(child, patience / 2) for child in endings)
    if any(child.exhausted for child in endings) or not (sufficient or thorough):
        return set()
    search.adopt(node, edge)
    failing: set[str] = set()
    for about, child in obligations:
        if about is not None and about not in failing and not search.solve(child, patience):
            failing.add(about)
            if not thorough:
                break
    if sufficient and not failing:
        node.edges = [_slimmed(search, node, subject, invariants) or edge]
    return failing - {""}


def _prove(search: Engine, node: Node, subject: LoopShape) -> None:
    *modest, invariants = _tested(search, node, subject)
    for few in modest:
        _round(search, node, subject, few, thorough=False)
    for _ in range(_ROUNDS):
        if node.closing_edge:
            return
        if not (failing := _round(search, node, subject, invariants, thorough=True)):
            return
        invariants = [invariant for invariant in invariants if invariant not in failing]


def _slimmed(search: Engine, node: Node, subject: LoopShape, invariants: list[str]) -> Edge | None:
    """The same proof without the invariants that it does not need, as far as time allows."""
    best, stop = None, search.meter.work + _SLIMMING_WORK
    for spare in sorted(invariants, key=len, reverse=True):
        if search.meter.work > stop:
            break
        fewer = [invariant for invariant in invariants if invariant != spare]
        script = subject.script(fewer)
        if edge := _attempt(search, node, script):
            obligations = sorted(
                zip(script.subjects, edge.children, strict=True), key=lambda o: o[0] is not None
            )
            if all(search.solve(child, _WORK_PER_RECHECK) for _, child in obligations):
                best, invariants = edge, fewer
    return best


def conjecture(search: Engine, node: Node) -> Iterator[Move]:
    """Try to prove the goal by invariants for the first loop whose result it mentions."""
    # If lemmas about the loop's helpers were added, work on the subgoal that has them instead.
    if any(edge.move.mark == "fact" for edge in node.edges):
        return iter(())
    view, calls = search.view(node), search.inspector.calls(node.goal)[0]
    names = {"foldl", "forIn", *(call.function.rpartition(".")[2] for call in calls)}
    facts = [h for h in view.hypotheses if h.head != "∀" and names & {*re.split(r"\W", h.text)}]
    if facts and not any(call.post for call in calls) and "loop" not in node.marks:
        reverting = Move(f"revert {' '.join(fact.name for fact in facts)}", share=10, mark="loop")
        if edge := search.attempt(node, reverting):
            # Use a new node, since the search may already have this goal from before an `intro`.
            [goal] = edge.attempt.premises
            edge.children = [
                Node(goal, node.depth + 1, ("loop",), agenda=[MoveGenerator(conjecture)])
            ]
            search.adopt(node, edge)
    # Try the user's functions first: a fold is likely their specification, unless it is an input.
    fed = " ".join(first.text for call in calls if not call.is_fold for first in call.initial)
    for call in sorted(calls, key=lambda call: call.is_fold and call.text("folder") not in fed):
        # A fold that an invariant mentions is part of the specification.
        is_known = call.is_fold and any(call.text("folder") in fact.text for fact in facts)
        if call.post and call.is_loop and not (is_known and "loop" in node.marks):
            _prove(search, node, (Fold if call.is_fold else Recursion)(call, call.post, view))
            break
    return iter(())
