"""Which model answers for which role, from the settings and the command line."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from leanevolve.core.errors import UsageError
from leanevolve.core.settings import merge, raw_section, section
from leanevolve.core.validation import suggestion, validate
from leanevolve.llm.keys import HIDDEN, Scrubber, public_url
from leanevolve.llm.settings import ROLES, Caps, ModelSection, ModelSpec, Profile, Profiles, Roles
from leanevolve.llm.target import Target, is_local

BUILTIN = "builtin"
# The prompt size that `ceiling` assumes.
PROMPT_BYTES = 64_000
_IDENTITY = ("name", "command", "base_url")
OPTION_KEYS = {
    "model": "name",
    "model_command": "command",
    "base_url": "base_url",
    "max_tokens": "max_tokens",
    "price": "price",
}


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
        description = {
            **self.chain("prover")[0].describe(),
            "profile": self.profile,
            "roles": {role: [t.describe() for t in chain] for role, chain in self.chains.items()},
            "caps": self.caps.model_dump(),
            "options": _reusable(scrub(self.options)),
        }
        return dict(scrub(description))


def _given(spec: ModelSpec) -> dict[str, Any]:
    return spec.model_dump(exclude_unset=True, include=set(ModelSpec.model_fields))


def overlay(base: Mapping[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    """Override one model's settings with another's. A different model never inherits a price."""
    dropped = set()
    if "name" in layer:
        dropped.add("command")
    if "command" in layer:
        dropped.add("name")
    moved = any(key in base and layer.get(key, base[key]) != base[key] for key in _IDENTITY)
    if moved or dropped & base.keys():
        dropped.add("price")
    return merge({key: value for key, value in base.items() if key not in dropped}, layer)


def _chain(values: dict[str, Any], over: Mapping[str, Any]) -> list[ModelSpec]:
    """A model and its fallbacks, each of which inherits from the one before."""
    fallback = values.pop("fallback", None)
    spec = ModelSpec(**merge(values, over))
    values.pop("parameters", None)
    if not fallback or fallback.get("name") == BUILTIN:
        return [spec]
    return [spec, *_chain(overlay(values, fallback), over)]


def _reusable(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that a run's record may hold and supply. `None` marks one to give again.

    The others may hold a key or a path, and a run from elsewhere must not choose a command
    to execute or a host to send the key to.
    """
    url = str(options.get("base_url") or "")
    withheld = {
        "model_command": True,
        "base_url": HIDDEN in url or not is_local(url) or public_url(url) != url.rstrip("/"),
        "model": str(options.get("model")).startswith("/"),
    }
    return {key: None if withheld.get(key) else value for key, value in options.items()}


def _with_recorded(options: dict[str, Any], recorded: Mapping[str, Any]) -> dict[str, Any]:
    """A resumed run keeps the options that it began with, unless they are given again."""
    before = _reusable(recorded.get("options", {}))
    chosen = {key: options[key] for key in ("model", "model_command", "profile") if key in options}
    if any(key not in before or before[key] not in (None, value) for key, value in chosen.items()):
        before = {key: value for key, value in before.items() if key in Caps.model_fields}
    for key, value in before.items():
        if value is None and key not in options:
            flag = "--" + key.replace("_", "-")
            raise UsageError(
                f"This run began with {flag}, which a resume does not take from the record.",
                f"Give {flag} again.",
            )
    return before | options


def _profile(name: str) -> Profile:
    known = validate(Profiles, raw_section("profiles"), "the [profiles] settings", UsageError).root
    if name not in known:
        raise UsageError(
            f'There is no profile "{name}"{suggestion(name, known)}.',
            f"Add [profiles.{name}] to leanevolve.toml, or name another.",
        )
    return known[name]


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
    default = _given(settings)
    if settings.profile is not None:
        profile = _profile(settings.profile)
        default, roles = overlay(default, _given(profile)), profile.roles
    default = overlay(default, asked)
    everywhere = {key: asked[key] for key in ("max_tokens",) if key in asked}
    chosen = asked.keys() & {"name", "command"}

    targets: dict[str, Target] = {}
    chains: dict[str, tuple[Target, ...]] = {}
    for role in ROLES:
        own = _given(roles.get(role, ModelSpec()))
        values = overlay(default, {} if chosen and own.keys() & set(_IDENTITY) else own)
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
