"""Call an OpenAI-compatible Chat Completions endpoint, allowing for providers' differences."""

import dataclasses
import json
import logging
import re
import threading
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from leanevolve.llm.exchange import ChatMessage, ProviderError, Tool, ToolCall
from leanevolve.llm.keys import Scrubber
from leanevolve.llm.prices import Usage
from leanevolve.llm.refusals import Refusal
from leanevolve.llm.replies import json_object
from leanevolve.llm.routes import (
    MAX_REPLY_BYTES,
    POLL_SECONDS,
    Completion,
    TransientError,
    abridged,
    estimated_usage,
    transcript,
    without_tools,
)
from leanevolve.llm.target import Target, is_local

CONNECT_SECONDS = 10
MAX_COUNT = 10**9
CHECK_ENDPOINT = "Check that the server is up and that --base-url is right, then resume the run."
PATH = "/chat/completions"
# Values of `finish_reason` for a reply that the provider broke off.
BROKEN_OFF = ("error", "aborted", "insufficient_system_resource")
LENGTH_FIELDS = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}

# At a lower level it would log each URL, and a URL may hold a key.
logging.getLogger("httpx2").setLevel(logging.WARNING)


class EndpointRoute:
    def __init__(self, target: Target, scrub: Scrubber) -> None:
        self._target, self._scrub = target, scrub
        self.tools = target.spec.tools
        self._length_field: str = target.spec.length_field
        url, key = urlsplit(target.url), target.key()
        self._headers = {} if key else {"Authorization": openai.omit}
        self._api = openai.OpenAI(
            api_key=key or "none",
            base_url=url._replace(path=url.path.removesuffix(PATH), query="", fragment="").geturl(),
            default_query=dict(parse_qsl(url.query)),
            max_retries=0,
            # The client's deadline comes first; this only ends an abandoned request's thread.
            timeout=httpx2.Timeout(target.spec.timeout_seconds + 5, connect=CONNECT_SECONDS),
            http_client=httpx2.Client(
                follow_redirects=False,
                trust_env=url.scheme == "https" or not is_local(target.url),
                limits=httpx2.Limits(max_connections=None),
            ),
        )

    def send(
        self, messages: Sequence[ChatMessage], tools: Sequence[Tool], check: Callable[[], None]
    ) -> Completion:
        spec, swapped = self._target.spec, False
        while True:
            field = self._length_field
            body: dict[str, Any] = {**spec.parameters, "model": spec.name, field: spec.max_tokens}
            body["messages"] = list(messages) if self.tools else without_tools(messages)
            if offered := bool(tools) and self.tools:
                functions = map(dataclasses.asdict, tools)
                body["tools"] = [{"type": "function", "function": f} for f in functions]
            response = self._post(body, check)
            data = self._decode(response)
            if (refusal := _refusal(response, data)) is None:
                return self._read(data, messages, offered)
            if refusal.is_cut_off_reply:
                return self._read({"choices": [{"finish_reason": "length"}]}, messages, offered)
            if refusal.of_length_field and not swapped:
                self._length_field, swapped = LENGTH_FIELDS[field], True
            elif refusal.of_tools and offered:
                self.tools = False
            else:
                raise refusal.error(self._target)

    def _post(self, body: dict[str, Any], check: Callable[[], None]) -> httpx2.Response:
        """Send from a background thread, so that the caller can give up on a silent server."""
        answer: futures.Future[httpx2.Response] = futures.Future()

        def post() -> None:
            try:
                options: openai.RequestOptions = {"headers": self._headers}
                answer.set_result(
                    self._api.post(PATH, cast_to=httpx2.Response, body=body, options=options)
                )
            except openai.APIStatusError as error:
                answer.set_result(error.response)
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=post, daemon=True).start()
        while not futures.wait([answer], POLL_SECONDS).done:
            check()
        if (error := answer.exception()) is None:
            return answer.result()
        cause = error.__cause__ or error
        reason = abridged(self._scrub(str(cause))) or type(cause).__name__
        failure = TransientError(f"Cannot reach {self._target.label}: {reason}", CHECK_ENDPOINT)
        unsent = httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError
        failure.fatal = isinstance(cause, unsent)
        failure.charged = not failure.fatal
        raise failure

    def _decode(self, response: httpx2.Response) -> Any:
        if len(response.content) > MAX_REPLY_BYTES:
            return f"a reply of more than {MAX_REPLY_BYTES:,} bytes"
        try:
            return self._scrub(json.loads(response.content.decode("utf-8-sig", errors="replace")))
        except ValueError, RecursionError:
            return self._scrub(response.text)

    def _read(self, data: Any, messages: Sequence[ChatMessage], with_tools: bool) -> Completion:
        choices = _field(data, "choices")
        if not isinstance(choices, list):
            raise ProviderError(
                f"The answer of {self._target.label} is no chat completion: {abridged(str(data))}",
                "Check --base-url, which for most servers ends in /v1.",
            )
        choice = _first(choices)
        content = _field(choice, "message", "content")
        if isinstance(content, list):
            content = "".join(_text(p, "text") for p in content if _field(p, "type") == "text")
        text = content if isinstance(content, str) else ""
        message = _field(choice, "message")
        calls = found if isinstance(found := _field(message, "tool_calls"), list) else []
        usage = _usage(_field(data, "usage"))
        reasoning = _pick(message, "reasoning_content", "reasoning_details")
        limit = self._target.spec.max_tokens
        return Completion(
            text=text,
            tool_calls=tuple(self._tool_call(index, call) for index, call in enumerate(calls)),
            echo=reasoning if calls or with_tools else None,
            cut_off=_field(choice, "finish_reason") == "length",
            # A local server may name its model by the path of its weights.
            model=re.sub("^/.*/", "", _text(data, "model")[:200]),
            fingerprint=_text(data, "system_fingerprint")[:200],
            usage=usage or estimated_usage(transcript(messages), text, limit),
            counted=usage is not None,
            billed_usd=_number(data, "usage", "cost"),
        )

    def _tool_call(self, index: int, call: Any) -> ToolCall:
        arguments = _field(call, "function", "arguments")
        if isinstance(arguments, str):
            arguments = self._scrub(json_object(arguments))
        return ToolCall(
            _text(call, "id") or f"call_{index}",
            _text(call, "function", "name"),
            arguments if isinstance(arguments, dict) else {},
            _pick(call, "extra_content"),
        )


def _field(data: Any, *path: str) -> Any:
    for name in path:
        data = data.get(name) if isinstance(data, dict) else None
    return data


def _first(data: Any) -> Any:
    return data[0] if isinstance(data, list) and data else data


def _pick(data: Any, *names: str) -> dict[str, Any] | None:
    return {name: data[name] for name in names if _field(data, name) is not None} or None


def _text(data: Any, *path: str) -> str:
    return value if isinstance(value := _field(data, *path), str) else ""


def _number(data: Any, *path: str) -> float:
    value = _field(data, *path)
    return value if isinstance(value, int | float) and 0 <= value <= MAX_COUNT else 0


def _count(data: Any, *path: str) -> int:
    return int(_number(data, *path))


def _refusal(response: httpx2.Response, data: Any) -> Refusal | None:
    """Gateways report a provider's failure inside a successful response, or inside its choice."""
    data, choice = _first(data), _first(_field(data, "choices"))
    if response.status_code != 200:
        return Refusal(response.status_code, _complaint(data), response.headers)
    reason = _field(choice, "finish_reason")
    midway = reason in BROKEN_OFF or bool(_field(choice, "error"))
    if not midway and (choice or not _field(data, "error")):
        return None
    error = _field(choice, "error") or _field(data, "error") or f"the reply broke off ({reason})"
    code = _count(error, "code")
    return Refusal(code if 400 <= code < 600 else 502, _complaint(error), response.headers, midway)


def _complaint(data: Any) -> str:
    """The provider's error message and error code."""
    error = _field(data, "error") or data
    if message := _text(error, "message"):
        code = _text(error, "code") or _text(error, "type")
        # A gateway's own message says only that the provider behind it failed.
        message = f"{message} {_text(error, 'metadata', 'raw')}".strip()
        return f"{message} ({code})" if code else message
    return str(error)


def _usage(usage: Any) -> Usage | None:
    sent = _count(usage, "prompt_tokens")
    if not sent or not _pick(usage, "completion_tokens", "total_tokens"):
        return None
    # Some providers leave reasoning out of `completion_tokens`, and charge for it all the same.
    output = max(_count(usage, "completion_tokens"), _count(usage, "total_tokens") - sent)
    details = _field(usage, "prompt_tokens_details")
    read = min(sent, _count(details, "cached_tokens") or _count(usage, "prompt_cache_hit_tokens"))
    return Usage(sent, output, read, min(sent - read, _count(details, "cache_write_tokens")))
