"""A configured model: its endpoint, key and price."""

import re
import shlex
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from leanevolve.core.errors import MissingToolError, UsageError
from leanevolve.llm.hosts import (
    ANTHROPIC,
    MAKERS_KEYS,
    OPENAI,
    Maker,
    endpoint_of,
    is_local,
    is_loopback,
    origin,
    protocol_of,
)
from leanevolve.llm.keys import Scrubber, public_url, url_secrets, variable
from leanevolve.llm.prices import GivenPrice, Price, listed_price
from leanevolve.llm.settings import ModelSpec, WireProtocol

# Without `max_tokens`, a call has the first of these that the model and the caps allow.
DEFAULT_LIMITS = (32_768, 16_384, 8_192)
# What is reserved for reasoning that no field of the request can limit.
UNLIMITED_REASONING = 128_000


@dataclass(frozen=True, eq=False)
class Target:
    """A model to call. Its key is not stored here, but read when it is needed."""

    # Its `api_key_env` is set only if that was named for this host.
    spec: ModelSpec
    # `--price`, for a model that has no price of its own and no listed one.
    spare_price: tuple[float, ...] | None = None
    # It is on the main model's host.
    at_home: bool = True

    @cached_property
    def url(self) -> str:
        return endpoint_of(dict(self.spec))

    @cached_property
    def protocol(self) -> WireProtocol:
        return protocol_of(self.spec)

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
        name = self.program if self.spec.command else self.spec.name or ""
        return Path(name).name if self.spec.command or name.startswith("/") else name

    @property
    def route(self) -> str:
        if self.spec.command:
            return "command"
        return "anthropic" if self.protocol == "messages" else "openai"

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
    def _sdk_maker(self) -> Maker:
        return ANTHROPIC if self.protocol == "messages" else OPENAI

    @cached_property
    def key_variable(self) -> str:
        """Empty if no key is to be sent."""
        if self.spec.api_key_env is not None:
            return self.spec.api_key_env
        url, usual = self.url, self._sdk_maker
        if origin(url)[0] != "https" and not is_loopback(url):
            return ""
        for maker in (usual, OPENAI, ANTHROPIC):
            regional = maker.runs(url) and maker.runs(maker.url())
            if regional or origin(url) == origin(maker.url()):
                return maker.key_variable
        # Other providers' keys are often kept in the usual variable, but so are the makers' own.
        key = variable(usual.key_variable)
        spoken_for = variable(usual.url_variable) or key.startswith(MAKERS_KEYS)
        return usual.key_variable if self.at_home and (is_loopback(url) or not spoken_for) else ""

    @cached_property
    def takes_sdk_headers(self) -> bool:
        """Whether the account ids and headers in the SDK's own variables are for this host."""
        return self.key_variable == self._sdk_maker.key_variable

    @property
    def key_advice(self) -> str:
        if name := self.key_variable:
            return f"Set {name} to a key for this model, in the environment or in .env."
        return (
            "No key is sent to this endpoint until one is named for it: set api_key_env beside "
            'its base_url, or add --api-key-env VARIABLE ("" if it takes none).'
        )

    def key(self) -> str:
        return variable(self.key_variable) if self.key_variable else ""

    def secrets(self) -> list[str]:
        """Its own, and the makers' keys, which a command may print even if none is sent."""
        names = (self.spec.api_key_env, OPENAI.key_variable, ANTHROPIC.key_variable)
        keys = [variable(name) for name in names if name]
        if self.spec.command:
            given = re.findall(r"(?i)(?:key|token|secret)[= ]['\"]?([^\s'\"]+)", self.spec.command)
            return [*keys, *given]
        return [*keys, *url_secrets(self.url)]

    @property
    def limits(self) -> tuple[int, ...]:
        return (self.spec.max_tokens,) if self.spec.max_tokens else DEFAULT_LIMITS

    @property
    def max_tokens(self) -> int:
        return self.limits[0]

    @property
    def has_thinking_budget(self) -> bool:
        """Alibaba limits reasoning by a field of its own, and not by `max_tokens`."""
        return self.protocol == "chat" and origin(self.url)[1].endswith(".aliyuncs.com")

    def most_output(self, max_tokens: int) -> int:
        """The most tokens of output, reasoning included, that a call with this limit is billed."""
        spec = self.spec
        if spec.command or spec.reasoning_tokens is not None:
            return max_tokens + (spec.reasoning_tokens or 0)
        if isinstance(budget := spec.parameters.get("thinking_budget"), int):
            return max_tokens + (budget if budget >= 0 else UNLIMITED_REASONING)
        if self.has_thinking_budget:
            return 2 * max_tokens
        # xAI's limit is on the visible reply alone.
        unlimited = "grok" in self.name.lower() and "non-reasoning" not in self.name
        return max_tokens + UNLIMITED_REASONING * unlimited

    @property
    def has_tiers(self) -> bool:
        """Whether an OpenAI project, which may default to a dearer tier, can be behind it."""
        return OPENAI.runs(self.url) or OPENAI.makes(self.name.rpartition("/")[2])

    @property
    def tier(self) -> str:
        """The service tier or region that the settings ask for."""
        name = "inference_geo" if self.protocol == "messages" else "service_tier"
        return str(self.spec.parameters.get(name) or "")

    @cached_property
    def price(self) -> Price | None:
        """`None` only for a command, whose spending we cannot see."""
        if not (self.spec.price or self.spec.command) and (
            listed := listed_price(self.name, self.endpoint)
        ):
            return listed
        if rates := self.spec.price or self.spare_price:
            return GivenPrice(*rates, tier=self.tier)
        if self.spec.command:
            return None
        raise UsageError(
            f"The price of {self.label} is not known, so no spending cap could hold.",
            "Add --price IN,OUT in dollars per million tokens (--price 0,0 if it is free).",
        )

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
        key = self.key()
        if not (key.isascii() and key.isprintable()):
            fault = f"{self.key_variable} holds characters that no key has."
            raise MissingToolError(fault, self.key_advice)
        keyless = self.spec.api_key_env == "" or is_local(self.url) or any(url_secrets(self.url))
        if not key and not keyless:
            raise MissingToolError(f"There is no key for {self.label}.", self.key_advice)

    def describe(self) -> dict[str, Any]:
        return {
            "route": self.route,
            "name": self.name,
            "endpoint": self.endpoint,
            "protocol": None if self.spec.command else self.protocol,
            "max_tokens": self.max_tokens,
            **self.spec.model_dump(include={"parameters", "price"}),
        }
