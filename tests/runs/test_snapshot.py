import shutil
import subprocess

import pytest
from support.projects import make_project

from leanevolve.core.errors import MissingToolError, ValidationError
from leanevolve.core.run_events import RunFinished, RunStarted
from leanevolve.project.lake import Project
from leanevolve.project.sources import Sources
from leanevolve.runs.provenance import provenance
from leanevolve.runs.record import Run
from leanevolve.runs.snapshot import Snapshot, snapshot


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def test_a_snapshot_rebuilds_with_its_own_path_dependency_and_a_borrowed_git_one(tmp_path):
    near = make_project(tmp_path / "near", {"Near.lean": "def near := 1\n"}, "Near")
    far = make_project(tmp_path / "far", {"Far.lean": "def far := 2\n"}, "Far")
    git(far, "init")
    git(far, "add", ".")
    git(far, "commit", "-m", "Start")
    root = make_project(
        tmp_path / "my project",
        {
            "Proj.lean": "import Near\nimport Far\nexample : near + far = 3 := rfl\n",
            "Stray.lean": "",
        },
        lakefile_extra=f'[[require]]\nname = "near"\npath = "../near"\n'
        f'[[require]]\nname = "far"\ngit = "{far}"\n',
    )
    project = Project(root)
    project.build()
    sources = Sources.read(project)
    files = snapshot(sources)
    assert "snapshot/packages/near/Near.lean" in files
    assert not [name for name in files if "Far" in name or "Stray" in name]
    with Run.create(RunStarted(kind="prove", provenance=provenance(sources)), files) as run:
        run.finish(RunFinished(outcome="completed"))
    shutil.rmtree(near)
    shutil.rmtree(far)

    restored = Snapshot.latest(run.folder).restored
    with restored(root) as copy:
        copy.build()
        assert (copy.root / ".lake/build/lib/lean/Proj.olean").is_file()
        assert not (copy.root / ".lake/packages").exists()
    assert not copy.root.exists()

    with pytest.raises(MissingToolError, match="depends on far"), restored():
        pass
    git(root / ".lake/packages/far", "commit", "--allow-empty", "-m", "Move on")
    with pytest.raises(ValidationError, match="far is at"), restored(root):
        pass
