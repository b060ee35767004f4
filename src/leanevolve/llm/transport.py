"""One HTTP request through a provider's SDK. The answer is read as it arrives, within limits."""

import contextlib
import json
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2

from leanevolve.llm.exchange import ProviderError
from leanevolve.llm.hosts import is_local
from leanevolve.llm.keys import Scrubber
from leanevolve.llm.protocols.fields import field
from leanevolve.llm.protocols.wire import Stream
from leanevolve.llm.routes import MAX_REPLY_BYTES, POLL_SECONDS, TransientError, abridged
from leanevolve.llm.target import Target

CONNECT_SECONDS = 10
# A stream wraps every token in an event of its own.
EVENT_BYTES = 1024
CHECK_ENDPOINT = "Check that the server is up and that --base-url is right, then resume the run."
# The SDKs add account ids and custom headers from the environment, whatever the host.
PLAIN_HEADERS = (
    *("host", "connection", "user-agent", "accept", "accept-encoding"),
    *("content-type", "content-length", "authorization", "anthropic-version"),
)

# At a lower level it would log each URL, and a URL may hold a key.
logging.getLogger("httpx2").setLevel(logging.WARNING)


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    # JSON, or else text. From a stream: the whole reply, its error, or `None` if it broke off.
    data: Any
    streamed: bool = False


class _TooLargeError(Exception):
    pass


class _Limited(httpx2.SyncByteStream):
    """A response's body, unpacked, up to a size. The SDK itself would read an error to its end."""

    def __init__(self, response: httpx2.Response, limit: int) -> None:
        self._limit = limit
        self._body = httpx2.Response(
            200, headers=response.headers.copy(), stream=response.stream, request=response.request
        )
        response.headers.pop("content-encoding", None)

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._body.iter_bytes():
            if (size := size + len(chunk)) > self._limit:
                raise _TooLargeError
            yield chunk

    def close(self) -> None:
        self._body.close()


def _is_stream(response: httpx2.Response) -> bool:
    kind = response.headers.get("content-type", "")
    return response.status_code == 200 and kind.lower().startswith("text/event-stream")


def _decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return text


class Transport:
    def __init__(self, target: Target, path: str, scrub: Scrubber) -> None:
        self._target, self._path, self._scrub = target, path, scrub
        url, key = urlsplit(target.url), target.key()
        base = url.path.rstrip("/").removesuffix(path)
        options: dict[str, Any] = {
            "api_key": key or "none",
            "default_query": dict(parse_qsl(url.query)),
            "max_retries": 0,
            # The client's deadline comes first; this only ends an abandoned request's thread.
            "timeout": httpx2.Timeout(target.spec.timeout_seconds + 5, connect=CONNECT_SECONDS),
            "http_client": httpx2.Client(
                follow_redirects=False,
                trust_env=url.scheme == "https" or not is_local(target.url),
                limits=httpx2.Limits(max_connections=None),
                event_hooks={"request": [self._strip_headers], "response": [self._limit]},
            ),
        }
        # Each SDK takes a second to load.
        self._sdk: Any
        if target.protocol == "messages":
            import anthropic

            self._sdk, connect, base = anthropic, anthropic.Anthropic, base.removesuffix("/v1")
            options["open_telemetry"] = False
        else:
            import openai

            self._sdk, connect = openai, openai.OpenAI  # type: ignore[assignment]
        options["base_url"] = url._replace(path=base, query="", fragment="").geturl()
        self._api: Any = connect(**options)
        self._headers = {"Authorization": f"Bearer {key}" if key else self._sdk.omit}

    def _strip_headers(self, request: httpx2.Request) -> None:
        if not self._target.takes_sdk_headers:
            for name in request.headers.keys() - PLAIN_HEADERS:
                del request.headers[name]

    def _limit(self, response: httpx2.Response) -> None:
        tokens = self._target.most_output(self._target.max_tokens) if _is_stream(response) else 0
        response.stream = _Limited(response, MAX_REPLY_BYTES + EVENT_BYTES * tokens)

    def post(self, body: dict[str, Any], stream: Stream, check: Callable[[], None]) -> Answer:
        """Send from a background thread, so that the caller can give up on a silent server."""
        answer: futures.Future[Answer] = futures.Future()
        abandoned = threading.Event()

        def work() -> None:
            try:
                answer.set_result(self._exchange(body, stream, abandoned))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        try:
            while not futures.wait([answer], POLL_SECONDS).done:
                check()
        finally:
            abandoned.set()
        if error := answer.exception():
            raise self._failure(error)
        return answer.result()

    def _exchange(self, body: dict[str, Any], stream: Stream, abandoned: threading.Event) -> Answer:
        try:
            opened = self._api.post(
                self._path,
                body=body,
                options={"headers": self._headers},
                cast_to=object,
                stream=True,
                stream_cls=self._sdk.Stream[object],
            )
            response: httpx2.Response = opened.response
        except self._sdk.APIStatusError as error:
            response = error.response
        # Closing the connection is what makes a provider stop writing.
        with contextlib.closing(response):
            # A server may answer in one piece although it was asked to stream.
            if streamed := _is_stream(response):
                data = self._follow(response, stream, abandoned)
            else:
                data = _decoded(response.read().decode("utf-8-sig", errors="replace"))
        return Answer(response.status_code, response.headers, self._scrub(data), streamed)

    def _follow(self, response: httpx2.Response, stream: Stream, abandoned: threading.Event) -> Any:
        for event in httpx2.EventSource(response, max_event_size=MAX_REPLY_BYTES):
            data = _decoded(event.data)
            if field(data, "error") or field(data, "type") == "error":
                return {"error": field(data, "error") or data}
            stream.add(data)
            if stream.size > MAX_REPLY_BYTES:
                raise _TooLargeError
            if stream.ended or abandoned.is_set():
                break
        return stream.body()

    def _failure(self, error: BaseException) -> ProviderError:
        label, cause = self._target.label, error
        if isinstance(error, self._sdk.APIConnectionError):
            cause = error.__cause__ or error
        if isinstance(cause, _TooLargeError | httpx2.SSEError):
            return ProviderError(
                f"The answer of {label} was cut off at {MAX_REPLY_BYTES:,} bytes.",
                "Check that --base-url names a model's endpoint, or lower --max-tokens.",
            )
        reason = abridged(self._scrub(str(cause))) or type(cause).__name__
        failure = TransientError(f"Cannot reach {label}: {reason}", CHECK_ENDPOINT)
        unsent = httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError
        failure.fatal = isinstance(cause, unsent)
        failure.charge = "nothing" if failure.fatal else "all"
        return failure
