"""The `[model]`, `[roles]`, `[profiles]` and `[budget]` sections, as the user writes them."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, RootModel, field_validator

from leanevolve.core.validation import Strict, suggestion

ROLES = ("planner", "generator", "formalizer", "critic", "prover", "auditor")
# The client sets these itself, or they cost more than the worst case of a call allows for.
RESERVED_PARAMETERS = (
    *("model", "messages", "tools", "stream", "n", "best_of"),
    *("max_tokens", "max_completion_tokens", "max_new_tokens", "n_predict", "n_cmpl"),
    *("models", "functions", "prediction", "plugins", "web_search_options"),
    *("input", "max_output_tokens", "previous_response_id", "conversation", "background"),
    *("context_management", "prompt_cache_options", "container", "mcp_servers", "speed"),
)

WireProtocol = Literal["chat", "responses", "messages"]
Dollars = Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False)]


def _split_price(price: Any) -> Any:
    rates = price.split(",") if isinstance(price, str) else price
    if not isinstance(rates, list | tuple) or len(rates) not in (2, 3, 4):
        raise ValueError("give dollars per million tokens as IN,OUT[,CACHED[,WRITTEN]]")
    return rates


def _check_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # its message would quote the URL, which may hold a key
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise ValueError("give a URL such as http://localhost:8080/v1")
    return url


def _check_roles[T](roles: dict[str, T]) -> dict[str, T]:
    for role in roles:
        if role not in ROLES:
            raise ValueError(f'unknown role "{role}"{suggestion(role, ROLES)}')
    return roles


class ModelSpec(Strict):
    """One model. In a role, a profile or a fallback, what is left out is inherited."""

    name: Annotated[str, Field(min_length=1)] | None = None
    """The model's name at its endpoint, or `builtin`."""
    base_url: Annotated[str, AfterValidator(_check_url)] | None = None
    """The endpoint; by default, that of the model's maker."""
    protocol: WireProtocol | None = None
    """The endpoint's API; by default `chat` at a `base_url`, and otherwise the maker's own."""
    command: Annotated[str, Field(pattern=r"\S")] | None = None
    """A shell command that reads a prompt and prints a reply, in place of an endpoint."""
    api_key_env: str | None = None
    """The variable that holds this endpoint's key; empty for an endpoint that takes none."""
    price: Annotated[tuple[Dollars, ...], BeforeValidator(_split_price)] | None = None
    """Dollars per million tokens: input, output and, optionally, cache reads and writes."""
    max_tokens: Annotated[int, Field(ge=1, le=10**7)] | None = None
    """The longest reply; by default 32,768, or down to 8,192 if the model or the cap needs it."""
    reasoning_tokens: Annotated[int, Field(ge=0, le=10**7)] | None = None
    """The most reasoning that the provider bills beyond `max_tokens`."""
    length_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    """The field for `max_tokens` in `chat`. The other is used if the provider refuses this one."""
    timeout_seconds: Annotated[float, Field(gt=0, le=86400)] = 1200
    """The one deadline of a call, with its retries."""
    retries: Annotated[int, Field(ge=0, le=100)] = 5
    """Further attempts after a rate limit, a server error or a lost connection."""
    tools: bool = True
    """Whether to offer tool calls."""
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    """Extra fields of each request, such as `temperature` or `reasoning_effort`."""
    fallback: ModelSpec | None = None
    """The model to ask when this one's provider fails: a name, or a table of these keys."""

    @field_validator("fallback", mode="before")
    @classmethod
    def _name_alone(cls, fallback: Any) -> Any:
        return {"name": fallback} if isinstance(fallback, str) else fallback

    @field_validator("api_key_env")
    @classmethod
    def _variable_not_key(cls, name: str | None) -> str | None:
        if name and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_]+", name):
            raise ValueError("give the name of the variable that holds the key, not the key")
        return name

    @field_validator("parameters")
    @classmethod
    def _not_reserved(cls, parameters: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name in parameters:
            if name in RESERVED_PARAMETERS:
                raise ValueError(f'"{name}" is set by LeanEvolve, or would escape its caps')
        return parameters


RoleTables = Annotated[dict[str, ModelSpec], AfterValidator(_check_roles)]


class ModelSection(ModelSpec):
    profile: str | None = None
    """The profile to use."""
    cache: bool = True
    """Whether a run may reuse the replies that other runs paid for."""


class Profile(ModelSpec):
    roles: RoleTables = Field(default_factory=dict)
    """Tables that take the place of `[roles]`."""


class Roles(RootModel[RoleTables]):
    pass


class Profiles(RootModel[dict[str, Profile]]):
    pass


class Caps(Strict):
    max_usd: Dollars = 5.0
    """The most that one run may spend."""
    max_calls: Annotated[int, Field(ge=0, le=10**9)] = 500
    """The most model calls in one run."""
    project_max_usd: Dollars = 100.0
    """The most that all runs of the workspace may ever spend together."""
