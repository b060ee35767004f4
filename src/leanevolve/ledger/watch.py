"""Record the files and targets that a run's results depend on, to detect stale results later."""

import os
from pathlib import Path
from typing import Any

from leanevolve.core.errors import LeanEvolveError
from leanevolve.core.hashing import hash_file
from leanevolve.ledger.store import Ledger
from leanevolve.project.config import ConfigFile, load_config
from leanevolve.project.lake import Project


def watch(ledger: Ledger, run: str, project: Project, config: ConfigFile | None) -> None:
    """Paths are kept relative to the database, so that the two can move together."""
    paths = (path for each in project.with_copied_dependencies() for path in each.sources())
    sources = {os.path.relpath(path, project.root): hash_file(path) for path in paths}
    seen: dict[str, Any] = {"sources": sources}
    if config:
        seen["config"] = os.path.relpath(config.path.resolve(), project.root)
        seen["targets"] = {goal.name: goal.target_type for goal in config.config.goals}
    place = os.path.relpath(project.root, ledger.database.resolve().parent)
    ledger.append("watched", {"run": run, "project": place, "watch": seen})


def changed_targets(root: Path, seen: dict[str, Any]) -> set[str]:
    if "config" not in seen:
        return set()
    try:
        now = {g.name: g.target_type for g in load_config(root / seen["config"]).config.goals}
    except LeanEvolveError:
        return set(seen["targets"])
    return {name for name, target in seen["targets"].items() if now.get(name, target) != target}
