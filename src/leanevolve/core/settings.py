"""Settings by section. Each package declares its own section and reads it with `section`.

Later sources win: `leanevolve.toml`, `leanevolve.local.toml`, the environment
(`LEANEVOLVE_<SECTION>__<KEY>`), then command-line options.
"""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.core.files import read_text, shown
from leanevolve.core.paths import LOCAL_SETTINGS, SHARED_SETTINGS, in_workspace, workspace
from leanevolve.core.validation import Strict, check_plain, suggestion, validate

SECTIONS = (
    "audit",
    "budget",
    "campaign",
    "cluster",
    "kernel",
    "ledger",
    "model",
    "profiles",
    "prompts",
    "roles",
    "storage",
    "strategy",
)


def read_toml(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        tables = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise ValidationError(
            f"{shown(path)} is not valid TOML: {error}", f"Correct {shown(path)}."
        ) from None
    check_plain(tables, shown(path))
    for name, table in tables.items():
        if name not in SECTIONS or not isinstance(table, dict):
            raise ValidationError(
                f'{shown(path)}: "{name}" is not a section{suggestion(name, SECTIONS)}.',
                f"Put each key under one of: {', '.join(f'[{s}]' for s in SECTIONS)}.",
            )
    return tables


def merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """`over` wins, table by table. `None` means "not given"."""
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, Mapping):
            below = merged.get(key)
            merged[key] = merge(below if isinstance(below, Mapping) else {}, value)
        elif value is not None:
            merged[key] = value
    return merged


def raw_section(name: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for file in (SHARED_SETTINGS, LOCAL_SETTINGS):
        values = merge(values, read_toml(workspace() / file).get(name, {}))
    prefix = f"LEANEVOLVE_{name.upper()}__"
    for variable, text in os.environ.items():
        if variable.startswith(prefix):
            value: Any = text
            for key in reversed(variable.removeprefix(prefix).lower().split("__")):
                value = {key: value}
            values = merge(values, value)
    return values


def section[T: Strict](name: str, model: type[T], options: Mapping[str, Any] | None = None) -> T:
    values = merge(raw_section(name), options or {})
    return validate(model, values, f"the [{name}] settings or their options", UsageError)


class Storage(Strict):
    """Relative paths start at the workspace."""

    runs: Path = Path("runs")
    library: Path = Path(".leanevolve/library.sqlite")


def storage() -> Storage:
    given = section("storage", Storage)
    return Storage(**{key: in_workspace(path) for key, path in given})
