"""Which model answers for which role, from the settings and the command line."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from leanevolve.core.errors import UsageError
from leanevolve.core.settings import merge, raw_section, section, sources
from leanevolve.core.validation import suggestion, validate
from leanevolve.llm.hosts import is_local
from leanevolve.llm.inheritance import IDENTITY, KEY, Inherited, moved_keys, without_keys
from leanevolve.llm.keys import HIDDEN, Scrubber, public_url
from leanevolve.llm.meter import Meter
from leanevolve.llm.settings import ROLES, Caps, ModelSection, ModelSpec, Profile, Profiles, Roles
from leanevolve.llm.target import Target

BUILTIN = "builtin"
# The prompt size that `ceiling` assumes.
PROMPT_BYTES = 64_000
# The option by which a session passes on what is left of a cap that no one gave for a command.
USD_LEFT = "usd_left"
OPTION_KEYS = {
    "model": "name",
    "model_command": "command",
    "base_url": "base_url",
    "protocol": "protocol",
    "api_key_env": "api_key_env",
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
        each = max(Meter(target).worst_case(prompt_bytes, target.max_tokens) for target in targets)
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


def _chain(
    model: Inherited, over: Mapping[str, Any], spare_price: tuple[float, ...] | None
) -> Iterator[Target]:
    """A model and its fallbacks, each of which inherits from the one before."""
    fallback, model = model.values.get("fallback"), model.without("fallback")
    spec = ModelSpec.model_validate(merge(model.values, over) | {KEY: model.key_variable})
    yield Target(spec, spare_price, model.at_home)
    if fallback and fallback.get("name") != BUILTIN:
        yield from _chain(model.without("parameters").under(fallback), over, spare_price)


def _reusable(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that a run's record may hold and supply. `None` marks one to give again.

    The others may hold a key or a path, and a run from elsewhere must not choose a command
    to execute, a key, or a host to send the key to.
    """
    url = str(options.get("base_url") or "")
    withheld = {
        "model_command": True,
        "api_key_env": bool(options.get("api_key_env")),
        "base_url": HIDDEN in url or not is_local(url) or public_url(url) != url.rstrip("/"),
        "model": str(options.get("model")).startswith("/"),
    }
    return {key: None if withheld.get(key) else value for key, value in options.items()}


def _with_recorded(options: dict[str, Any], recorded: Mapping[str, Any]) -> dict[str, Any]:
    """A resumed run keeps the options that it began with, unless they are given again."""
    before = _reusable(recorded.get("options", {}))
    chosen = {key: options[key] for key in ("model", "model_command", "profile") if key in options}
    if any(key not in before or before[key] not in (None, value) for key, value in chosen.items()):
        before = {key: before[key] for key in (*Caps.model_fields, USD_LEFT) if key in before}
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
    given_caps = {key: options[key] for key in Caps.model_fields if key in options}
    caps = section("budget", Caps, {"max_usd": options.get(USD_LEFT)} | given_caps)
    settings = section("model", ModelSection, {"profile": options.get("profile")})
    roles = validate(Roles, raw_section("roles"), "the [roles] settings", UsageError).root
    moved, above = moved_keys(sources()), tuple[str, ...]()
    default = Inherited.main(without_keys(_given(settings), ("model",), moved), asked)
    if settings.profile is not None:
        profile = _profile(settings.profile)
        above, roles = ("profiles", settings.profile), profile.roles
        default = default.under(without_keys(_given(profile), above, moved))
    default = default.with_options(asked)
    everywhere = {key: asked[key] for key in ("max_tokens",) if key in asked}
    chosen = asked.keys() & {"name", "command"}

    targets: dict[str, Target] = {}
    chains: dict[str, tuple[Target, ...]] = {}
    for role in ROLES:
        own = without_keys(_given(roles.get(role, ModelSpec())), (*above, "roles", role), moved)
        model = default.under({} if chosen and own.keys() & set(IDENTITY) else own)
        if model.values.get("command") or model.values.get("name", BUILTIN) != BUILTIN:
            chains[role] = tuple(
                targets.setdefault(target.spec.model_dump_json(), target)
                for target in _chain(model, everywhere, asked.get("price"))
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
