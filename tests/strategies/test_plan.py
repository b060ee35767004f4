import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.strategies import FINISH, GENERAL, INDUCTION, RIGHT, WRONG, fenced

from leanevolve.search.settings import PlanSettings
from leanevolve.strategies.plan_critic import decide
from leanevolve.strategies.self_judged import verdict

CLOSING = FINISH.replace("walk_eq", "sub1")
PLAN = json.dumps({"subgoals": [GENERAL], "closing": CLOSING})
SUBPROOF = fenced(f"intro n acc\n{INDUCTION}")


def role_of(request):
    marks = {"JSON object": "planner", "Strategy: NAME": "generator", "is classed as": "critic"}
    return next((role for mark, role in marks.items() if mark in request.last), "formalizer")


def by_role(planner=(PLAN,), generator=("Strategy: induction",), formalizer=(SUBPROOF,)):
    """Each role gives its replies in order, and then its last for ever."""
    left = {"planner": [*planner], "generator": [*generator], "formalizer": [*formalizer]}

    def script(request):
        replies = left.get(role_of(request), ["Give up now."])
        return replies.pop(0) if replies[1:] else replies[0]

    return script


def test_a_plan_is_checked_then_sketched_by_vote_then_formalized(solve):
    sketches = ["Strategy: cases\nA", "**Strategy:** Induction\nB", "Strategy: induction\nC"]
    run = solve(by_role(generator=sketches), preset="C5")
    roles = [call["role"] for call in run.of("model_call")]
    assert run.proved and roles == ["planner", *["generator"] * 3, "formalizer"]
    assert "Induction\nB" in run.requests[-1].last


@pytest.mark.parametrize(
    ("plan", "refusal"),
    [
        ({"subgoals": ["walk n = true"]}, "walk n"),
        ({"subgoals": ["walk n 0 = n"], "closing": "sorry"}, "is false when"),
        ({"subgoals": [GENERAL], "closing": "sorry"}, "closing block"),
        ({"subgoals": ["True"] * 4}, "no usable"),
    ],
)
def test_a_faulty_plan_falls_back_to_the_theorem_itself(solve, plan, refusal):
    run = solve(by_role(planner=[json.dumps(plan)], formalizer=[RIGHT]), preset="C4")
    assert refusal in run.of("plan")[0]["refusal"] and run.proved


def test_standard_tactics_close_subgoals_and_stand_in_for_a_closing_block(solve):
    text = "theorem t (n : Nat) (p : Prop) (h : ∀ k, n * n + 6 * n + 9 = k * k → p) : p := sorry"
    plan = json.dumps({"subgoals": ["n * n + 6 * n + 9 = (n + 3) * (n + 3)"], "closing": "ring"})
    run = solve(by_role(planner=[plan]), text, preset="C5", prepass=True)
    assert run.proved and len(run.requests) == 1


def test_the_critic_classes_failures_and_its_model_cannot_change_the_action(solve):
    wrong = ["by\n  exact (", "exact Nat.add_com 1", "theorem t : 1 + true = 2 := rfl\nby simp"]
    script = by_role(formalizer=[*map(fenced, wrong), fenced("rfl"), SUBPROOF])
    run = solve(script, preset="C5", lemmas=16, plan={"sketches": 1})
    assert [(event["error_class"], event["action"]) for event in run.of("critic")] == [
        ("syntax", "formalize"),
        ("missing_lemma", "retrieve"),
        ("misformalization", "replan"),
        ("tactic_failure", "generate"),
    ]
    asked = [request.last for request in run.requests if role_of(request) == "formalizer"]
    lemmas = [text.partition("# The last attempt")[0].count("\n- ") for text in asked]
    assert lemmas[:3] == [16, 16, 32] and "Nat.add_comm" in asked[2] and run.proved


def test_three_failed_strategies_ask_for_a_new_plan(solve):
    script = by_role(
        generator=[f"Strategy: {name}" for name in ("cases", "direct", "witness")],
        formalizer=[*[fenced("rfl")] * 3, SUBPROOF],
    )
    run = solve(script, preset="C5", plan={"sketches": 1, "attempts": 9})
    assert run.of("critic")[-1]["error_class"] == "planning" and len(run.of("plan")) == 2


def test_c3_retrieves_nothing_and_c4_tries_once(solve):
    c3 = solve(by_role(formalizer=[WRONG, SUBPROOF]), preset="C3", lemmas=16)
    c4 = solve(by_role(formalizer=[WRONG, SUBPROOF]), preset="C4")
    assert c3.proved and not any("Nat.add_comm" in request.last for request in c3.requests[1:])
    assert not c4.proved and len(c4.requests) == 5


def test_a_prover_model_is_given_a_file_to_complete(solve):
    def script(request):
        if not request.last.startswith("Complete"):
            return by_role()(request)
        file = request.last.split("```")[1].removeprefix("lean4\n")
        return fenced(file.replace("sorry", f"intro n acc\n{INDUCTION}".replace("\n", "\n  ")))

    assert solve(script, preset="C4", plan={"formalizer": "whole_proof"}).proved


@pytest.mark.parametrize(
    ("judgement", "formalization", "claimed", "stage"),
    [
        ("Verdict: valid", RIGHT, True, "formalized"),
        ("Verdict: valid", WRONG, True, "not_formalized"),
        ("Verdict: invalid", RIGHT, False, "claim"),
    ],
)
def test_a_c2_claim_is_never_a_proof(solve, judgement, formalization, claimed, stage):
    def script(request):
        return [RIGHT, judgement][request.index] if request.index < 2 else formalization

    run = solve(script, preset="C2", plan={"formalize_claims": True})
    assert (run.result.claimed, run.result.stage) == (claimed, stage)
    assert not run.proved and not run.of("step")


def test_verdicts_are_read_as_models_write_them():
    replies = ["**Verdict:** PASS", "Valid? No.\nVerdict: not valid", "Invalid: step 2", "Hm"]
    assert list(map(verdict, replies)) == [True, False, False, None]


def limits(most):
    counts = {key: st.integers(1, most) for key in ("subgoals", "sketches", "attempts")}
    return st.fixed_dictionaries(
        counts | {"replans": st.integers(0, 1), "calls": st.integers(1, 40)}
    )


@given(
    limits(5),
    st.sampled_from(["syntax", "missing_lemma", "timeout", "planning", "tactic_failure"]),
    st.tuples(st.integers(1, 6), st.integers(0, 2), st.integers(0, 50)),
)
def test_the_policy_never_goes_past_a_limit(given_limits, kind, counts):
    plan, (attempts, replans, calls) = PlanSettings(**given_limits), counts
    action = decide(kind, attempts, replans, calls, plan)
    assert action == "give_up" or calls < plan.calls
    assert action != "replan" or replans < plan.replans
    assert action in ("give_up", "replan") or attempts < plan.attempts


@settings(max_examples=8)
@given(limits(2), st.integers())
def test_calls_stay_within_their_bound(solve, plan, seed):
    draw = random.Random(seed)
    twice = json.dumps({"subgoals": [GENERAL, f"{GENERAL} + 0"], "closing": CLOSING})
    replies = {
        "planner": [PLAN, twice, twice, "{broken"],
        "generator": ["Strategy: cases", "Strategy: direct", ""],
        "critic": ["Ask me a thousand times."],
        "formalizer": [WRONG, fenced("rfl"), "Hm.", SUBPROOF],
    }
    run = solve(lambda request: draw.choice(replies[role_of(request)]), preset="C5", plan=plan)
    each = 1 + plan["subgoals"] * plan["attempts"] * (plan["sketches"] + 2)
    repairs = any("was not the JSON object" in request.last for request in run.requests)
    assert len(run.requests) <= min(plan["calls"], (plan["replans"] + 1) * each + repairs)
