"""Find a certificate for a comparison, and write it as hints for `linarith` or `grind`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from leanevolve.prover.certificates.polynomials import Charge, Polynomial, degree, primitive
from leanevolve.prover.certificates.positivstellensatz import (
    Certificate,
    Summand,
    has_model,
    refutation,
)
from leanevolve.prover.certificates.system import Fact, System

MAX_FACTS = 14
# `nlinarith` multiplies every pair of what it is given, which is slow for more than this.
_MOST_FOR_NLINARITH = 6
# The characters that it must save to be worth its time.
_WORTH_SEARCHING = 60
_WIDTH = 90


@dataclass(frozen=True)
class Refutation:
    """A certificate that facts contradict each other. The last ones deny the goal."""

    system: System
    facts: Sequence[Fact]
    denials: int
    certificate: Certificate

    def hints(self, for_nlinarith: bool = False) -> list[str]:
        """Proofs of its terms. `nlinarith` needs only the factors of those that have two."""
        found = []
        for summand in self.certificate.summands:
            if self._is_implicit(summand, for_nlinarith):
                found += [self.facts[place].hint for place in summand.factors]
                found += [] if summand.root.is_ground else [self._square(summand.root)]
            else:
                found.append(self._product(summand))
        for place, cofactor in self.certificate.cofactors.items():
            fact, multiplier = self.facts[place], self.system.text(primitive(cofactor.monic()))
            multiple = f"congrArg ({multiplier} * ·) {fact.proof}"
            found.append(fact.hint if cofactor.is_ground else multiple)
        return list(dict.fromkeys(filter(None, found)))

    def names_denial(self, for_nlinarith: bool = False) -> bool:
        """Whether a hint uses the denial of the goal, which must then be assumed first."""
        summands, cofactors = self.certificate.summands, self.certificate.cofactors
        written = (s for s in summands if not self._is_implicit(s, for_nlinarith))
        used = {place for summand in written for place in summand.factors}
        used |= {place for place, cofactor in cofactors.items() if not cofactor.is_ground}
        return max(used, default=-1) >= len(self.facts) - self.denials

    def _is_implicit(self, summand: Summand, for_nlinarith: bool) -> bool:
        signs = [self.facts[place].sign for place in summand.factors]
        return summand.size <= 1 + for_nlinarith and "≠" not in signs

    def _lemma(self, name: str) -> str:
        if self.system.has_mathlib:
            return name
        is_generic = name == "sq_nonneg" and self.system.kind != "Int"
        return f"{'Lean.Grind.OrderedRing' if is_generic else self.system.kind}.{name}"

    def _square(self, root: Polynomial) -> str:
        text = self.system.text(root if root.LC > 0 else -root)
        is_explicit = self.system.has_mathlib or self.system.kind == "Int"
        return f"{self._lemma('sq_nonneg')} {text if is_explicit else f'(a := {text})'}"

    def _product(self, summand: Summand) -> str:
        facts = [self.facts[place] for place in summand.factors]
        factors = [
            f"(mul_self_pos.2 {fact.proof})" if fact.sign == "≠" else fact.proof for fact in facts
        ]
        is_strict = summand.root.is_ground and all(fact.sign != "≥" for fact in facts)
        if not is_strict:
            weakened = "{}.le" if self.system.has_mathlib else f"({self._lemma('le_of_lt')} {{}})"
            pairs = zip(factors, facts, strict=True)
            factors = [p if fact.sign == "≥" else weakened.format(p) for p, fact in pairs]
        if not summand.root.is_ground:
            factors.append(f"({self._square(summand.root)})")
        product, lemma = factors[0], self._lemma("mul_pos" if is_strict else "mul_nonneg")
        for factor in factors[1:]:
            product = f"({lemma} {product} {factor})"
        return product[1:-1]


def degrees(facts: Sequence[Fact], denials: Sequence[Fact]) -> list[int]:
    """The degrees to try. The first leaves out the hypotheses that are higher than the goal."""
    least = max([1, *(degree(fact.polynomial) for fact in denials)])
    top = max([least, *(degree(fact.polynomial) for fact in facts)])
    return sorted({least, top, top + 1, top + 2})


def refuted(
    system: System, denials: Sequence[Fact], limit: int, charge: Charge
) -> Refutation | None:
    related = system.bearing_on([fact.polynomial for fact in denials], MAX_FACTS)
    facts = [fact for fact in (*related, *denials) if system.has_mathlib or fact.sign != "≠"]
    facts = [fact for fact in facts if degree(fact.polynomial) <= limit]
    if not facts or any(fact.polynomial.is_ground for fact in facts):
        return None
    charge(0.002)
    certificate = not has_model(facts) and refutation(facts, limit, charge, system.squares)
    denied = sum(fact in facts for fact in denials)
    return Refutation(system, facts, denied, certificate) if certificate else None


def listed(start: str, items: Sequence[str], separator: str = ",") -> str:
    """The items after `start`, on as few lines as fit."""
    lines = [start + items[0]]
    for item in items[1:]:
        lines[-1] += separator
        if len(lines[-1]) + len(item) + 2 > _WIDTH:
            lines.append(" ")
        lines[-1] += f" {item}"
    return "\n".join(lines)


def _call(tactic: str, hints: Sequence[str]) -> str:
    return listed(f"{tactic} [", hints) + "]" if hints else tactic


def closers(refutations: Sequence[Refutation]) -> Iterator[tuple[str, bool]]:
    """Scripts that use these, the shorter first, and whether each needs the goal denied first."""
    system = refutations[0].system

    def joined(for_nlinarith: bool) -> tuple[list[str], bool]:
        hints = (hint for found in refutations for hint in found.hints(for_nlinarith))
        is_named = any(found.names_denial(for_nlinarith) for found in refutations)
        return list(dict.fromkeys(hints)), is_named

    (short, short_names), (full, full_names) = joined(True), joined(False)
    if not system.has_mathlib:
        yield "\n".join([*(f"have := {hint}" for hint in full), "grind"]), full_names
        return
    is_shorter = full_names > short_names or len(str(full)) > len(str(short)) + _WORTH_SEARCHING
    if is_shorter and len(short) + len(system.facts) <= _MOST_FOR_NLINARITH:
        yield _call("nlinarith", short), short_names
    yield _call("linarith", full), full_names


def condition(system: System, polynomial: Polynomial, sign: str, charge: Charge) -> str | None:
    """A tactic on one line that shows a polynomial to be positive (`>`) or not negative (`≥`)."""
    if polynomial.is_ground:
        holds = polynomial.LC > 0 or (sign == "≥" and not polynomial)
        return ("norm_num" if system.has_mathlib else "decide") if holds else None
    is_tightened = system.kind == "Int" and sign == "≥"
    denial = Fact(-polynomial - int(is_tightened), "≥" if is_tightened or sign == ">" else ">", "")
    if not (found := refuted(system, [denial], degree(polynomial), charge)):
        return None
    if system.kind == "Int" and not found.hints() and degree(polynomial) < 2:
        return "omega"
    scripts = (script for script, is_named in closers([found]) if not is_named)
    script = next(scripts, None)
    return script and script.replace("\n  ", " ").replace("\n", "; ")
