"""Describes the workspace and suggests the next command. To be fast, it starts no process."""

import contextlib
import shlex
import shutil
from pathlib import Path
from typing import Any

from leanevolve.core.errors import UsageError
from leanevolve.core.files import shown
from leanevolve.core.paths import LAKEFILES, nearest, workspace
from leanevolve.core.receipts.housekeeping import StatusResult
from leanevolve.core.settings import raw_section
from leanevolve.llm.config import load_models
from leanevolve.project.config import default_config
from leanevolve.runs import listing
from leanevolve.runs.lifecycle import COMMANDS


def _next_command(run: dict[str, Any]) -> str:
    folder = shlex.quote(run["run_dir"])
    if run["outcome"] == "unreadable":
        return f"replay --run-dir {folder}"
    if run["outcome"] == "running":
        return "status"
    if run["outcome"] in ("killed", "interrupted") and run["kind"] in COMMANDS:
        return f"{COMMANDS[run['kind']]} --resume {folder}"
    return f"report --run-dir {folder}"


def status() -> StatusResult:
    config = None
    with contextlib.suppress(UsageError):
        config = default_config()
    project = nearest(Path.cwd(), *LAKEFILES)
    lean = shutil.which("lean")
    runs = listing.runs()
    latest = runs[0] if runs else None
    if latest:
        step = _next_command(latest)
    elif not lean:
        step = "doctor"
    elif config and Path.cwd().is_relative_to(config.parent):
        step = "plan shinka"
    else:
        step = "goals" if project else "demo"
    ledger = raw_section("ledger").get("database")
    return StatusResult(
        workspace=str(workspace()),
        project=shown(project) if project else None,
        config=shown(config) if config else None,
        lean=lean,
        model=load_models({}).describe()["name"],
        ledger=None if ledger is None else str(ledger),
        runs=len(runs),
        latest_run=latest,
        next=f"leanevolve {step}",
    )
