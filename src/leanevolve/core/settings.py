"""Settings by section. Each package declares its own section and reads it with `section`.

Later sources win: `leanevolve.toml`, `leanevolve.local.toml`, the environment
(`LEANEVOLVE_<SECTION>__<KEY>`), then command-line options.
"""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field
from pydantic.fields import FieldInfo
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.core.files import read_text, shown
from leanevolve.core.paths import (
    DEFAULT_LIBRARY,
    LOCAL_SETTINGS,
    SHARED_SETTINGS,
    in_workspace,
    workspace,
)
from leanevolve.core.validation import Strict, check_plain, suggestion, validate


class _Environment(EnvSettingsSource):
    def decode_complex_value(self, field_name: str, field: FieldInfo, value: Any) -> Any:
        # Values stay text. `enable_decoding=False` still reads those of nested keys as JSON.
        return value

    def get_field_value(self, field: FieldInfo, field_name: str) -> tuple[Any, str, bool]:
        # A variable that names no key, such as LEANEVOLVE_MODEL, must not replace a whole table.
        return None, field_name, False


class _Layers(BaseSettings):
    """All sources merged, one table for each section. A section's own model validates it."""

    model_config = SettingsConfigDict(env_prefix="LEANEVOLVE_", env_nested_delimiter="__")

    audit: dict[str, Any] = Field({})
    budget: dict[str, Any] = Field({})
    campaign: dict[str, Any] = Field({})
    cluster: dict[str, Any] = Field({})
    kernel: dict[str, Any] = Field({})
    ledger: dict[str, Any] = Field({})
    model: dict[str, Any] = Field({})
    profiles: dict[str, Any] = Field({})
    prompts: dict[str, Any] = Field({})
    roles: dict[str, Any] = Field({})
    storage: dict[str, Any] = Field({})
    strategy: dict[str, Any] = Field({})

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        *_: Any,
        **__: Any,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # The library's TOML source refuses a byte-order mark, and its errors name no file.
        files = (read_toml(workspace() / name) for name in (LOCAL_SETTINGS, SHARED_SETTINGS))
        return init_settings, _Environment(cls), *(InitSettingsSource(cls, file) for file in files)


SECTIONS = tuple(_Layers.model_fields)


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
    """Merge nested tables. A value in `over` wins unless it is `None`."""
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, Mapping):
            below = merged.get(key)
            merged[key] = merge(below if isinstance(below, Mapping) else {}, value)
        elif value is not None:
            merged[key] = value
    return merged


def raw_section(name: str, options: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A section's merged values, not yet validated. Options that are `None` are ignored."""
    values: dict[str, Any] = getattr(_Layers(**merge({}, {name: options})), name)
    return values


def sources() -> list[dict[str, Any]]:
    """The sections as each file and the environment give them, unmerged. Later ones win."""
    files = [read_toml(workspace() / file) for file in (SHARED_SETTINGS, LOCAL_SETTINGS)]
    return [*files, _Environment(_Layers)()]


def section[T: Strict](name: str, model: type[T], options: Mapping[str, Any] | None = None) -> T:
    values = raw_section(name, options)
    return validate(model, values, f"the [{name}] settings or their options", UsageError)


class Storage(Strict):
    """Relative paths start at the workspace."""

    runs: Path = Path("runs")
    library: Path = DEFAULT_LIBRARY


def storage() -> Storage:
    given = section("storage", Storage)
    return Storage(**{key: in_workspace(path) for key, path in given})
