"""Validates and writes `leanevolve.local.toml`. It refuses to store an API key."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from leanevolve.core.errors import UsageError
from leanevolve.core.files import shown, write_atomic
from leanevolve.core.paths import LOCAL_SETTINGS, SHARED_SETTINGS, workspace
from leanevolve.core.receipts.housekeeping import ConfigureResult
from leanevolve.core.settings import merge, read_toml, section, storage
from leanevolve.core.validation import validate
from leanevolve.ledger.settings import CONFIGURE, LedgerSettings
from leanevolve.ledger.store import Ledger
from leanevolve.llm.config import load_models
from leanevolve.llm.inheritance import overlay
from leanevolve.llm.keys import Scrubber
from leanevolve.llm.settings import ModelSection
from leanevolve.llm.target import Target
from leanevolve.runs.provenance import git
from leanevolve.workflows.checks.machine_checks import check_storage
from leanevolve.workflows.checks.scan import KEY
from leanevolve.workflows.checks.sections import MODELS

type Tables = dict[str, dict[str, Any]]
SHOWN = ("route", "name", "endpoint", "protocol", "profile")
HEADER = "# This machine's settings. `leanevolve configure` rewrites this file; do not commit it.\n"


def _stored(value: Any) -> Any:
    """Make a path absolute, or relative to the workspace if it is inside it."""
    if not isinstance(value, Path):
        return value
    path = Path(os.path.normpath(value.expanduser().absolute()))
    return str(path.relative_to(workspace()) if path.is_relative_to(workspace()) else path)


def _unset(local: Tables, name: str) -> None:
    table, _, key = name.partition(".")
    if table not in local or (key and key not in local[table]):
        raise UsageError(
            f"{name} is not set in {LOCAL_SETTINGS}.", "Give --unset SECTION or SECTION.KEY."
        )
    local[table] = {k: value for k, value in local[table].items() if key and k != key}


def _check_model(given: Mapping[str, Any], merged: ModelSection) -> None:
    if merged.name and merged.command and given.keys() & {"name", "command"}:
        raise UsageError(
            "A model name and a model command cannot both be set.",
            f"Give only one, and remove the other from {SHARED_SETTINGS} if it is there.",
        )
    # A command may name the variable that holds its key.
    scrub = Scrubber(s for s in Target(merged).secrets() if not s.startswith("$"))
    if scrub(dict(given)) != given or KEY.search(str(given)):
        raise UsageError(
            "That may hold a key, and a key is never stored in the settings.",
            "Put the key (or a whole URL, as OPENAI_BASE_URL) in the environment or in .env.",
        )


def _exclude_from_git() -> None:
    """List the local settings in the repository's `info/exclude`, which is never committed."""
    found = git(workspace(), "rev-parse", "--git-path", "info/exclude")
    if not found or git(workspace(), "check-ignore", LOCAL_SETTINGS):
        return
    exclude, line = workspace() / found, LOCAL_SETTINGS.encode()
    with contextlib.suppress(OSError):  # the settings work without it
        exclude.parent.mkdir(exist_ok=True)
        with exclude.open("a+b") as file:
            if line not in exclude.read_bytes().splitlines():
                file.write(b"\n" + line + b"\n")


def _in_force() -> ConfigureResult:
    models = load_models({})
    ledger = section("ledger", LedgerSettings)
    described = models.describe()
    paths = map(shown, ledger.paths()) if ledger.database else None
    return ConfigureResult(
        file=shown(workspace() / LOCAL_SETTINGS),
        model={key: described.get(key) for key in SHOWN},
        budget=models.caps.model_dump(),
        storage={key: shown(path) for key, path in storage()},
        ledger=dict(zip(("database", "artifacts"), paths, strict=True)) if paths else None,
    )


def configure(options: Tables, unset: Sequence[str]) -> ConfigureResult:
    """Apply the options that are not `None`, and describe the settings then in force."""
    changes = {
        name: given
        for name, table in options.items()
        if (given := {key: _stored(value) for key, value in table.items() if value is not None})
    }
    if not changes and not unset:
        return _in_force()
    if len(changes.get("ledger", ())) == 1:
        raise UsageError(
            "--ledger-database and --ledger-artifacts must be given together.", CONFIGURE
        )
    file = workspace() / LOCAL_SETTINGS
    local, shared = read_toml(file), read_toml(workspace() / SHARED_SETTINGS)
    for name in unset:
        _unset(local, name)
    for name, given in changes.items():
        local[name] = (overlay if name == "model" else merge)(local.get(name, {}), given)
        values = merge(shared.get(name, {}), local[name])
        merged = validate(MODELS[name], values, f"the [{name}] options", UsageError)
        if isinstance(merged, ModelSection):
            _check_model(given, merged)
        elif isinstance(merged, LedgerSettings):
            with Ledger(*merged.paths(), create=True) as ledger:
                ledger.last()

    before = file.read_bytes() if file.exists() else None
    write_atomic(file, HEADER + tomli_w.dumps({name: t for name, t in local.items() if t}))
    try:
        if "storage" in changes:
            check_storage()
        in_force = _in_force()
    except BaseException:
        # Some faults, such as an unknown profile, show only when all settings are read together.
        if before is None:
            file.unlink()
        else:
            write_atomic(file, before)
        raise
    _exclude_from_git()
    return in_force
