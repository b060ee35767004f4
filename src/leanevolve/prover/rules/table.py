"""The one table of rules, by family. Of rules that are due together, the earlier goes first."""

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
from leanevolve.prover.rules.context import is_numeric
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


# The rules whose proofs are one line from the library's own lemmas.
_DIRECT = ("dual neighbour", "chain", "rewrite", "simp lemmas")


def direct(search: Engine, node: Node) -> list[Move | MoveGenerator]:
    """Moves that may close in one step a goal that the search has proved in several."""
    site = Site(search, node)
    if site.is_unstudied or site.view.predicates or is_numeric(site):
        return []
    rules = {rule.name: rule for rows in FAMILIES.values() for rule in rows}
    return [replace(rules[n], wait=0).scheduled(site) for n in _DIRECT if rules[n].when(site)]


def policy(without: Collection[str] = ()) -> Policy:
    """The rules that apply at a goal, apart from the rules and families that are named."""
    names = {*without, *(rule.name for family in without for rule in FAMILIES.get(family, ()))}
    rules = [rule for rows in FAMILIES.values() for rule in rows if rule.name not in names]

    def moves(search: Engine, node: Node) -> Iterator[Move | MoveGenerator]:
        site = Site(search, node, names)
        return (rule.scheduled(site) for rule in rules if rule.applies(site))

    return moves
