"""A scripted model behind each protocol, as its provider documents it.

These servers stream, refuse a request that the provider would, sign the model's reasoning, keep a
prompt cache, and add up a bill of their own.
"""

import hashlib
import json
from dataclasses import dataclass, replace

from support.model import BYTES_PER_TOKEN, PRICE, Answer, ScriptedModel

# As shares of the price of input.
CACHE_READ, CACHE_WRITE = 0.1, 1.25
PIECE = 16


class BadRequestError(Exception):
    pass


def require(condition, message):
    if not condition:
        raise BadRequestError(message)


def tokens(value):
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return -(-len(text.encode()) // BYTES_PER_TOKEN)


def pieces(text):
    return [text[start : start + PIECE] for start in range(0, len(text), PIECE)]


def signature(text):
    return hashlib.sha256(text.encode()).hexdigest()


@dataclass
class Turn:
    """What the model writes for one request, and what that is billed."""

    reasoning: str
    text: str
    # Triples of an id, a name and arguments as JSON text.
    calls: list
    # "stop", "length" or "filter".
    ending: str
    sent: int
    read: int
    written: int
    tier: str

    @property
    def output(self):
        return tokens(self.reasoning + self.text + "".join(call[2] for call in self.calls))

    @property
    def usd(self):
        fresh = self.sent - self.read - self.written
        prompt = fresh + CACHE_READ * self.read + CACHE_WRITE * self.written
        return (prompt * PRICE[0] + self.output * PRICE[1]) / 1e6 * (1 + (self.tier == "priority"))


class Provider(ScriptedModel):
    def __init__(self, script, name="scripted", project_tier="default"):
        super().__init__(script, name)
        self.project_tier = project_tier
        self.turns = []
        self._cache = set()
        price = f"{PRICE[0]},{PRICE[1]},{PRICE[0] * CACHE_READ}"
        self.settings |= {"protocol": self.protocol, "price": price}
        self.options += ["--protocol", self.protocol, "--price", price]

    @property
    def billed(self):
        return sum(turn.usd for turn in self.turns)

    def respond(self, handler, request, answer):
        try:
            require(request.path == self.path, f"There is nothing at {request.path}.")
            parts, marks, limit = self.parse(request)
        except BadRequestError as error:
            answer = Answer(str(error), status=400)
        if answer.status != 200 and answer.fail_after is None:
            return handler.send_json(answer.status, self.error(answer), answer)
        turn = self._turn(request, answer, parts, marks, limit)
        events = list(self.events(request, turn))
        if answer.fail_after is not None:
            ending = [] if answer.status == 200 else [self.error_event(answer)]
            events = [*events[: answer.fail_after], *ending]
        if answer.fail_after is None or answer.fail_after > 2:
            self.turns.append(turn)
        handler.begin(200, {"Content-Type": "text/event-stream; charset=utf-8"})
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = event if isinstance(event, str) else json.dumps(event)
            handler.wfile.write(f"{name}data: {data}\n\n".encode())
        return None

    def _turn(self, request, answer, parts, marks, limit):
        """`marks` are the lengths of the prefixes of `parts` that are to be cached."""
        ends = range(1, len(parts) + 1)
        prefixes = {end: json.dumps([request.body.get("tools"), parts[:end]]) for end in ends}
        with self.lock:
            read = max((tokens(p) for p in prefixes.values() if p in self._cache), default=0)
            self._cache.update(prefixes[end] for end in marks)
        written = max((tokens(prefixes[end]) - read for end in marks), default=0)
        reasoning = answer.reasoning[: limit * BYTES_PER_TOKEN]
        text = (answer.text or "")[: limit * BYTES_PER_TOKEN - len(reasoning)]
        whole = (reasoning, text) == (answer.reasoning, answer.text or "")
        calls = [
            (f"call_{request.index}_{number}", name, json.dumps(arguments))
            for number, (name, arguments) in enumerate(answer.tool_calls)
        ]
        ending = answer.finish_reason or ("stop" if whole else "length")
        tier = request.body.get("service_tier", "auto").replace("auto", self.project_tier)
        sent = tokens(prefixes[len(parts)])
        return Turn(reasoning, text, calls, ending, sent, read, max(written, 0), tier)

    def error(self, answer):
        error = {"message": answer.text, "type": "invalid_request_error", "param": None}
        return {"error": {**error, "code": None, **answer.fields}}


class ChatProvider(Provider):
    protocol, path = "chat", "/v1/chat/completions"

    def parse(self, request):
        body, called = request.body, set()
        require(body["stream"] and body["stream_options"]["include_usage"], "No counts are sent.")
        for message in body["messages"]:
            known = {"role", "content", "tool_calls", "tool_call_id", "reasoning_content"}
            require(message.keys() <= known, "A message has an unknown field.")
            called |= {call["id"] for call in message.get("tool_calls", ())}
            require(message["role"] != "tool" or message["tool_call_id"] in called, "No such call.")
        return body["messages"], [len(body["messages"])], body["max_tokens"]

    def carried(self, request):
        return [m["reasoning_content"] for m in request.messages if "reasoning_content" in m]

    def events(self, request, turn):
        head = {"id": "c", "object": "chat.completion.chunk", "created": 0}
        head |= {"model": request.body["model"], "service_tier": turn.tier}
        deltas = [{"reasoning_content": piece} for piece in pieces(turn.reasoning)]
        deltas += [{"content": piece} for piece in pieces(turn.text)]
        for index, (key, name, arguments) in enumerate(turn.calls):
            opening = {"id": key, "type": "function", "function": {"name": name, "arguments": ""}}
            parts = [opening, *({"function": {"arguments": piece}} for piece in pieces(arguments))]
            deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]
        yield {**head, "choices": []}
        for delta in [{"role": "assistant"}, *deltas]:
            yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        reason = turn.ending.replace("filter", "content_filter")
        reason = "tool_calls" if turn.calls else reason
        yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
        usage = {
            "prompt_tokens": turn.sent,
            "completion_tokens": turn.output,
            "total_tokens": turn.sent + turn.output,
            "prompt_tokens_details": {
                "cached_tokens": turn.read,
                "cache_write_tokens": turn.written,
            },
        }
        yield {**head, "choices": [], "usage": usage}
        yield "[DONE]"

    def error_event(self, answer):
        return self.error(replace(answer, fields={"type": answer.fields["code"], **answer.fields}))


class ResponsesProvider(Provider):
    protocol, path = "responses", "/v1/responses"

    def parse(self, request):
        body, waiting = request.body, set()
        require(body["stream"] and body["store"] is False, "The response would be stored.")
        require("reasoning_effort" not in body, "Unsupported parameter: 'reasoning_effort'.")
        for item, following in zip(body["input"], [*body["input"][1:], {}], strict=True):
            if item.get("type") == "reasoning":
                signed = signature(item["summary"][0]["text"])
                require(item["encrypted_content"] == signed, "The encrypted content is invalid.")
                require(following.get("id"), "An item lacks its required following item.")
            elif item.get("type") == "function_call":
                waiting.add(item["call_id"])
            elif item.get("type") == "function_call_output":
                require(item["call_id"] in waiting, "No call was found for an output.")
                waiting.remove(item["call_id"])
        require(not waiting, "No output was found for a call.")
        parts = enumerate(body["input"], 1)
        marks = [end for end, item in parts if "prompt_cache_breakpoint" in json.dumps(item)]
        return body["input"], [*marks, len(body["input"])], body["max_output_tokens"]

    def carried(self, request):
        found = [item for item in request.body["input"] if item.get("type") == "reasoning"]
        return [item["summary"][0]["text"] for item in found]

    def _output(self, turn):
        if turn.reasoning:
            summary = [{"type": "summary_text", "text": turn.reasoning}]
            signed = {"encrypted_content": signature(turn.reasoning)}
            yield {"type": "reasoning", "id": "rs_1", "summary": summary, **signed}
        if turn.text:
            content = [{"type": "output_text", "text": turn.text, "annotations": []}]
            message = {"role": "assistant", "status": "completed", "content": content}
            yield {"type": "message", "id": "msg_1", **message}
        for key, name, arguments in turn.calls:
            call = {"call_id": key, "name": name, "arguments": arguments}
            yield {"type": "function_call", "id": f"fc_{key}", **call}

    def _events(self, request, turn):
        response = {"id": "resp_1", "object": "response", "created_at": 0, "output": []}
        response |= {"model": request.body["model"], "service_tier": turn.tier, "error": None}
        response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        yield "created", {"response": {**response, "status": "in_progress"}}
        output = list(self._output(turn))
        for index, item in enumerate(output):
            yield "output_item.added", {"output_index": index, "item": item}
            where = {"output_index": index, "item_id": item["id"], "content_index": 0}
            for piece in pieces(turn.text) if item["type"] == "message" else ():
                yield "output_text.delta", {**where, "delta": piece, "logprobs": []}
            yield "output_item.done", {"output_index": index, "item": item}
        usage = {
            "input_tokens": turn.sent,
            "input_tokens_details": {
                "cached_tokens": turn.read,
                "cache_write_tokens": turn.written,
            },
            "output_tokens": turn.output,
            "output_tokens_details": {"reasoning_tokens": tokens(turn.reasoning)},
            "total_tokens": turn.sent + turn.output,
        }
        reason = {"length": "max_output_tokens", "filter": "content_filter"}.get(turn.ending)
        status = "incomplete" if reason else "completed"
        response |= {"status": status, "incomplete_details": reason and {"reason": reason}}
        yield status, {"response": {**response, "output": output, "usage": usage}}

    def events(self, request, turn):
        for number, (kind, fields) in enumerate(self._events(request, turn)):
            yield {"type": f"response.{kind}", "sequence_number": number, **fields}

    def error_event(self, answer):
        error = {"code": answer.fields["code"], "message": answer.text}
        failed = {"status": "failed", "error": error, "output": [], "usage": None}
        return {"type": "response.failed", "response": failed}


class MessagesProvider(Provider):
    protocol, path = "messages", "/v1/messages"

    def parse(self, request):
        body, waiting = request.body, set()
        require(request.headers.get("anthropic-version"), "anthropic-version is required.")
        require("reasoning_effort" not in body, "reasoning_effort: Extra inputs are not permitted")
        blocks = list(body.get("system", ()))
        for index, message in enumerate(body["messages"]):
            require(message["role"] == ("user", "assistant")[index % 2], "Roles must alternate.")
            require(message["content"], "All messages must have content.")
            results = message["content"][: len(waiting)]
            require({block.get("tool_use_id") for block in results} == waiting, "No result.")
            waiting = {block["id"] for block in message["content"] if block["type"] == "tool_use"}
            blocks += message["content"]
        for block in blocks:
            require(block["type"] != "text" or block["text"].strip(), "Text must not be blank.")
            signed = block["type"] != "thinking" or block["signature"] == signature(
                block["thinking"]
            )
            require(signed, "Invalid `signature` in `thinking` block")
        marks = [end for end, block in enumerate(blocks, 1) if "cache_control" in block]
        require(len(marks) <= 4, "A maximum of 4 blocks with cache_control may be provided.")
        parts = [{k: v for k, v in block.items() if k != "cache_control"} for block in blocks]
        return parts, marks, body["max_tokens"]

    def carried(self, request):
        blocks = [block for message in request.messages for block in message["content"]]
        return [block["thinking"] for block in blocks if block["type"] == "thinking"]

    def _blocks(self, turn):
        if turn.reasoning:
            deltas = [{"type": "thinking_delta", "thinking": p} for p in pieces(turn.reasoning)]
            deltas.append({"type": "signature_delta", "signature": signature(turn.reasoning)})
            yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
        if turn.text:
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(turn.text)]
            yield {"type": "text", "text": ""}, deltas
        for key, name, arguments in turn.calls:
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces(arguments)]
            yield {"type": "tool_use", "id": key, "name": name, "input": {}}, deltas

    def events(self, request, turn):
        usage = {
            "input_tokens": turn.sent - turn.read - turn.written,
            "cache_read_input_tokens": turn.read,
            "cache_creation_input_tokens": turn.written,
            "output_tokens": 1,
        }
        message = {"id": "msg_1", "type": "message", "role": "assistant", "content": []}
        message |= {"model": request.body["model"], "stop_reason": None, "usage": usage}
        yield {"type": "message_start", "message": message}
        for index, (block, deltas) in enumerate(self._blocks(turn)):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield {"type": "ping"}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        reason = {"stop": "end_turn", "length": "max_tokens", "filter": "refusal"}[turn.ending]
        delta = {"stop_reason": "tool_use" if turn.calls else reason, "stop_sequence": None}
        counts = {"input_tokens": None, "output_tokens": turn.output}
        yield {"type": "message_delta", "delta": delta, "usage": counts}
        yield {"type": "message_stop"}

    def error(self, answer):
        error = {"type": "invalid_request_error", "message": answer.text, **answer.fields}
        return {"type": "error", "error": error}

    def error_event(self, answer):
        return self.error(replace(answer, fields={"type": answer.fields["code"]}))


PROVIDERS = (ChatProvider, ResponsesProvider, MessagesProvider)
