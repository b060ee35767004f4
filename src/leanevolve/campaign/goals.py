"""Which goals to work on first, and how to tell a model where a candidate stands."""

from collections.abc import Collection, Mapping
from typing import Any

from leanevolve.core.values import Verdict
from leanevolve.llm.feedback import file_errors
from leanevolve.project.config import Config, GoalSpec


def served_by(config: Config) -> dict[str, set[str]]:
    """For each goal, the goals that wait on it, directly or not."""
    served: dict[str, set[str]] = {goal.name: set() for goal in config.goals}
    for goal in reversed(config.in_dependency_order()):
        for needed in goal.depends_on:
            served[needed] |= {goal.name, *served[goal.name]}
    return served


def open_goals(
    config: Config, accepted: Collection[str], refuted: Collection[str] = (), aim: str = ""
) -> list[GoalSpec]:
    """Goals that can still be earned, those that unblock the most weight first.

    A goal outweighs all that wait on it, so it comes before them. With an `aim`, that goal and
    what it waits on lead the list.
    """
    served = served_by(config)
    lost = {name for false in refuted for name in (false, *served[false])}
    left = {g.name: g for g in config.goals if g.name not in accepted and g.name not in lost}

    def rank(goal: GoalSpec) -> tuple[bool, float]:
        reach = served[goal.name] | {goal.name}
        return aim not in reach, -sum(left[name].weight for name in reach & left.keys())

    return sorted(left.values(), key=rank)


def feedback(config: Config, statements: Mapping[str, str], verdict: Verdict, text: str) -> str:
    reasons = {goal.name: goal.reason for goal in verdict.goals}
    lines = [f"Score {verdict.score} of {verdict.possible}."]
    if verdict.failure:
        lines.append(f"The whole file earns nothing: {verdict.reason}")
    if left := open_goals(config, verdict.accepted):
        lines.append("Open goals, those that unblock the most weight first:")
    for goal in left:
        lines.append(
            f"- {goal.name} (weight {goal.weight}): theorem {goal.declaration} : "
            f"{statements[goal.name]}\n  Not accepted: {reasons.get(goal.name) or verdict.reason}"
        )
    if errors := file_errors(verdict.messages, text):
        lines.append(f"Lean says:\n{errors}")
    return "\n".join(lines)


def metrics(verdict: Verdict, text_feedback: str = "", **private: object) -> dict[str, Any]:
    """A verdict as Shinka's `metrics.json`."""
    return {
        "combined_score": float(verdict.score),
        "public": {
            "score": verdict.score,
            "possible": verdict.possible,
            "accepted": list(verdict.accepted),
            "open": [goal.name for goal in verdict.goals if goal.name not in verdict.accepted],
        },
        "private": {"rung": verdict.rung, "input_hash": verdict.input_hash, **private},
        "text_feedback": text_feedback,
    }
