"""A scripted model behind a real Chat Completions server on the loopback interface.

with ScriptedModel(lambda request: "```lean\\nby omega\\n```") as model:
    cli("prove", *model.options)
    assert len(model.requests) == 1
"""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BYTES_PER_TOKEN = 4
# Dollars per million tokens, in and out.
PRICE = (1.0, 2.0)


@dataclass
class Answer:
    # With a status other than 200, the message of the error.
    text: str | None = ""
    # Pairs of a tool's name and its arguments, as a dict or as raw text.
    tool_calls: list = field(default_factory=list)
    status: int = 200
    delay: float = 0
    finish_reason: str | None = None
    # Fields that replace those of the response, such as `usage` or `model`.
    fields: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)
    # The whole body of the response, in place of JSON.
    raw: bytes | None = None
    # Close the connection without a word.
    hang_up: bool = False
    # For the servers of `support.providers`: what the model thinks first, and the `status` and
    # `fields` of an error that is sent as an event, after this many others.
    reasoning: str = ""
    fail_after: int | None = None


@dataclass
class Request:
    index: int
    path: str
    # By lower-case name.
    headers: dict
    body: dict
    # What the server reported for this request, once it has answered.
    usage: dict | None = None

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def text(self):
        return "\n".join(message.get("content") or "" for message in self.messages)

    @property
    def last(self):
        return self.messages[-1]["content"]


def _tokens(text):
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


def _completion(request, answer):
    limit = request.body.get("max_tokens") or request.body["max_completion_tokens"]
    text, reason = answer.text, "tool_calls" if answer.tool_calls else "stop"
    if _tokens(text or "") > limit:
        text, reason = text.encode()[: limit * BYTES_PER_TOKEN].decode(errors="ignore"), "length"
    message = {"role": "assistant", "content": text}
    for number, (name, arguments) in enumerate(answer.tool_calls):
        given = arguments if isinstance(arguments, str) else json.dumps(arguments)
        function = {"name": name, "arguments": given}
        call = {"id": f"call_{request.index}_{number}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
    sent = _tokens(request.text) + 4 * len(request.messages)
    written = min(limit, _tokens((text or "") + "".join(map(str, answer.tool_calls))))
    return {
        "id": f"chatcmpl-{request.index}",
        "object": "chat.completion",
        "created": 0,
        "model": request.body["model"],
        "system_fingerprint": "fp_scripted",
        "choices": [
            {"index": 0, "message": message, "finish_reason": answer.finish_reason or reason}
        ],
        "usage": {
            "prompt_tokens": sent,
            "completion_tokens": written,
            "total_tokens": sent + written,
        },
        **answer.fields,
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        with model.lock:
            request = Request(len(model.requests), self.path, headers, body)
            model.requests.append(request)
        try:
            answer = model.script(request)
        except Exception as error:
            model.errors.append(error)
            answer = Answer(f"The script failed: {error!r}", status=400)
        answer = answer if isinstance(answer, Answer) else Answer(answer)
        if model.closing.wait(answer.delay) or answer.hang_up:
            return
        with contextlib.suppress(ConnectionError):
            model.respond(self, request, answer)

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send_json(self, status, response, answer):
        content = json.dumps(response).encode() if answer.raw is None else answer.raw
        headers = {"Content-Type": "application/json", "Content-Length": str(len(content))}
        self.begin(status, headers | answer.headers)
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class ScriptedModel:
    """`script` takes a `Request` and returns the reply's text or an `Answer`."""

    def __init__(self, script, name="scripted"):
        self.script = script
        self.requests = []
        self.errors = []
        self.lock = threading.Lock()
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        price = f"{PRICE[0]},{PRICE[1]}"
        # For `load_models`, and for the command line.
        self.settings = {"model": name, "base_url": self.url, "price": price}
        self.options = ["--model", name, "--base-url", self.url, "--price", price, "--yes"]

    def respond(self, handler, request, answer):
        """In one piece, as a server does that ignores `stream`."""
        if answer.status == 200:
            response = _completion(request, answer)
            request.usage = response["usage"] if answer.raw is None else None
        else:
            response = {"error": {"message": answer.text, **answer.fields}}
        handler.send_json(answer.status, response, answer)

    @property
    def billed(self):
        """The dollars that a provider would charge for what was answered."""
        used = [request.usage for request in self.requests if request.usage]
        costs = (u["prompt_tokens"] * PRICE[0] + u["completion_tokens"] * PRICE[1] for u in used)
        return sum(costs) / 1e6

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, kind, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        if self.errors and kind is None:
            raise self.errors[0]


def in_turn(*replies):
    """A script that gives these replies in order, and then the last one for ever."""
    return lambda request: replies[min(request.index, len(replies) - 1)]
