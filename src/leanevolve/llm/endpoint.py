"""Call a model's endpoint, and ask again in another form when it refuses part of a request."""

import dataclasses
import re
from collections.abc import Callable, Sequence

from leanevolve.llm.exchange import NATIVE, ChatMessage, ProviderError, Tool, ToolsRefusedError
from leanevolve.llm.keys import Scrubber
from leanevolve.llm.protocols.chat import Chat
from leanevolve.llm.protocols.fields import first
from leanevolve.llm.protocols.messages import Messages
from leanevolve.llm.protocols.responses import Responses
from leanevolve.llm.protocols.wire import Fault, Request, Stream, Wire
from leanevolve.llm.refusals import Refusal, complaint, status_of
from leanevolve.llm.routes import Completion, abridged, estimated_usage, transcript, without_tools
from leanevolve.llm.target import Target
from leanevolve.llm.transport import Answer, Transport

WIRES: dict[str, type[Wire]] = {"chat": Chat, "responses": Responses, "messages": Messages}
LENGTH_FIELDS = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
MAX_NAME = 200


class EndpointRoute:
    def __init__(self, target: Target, scrub: Scrubber) -> None:
        self._target, self._scrub = target, scrub
        self._wire = WIRES[target.protocol](target)
        self._transport = Transport(target, self._wire.path, scrub)
        # What the endpoint has shown that it takes.
        self.tools = target.spec.tools
        self._length_field: str = target.spec.length_field
        self._refused: frozenset[str] = frozenset()
        self._longest = target.max_tokens

    def send(
        self,
        messages: Sequence[ChatMessage],
        tools: Sequence[Tool],
        max_tokens: int,
        check: Callable[[], None],
    ) -> Completion:
        request = Request(
            messages if tools else without_tools(messages),
            tools,
            min(max_tokens, self._longest),
            self._refused,
            self._length_field,
        )
        while True:
            stream = self._wire.stream(request)
            answer = self._transport.post(self._wire.body(request), stream, check)
            if (refusal := self._refusal(answer, stream)) is None:
                return self._read(answer, request)
            if refusal.is_cut_off_reply:
                return Completion(cut_off=True, counted=False)
            # A second request under the same reservation is safe only if the first was free.
            other = self._adapted(request, refusal) if refusal.charge == "nothing" else None
            if other is None:
                raise refusal.error(self._target)
            request = other

    def _refusal(self, answer: Answer, stream: Stream) -> Refusal | None:
        if answer.status != 200:
            return Refusal(answer.status, complaint(first(answer.data)), answer.headers)
        broken = answer.streamed and answer.data is None
        fault = Fault("the reply broke off", True) if broken else self._wire.fault(answer.data)
        if fault is None:
            return None
        return Refusal(
            status_of(fault.error),
            complaint(fault.error),
            answer.headers,
            midway=fault.midway or stream.begun,
            accepted=answer.streamed,
        )

    def _adapted(self, request: Request, refusal: Refusal) -> Request | None:
        """The request without what was refused. Each change can be made only so often."""
        target, replace = self._target, dataclasses.replace
        if refusal.of_reasoning and any(NATIVE in message for message in request.messages):
            plain = [{k: v for k, v in m.items() if k != NATIVE} for m in request.messages]
            return replace(request, messages=plain)
        if refusal.of_length_field and request.length_field == target.spec.length_field:
            self._length_field = LENGTH_FIELDS[request.length_field]
            return replace(request, length_field=self._length_field)
        shorter = [limit for limit in target.limits if limit < request.max_tokens]
        if shorter and refusal.of_limit(request.max_tokens):
            if not refusal.of_context:
                self._longest = shorter[0]
            return replace(request, max_tokens=shorter[0])
        if refusal.of_tools and request.tools:
            self.tools = False
            raise ToolsRefusedError(
                f"{target.label} takes no tools: {abridged(refusal.said)}",
                "Set tools = false under [model], or choose another --protocol.",
            )
        for name in self._wire.optional:
            ours = name not in request.refused and name not in target.spec.parameters
            if ours and refusal.of_field(name):
                self._refused |= {name}
                return replace(request, refused=request.refused | {name})
        return None

    def _read(self, answer: Answer, request: Request) -> Completion:
        if (found := self._wire.read(answer.data, request)) is None:
            raise ProviderError(
                f"The answer of {self._target.label} is no {self._wire.noun}: "
                f"{abridged(str(answer.data))}",
                "Check --protocol and --base-url, which for most servers ends in /v1.",
            )
        estimate = (transcript(request.messages), found.text, request.max_tokens)
        # A provider refuses its own reasoning when no whole reply follows it.
        unfinished = NATIVE in (found.echo or {}) and not found.usable
        changes = {
            # A local server may name its model by the path of its weights.
            "model": re.sub("^/.*/", "", found.model[:MAX_NAME]),
            "fingerprint": found.fingerprint[:MAX_NAME],
            "tier": found.tier[:MAX_NAME],
            "usage": found.usage if found.counted else estimated_usage(*estimate),
            "echo": None if unfinished else found.echo,
            # Arguments that came as JSON text may have spelt a key with escapes.
            "tool_calls": tuple(
                dataclasses.replace(call, arguments=self._scrub(call.arguments))
                for call in found.tool_calls
            ),
        }
        return found.model_copy(update=changes)
