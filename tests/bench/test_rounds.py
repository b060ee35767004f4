"""Rounds and provider faults, through `prove`, `bench` and `compare`."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from support.model import Answer, ScriptedModel
from support.problems import recorded, statuses, sums, write_set
from support.strategies import CLAIM, DEFINITIONS, FINISH, HELPER, WRONG, fenced

ONE_WORKER = ["--workers", 1, "--lemmas", 0]
HARD = "theorem hard (n : Nat) : secret n := by"
SECRET = "opaque secret : Nat → Prop\n"


@pytest.fixture(autouse=True)
def little_free_help(monkeypatch):
    monkeypatch.setenv("LEANEVOLVE_STRATEGY__PREPASS", "false")
    monkeypatch.setenv("LEANEVOLVE_STRATEGY__MEND_SECONDS", "0")
    monkeypatch.setenv("LEANEVOLVE_STRATEGY__AGENT__TURNS", "5")
    monkeypatch.setenv("LEANEVOLVE_STRATEGY__EVOLVE__ROUNDS", "1")


def subject(request):
    return re.search(r"theorem (\w+)[^\n]*:= by\s+sorry", request.messages[1]["content"])[1]


def turn(request):
    return sum(message["role"] == "assistant" for message in request.messages)


def test_a_small_cap_reaches_the_last_problem_and_a_resume_pays_for_nothing_twice(cli):
    """The third reply fills the hole of the first, on a problem that was loaded again since."""
    replies = [fenced(f"{HELPER}\n\nby\n  refine ⟨n + 987, ?_⟩\n  sorry"), WRONG]
    replies.append(fenced("by\n  rw [walk_eq]; grind"))
    square = f"theorem square (n : Nat) : {CLAIM} := by"
    rows = [
        {"name": "hard", "header": SECRET, "formal_statement": HARD},
        {"name": "square", "header": DEFINITIONS, "formal_statement": square},
    ]

    def script(request):
        return replies[turn(request)] if subject(request) == "square" else WRONG

    with ScriptedModel(script) as model:
        options = [*ONE_WORKER, *model.options]
        first = cli("bench", write_set(Path("set.jsonl"), rows), *options, "--max-calls", 4)
        asked = Counter(map(subject, model.requests))
        reply = cli("bench", "--resume", first.result["run_dir"], *options, "--max-calls", 50)
    assert (first.code, asked) == (5, {"hard": 2, "square": 2})
    assert "--max-calls" in first.error["recovery"]
    assert statuses(reply) == {"hard": "unresolved", "square": "proved"}
    questions = {request.text for request in model.requests}
    assert len(questions) == len(model.requests) == reply.result["model_calls"]
    assert Counter(map(subject, model.requests))["square"] == 3
    assert [result["stop"] for result in recorded("result")[:2]] == ["budget"] * 2
    assert len(recorded("result")) == 4


def test_a_proof_waits_over_rounds_for_its_lemma(cli):
    theorems = {"square": f"(n : Nat) : {CLAIM}", "hard": "(n : Nat) : secret n"}
    theorems |= {"on_square": f"(n : Nat) : True ∧ {CLAIM}", "on_hard": ": secret 1"}
    text = "".join(f"theorem {name} {claim} := by\n  sorry\n" for name, claim in theorems.items())
    Path("Four.lean").write_text(SECRET + DEFINITIONS + text)
    proofs = {"on_square": "exact ⟨trivial, square n⟩", "on_hard": "exact hard 1"}

    def script(request):
        if subject(request) == "square" and turn(request) == 2:
            return fenced(f"{HELPER}\n\nby\n  {FINISH}")
        return fenced(proofs[subject(request)]) if subject(request) in proofs else WRONG

    with ScriptedModel(script) as model:
        reply = cli("prove", "Four.lean", *ONE_WORKER, *model.options)
    stops = {goal["name"]: goal["stop"] for goal in reply.result["goals"]}
    assert stops == {"square": "", "hard": "search", "on_square": "", "on_hard": "waits"}
    assert {subject(request) for request in model.requests[:4]} == theorems.keys()
    assert len(recorded("settled")) == 4


def test_a_providers_fault_has_its_exit_class_and_counts_against_no_rate(cli, monkeypatch):
    monkeypatch.setenv("LEANEVOLVE_MODEL__RETRIES", "0")
    data, fault = write_set(Path("set.jsonl"), sums(2)), {}

    def script(request):
        return fault.get(subject(request)) or fenced("omega")

    with ScriptedModel(script) as model:
        options = [*ONE_WORKER, *model.options, "--strategy", "sample"]
        fault = dict.fromkeys(["sum_0", "sum_1"], Answer("down", status=503))
        down = cli("bench", data, *options)
        folder = down.result["run_dir"]
        assert cli("report", "--run-dir", folder).code == 0
        fault = {"sum_1": Answer("no key", status=401, delay=1)}
        keyless = cli("bench", "--resume", folder, *options)
    assert (down.code, down.result["solve_rate"]) == (6, None)
    assert "Wait for the provider" in down.error["recovery"]
    assert (keyless.code, keyless.result["solved"], keyless.result["solve_rate"]) == (3, 1, 1)
    [summary] = json.loads(cli("compare", folder).stdout)["result"]["runs"]
    assert (summary["rate"], summary["total"], summary["stops"]) == (1, 1, {"provider": 1})
