"""Polynomial goals: sums of squares, products of hypotheses, and multiples of equations."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from leanevolve.prover.printed_term import PrintedTerm
from leanevolve.prover.rules.context import hypotheses, new_names
from leanevolve.prover.rules.numbers import spending
from leanevolve.prover.rules.rule import Option, Rule, Site

if TYPE_CHECKING:
    from leanevolve.prover.certificates.goals import PolynomialGoal

_TARGETS = ("Eq", "Ne", "LE.le", "LT.lt", "GE.ge", "GT.gt", "Not", "Or", "False")
_PIECEWISE = ("abs", "Max.max", "Min.min")
_NONLINEAR = ("HMul.hMul", "HPow.hPow", "HDiv.hDiv", "HMod.hMod", "Inv.inv", "Real.sqrt", "abs")
# Without Mathlib, these are the types that `grind` can finish with.
_CORE_TYPES = ("Nat", "Int", "Rat")
_ORDERED = (*_CORE_TYPES, "Real")
_NO_RINGS = ("Prop", "Bool", "NNReal", "ENNReal", "ENat", "PNat", "Fin", "BitVec", "List", "Set")
_HEARTBEATS = 6000
# The work to wait for before each higher degree.
_DELAY = 0.2
# A script with more characters waits too, since another rule may have a better one.
_SHORT = 400


def _may_be_polynomial(site: Site) -> bool:
    return site.head in _TARGETS and site.mentions(*_NONLINEAR)


def _comparisons(term: PrintedTerm) -> Iterator[PrintedTerm]:
    if term.operator in ("∧", "∨", "¬"):
        for operand in term.operands:
            yield from _comparisons(operand)
    elif term.operator in ("=", "≠", "≤", "<") and len(term.operands) == 2:
        yield term


def _is_nonlinear(term: PrintedTerm) -> bool:
    varying = [bool(operand.symbols) for operand in term.operands]
    match term.operator:
        case "abs" | "Real.sqrt":
            return True
        case "*" if all(varying):
            return True
        case "^" if varying[0]:
            return True
        case "/" | "%" | "⁻¹" if varying[-1]:
            return True
        case "=" | "≠" | "≤" | "<" | "+" | "-" | "*" | "/" | "neg" | "Max.max" | "Min.min":
            return any(map(_is_nonlinear, term.operands))
    return False


def _ring(site: Site, comparisons: Sequence[PrintedTerm]) -> str | None:
    """The type to work in: the target's, or else that of a nonlinear hypothesis."""
    nonlinear = list(filter(_is_nonlinear, comparisons))
    chosen = list(_comparisons(site.statements[-1])) or nonlinear * (site.head == "False")
    if not (nonlinear and chosen):
        return None
    kind = chosen[0].operands[0].type
    is_ring = kind in _CORE_TYPES or (site.has("linarith") and kind.split()[0] not in _NO_RINGS)
    return kind if is_ring else None


def _read(site: Site) -> PolynomialGoal | None:
    comparisons = [found for statement in site.statements for found in _comparisons(statement)]
    if not (site.statements and (kind := _ring(site, comparisons))):
        return None
    # These import the solvers, which takes a second that most goals can do without.
    from leanevolve.prover.certificates.goals import PolynomialGoal
    from leanevolve.prover.certificates.system import System

    is_compared = any(c.operator in "≤<" and c.operands[0].type == kind for c in comparisons)
    system = System(kind, kind in _ORDERED or is_compared, site.has("linarith"))
    spare = next(new_names(site, "h"))
    return PolynomialGoal(system, hypotheses(site), site.statements[-1], spare, spending(site))


def _certificate(goal: PolynomialGoal, degrees: Sequence[int], wait: float) -> Rule:
    """The search at the first of the degrees. If that finds nothing, the next comes later."""

    def scripts(site: Site) -> Sequence[Option | Rule]:
        if found := goal.by_certificate(degrees[0]):
            return [Option(script, len(script) // _SHORT * _DELAY) for script in found]
        if degrees[1:]:
            return [_certificate(goal, degrees[1:], wait + _DELAY * (len(degrees) < 4))]
        boundary = Rule("boundary", lambda _: goal.by_boundary(), wait=wait, share=3, mark="edge")
        return [boundary] * (site.has("linarith") and not site.count("edge"))

    return Rule("certificate", scripts, wait=wait, heartbeats=_HEARTBEATS)


def _methods(site: Site) -> Iterator[Rule]:
    if not (goal := _read(site)):
        return
    simpler = list(goal.by_substitution())
    if site.has("linarith"):
        simpler = simpler or list(goal.by_unfolding_bounds())
        if not simpler and site.count("cleared") < 4:
            simpler = list(goal.by_clearing(new_names(site, "d")))
        wait = _DELAY * (1 + 2 * len(simpler))
        yield Rule(
            "combination", lambda _: goal.by_combination(), wait=wait, heartbeats=_HEARTBEATS
        )
    for script in simpler:
        yield Rule("make polynomial", script, share=6, heartbeats=_HEARTBEATS, mark="cleared")
    if site.count("factor") < 3:
        # An equation is more often solved by factoring than by two inequalities.
        wait = 0 if site.head in ("Eq", "Or") else 0.3
        yield Rule("factor", lambda _: goal.by_factoring(), wait=wait, share=5, mark="factor")
    if goal.degrees:
        # A goal that has been made polynomial has a shorter certificate.
        yield _certificate(goal, goal.degrees, _DELAY * (len(simpler) + (site.head == "Eq")))
    if {*site.node.marks} <= {"part", "conjunct", "cleared"}:
        names = new_names(site, "h")
        yield Rule(
            "divisor pairs", lambda _: goal.by_divisor_pairs(names), wait=0.1, heartbeats=20_000
        )
    if site.has("linarith") and site.mentions(*_PIECEWISE) and site.count("sign") < 4:
        yield Rule("signs", lambda _: goal.by_cases(), wait=0.5, share=2, mark="sign")


RULES = (Rule("polynomials", _methods, _may_be_polynomial),)
