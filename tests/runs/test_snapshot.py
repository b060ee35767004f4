import shutil
import subprocess

import pytest
from support.projects import make_project

from leanevolve.core.errors import MissingToolError, ValidationError
from leanevolve.project.lake import Project
from leanevolve.runs.provenance import provenance
from leanevolve.runs.record import Run
from leanevolve.runs.snapshot import snapshot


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
    files = snapshot(project)
    assert "snapshot/packages/near/Near.lean" in files
    assert not [name for name in files if "Far" in name or "Stray" in name]
    with Run.create("prove", {"provenance": provenance(project)}, files) as run:
        run.finish("completed", {})
    shutil.rmtree(near)
    shutil.rmtree(far)

    with restored(run.folder, root) as copy:
        assert (copy.root / ".lake/build/lib/lean/Proj.olean").is_file()
        assert not (copy.root / ".lake/packages").exists()
    assert not copy.root.exists()

    with pytest.raises(MissingToolError, match="depends on far"), restored(run.folder):
        pass
    git(root / ".lake/packages/far", "commit", "--allow-empty", "-m", "Move on")
    with pytest.raises(ValidationError, match="far is at"), restored(run.folder, root):
        pass
