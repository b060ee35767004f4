"""A goal's comparisons as polynomial constraints, each with the Lean term that proves it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sympy import QQ

from leanevolve.prover.arithmetic.evaluation import INTEGERS
from leanevolve.prover.certificates.polynomials import (
    ATOMS,
    MAX_ATOMS,
    RING,
    Polynomial,
    atoms_in,
    degree,
    written,
)
from leanevolve.prover.certificates.positivstellensatz import Constraint
from leanevolve.prover.printed_term import PrintedTerm, enclosed

_SYMBOLS = {"Nat": "ℕ", "Int": "ℤ", "Rat": "ℚ", "Real": "ℝ", "Complex": "ℂ"}
_MAX_DEGREE = 12
_MAX_EXPONENT = 128
_MAX_TERMS = 2000
_MAX_COEFFICIENT = 10**40
# The relation that holds of the swapped sides when one fails, and the lemma that says so.
_DENIALS = {"≤": ("<", "not_le.1"), "<": ("≤", "not_lt.1")}


class TooLargeError(Exception):
    pass


@dataclass(frozen=True)
class Fact(Constraint):
    # A proof that compares the polynomial with zero; for `=`, the two sides with each other.
    proof: str
    # What `linarith` must be told to know it. Nothing for a hypothesis.
    hint: str = ""


def compares(term: PrintedTerm) -> bool:
    return term.operator in ("=", "≠", "≤", "<") and len(term.operands) == 2


class System:
    """Terms of one ring, `kind`, and of the integers that are cast into it.

    Whatever is not a ring operation is an atom. Natural numbers are read as integers, so their
    subtraction is an atom too.
    """

    def __init__(self, kind: str, is_ordered: bool, has_mathlib: bool) -> None:
        self.is_ordered = is_ordered
        self.kind, self.has_mathlib = "Int" if kind == "Nat" else kind, has_mathlib
        self.atoms: list[PrintedTerm] = []
        self.names: list[str] = []
        self.facts: list[Fact] = []
        # The bases of the powers in sight.
        self.squares: list[Polynomial] = []

    def spelt(self, kind: str) -> str:
        return _SYMBOLS.get(kind, kind) if self.has_mathlib else kind

    def text(self, polynomial: Polynomial) -> str:
        """Its text as an argument, with its type unless an atom settles that."""
        kinds = {self.atoms[place].type for place in atoms_in(polynomial)}
        text = written(polynomial, self.names)
        return enclosed(text) if kinds == {self.kind} else f"({text} : {self.spelt(self.kind)})"

    def claim(self, polynomial: Polynomial, sign: str) -> str:
        text = self.text(polynomial)
        text = written(polynomial, self.names) if " : " not in text else text
        return {">": f"0 < {text}", "≥": f"0 ≤ {text}"}.get(sign, f"{text} {sign} 0")

    def _atom(self, term: PrintedTerm, is_cast: bool) -> Polynomial:
        # Lean moves a cast down to the leaves of `a / b`, as `linarith` does with a hypothesis.
        is_leaf = term.operator not in ("+", "-", "*", "/", "%", "^", "neg", "⁻¹")
        is_pushed = self.has_mathlib and not is_cast and term.operator != "-"
        name = term.within(76) if is_leaf else term.argument
        if term.operator == "abs" and "abs" not in (inner := term.operands[0].text):
            name = f"|{inner}|"
        if term.type != self.kind and not (is_leaf or is_pushed):
            name = f"({term.text} : {self.spelt(term.type)})"
        if name not in self.names:
            if len(self.names) == MAX_ATOMS:
                raise TooLargeError
            self.atoms.append(term)
            self.names.append(name)
        return ATOMS[self.names.index(name)]

    def polynomial(self, term: PrintedTerm) -> Polynomial:
        if term.numeral is not None:
            return RING(QQ(term.numeral.numerator, term.numeral.denominator))
        found, is_field = None, term.type not in INTEGERS
        match term.operator, term.operands:
            case "↑", [inner]:
                found = self._atom(inner, is_cast=True)
            case "neg", [inner]:
                found = -self.polynomial(inner)
            case "+", [left, right]:
                found = self.polynomial(left) + self.polynomial(right)
            case "-", [left, right] if term.type != "Nat":
                found = self.polynomial(left) - self.polynomial(right)
            case "Nat.succ", [inner]:
                found = self.polynomial(inner) + 1
            case "*", [left, right]:
                found = _product(self.polynomial(left), self.polynomial(right))
            case "/" | "⁻¹", [*above, below] if is_field and not below.symbols:
                if (divisor := self.polynomial(below)) and divisor.is_ground:
                    found = (self.polynomial(above[0]) if above else RING.one) / divisor.LC
            case "^", [base, exponent] if exponent.type == "Nat" and exponent.numeral is not None:
                self.squares.append(factor := self.polynomial(base))
                found = RING.one
                if exponent.numeral > _MAX_EXPONENT:
                    raise TooLargeError
                for _ in range(int(exponent.numeral)):
                    found = _product(found, factor)
        return self._atom(term, is_cast=False) if found is None else found

    def difference(self, left: PrintedTerm, right: PrintedTerm) -> Polynomial:
        return self.polynomial(left) - self.polynomial(right)

    def assume(self, term: PrintedTerm, proof: str) -> None:
        """Add what a comparison or its negation says in this ring."""
        if term.operator == "¬" and compares(inner := term.operands[0]):
            if inner.operator in _DENIALS:
                relation, lemma = _DENIALS[inner.operator]
                self._add(inner.operands[::-1], relation, f"({lemma} {proof})")
            elif inner.operator == "=":
                self._add(inner.operands, "≠", proof)
        elif compares(term):
            self._add(term.operands, term.operator, proof)

    def _add(self, sides: Sequence[PrintedTerm], relation: str, proof: str) -> None:
        with suppress(TooLargeError):
            if (fact := self.fact(sides, relation, proof)) and not fact.polynomial.is_ground:
                self.facts.append(fact)

    def denial(self, target: PrintedTerm, proof: str) -> Iterator[Fact | None]:
        """The facts that `by_contra!` gives, of a comparison or a disjunction of them."""
        if target.operator == "∨":
            for place, part in enumerate(target.operands, 1):
                yield from self.denial(part, f"{proof}.{place}")
        elif target.operator == "¬" and compares(inner := target.operands[0]):
            yield self.fact(inner.operands, inner.operator, proof)
        elif compares(target) and target.operator in _DENIALS:
            yield self.fact(target.operands[::-1], _DENIALS[target.operator][0], proof)
        elif compares(target):
            yield self.fact(target.operands, "=" if target.operator == "≠" else "≠", proof)

    def fact(self, sides: Sequence[PrintedTerm], relation: str, proof: str) -> Fact | None:
        """The constraint for a proof of `left relation right`, if that is about this ring."""
        (left, right), kind = sides, sides[0].type
        is_lifted = kind != self.kind
        if is_lifted and not (kind in INTEGERS and (self.kind == "Int" or self._commutes(sides))):
            return None
        sign = {"≤": "≥", "<": ">"}.get(relation, relation)
        gap = self.difference(left, right) if sign in "=≠" else self.difference(right, left)
        if kind in INTEGERS and sign == ">":
            gap, sign = gap - 1, "≥"
        is_tightened, hint = kind in INTEGERS and relation == "<", ""
        if is_lifted and self.kind != "Int":
            raised = f"{left.text} + 1" * bool(left.numeral != 0) or "1"
            cast = f"({raised if is_tightened else left.text} : {self.spelt(self.kind)})"
            claim = f"{cast} {'≤' if is_tightened else relation} {right.text}"
            hint = proof = f"(by exact_mod_cast {proof} : {claim})"
        elif is_lifted and sign == "=" and self._commutes(sides):
            cast = f"({left.text} : {self.spelt(self.kind)})"
            proof = f"(mod_cast {proof} : {cast} = {right.text})"
        elif is_lifted or is_tightened or not self.has_mathlib:
            is_linear = self.kind == "Int" and degree(gap) < 2 and self._are_plain(gap)
            tactic = "linarith" if self.has_mathlib and sign != "≠" else "grind"
            return Fact(
                gap, sign, f"(by {'omega' if is_linear else tactic} : {self.claim(gap, sign)})"
            )
        if sign == "≠" and right.numeral != 0:
            proof = f"(sub_ne_zero.2 {proof})"
        elif sign in "≥>" and (left.numeral != 0 or is_tightened):
            proof = f"({'sub_pos' if sign == '>' else 'sub_nonneg'}.2 {proof})"
        return Fact(gap, sign, proof, hint)

    def _are_plain(self, polynomial: Polynomial) -> bool:
        return all(self.atoms[place].name for place in atoms_in(polynomial))

    def _commutes(self, sides: Sequence[PrintedTerm]) -> bool:
        """Whether a cast can be moved down to the variables."""
        operators = ("+", "*", "^", "") + ("-", "neg") * (sides[0].type == "Int")
        terms = (term for side in sides for term in side.walk())
        is_polynomial = all(t.numeral is not None or t.operator in operators for t in terms)
        return is_polynomial and (self.has_mathlib or self.kind == "Int")

    def bearing_on(self, polynomials: Sequence[Polynomial], most: int) -> list[Fact]:
        """The facts that a chain of shared atoms links to these, the nearest first."""
        reached, found = set(atoms_in(*polynomials)), list[Fact]()
        rest = [(set(atoms_in(fact.polynomial)), fact) for fact in self.facts]
        while rest and len(found) < most:
            linked = (entry for entry in rest if entry[0] & reached or not reached)
            if not (entry := min(linked, key=lambda e: len(e[0] - reached), default=None)):
                break
            rest.remove(entry)
            reached |= entry[0] if polynomials else set()
            if all((entry[1].polynomial, entry[1].sign) != (f.polynomial, f.sign) for f in found):
                found.append(entry[1])
        return sorted(found, key=self.facts.index)


def _product(left: Polynomial, right: Polynomial) -> Polynomial:
    if len(left) * len(right) > _MAX_TERMS or degree(left) + degree(right) > _MAX_DEGREE:
        raise TooLargeError
    product = left * right
    if any(max(abs(c.numerator), c.denominator) > _MAX_COEFFICIENT for c in product.values()):
        raise TooLargeError
    return product
