"""The shapes in which real providers answer, and the least that a home-made server may send."""

import email.utils
import json
import time

import pytest
from support.model import Answer

from leanevolve.core.errors import UsageError
from leanevolve.llm.exchange import AccessError, ContextFullError, ProviderError, Tool, user
from leanevolve.llm.refusals import Refusal

WORST_OUTPUT = 8192 * 2 / 1e6


def once(answer):
    return lambda request: "rfl" if request.index else answer


def raw(body, status=200):
    return Answer(raw=json.dumps(body).encode(), status=status)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (raw([{"error": {"code": 400, "message": "API key not valid."}}], 400), "the key"),
        (raw({"error": "Incorrect API key provided: ab***yz."}, 400), "the key"),
        (Answer("Your credit balance is too low to access the API.", status=400), "credit"),
        (Answer("No.", status=429, fields={"code": "insufficient_quota"}), "quota"),
    ],
)
def test_a_missing_key_or_credit_is_known_under_any_status(serve, connect, raised, answer, cause):
    error = raised(AccessError, connect(serve(once(answer))).ask)
    assert cause in error.message
    assert "***" not in error.message


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (Answer("Request too large for m on tokens per min (TPM)", status=429), ContextFullError),
        (
            Answer(
                "Provider error", status=400, fields={"metadata": {"raw": "prompt is too long"}}
            ),
            ContextFullError,
        ),
        (Answer("Invalid prompt: your prompt was flagged.", status=400), ProviderError),
        (Answer("m requires moderation. Your input was flagged.", status=403), ProviderError),
    ],
)
def test_what_is_wrong_with_one_prompt_ends_only_that_call(serve, connect, raised, answer, kind):
    session = connect(serve(once(answer)), max_tokens=8192)
    raised(kind, session.ask)
    assert session.client.totals().cost_usd == 0
    assert session.ask("Another.").text == "rfl"


def test_reasoning_that_fills_the_limit_is_a_paid_cut_off_reply(serve, connect):
    words = "Could not finish the message because max_tokens or model output limit was reached."
    reply = connect(serve(once(Answer(words, status=400)))).ask()
    assert (reply.cut_off, reply.empty) == (True, True)
    assert reply.cost_usd > WORST_OUTPUT


@pytest.mark.parametrize(
    "answer",
    [
        Answer("by om", finish_reason="insufficient_system_resource"),
        raw({"choices": [{"message": {"content": ""}, "error": {"code": 502, "message": "x"}}]}),
        Answer("Gateway timeout", status=504),
    ],
)
def test_a_reply_that_breaks_off_is_charged_and_asked_again(serve, connect, answer):
    reply = connect(serve(once(answer))).ask()
    assert reply.text == "rfl"
    assert reply.cost_usd > WORST_OUTPUT


def test_a_limit_that_is_too_large_is_not_taken_for_the_wrong_field(serve, connect, configure):
    configure('[model]\nlength_field = "max_completion_tokens"')
    words = "max_completion_tokens is too large: 8192. This model supports at most 4096."
    with pytest.raises(ProviderError, match="at most 4096"):
        connect(serve(once(Answer(words, status=400))), max_tokens=8192).ask()


def test_every_way_to_name_a_wait_is_read(serve, connect):
    target = connect(serve(once(""))).client.models.targets[0]
    date = email.utils.formatdate(time.time() + 3600, usegmt=True)
    for said, headers, seconds in [
        ("", {"retry-after": "7"}, 7),
        ("", {"retry-after-ms": "1500", "retry-after": "2"}, 1.5),
        ("", {"retry-after": date}, 3600),
        ("Quota exceeded. Please retry in 37.5s.", {}, 37.5),
        ("", {"retry-after": "soon"}, 0),
    ]:
        error = Refusal(429, said, headers).error(target)
        assert error.retry_after == pytest.approx(seconds, rel=0.1)


@pytest.mark.parametrize("reasoning", ["", "hm"])
def test_with_tools_all_reasoning_is_handed_back(serve, connect, reasoning):
    message = {"content": "Done.", "reasoning_content": reasoning}
    client = connect(serve(lambda request: raw({"choices": [{"message": message}]}))).client
    with_tools = client.complete([user("Go.")], tools=[Tool("check", "", {"type": "object"})])
    assert with_tools.message()["reasoning_content"] == reasoning
    assert "reasoning_content" not in client.complete([user("Go.")]).message()


def test_a_turn_of_tool_calls_alone_has_no_empty_text(serve, connect):
    reply = connect(serve(once(Answer("\n", [("check", {})])))).ask()
    assert reply.message()["content"] is None


@pytest.mark.parametrize("usage", [{}, {"usage": {}}, {"usage": {"prompt_tokens": 9}}])
def test_the_barest_server_works_and_is_never_undercharged(serve, connect, usage):
    server = serve(once(raw({"choices": [{"message": {"content": "simp"}}], **usage})))
    session = connect(server, base_url=f"{server.url}/chat/completions")
    reply = session.ask()
    assert (reply.text, server.requests[0].path) == ("simp", "/v1/chat/completions")
    assert reply.cost_usd > WORST_OUTPUT
    assert "no token counts" in session.client.warnings[0]


def test_a_gateways_own_bill_counts_when_it_is_higher(serve, connect):
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.01}
    assert connect(serve(once(Answer("rfl", fields={"usage": usage})))).ask().cost_usd == 0.01


@pytest.mark.parametrize("name", ["models", "prediction", "web_search_options"])
def test_no_parameter_escapes_the_worst_case(serve, connect, configure, name):
    configure(f"[model.parameters]\n{name} = []")
    with pytest.raises(UsageError, match=name):
        connect(serve(once("")))
