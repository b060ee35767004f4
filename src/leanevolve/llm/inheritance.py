"""What a profile, a role, a fallback or an option takes over from the model settings below it."""

import contextlib
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from leanevolve.core.settings import merge
from leanevolve.llm.hosts import Origin, endpoint_of, origin

IDENTITY = ("name", "command", "base_url")
KEY = "api_key_env"

# Where a table is in the settings, as `("roles", "planner", "fallback")`.
type TablePath = tuple[str, ...]


def _host(values: Mapping[str, Any]) -> Origin | None:
    # The settings files are compared before they are validated.
    with contextlib.suppress(ValueError, TypeError, AttributeError):
        return origin(endpoint_of(values))
    return None


def _names_a_host(values: Mapping[str, Any]) -> bool:
    return "base_url" in values or values.get("name", "builtin") != "builtin"


def overlay(base: Mapping[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    """Override one model's settings with another's.

    A different model never inherits a price, and a different host never a key or a protocol.
    """
    dropped = set()
    if "name" in layer:
        dropped.add("command")
    if "command" in layer:
        dropped.add("name")
    moved = any(key in base and layer.get(key, base[key]) != base[key] for key in IDENTITY)
    if moved or dropped & base.keys():
        dropped |= {"price", "reasoning_tokens"}
    if _names_a_host(base) and _host(base) != _host(merge(base, layer)):
        dropped |= {"protocol", KEY} if base.get(KEY) else {"protocol"}
    return merge({key: value for key, value in base.items() if key not in dropped}, layer)


def _tables(settings: Mapping[str, Any]) -> Iterator[tuple[TablePath, Any, Origin | None]]:
    """Each table that describes a model, with the host that it leads to if any is named yet."""

    def parts(table: Any) -> Mapping[str, Any]:
        return table if isinstance(table, Mapping) else {}

    def visit(path: TablePath, base: Mapping[str, Any], table: Any) -> Iterator[Any]:
        values = overlay(base, parts(table))
        yield path, parts(table), _host(values) if _names_a_host(values) else None
        if "fallback" in parts(table):
            yield from visit((*path, "fallback"), values, table["fallback"])

    model = parts(settings.get("model"))
    groups: list[tuple[TablePath, Mapping[str, Any], Any]] = [((), model, settings.get("roles"))]
    yield from visit(("model",), {}, model)
    for name, profile in parts(settings.get("profiles")).items():
        yield from visit(("profiles", name), model, profile)
        groups.append(
            (("profiles", name), overlay(model, parts(profile)), parts(profile).get("roles"))
        )
    for path, base, roles in groups:
        for role, table in parts(roles).items():
            yield from visit((*path, "roles", role), base, table)


def moved_keys(sources: Iterable[Mapping[str, Any]]) -> set[TablePath]:
    """The tables that name a key in one source, and that a later source moves to another host."""
    merged: dict[str, Any] = {}
    named_for: dict[TablePath, Origin | None] = {}
    hosts: dict[TablePath, Origin | None] = {}
    for source in sources:
        merged = merge(merged, source)
        hosts = {path: host for path, _, host in _tables(merged)}
        named_for = {path: host or hosts.get(path) for path, host in named_for.items()}
        named_for |= {path: hosts.get(path) for path, table, _ in _tables(source) if table.get(KEY)}
    return {path for path, host in named_for.items() if host != hosts.get(path)}


def without_keys(
    table: dict[str, Any], path: TablePath, moved: Container[TablePath]
) -> dict[str, Any]:
    """A table of settings, less each key variable of its own or its fallbacks that was moved."""
    if table.get("fallback"):
        table = table | {"fallback": without_keys(table["fallback"], (*path, "fallback"), moved)}
    is_moved = path in moved and table.get(KEY)
    return {key: value for key, value in table.items() if not (key == KEY and is_moved)}


@dataclass(frozen=True)
class Inherited:
    """A model's settings so far, with each key variable held to the host that it was named for."""

    values: dict[str, Any] = field(default_factory=dict)
    keys: dict[Origin | None, str] = field(default_factory=dict)
    # The host of the main model, which may have the default key.
    home: Origin | None = None
    # Where options have moved the model: a key in a table with no `base_url` is not for there.
    redirected: Origin | None = None

    @classmethod
    def main(cls, settings: Mapping[str, Any], options: Mapping[str, Any]) -> Inherited:
        """`[model]`. If it names a key and no model, the key is for the model of the options."""
        where = settings if _names_a_host(settings) else merge(settings, options)
        keys = {_host(where): settings[KEY]} if KEY in settings else {}
        return cls(dict(settings), keys, _host(where))

    def under(self, layer: Mapping[str, Any]) -> Inherited:
        values, keys = overlay(self.values, layer), self.keys
        if KEY in layer and ("base_url" in layer or _host(values) != self.redirected):
            keys = keys | {_host(values): layer[KEY]}
        return Inherited(values, keys, self.home, self.redirected)

    def with_options(self, options: Mapping[str, Any]) -> Inherited:
        chosen = self.under(options)
        host = _host(chosen.values)
        moved = _names_a_host(self.values) and host != _host(self.values)
        home = host if "base_url" in options else self.home
        return Inherited(chosen.values, chosen.keys, home, host if moved else None)

    def without(self, *names: str) -> Inherited:
        values = {key: value for key, value in self.values.items() if key not in names}
        return Inherited(values, self.keys, self.home, self.redirected)

    @property
    def at_home(self) -> bool:
        return _host(self.values) == self.home

    @property
    def key_variable(self) -> str | None:
        """`None` if no key was named for this host. Having no key is inherited everywhere."""
        keyless = "" if self.values.get(KEY) == "" else None
        return self.keys.get(_host(self.values), keyless)
