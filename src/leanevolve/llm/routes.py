"""The interface of a route to a model, and the route that runs a headless command."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, Literal, Protocol

from leanevolve.core.process import Child
from leanevolve.core.validation import Strict
from leanevolve.llm.exchange import (
    AccessError,
    Charge,
    ChatMessage,
    ProviderError,
    Tool,
    ToolCall,
    user,
)
from leanevolve.llm.keys import Scrubber
from leanevolve.llm.prices import Usage
from leanevolve.llm.replies import drop_reasoning
from leanevolve.llm.target import Target

POLL_SECONDS = 0.05
MAX_REPLY_BYTES = 8 * 2**20
# Lean's symbols take more tokens than prose does.
BYTES_PER_TOKEN = 3
SHELL_CANNOT_RUN = (126, 127)


class Completion(Strict):
    """A model's answer as it is cached, with its reasoning still in `text`."""

    format: Literal["leanevolve-reply-v1"] = "leanevolve-reply-v1"
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    cut_off: bool = False
    # What the provider said, if a content filter stopped the reply.
    filtered: str = ""
    echo: dict[str, Any] | None = None
    model: str = ""
    fingerprint: str = ""
    # The service tier or region that the provider says it bills.
    tier: str = ""
    usage: Usage = Usage()
    # False when the provider gave no token counts, and `usage` is our estimate.
    counted: bool = True
    # What a gateway says that it charged, which depends on where it sent the call.
    billed_usd: float = 0.0

    @property
    def usable(self) -> bool:
        """The reply is whole, and says something."""
        said = bool(self.tool_calls or drop_reasoning(self.text).strip())
        return said and not (self.cut_off or self.filtered)


class TransientError(ProviderError):
    """A temporary failure. The call is retried."""

    charge: Charge = "nothing"
    retry_after = 0.0


class Route(Protocol):
    tools: bool

    def send(
        self,
        messages: Sequence[ChatMessage],
        tools: Sequence[Tool],
        max_tokens: int,
        check: Callable[[], None],
    ) -> Completion:
        """Ask once. `check` is called while waiting, and raises when the wait must end."""


def estimated_usage(request: str, reply: str, max_tokens: int) -> Usage:
    sent, received = (-(-len(text.encode()) // BYTES_PER_TOKEN) for text in (request, reply))
    return Usage(sent, min(received, max_tokens))


def without_tools(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """The conversation with tool calls and their results written as plain text."""
    plain: list[ChatMessage] = []
    for message in messages:
        text = message.get("content") or ""
        if message["role"] == "tool":
            plain.append(user(f"Result:\n{text}"))
        elif calls := [call["function"] for call in message.get("tool_calls", ())]:
            told = "".join(f"\n{call['name']}({call['arguments']})" for call in calls)
            plain.append({"role": message["role"], "content": text + told})
        else:
            plain.append({**message, "content": text})
    return plain


def transcript(messages: Sequence[ChatMessage]) -> str:
    """A conversation as one text. A single message gets no role label."""
    plain = without_tools(messages)
    if all(message["role"] != "assistant" for message in plain):
        return "\n\n".join(message["content"] for message in plain) + "\n"
    return "\n\n".join(f"[{message['role']}]\n{message['content']}" for message in plain) + "\n"


def abridged(text: str, limit: int = 400) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit // 2]} … {line[-limit // 2 :]}"


def _size(file: IO[Any]) -> int:
    return os.fstat(file.fileno()).st_size


class CommandRoute:
    tools = False

    def __init__(self, target: Target, scrub: Scrubber) -> None:
        self._target, self._scrub = target, scrub

    def send(
        self,
        messages: Sequence[ChatMessage],
        tools: Sequence[Tool],
        max_tokens: int,
        check: Callable[[], None],
    ) -> Completion:
        prompt = transcript(messages)
        # Files, unlike pipes, never block a command that reads late or leaves a helper running.
        with (
            tempfile.TemporaryFile() as given,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
        ):
            given.write(prompt.encode())
            given.seek(0)
            command = ["/bin/sh", "-c", self._target.spec.command or ""]
            child = Child(
                command, cwd=Path.cwd(), env=os.environ, stdin=given, stdout=out, stderr=err
            )
            code = None
            try:
                while code is None and max(_size(out), _size(err) // 8) <= MAX_REPLY_BYTES:
                    try:
                        code = child.popen.wait(POLL_SECONDS)
                    except subprocess.TimeoutExpired:
                        check()
            finally:
                child.kill()
            flooded = code is None or _size(out) > MAX_REPLY_BYTES
            text, complaint = self._read(out), self._read(err)
        if flooded:
            raise ProviderError(
                f"The model command printed more than {MAX_REPLY_BYTES:,} bytes.",
                "Make it print the reply alone on standard output.",
            )
        if code:
            raise (AccessError if code in SHELL_CANNOT_RUN else ProviderError)(
                f"The model command ended with status {code}: {abridged(complaint or text)}",
                "Run the command by hand with a prompt on standard input, and correct it.",
            )
        usage = estimated_usage(prompt, text, max_tokens)
        return Completion(text=text, model=self._target.name, usage=usage, counted=False)

    def _read(self, file: IO[bytes]) -> str:
        file.seek(0)
        return str(self._scrub(file.read(MAX_REPLY_BYTES).decode("utf-8-sig", errors="replace")))
