"""Statements about `Nat` and `Int` as trees: read from Lean, evaluated as Lean would, printed."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from leanevolve.core.values import Goal
from leanevolve.kernel.workbench import Workbench

NUMERIC = ("Nat", "Int")
# Python refuses to print a number of many more bits.
MAX_BITS = 14_000
# How many values are tried for an unbounded quantifier.
INSTANCES = 40

_SYMBOLS = {
    **{"@HAdd.hAdd": "+", "@HSub.hSub": "-", "@HMul.hMul": "*", "@HDiv.hDiv": "/"},
    **{"@HMod.hMod": "%", "@HPow.hPow": "^", "@Dvd.dvd": "∣", "@Prod.mk": ","},
    **{"@Eq": "=", "@LE.le": "≤", "@LT.lt": "<", "@And": "∧", "@Or": "∨", "@Iff": "↔"},
    **{"@Not": "¬", "@Neg.neg": "−", "@Nat.cast": "↑", "@NatCast.natCast": "↑", "@Int.ofNat": "↑"},
}
# The precedence of an operator, and the precedences required of its operands.
_INFIX = {
    **dict.fromkeys("+-", (65, 65, 66)),
    **dict.fromkeys("*/%", (70, 70, 71)),
    **dict.fromkeys("=≤<∣", (50, 51, 51)),
    **{"^": (75, 76, 75), "∧": (35, 36, 35), "∨": (30, 31, 30), "→": (25, 26, 25)},
    "↔": (20, 21, 21),
}


class NoValueError(Exception):
    """A term cannot be evaluated, or its value is too large."""


def power(base: int, exponent: int) -> int:
    if abs(base) > 1 and exponent * base.bit_length() > MAX_BITS:
        raise NoValueError
    return int(base**exponent)


_MEANINGS: dict[str, Callable[..., Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "^": power, "−": operator.neg},
    **{"=": operator.eq, "≤": operator.le, "<": operator.lt, "↔": operator.eq, "¬": operator.not_},
    **{"∧": operator.and_, "∨": operator.or_, "→": operator.le, "↑": int, "@Int.natAbs": abs},
    **{f"@{kind}.gcd": math.gcd for kind in NUMERIC},
    **{f"@{kind}.lcm": math.lcm for kind in NUMERIC},
    **{"@Max.max": max, "@Min.min": min, "@Nat.sqrt": math.isqrt, "@False": lambda: False},
    "/": lambda a, b: b and a // abs(b) * (1 if b > 0 else -1),
    "%": lambda a, b: a % abs(b) if b else a,
    "∣": lambda a, b: b % a == 0 if a else b == 0,
    ",": lambda a, b: (a, b),
    "@Int.toNat": lambda a: max(a, 0),
    "@ite": lambda condition, a, b: a if condition else b,
    "@Nat.succ": lambda a: a + 1,
}


class Term(NamedTuple):
    head: str
    type: str
    args: tuple[Term, ...] = ()

    @classmethod
    def of(cls, tree: list[Any]) -> Term:
        head, kind, args = tree[0], tree[1], tuple(map(cls.of, tree[2:]))
        if head in ("@GE.ge", "@GT.gt"):
            return cls("≤" if head == "@GE.ge" else "<", kind, args[::-1])
        if head == "@Ne":
            return cls("¬", kind, (cls("=", kind, args),))
        return cls(_SYMBOLS.get(head, head), kind, args)

    @property
    def is_local(self) -> bool:
        """Whether it is a variable, or an application of one."""
        return self.head[0] not in "@∀∃0123456789" and self.head not in _MEANINGS

    def walk(self) -> Iterator[Term]:
        """Yield every subterm, children before parents."""
        for arg in self.args:
            yield from arg.walk()
        yield self

    @property
    def variables(self) -> frozenset[str]:
        inner = frozenset[str]().union(*(arg.variables for arg in self.args))
        if self.head in "∀∃":
            return inner - {self.args[0].head}
        return inner | {self.head} if self.is_local else inner

    @property
    def understood(self) -> bool:
        return all(
            (term.head in _MEANINGS or not term.head.startswith("@"))
            and (term.type in (*NUMERIC, "Prop") or term.head == ",")
            for term in self.walk()
        )

    @property
    def computable(self) -> bool:
        """Whether it can be evaluated, given values for its numeric variables."""
        return not any(t.head in "∀∃" or (t.is_local and t.args) for t in self.walk())

    def value(self, known: Mapping[Any, int]) -> Any:
        """Evaluate it. `known` holds variables by name, and calls by name and arguments."""
        values = [arg.value(known) for arg in self.args]
        if meaning := _MEANINGS.get(self.head):
            result = meaning(*values)
            if isinstance(result, int) and result.bit_length() > MAX_BITS:
                raise NoValueError
            return max(result, 0) if self.head == "-" and self.type == "Nat" else result
        if self.head.isdigit() and len(self.head) < MAX_BITS // 4:
            return int(self.head)
        key = (self.head, *values) if values else self.head
        if key not in known:
            raise NoValueError(key)
        return known[key]

    @property
    def constant(self) -> int | None:
        try:
            return int(self.value({}))
        except NoValueError:
            return None

    def show(self, context: int = 0) -> str:
        head, args = self.head, self.args
        if head in _INFIX:
            own, left, right = _INFIX[head]
            # A numeral is read as a `Nat` unless a variable beside it says otherwise.
            alone = not args[0].variables and (head == "^" or not args[1].variables)
            typed = args[0].type == "Int" and alone and (head == "^" or self.type == "Prop")
            first = f"({args[0]} : Int)" if typed else args[0].show(left)
            text = f"{first} {head} {args[1].show(right)}"
        elif head in "∀∃":
            own, text = 0, f"{head} {args[0]} : {args[0].type}, {args[1]}"
        elif head in "¬−":
            own, sign = (40, "¬") if head == "¬" else (65, "-")
            text = sign + args[0].show(100)
        elif head == "↑":
            inner = args[0].head if not args[0].args and args[0].is_local else f"({args[0]} : Nat)"
            own, text = 100, f"({inner} : Int)"
        elif head == "@ite":
            own, text = 0, f"if {args[0]} then {args[1]} else {args[2]}"
        elif head == ",":
            own, text = 100, f"({args[0]}, {args[1]})"
        else:
            own = 99 if args else 100
            text = " ".join([head.removeprefix("@"), *(arg.show(100) for arg in args)])
        return f"({text})" if own < context else text

    def __str__(self) -> str:
        return self.show()


def numeral(value: int) -> str:
    """Print a number so that it can be used as an argument."""
    return str(value) if value >= 0 else f"({value})"


@dataclass(frozen=True)
class ArithmeticGoal:
    """A goal's numeric variables and the hypotheses about them, by name, and its conclusion."""

    variables: Mapping[str, str]
    facts: Mapping[str, Term]
    target: Term
    names: frozenset[str]
    # Whether these are the names after `expose_names`.
    renamed: bool = False

    def fresh(self, stem: str) -> str:
        return next(name for primes in range(99) if (name := stem + "'" * primes) not in self.names)

    def subterms(self) -> list[Term]:
        """The distinct subterms that are not under a quantifier, children before parents."""
        roots = (*self.facts.values(), self.target)
        terms = (term for root in roots for term in root.walk())
        return [term for term in dict.fromkeys(terms) if term.variables <= self.names]


def read_problem(workbench: Workbench, goal: Goal) -> ArithmeticGoal | None:
    """`None` unless the conclusion is about numbers alone. Other hypotheses are left out."""
    found = workbench.ask(goal, "terms", 5)
    if not found or not (target := Term.of(found["target"])).understood:
        return None
    context = [(name, proof, Term.of(tree)) for name, proof, tree in found["context"]]
    return ArithmeticGoal(
        {name: term.type for name, proof, term in context if not proof and term.type in NUMERIC},
        {name: term for name, proof, term in context if proof and term.understood},
        target,
        frozenset(name for name, _, _ in context),
        found["renamed"],
    )
