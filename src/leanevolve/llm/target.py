"""A configured model: its endpoint, key and price."""

import ipaddress
import json
import re
import shlex
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from leanevolve.core.errors import MissingToolError, UsageError
from leanevolve.core.validation import validate
from leanevolve.llm.keys import Scrubber, public_url, url_secrets, variable
from leanevolve.llm.prices import GivenPrice, Price, listed_price, worst_case
from leanevolve.llm.settings import ModelSpec

DEFAULT_URL = "https://api.openai.com/v1"


def is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal"))


@dataclass(frozen=True, eq=False)
class Target:
    """A model to call. Its key is not stored here, but read when it is needed."""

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
        name = self.program if self.spec.command else self.spec.name or ""
        return Path(name).name if self.spec.command or name.startswith("/") else name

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
        # A parameter such as `response_format` becomes part of the prompt.
        request_bytes += sum(len(json.dumps(value)) for value in self.spec.parameters.values())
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
        if name and not key and not is_local(self.url) and not any(url_secrets(self.url)):
            raise MissingToolError(f"There is no key for {self.label}.", recovery)

    def describe(self) -> dict[str, Any]:
        shown = self.spec.model_dump(include={"max_tokens", "parameters", "price"})
        return {"route": self.route, "name": self.name, "endpoint": self.endpoint, **shown}
