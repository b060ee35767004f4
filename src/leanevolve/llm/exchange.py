"""The messages, replies and errors of model calls, as values that can be sent between processes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from leanevolve.core.errors import ExitClass, InfrastructureError, NoResultError

# One message of the Chat Completions format.
type ChatMessage = dict[str, Any]
# The key under which a message holds the reply in its provider's own form, reasoning included.
NATIVE = "native"
# How much of a failed request the provider may bill.
type Charge = Literal["nothing", "prompt", "all"]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    # A JSON schema of the arguments.
    parameters: dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    # Empty when the model's arguments were no JSON object.
    arguments: dict[str, Any]
    # Fields of the provider's own, which it wants back with the call.
    echo: dict[str, Any] | None = None


@dataclass(frozen=True)
class Reply:
    # Without the model's reasoning.
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    # The reply reached its length limit, so its end is missing.
    cut_off: bool = False
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    from_cache: bool = False
    # The model's reasoning, which its provider wants back in the next request.
    echo: dict[str, Any] | None = None

    @property
    def empty(self) -> bool:
        return not self.text.strip() and not self.tool_calls

    def message(self) -> ChatMessage:
        """This reply as the next message of its conversation."""
        # Several providers refuse empty text, and take null only beside a tool call.
        nothing = None if self.tool_calls else "(empty)"
        message: ChatMessage = {
            "role": "assistant",
            "content": self.text if self.text.strip() else nothing,
        }
        message |= self.echo or {}
        if self.tool_calls:
            message["tool_calls"] = [
                {
                    **(call.echo or {}),
                    "id": call.id,
                    "type": "function",
                    "function": {
                        "name": call.name,
                        "arguments": json.dumps(call.arguments, ensure_ascii=False),
                    },
                }
                for call in self.tool_calls
            ]
        return message


def system(text: str) -> ChatMessage:
    return {"role": "system", "content": text}


def user(text: str) -> ChatMessage:
    return {"role": "user", "content": text}


def tool_result(call: ToolCall, text: str) -> ChatMessage:
    return {"role": "tool", "tool_call_id": call.id, "content": text}


@dataclass(frozen=True)
class Totals:
    calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    # What the same calls would have cost without our cache.
    nominal_usd: float = 0.0


class BudgetError(NoResultError):
    """This call would exceed a cap. Nothing was sent."""


class ContextFullError(NoResultError):
    """The conversation is longer than the model can read. A shorter one may work."""

    charge: Charge = "nothing"


class ToolsRefusedError(NoResultError):
    """The model takes no tools. Ask again without them, in a prompt that does not describe them."""


class OutOfTimeError(NoResultError):
    """The time that the caller allowed ran out before the reply came."""


class ProviderError(InfrastructureError):
    """The model could not be asked. This says nothing about the goal."""

    # Every later call will fail too.
    fatal = False
    charge: Charge = "all"


class FilteredError(ProviderError):
    """A content filter refused this prompt or its reply. Other prompts may pass."""


class RefusedError(ProviderError):
    """The provider will not serve this model or this kind of request."""

    fatal = True
    charge: Charge = "nothing"


class AccessError(RefusedError):
    """A working key, credit or program must be supplied first."""

    exit_class = ExitClass.MISSING_TOOL


class Model(Protocol):
    """What strategies need of the client, whether it is in this process or in another."""

    def complete(
        self,
        messages: Sequence[ChatMessage],
        role: str = "prover",
        subject: str = "",
        sample: int = 0,
        tools: Sequence[Tool] = (),
        seconds: float | None = None,
    ) -> Reply: ...

    def supports_tools(self, role: str = "prover") -> bool: ...

    def totals(self, subject: str | None = None) -> Totals: ...
