"""What `goals`, `prove`, `bench` and `apply` show in a terminal."""

import shlex

from rich.console import Console

from leanevolve.core.receipts.goals import GoalsResult, ProvePlan
from leanevolve.core.receipts.runs import ApplyResult, ProveResult, SearchSummary
from leanevolve.views.open_goals import first_line, show_open_goals
from leanevolve.views.terminal import plain, say, table

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def show_goals(out: Console, result: GoalsResult) -> None:
    for goal in result.goals:
        out.print(plain(goal.name, "bold") + plain(f"  {goal.file}:{goal.line}", "dim"))
        say(out, "  " + goal.statement.replace("\n", "\n  "))
        for obstacle in {hole.obstacle for hole in goal.holes} - {""}:
            out.print(plain(f"  left alone: {obstacle}", "yellow"))
    for error in result.errors:
        say(out, error, "yellow")
    holes = sum(len(goal.holes) for goal in result.goals)
    out.print(f"{len(result.goals)} open declarations, with {holes} holes.")


def show_diff(out: Console, diff: str) -> None:
    for line in diff.splitlines():
        say(out, line, _DIFF_STYLES.get(line[:1], ""))


def show_totals(out: Console, result: SearchSummary, remark: str = "") -> None:
    for warning in result.warnings:
        say(out, warning, "yellow")
    spend = f" {result.model_calls} model calls, ${result.spend_usd:.4f}."
    out.print(
        f"{result.solved} proved and {result.refuted} refuted of {result.total}{remark}."
        + (spend if result.model_calls else "")
    )


def show_proved(out: Console, result: ProveResult) -> None:
    show_diff(out, result.diff)
    if settled := [goal for goal in result.goals if goal.status != "unresolved"]:
        rows = ([g.name, g.status, f"{g.seconds:.1f}", first_line(g.reason)] for g in settled)
        out.print(table(["goal", "status", "seconds", "note"], rows))
    show_open_goals(out, [goal for goal in result.goals if goal.status == "unresolved"])
    for error in result.errors:
        say(out, error, "yellow")
    show_totals(out, result)
    if result.written:
        say(out, f"Wrote {', '.join(result.written)}.")
    elif result.diff and any(goal.file for goal in result.goals):
        apply = f"leanevolve apply --run-dir {shlex.quote(result.run_dir)}"
        say(out, f"No file was changed. To write the proofs: {apply}")


def show_applied(out: Console, result: ApplyResult) -> None:
    show_diff(out, result.diff)
    for why in result.skipped:
        say(out, f"not written: {why}", "yellow")
    say(out, f"Wrote {', '.join(result.files) or 'no file'}.")


def show_plan(out: Console, result: ProvePlan) -> None:
    schedule, ceiling = result.schedule, result.spend_ceiling_usd
    rows: list[list[object]] = [
        ["goals", schedule.goals],
        ["strategy", result.strategy],
        ["time", f"up to {schedule.seconds_each:g} s a goal, on {schedule.workers} workers"],
        ["model calls", f"at most {result.max_model_calls}"],
        ["spend", "unknown for a command" if ceiling is None else f"at most ${ceiling:.2f}"],
        ["runs", result.storage["runs"]],
    ]
    out.print(table(["", "plan"], rows))
