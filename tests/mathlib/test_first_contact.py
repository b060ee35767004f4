"""A Mathlib that is not built, that is a path dependency, or that is the project itself."""

import shutil

from support.mathlib import BY_PATH, commit_all, make_mathlib
from support.projects import builds, make_project

from leanevolve.project.lake import Project

HOLE = "import Mathlib\ntheorem easy (a b : ℕ) : a ≤ b + a := sorry\n"


def compiled(root):
    return {path: path.stat().st_mtime_ns for path in root.rglob("*.olean")}


def test_an_unbuilt_mathlib_is_named_at_once_and_never_compiled(workspace, cli):
    commit_all(upstream := make_mathlib(workspace / "upstream"))
    require = f'[[require]]\nname = "mathlib"\ngit = "{upstream}"\n'
    root = make_project(workspace / "proj", {"Proj.lean": HOLE}, lakefile_extra=require)
    assert builds(root)
    mathlib = root / ".lake/packages/mathlib"
    # Out of date, never built, and not even cloned.
    for lost in (mathlib / ".lake/build/lib/lean/Mathlib.olean", mathlib / ".lake", root / ".lake"):
        shutil.rmtree(lost) if lost.is_dir() else lost.unlink()
        before = compiled(root)
        for command in (["prove"], ["search", "a ≤ b"]):
            reply = cli(*command, cwd=root)
            assert reply.code == 3 and "lake exe cache get" in reply.error["recovery"]
        assert compiled(root) == before
    assert "lake exe cache get" in cli("doctor", cwd=root).error["recovery"]


def test_mathlib_by_path_is_borrowed_by_a_run_and_its_replay(home, workspace, cli):
    shutil.copytree(home / "mathlib", mathlib := workspace / "mathlib")
    root = make_project(workspace / "proj", {"Proj.lean": HOLE}, lakefile_extra=BY_PATH)
    assert builds(root)
    before = compiled(mathlib)
    run = root / cli("prove", "--write", cwd=root).result["run_dir"]
    assert not list(run.rglob("Notation.lean"))
    assert cli("replay", "--run-dir", run, cwd=root).code == 0
    assert compiled(mathlib) == before
    assert "--project" in cli("replay", "--run-dir", run).error["recovery"]
    (mathlib / "Mathlib.lean").write_text("")
    assert "not as the run had it" in cli("replay", "--run-dir", run, cwd=root).error["message"]


def test_mathlib_as_the_project_is_used_in_place(home, workspace, cli):
    shutil.copytree(home / "mathlib", root := workspace / "mathlib")
    (root / "Mathlib/Mine.lean").write_text(HOLE.replace("Mathlib", "Mathlib.Notation"))
    (root / "Mathlib.lean").write_text("import Mathlib.Mine\n")
    assert builds(root)
    before = compiled(root)
    result = cli("prove", "Mathlib/Mine.lean", "--write", cwd=root).result
    assert result["solved"] == 1 and "sorry" not in (root / "Mathlib/Mine.lean").read_text()
    assert not list((root / result["run_dir"]).rglob("Notation.lean"))
    assert cli("replay", "--run-dir", result["run_dir"], cwd=root).code == 0
    assert {path: compiled(root)[path] for path in before if path.stem != "Mine"}.items() <= (
        before.items()
    )
    assert builds(root)


def test_lake_gets_its_own_variables_and_no_key(workspace, monkeypatch):
    names = ("https_proxy", "SSH_AUTH_SOCK", "LAKE_CACHE_DIR", "LAKE_CACHE_KEY", "OPENAI_API_KEY")
    for name in names:
        monkeypatch.setenv(name, str(workspace / "planted"))
    said = Project(make_project(workspace, {})).lake("env", "env")
    given = {line.partition("=")[0] for line in said.splitlines() if "planted" in line}
    assert given == set(names[:3])


def test_a_long_build_shows_lakes_progress(workspace):
    files = {
        "Proj.lean": "import Proj.A\n#eval IO.sleep 2500\n",
        "Proj/A.lean": "#eval IO.sleep 1000",
    }
    project, said = Project(make_project(workspace, files)), []
    project.runner.progress = said.append
    project.build()
    assert any("Built Proj.A" in line for line in said)
