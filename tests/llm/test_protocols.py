"""Each protocol, against a server that follows its provider's wire format and keeps its own bill."""

import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.model import Answer, ScriptedModel, in_turn
from support.providers import ChatProvider, MessagesProvider, ResponsesProvider

from leanevolve.cluster import calls as cluster
from leanevolve.cluster.wire import RemoteCall
from leanevolve.llm import retry
from leanevolve.llm.config import load_models
from leanevolve.llm.exchange import (
    NATIVE,
    AccessError,
    BudgetError,
    ContextFullError,
    FilteredError,
    ProviderError,
    RefusedError,
    Tool,
    ToolsRefusedError,
    system,
    tool_result,
    user,
)
from leanevolve.llm.routes import MAX_REPLY_BYTES, TransientError
from leanevolve.search.goal_search import Tools

TOOLS = [Tool("check", "Check a proof.", {"type": "object", "properties": {}})]
OPENING = [system("Rules. " * 300), user("Prove it.")]
WORKING = Answer("Trying.", [("check", {"proof": "∀ n, by simp"}), ("check", {})], reasoning="Hm.")


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr(retry, "_BACKOFF", lambda state: 0)


def converse(model, turns):
    messages = OPENING
    for _ in range(turns):
        reply = model.complete(messages, tools=TOOLS)
        results = [tool_result(call, "No.") for call in reply.tool_calls]
        messages = [*messages, reply.message(), *results, user("Go on.")]
    return reply, messages


def error(status, text="No.", **fields):
    return Answer(text, status=status, fields=fields)


def test_tools_reasoning_and_the_cache_last_through_a_conversation(provider, connect):
    server = provider(lambda request: WORKING)
    session = connect(server)
    reply, _ = converse(session.client, 4)
    assert reply.text == "Trying."
    assert [(call.name, call.arguments) for call in reply.tool_calls] == WORKING.tool_calls
    assert server.carried(server.requests[-1]) == ["Hm."] * 3
    assert [turn.read for turn in server.turns[1:]] == [turn.sent for turn in server.turns[:-1]]
    assert session.client.totals().cached_tokens == sum(turn.read for turn in server.turns)
    assert session.run.spending()["spend_usd"] == pytest.approx(server.billed)
    assert not session.client.warnings


@pytest.mark.parametrize("kind", [ResponsesProvider, MessagesProvider])
def test_goals_share_the_cached_system_prompt(stack, connect, kind):
    server = stack.enter_context(kind(lambda request: "rfl"))
    client = connect(server).client
    for goal in "ab":
        client.complete([OPENING[0], user(goal)])
    assert server.turns[1].read > 500


def test_a_resume_repeats_a_conversation_for_nothing_and_goes_on(provider, connect):
    server = provider(lambda request: WORKING)
    first = connect(server)
    converse(first.client, 2)
    first.end()
    converse(connect(server, resume=first.run.folder).client, 3)
    assert len(server.requests) == 3
    assert server.carried(server.requests[-1]) == ["Hm."] * 2


def test_a_conversation_moves_to_a_fallback_of_any_protocol(provider, stack, connect, configure):
    for kind in (ChatProvider, ResponsesProvider, MessagesProvider):
        spare = stack.enter_context(kind(lambda request: WORKING))
        place = f'base_url = "{spare.url}"\nprotocol = "{spare.protocol}"'
        configure(f"[model.fallback]\n{place}")
        converse(connect(provider(in_turn(WORKING, error(404)))).client, 2)
        assert len(spare.requests) == len(spare.turns) == 1
        assert spare.protocol == "chat" or not spare.carried(spare.requests[0])


def test_a_cluster_worker_gets_the_same_replies_and_errors(provider, connect, configure, raised):
    configure("[model]\nretries = 0")
    server = provider(in_turn(WORKING, WORKING, error(500), error(400, "Tools are unsupported.")))
    tools = Tools(model=connect(server).client)

    def send(name, arguments):
        sent = RemoteCall(ticket="", number=0, name=name, arguments=arguments).model_dump_json()
        return cluster.serve(tools, "goal", RemoteCall.model_validate_json(sent))

    remote = cluster.RemoteModel(send)
    _, messages = converse(remote, 2)
    assert server.carried(server.requests[-1]) == ["Hm."]
    assert not raised(ProviderError, remote.complete, messages, tools=TOOLS).fatal
    raised(ToolsRefusedError, remote.complete, messages, tools=TOOLS)


@pytest.mark.parametrize("kind", [ResponsesProvider, MessagesProvider])
def test_reasoning_that_the_provider_cannot_read_is_left_out(stack, connect, kind):
    server = stack.enter_context(kind(lambda request: WORKING))
    client = connect(server).client
    _, messages = converse(client, 1)
    messages[2][NATIVE] = json.loads(json.dumps(messages[2][NATIVE]).replace("Hm.", "Changed."))
    assert client.complete(messages, tools=TOOLS).tool_calls
    assert [len(server.carried(request)) for request in server.requests] == [0, 1, 0]


def test_reasoning_that_fills_the_limit_is_paid_for_and_not_sent_back(provider, connect):
    server = provider(in_turn(Answer("rfl", reasoning="so " * 999), "rfl"))
    client = connect(server, max_tokens=100).client
    cut = client.complete(OPENING)
    assert (cut.cut_off, cut.empty, cut.output_tokens) == (True, True, 100)
    assert client.complete([*OPENING, cut.message(), user("Shorter.")]).text == "rfl"
    assert (len(server.requests), client.totals().cost_usd) == (2, pytest.approx(server.billed))


def test_the_effort_setting_has_one_name(provider, connect, configure):
    configure('[model]\nparameters = { reasoning_effort = "high" }')
    server = provider(lambda request: "rfl")
    connect(server).ask()
    name, value = {
        "chat": ("reasoning_effort", "high"),
        "responses": ("reasoning", {"effort": "high"}),
        "messages": ("output_config", {"effort": "high"}),
    }[server.protocol]
    assert server.requests[0].body[name] == value


FAULTS = [
    (error(401, type="authentication_error"), AccessError, 3, "API_KEY"),
    (error(403, type="permission_error"), AccessError, 3, "API_KEY"),
    (error(402, type="billing_error"), AccessError, 3, "Add credit"),
    (error(429, code="insufficient_quota"), AccessError, 3, "Add credit"),
    (error(429, details={"error_code": "enforced_spend_limit_reached"}), AccessError, 3, "limit"),
    (error(400, "You have reached your specified API usage limits."), AccessError, 3, "limit"),
    (error(404, type="not_found_error"), RefusedError, 6, "--model"),
    (error(400, "temperature: out of range"), RefusedError, 6, "parameters"),
    (error(400, code="invalid_prompt"), FilteredError, 6, "Reword"),
    (error(400, code="context_length_exceeded"), ContextFullError, 5, "larger model"),
    (error(400, "prompt is too long: 9 tokens > 8 maximum"), ContextFullError, 5, "larger model"),
    (error(413, type="request_too_large"), ContextFullError, 5, "larger model"),
    (error(429, type="rate_limit_error"), TransientError, 6, "Wait"),
    (error(500, type="api_error"), TransientError, 6, "Wait"),
    (error(529, type="overloaded_error"), TransientError, 6, "Wait"),
]


def test_each_refusal_has_its_class_and_advice_and_is_free(provider, connect, configure, raised):
    configure("[model]\nretries = 1")
    server = provider(lambda request: answer)
    for answer, kind, code, advice in FAULTS:
        session, before = connect(server), len(server.requests)
        fault = raised(kind, session.ask)
        assert (fault.exit_class, advice in fault.recovery) == (code, True), answer
        assert len(server.requests) - before == 1 + (kind is TransientError)
        assert bool(session.client.failure) == issubclass(kind, RefusedError)
        assert session.client.totals().cost_usd == 0


@pytest.mark.parametrize(
    ("code", "after", "share"),
    [("rate_limit_error", 1, 0), ("overloaded_error", 1, 0.1), ("server_error", 4, 1), ("", 4, 1)],
)
def test_a_stream_that_fails_is_charged_and_asked_again(provider, connect, code, after, share):
    failing = Answer("by om" * 20, status=500 if code else 200, fields={"code": code})
    failing.fail_after = after
    server = provider(in_turn(failing, "rfl"))
    reply = connect(server, max_tokens=10_000).ask()
    assert reply.text == "rfl"
    assert reply.cost_usd >= server.billed - 1e-9
    assert reply.cost_usd / (10_000 * 2 / 1e6) == pytest.approx(share, abs=0.1)


def test_a_full_context_inside_a_stream_is_free(provider, connect):
    full = error(400, code="context_length_exceeded")
    full.fail_after = 1
    session = connect(provider(lambda request: full))
    with pytest.raises(ContextFullError):
        session.ask()
    assert session.client.totals().cost_usd == 0


def test_a_context_that_fills_during_the_reply_is_charged(provider, connect):
    full = Answer("by om" * 20, status=400, fields={"code": "context_length_exceeded"})
    full.fail_after = 4
    server = provider(lambda request: full)
    session = connect(server)
    with pytest.raises(ContextFullError):
        session.ask()
    assert session.client.totals().cost_usd >= server.billed > 0


def test_a_filtered_reply_is_paid_for_and_fails_only_its_call(provider, connect, raised):
    filtered = Answer("I", finish_reason="filter")
    server = provider(in_turn(*[filtered] * 4, "rfl"))
    session = connect(server)
    assert not any(raised(FilteredError, session.ask).fatal for _ in range(4))
    assert session.ask().text == "rfl"
    assert session.client.totals().cost_usd == pytest.approx(server.billed)


def test_the_cap_holds_where_the_project_defaults_to_priority(provider, connect):
    server = provider(lambda request: Answer("word " * 999), name="gpt-9", project_tier="priority")
    if server.protocol == "messages":
        server.project_tier = "default"
    session = connect(server, max_usd=0.05, max_tokens=1000)
    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(session.ask, f"{n} " * 300) for n in range(30)]
    assert {type(call.exception()) for call in calls} == {type(None), BudgetError}
    assert {turn.tier for turn in server.turns} == {"default"}
    assert 0.04 < server.billed <= 0.05
    assert session.client.totals().cost_usd == pytest.approx(server.billed)


def test_a_tier_that_the_project_chooses_is_reserved_and_counted(stack, connect, configure):
    configure('[model]\nparameters = { service_tier = "auto" }')
    server = stack.enter_context(ResponsesProvider(lambda r: "a" * 4000, project_tier="priority"))
    session = connect(server, max_usd=0.011, max_tokens=1000)
    with pytest.raises(BudgetError):
        for sample in range(9):
            session.ask(sample=sample)
    assert session.client.totals().cost_usd == pytest.approx(server.billed)
    assert 0 < server.billed <= 0.011


def test_a_listed_price_follows_the_tier_that_answered(serve, connect):
    usage = {"prompt_tokens": 1000, "completion_tokens": 1000}
    answer = Answer("rfl", fields={"usage": usage, "service_tier": "priority"})
    session = connect(serve(lambda request: answer), model="gpt-4o", price=None)
    assert session.ask().cost_usd == pytest.approx((4.25 + 17) / 1000)
    assert '"priority"' in session.client.warnings[0]


def test_a_default_that_the_model_refuses_is_dropped_for_the_run(provider, connect):
    def script(request):
        body = json.dumps(request.body)
        for name in ("thinking", "prompt_cache_breakpoint", "service_tier"):
            if f'"{name}"' in body:
                return error(400, f"{name} is not supported on this model")
        if "32768" in body:
            return error(400, "max_tokens: 32768 > 16384, which is the maximum allowed")
        return "rfl"

    server = provider(script, name="gpt-9")
    client = connect(server).client
    assert client.complete(OPENING).text == "rfl"
    asked = len(server.requests)
    assert client.complete(OPENING, sample=1).text == "rfl"
    assert len(server.requests) == asked + 1 > 2


def test_the_default_limit_shrinks_to_fit_a_small_cap(serve, connect):
    server = serve(lambda request: "rfl")
    for cap in (5, 0.05, 0.02):
        connect(server, max_usd=cap).ask(str(cap))
    assert [request.body["max_tokens"] for request in server.requests] == [32768, 16384, 8192]


class Endless(ScriptedModel):
    """Writes the answer's `raw` bytes until the client hangs up."""

    def __init__(self, answer):
        super().__init__(lambda request: answer)
        self.sent, self.left = 0, threading.Event()

    def respond(self, handler, request, answer):
        handler.begin(answer.status, answer.headers)
        try:
            while not self.closing.wait(0.001):
                self.sent += handler.wfile.write(answer.raw)
        finally:
            self.left.set()


def event(**delta):
    return f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n".encode()


STREAM = {"Content-Type": "text/event-stream"}


@pytest.mark.parametrize(
    "answer",
    [
        Answer(raw=b" " * 2**19),
        Answer(raw=b" " * 2**19, status=500),
        Answer(raw=gzip.compress(b" " * 2**22), headers={"Content-Encoding": "gzip"}),
        Answer(raw=b"data: " + b"x" * 2**19, headers=STREAM),
        Answer(raw=event(content="x" * 2**19), headers=STREAM),
    ],
)
def test_an_endless_answer_is_cut_off_as_it_arrives(stack, connect, answer):
    server = stack.enter_context(Endless(answer))
    with pytest.raises(ProviderError, match="cut off"):
        connect(server, max_tokens=10**7, price="0,0").ask()
    assert server.left.wait(30)
    assert server.sent < 4 * MAX_REPLY_BYTES


def test_reasoning_that_runs_past_the_limit_is_stopped(stack, connect):
    server = stack.enter_context(
        Endless(Answer(raw=event(reasoning_content="so, "), headers=STREAM))
    )
    reply = connect(server, max_tokens=200).ask()
    assert server.left.wait(30)
    assert reply.cut_off
    assert reply.cost_usd > 200 * 2 / 1e6


@pytest.mark.parametrize(
    ("name", "setting", "calls"), [("grok-9", "", 0), ("a", "reasoning_tokens = 20000", 2)]
)
def test_hidden_reasoning_beyond_the_limit_is_reserved(
    serve, connect, configure, name, setting, calls
):
    configure(f"[model]\n{setting}")
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 20_010}
    server = serve(lambda request: Answer("rfl", fields={"usage": usage}), name=name)
    session = connect(server, max_usd=0.1, max_tokens=100)
    with pytest.raises(BudgetError):
        for sample in range(9):
            session.ask(sample=sample)
    assert len(server.requests) == calls


def test_a_provider_that_is_caught_past_the_limit_gets_no_second_chance(serve, connect):
    usage = {"prompt_tokens": 9, "completion_tokens": 5000}
    server = serve(lambda request: Answer("rfl", fields={"usage": usage}))
    session = connect(server, max_usd=0.1, max_tokens=99)
    session.ask()
    with pytest.raises(BudgetError):
        session.ask(sample=1)
    assert "reasoning_tokens" in session.client.warnings[0]
    session.end()
    resumed = connect(server, resume=session.run.folder, max_usd=0.1, max_tokens=99)
    resumed.ask()
    with pytest.raises(BudgetError):
        resumed.ask(sample=1)


@pytest.mark.parametrize(
    ("options", "settings", "protocol", "endpoint"),
    [
        ({"model": "gpt-5.5"}, "", "responses", "https://api.openai.com/v1"),
        ({"model": "gpt-4o"}, "", "chat", "https://api.openai.com/v1"),
        ({"model": "o3"}, "parameters = { seed = 1 }", "chat", "https://api.openai.com/v1"),
        ({"model": "o3", "protocol": "chat"}, "", "chat", "https://api.openai.com/v1"),
        ({"model": "claude-opus-5"}, "", "messages", "https://api.anthropic.com/v1"),
        ({"model": "claude-opus-5", "base_url": "https://a.test"}, "", "chat", "https://a.test"),
        ({"model": "gpt-5.5", "base_url": "https://a.test"}, "", "chat", "https://a.test"),
        (
            {"model": "o3"},
            'name = "claude-opus-5"\nprotocol = "messages"',
            "responses",
            "https://api.openai.com/v1",
        ),
    ],
)
def test_the_protocol_follows_the_name_at_its_makers_endpoint(
    configure, options, settings, protocol, endpoint
):
    configure(f"[model]\n{settings}")
    described = load_models(options).describe()
    assert (described["protocol"], described["endpoint"]) == (protocol, endpoint)
