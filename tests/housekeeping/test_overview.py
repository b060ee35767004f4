import shlex
import time
import tomllib
from pathlib import Path

from leanevolve.core.run_events import RunFinished, RunStarted
from leanevolve.core.settings import SECTIONS
from leanevolve.runs import listing
from leanevolve.runs.record import Run
from leanevolve.workflows import status
from leanevolve.workflows.artifacts import inventory
from leanevolve.workflows.checks.sections import MODELS

ROOT = Path(__file__).resolve().parents[2]


def test_menu_describes_every_workflow_and_each_is_a_mise_task(cli):
    workflows = cli("menu").result["workflows"]
    assert all(all(workflow.values()) for workflow in workflows)
    tasks = tomllib.loads((ROOT / "mise.toml").read_text())["tasks"]
    for workflow in workflows:
        name = workflow["name"].split()[0]
        assert tasks[name]["run"].endswith(f" leanevolve {name}")
        assert f"leanevolve {workflow['name']}" in workflow["example"]


def test_every_section_of_the_settings_has_a_model():
    assert sorted(MODELS) == sorted(SECTIONS)


def test_an_empty_folder_is_pointed_to_the_demo(cli):
    result = cli("status").result
    assert (result["latest_run"], result["next"]) == (None, "leanevolve demo")
    assert "No runs yet" in cli("campaigns", as_json=False).stdout


def test_status_names_the_model_of_the_chosen_profile():
    Path("leanevolve.toml").write_text('[model]\nprofile = "p"\n[profiles.p]\nname = "m"\n')
    assert status.status().model == "m"


def test_runs_are_listed_with_how_they_ended(cli):
    with Run.create(RunStarted(kind="campaign")) as finished:
        finished.finish(
            RunFinished(outcome="completed", best_score=35, possible=35, spend_usd=0.25)
        )
    with (
        Run.create(RunStarted(kind="prove")) as killed,
        (killed.folder / "events.jsonl").open("a") as log,
    ):
        log.write('{"kind": "run_fini')
    Path("runs/empty").mkdir()
    Path("runs/empty/events.jsonl").touch()
    Path("runs/no-run").mkdir()
    with Run.create(RunStarted(kind="bench")) as live:
        outcomes = {run["id"]: run["outcome"] for run in cli("campaigns").result["runs"]}
    assert outcomes == {
        finished.folder.name: "completed",
        killed.folder.name: "killed",
        live.folder.name: "running",
        "empty": "unreadable",
    }
    shown = cli("campaigns", as_json=False, env={"COLUMNS": "200"}).stdout
    assert "35 of 35 points" in shown
    assert "$0.2500" in shown


def test_status_offers_to_resume_the_latest_run(monkeypatch):
    monkeypatch.setenv("LEANEVOLVE_STORAGE__RUNS", "my runs")
    with Run.create(RunStarted(kind="prove")) as first:
        first.finish(RunFinished(outcome="completed"))
    time.sleep(0.002)  # events are timed to the millisecond
    with Run.create(RunStarted(kind="campaign")) as second:
        pass
    step = shlex.split(status.status().next)
    assert step == ["leanevolve", "shinka", "--resume", f"my runs/{second.folder.name}"]


def test_only_the_two_ends_of_a_log_are_read():
    with Run.create(RunStarted(kind="prove")) as run:
        with (run.folder / "events.jsonl").open("a") as log:
            log.write("not an event\n")
        run.finish(RunFinished(outcome="no_result", solved=0, total=3))
    assert listing.gains(listing.summary(run.folder)) == "0 of 3 proved"


def test_sizes_count_a_runs_files_and_follow_no_link(workspace):
    (workspace / "big").mkdir()
    (workspace / "big/file").write_bytes(bytes(10**6))
    with Run.create(RunStarted(kind="prove"), {"candidates/a.lean": bytes(5000)}) as run:
        (run.work / "link").symlink_to(workspace / "big")
    (entry,) = (a for a in inventory().artifacts if a.kind == "run")
    assert entry.holds["candidates"] == 5000
    assert 5000 < entry.bytes < 10_000


def test_a_receipt_is_saved_as_printed_and_has_no_key_that_does_not_apply(cli):
    reply = cli("library")
    (saved,) = Path(".cache/leanevolve/receipts").glob("*-library.json")
    assert saved.read_text() == reply.stdout
    assert reply.receipt == {
        "format": "leanevolve-task-receipt-v1",
        "task": "library",
        "exit_code": 0,
        "exit_class": "OK",
        "result": {"library": ".leanevolve/library.sqlite", "schemas": []},
        "error": None,
    }
    assert list(cli("library", "show").result) == ["library", "schemas", "source"]
