"""Anthropic's Messages API."""

import re
from collections import defaultdict
from typing import Any

from leanevolve.llm.exchange import ChatMessage, ToolCall
from leanevolve.llm.prices import Usage
from leanevolve.llm.protocols.fields import (
    arguments,
    count,
    field,
    number,
    of_type,
    pick,
    table,
    text,
)
from leanevolve.llm.protocols.wire import Request, Stream, Wire
from leanevolve.llm.routes import Completion

CUT_OFF = ("max_tokens", "model_context_window_exceeded")


class _Stream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._message: dict[str, Any] = {}
        self._usage: dict[str, Any] = {}
        self._blocks: dict[int, dict[str, Any]] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)

    def add(self, event: Any) -> None:
        index = count(event, "index")
        match text(event, "type"):
            case "message_start":
                self._message = table(event, "message")
                # The count of output is the reply's only when a later event gives it.
                self._usage = table(event, "message", "usage") | {"output_tokens": None}
            case "content_block_start":
                self._blocks[index], self.begun = table(event, "content_block"), True
            case "content_block_delta" if index in self._blocks:
                for name in ("text", "thinking", "signature", "partial_json"):
                    if piece := text(event, "delta", name):
                        self._pieces[index, name].append(piece)
                        self.size += len(piece.encode(errors="replace"))
            case "message_delta":
                self._message |= table(event, "delta")
                counts = table(event, "usage")
                self._usage |= pick(counts, *counts) or {}
            case "message_stop":
                self.ended = True

    def body(self) -> Any:
        if not self.ended:
            return None
        for (index, name), pieces in self._pieces.items():
            block = self._blocks[index]
            if name == "partial_json":
                block["input"] = arguments("".join(pieces))
            else:
                block[name] = text(block, name) + "".join(pieces)
        return {**self._message, "content": [*self._blocks.values()], "usage": self._usage}


class Messages(Wire):
    path = "/v1/messages"
    noun = "message of the Messages API"
    optional = ("cache_control", "thinking", "stream")

    def body(self, request: Request) -> dict[str, Any]:
        spec = self.target.spec
        body = self.defaults(request, stream=True, thinking={"type": "adaptive"}) | spec.parameters
        if effort := body.pop("reasoning_effort", None):
            body["output_config"] = {"effort": effort, **table(body, "output_config")}
        system: list[Any] = []
        turns: list[dict[str, Any]] = []
        for message in request.messages:
            role = "assistant" if message["role"] == "assistant" else "user"
            if message["role"] == "system":
                system += self._blocks(message)
            elif turns and turns[-1]["role"] == role:
                turns[-1]["content"] += self._blocks(message)
            else:
                turns.append({"role": role, "content": self._blocks(message)})
        # Mark what all goals share, where the previous request ended, and where this one ends.
        asked = [turn["content"] for turn in turns if turn["role"] == "user"]
        for blocks in filter(None, [system, *asked[-2:]]):
            blocks[-1] |= self.defaults(request, cache_control={"type": "ephemeral"})
        body |= {"model": spec.name, "max_tokens": request.max_tokens, "messages": turns}
        if system:
            body["system"] = system
        if request.tools:
            body["tools"] = [
                {"name": t.name, "description": t.description, "input_schema": t.parameters}
                for t in request.tools
            ]
        return body

    def _blocks(self, message: ChatMessage) -> list[Any]:
        content = message.get("content") or ""
        if own := self.own_output(message):
            # The API may write a text block that is blank, and refuses to read one.
            return [b for b in own if text(b, "type") != "text" or text(b, "text").strip()]
        if message["role"] == "tool":
            call = _id(message["tool_call_id"])
            return [{"type": "tool_result", "tool_use_id": call, "content": content}]
        blocks: list[Any] = [{"type": "text", "text": content}] if content.strip() else []
        for call in message.get("tool_calls", ()):
            name, given = call["function"]["name"], arguments(call["function"]["arguments"])
            blocks.append({"type": "tool_use", "id": _id(call["id"]), "name": name, "input": given})
        return blocks

    def stream(self, request: Request) -> Stream:
        return _Stream()

    def read(self, data: Any, request: Request) -> Completion | None:
        if not isinstance(content := field(data, "content"), list):
            return None
        calls = tuple(
            ToolCall(text(call, "id"), text(call, "name"), arguments(call.get("input")))
            for call in of_type(content, "tool_use")
        )
        reason, usage = text(data, "stop_reason"), _usage(field(data, "usage"))
        why = text(data, "stop_details", "explanation") or reason
        return Completion(
            text="".join(text(block, "text") for block in of_type(content, "text")),
            tool_calls=calls,
            echo=self.echo(content, usage.output_tokens if usage else request.max_tokens),
            cut_off=reason in CUT_OFF,
            filtered=why if reason == "refusal" else "",
            model=text(data, "model"),
            tier=text(data, "usage", "inference_geo"),
            usage=usage or Usage(),
            counted=usage is not None,
            billed_usd=number(data, "usage", "cost"),
        )


def _id(call: str) -> str:
    """A call that another model made may have characters in its id that this API refuses."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call)


def _usage(usage: Any) -> Usage | None:
    read = count(usage, "cache_read_input_tokens")
    written = count(usage, "cache_creation_input_tokens")
    # Here `input_tokens` is only what was neither read from the cache nor written to it.
    sent = count(usage, "input_tokens") + read + written
    if not sent or not pick(usage, "output_tokens"):
        return None
    return Usage(sent, count(usage, "output_tokens"), read, written)
