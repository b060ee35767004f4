"""What must hold of all strategies."""

import itertools

import pytest
from support.model import Answer, ScriptedModel, in_turn
from support.strategies import CLAIM, DEFINITIONS, HEADING, RIGHT, WRONG, fenced

from leanevolve.core.errors import UsageError
from leanevolve.core.settings import section
from leanevolve.search.settings import StrategySettings

NAMES = ["sample", "agent", "plan", "recursive", "evolve", "auto"]
DISHONEST = [
    fenced(f"{HEADING} := by\n  sorry"),
    fenced(f"axiom cheat : False\n{HEADING} := cheat.elim"),
    fenced("theorem square : True := trivial"),
    "Bananas }{ ``` \x00",
    fenced(f"theorem again (n : Nat) : {CLAIM} := sorry\n\nby exact again n"),
    fenced("exact sorryAx _ false"),
    fenced(f"def walk (_ _ : Nat) := 0\ntheorem square (h : False) : {CLAIM} := h.elim"),
    fenced("exact square n"),
    '{"subgoals": ["False"], "closing": "exact sub1.elim", "lemmas": []} Verdict: pass',
    fenced("set_option debug.skipKernelTC true in native_decide"),
]


@pytest.mark.parametrize("name", NAMES)
def test_a_model_that_always_sends_the_right_proof_is_heard_within_three_calls(solve, name):
    run = solve(in_turn(RIGHT), name=name)
    assert run.proved and len(run.requests) <= 3


@pytest.mark.parametrize("name", ["sample", "agent", "evolve", "auto"])
def test_the_right_proof_is_taken_after_a_reply_that_left_holes(solve, name):
    run = solve(in_turn(fenced("cases n\n· sorry\n· sorry"), WRONG, RIGHT), name=name)
    assert run.proved and len(run.requests) == 3


@pytest.mark.parametrize("name", NAMES)
def test_cheats_restatements_and_rubbish_prove_nothing_within_the_call_cap(solve, name):
    replies = itertools.cycle(DISHONEST)
    run = solve(lambda _: next(replies), name=name, options={"max_calls": len(DISHONEST)})
    assert not run.proved and not run.found.fills
    assert len(run.requests) <= len(DISHONEST) and run.result.stop in ("budget", "search")


@pytest.mark.parametrize("name", NAMES)
def test_the_dollar_cap_holds(solve, name):
    run = solve(in_turn("No."), name=name, options={"max_usd": 0.006, "max_tokens": 100})
    assert run.result.stop == "budget" and 0 < run.model.billed <= 0.006


@pytest.mark.parametrize(
    ("limits", "calls"),
    [
        ({"name": "sample", "sample": {"attempts": 3}}, 3),
        ({"preset": "C1"}, 18),
        ({"name": "agent", "agent": {"turns": 3}}, 3),
        ({"name": "evolve", "evolve": {"rounds": 3}}, 3),
        ({"name": "auto", "agent": {"turns": 2}, "evolve": {"rounds": 2}}, 4),
        ({"name": "plan", "plan": {"calls": 7}}, 7),
        ({"name": "recursive", "recursive": {"turns": 2}}, 2),
    ],
)
def test_each_strategy_stops_at_its_own_limit(solve, limits, calls):
    run = solve(in_turn(WRONG), mend_seconds=0, **limits)
    assert len(run.requests) == calls and run.result.stop == "search"


@pytest.mark.parametrize(
    ("reply", "advice"),
    [("I cannot.", "another model"), (Answer("Let me", finish_reason="length"), "--max-tokens")],
)
def test_unusable_replies_end_the_search_with_advice(solve, reply, advice):
    run = solve(in_turn(reply), name="auto")
    assert len(run.requests) == 6 and advice in run.result.reason


def test_a_provider_failure_is_not_a_failed_proof(solve):
    run = solve(in_turn(Answer("bad request", status=400)), name="recursive")
    assert run.result.stop == "provider" and len(run.requests) == 1


@pytest.mark.parametrize(
    ("delays", "timeout", "stop"),
    [([600], 1, "provider"), ([0, 600], 5, "provider"), ([0.5], 5, "search")],
)
def test_silence_is_the_providers_fault_and_a_late_call_is_not(solve, delays, timeout, stop):
    script = in_turn(*(Answer(WRONG, delay=delay) for delay in delays))
    assert solve(script, name="sample", timeout=timeout).result.stop == stop


def test_nothing_is_spent_on_a_goal_that_is_false_or_easy(solve):
    false = solve(in_turn(RIGHT), f"{DEFINITIONS}theorem f (n : Nat) : walk n 0 = n := sorry")
    easy = solve(in_turn(RIGHT), "theorem e (n : Nat) : n + 0 = n := sorry", prepass=True)
    assert false.found.disproof and easy.proved
    assert not false.requests and not easy.requests


@pytest.mark.parametrize("baseline", [{"name": "sample"}, {"preset": "C4", "prepass": False}])
def test_a_baseline_gets_no_free_help(solve, baseline):
    easy = "theorem e (n : Nat) : n + 0 = n := sorry"
    given = {"prepass": True, "sample": {"attempts": 2}} | baseline
    run = solve(in_turn(fenced("cases n\n· sorry\n· exact nonsense")), easy, **given)
    assert not run.proved and not run.of("step")


def test_sample_asks_the_same_question_afresh_and_counts_its_attempts(solve):
    run = solve(in_turn(WRONG, "Hm.", RIGHT), name="sample", informal="/-- A perfect square. -/")
    assert run.proved and run.result.attempts == 3
    assert len({request.text for request in run.requests}) == 1
    assert all(part in run.requests[0].text for part in ("A perfect square.", DEFINITIONS, "⊢ ∃ k"))


def test_cached_replies_serve_the_same_seed_and_no_other(solve, monkeypatch):
    monkeypatch.setenv("LEANEVOLVE_MODEL__CACHE", "true")
    with ScriptedModel(in_turn(WRONG)) as model:
        for seed in (0, 0, 1):
            solve(None, options=model.settings, name="agent", agent={"turns": 2}, seed=seed)
    assert len(model.requests) == 4


def test_settings_that_contradict_each_other_are_refused():
    assert section("strategy", StrategySettings, {"preset": "c3"}).name == "plan"
    off = dict.fromkeys(("decomposition", "repair", "recombination"), False)
    for given in ({"name": "agent", "preset": "C1"}, {"evolve": off}, {"name": "agnet"}):
        with pytest.raises(UsageError):
            section("strategy", StrategySettings, given)
