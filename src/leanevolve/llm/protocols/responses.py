"""OpenAI's Responses API, with nothing stored at the provider: each request holds every turn."""

import dataclasses
import json
from collections.abc import Iterator
from typing import Any

from leanevolve.core.hashing import sha256
from leanevolve.llm.exchange import ChatMessage, ToolCall
from leanevolve.llm.prices import Usage
from leanevolve.llm.protocols.fields import (
    arguments,
    count,
    field,
    items,
    number,
    of_type,
    pick,
    table,
    text,
)
from leanevolve.llm.protocols.wire import Fault, Request, Stream, Wire
from leanevolve.llm.routes import Completion

LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class _Stream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._output: list[Any] = []
        self._response: Any = None

    def add(self, event: Any) -> None:
        kind = text(event, "type")
        self.begun |= kind.startswith("response.output")
        self.size += len(text(event, "delta").encode(errors="replace"))
        if kind == "response.output_item.done":
            self._output.append(field(event, "item"))
        elif kind in LAST_EVENTS:
            response = table(event, "response")
            self._response = {**response, "output": items(response, "output") or self._output}
            self.ended = True

    def body(self) -> Any:
        return self._response


class Responses(Wire):
    path = "/responses"
    noun = "response of the Responses API"
    optional = ("prompt_cache_breakpoint", "prompt_cache_key", "include", "stream", "service_tier")

    def body(self, request: Request) -> dict[str, Any]:
        spec = self.target.spec
        body = self.defaults(
            request,
            stream=True,
            include=["reasoning.encrypted_content"],
            # Without it the project's own tier applies, which may cost double.
            service_tier="default",
            # Requests that begin alike go to the machine that has their prefix cached.
            prompt_cache_key=sha256(json.dumps(request.messages[:1]))[:32],
        )
        body |= {"store": False, **spec.parameters}
        if effort := body.pop("reasoning_effort", None):
            body["reasoning"] = {"effort": effort, **table(body, "reasoning")}
        body |= {"model": spec.name, "max_output_tokens": request.max_tokens}
        body["input"] = [item for m in request.messages for item in self._items(m, request)]
        if request.tools:
            tools = map(dataclasses.asdict, request.tools)
            body["tools"] = [{"type": "function", **tool, "strict": False} for tool in tools]
        return body

    def _items(self, message: ChatMessage, request: Request) -> Iterator[Any]:
        role, content = message["role"], message.get("content") or ""
        if own := self.own_output(message):
            yield from own
        elif role == "tool":
            call = message["tool_call_id"]
            yield {"type": "function_call_output", "call_id": call, "output": content}
        elif role == "system":
            # The provider marks the end of the request; this marks the part that all goals share.
            mark = self.defaults(request, prompt_cache_breakpoint={"mode": "explicit"})
            yield {"role": role, "content": [{"type": "input_text", "text": content, **mark}]}
        else:
            if content:
                yield {"role": role, "content": content}
            for call in message.get("tool_calls", ()):
                yield {"type": "function_call", "call_id": call["id"], **call["function"]}

    def stream(self, request: Request) -> Stream:
        return _Stream()

    def fault(self, data: Any) -> Fault | None:
        if (status := text(data, "status")) in ("", "completed", "incomplete"):
            return super().fault(data)
        error = field(data, "error") or f"the reply broke off ({status})"
        worked = items(data, "output") or count(data, "usage", "output_tokens")
        return Fault(error, midway=bool(worked))

    def read(self, data: Any, request: Request) -> Completion | None:
        if not isinstance(output := field(data, "output"), list):
            return None
        messages = [items(message, "content") for message in of_type(output, "message")]
        said = ["".join(text(p, "text") for p in of_type(m, "output_text")) for m in messages]
        refusal = "".join(text(p, "refusal") for m in messages for p in of_type(m, "refusal"))
        calls = tuple(
            ToolCall(text(call, "call_id"), text(call, "name"), arguments(call.get("arguments")))
            for call in of_type(output, "function_call")
        )
        reason, usage = text(data, "incomplete_details", "reason"), _usage(field(data, "usage"))
        return Completion(
            text="\n\n".join(said),
            tool_calls=calls,
            echo=self.echo(output, usage.output_tokens if usage else request.max_tokens),
            cut_off=text(data, "status") == "incomplete" and reason != "content_filter",
            filtered=refusal or (reason if reason == "content_filter" else ""),
            model=text(data, "model"),
            tier=text(data, "service_tier"),
            usage=usage or Usage(),
            counted=usage is not None,
            billed_usd=number(data, "usage", "cost"),
        )


def _usage(usage: Any) -> Usage | None:
    sent = count(usage, "input_tokens")
    if not sent or not pick(usage, "output_tokens"):
        return None
    output = max(count(usage, "output_tokens"), count(usage, "total_tokens") - sent)
    read = min(sent, count(usage, "input_tokens_details", "cached_tokens"))
    written = count(usage, "input_tokens_details", "cache_write_tokens")
    return Usage(sent, output, read, min(sent - read, written))
