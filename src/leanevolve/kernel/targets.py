"""A campaign's targets as Lean text, read in the project alone, and Lean's own checks of them."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from leanevolve.core.axioms import outside
from leanevolve.core.values import Message
from leanevolve.project.config import Config, GoalSpec
from leanevolve.workers.judge import Claim
from leanevolve.workers.pool import Pool
from leanevolve.workers.protocol import Source

TARGETS_MODULE = "LeanEvolveTargets"
# The universe names that a target may use.
UNIVERSES = ("u", "v", "w", "u₁", "u₂", "u₃", "v₁", "v₂", "v₃", "u_1", "u_2", "u_3")
_PREAMBLE = ["set_option autoImplicit false", f"universe {' '.join(UNIVERSES)}"]


@dataclass(frozen=True)
class GoalClaim:
    """`declaration` proves the goal's target, or its negation, from the targets of `given`."""

    goal: str
    declaration: str
    negated: bool = False
    given: tuple[str, ...] = ()


class Targets:
    """Each target is the type of an axiom. A proof that uses one is outside every policy."""

    def __init__(self, pool: Pool, imports: Sequence[str], config: Config) -> None:
        goals, self.warning_as_error = config.goals, config.kernel.warning_as_error
        self.constants = {goal.name: f"_leanevolve_target_{i}" for i, goal in enumerate(goals)}
        lines = [f"import {module}" for module in imports] + _PREAMBLE
        self._first_lines: list[tuple[int, GoalSpec]] = []
        for goal in goals:
            self._first_lines.append((len(lines) + 1, goal))
            lines += f"axiom {self.constants[goal.name]} : (\n{goal.target_type}\n)".split("\n")
            if re.fullmatch(r"[\w.']+", goal.target_type):
                lines.append(f"#print {goal.target_type}")
        source = pool.source("\n".join(lines) + "\n")
        self.source = replace(source, setup={**source.setup, "name": TARGETS_MODULE})

    def judged_modules(self, candidate: Source) -> list[str]:
        return list(dict.fromkeys(candidate.modules + self.source.modules))

    def claim(self, asked: GoalClaim) -> Claim:
        given = tuple(self.constants[name] for name in asked.given)
        return Claim(asked.declaration, self.constants[asked.goal], asked.negated, given)

    def goal_at(self, line: int) -> GoalSpec:
        earlier = [goal for first, goal in self._first_lines if first <= line]
        return earlier[-1] if earlier else self._first_lines[0][1]


def checking_file(module: str, claims: Sequence[Claim], private: Sequence[str]) -> str:
    """A file with three lines a claim, after two of imports: its name, type and axioms."""
    lines = [f"import {TARGETS_MODULE}", f"import {module}"]
    for index, claim in enumerate(claims):
        name = f"``_root_.{claim.declaration}"
        if f"_private.{module}.0.{claim.declaration}" in private:
            name = f"Lean.Name.num `_private.{module} 0 ++ `{claim.declaration}"
        types = [f"type_of% @{constant}" for constant in (*claim.given, claim.target)]
        target = " → ".join(f"({text})" for text in types[:-1]) + (" → " if claim.given else "")
        target += f"{'¬' if claim.negated else ''} ({types[-1]})"
        constant = f"$(Lean.mkCIdent ({name})):ident"
        lines += [
            f'macro "check{index}" : command => `(noncomputable example : {target} := '
            f"by with_unfolding_all exact @{constant}) "
            f'macro "axioms{index}" : command => `(#print axioms {constant})',
            f"check{index}",
            f"axioms{index}",
        ]
    return "\n".join(lines) + "\n"


def objection(messages: Sequence[Message], index: int, allowed: Collection[str]) -> str:
    """What Lean's messages on `checking_file` hold against claim `index`, if anything."""
    first = 3 * index + 3
    own = [m for m in messages if m.line < 3 or first <= m.line < first + 3]
    for message in own:
        if message.severity == "error":
            return f"Lean refuses it against its target: {message.text[:300]}"
    for message in own:
        if message.line == first + 2 and "axioms" in message.text:
            listed = re.search(r"depends on axioms: \[(.*)\]", message.text, re.DOTALL)
            names = [name.strip() for name in listed[1].split(",")] if listed else []
            extra = sorted(outside([re.sub(r"\.\{.*|✝.*", "", n) for n in names], allowed, allowed))
            return f"`#print axioms` reports {json.dumps(extra)}" if extra else ""
    return "`#print axioms` gave no answer"
