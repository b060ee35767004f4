"""What is known of the atoms that are not variables: quotients, roots, absolute values, powers."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from leanevolve.prover.arithmetic.evaluation import INTEGERS
from leanevolve.prover.certificates.inequalities import condition
from leanevolve.prover.certificates.polynomials import ATOMS, Charge, Polynomial
from leanevolve.prover.certificates.system import Fact, System, TooLargeError
from leanevolve.prover.printed_term import PrintedTerm

# Functions with a sign, whatever their argument.
_SIGNS = {
    "Real.exp": (">", "Real.exp_pos"),
    "Real.sqrt": ("≥", "Real.sqrt_nonneg"),
    "Norm.norm": ("≥", "norm_nonneg"),
    "abs": ("≥", "abs_nonneg"),
}


@dataclass(frozen=True)
class Condition:
    """A comparison of a term with zero, and the tactic that proves it."""

    claim: str
    tactic: str
    sign: str

    def __str__(self) -> str:
        return f"(by {self.tactic} : {self.claim})"

    @property
    def as_nonzero(self) -> str:
        return str(self) + {">": ".ne'", "<": ".ne", "≠": ""}[self.sign]


def _lemma(polynomial: Polynomial, sign: str, proof: str) -> Fact:
    return Fact(polynomial, sign, f"({proof})", proof)


def _bound(gap: Polynomial, proof: str) -> Fact:
    return Fact(gap, "≥", f"(sub_nonneg.2 ({proof}))", proof)


class Definitions:
    def __init__(self, system: System, charge: Charge) -> None:
        self._system, self._charge = system, charge

    def add(self) -> None:
        """Reading an atom's arguments can bring more atoms, whose facts its own may need."""
        system, done = self._system, set[int]()
        while pending := [place for place in range(len(system.atoms)) if place not in done]:
            place = min(pending, key=lambda place: len(system.atoms[place].text))
            term, count = system.atoms[place], len(system.atoms)
            with suppress(TooLargeError):
                for operand in term.operands if self._is_defined(term) else ():
                    if operand.type == term.type:
                        system.polynomial(operand)
                if len(system.atoms) > count:
                    continue
                for fact in self._facts(term, ATOMS[place]):
                    system.facts += [] if fact.polynomial.is_ground else [fact]
            done.add(place)

    def _is_defined(self, term: PrintedTerm) -> bool:
        known = (
            "abs",
            "Real.sqrt",
            "Max.max",
            "Min.min",
            "/",
            "⁻¹",
            "%",
            "-",
            "^",
            "Nat.factorial",
        )
        return term.operator in known and (
            term.type == self._system.kind or self._system.kind == "Int"
        )

    def shown(self, term: PrintedTerm, sign: str) -> Condition | None:
        """Show that a term compares with zero by `>`, `≥`, `<` or `≤`."""
        system, is_flipped, is_strict = self._system, sign in "<≤", sign in "<>"
        polynomial = system.polynomial(term) * (-1 if is_flipped else 1)
        tactic = condition(system, polynomial, ">" if is_strict else "≥", self._charge)
        sides = ["0" if term.symbols else f"(0 : {system.spelt(term.type)})", term.text]
        claim = (" < " if is_strict else " ≤ ").join(sides[::-1] if is_flipped else sides)
        return Condition(claim, tactic, sign) if tactic else None

    def nonzero(self, term: PrintedTerm) -> Condition | None:
        """Show that a term is not zero, by its sign if that is known."""
        if self._system.is_ordered and (found := self.shown(term, ">")):
            return found
        known = [fact.polynomial for fact in self._system.facts if fact.sign in "≠>"]
        factors = {factor.monic() for p in known for factor, _ in p.factor_list()[1]}
        own = self._system.polynomial(term).factor_list()[1]
        if own and all(factor.monic() in factors for factor, _ in own):
            return Condition(f"{term.text} ≠ 0", "grind", "≠")
        return self.shown(term, "<") if self._system.is_ordered else None

    def _facts(self, term: PrintedTerm, atom: Polynomial) -> Iterator[Fact]:
        system = self._system
        if term.type == "Nat" and system.is_ordered:
            claim = system.claim(atom, "≥")
            is_known = not system.has_mathlib or (system.kind == "Int" and term.name)
            is_pushed = term.operator in ("/", "%") and system.kind == "Int"
            tactic = f"exact_mod_cast Nat.zero_le {term.argument}" if is_pushed else "positivity"
            proof = f"(by {'omega' if is_known else tactic} : {claim})"
            if not (system.has_mathlib or term.name):
                proof = f"(Int.natCast_nonneg {term.argument})"
            yield Fact(atom, "≥", proof, "" if is_known else proof)
        if system.has_mathlib and term.operator in _SIGNS and term.type == system.kind:
            sign, lemma = _SIGNS[term.operator]
            yield _lemma(atom, sign, f"{lemma} {term.operands[0].argument}")
        if not self._is_defined(term):
            return
        if term.operator == "^":
            yield from self._of_power(term, atom)
        elif term.operator == "Nat.factorial":
            yield from self._of_factorial(term, atom)
        elif term.type in INTEGERS and term.operator in ("/", "%", "-"):
            yield from self._of_integers(term, atom)
        elif system.has_mathlib and term.type == system.kind:
            yield from self._of_function(term, atom)

    def _of_function(self, term: PrintedTerm, atom: Polynomial) -> Iterator[Fact]:
        values = list(map(self._system.polynomial, term.operands))
        last, texts = term.operands[-1], " ".join(operand.argument for operand in term.operands)
        match term.operator:
            case "abs" if sign := self.shown(last, "≥"):
                yield _lemma(atom - values[0], "=", f"abs_of_nonneg {sign}")
            case "abs" if sign := self.shown(last, "≤"):
                yield _lemma(atom + values[0], "=", f"abs_of_nonpos {sign}")
            case "abs":
                yield _bound(atom - values[0], f"le_abs_self {texts}")
                yield _bound(atom + values[0], f"neg_le_abs {texts}")
                yield _lemma(atom**2 - values[0] ** 2, "=", f"sq_abs {texts}")
            case "Real.sqrt" if sign := self.shown(last, "≥"):
                yield _lemma(atom**2 - values[0], "=", f"Real.sq_sqrt {sign}")
            case "Max.max":
                yield _bound(atom - values[0], f"le_max_left {texts}")
                yield _bound(atom - values[1], f"le_max_right {texts}")
            case "Min.min":
                yield _bound(values[0] - atom, f"min_le_left {texts}")
                yield _bound(values[1] - atom, f"min_le_right {texts}")
            case "/" if found := self.nonzero(last):
                lemma = f"div_mul_cancel₀ {term.operands[0].argument}"
                yield _lemma(atom * values[1] - values[0], "=", f"{lemma} {found.as_nonzero}")
            case "⁻¹" if found := self.nonzero(last):
                yield _lemma(atom * values[0] - 1, "=", f"inv_mul_cancel₀ {found.as_nonzero}")

    def _of_power(self, term: PrintedTerm, atom: Polynomial) -> Iterator[Fact]:
        system, (base, exponent) = self._system, term.operands
        if exponent.type != "Nat":
            return
        space = "" if system.has_mathlib else f"{term.type}."
        typed = base.argument if base.symbols else f"({base.text} : {system.spelt(term.type)})"
        if exponent.operator == "+" and exponent.operands[1].numeral == 1:
            lower = PrintedTerm.infix(base, "^", exponent.operands[0])
            proof = f"{space}pow_succ {typed} {exponent.operands[0].argument}"
            yield self._lifted(
                atom - system.polynomial(lower) * system.polynomial(base), "=", proof, term
            )
        elif system.has_mathlib and system.is_ordered and term.type != "Nat":
            if positive := self.shown(base, ">"):
                yield _lemma(atom, ">", f"pow_pos {positive} {exponent.argument}")
            elif signed := self.shown(base, "≥"):
                yield _lemma(atom, "≥", f"pow_nonneg {signed} {exponent.argument}")

    def _of_factorial(self, term: PrintedTerm, atom: Polynomial) -> Iterator[Fact]:
        [size] = term.operands
        if size.operator == "+" and size.operands[1].numeral == 1:
            lower = size.operands[0].as_operand(1000)
            smaller = PrintedTerm((lower, ".factorial"), term.head, "Nat")
            gap = atom - self._system.polynomial(size) * self._system.polynomial(smaller)
            yield self._lifted(gap, "=", f"Nat.factorial_succ {lower.argument}", term)
        else:
            yield self._lifted(atom - 1, "≥", f"Nat.factorial_pos {size.argument}", term)

    def _lifted(self, polynomial: Polynomial, sign: str, proof: str, about: PrintedTerm) -> Fact:
        """A fact that follows linearly from a lemma, which may be about `Nat`."""
        system = self._system
        if system.has_mathlib and sign == "=" and about.type == system.kind:
            return _lemma(polynomial, sign, proof)
        tactic = f"linarith [{proof}]" if system.has_mathlib else f"have := {proof}; grind"
        return Fact(polynomial, sign, f"(by {tactic} : {system.claim(polynomial, sign)})", proof)

    def _of_integers(self, term: PrintedTerm, atom: Polynomial) -> Iterator[Fact]:
        system, (left, right) = self._system, term.operands
        a, b = system.polynomial(left), system.polynomial(right)
        if term.operator == "-":
            if tactic := condition(system, a - b, "≥", self._charge):
                proof = f"Nat.sub_add_cancel (by {tactic} : {right.text} ≤ {left.text})"
                yield self._lifted(atom + b - a, "=", proof, term)
            else:
                proof = f"Nat.le_add_of_sub_le (Nat.le_refl {term.argument})"
                yield self._lifted(atom + b - a, "≥", proof, term)
            return
        quotient, rest = (system.polynomial(PrintedTerm.infix(left, o, right)) for o in "/%")
        if term.operator == "/":
            law = "Nat.div_add_mod" if term.type == "Nat" else "Int.mul_ediv_add_emod"
            proof = f"{law} {left.argument} {right.argument}"
            yield self._lifted(b * quotient + rest - a, "=", proof, term)
        elif positive := self.shown(right, ">"):
            law = "Nat.mod_lt" if term.type == "Nat" else "Int.emod_lt_of_pos"
            yield self._lifted(b - rest - 1, "≥", f"{law} {left.argument} {positive}", term)
            if term.type == "Int":
                proof = f"Int.emod_nonneg {left.argument} (Int.ne_of_gt {positive})"
                yield self._lifted(rest, "≥", proof, term)
