"""Chat Completions, allowing for the differences between the many servers that offer it."""

import dataclasses
from collections import defaultdict
from typing import Any

from leanevolve.llm.exchange import NATIVE, ToolCall
from leanevolve.llm.prices import Usage
from leanevolve.llm.protocols.fields import (
    arguments,
    count,
    field,
    first,
    items,
    number,
    of_type,
    pick,
    table,
    text,
)
from leanevolve.llm.protocols.wire import Fault, Request, Stream, Wire
from leanevolve.llm.routes import Completion

# Values of `finish_reason` for a reply that the provider broke off.
BROKEN_OFF = ("error", "aborted", "insufficient_system_resource")
# For counting tokens as they arrive. The figure for the answer is generous, since every server
# limits the answer itself, and only some limit the reasoning.
REASONING_BYTES_PER_TOKEN = 4
ANSWER_BYTES_PER_TOKEN = 8


def _content(message: Any) -> str:
    parts = of_type(items(message, "content"), "text")
    return text(message, "content") or "".join(text(part, "text") for part in parts)


class _Stream(Stream):
    """Ends a reply that passes `limit` tokens, since some servers let reasoning run on."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit
        self._chunks, self._tokens = 0, 0.0
        self._data: dict[str, Any] = {}
        self._choice: dict[str, Any] = {}
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._details: list[dict[str, Any]] = []
        self._calls: list[dict[str, Any]] = []

    def add(self, event: Any) -> None:
        if event == "[DONE]":
            self.ended = True
            return
        choice = first(items(event, "choices"))
        self.begun |= bool(choice)
        self._data |= pick(event, "model", "system_fingerprint", "service_tier", "usage") or {}
        if ending := pick(choice, "finish_reason", "error"):
            self._choice |= {name: value for name, value in ending.items() if value}
        self._extend(table(choice, "delta"))
        if max(self._chunks, self._tokens) > self._limit and not self._choice:
            # Any counts so far leave out what the provider writes before it sees us go.
            self._data.pop("usage", None)
            self._choice, self.ended = {"finish_reason": "length"}, True

    def _extend(self, delta: dict[str, Any]) -> None:
        answer = _content(delta)
        self._texts["content"].append(answer)
        for name in ("reasoning_content", "refusal"):
            if isinstance(delta.get(name), str):
                self._texts[name].append(delta[name])
        for part in items(delta, "reasoning_details"):
            self._extend_details(table(part))
        for call in items(delta, "tool_calls"):
            self._extend_call(table(call))
            answer += text(call, "function", "arguments")
        reasoning = text(delta, "reasoning_content") or text(delta, "reasoning")
        said, thought = (len(part.encode(errors="replace")) for part in (answer, reasoning))
        self.size += said + thought
        self._chunks += bool(said or thought)
        self._tokens += said / ANSWER_BYTES_PER_TOKEN + thought / REASONING_BYTES_PER_TOKEN

    def _extend_details(self, part: dict[str, Any]) -> None:
        last = self._details[-1] if self._details else None
        same = last and pick(last, "type", "index") == pick(part, "type", "index")
        if last is None or not same or "data" in part:
            self._details.append(part)
            return
        joined = {name: text(last, name) + text(part, name) for name in ("text", "summary")}
        last |= {name: value for name, value in (part | joined).items() if value}

    def _extend_call(self, piece: dict[str, Any]) -> None:
        # Some servers give every call the same index, or none, so a new id also starts a call.
        keys = {name: piece[name] for name in ("index", "id") if piece.get(name) not in (None, "")}
        call = next((c for c in reversed(self._calls) if keys.items() <= c.items()), None)
        if call is None:
            self._calls.append(piece)
            return
        given = text(call, "function", "arguments") + text(piece, "function", "arguments")
        name = text(call, "function", "name") or text(piece, "function", "name")
        call |= pick(piece, "extra_content") or {}
        call["function"] = {"name": name, "arguments": given}

    def body(self) -> Any:
        if not (self._choice or (self.ended and self.begun)):
            return None
        message: dict[str, Any] = {name: "".join(parts) for name, parts in self._texts.items()}
        message |= {"tool_calls": self._calls, "reasoning_details": self._details or None}
        return {**self._data, "choices": [{**self._choice, "message": message}]}


class Chat(Wire):
    path = "/chat/completions"
    noun = "chat completion"
    optional = ("stream_options", "stream", "service_tier", "thinking_budget")

    def body(self, request: Request) -> dict[str, Any]:
        target = self.target
        body = self.defaults(
            request,
            stream=True,
            stream_options="stream" not in request.refused and {"include_usage": True},
            service_tier=target.has_tiers and "default",
            thinking_budget=target.has_thinking_budget and request.max_tokens,
        )
        body |= target.spec.parameters
        body |= {"model": target.spec.name, request.length_field: request.max_tokens}
        body["messages"] = [
            {name: value for name, value in message.items() if name != NATIVE}
            for message in request.messages
        ]
        if request.tools:
            functions = map(dataclasses.asdict, request.tools)
            body["tools"] = [{"type": "function", "function": f} for f in functions]
        return body

    def stream(self, request: Request) -> Stream:
        return _Stream(self.target.most_output(request.max_tokens))

    def fault(self, data: Any) -> Fault | None:
        """Gateways report a provider's failure in place of the reply, or inside its choice."""
        choice = first(field(data, "choices"))
        reason = field(choice, "finish_reason")
        if reason in BROKEN_OFF or field(choice, "error"):
            error = field(choice, "error") or field(data, "error")
            return Fault(error or f"the reply broke off ({reason})", midway=True)
        return None if choice else super().fault(first(data))

    def read(self, data: Any, request: Request) -> Completion | None:
        if not isinstance(field(data, "choices"), list):
            return None
        choice = first(data["choices"])
        message, reason = field(choice, "message"), field(choice, "finish_reason")
        calls = tuple(
            ToolCall(
                text(call, "id") or f"call_{index}",
                text(call, "function", "name"),
                arguments(field(call, "function", "arguments")),
                pick(call, "extra_content"),
            )
            for index, call in enumerate(items(message, "tool_calls"))
        )
        reasoning = pick(message, "reasoning_content", "reasoning_details")
        usage = _usage(field(data, "usage"))
        return Completion(
            text=_content(message),
            tool_calls=calls,
            echo=reasoning if calls or request.tools else None,
            cut_off=reason == "length",
            filtered=text(message, "refusal") or (reason if reason == "content_filter" else ""),
            model=text(data, "model"),
            fingerprint=text(data, "system_fingerprint"),
            tier=text(data, "service_tier"),
            usage=usage or Usage(),
            counted=usage is not None,
            billed_usd=number(data, "usage", "cost"),
        )


def _usage(usage: Any) -> Usage | None:
    sent = count(usage, "prompt_tokens")
    if not sent or not pick(usage, "completion_tokens", "total_tokens"):
        return None
    # Some providers leave reasoning out of `completion_tokens`, and charge for it all the same.
    output = max(count(usage, "completion_tokens"), count(usage, "total_tokens") - sent)
    details = field(usage, "prompt_tokens_details")
    read = min(sent, count(details, "cached_tokens") or count(usage, "prompt_cache_hit_tokens"))
    written = max(
        count(details, "cache_write_tokens"),
        count(details, "cache_creation_input_tokens"),
        count(usage, "cache_creation_input_tokens"),
    )
    return Usage(sent, output, read, min(sent - read, written))
