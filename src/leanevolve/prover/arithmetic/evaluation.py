"""The exact value of a term about `Nat` and `Int`, as Lean would compute it."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from leanevolve.prover.printed_term import PrintedTerm

INTEGERS = ("Nat", "Int")
# Python refuses to print a number of many more bits.
MAX_BITS = 14_000
_MAX_PRIME = 10**7
_MAX_FACTORIAL = 1000


class NoValueError(Exception):
    """A term cannot be evaluated, or its value is too large."""


def power(base: int, exponent: int) -> int:
    if abs(base) > 1 and exponent * base.bit_length() > MAX_BITS:
        raise NoValueError
    return int(base**exponent)


def _at_most(number: int, limit: int) -> int:
    if number > limit:
        raise NoValueError
    return number


def _is_prime(number: int) -> bool:
    divisors = range(2, math.isqrt(_at_most(number, _MAX_PRIME)) + 1)
    return number > 1 and all(number % divisor for divisor in divisors)


def _remainder(a: int, b: int) -> int:
    return a % abs(b) if b else a


MEANINGS: dict[str, Callable[..., Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "^": power, "neg": operator.neg},
    **{"=": operator.eq, "≠": operator.ne, "≤": operator.le, "<": operator.lt, "↔": operator.eq},
    **{"∧": operator.and_, "∨": operator.or_, "→": operator.le, "¬": operator.not_, "↑": int},
    **{f"{kind}.gcd": math.gcd for kind in INTEGERS},
    **{f"{kind}.lcm": math.lcm for kind in INTEGERS},
    **{f"{k}.ModEq": lambda n, a, b: _remainder(a, n) == _remainder(b, n) for k in INTEGERS},
    **{"Max.max": max, "Min.min": min, "abs": abs, "Int.natAbs": abs, "Nat.sqrt": math.isqrt},
    **{"False": lambda: False, "True": lambda: True, "Nat.Prime": _is_prime, "%": _remainder},
    "/": lambda a, b: b and a // abs(b) * (1 if b > 0 else -1),
    "∣": lambda a, b: b % a == 0 if a else b == 0,
    ",": lambda a, b: (a, b),
    "ite": lambda condition, a, b: a if condition else b,
    "Even": lambda a: a % 2 == 0,
    "Odd": lambda a: a % 2 == 1,
    "Int.toNat": lambda a: max(a, 0),
    "Nat.succ": lambda a: a + 1,
    "Nat.Coprime": lambda a, b: math.gcd(a, b) == 1,
    "Nat.factorial": lambda a: math.factorial(_at_most(a, _MAX_FACTORIAL)),
    "Nat.choose": lambda a, b: math.comb(_at_most(a, _MAX_FACTORIAL), b),
}


def is_binder(term: PrintedTerm) -> bool:
    return term.operator in ("∀", "∃")


def is_understood(term: PrintedTerm) -> bool:
    """Whether it has only integers, known operations, quantifiers and functions of the context."""
    is_known = term.operator in MEANINGS or term.name or is_binder(term)
    is_typed = term.type in (*INTEGERS, "Prop") or term.operator == ","
    return (
        bool(is_known or term.numeral is not None)
        and is_typed
        and all(map(is_understood, term.operands))
    )


def is_computable(term: PrintedTerm) -> bool:
    """Whether an understood term has a value once its numeric variables have."""
    return not any(is_binder(part) or (part.name and part.operands) for part in term.walk())


def value(term: PrintedTerm, known: Mapping[Any, int]) -> Any:
    """`known` holds variables by name, and calls by name and arguments."""
    if term.numeral is not None:
        return term.numeral.numerator
    values = [value(operand, known) for operand in term.operands]
    if meaning := MEANINGS.get(term.operator):
        result = meaning(*values)
        if isinstance(result, int) and result.bit_length() > MAX_BITS:
            raise NoValueError
        return max(result, 0) if term.operator == "-" and term.type == "Nat" else result
    key = (term.name, *values) if values else term.name
    if key not in known:
        raise NoValueError(key)
    return known[key]


def constant(term: PrintedTerm) -> int | None:
    try:
        return None if term.symbols else int(value(term, {}))
    except NoValueError:
        return None


def numeral(number: int) -> str:
    """A number's text as an argument."""
    return str(number) if number >= 0 else f"({number})"
