"""What `goals`, `prove` and `apply` show in a terminal."""

import textwrap
from collections.abc import Mapping
from typing import Any

from rich.console import Console

from leanevolve.views.terminal import plain, table

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def show_goals(out: Console, result: Mapping[str, Any]) -> None:
    for goal in result["goals"]:
        out.print(plain(goal["name"], "bold") + plain(f"  {goal['file']}:{goal['line']}", "dim"))
        out.print(plain("  " + goal["statement"].replace("\n", "\n  ")), soft_wrap=True)
        for obstacle in {hole["obstacle"] for hole in goal["holes"]} - {""}:
            out.print(plain(f"  left alone: {obstacle}", "yellow"))
    for error in result["errors"]:
        out.print(plain(error, "yellow"), soft_wrap=True)
    holes = sum(len(goal["holes"]) for goal in result["goals"])
    out.print(f"{len(result['goals'])} open declarations, with {holes} holes.")


def show_diff(out: Console, diff: str) -> None:
    for line in diff.splitlines():
        out.print(plain(line, _DIFF_STYLES.get(line[:1], "")), soft_wrap=True)


def _gist(reason: str) -> str:
    return textwrap.shorten(reason.partition("\n")[0], 160, placeholder="…")


def show_proved(out: Console, result: Mapping[str, Any]) -> None:
    show_diff(out, result["diff"])
    rows = ([g["name"], g["status"], f"{g['seconds']:.1f}", _gist(g["reason"])] for g in result["goals"])
    if result["goals"]:
        out.print(table(["goal", "status", "seconds", "note"], rows))
    for warning in result["warnings"]:
        out.print(plain(warning, "yellow"), soft_wrap=True)
    spend = f" {result['model_calls']} model calls, ${result['spend_usd']:.4f}."
    out.print(
        f"{result['solved']} proved and {result['refuted']} refuted of {result['total']}."
        + (spend if result["model_calls"] else "")
    )
    if result["written"]:
        out.print(plain(f"Wrote {', '.join(result['written'])}."), soft_wrap=True)
    elif result["diff"] and any(goal["file"] for goal in result["goals"]):
        apply = f"leanevolve apply --run-dir '{result['run_dir']}'"
        out.print(plain(f"No file was changed. To write the proofs: {apply}"), soft_wrap=True)


def show_applied(out: Console, result: Mapping[str, Any]) -> None:
    show_diff(out, result["diff"])
    for why in result["skipped"]:
        out.print(plain(f"not written: {why}", "yellow"), soft_wrap=True)
    out.print(plain(f"Wrote {', '.join(result['files']) or 'no file'}."), soft_wrap=True)


def show_plan(out: Console, result: Mapping[str, Any]) -> None:
    schedule, ceiling = result["schedule"], result["spend_ceiling_usd"]
    rows = [
        ["goals", schedule["goals"]],
        ["strategy", result["strategy"]],
        ["time", f"up to {schedule['seconds_each']:g} s a goal, on {schedule['workers']} workers"],
        ["model calls", f"at most {result['max_model_calls']}"],
        ["spend", "unknown for a command" if ceiling is None else f"at most ${ceiling:.2f}"],
        ["runs", result["storage"]["runs"]],
    ]
    out.print(table(["", "plan"], rows))
