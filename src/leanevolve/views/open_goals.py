"""The goals that `prove` left open: where each is, how far it got, and what to do next."""

import textwrap
from collections.abc import Sequence

from rich.console import Console

from leanevolve.core.receipts.runs import ProvedGoal
from leanevolve.core.values import UnfilledHole
from leanevolve.views.terminal import plain, say

# The terminal shows so many sketches, of so many lines, and so many lines of each goal they leave.
MAX_SKETCHES, _SKETCH_LINES, _GOAL_LINES = 3, 40, 12


def first_line(reason: str) -> str:
    return textwrap.shorten(reason.partition("\n")[0], 160, placeholder="…")


def _place(goal: ProvedGoal, hole: UnfilledHole | None) -> str:
    position = f"{hole.line}:{hole.column}" if hole else f"{goal.line}:0"
    return f"{goal.file}:{position}: " if goal.file else ""


def _clipped(state: str) -> str:
    """The conclusion, after the last hypotheses: those are the ones that the sketch brought."""
    context, turnstile, conclusion = state.rpartition("⊢")
    before, after = context.splitlines(), (turnstile + conclusion).splitlines()
    if len(before) > _GOAL_LINES:
        before = ["…", *before[-_GOAL_LINES:]]
    return "\n".join([*before, *after[:_GOAL_LINES], *["…"] * (len(after) > _GOAL_LINES)])


def _show_sketch(out: Console, place: str, hole: UnfilledHole) -> None:
    say(out, f"  {place}Lean accepts this sketch:", "dim")
    say(out, textwrap.indent(hole.sketch, "    "))
    for number, state in enumerate(hole.remaining, 1):
        say(out, f"  It leaves, {number} of {len(hole.remaining)}:", "dim")
        say(out, textwrap.indent(_clipped(state), "    "))


def show_open_goals(out: Console, goals: Sequence[ProvedGoal]) -> None:
    """Goals with the same next step stand together, above it."""
    groups: dict[str, list[ProvedGoal]] = {}
    for goal in goals:
        groups.setdefault(goal.next_step, []).append(goal)
    sketched = [hole for goal in goals for hole in goal.holes if hole.sketch]
    shown = [hole for hole in sketched if hole.sketch.count("\n") < _SKETCH_LINES][:MAX_SKETCHES]
    for step, group in groups.items():
        out.print()
        for goal in group:
            place = _place(goal, goal.holes[0] if goal.holes else None)
            head = plain(place) + plain(goal.name, "bold") + plain(" unresolved", "yellow")
            out.print(head + plain(f": {first_line(goal.reason)}"), soft_wrap=True)
            for hole in (hole for hole in goal.holes if hole in shown):
                _show_sketch(out, _place(goal, hole) if goal.holes[1:] else "", hole)
        out.print(plain("next: ", "bold") + plain(step), soft_wrap=True)
    if hidden := len(sketched) - len(shown):
        say(
            out,
            f"Sketches not shown: {hidden}. They are in the receipt, which --json prints.",
            "dim",
        )
    if goals:
        out.print()
