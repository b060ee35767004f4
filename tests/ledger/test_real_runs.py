"""The ledger against real runs of Lean, and real replays."""

import json
import shutil

from support.campaigns import copy_example, forge
from support.projects import make_project
from support.records import result, states, write_run

from leanevolve.ledger.store import Ledger
from leanevolve.project.config import load_config
from leanevolve.project.lake import Project

SOURCE = """def double (n : Nat) := n + n
theorem even (n : Nat) : double n = 2 * n := by sorry
theorem wrong (n : Nat) : double n = n := by sorry
"""


def test_a_real_run_counts_until_an_edit_and_elsewhere_only_if_it_replays(
    ledger, cli, workspace, elsewhere
):
    make_project(workspace, {"Proj.lean": SOURCE})
    run = workspace / cli("prove", "--write", "--workers", 1).result["run_dir"]
    settled = {"even": "proved", "wrong": "refuted"}
    assert states(ledger) == settled
    written = (workspace / "Proj.lean").read_text()
    (workspace / "Proj.lean").write_text(written.replace("n + n", "n * n"))
    assert states(ledger) == {"even": "stale", "wrong": "stale"}
    (workspace / "Proj.lean").write_text(written)
    assert states(ledger) == settled
    assert (
        "1 of 2 goals proved" in (workspace / cli("report", "--ledger").result["path"]).read_text()
    )

    def lie(kind, data):
        if kind == "run_started":
            data["id"] = "forged"
        elif kind == "result" and data["name"] == "even":
            data["statement"] = "theorem even : False"

    forge(forged := shutil.copytree(run, elsewhere / "forged"), lie)
    other = ("ledger", "--database", "db", "--artifacts", "files")
    refused = cli(*other, "import", forged, "--replay", cwd=elsewhere)
    assert (refused.code, refused.result["awaiting"]) == (4, ["forged"])
    with Ledger(elsewhere / "db", elsewhere / "files") as theirs:
        assert set(states(theirs).values()) == {"awaiting"}
        assert cli("ledger", "export", elsewhere / "all.zip").code == 0
        assert cli(*other, "import", "all.zip", "--replay", cwd=elsewhere).code == 0
        assert states(theirs) == settled


def test_editing_a_target_makes_that_goal_stale(ledger, workspace):
    config = load_config(copy_example("demo", workspace) / "evolve.json")
    results = [result(goal.name) for goal in config.config.goals]
    write_run(results, project=Project(config.project_root), config=config)
    edited = json.loads(config.path.read_text())
    edited["goals"][0]["weight"] += 1
    edited["goals"][1]["target_type"] = "False"
    config.path.write_text(json.dumps(edited))
    assert states(ledger) == {"zero_right": "proved", "addition_commutes": "stale"}
