"""Moves that bring in lemmas: the user's own, and those of the libraries."""

import re
from collections.abc import Iterator

from leanevolve.prover.engine import Engine, Move, MoveGenerator, Node
from leanevolve.prover.goal_info import GoalInfo, LemmaInfo
from leanevolve.prover.rules.tactics import Tactics

_CONSIDERED = 40
_LEAST_SCORE = 2
_SECONDS_FOR_LIBRARY_SEARCH = 8
_STEPS = {"apply": "apply {}", "rw": "rw [{}]", "rw ←": "rw [← {}]"}


def plans(
    search: Engine, node: Node, view: GoalInfo, wait: float
) -> Iterator[Move | MoveGenerator]:
    tactics = Tactics(search.inspector, view)
    for name in search.inspector.tactics:
        yield Move(name, wait)
    yield MoveGenerator(_all_lemmas, wait)
    if node.depth <= 3:
        yield MoveGenerator(library_search, wait + 1 + node.depth)
    roomy = " (splits := 40) (ematch := 10) (gen := 12)"
    yield Move(tactics.grind(tactics.irreducible, roomy), wait + 1.5, heartbeats=4000)


def library_search(search: Engine, node: Node) -> Iterator[Move]:
    """What `exact?` suggests. Its first call in a worker spends seconds on an index."""
    if search.deadline.left < _SECONDS_FOR_LIBRARY_SEARCH:
        return
    found = search.attempt(node, Move("exact?", heartbeats=20_000))
    for message in found.attempt.messages if found else ():
        if suggested := re.search(r"\bexact .*", message.text, re.DOTALL):
            script = " ".join(suggested[0].split())
            if "expose_names" in message.text:
                script = f"expose_names\n{script.removesuffix(')')}"
            if search.inspector.permits(node.goal, script):
                yield Move(script, heartbeats=20_000)


def relevant(search: Engine, node: Node) -> list[LemmaInfo]:
    lemmas = search.inspector.lemmas(node.goal, _CONSIDERED)
    return [lemma for lemma in lemmas if lemma.score >= _LEAST_SCORE]


def _all_lemmas(search: Engine, node: Node) -> Iterator[Move]:
    return using(search, node, relevant(search, node))


def using(search: Engine, node: Node, lemmas: list[LemmaInfo]) -> Iterator[Move]:
    if not lemmas:
        return
    tactics = Tactics(search.inspector, search.view(node))
    may_step = node.marks.count("lemma") < 2
    applicable = [lemma for lemma in lemmas if "apply" in lemma.uses]
    for lemma in applicable[:8]:
        yield Move(f"apply {lemma.name} <;> assumption")
    for_grind = [
        f"= {lemma.name}" if "grind =" in lemma.uses else lemma.name
        # It has arithmetic built in, so lemmas about numbers come last.
        for lemma in sorted(lemmas, key=lambda lemma: lemma.name.startswith(("Nat.", "Int.")))
        if "grind" not in lemma.attributes and {"grind", "grind ="} & set(lemma.uses)
    ]
    for_simp = [each.name for each in lemmas if "rw" in each.uses and "simp" not in each.attributes]
    yield Move(tactics.grind([*tactics.irreducible, *for_grind[:8]]), heartbeats=1500)
    facts = [lemma.name for lemma in lemmas if not {"rw", "grind ="} & {*lemma.uses}][:10]
    if applicable:
        yield Move(f"solve_by_elim [{', '.join(facts)}]", heartbeats=600)
    if for_simp:
        yield Move(tactics.simp("simp_all", [*tactics.equations, *for_simp[:4]]))
    # An equivalence may open up a hypothesis, which `rw` at the target does not show.
    meanings = [
        each.name for each in lemmas if "_iff" in each.name and "simp" not in each.attributes
    ]
    for name in meanings[:3] if may_step else ():
        yield Move(tactics.simp("simp_all", [name]), share=1.5, mark="lemma")
    if len(for_grind) > 8:
        hints = [*tactics.grindable, *for_grind[:24]]
        yield Move(tactics.grind(hints), node.below + 1, heartbeats=3000)
    if not may_step:
        return
    steps = [
        _STEPS[use].format(lemma.name)
        for lemma in lemmas
        for use in lemma.uses
        if use in _STEPS and (lemma.own or use != "rw ←")
    ]
    for rank, step in enumerate(steps[:8]):
        yield Move(step, node.below + 0.5 + rank / 3, 0.8 / (1 + rank / 3), mark="lemma")
