import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from support.campaigns import events, fenced, forge
from support.cluster import until
from support.model import ScriptedModel
from support.problems import recorded, started, statuses, sums, write_set

from leanevolve.library.store import Store
from leanevolve.project.toolchain import find_toolchain

ANSWER = "abbrev answer_solution : Nat := sorry\n-- 4\n"
FALSE = "theorem small (a : Nat) (h : 2 < a) : next a < 5 :="
PROBLEMS = [
    (
        "../same name",
        "theorem open_lemma : False := sorry\n",
        "theorem t (a : Nat) : a ≤ a + 1 := by",
    ),
    ("../same name", "namespace N\ndef next (n : Nat) := n + 1", f"/-- No. -/\n{FALSE}"),
    ("ill_typed", "", "theorem t : (1 : Nat) = true := by sorry"),
    ("no_import", "import Absent\n", "theorem t : True := by sorry"),
    ("no_import_either", "import Absent\n", "theorem u : True := by sorry"),
    ("answer", ANSWER, "theorem answer : answer_solution = answer_solution :=\nsorry"),
    ("parts", "", "theorem parts_1 : False := sorry\ntheorem parts_2 : True := sorry"),
]


@pytest.fixture(scope="module")
def finished(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench é")
    keys = ("name", "header", "formal_statement")
    write_set(folder / "set.jsonl", (dict(zip(keys, row, strict=True)) for row in PROBLEMS))
    options = ["--workers", 1, "--timeout", 120]
    reply = cli("bench", "set.jsonl", *options, cwd=folder, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert reply.code == 0, reply.stdout
    return folder, reply


def test_each_problem_gets_its_own_verdict(finished):
    folder, reply = finished
    problems = reply.result["problems"]
    assert [p["name"] for p in problems] == [row[0] for row in PROBLEMS]
    assert [p["status"] for p in problems] == ["proved", "refuted", *["unresolved"] * 5]
    assert (reply.result["solved"], reply.result["total"]) == (1, 7)
    assert reply.result["unresolved"] == {"statement": 4, "data": 1}
    causes = ["open_lemma", "false when", "not elaborate", "Absent", "Absent", "answers", "parts"]
    assert all(cause in p["reason"] for cause, p in zip(causes, problems, strict=True))
    assert str(folder) not in (folder / reply.result["run_dir"] / "events.jsonl").read_text()
    assert not re.search(r"\| +(distributed|dask)\b", reply.stderr)


def test_files_stand_alone(finished):
    folder, reply = finished
    proved, refuted = ((folder / p["file"]).read_text() for p in reply.result["problems"][:2])
    assert PROBLEMS[0][2] in proved
    assert refuted.startswith(PROBLEMS[1][1])
    assert "theorem small_refuted : ¬ ∀ (a : Nat) (h : 2 < a), next a < 5" in refuted
    assert FALSE not in refuted
    for text, name in ((proved, "t"), (refuted, "small_refuted")):
        Path("Check.lean").write_text(f"{text}\n#print axioms {name}\n")
        lean = find_toolchain(None).program("lean")
        done = subprocess.run([lean, "Check.lean"], capture_output=True, text=True, check=True)
        assert "sorry" not in done.stdout
        axioms = re.findall(r"[\w.]+", done.stdout.partition("axioms: [")[2])
        assert set(axioms) <= {"propext", "Quot.sound", "Classical.choice"}


def test_replay_agrees_with_a_moved_run_and_not_with_a_forged_one(finished, cli):
    folder, reply = finished
    run = shutil.copytree(folder / reply.result["run_dir"], Path("moved"))
    assert cli("replay", "--run-dir", run).result["rechecked"] == 2
    assert "ill_typed" in Path(cli("report", "--run-dir", run).result["path"]).read_text()

    def promote(kind, data):
        if kind == "result":
            lie = data["name"] == "ill_typed"
            data |= {"status": "proved" if lie else "unresolved", "rung": "audited"}

    forge(run, promote)
    forged = cli("replay", "--run-dir", run)
    assert forged.code == 4
    assert "ill_typed" in forged.error["message"]


def test_a_run_says_what_it_was_and_keeps_its_library_to_itself(finished):
    folder, reply = finished
    [facts] = events(folder / reply.result["run_dir"], "run_started")
    assert len(facts["data_sha256"]) == 64
    assert {"seed", "settings", "model", "library_mode"} <= facts.keys()
    assert {"toolchain", "dependencies", "packages", "git"} <= facts["provenance"].keys()
    assert Store(folder / reply.result["run_dir"] / ".work/library.sqlite").all()
    assert not (folder / ".leanevolve").exists()


def test_a_bad_line_stops_the_run_before_it_is_made(cli):
    write_set(Path("set.jsonl"), [*sums(2), {"name": "empty"}])
    reply = cli("bench", "set.jsonl")
    assert reply.code == 4
    assert "line 3" in reply.error["message"]
    assert not Path("runs").exists()


def test_a_killed_run_resumes_without_its_data_and_pays_for_nothing_twice(cli):
    data, go_on = write_set(Path("set.jsonl"), sums(3)), threading.Event()

    def script(request):
        if "sum_2" in request.text:
            go_on.wait(300)
        return fenced("omega" if "sum_0" in request.text else "exact nothing")

    with ScriptedModel(script) as model:
        options = ["--strategy", "sample", "--attempts", 1, "--workers", 1, *model.options]
        with started("bench", data, *options) as first:
            until(lambda: len(recorded("result")) == 2)
            first.kill()
        go_on.set()
        data.unlink()
        reply = cli("bench", "--resume", next(Path("runs").iterdir()), "--yes")
    assert statuses(reply) == {"sum_0": "proved", "sum_1": "unresolved", "sum_2": "unresolved"}
    assert [sum(f"sum_{i}" in r.text for r in model.requests) for i in (0, 1)] == [1, 1]
    assert len(recorded("result")) == 3
    assert Path(reply.result["problems"][0]["file"]).is_file()
