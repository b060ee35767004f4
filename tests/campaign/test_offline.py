"""`evaluate`, the demo, Spotlights and bad input: all that needs no endpoint."""

import json
import os
import resource
import shlex
import subprocess
import sys

import pytest
from support.campaigns import MODEL_ONLY, edit_config, events, fenced

import leanevolve.evaluate
from leanevolve.core.paths import bundled

END = "-- EVOLVE-BLOCK-END"
COLLATZ = (
    "∀ n : Nat, ∃ k, Nat.repeat (fun m => if m % 2 = 0 then m / 2 else 3 * m + 1) k (n + 1) = 1"
)


def with_theorem(demo, name, theorem):
    (demo / name).write_text((demo / "seed.lean").read_text().replace(END, f"{theorem}\n{END}"))
    return name


def goal(name, target, *needs):
    return {
        "name": name,
        "declaration": f"Evolved.{name}",
        "target_type": target,
        "depends_on": needs,
    }


def test_the_demo_works_in_an_empty_folder_and_leaves_its_example_alone(cli, tmp_path):
    example = bundled("examples") / "demo"
    before = set(example.rglob("*"))
    reply = cli("demo", env={"LEANEVOLVE_MODEL__NAME": "never-called"})
    result = reply.result
    assert (reply.code, result["seed_score"], result["best_score"], result["possible"]) == (
        0,
        10,
        35,
        35,
    )
    assert (result["seed_open"], result["model_calls"]) == (["addition_commutes"], 0)
    assert result["replay"]["best_score"] == 35
    assert "addition_commutes" in (tmp_path / result["best_file"]).read_text()
    assert set(example.rglob("*")) == before


def test_evaluate_keeps_the_order_and_tells_a_model_what_is_wrong(cli, demo):
    heading = "theorem addition_commutes : Demo.AdditionCommutesTarget := by\n  intro a b"
    good = with_theorem(demo, "good.lean", f"{heading}\n  omega")
    stuck = with_theorem(demo, "stuck.lean", heading)
    reply = cli("evaluate", good, stuck, "seed.lean", "--workers", 1)
    found = reply.result["evaluations"]
    assert reply.code == 0
    assert [(e["file"], e["score"]) for e in found] == [(good, 35), (stuck, 0), ("seed.lean", 10)]
    assert "⊢ a + b = b + a" in found[1]["feedback"]
    assert "addition_commutes (weight 25)" in found[2]["feedback"]
    assert "not declared" in found[2]["feedback"]
    assert cli("evaluate", "absent.lean").code == 2


STOCK = """
import json, sys
from shinka.launch import JobScheduler, LocalJobConfig
job = LocalJobConfig(eval_program_path=sys.argv[1], extra_cmd_args={"config": "evolve.json"})
results, _ = JobScheduler("local", job).run("seed.lean", "results")
json.dump(results, open("seen.json", "w"))
"""


def test_a_stock_shinka_scheduler_gets_the_audited_verdict(demo):
    env = {**os.environ, "DOCKER_CACHE_DIR": str(demo / "docker")}
    subprocess.run([sys.executable, "-c", STOCK, leanevolve.evaluate.__file__], env=env, check=True)
    seen = json.loads((demo / "seen.json").read_text())
    assert seen["correct"]["correct"] is True
    assert (seen["metrics"]["combined_score"], seen["metrics"]["private"]["rung"]) == (
        10,
        "audited",
    )


def test_the_evaluator_module_leaves_no_stale_verdict_after_a_fault(demo):
    (demo / "correct.json").write_text('{"correct": true}')
    arguments = ["--program_path", "absent.lean", "--results_dir", "."]
    done = subprocess.run([sys.executable, "-m", "leanevolve.evaluate", *arguments])
    assert done.returncode == 2
    assert json.loads((demo / "correct.json").read_text())["correct"] is False


def test_spotlights_on_a_true_a_false_and_a_hard_goal(cli, demo):
    goals = [
        goal("false", "∀ n : Nat, n < n * n"),
        goal("hard", COLLATZ),
        goal("linked", f"({COLLATZ}) ∨ 1 = 2", "hard"),
        goal("declared", f"({COLLATZ}) ∧ True", "linked"),
    ]
    edit_config(demo, lambda config: config["goals"].extend(goals))
    with_theorem(demo, "seed.lean", f"theorem link (h : {COLLATZ}) : ({COLLATZ}) ∨ 1 = 2 := .inl h")
    aims = [
        x
        for name in ("hard", "false", "addition_commutes")
        for x in ("--spotlight", f"{name} for 1 turn")
    ]
    env = {**MODEL_ONLY, "LEANEVOLVE_CAMPAIGN__PROVER_SECONDS": "3"}
    reply = cli("shinka", *aims, "--proposal-steps", 3, env=env)
    assert reply.code == 0, reply.stdout
    hard, false, true = reply.result["spotlights"]
    assert [s["status"] for s in (hard, false, true)] == ["unresolved", "refuted", "proved"]
    assert [(link["to"], link["status"]) for link in hard["path"]] == [
        ("linked", "kernel_checked"),
        ("declared", "declared"),
    ]
    assert true["statement"] == "∀ (a b : Nat), a + b = b + a"
    assert cli("replay", "--run-dir", reply.result["run_dir"]).code == 0


def test_a_resume_goes_on_in_the_snapshot_and_a_vacuous_goal_is_called_so(cli, demo):
    vacuous = "∀ n : Nat, n < 0 → n = 7"
    edit_config(demo, lambda config: config["goals"][1].update(target_type=vacuous))
    env = {**MODEL_ONLY, "LEANEVOLVE_CAMPAIGN__REFUTE_SECONDS": "10"}
    run = cli("shinka", "--proposal-steps", 0, env=env).result["run_dir"]
    (demo / "lean/Demo.lean").write_text("-- gone")
    assert cli("shinka", "--resume", run, "--config", "evolve.json").code == 4
    reply = cli("shinka", "--resume", run, "--proposal-steps", 1)
    assert (reply.code, reply.result["best_score"]) == (0, 35)
    assert "contradictory" in reply.result["goals"][1]["reason"]


def replying(text):
    return ["--model-command", f"cat >/dev/null; printf %s {shlex.quote(fenced(text))}", "--yes"]


def test_nothing_is_spent_on_a_false_goal(cli, demo):
    edit_config(demo, lambda config: config["goals"][1].update(target_type="∀ n : Nat, n < 3"))
    env = {**MODEL_ONLY, "LEANEVOLVE_CAMPAIGN__REFUTE_SECONDS": "30"}
    reply = cli("shinka", *replying(""), env=env)
    assert (reply.code, reply.result["model_calls"]) == (5, 0)
    assert reply.result["goals"][1]["status"] == "refuted"


def test_a_model_may_refute_a_goal_and_the_prover_mends_its_proof(cli, demo):
    edit_config(demo, lambda config: config["goals"].append(goal("false", "∀ n : Nat, n < 3")))
    answer = (
        "theorem false_refuted : ¬ ∀ n : Nat, n < 3 := fun h => absurd (h 3) (by decide)\n"
        "theorem addition_commutes (a b : Nat) : a + b = b + a := by\n  exact Nat.invented a b"
    )
    env = {**MODEL_ONLY, "LEANEVOLVE_CAMPAIGN__REPAIR_SECONDS": "30"}
    reply = cli("shinka", *replying(answer), "--parallel", 1, env=env)
    assert [g["status"] for g in reply.result["goals"]] == ["proved", "proved", "refuted"]
    assert (reply.result["model_calls"], reply.result["spend_known"]) == (1, False)
    origins = [c["origin"] for c in events(demo / reply.result["run_dir"], "candidate")]
    assert origins == ["seed", "model", "repair"]


@pytest.mark.parametrize(
    ("file", "content", "options", "code", "cause"),
    [
        ("evolve.json", "{", [], 4, "not valid JSON"),
        ("seed.lean", "import Demo\n", [], 4, "EVOLVE-BLOCK-START"),
        ("seed.lean", f"import Absent\n-- EVOLVE-BLOCK-START\n{END}\n", [], 4, "Absent"),
        ("lean/Demo.lean", "def broken : Nat := true", [], 4, "does not build"),
        ("lean/lean-toolchain", "leanprover/lean4:v4.1.99", [], 3, "not installed"),
        ("prompt.md", "", ["--model-command", "cat"], 2, "consent"),
        (
            "prompt.md",
            "",
            ["--spotlight", "zero_right for 3 turns", "--proposal-steps", 2],
            2,
            "3 turns",
        ),
    ],
)
def test_bad_input_gives_its_class_and_cause_and_no_run(
    cli, demo, file, content, options, code, cause
):
    (demo / file).write_text(content)
    reply = cli("shinka", *options)
    assert reply.code == code
    assert cause in reply.error["message"]
    assert reply.error["recovery"]
    assert not (demo / "runs").exists()


def test_a_full_disk_is_a_fault_of_the_infrastructure(demo):
    (demo / "prompt.md").write_text("x" * 2**23)
    done = subprocess.run(
        [sys.executable, "-m", "leanevolve", "shinka", "--json"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, 2**22)),
        capture_output=True,
    )
    assert done.returncode == 6
    assert "disk is full" in json.loads(done.stdout)["error"]["message"]
    assert b"Traceback" not in done.stderr
