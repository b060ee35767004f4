"""Starts the server, with only the permissions that its options give."""

import contextlib
import os
import sqlite3
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from leanevolve.api.session import Session
from leanevolve.core.errors import UsageError
from leanevolve.core.paths import state_dir
from leanevolve.core.process import kill_all
from leanevolve.core.receipts.housekeeping import McpResult
from leanevolve.core.settings import section, storage
from leanevolve.llm.config import load_models
from leanevolve.llm.consent import consent
from leanevolve.mcp.calls import in_background
from leanevolve.mcp.tools import build_server
from leanevolve.project.lake import Project
from leanevolve.workers.pool import KernelSettings
from leanevolve.workers.sandbox import containment_warning


def _spending_consent(model: Mapping[str, Any]) -> dict[str, Any]:
    """Only `--yes` gives consent: standard input carries the protocol, so we cannot prompt."""
    if model["yes"]:
        warning = containment_warning(section("kernel", KernelSettings).sandbox_prefix)
        return consent(load_models(model), yes=True, warning=warning)
    named = any(model[key] for key in ("model", "model_command", "base_url", "profile"))
    if named and not load_models(model).builtin:
        raise UsageError(
            "Using a model needs --yes.",
            "Add --yes, with --max-usd X or --max-calls N as the cap for the server's life.",
        )
    return {"given": "not_needed"}


def _store_in_cache() -> None:
    """Without `--allow-write`, keep runs and new schemas under `.cache`, which git ignores."""
    folder, library = state_dir("mcp"), storage().library
    copy = folder / library.name
    if library.is_file():
        with (
            contextlib.closing(sqlite3.connect(library)) as source,
            contextlib.closing(sqlite3.connect(copy)) as target,
            # Skip a damaged library: it must not stop the server from starting.
            contextlib.suppress(sqlite3.DatabaseError),
        ):
            source.backup(target)
    os.environ["LEANEVOLVE_STORAGE__RUNS"] = str(folder / "runs")
    os.environ["LEANEVOLVE_STORAGE__LIBRARY"] = str(copy)


def serve(
    project: Path | None, workers: int | None, may_write: bool, model: Mapping[str, Any]
) -> McpResult:
    """Answer requests until standard input ends."""
    root = Project.around(project).root
    # A client starts us in any folder, and the settings and storage must be the project's.
    os.chdir(root)
    given = _spending_consent(model)
    may_spend = given["given"] != "not_needed"
    if not may_write:
        _store_in_cache()
    with contextlib.ExitStack() as stack:
        stack.callback(kill_all)  # a Lake build or an audit may still be running
        session = stack.enter_context(
            Session(root, workers=workers, model=model if may_spend else None)
        )
        # --json diverts `sys.stdout`. While it serves, the SDK diverts stray output itself.
        stack.enter_context(contextlib.redirect_stdout(sys.__stdout__))
        # The SDK's read of standard input cannot be interrupted, so signals need this thread.
        in_background(build_server(session, may_write, may_spend).run).result()
    return McpResult(project=str(root), allow_write=may_write, consent=given)
