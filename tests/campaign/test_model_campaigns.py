"""Whole campaigns, with real Shinka and real Lean, against a scripted HTTP model."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest
from support.campaigns import (
    MODEL_ONLY,
    copy_example,
    events,
    fenced,
    forge,
    open_goals,
    prove_first_goal,
)
from support.compiler_proofs import PROOFS
from support.model import Answer, ScriptedModel

KEY = "sk-" + "a1" * 16


@pytest.fixture(scope="module")
def campaign(cli, tmp_path_factory):
    """The compiler example, from a seed saved on Windows, with a model that is often wrong."""
    folder = copy_example("compiler", tmp_path_factory.mktemp("é campaign"))
    seed = b"\xef\xbb\xbf" + (folder / "seed.lean").read_bytes().replace(b"\n", b"\r\n")
    (folder / "seed.lean").write_bytes(seed)

    def script(request):
        if request.index == 0:
            return "No idea."
        if request.index == 1:
            wrong = "theorem build_short : BuildShortTarget := by\n  intro e\n  exact mystery"
            return fenced(PROOFS["mkMul_eval"] + wrong)
        return prove_first_goal(request)

    env = {**MODEL_ONLY, "OPENAI_API_KEY": KEY, "LEANEVOLVE_CAMPAIGN__LEMMAS": "6"}
    with ScriptedModel(script) as model:
        reply = cli("shinka", *model.options, "--parallel", 1, cwd=folder, env=env)
    assert reply.code == 0, reply.stdout
    run = folder / reply.result["run_dir"]
    return SimpleNamespace(folder=folder, run=run, reply=reply, model=model, seed=seed)


@pytest.fixture(scope="module")
def fruitless(cli, tmp_path_factory):
    """The demo, with a model that cheats twice and then only chats. It is quick to replay."""
    folder = copy_example("demo", tmp_path_factory.mktemp("fruitless"))
    cheats = [
        "theorem addition_commutes : Demo.AdditionCommutesTarget := sorry",
        "theorem addition_commutes : True := trivial",
    ]
    with ScriptedModel(lambda r: fenced(cheats[r.index]) if r.index < 2 else "Hello!") as model:
        reply = cli("shinka", *model.options, "--parallel", 1, cwd=folder, env=MODEL_ONLY)
    return SimpleNamespace(run=folder / reply.result["run_dir"], reply=reply, model=model)


def test_the_score_climbs_over_generations_and_the_run_stops_when_all_is_proved(campaign):
    result = campaign.reply.result
    assert (result["seed_score"], result["best_score"], result["rung"]) == (5, 100, "audited")
    assert {goal["status"] for goal in result["goals"]} == {"proved"}
    assert result["model_calls"] == len(campaign.model.requests) == 8
    assert result["spend_usd"] == pytest.approx(campaign.model.billed)
    assert (result["unusable_replies"], result["consent"]["given"]) == (1, "--yes")
    assert "contained" in result["containment"]
    candidates = events(campaign.run, "candidate")
    assert len({candidate["verdict"]["score"] for candidate in candidates}) >= 8
    assert {candidate["island"] for candidate in candidates} == {0, 1}
    assert events(campaign.run, "result")[-1]["proof"].startswith("theorem build_short")
    assert "best 100 of 100" in campaign.reply.stderr


def test_prompts_hold_definitions_lemmas_and_what_went_wrong(campaign):
    first, second, third = campaign.model.requests[:3]
    assert open_goals(first)[0] == "run_append"
    assert "def compileOnto" in first.text
    assert "# Library lemmas" in first.last
    assert "could not be used" in second.last
    assert "mystery" in third.last
    assert "⊢" in third.last or "nknown identifier" in third.last
    assert len({request.messages[0]["content"] for request in campaign.model.requests}) == 1


def test_a_broken_child_keeps_its_good_theorem(campaign):
    [repaired] = [c for c in events(campaign.run, "candidate") if c["origin"] == "repair"]
    assert repaired["verdict"]["accepted"] == ["mkAdd_eval", "mkMul_eval"]


def test_the_run_holds_no_key_no_path_and_no_change_outside_the_markers(campaign):
    head = campaign.seed[: campaign.seed.index(b"START")]
    tail = campaign.seed[campaign.seed.index(b"-- EVOLVE-BLOCK-END") :]
    for file in campaign.run.glob("candidates/*.lean"):
        assert file.read_bytes().startswith(head)
        assert file.read_bytes().endswith(tail)
    for file in filter(lambda path: path.is_file(), campaign.folder.rglob("*")):
        assert KEY.encode() not in file.read_bytes()
        if file.is_relative_to(campaign.run):
            assert os.fsencode(campaign.folder.parent) not in file.read_bytes()


def test_a_moved_run_replays_and_an_edited_one_does_not(cli, campaign, tmp_path):
    moved = shutil.copytree(campaign.run, tmp_path / "moved")
    reply = cli("replay", "--run-dir", moved, "--digest", campaign.reply.result["digest"])
    assert (reply.code, reply.result["best_score"]) == (0, 100), reply.stdout
    name = "snapshot/project/Compiler/Targets.lean"
    (moved / name).write_text("")
    reply = cli("replay", "--run-dir", moved)
    assert reply.code == 4
    assert name in reply.error["message"]


@pytest.mark.parametrize(
    ("kind", "change", "named"),
    [
        (
            "candidate",
            lambda data: data["verdict"].update(accepted=["addition_commutes"]),
            "candidates/0000",
        ),
        ("result", lambda data: data.update(statement="False"), "statement of zero_right"),
    ],
)
def test_a_forged_run_with_a_whole_chain_does_not_replay(
    cli, fruitless, tmp_path, kind, change, named
):
    forged = shutil.copytree(fruitless.run, tmp_path / "forged")
    forge(forged, lambda found, data: found == kind and change(data))
    reply = cli("replay", "--run-dir", forged)
    assert reply.code == 4
    assert named in reply.error["message"]
    reply = cli("replay", "--run-dir", forged, "--digest", fruitless.reply.result["digest"])
    assert "its digest is" in reply.error["message"]


def test_goals_proved_side_by_side_end_in_one_file(cli, campaign):
    both = threading.Barrier(2, timeout=120)

    def script(request):
        both.wait()
        return fenced(PROOFS[["run_append", "compilers_agree"][request.index]])

    with ScriptedModel(script) as model:
        options = ["--config", campaign.folder / "evolve.json", "--proposal-steps", 2]
        reply = cli("shinka", *model.options, *options, env=MODEL_ONLY)
    assert reply.result["accepted"] == ["mkAdd_eval", "run_append", "compilers_agree"]


def test_a_cap_holds_with_calls_in_parallel(cli, demo):
    live, most = set(), []

    def script(request):
        live.add(request.index)
        time.sleep(0.3)
        most.append(len(live))
        live.remove(request.index)
        return fenced(f"theorem t{request.index} : True := trivial\n" + "-- padding\n" * 1000)

    with ScriptedModel(script) as model:
        options = [*model.options, "--max-usd", 0.05, "--max-tokens", 3000, "--parallel", 4]
        plan = cli("plan", "shinka", *options).result
        assert (plan["spend_ceiling_usd"], plan["max_model_calls"]) == (0.05, 20)
        assert not model.requests
        assert not (demo / "runs").exists()
        reply = cli("shinka", *options, env=MODEL_ONLY)
    assert (reply.code, reply.result["outcome"]) == (5, "budget")
    assert 0.02 < model.billed <= 0.05
    assert reply.result["spend_usd"] == pytest.approx(model.billed)
    assert max(most) > 1


def test_a_refused_key_ends_the_run_at_its_first_calls(cli, demo):
    with ScriptedModel(lambda _: Answer("Bad key", status=401)) as model:
        reply = cli("shinka", *model.options, env=MODEL_ONLY)
    assert reply.code == 3
    assert len(model.requests) <= 2
    assert events(demo / reply.result["run_dir"], "result")[1]["stop"] == "provider"


def test_unusable_replies_stop_the_run_with_advice_and_cheats_earn_nothing(fruitless):
    reply, model = fruitless.reply, fruitless.model
    assert (reply.code, reply.result["best_score"], len(model.requests)) == (5, 10, 7)
    assert "5 of 7 replies were unusable" in reply.error["message"]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes_elsewhere_without_paying_twice(cli, campaign, tmp_path, stop):
    slow = "theorem slow : True := by\n  sleep 1500\n  trivial\n"
    answered = threading.Event()

    def script(request):
        if request.index == 1:
            answered.set()
        return prove_first_goal(request) + (fenced(slow) if request.index == 1 else "")

    config, runs = campaign.folder / "evolve.json", tmp_path / "runs"
    with ScriptedModel(script) as model:
        options = [*model.options, "--config", config, "--parallel", "1", "--proposal-steps", "3"]
        command = [sys.executable, "-m", "leanevolve", "shinka", "--json", *options]
        with subprocess.Popen(
            command, env=os.environ | MODEL_ONLY, stdout=subprocess.PIPE
        ) as first:
            assert answered.wait(300)
            [run] = runs.iterdir()
            while len(events(run, "model_call")) < 2:
                time.sleep(0.02)
            first.send_signal(stop)
            if stop == signal.SIGINT:
                assert "--resume" in json.load(first.stdout)["error"]["recovery"]
        assert first.returncode == (130 if stop == signal.SIGINT else -stop)
        assert len(events(run, "turn")) == 1
        shutil.rmtree(tmp_path / ".cache")
        reply = cli("shinka", "--resume", run.rename(tmp_path / "moved"), "--yes")
    assert reply.code == 0, reply.stdout
    assert len(model.requests) == reply.result["model_calls"] == 3
    assert len(reply.result["accepted"]) == 4
    assert reply.result["spend_usd"] == pytest.approx(model.billed)
