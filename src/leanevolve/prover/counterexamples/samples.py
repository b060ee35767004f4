"""Test statements on small inputs. The results guide the search and prove nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from leanevolve.core.values import Goal, Json
from leanevolve.prover.meter import Meter

# A reason's score is negative for false. Its magnitude is CERTAIN for a definite result, and LIKELY
# if only small numbers were tried for some quantifier.
CERTAIN = 3
LIKELY = 2
# The samples' heartbeats, in thousands: for a subgoal of a search, for a conjecture, and for the
# user's own goal.
GLANCE, _SURVEY, THOROUGH = 100, 200, 500

# Sample terms, by their number of arguments and their result. Lean keeps those that have the
# variable's type.
_TERMS = {
    (0, "Type"): ("Nat", "Int", "Rat"),
    (0, "Prop"): ("True", "False"),
    (1, "Prop"): ("(· = 0)", "(· ≠ 0)", "fun _ => False", "fun _ => True"),
    (2, "Prop"): (
        *("(· ≤ ·)", "(· ≠ ·)", "fun x y => x = 0 ∧ y = 1", "fun x y => x = 0 ∧ y ≠ 0"),
        *("fun x y => y = x + 1", "fun _ _ => True"),
    ),
    (1, "number"): tuple(
        f"fun x => {body}"
        for body in ("0", "1", "x + 1", "2 * x", "x / 2", "x % 2", "3 - x", "x * x", "x.length")
    ),
    (1, "Bool"): tuple(f"fun x => {body}" for body in ("true", "x == 0", "x % 2 == 1", "!x")),
    (1, "List"): ("fun x => [x]", "fun x => [x, x]", "fun x => x.reverse"),
    (1, "Option"): ("fun x => some x",),
    (1, "any"): ("fun x => x", "fun _ => default"),
    (2, "number"): tuple(f"fun x y => {body}" for body in ("x + y", "x - y", "2 * x + y")),
    (2, "Bool"): tuple(f"fun x y => decide (x {relation} y)" for relation in "=≤<"),
    (2, "List"): ("fun x y => x :: y",),
    (2, "any"): ("fun x _ => x", "fun _ y => y", "fun _ _ => default"),
    (3, "any"): ("fun _ _ _ => default",),
}
_MENU = [
    {"text": text, "arity": arity, "result": result}
    for (arity, result), texts in _TERMS.items()
    for text in texts
]
# The largest number in a sample. After a timeout or a crash, the next limit is used.
_CEILINGS = (2**64, 6, 2)


@dataclass(frozen=True)
class Reason:
    """Why a test gave its result: a quantifier with its witness, a connective, or a leaf.

    With the tag `script`, the witness is tactics, with a part for each goal that they leave.
    """

    tag: str
    score: int
    parts: tuple[Reason, ...]
    name: str = ""
    # Empty for a field of a structure; the whole structure's witness follows.
    witness: str = ""
    # The value for a reader, where that is not the witness.
    shown: str = ""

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
    # How many samples met the hypotheses.
    tested: int = 0
    # If none is likely to be a counterexample, what one must meet, as trees.
    constraints: tuple[list[Any], ...] = ()


def counterexamples(
    meter: Meter, goal: Goal, heartbeats: int = THOROUGH, given: Mapping[int, str] | None = None
) -> TestOutcome:
    """Test the goal, over all of its variables and hypotheses, or with some `given` by position.

    At a `GLANCE`, a reason has only its score.
    """
    effort = {"tests": 2000, "heartbeats": heartbeats, "thorough": heartbeats > GLANCE}
    asked = {"ceilings": _CEILINGS, "given": [*(given or {}).items()]}
    found = meter.ask(goal, "falsify", menu=_MENU, **effort, **asked)
    if not found:
        return TestOutcome()
    return TestOutcome(
        tuple(map(Reason.of, found["reasons"])),
        tuple(entry["name"] for entry in found["definitions"]),
        tuple(entry["name"] for entry in found["definitions"] if entry["predicate"]),
        found["tested"],
        tuple(found["constraints"]),
    )


def survives(
    meter: Meter, goal: Goal, statements: Sequence[str], states: str = ""
) -> list[bool | None]:
    """Whether each statement holds on small inputs that satisfy the goal's hypotheses.

    With `states`, a list in the goal's context, each is a predicate that must hold of its elements.
    `None` is for one that does not elaborate, cannot be evaluated or was never exercised.
    """
    effort = {"tests": 200, "heartbeats": _SURVEY, "ceilings": _CEILINGS[1:], "given": []}
    asked = {"statements": statements, "states": states or None}
    found = meter.ask(goal, "survey", menu=_MENU, **effort, **asked)
    return found["verdicts"] if found else [None] * len(statements)
