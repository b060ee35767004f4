"""Which model answers for which role, from the settings and the command line."""

import ipaddress
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from leanevolve.core.errors import MissingToolError, UsageError
from leanevolve.core.schema import suggestion, validate
from leanevolve.core.settings import merge, raw_section, section
from leanevolve.llm.keys import Scrubber, public_url, url_secrets, variable
from leanevolve.llm.prices import GivenPrice, Price, listed_price, worst_case
from leanevolve.llm.settings import ROLES, Caps, ModelSection, ModelSpec, Profiles, Roles

BUILTIN = "builtin"
DEFAULT_URL = "https://api.openai.com/v1"
# What `ceiling` assumes of a prompt that has not been written yet.
PROMPT_BYTES = 64_000
OPTION_KEYS = {
    "model": "name",
    "model_command": "command",
    "base_url": "base_url",
    "max_tokens": "max_tokens",
    "price": "price",
}


@dataclass(frozen=True, eq=False)
class Target:
    """One model at one place. It holds no key: that is read when it is needed."""

    spec: ModelSpec
    # `--price`, for a model that has no price of its own and no listed one.
    spare_price: tuple[float, ...] | None

    @cached_property
    def url(self) -> str:
        url = self.spec.base_url or variable("OPENAI_BASE_URL") or DEFAULT_URL
        validate(ModelSpec, {"base_url": url}, "OPENAI_BASE_URL", UsageError)
        return url

    @cached_property
    def program(self) -> str:
        try:
            words = shlex.split(self.spec.command or "")
        except ValueError as error:
            raise UsageError(
                f"The model command cannot be read: {error}.", "Correct its quotes."
            ) from None
        return next((word for word in words if not re.match(r"\w+=", word)), "")

    @property
    def name(self) -> str:
        return Path(self.program).name if self.spec.command else self.spec.name or ""

    @property
    def route(self) -> str:
        return "command" if self.spec.command else "openai"

    @cached_property
    def endpoint(self) -> str:
        """Where the model is, in a form that may be shown and stored."""
        return "" if self.spec.command else str(Scrubber(self.secrets())(public_url(self.url)))

    @property
    def label(self) -> str:
        return (
            f"the command {self.name}" if self.spec.command else f"{self.name} at {self.endpoint}"
        )

    @property
    def local(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_private
        except ValueError:
            return "." not in host or host.endswith((".localhost", ".local", ".internal"))

    def key(self) -> str:
        return variable(self.spec.api_key_env) if self.spec.api_key_env else ""

    def secrets(self) -> list[str]:
        if self.spec.command:
            given = re.findall(r"(?i)(?:key|token|secret)[= ]['\"]?([^\s'\"]+)", self.spec.command)
            return [self.key(), *given]
        return [self.key(), *url_secrets(self.url)]

    @cached_property
    def price(self) -> Price | None:
        """`None` only for a command, whose spending we cannot see."""
        tier = self.spec.parameters.get("service_tier")
        if not (self.spec.price or self.spec.command) and (
            listed := listed_price(self.name, self.endpoint, str(tier) if tier else None)
        ):
            return listed
        if rates := self.spec.price or self.spare_price:
            return GivenPrice(*rates)
        if self.spec.command:
            return None
        raise UsageError(
            f"The price of {self.label} is not known, so no spending cap could hold.",
            "Add --price IN,OUT in dollars per million tokens (--price 0,0 if it is free).",
        )

    def worst_case(self, request_bytes: int) -> float:
        return worst_case(self.price, request_bytes, self.spec.max_tokens) if self.price else 0.0

    def check_access(self) -> None:
        """Fail now, not at the first call, if the program or the key is missing."""
        if self.spec.command:
            # Anything but a plain program name is left for the shell to find.
            plain = re.fullmatch(r"[\w./-]+", self.program) and self.program not in ("exec", "exit")
            scripted = re.search(r"[;&|\n]|PATH=", self.spec.command)
            if plain and not scripted and not shutil.which(self.program):
                raise MissingToolError(
                    f"The model command {self.program} was not found, or cannot be run.",
                    "Install it, or correct --model-command.",
                )
            return
        name, key = self.spec.api_key_env, self.key()
        recovery = f"Set {name} in the environment, or put a line {name}=... in .env."
        if not (key.isascii() and key.isprintable()):
            raise MissingToolError(f"{name} holds characters that no key has.", recovery)
        if name and not key and not self.local and not any(url_secrets(self.url)):
            raise MissingToolError(f"There is no key for {self.label}.", recovery)

    def describe(self) -> dict[str, Any]:
        shown = self.spec.model_dump(include={"max_tokens", "parameters", "price"})
        return {"route": self.route, "name": self.name, "endpoint": self.endpoint, **shown}


@dataclass(frozen=True)
class Models:
    # For each role, its model and then its fallbacks. Empty with no model.
    chains: dict[str, tuple[Target, ...]]
    caps: Caps
    profile: str | None
    share_cache: bool
    options: dict[str, Any]

    @property
    def builtin(self) -> bool:
        return not self.chains

    @property
    def targets(self) -> list[Target]:
        return list(dict.fromkeys(target for chain in self.chains.values() for target in chain))

    def chain(self, role: str) -> tuple[Target, ...]:
        return self.chains.get(role) or self.chains["prover"]

    def scrubber(self) -> Scrubber:
        return Scrubber(secret for target in self.targets for secret in target.secrets())

    def ceiling(
        self, calls: int, role: str | None = None, prompt_bytes: int = PROMPT_BYTES
    ) -> float | None:
        """The most that these calls can cost under the caps; `None` for an unpriced command."""
        if self.builtin:
            return 0.0
        targets = self.chain(role) if role else self.targets
        if None in [target.price for target in targets]:
            return None
        each = max(target.worst_case(prompt_bytes) for target in targets)
        caps = self.caps
        return round(min(min(calls, caps.max_calls) * each, caps.max_usd, caps.project_max_usd), 9)

    def describe(self) -> dict[str, Any]:
        """What a run records of its models: no key, and no command, which may hold paths."""
        if self.builtin:
            return {"route": BUILTIN, "name": BUILTIN, "options": {"model": BUILTIN}}
        scrub = self.scrubber()
        # `None` marks an option that a resume must be given again.
        options = dict(self.options)
        if "model_command" in options:
            options["model_command"] = None
        if (url := options.get("base_url")) and scrub(public_url(url)) != url.rstrip("/"):
            options["base_url"] = None
        description = {
            **self.chain("prover")[0].describe(),
            "profile": self.profile,
            "roles": {role: [t.describe() for t in chain] for role, chain in self.chains.items()},
            "caps": self.caps.model_dump(),
            "options": options,
        }
        return dict(scrub(description))


def _given(spec: ModelSpec) -> dict[str, Any]:
    return spec.model_dump(exclude_unset=True, include=set(ModelSpec.model_fields))


def _over(base: Mapping[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    """Lay one model's keys over another's. A price is never handed on to a different model."""
    dropped = set()
    if "name" in layer:
        dropped.add("command")
    if "command" in layer:
        dropped.add("name")
    moved = any(key in base and layer.get(key, base[key]) != base[key] for key in _IDENTITY)
    if moved or dropped & base.keys():
        dropped.add("price")
    return merge({key: value for key, value in base.items() if key not in dropped}, layer)


_IDENTITY = ("name", "command", "base_url")


def _chain(values: dict[str, Any], over: Mapping[str, Any]) -> list[ModelSpec]:
    """A model and its fallbacks, each of which inherits from the one before."""
    fallback = values.pop("fallback", None)
    spec = ModelSpec(**merge(values, over))
    values.pop("parameters", None)
    return [spec, *(_chain(_over(values, fallback), over) if fallback else [])]


def _with_recorded(options: dict[str, Any], recorded: Mapping[str, Any]) -> dict[str, Any]:
    """A resumed run keeps the options that it began with, unless they are given again."""
    before = dict(recorded.get("options", {}))
    chosen = {key: options[key] for key in ("model", "model_command", "profile") if key in options}
    if any(key not in before or before[key] not in (None, value) for key, value in chosen.items()):
        before = {key: value for key, value in before.items() if key in Caps.model_fields}
    for key, value in before.items():
        if value is None and key not in options:
            flag = "--" + key.replace("_", "-")
            raise UsageError(
                f"This run began with {flag}, which is not recorded as it may hold a key.",
                f"Give {flag} again.",
            )
    return before | options


def load_models(options: Mapping[str, Any], recorded: Mapping[str, Any] | None = None) -> Models:
    """`options` are the fields of `ModelOptions`; `recorded` is a resumed run's `describe()`."""
    options = {key: value for key, value in options.items() if value is not None and key != "yes"}
    options = _with_recorded(options, recorded or {})
    if "model" in options and "model_command" in options:
        raise UsageError("--model and --model-command are two routes.", "Give only one of them.")
    named = {OPTION_KEYS[key]: value for key, value in options.items() if key in OPTION_KEYS}
    asked = _given(validate(ModelSpec, named, "the model options", UsageError))
    caps = section("budget", Caps, {key: options.get(key) for key in Caps.model_fields})
    settings = section("model", ModelSection, {"profile": options.get("profile")})
    roles = validate(Roles, raw_section("roles"), "the [roles] settings", UsageError).root
    profiles = validate(Profiles, raw_section("profiles"), "the [profiles] settings", UsageError)
    default = _given(settings)
    if settings.profile is not None:
        if (profile := profiles.root.get(settings.profile)) is None:
            raise UsageError(
                f'There is no profile "{settings.profile}"'
                f"{suggestion(settings.profile, profiles.root)}.",
                f"Add [profiles.{settings.profile}] to leanevolve.toml, or name another.",
            )
        default, roles = _over(default, _given(profile)), profile.roles
    default = _over(default, asked)
    everywhere = {key: asked[key] for key in ("max_tokens",) if key in asked}
    chosen = asked.keys() & {"name", "command"}

    targets: dict[str, Target] = {}
    chains: dict[str, tuple[Target, ...]] = {}
    for role in ROLES:
        own = _given(roles.get(role, ModelSpec()))
        values = _over(default, {} if chosen and own.keys() & set(_IDENTITY) else own)
        if values.get("command") or values.get("name", BUILTIN) != BUILTIN:
            chains[role] = tuple(
                targets.setdefault(spec.model_dump_json(), Target(spec, asked.get("price")))
                for spec in _chain(values, everywhere)
            )
    if chains and (missing := [role for role in ROLES if role not in chains]):
        raise UsageError(
            f"Some roles have a model, and these have none: {', '.join(missing)}.",
            "Set name under [model], for the roles that name no model of their own.",
        )
    if not chains and "base_url" in asked and not chosen:
        raise UsageError("--base-url names no model.", "Add --model NAME.")
    models = Models(chains, caps, settings.profile, settings.cache, options)
    if "max_usd" in options and any(t.spec.command and not t.price for t in models.targets):
        raise UsageError(
            "What a model command spends cannot be seen, so --max-usd could not hold.",
            "Use --max-calls N instead, or add --price IN,OUT to cap an estimate.",
        )
    return models
