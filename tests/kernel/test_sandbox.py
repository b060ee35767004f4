import shutil

import pytest
from support.projects import make_project

from leanevolve.core import process
from leanevolve.project.lake import Project
from leanevolve.workers import sandbox
from leanevolve.workers.sandbox import Sandbox, missing_containment


@pytest.mark.skipif(bool(missing_containment()), reason=missing_containment())
def test_keys_are_masked_wherever_they_are_read_from(workspace, monkeypatch):
    keys = ["work/.env", "work/leanevolve.local.toml", "work/here/.env", "secrets/dev"]
    make_project(workspace, {"Proj.lean": "-- public\n"} | dict.fromkeys(keys, "# planted\n"))
    (workspace / ".env").symlink_to("secrets/dev")
    monkeypatch.chdir(workspace / "work/here")
    project = Project(workspace)
    command = ["/bin/cat", *(project.root / name for name in ("Proj.lean", ".env", *keys))]
    environment = project.toolchain.environment()
    done = process.run(Sandbox(project).wrap(command), cwd=workspace, env=environment, timeout=60)
    assert done.stdout == "-- public\n", done.stderr


@pytest.fixture
def forbidden_bubblewrap(workspace, monkeypatch):
    """Returns the real program, after putting one that fails ahead of it on the path."""
    real = shutil.which("bwrap")
    (program := workspace / "bin/bwrap").parent.mkdir()
    program.write_text("#!/bin/sh\necho 'no user namespaces' >&2\nexit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    return real


@pytest.mark.skipif(bool(missing_containment()), reason=missing_containment())
def test_the_systems_bubblewrap_serves_where_ours_is_forbidden(
    workspace, forbidden_bubblewrap, monkeypatch
):
    monkeypatch.setattr(sandbox, "SYSTEM_BUBBLEWRAP", forbidden_bubblewrap)
    assert not sandbox.containment_warning(())
    assert Sandbox(Project(make_project(workspace, {}))).wrap(["x"])[0] == forbidden_bubblewrap


def test_with_no_sandbox_the_user_hears_so_before_the_model_is_asked(
    workspace, forbidden_bubblewrap, cli
):
    make_project(workspace, {"Proj.lean": "theorem t (p : Prop) : p := sorry\n"})
    patch = "from leanevolve.workers import sandbox\nsandbox.SYSTEM_BUBBLEWRAP = 'absent'\n"
    (workspace / "sitecustomize.py").write_text(patch)
    options = ["--strategy=sample", "--attempts=1", "--yes", "--model-command", "cat >/dev/null"]
    said = cli("prove", *options, env={"PYTHONPATH": str(workspace)}).stderr
    assert 0 <= said.index("with no sandbox") < said.index("Searched")
    assert "no user namespaces" in said
