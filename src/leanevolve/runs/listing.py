"""Lists a workspace's runs. It reads only the first and last event of each, and verifies none."""

import json
import mmap
from pathlib import Path
from typing import Any

from leanevolve.core.errors import UsageError
from leanevolve.core.files import shown
from leanevolve.core.paths import EVENTS
from leanevolve.core.settings import storage
from leanevolve.runs.record import WORK, Run


def run_folders() -> list[Path]:
    return sorted(log.parent for log in storage().runs.glob(f"*/{EVENTS}"))


def _first_and_last_event(log: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    with log.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        end = text.rfind(b"\n")  # a killed run may leave a partial line after it
        return json.loads(text.readline()), json.loads(text[text.rfind(b"\n", 0, end) + 1 : end])


def _has_writer(folder: Path) -> bool:
    if not (folder / WORK).is_dir():
        return False
    try:
        with Run(folder):
            return False
    except UsageError:
        return True


def summary(folder: Path) -> dict[str, Any]:
    known = {"id": folder.name, "run_dir": shown(folder)}
    try:
        first, last = _first_and_last_event(folder / EVENTS)
        known |= {"kind": first["data"]["kind"], "started": first["time"], "updated": last["time"]}
        if last["kind"] == "run_finished":
            return {**last["data"], **known, "outcome": last["data"]["outcome"]}
    except ValueError, LookupError, TypeError, RecursionError, OSError:
        return known | {"outcome": "unreadable"}
    return known | {"outcome": "running" if _has_writer(folder) else "killed"}


def runs() -> list[dict[str, Any]]:
    """A summary of each run, the most recently active first."""
    return sorted(
        map(summary, run_folders()), key=lambda r: str(r.get("updated", "")), reverse=True
    )


def gains(run: dict[str, Any]) -> str:
    if "best_score" in run:
        return f"{run['best_score']} of {run.get('possible')} points"
    return f"{run['solved']} of {run.get('total')} proved" if "solved" in run else ""


def spend(run: dict[str, Any]) -> str:
    return f"${run['spend_usd']:.4f}" if isinstance(run.get("spend_usd"), int | float) else ""
