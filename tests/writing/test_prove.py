"""`goals`, `prove`, `apply` and `init`, as a user runs them."""

import json
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest
from support.projects import make_project

BASIC = """namespace Proj
variable (α : Type) [Inhabited α] (k : Nat)

def twice : Nat → Nat
  | 0 => 0
  | n + 1 => twice n + 2

/-- 𝔸 sorry in a comment. -/
theorem twice_eq (n : Nat) : twice n = 2 * n := by
  sorry

private theorem pair (𝔵 y : Nat) (h : 𝔵 ≤ y) : 𝔵 < y + 1 ∧ 𝔵 = 𝔵 := ⟨sorry, by admit⟩

def data : Nat := sorry

def halvings (n : Nat) : Nat := if _h : n = 0 then 0 else halvings (n / 2) + 1
decreasing_by sorry

instance big : Inhabited {n : Nat // n > 2} := ⟨⟨3, sorry⟩⟩

open List in
theorem right_nil {β : Type u} (l : List β) : l ++ [] = l := go l where
  go (l : List β) : l ++ [] = l := by cases l <;> sorry

example : 1 + 1 = 2 := sorry

theorem square (n : Nat) : n < n * n := sorry

theorem sketch (n : Nat) : n ≤ n + 1 := by
  have h : n = 3 := sorry
  omega

theorem leaning : 2 < 2 * 2 ∧ 2 = 2 := ⟨square 2, sorry⟩

theorem vacuous (n : Nat) (h : n < 0) : n = 7 := sorry

/-- warning: declaration uses `sorry` -/
#guard_msgs in
theorem pinned : 1 = 1 := sorry
end Proj
"""
USER = """import Proj.Basic

theorem use (n : Nat) : Proj.twice n = 2 * n ∧ 0 < 1 := by
  refine ⟨Proj.twice_eq n, ?_⟩
  sorry
"""
EXPECTED = {
    "Proj.twice_eq": "proved",
    "Proj.pair": "proved",
    "Proj.data": "unresolved",
    "Proj.halvings": "proved",
    "Proj.big": "proved",
    "Proj.right_nil.go": "proved",
    "example@25": "proved",
    "Proj.square": "refuted",
    "Proj.sketch": "unresolved",
    "Proj.leaning": "unresolved",
    "Proj.vacuous": "proved",
    "use": "proved",
}
SAVED = BASIC.replace("\n", "\r\n").encode()


@pytest.fixture(scope="module")
def proved(tmp_path_factory, cli):
    files = {"Proj.lean": "import Proj.User\n", "Proj/Basic.lean": SAVED, "Proj/User.lean": USER}
    root = make_project(tmp_path_factory.mktemp("runs") / "mes preuves é", files)
    return root, cli("prove", "--timeout", 20, cwd=root)


def copy_of(proved, tmp_path):
    root, reply = proved
    return shutil.copytree(root, tmp_path / "copy é"), reply.result["run_dir"]


def test_goals_lists_every_kind_of_hole(proved, cli):
    listed = {goal["name"]: goal for goal in cli("goals", cwd=proved[0]).result["goals"]}
    assert list(listed) == list(EXPECTED)
    pair = listed["Proj.pair"]
    assert (pair["file"], pair["line"], len(pair["holes"])) == ("Proj/Basic.lean", 12, 2)
    assert "data" in listed["Proj.data"]["holes"][0]["obstacle"]


def test_prove_settles_each_and_changes_no_file(proved):
    root, reply = proved
    goals = {goal["name"]: goal for goal in reply.result["goals"]}
    assert {name: goal["status"] for name, goal in goals.items()} == EXPECTED
    assert (reply.code, reply.result["solved"], reply.result["total"]) == (0, 8, 12)
    assert all((g["rung"] == "audited") == (g["status"] != "unresolved") for g in goals.values())
    assert re.search(r"n = [01]", goals["Proj.square"]["reason"])
    assert "wrong sketch" in goals["Proj.sketch"]["reason"]
    assert "waits on Proj.square" in goals["Proj.leaning"]["reason"]
    assert "contradictory" in goals["Proj.vacuous"]["reason"]
    assert (root / "Proj/Basic.lean").read_bytes() == SAVED


def test_apply_replaces_holes_alone(proved, cli, tmp_path):
    root, run = copy_of(proved, tmp_path)
    assert cli("apply", "--run-dir", run, cwd=root).result["files"] == [
        "Proj/Basic.lean",
        "Proj/User.lean",
    ]
    written = (root / "Proj/Basic.lean").read_bytes()
    kept = re.split(rb"sorry(?! in a comment)|admit|(?=/-- |theorem )", SAVED)
    assert re.fullmatch(b".*?".join(map(re.escape, kept)), written, re.DOTALL)
    assert b"\n" not in written.replace(b"\r\n", b"")
    left = [goal["name"] for goal in cli("goals", cwd=root).result["goals"]]
    assert left == ["Proj.data", "Proj.square", "Proj.sketch", "Proj.leaning"]


def test_an_edit_is_never_overwritten(proved, cli, tmp_path):
    root, run = copy_of(proved, tmp_path)
    edited = b"-- my note\r\n" + SAVED.replace(b"twice n = 2 * n", b"twice n = n * 2 + 0")
    (root / "Proj/Basic.lean").write_bytes(edited)
    (root / "Proj/User.lean").unlink()
    result = cli("apply", "--run-dir", run, cwd=root).result
    now = (root / "Proj/Basic.lean").read_bytes()
    assert now.startswith(b"-- my note") and b"n * 2 + 0 := by\r\n  sorry" in now
    assert b"decreasing_by sorry" not in now and not (root / "Proj/User.lean").exists()
    assert any("Proj.twice_eq" in why for why in result["skipped"])


def test_a_moved_run_replays_and_a_changed_proof_does_not(proved, cli, tmp_path):
    moved = shutil.copytree(proved[0] / proved[1].result["run_dir"], tmp_path / "moved")
    assert cli("replay", "--run-dir", moved).code == 0
    proof = next(moved.glob("proofs/*/User.lean"))
    proof.write_text(proof.read_text() + "\n")
    reply = cli("replay", "--run-dir", moved)
    assert reply.code == 4 and "User.lean" in reply.error["message"]


def test_init_makes_a_campaign_of_the_public_theorems(proved, cli, tmp_path):
    root, _ = copy_of(proved, tmp_path)
    result = cli("init", cwd=root).result
    assert {"Proj.twice_eq", "use"} <= set(result["goals"]) and "Proj.pair" in result["skipped"]
    # Under the name `Evolved.Proj.sketch`, it would hide the user's `Proj` from the `open`.
    proof = "theorem Proj_sketch (n : Nat) : n ≤ n + 1 := by omega\nopen Proj\ndef again := twice\ndef Proj_square := Proj.square\n"
    seed = (root / "seed.lean").read_text()
    (root / "child.lean").write_text(
        seed.replace("-- EVOLVE-BLOCK-END", f"{proof}-- EVOLVE-BLOCK-END")
    )
    assert cli("evaluate", "child.lean", cwd=root).result["evaluations"][0]["accepted"] == [
        "Proj.sketch"
    ]
    assert cli("init", cwd=root).code == 2


def test_a_module_whose_warnings_are_errors(cli, tmp_path):
    text = "module\n\npublic def one := 1\n\npublic theorem a : one = 1 := by sorry\n\ntheorem b (n : Nat) : n ≤ n + one := sorry\n"
    root = make_project(
        tmp_path, {"Proj.lean": text}, lakefile_extra="leanOptions = {warningAsError = true}"
    )
    assert cli("prove", "--write").result["solved"] == 2
    assert subprocess.run(["lake", "build"], cwd=root, capture_output=True).returncode == 0


def test_a_statement_needs_no_project(cli):
    reply = cli("prove", "--statement", "theorem t (a b : Nat) : a - b + b = a")
    assert reply.code == 0 and reply.result["goals"][0]["status"] == "refuted"
    assert "t_refuted : ¬ ∀ (a b : Nat), a - b + b = a" in reply.result["goals"][0]["proof"]


def test_exit_classes(cli, tmp_path):
    # A false hole ends its search at once.
    files = {"Proj.lean": "", "Open.lean": "opaque p : Prop\ntheorem t : p := False.elim sorry\n"}
    make_project(tmp_path, files | {"Broken.lean": "theorem t : Nope.x := sorry\n"})
    assert (cli("prove").code, cli("prove", "Missing.lean").code) == (0, 2)
    assert cli("prove", "Open.lean").code == 5
    assert 'did you mean "t"' in cli("prove", "Open.lean", "--name", "tt").error["message"]
    broken = cli("prove", "Broken.lean")
    assert broken.code == 4 and "line 1" in broken.error["message"]


def test_a_killed_run_resumes_where_it_was(cli, tmp_path):
    theorems = "".join(f"theorem t{i} (n : Nat) : n < n + {i + 1} := sorry\n" for i in range(25))
    make_project(tmp_path, {"Proj.lean": theorems})

    def settled():
        lines = (
            line
            for log in tmp_path.glob("runs/*/events.jsonl")
            for line in log.read_text().split("\n")[:-1]
        )
        return [
            e["data"]["result"]["name"] for e in map(json.loads, lines) if e["kind"] == "settled"
        ]

    with subprocess.Popen(
        [sys.executable, "-m", "leanevolve", "prove"], stderr=subprocess.DEVNULL
    ) as first:
        while first.poll() is None and len(settled()) < 3:
            time.sleep(0.02)
        first.send_signal(signal.SIGKILL)
    assert cli("prove", "--resume", next(tmp_path.glob("runs/*"))).result["solved"] == 25
    assert len(settled()) == 25
