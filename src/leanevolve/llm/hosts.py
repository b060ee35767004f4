"""Where a model is: its maker's endpoint, the protocol spoken there, and the kind of host."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from leanevolve.core.errors import UsageError
from leanevolve.core.validation import validate
from leanevolve.llm.keys import variable
from leanevolve.llm.settings import ModelSpec, WireProtocol

# OpenAI's models that do not reason, or that it serves only through Chat Completions.
CHAT_MODELS = r"gpt-[34]|chatgpt-|audio|-search-"
# Request fields that the Responses API does not have under these names.
CHAT_PARAMETERS = (
    *("seed", "stop", "frequency_penalty", "presence_penalty"),
    *("logit_bias", "logprobs", "response_format", "verbosity"),
)

type Origin = tuple[str, str, int]


def origin(url: str) -> Origin:
    """Two URLs are on the same host if these are equal."""
    parts = urlsplit(url)
    return parts.scheme, parts.hostname or "", parts.port or (80, 443)[parts.scheme == "https"]


def is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal"))


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


@dataclass(frozen=True)
class Maker:
    own_url: str
    url_variable: str
    key_variable: str
    # How the names of its models begin.
    models: str

    def makes(self, name: str) -> bool:
        return re.match(self.models, name) is not None

    def url(self) -> str:
        """The endpoint that its key variable is for."""
        url = variable(self.url_variable) or self.own_url
        validate(ModelSpec, {"base_url": url}, self.url_variable, UsageError)
        return url

    def runs(self, url: str) -> bool:
        """Its regional endpoints count too."""
        return f".{origin(url)[1]}".endswith(f".{origin(self.own_url)[1]}")


OPENAI = Maker(
    "https://api.openai.com/v1",
    "OPENAI_BASE_URL",
    "OPENAI_API_KEY",
    r"(ft:)?(gpt-(?!oss)|chatgpt-|codex-|o\d)",
)
ANTHROPIC = Maker(
    "https://api.anthropic.com/v1", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "claude-"
)
# How the keys that these two issue begin.
MAKERS_KEYS = ("sk-proj-", "sk-svcacct-", "sk-admin-", "sk-ant-")


def default_maker(name: str, protocol: str | None) -> Maker:
    """Whose endpoint serves a model that has no `base_url`."""
    if protocol == "messages" and not OPENAI.makes(name):
        return ANTHROPIC
    # A gateway in OPENAI_BASE_URL serves every maker's models.
    return ANTHROPIC if ANTHROPIC.makes(name) and not variable(OPENAI.url_variable) else OPENAI


def endpoint_of(values: Mapping[str, Any]) -> str:
    """The URL that a model's settings lead to."""
    given: str | None = values.get("base_url")
    return given or default_maker(values.get("name") or "", values.get("protocol")).url()


def protocol_of(spec: ModelSpec) -> WireProtocol:
    if spec.protocol or spec.base_url:
        return spec.protocol or "chat"
    name = spec.name or ""
    if default_maker(name, None) is ANTHROPIC:
        return "messages"
    chat_only = re.search(CHAT_MODELS, name) or spec.parameters.keys() & CHAT_PARAMETERS
    return "chat" if variable(OPENAI.url_variable) or chat_only else "responses"
