"""The one table of rules, by family. Of rules that are due together, the earlier goes first."""

import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from leanevolve.prover.engine import Engine, Move, MoveGenerator, Node, Policy
from leanevolve.prover.rules import (
    algebra,
    closing,
    conjectures,
    definitions,
    induction,
    instances,
    laws,
    lemmas,
    logic,
    neighbours,
    notions,
    numbers,
    polynomials,
    predicates,
    simplification,
    structures,
    sums,
    witnesses,
)
from leanevolve.prover.rules.rule import Rule, Site

FAMILIES: Mapping[str, Sequence[Rule]] = {
    "closing": closing.RULES,
    "predicates": predicates.RULES,
    "laws": laws.RULES,
    "simplification": simplification.RULES,
    "logic": logic.RULES,
    "witnesses": witnesses.RULES,
    "conjectures": conjectures.RULES,
    "induction": induction.RULES,
    "polynomials": polynomials.RULES,
    "algebra": algebra.RULES,
    "notions": notions.RULES,
    "sums": sums.RULES,
    "structures": structures.RULES,
    "instances": instances.RULES,
    "numbers": numbers.RULES,
    "neighbours": neighbours.RULES,
    "lemmas": lemmas.RULES,
    "definitions": definitions.RULES,
}


# The rules that look inside a definition.
UNFOLDING = ("unfold", "delta", "simp definition", "unfold once", "unfold library")
# The rules that close a goal in one step, from the library's own lemmas.
_DIRECT = ("neighbour's proof", "dual neighbour", "chain", "rewrite", "simp lemmas", "grind lemmas")


def policy(without: Collection[str] = ()) -> Policy:
    """The rules that apply at a goal, apart from the rules and families that are named."""
    names = {*without, *(rule.name for family in without for rule in FAMILIES.get(family, ()))}
    rules = [rule for rows in FAMILIES.values() for rule in rows if rule.name not in names]

    def moves(search: Engine, node: Node) -> Iterator[Move | MoveGenerator]:
        site = Site(search, node, names)
        for rule in rules:
            yield from search.guarded(functools.partial(rule.entries, site))

    return moves


def by_lemmas(first: Policy) -> Policy:
    """The policy without the rules that unfold, and with the direct rules first at the root."""

    def moves(search: Engine, node: Node) -> Iterator[Move | MoveGenerator]:
        for move in first(search, node):
            if move.rule in _DIRECT and node is search.root:
                yield replace(move, wait=0)
            elif move.rule not in UNFOLDING:
                yield move

    return moves
