import json
import os
import pickle
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel
from support.model import Answer, ScriptedModel, in_turn

from leanevolve.core.errors import ExitClass
from leanevolve.llm.exchange import (
    ContextFullError,
    OutOfTimeError,
    ProviderError,
    Tool,
    ToolsRefusedError,
    tool_result,
    user,
)
from leanevolve.llm.replies import complete_json

CHECK = Tool("check", "Check a proof.", {"type": "object", "properties": {}})
KEY = "canary-0123456789/abcdef"


def test_a_call_leaves_one_event_with_its_exchange(serve, connect):
    server = serve(lambda request: "<think>hm</think>\nby omega")
    session = connect(server)
    reply = session.ask("∀ n, n = n", role="planner", subject="refl")
    assert (reply.text, reply.empty, reply.cut_off) == ("by omega", False, False)
    assert pickle.loads(pickle.dumps(reply)) == reply
    (call,) = session.calls
    assert (call["role"], call["subject"], call["error"]) == ("planner", "refl", "")
    assert (call["returned_model"], call["fingerprint"]) == ("scripted", "fp_scripted")
    assert call["cost_usd"] == call["nominal_usd"] == pytest.approx(server.billed)
    saved = json.loads((session.run.folder / call["file"]).read_text())
    assert saved["request"].strip() == "∀ n, n = n"
    assert saved["reply"].startswith("<think>")
    assert "authorization" not in server.requests[0].headers
    assert session.client.totals("refl") == session.client.totals()
    assert session.client.totals("other").calls == 0


def test_the_cache_is_keyed_by_endpoint_model_request_and_sample(serve, connect):
    server, other = serve(lambda request: f"reply {request.index}"), serve(lambda request: "far")
    first = connect(server)
    assert [first.ask().text, first.ask(sample=1).text, first.ask("Else.").text] == [
        f"reply {n}" for n in range(3)
    ]
    second = connect(server)
    assert second.ask().text == "reply 0"
    assert (second.calls[0]["from_cache"], second.calls[0]["cost_usd"]) == (True, 0)
    assert second.client.totals().nominal_usd == first.calls[0]["cost_usd"]
    assert connect(server, model="another").ask().text == "reply 3"
    assert connect(server, max_tokens=99).ask().text == "reply 4"
    assert connect(other).ask().text == "far"


def test_a_damaged_or_unshared_cache_is_a_miss(serve, connect, configure, workspace):
    server = serve(lambda request: f"reply {request.index}")
    connect(server).ask()
    (entry,) = workspace.glob(".cache/leanevolve/replies/*/*.json")
    entry.write_text('{"text": ')
    assert connect(server).ask().text == "reply 1"
    configure("[model]\ncache = false")
    assert connect(server).ask().text == "reply 2"


def test_equal_calls_made_together_are_paid_once(serve, connect):
    server = serve(lambda request: Answer("rfl", delay=0.2))
    session = connect(server)
    with ThreadPoolExecutor(4) as pool:
        assert {reply.text for reply in pool.map(session.ask, ["Same."] * 4)} == {"rfl"}
    assert len(server.requests) == 1


def test_a_resume_pays_nothing_again_even_without_the_cache(serve, connect, workspace):
    server = serve(lambda request: Answer("rfl", tool_calls=[("check", {"proof": "rfl"})]))
    first = connect(server, max_calls=1)
    reply = first.ask(subject="a")
    first.end()
    shutil.rmtree(workspace / ".cache")
    second = connect(server, resume=first.run.folder, max_calls=1)
    assert second.ask(subject="a").message() == reply.message()
    assert second.client.totals("a") == first.client.totals("a")
    assert len(server.requests) == len(second.calls) == 1


@pytest.mark.parametrize(("status", "exit_code"), [(401, 3), (402, 3), (400, 6), (404, 6)])
def test_a_refusal_stops_every_thread_at_once(serve, connect, status, exit_code):
    server = serve(lambda request: Answer("No.", status=status))
    session = connect(server)
    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(session.ask, sample=n) for n in range(30)]
    errors = [pickle.loads(pickle.dumps(call.exception())) for call in calls]
    assert {(error.exit_class, error.fatal) for error in errors} == {(exit_code, True)}
    assert len(server.requests) <= 3
    assert session.client.failure
    assert session.client.totals().cost_usd == 0


def test_a_refusal_ends_a_call_that_hangs(serve, connect):
    waiting = threading.Event()

    def script(request):
        waiting.set()
        return Answer("No.", status=401) if request.index else Answer(delay=600)

    session = connect(serve(script))
    with ThreadPoolExecutor(1) as pool:
        hanging = pool.submit(session.ask, "Hang.")
        waiting.wait()
        with pytest.raises(ProviderError):
            session.ask()
        assert hanging.exception(60).exit_class == ExitClass.MISSING_TOOL


def test_rate_limits_and_server_errors_are_retried_as_one_call(serve, connect):
    inside = Answer(raw=b'{"error": {"message": "upstream", "code": 503}}')
    server = serve(in_turn(Answer("Slow down.", status=429), inside, "rfl"))
    session = connect(server, max_calls=1)
    assert session.ask().text == "rfl"
    assert len(server.requests) == 3
    assert [call["cost_usd"] for call in session.calls] == [pytest.approx(server.billed)]


def test_retries_have_one_layer_and_three_failed_calls_end_the_run(
    serve, connect, configure, raised
):
    configure("[model]\nretries = 0")
    server = serve(lambda request: Answer("Down.", status=500))
    session = connect(server)
    fatal = [raised(ProviderError, session.ask).fatal for _ in range(5)]
    assert fatal == [False, False, True, True, True]
    assert len(server.requests) == 3
    assert all("500" in call["error"] for call in session.calls)


def test_no_retry_waits_past_the_deadline(serve, connect):
    server = serve(lambda request: Answer("Later.", status=429, headers={"Retry-After": "9000"}))
    with pytest.raises(ProviderError, match="429"):
        connect(server).ask()
    assert len(server.requests) == 1


def test_a_silent_endpoint_meets_the_deadline_and_is_charged_in_full(serve, connect, configure):
    configure("[model]\ntimeout_seconds = 0.3")
    session = connect(serve(lambda request: Answer(delay=600)))
    with pytest.raises(ProviderError, match="No answer"):
        session.ask()
    assert session.client.failure
    assert session.client.totals().cost_usd > 8192 * 2 / 1e6


def test_the_callers_own_time_limit_is_no_provider_failure(serve, connect):
    session = connect(serve(lambda request: Answer("rfl", delay=600 * (request.last == "Slow."))))
    with pytest.raises(OutOfTimeError):
        session.ask("Slow.", seconds=0.2)
    assert session.ask().text == "rfl"


def test_a_dead_endpoint_is_fatal_and_free(connect, configure, raised):
    configure("[model]\nretries = 1")
    with ScriptedModel(lambda request: "") as gone:
        session = connect(gone)
    error = raised(ProviderError, session.ask)
    assert (error.exit_class, error.fatal) == (ExitClass.INFRASTRUCTURE, True)
    assert session.client.totals().cost_usd == 0


def test_a_lost_connection_is_charged_before_it_is_retried(serve, connect):
    server = serve(in_turn(Answer(hang_up=True), "rfl"))
    session = connect(server, max_tokens=1000)
    assert session.ask().cost_usd > server.billed + 1000 * 2 / 1e6


@pytest.mark.parametrize(
    "words",
    [
        "This model's maximum context length is 8192 tokens.",
        "prompt is too long: 210000 tokens > 200000 maximum",
        "request (3000 tokens) exceeds the available context size (2048 tokens)",
    ],
)
def test_a_full_context_ends_only_that_call(serve, connect, words):
    session = connect(serve(in_turn(Answer(words, status=400), "rfl")))
    with pytest.raises(ContextFullError):
        session.ask()
    assert session.ask("Shorter.").text == "rfl"


def test_cut_off_and_empty_replies_are_values(serve, connect):
    session = connect(serve(in_turn("<think>" + "so " * 99, Answer(None))), max_tokens=10)
    cut, empty = session.ask(), session.ask(sample=1)
    assert (cut.cut_off, cut.empty, empty.cut_off, empty.empty) == (True, True, False, True)
    assert empty.message()["content"]


@pytest.mark.parametrize(
    "answer", [Answer("by om", finish_reason="length"), Answer(" "), Answer("<think>hm</think>")]
)
def test_a_useless_reply_serves_a_resume_and_no_other_run(serve, connect, answer):
    server = serve(in_turn(answer, "rfl"))
    first = connect(server)
    useless = first.ask()
    first.end()
    assert connect(server).ask().text == "rfl"
    assert connect(server, resume=first.run.folder).ask().text == useless.text
    assert len(server.requests) == 2


def test_short_waits_for_a_model_that_never_answers_add_up(serve, connect, configure, raised):
    configure("[model]\ntimeout_seconds = 0.9")
    session = connect(serve(lambda request: Answer(delay=600)))
    session.client.supports_tools()  # loads the SDK
    for sample in range(2):
        raised(OutOfTimeError, session.ask, sample=sample, seconds=0.6)
    assert raised(ProviderError, session.ask, sample=2, seconds=0.1).fatal


def test_the_length_field_follows_the_provider(serve, connect):
    words = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    server = serve(lambda r: Answer(words, status=400) if "max_tokens" in r.body else "rfl")
    session = connect(server, max_tokens=50)
    assert session.ask().text == session.ask(sample=1).text == "rfl"
    assert [r.body.get("max_completion_tokens") for r in server.requests] == [None, 50, 50]


def test_tool_calls_go_round_with_mended_arguments(serve, connect):
    server = serve(in_turn(Answer(None, [("check", "{'proof': 'rfl',}"), ("check", "?")]), "Done."))
    client = connect(server).client
    reply = client.complete([user("Go.")], tools=[CHECK])
    assert [call.arguments for call in reply.tool_calls] == [{"proof": "rfl"}, {}]
    results = [tool_result(call, "ok") for call in reply.tool_calls]
    client.complete([user("Go."), reply.message(), *results], tools=[CHECK])
    asked = server.requests[1]
    assert asked.body["tools"][0]["function"]["name"] == "check"
    assert asked.messages[1]["tool_calls"][0]["id"] == asked.messages[2]["tool_call_id"]


def test_reasoning_behind_a_tool_call_is_handed_back(serve, connect):
    call = {"id": "1", "function": {"name": "check", "arguments": "{}"}, "extra_content": {"a": 1}}
    message = {"content": None, "reasoning_content": "hm", "tool_calls": [call]}
    reply = connect(serve(lambda r: Answer(fields={"choices": [{"message": message}]}))).ask()
    assert reply.text == ""
    assert reply.message()["reasoning_content"] == "hm"
    assert reply.message()["tool_calls"][0]["extra_content"] == {"a": 1}


def test_no_prompt_that_describes_tools_is_answered_without_them(serve, connect):
    refusal = Answer("scripted does not support tools", status=400)
    server = serve(lambda request: refusal if "tools" in request.body else "rfl")
    client = connect(server).client
    assert client.supports_tools()
    for _ in range(2):
        with pytest.raises(ToolsRefusedError):
            client.complete([user("Call a tool.")], tools=[CHECK])
    assert not client.supports_tools()
    assert client.complete([user("Go.")]).text == "rfl"
    assert (len(server.requests), client.totals().cost_usd) == (2, pytest.approx(server.billed))


def test_cached_and_hidden_reasoning_tokens_are_priced(serve, connect):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 150}
    usage["prompt_tokens_details"] = {"cached_tokens": 80}
    server = serve(lambda request: Answer("rfl", fields={"usage": usage}))
    assert connect(server, price="10,20,1").ask().cost_usd == pytest.approx(1280 / 1e6)
    listed = connect(server, model="gpt-4o", price=None).ask().cost_usd
    assert listed == pytest.approx((20 * 2.5 + 80 * 1.25 + 50 * 10) / 1e6)


def test_a_reply_without_token_counts_is_charged_its_worst_case(serve, connect):
    session = connect(serve(lambda request: Answer("rfl", fields={"usage": None})))
    assert session.ask().cost_usd > 8192 * 2 / 1e6
    assert session.calls[0]["estimated"]


def test_an_unexpected_model_is_warned_of_once(serve, connect):
    names = ["maker/Scripted-2030-01-02", "scripted-mini", "scripted-mini"]
    session = connect(serve(lambda request: Answer("", fields={"model": names[request.index]})))
    for sample in range(3):
        session.ask(sample=sample)
    assert session.client.warnings == ["scripted was asked for, and scripted-mini answered."]


def test_the_fallback_takes_over_from_a_failed_model(serve, connect, configure):
    configure('[model]\nfallback = "spare"\nparameters = { reasoning_effort = "high" }')
    server = serve(lambda r: "rfl" if r.body["model"] == "spare" else Answer("Gone.", status=404))
    first = connect(server)
    assert first.ask().model == first.ask(sample=1).model == "spare"
    assert [r.body.get("reasoning_effort") for r in server.requests] == ["high", None, None]
    first.end()
    assert connect(server, resume=first.run.folder).ask().from_cache
    assert len(server.requests) == 3


class Plan(BaseModel):
    subgoals: list[str]


@pytest.mark.parametrize(
    ("replies", "calls", "expected"),
    [
        (['Here:\n```json\n{"subgoals": ["a",],}\n```'], 1, Plan(subgoals=["a"])),
        (['{"goals": 1}', '{"subgoals": []}'], 2, Plan(subgoals=[])),
        (["rubbish"], 2, None),
    ],
)
def test_json_gets_at_most_one_repair_call(serve, connect, replies, calls, expected):
    server = serve(in_turn(*replies))
    assert complete_json(connect(server).client, [user("Plan.")], Plan) == expected
    assert len(server.requests) == calls


@pytest.mark.parametrize("place", ["dotenv", "query", "login"])
def test_no_key_is_stored_or_shown_even_when_echoed(
    serve, connect, workspace, capfd, place, raised
):
    server = serve(
        in_turn(
            Answer(f"Yours is {KEY}.", [("check", {"proof": KEY})], fields={"model": KEY}),
            Answer(f"{'x ' * 95}{KEY}{' x' * 200}", status=400),
        )
    )
    escaped = KEY.replace("/", "%2F")
    url = {
        "dotenv": server.url,
        "query": f"{server.url}?api_key={escaped}",
        "login": server.url.replace("//", f"//me:{escaped}@"),
    }[place]
    if place == "dotenv":
        (workspace / ".env").write_bytes(f'\ufeffOPENAI_API_KEY="{KEY}"\r\n'.encode())
    session = connect(server, base_url=url)
    reply = session.ask()
    error = raised(ProviderError, session.ask, sample=1)
    sent = server.requests[0]
    assert {
        "dotenv": sent.headers.get("authorization") == f"Bearer {KEY}",
        "query": sent.path == f"/v1/chat/completions?api_key={escaped}",
        "login": sent.headers.get("authorization", "").startswith("Basic "),
    }[place]
    assert "canary" not in f"{reply}{error!r}{capfd.readouterr()}{os.environ}"
    for file in workspace.rglob("*"):
        assert file.name == ".env" or file.is_dir() or b"canary" not in file.read_bytes(), file


def test_a_redirect_is_not_followed(serve, connect):
    elsewhere = serve(lambda request: "rfl")
    moved = Answer("Moved.", status=307, headers={"Location": f"{elsewhere.url}/chat/completions"})
    with pytest.raises(ProviderError, match="307"):
        connect(serve(lambda request: moved)).ask()
    assert not elsewhere.requests


@pytest.mark.parametrize("raw", [b"<html>Welcome</html>", b"[]", b"\xff", b"[" * 100_000])
def test_an_answer_that_is_no_completion_is_a_provider_failure(serve, connect, raw):
    with pytest.raises(ProviderError, match="no chat completion"):
        connect(serve(lambda request: Answer(raw=raw))).ask()


def test_oddly_shaped_completions_never_crash_the_client(serve, connect):
    names = ["message", "content", "tool_calls", "function", "arguments", "type", "text", "id"]
    leaves = st.sampled_from(
        [None, True, -1, 10**30, float("nan"), "\ud800", "text", '{"a":' * 400]
    )
    values = st.recursive(
        leaves, lambda v: st.lists(v, max_size=2) | st.dictionaries(st.sampled_from(names), v)
    )
    answers = []
    session = connect(serve(lambda request: answers[-1]), price="0,0")

    @settings(max_examples=40, suppress_health_check=list(HealthCheck))
    @given(values, values, values, leaves)
    def survives(choice, content, arguments, count):
        message = {
            "content": content,
            "tool_calls": [choice, {"function": {"arguments": arguments}}],
        }
        usage = {"prompt_tokens": count, "completion_tokens": count}
        body = {"choices": [{"message": message}], "usage": usage, "model": count}
        answers.append(Answer(raw=json.dumps(body).encode()))
        assert len(session.ask(sample=len(answers)).tool_calls) == 2

    survives()
    assert len(session.calls) == len(answers)
