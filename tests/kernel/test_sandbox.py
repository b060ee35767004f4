import pytest
from support.projects import make_project

from leanevolve.core import process
from leanevolve.project.lake import Project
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
