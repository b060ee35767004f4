"""Test statements on small inputs. The results guide the search and prove nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from leanevolve.core.values import Goal, Json
from leanevolve.prover.meter import Meter

# A reason's score is negative for false. Its magnitude is CERTAIN for a definite result, and LIKELY
# if only small numbers were tried for some quantifier.
CERTAIN = 3
LIKELY = 2
# How many milliseconds the samples get: for a subgoal of a search, and for the user's own goal.
GLANCE, THOROUGH = 25, 400

# Sample terms for variables. Lean keeps those that have the variable's type.
_FUNCTIONS = (
    *(f"fun _ => {body}" for body in ("0", "1", "true", "false", "none", "[]", '""')),
    *(f"fun x => {body}" for body in ("x", "x + 1", "2 * x", "x / 2", "x % 2", "3 - x", "x * x")),
    *(f"fun x => {body}" for body in ("x == 0", "x % 2 == 1", "!x", "[x]", "[x, x]", "some x")),
    *(f"fun x y => {body}" for body in ("x + y", "x - y", "2 * x + y", "x == y", "x :: y")),
    *(f"fun x y => decide (x {relation} y)" for relation in "≤<"),
    *("fun x _ => x", "fun _ y => y", "fun x => x.reverse", "fun x => x.length", "default"),
)
_FAMILIES = ("Nat", "True", "False", "(· = 0)", "(· ≠ 0)", "(· ≤ ·)", "(· ≠ ·)", "fun _ => False")
_MENUS: Json = {"functions": _FUNCTIONS, "families": _FAMILIES}
# The largest number in a sample. After a timeout or a crash, the next limit is used.
_CEILINGS = (2**64, 6, 2)


@dataclass(frozen=True)
class Reason:
    """Why a test gave its result: a quantifier with its witness, a connective, or a leaf."""

    tag: str
    score: int
    parts: tuple[Reason, ...]
    name: str = ""
    # Empty for a field of a structure; the whole structure's witness follows.
    witness: str = ""

    @classmethod
    def of(cls, found: Json) -> Reason:
        tag = found["tag"].removeprefix("not ")
        return cls(**{**found, "tag": tag, "parts": tuple(map(cls.of, found["parts"]))})


@dataclass(frozen=True)
class TestOutcome:
    # Why the statement is false, the most certain and smallest counterexample first.
    reasons: tuple[Reason, ...] = ()
    # The user's definitions that it reaches, and those among them that are propositions.
    definitions: tuple[str, ...] = ()
    predicates: tuple[str, ...] = ()


def counterexamples(meter: Meter, goal: Goal, milliseconds: int = THOROUGH) -> TestOutcome:
    """Test the goal, over all of its variables and hypotheses."""
    effort = {"tests": 2000, "milliseconds": milliseconds}
    found = meter.ask(goal, "falsify", **_MENUS, **effort, ceilings=_CEILINGS)
    if not found:
        return TestOutcome()
    return TestOutcome(
        tuple(map(Reason.of, found["reasons"])),
        tuple(entry["name"] for entry in found["definitions"]),
        tuple(entry["name"] for entry in found["definitions"] if entry["predicate"]),
    )


def survives(
    meter: Meter, goal: Goal, statements: Sequence[str], states: str = ""
) -> list[bool | None]:
    """Whether each statement holds on small inputs that satisfy the goal's hypotheses.

    With `states`, a list in the goal's context, each is a predicate that must hold of its elements.
    `None` is for one that does not elaborate, cannot be evaluated or was never exercised.
    """
    effort = {"tests": 200, "milliseconds": 60, "ceilings": _CEILINGS[1:]}
    asked = {"statements": statements, "states": states or None}
    found = meter.ask(goal, "survey", **_MENUS, **effort, **asked)
    return found["verdicts"] if found else [None] * len(statements)
