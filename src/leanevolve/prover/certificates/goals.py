"""The scripts for a polynomial goal."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import islice

from leanevolve.prover.arithmetic.evaluation import INTEGERS
from leanevolve.prover.certificates import divisor_pairs
from leanevolve.prover.certificates.definitions import Definitions
from leanevolve.prover.certificates.equations import Ideal
from leanevolve.prover.certificates.inequalities import MAX_FACTS, closers, degrees, refuted
from leanevolve.prover.certificates.polynomials import Charge, atoms_in, degree
from leanevolve.prover.certificates.system import System, TooLargeError
from leanevolve.prover.printed_term import PrintedTerm
from leanevolve.syntax.edits import bullet, hanging

_MAX_ELIMINATED = 3
_MAX_TERMS = 12
_CASES = {"abs": "abs_cases", "Max.max": "max_cases", "Min.min": "min_cases"}


class PolynomialGoal:
    def __init__(
        self,
        system: System,
        hypotheses: Mapping[str, PrintedTerm],
        target: PrintedTerm,
        spare: str,
        charge: Charge,
    ) -> None:
        """`spare` is a name that is not in use."""
        self._system, self._target, self._spare, self._charge = system, target, spare, charge
        self._hypotheses, self._statements = hypotheses, {**hypotheses, "⊢": target}
        try:
            self._denials = [fact for fact in system.denial(target, spare) if fact]
        except TooLargeError:
            self._denials = []
        self._about = [fact.polynomial for fact in self._denials]
        for name, hypothesis in hypotheses.items():
            for proof, part in hypothesis.projections(name):
                system.assume(part, proof)
        self._definitions = Definitions(system, charge)
        self._definitions.add()
        self._related = system.bearing_on(self._about, MAX_FACTS)

    @cached_property
    def degrees(self) -> list[int]:
        """Those of the certificates to look for. None where linear arithmetic would do."""
        facts = [*self._related, *self._denials]
        is_linear = all(degree(fact.polynomial) < 2 and not fact.hint for fact in facts)
        is_wanted = self._system.is_ordered and (self._denials or self._target.head == "False")
        return degrees(self._related, self._denials) if is_wanted and not is_linear else []

    def by_certificate(self, limit: int) -> list[str]:
        if self._target.operator == "=":
            return list(self._both_ways(limit))
        if not (found := refuted(self._system, self._denials, limit, self._charge)):
            return []
        is_direct = self._target.operator in ("≤", "<", "False")
        scripts = closers([found])
        return [self._denying(s) if is_named or not is_direct else s for s, is_named in scripts]

    def _denying(self, script: str) -> str:
        if self._target.operator in ("¬", "≠"):
            return f"intro {self._spare}\n{script}"
        opening = f"by_contra! {self._spare}" if self._system.has_mathlib else "false_or_by_contra"
        return f"{opening}\n{script}"

    def _both_ways(self, limit: int) -> Iterator[str]:
        system, sides, found = self._system, self._target.operands, []
        for order in (sides[::-1], sides):
            denial = system.fact(order, "<", self._spare)
            if not (denial and (half := refuted(system, [denial], limit, self._charge))):
                return
            found.append(half)
        if direct := [script for script, is_named in closers(found) if not is_named]:
            yield from direct
            return
        halves = ([*closers([half])][-1] for half in found)
        proofs = (self._denying(script) if is_named else script for script, is_named in halves)
        space = "" if system.has_mathlib else f"{sides[0].type}."
        yield "\n".join([f"apply {space}le_antisymm", *map(bullet, proofs)])

    @cached_property
    def _ideal(self) -> Ideal:
        return Ideal(self._system, self._about, self._charge)

    def by_combination(self) -> Iterator[str]:
        """Prove an equation from multiples of others."""
        target = self._target
        if target.operator == "=" and self._about and target.operands[0].type == self._system.kind:
            gap = self._about[0]
            if gap and (script := self._ideal.combination(gap) or self._ideal.cancelling(gap)):
                yield script

    def by_factoring(self) -> Iterator[str]:
        """Go on with each factor of a product that the equations make zero."""
        system, name = self._system, self._spare
        atoms = atoms_in(*(self._about or [fact.polynomial for fact in self._related]))
        if not (found := self._ideal.factored(atoms[:_MAX_ELIMINATED])):
            return
        factor, rest, power = found
        if not (proof := self._ideal.combination(factor**power * rest)):
            return
        raised = system.text(factor) + f" ^ {power}" * (power > 1)
        product = raised if rest == 1 else f"{raised} * {system.text(rest)}"
        separator = "\n  " if len(product + proof) > 70 else " "
        lines = [f"have {name} : {product} = 0 := by{separator}{hanging(proof, 2)}"]
        space = "" if system.has_mathlib else f"{system.kind}."
        if rest != 1:
            yield "\n".join([*lines, f"rcases {space}mul_eq_zero.1 {name} with {name} | {name}"])
        elif system.has_mathlib:
            yield "\n".join([*lines, f"replace {name} := eq_zero_of_pow_eq_zero {name}"])

    def by_divisor_pairs(self, names: Iterator[str]) -> Iterator[str]:
        """For the first nonlinear equation in two or more integers."""
        given = ((f, f.polynomial) for f in self._related if f.sign == "=" and not f.hint)
        curves = (
            f for f, p in given if min(degree(p), len(atoms_in(p))) > 1 and len(p) <= _MAX_TERMS
        )
        for equation in islice(curves, int(self._system.kind == "Int")):
            yield from divisor_pairs.scripts(self._system, equation, names, self._charge)

    def by_clearing(self, names: Iterator[str]) -> Iterator[str]:
        """State the sign of each denominator, so that `field_simp` can multiply it away."""
        below = {name: list(self._denominators(term)) for name, term in self._statements.items()}
        stated = {term.text for term in self._hypotheses.values()}
        signs, hiding, restored = [], list[str](), []
        for term in {term.text: term for terms in below.values() for term in terms}.values():
            if stated.isdisjoint({f"0 < {term.text}", f"{term.text} > 0", f"{term.text} ≠ 0"}):
                if not (found := self._definitions.nonzero(term)):
                    return
                signs.append(f"have : {found.claim} := by {found.tactic}")
            if self._is_regrouped(term):
                restored.append(name := next(names))
                hiding.insert(0, f"generalize h{name} : {term.text} = {name} at *")
        if places := [name for name, terms in below.items() if terms]:
            ending = [f"subst {' '.join(restored)}"] * bool(restored)
            yield "\n".join([*signs, *hiding, f"field_simp{_at(places)}", *ending])

    def _is_regrouped(self, term: PrintedTerm) -> bool:
        """Whether `field_simp` would take a factor out of some terms, and so lose the sign."""
        terms = self._system.polynomial(term) if term.operator in ("+", "-") else ()
        return any(sum(map(bool, powers)) > 1 for powers in zip(*terms, strict=True))

    def _denominators(self, term: PrintedTerm) -> Iterator[PrintedTerm]:
        if term.operator in (
            "∧",
            "∨",
            "¬",
            "=",
            "≠",
            "≤",
            "<",
            "+",
            "-",
            "*",
            "/",
            "⁻¹",
            "^",
            "neg",
        ):
            for operand in term.operands:
                yield from self._denominators(operand)
        is_quotient = term.operator in ("/", "⁻¹") and term.type == self._system.kind
        if is_quotient and term.type not in INTEGERS and term.operands[-1].symbols:
            yield term.operands[-1]

    def by_substitution(self) -> Iterator[str]:
        """Remove each variable that a hypothesis defines. The rules for integers do their own."""
        defined = dict[str, str]()
        for name, term in self._hypotheses.items():
            if term.operator == "=" and term.operands[0].type not in INTEGERS:
                for variable, body in (term.operands, term.operands[::-1]):
                    is_variable = variable.name and not variable.children
                    if is_variable and body.symbols.isdisjoint({variable.name, *defined}):
                        defined.setdefault(variable.name, name)
                        break
        if defined:
            yield f"subst {' '.join(defined.values())}"

    def by_unfolding_bounds(self) -> Iterator[str]:
        """Turn each upper bound on an absolute value into two comparisons."""
        bounds = {
            name: "abs_lt" if term.operator == "<" else "abs_le"
            for name, term in self._statements.items()
            if term.operator in ("≤", "<") and term.operands[0].operator == "abs"
        }
        if bounds:
            yield f"simp only [{', '.join(sorted(set(bounds.values())))}]{_at(list(bounds))}"

    def by_cases(self) -> Iterator[str]:
        """Split on an innermost absolute value, maximum or minimum, and rewrite it away."""
        system, name = self._system, self._spare
        atoms = atoms_in(*self._about, *(fact.polynomial for fact in self._related))
        inside = (term for place in atoms for term in system.atoms[place].walk())
        pieces = (term for term in inside if term.operator in _CASES and term.type == system.kind)
        if term := min(pieces, key=lambda term: len(term.text), default=None):
            call = " ".join([_CASES[term.operator], *(t.argument for t in term.operands)])
            places = [
                place
                for place, statement in self._statements.items()
                if any(part.text == term.text for part in statement.walk())
            ]
            split = f"rcases {call} with ⟨{name}, _⟩ | ⟨{name}, _⟩"
            yield f"{split} <;> rw [{name}]{_at(places)} <;> clear {name}"

    def by_boundary(self) -> Iterator[str]:
        """Split a weak inequality into `=` and `<`, if the strict one allows a certificate.

        A certificate that multiplies the goal needs a factor that is not zero.
        """
        system, limit = self._system, self.degrees[-2]
        weak = (f for f in self._related if f.sign == "≥" and not f.hint and system.kind != "Int")
        for fact in islice(weak, 1):
            strict = copy.copy(system)
            strict.facts = [replace(f, sign=">") if f is fact else f for f in system.facts]
            if refuted(strict, self._denials, limit, self._charge):
                yield f"rcases {fact.proof}.eq_or_lt with {self._spare} | {self._spare}"


def _at(places: list[str]) -> str:
    return "" if places == ["⊢"] else f" at {' '.join(places)}"
