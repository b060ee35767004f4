"""A goal about `Nat` and `Int`, as the methods for those see it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from leanevolve.prover.arithmetic.evaluation import is_understood
from leanevolve.prover.printed_term import PrintedTerm, fresh

# How many subterms Python evaluates in one unit of work.
_STEPS_PER_WORK = 800_000


@dataclass(frozen=True)
class Problem:
    # The type of each numeric variable.
    variables: Mapping[str, str]
    hypotheses: Mapping[str, PrintedTerm]
    target: PrintedTerm
    # Every name in use.
    names: Collection[str]
    has_mathlib: bool
    # Told of the work that is done in Python.
    charge: Callable[[float], None]

    @cached_property
    def facts(self) -> dict[str, PrintedTerm]:
        """The conjuncts of the hypotheses that are about numbers alone, by their proofs."""
        parts = (part for name, term in self.hypotheses.items() for part in term.projections(name))
        return {proof: term for proof, term in parts if is_understood(term)}

    def fresh(self, stem: str) -> str:
        return fresh(stem, {*self.names, *self.hypotheses})

    def evaluating(self, terms: Collection[PrintedTerm], times: int) -> None:
        """Charge for that many evaluations of the terms."""
        self.charge(times * sum(1 for term in terms for _ in term.walk()) / _STEPS_PER_WORK)

    def subterms(self) -> list[PrintedTerm]:
        """The distinct subterms that have no bound variable, the outer ones first."""
        known = {name for term in (*self.facts.values(), self.target) for name in term.symbols}
        terms = (term for root in (self.target, *self.facts.values()) for term in root.walk())
        return list({(t.text, t.type): t for t in terms if t.symbols <= known}.values())
