"""All files are replaced or none, whatever goes wrong."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.projects import make_project

from leanevolve.project.lake import Project
from leanevolve.project.transaction import (
    Change,
    InputsChangedError,
    finish_interrupted_write,
    replace_files,
)

NAMES = ("A.lean", "B.lean", "C.lean")
# Dies, or is interrupted, at the given call of a function that the transaction uses.
WRITER = """
import os, resource, signal, sys
from pathlib import Path
from leanevolve.project.lake import Project
from leanevolve.project.transaction import Change, replace_files

fault, left = sys.argv[1], int(sys.argv[2])
def at_file_operation(event, _):
    global left
    if event in ("os.rename", "os.remove", "os.chmod") and (left := left - 1) == 0:
        os.kill(os.getpid(), getattr(signal, fault))
if fault == "FULL":
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
else:
    sys.addaudithook(at_file_operation)
changes = {Path(f"{n}.lean"): Change(b"old", b"new" * 300**i) for i, n in enumerate("ABC")}
replace_files(Project(Path()), changes, lambda: True)
"""


@pytest.fixture
def project(tmp_path):
    return Project(make_project(tmp_path, dict.fromkeys(NAMES, "old")))


def changes(project):
    return {project.root / name: Change(b"old", b"new") for name in NAMES}


def contents(project):
    assert not list(project.root.glob(".leanevolve-*"))
    return {(project.root / name).read_text()[:3] for name in NAMES}


@pytest.mark.parametrize("fault", ["SIGKILL", "SIGINT"])
def test_a_signal_at_any_file_operation(project, fault):
    outcomes = set()
    for moment in range(1, 14):
        for name in NAMES:
            (project.root / name).write_text("old")
        subprocess.run([sys.executable, "-c", WRITER, fault, str(moment)], capture_output=True)
        finish_interrupted_write(project)
        [outcome] = contents(project)
        outcomes.add(outcome)
    assert outcomes == {"old", "new"}


def test_a_full_disk(project):
    done = subprocess.run([sys.executable, "-c", WRITER, "FULL", "0"], capture_output=True)
    assert b"File too large" in done.stderr and contents(project) == {"old"}


def test_a_read_only_file_and_a_changed_input(project):
    with pytest.raises(InputsChangedError):
        replace_files(project, changes(project), lambda: False)
    (project.root / "C.lean").chmod(0o444)
    with pytest.raises(PermissionError, match=r"C\.lean"):
        replace_files(project, changes(project), lambda: True)
    assert contents(project) == {"old"}


def test_a_link_stays_and_its_target_keeps_its_mode(project):
    target = (project.root / "B.lean").rename(project.root / "real.txt")
    target.chmod(0o640)
    (project.root / "B.lean").symlink_to(target)
    replace_files(project, changes(project), lambda: True)
    assert contents(project) == {"new"} and Path("B.lean").is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
