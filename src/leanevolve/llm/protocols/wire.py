"""What every protocol provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from leanevolve.core.hashing import sha256
from leanevolve.llm.exchange import NATIVE, ChatMessage, Tool
from leanevolve.llm.protocols.fields import field, items
from leanevolve.llm.routes import Completion
from leanevolve.llm.target import Target


@dataclass(frozen=True)
class Request:
    messages: Sequence[ChatMessage]
    tools: Sequence[Tool]
    max_tokens: int
    # The optional fields that the endpoint has refused, and the name that it takes for the limit.
    refused: frozenset[str]
    length_field: str


@dataclass(frozen=True)
class Fault:
    """A failure that is reported inside a successful HTTP response."""

    error: Any
    # The model had begun to write.
    midway: bool = False


class Stream(ABC):
    """Joins a reply's events into the body that it would have had without streaming."""

    def __init__(self) -> None:
        # The reply is whole, and later events add nothing.
        self.ended = False
        self.begun = False
        # The bytes of output so far.
        self.size = 0

    @abstractmethod
    def add(self, event: Any) -> None: ...

    @abstractmethod
    def body(self) -> Any:
        """`None` if the reply broke off."""


class Wire(ABC):
    path: ClassVar[str]
    # What a reply is called in an error message.
    noun: ClassVar[str]
    # Fields that we add by default, and leave out for an endpoint that refuses them.
    optional: ClassVar[tuple[str, ...]]

    def __init__(self, target: Target) -> None:
        self.target = target
        self._source = sha256(f"{target.protocol} {target.endpoint} {target.name}")[:16]

    @abstractmethod
    def body(self, request: Request) -> dict[str, Any]: ...

    @abstractmethod
    def stream(self, request: Request) -> Stream: ...

    def fault(self, data: Any) -> Fault | None:
        return Fault(error) if (error := field(data, "error")) else None

    @abstractmethod
    def read(self, data: Any, request: Request) -> Completion | None:
        """`None` if the data is no reply in this protocol."""

    def echo(self, output: list[Any], tokens: int) -> dict[str, Any]:
        """A reply in the provider's own form, with its reasoning, to be sent back unchanged."""
        return {NATIVE: {"source": self._source, "output": output, "tokens": tokens}}

    def own_output(self, message: ChatMessage) -> list[Any]:
        """What `echo` kept, if this model wrote it: no other can read its signed reasoning."""
        own = field(message, NATIVE, "source") == self._source
        return items(message, NATIVE, "output") if own else []

    def defaults(self, request: Request, **fields: Any) -> dict[str, Any]:
        return {name: v for name, v in fields.items() if v and name not in request.refused}
