"""The route through an OpenAI-compatible Chat Completions endpoint, and what providers vary in."""

import contextlib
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

from leanevolve.llm.exchange import (
    AccessError,
    ContextFullError,
    Message,
    ProviderError,
    RefusedError,
    Tool,
    ToolCall,
)
from leanevolve.llm.keys import Scrubber
from leanevolve.llm.prices import Usage
from leanevolve.llm.replies import json_object
from leanevolve.llm.routes import (
    MAX_REPLY_BYTES,
    POLL_SECONDS,
    Completion,
    TransientError,
    estimated_usage,
    excerpt,
    transcript,
    without_tools,
)
from leanevolve.llm.target import Target, is_local

CONNECT_SECONDS = 10
MAX_COUNT = 10**9
CHECK_ENDPOINT = "Check that the server is up and that --base-url is right, then resume the run."
# Providers share no error codes for these, so their words are all there is to go by.
CONTEXT_FULL = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|too many (input )?tokens"
    r"|maximum (prompt|model) length|input token count|reduce the length",
    re.IGNORECASE,
)
NO_TOOLS = re.compile(r"\btools?\b|tool[ _-](choice|use|call)|function[ _]call", re.IGNORECASE)
UNSUPPORTED = re.compile(
    r"support|unknown|unrecognized|not (permitted|allowed|enabled)|requires", re.IGNORECASE
)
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
            base_url=url._replace(query="", fragment="").geturl(),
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
        self, messages: Sequence[Message], tools: Sequence[Tool], check: Callable[[], None]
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
            status, data = self._decode(response)
            if status == 200:
                return self._read(data, messages)
            said = _complaint(data)
            unsupported = status not in (401, 403, 429) and UNSUPPORTED.search(said)
            # Only when the provider names the newer field: a server that ignores it has no limit.
            if unsupported and "max_completion_tokens" in said and not swapped:
                self._length_field, swapped = LENGTH_FIELDS[field], True
            elif unsupported and offered and NO_TOOLS.search(said):
                self.tools = False
            else:
                raise self._refusal(status, said, response.headers.get("retry-after", ""))

    def _post(self, body: dict[str, Any], check: Callable[[], None]) -> httpx2.Response:
        """Send from a thread that nothing waits for, so that a silent server holds nobody."""
        answer: futures.Future[httpx2.Response] = futures.Future()

        def post() -> None:
            try:
                options: openai.RequestOptions = {"headers": self._headers}
                answer.set_result(
                    self._api.post(
                        "/chat/completions", cast_to=httpx2.Response, body=body, options=options
                    )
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
        reason = excerpt(self._scrub(str(cause))) or type(cause).__name__
        failure = TransientError(f"Cannot reach {self._target.label}: {reason}", CHECK_ENDPOINT)
        unsent = httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError
        failure.fatal = isinstance(cause, unsent)
        failure.charged = not failure.fatal
        raise failure

    def _decode(self, response: httpx2.Response) -> tuple[int, Any]:
        if len(response.content) > MAX_REPLY_BYTES:
            return response.status_code, f"a reply of more than {MAX_REPLY_BYTES:,} bytes"
        try:
            data = self._scrub(json.loads(response.content.decode("utf-8-sig", errors="replace")))
        except (ValueError, RecursionError):
            return response.status_code, self._scrub(response.text)
        # Gateways report a provider's failure inside a successful response.
        error = _field(data, "error")
        if response.status_code == 200 and error and not _field(data, "choices"):
            code = _count(error, "code")
            return code if 400 <= code < 600 else 502, data
        return response.status_code, data

    def _refusal(self, status: int, said: str, retry_after: str) -> Exception:
        label, key = self._target.label, self._target.spec.api_key_env or "api_key_env"
        message = f"The provider of {label} answered HTTP {status}: {excerpt(said)}"
        if status in (401, 403):
            # A 401 often quotes part of the key, which no scrubbing would recognise.
            refused = f"The provider of {label} refused the key (HTTP 401)."
            return AccessError(
                refused if status == 401 else message,
                f"Set {key} to a key for this model, in the environment or in .env.",
            )
        if status == 402 or "insufficient_quota" in said:
            return AccessError(message, "Add credit with the provider, then resume the run.")
        if status == 413 or (status != 429 and CONTEXT_FULL.search(said)):
            return ContextFullError(message, "Lower --max-tokens, or use a larger model.")
        if status in (408, 409, 429) or status >= 500:
            failure = TransientError(message, "Wait for the provider, then resume the run.")
            with contextlib.suppress(ValueError):
                failure.retry_after = max(0.0, float(retry_after))
            return failure
        return RefusedError(message, "Correct --model, --base-url, --max-tokens or the parameters.")

    def _read(self, data: Any, messages: Sequence[Message]) -> Completion:
        choices = _field(data, "choices")
        if not isinstance(choices, list):
            raise ProviderError(
                f"The answer of {self._target.label} is no chat completion: {excerpt(str(data))}",
                "Check --base-url, which for most servers ends in /v1.",
            )
        choice = choices[0] if choices else None
        content = _field(choice, "message", "content")
        if isinstance(content, list):
            content = "".join(_text(p, "text") for p in content if _field(p, "type") == "text")
        text = content if isinstance(content, str) else ""
        message = _field(choice, "message")
        calls = found if isinstance(found := _field(message, "tool_calls"), list) else []
        usage = _usage(_field(data, "usage"))
        limit = self._target.spec.max_tokens
        return Completion(
            text=text,
            tool_calls=tuple(self._tool_call(index, call) for index, call in enumerate(calls)),
            echo=_pick(message, "reasoning_content", "reasoning_details") if calls else None,
            cut_off=_field(choice, "finish_reason") == "length",
            # A local server may name its model by the path of its weights.
            model=re.sub("^/.*/", "", _text(data, "model")[:200]),
            fingerprint=_text(data, "system_fingerprint")[:200],
            usage=usage or estimated_usage(transcript(messages), text, limit),
            counted=usage is not None,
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


def _pick(data: Any, *names: str) -> dict[str, Any] | None:
    return {name: data[name] for name in names if _field(data, name)} or None


def _text(data: Any, *path: str) -> str:
    return value if isinstance(value := _field(data, *path), str) else ""


def _count(data: Any, *path: str) -> int:
    value = _field(data, *path)
    return int(value) if isinstance(value, int | float) and 0 <= value <= MAX_COUNT else 0


def _complaint(data: Any) -> str:
    """The provider's own words, and its name for the error."""
    error = _field(data, "error") or data
    if message := _text(error, "message"):
        code = _text(error, "code") or _text(error, "type")
        return f"{message} ({code})" if code else message
    return str(error)


def _usage(usage: Any) -> Usage | None:
    if not (sent := _count(usage, "prompt_tokens")):
        return None
    # Some providers leave reasoning out of `completion_tokens`, and charge for it all the same.
    output = max(_count(usage, "completion_tokens"), _count(usage, "total_tokens") - sent)
    details = _field(usage, "prompt_tokens_details")
    read = min(sent, _count(details, "cached_tokens") or _count(usage, "prompt_cache_hit_tokens"))
    return Usage(sent, output, read, min(sent - read, _count(details, "cache_write_tokens")))
