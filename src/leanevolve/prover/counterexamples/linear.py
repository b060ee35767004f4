"""Find rare inputs with a linear solver: numbers that meet the hypotheses and deny the conclusion.

Each case of the statement is one mixed integer program. What is not linear is left out, so a
solution is only a candidate, to be tested like any sample.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

# `[head, type, arguments…]`, as Lean exports a term.
type Tree = list[Any]
# A coefficient for each variable, and a constant under the key `_ONE`.
type Form = Mapping[str, Fraction]
type Constraint = tuple[Form, Literal["=", "≤", "<"]]
type Case = tuple[Constraint, ...]

_ONE = ""
_INTEGERS = ("Nat", "Int")
_NUMBERS = (*_INTEGERS, "Rat")
# Sampling finds the solutions of constraints that have no larger number than this.
_SMALL = 8
# Beyond this, floating point cannot tell neighbouring integers apart within the solver's tolerance.
_LARGEST = 10**10
_MOST_CASES = 64
_MOST_NODES = 500
# The margin by which a strict inequality between rationals holds.
_MARGIN = 1e-3
_CASTS = ("@Nat.cast", "@NatCast.natCast", "@Int.cast", "@IntCast.intCast", "@Int.ofNat")


class _NotLinearError(Exception):
    pass


def _constant(value: int | Fraction) -> Form:
    return {_ONE: Fraction(value)}


def _plus(a: Form, b: Form, times: int | Fraction = 1) -> Form:
    return {key: a.get(key, Fraction()) + times * b.get(key, Fraction()) for key in {**a, **b}}


def _value(form: Form) -> Fraction:
    if any(key != _ONE and factor for key, factor in form.items()):
        raise _NotLinearError
    return form.get(_ONE, Fraction())


@dataclass
class Problem:
    """A statement's constraints. A variable is `x3`, a field `x3.low`, or an auxiliary quotient."""

    trees: Sequence[Tree]
    types: dict[str, str] = field(default_factory=dict)
    # Whether no part of the statement was left out.
    is_exact: bool = True

    def __post_init__(self) -> None:
        self.cases = list(itertools.islice(self._all(self.trees, True), _MOST_CASES))

    @property
    def has_large_numbers(self) -> bool:
        forms = (form for case in self.cases for form, _ in case)
        factors = (factor for form in forms for factor in form.values())
        return any(max(abs(factor.numerator), factor.denominator) > _SMALL for factor in factors)

    def solutions(self) -> Iterator[dict[int, str]]:
        """For each case that has one, terms for the leading variables, by position."""
        for values in filter(None, map(self._solve, self.cases)):
            given, fields = {}, defaultdict(list)
            for key, value in values.items():
                name, _, inner = key.partition(".")
                if inner:
                    fields[name].append(f"{inner} := {value}")
                elif name.startswith("x"):
                    given[name] = str(value)
            given |= {name: f"{{ {name} with {', '.join(f)} }}" for name, f in fields.items()}
            yield {int(name[1:]): text for name, text in given.items()}

    def _all(self, trees: Sequence[Tree], truth: bool) -> Iterator[Case]:
        if not trees:
            yield ()
            return
        for first in self._cases(trees[0], truth):
            yield from (first + rest for rest in self._all(trees[1:], truth))

    def _cases(self, tree: Tree, truth: bool) -> Iterator[Case]:
        """The ways in which a proposition, or a Boolean, can have this truth."""
        head, _, *parts = tree
        match head, parts:
            case (("@True" | "@Bool.true" | "@False" | "@Bool.false"), []):
                yield from [()] * (truth == (head in ("@True", "@Bool.true")))
            case (("@Not" | "@Bool.not" | "@Decidable.decide"), [inner]):
                yield from self._cases(inner, truth == (head == "@Decidable.decide"))
            case (("@And" | "@Bool.and" | "@Or" | "@Bool.or"), _):
                if truth == (head in ("@And", "@Bool.and")):
                    yield from self._all(parts, truth)
                else:
                    yield from (case for part in parts for case in self._cases(part, truth))
            case "→", [a, b]:
                yield from self._cases(["@Or", "", ["@Not", "", a], b], truth)
            case (("@ite" | "@cond"), [test, a, b]):
                for guard, branch in ((test, a), (["@Not", "", test], b)):
                    yield from self._all([guard, branch if truth else ["@Not", "", branch]], True)
            case (("@Ne" | "@bne"), [a, b]):
                yield from self._cases(["@Eq", "", a, b], not truth)
            case (("@Iff" | "@Eq" | "@BEq.beq"), [a, b]) if a[1] in ("Prop", "Bool"):
                yield from self._cases(["@ite", "", b, a, ["@Not", "", a]], truth)
            case "@Dvd.dvd", [a, b] if a[1] in _INTEGERS:
                yield from self._cases(["@Eq", "", ["@HMod.hMod", a[1], b, a], ["0", a[1]]], truth)
            case _:
                try:
                    yield from list(itertools.islice(self._compared(tree, truth), _MOST_CASES))
                except _NotLinearError:
                    self.is_exact = False
                    yield ()

    def _compared(self, tree: Tree, truth: bool) -> Iterator[Case]:
        head, _, *parts = tree
        if head in ("@GE.ge", "@GT.gt"):
            head, parts = "@LE.le" if head == "@GE.ge" else "@LT.lt", parts[::-1]
        if head not in ("@Eq", "@BEq.beq", "@LE.le", "@LT.lt"):
            raise _NotLinearError
        for a, b, case in self._pairs(*parts):
            below, above = _plus(a, b, -1), _plus(b, a, -1)
            ways: list[Constraint]
            if head == "@LE.le":
                ways = [(below, "≤") if truth else (above, "<")]
            elif head == "@LT.lt":
                ways = [(below, "<") if truth else (above, "≤")]
            else:
                ways = [(below, "=")] if truth else [(below, "<"), (above, "<")]
            for form, relation in ways:
                if relation == "<" and parts[0][1] in _INTEGERS:
                    yield (*case, (_plus(form, _constant(1)), "≤"))
                else:
                    yield (*case, (form, relation))

    def _pairs(self, left: Tree, right: Tree) -> Iterator[tuple[Form, Form, Case]]:
        for a, first in self._forms(left):
            yield from ((a, b, first + second) for b, second in self._forms(right))

    def _forms(self, tree: Tree) -> Iterator[tuple[Form, Case]]:
        """The values that a number can have, each with the case in which it has it."""
        head, kind, *parts = tree
        if kind not in _NUMBERS:
            raise _NotLinearError
        match head, parts:
            case _, [] if head.isdigit():
                yield _constant(int(head[:100])), ()
            case _ if name := _variable(tree):
                self.types[name] = kind
                yield {name: Fraction(1)}, ()
            case "@OfScientific.ofScientific", [[digits, _], [is_negative, _], [exponent, _]]:
                sign = "-" if is_negative == "@Bool.true" else ""
                yield _constant(Fraction(f"{digits[:100]}e{sign}{exponent[:2]}")), ()
            case _, [inner] if head in _CASTS:
                yield from self._forms(inner)
            case "@Neg.neg", [inner]:
                yield from ((_plus({}, form, -1), case) for form, case in self._forms(inner))
            case (("@abs" | "@Int.natAbs"), [inner]):
                yield from self._forms(["@Max.max", kind, inner, ["@Neg.neg", inner[1], inner]])
            case "@Int.toNat", [inner]:
                yield from self._forms(["@Max.max", kind, inner, ["0", kind]])
            case (("@ite" | "@cond"), [test, a, b]):
                for truth, branch in ((True, a), (False, b)):
                    for guard in self._cases(test, truth):
                        yield from ((form, guard + case) for form, case in self._forms(branch))
            case _, [left, right]:
                for a, b, case in self._pairs(left, right):
                    yield from ((form, case + more) for form, more in self._apply(head, kind, a, b))
            case _:
                raise _NotLinearError

    def _apply(self, head: str, kind: str, a: Form, b: Form) -> list[tuple[Form, Case]]:
        less: Case = ((_plus(a, b, -1), "≤"),)
        more: Case = ((_plus(b, a, -1), "≤"),)
        match head:
            case "@HAdd.hAdd":
                return [(_plus(a, b), ())]
            case "@HSub.hSub" if kind == "Nat":
                return [(_plus(a, b, -1), more), ({}, less)]
            case "@HSub.hSub":
                return [(_plus(a, b, -1), ())]
            case "@Max.max" | "@Min.min":
                return [(a, more), (b, less)] if head == "@Max.max" else [(a, less), (b, more)]
            case "@HMul.hMul":
                a, b = (a, b) if {*a} <= {_ONE} else (b, a)
                return [(_plus({}, b, _value(a)), ())]
            case "@HPow.hPow" if 0 <= _value(b) <= 64 and abs(_value(a)) < _LARGEST:
                return [(_constant(_value(a) ** int(_value(b))), ())]
            case "@HDiv.hDiv" if kind == "Rat" and _value(b):
                return [(_plus({}, a, 1 / _value(b)), ())]
            case "@HDiv.hDiv" | "@HMod.hMod" if kind in _INTEGERS and (divisor := _value(b)) > 0:
                name = f"q{sorted(a.items())}/{divisor}"
                self.types[name], quotient = "Int", {name: Fraction(1)}
                rest = _plus(a, quotient, -divisor)
                bounds: Case = (
                    (_plus({}, rest, -1), "≤"),
                    (_plus(rest, _constant(1 - divisor)), "≤"),
                )
                return [(quotient if head == "@HDiv.hDiv" else rest, bounds)]
        raise _NotLinearError

    def _solve(self, case: Case) -> dict[str, Fraction] | None:
        """The solution nearest to zero, with each variable a difference of two that are ≥ 0."""
        names = sorted({key for form, _ in case for key in form} - {_ONE})
        if not names or any(abs(factor) > _LARGEST for form, _ in case for factor in form.values()):
            return None
        # Importing it takes half a second, which few goals need.
        import numpy as np
        from scipy.optimize import Bounds, LinearConstraint, milp

        rows = np.array([[float(form.get(name, 0)) for name in names] for form, _ in case])
        upper = np.array([-float(form.get(_ONE, 0)) - _MARGIN * (r == "<") for form, r in case])
        lower = np.where([relation == "=" for _, relation in case], upper, -np.inf)
        negative = [0 if self.types[name] == "Nat" else _LARGEST for name in names]
        found = milp(
            np.ones(2 * len(names)),
            constraints=LinearConstraint(np.hstack([rows, -rows]), lower, upper),
            integrality=[self.types[name] in _INTEGERS for name in names] * 2,
            bounds=Bounds(0, [_LARGEST] * len(names) + negative),
            options={"node_limit": _MOST_NODES},
        )
        if found.x is None:
            return None
        values = zip(names, found.x[: len(names)] - found.x[len(names) :], strict=True)
        return {
            name: Fraction(value).limit_denominator(1 if self.types[name] in _INTEGERS else 10**6)
            for name, value in values
        }


def _variable(tree: Tree) -> str | None:
    """The name of a leading variable, or of a field of one."""
    head, _, *parts = tree
    match parts:
        case []:
            return head if head[0] == "x" and head[1:].isdigit() else None
        case [whole] if whole[1] not in _NUMBERS and head.startswith(f"@{whole[1]}."):
            return (name := _variable(whole)) and f"{name}.{head.rpartition('.')[2]}"
    return None
