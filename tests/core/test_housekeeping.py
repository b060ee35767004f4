"""What commands leave in a workspace is bounded, and hidden from git."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from leanevolve.campaign.inputs import KEPT_POINTERS, remember_config
from leanevolve.cli.task import Outcome, conclude
from leanevolve.core import process
from leanevolve.core.paths import KEPT_BYTES, KEPT_FILES, state_dir, user_cache
from leanevolve.library.store import Store
from leanevolve.project.config import ConfigFile
from leanevolve.workflows.configure import configure


def git(*arguments):
    return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout


def untracked():
    return git("ls-files", "--others", "--exclude-standard").splitlines()


def old_files(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / f"old-{n}" for n in range(count)]
    for n, file in enumerate(files):
        file.touch()
        os.utime(file, (n, n))
    return files


def test_new_receipts_displace_the_oldest_and_never_each_other():
    old = old_files(state_dir("receipts"), KEPT_FILES + 5)
    for _ in range(3):
        conclude("ledger status", Outcome({}), as_json=True)
    assert len(list(state_dir("receipts").glob("*-ledger-status.json"))) == 3
    assert [file for file in old if file.exists()] == old[8:]


def test_large_logs_are_deleted_before_the_count_is_reached():
    large, small = old_files(state_dir("logs"), 2)
    os.truncate(large, KEPT_BYTES + 1)
    os.utime(large, (0, 0))
    new = process.write_log("a", b"new")
    assert set(state_dir("logs").iterdir()) == {small, new}


def test_writers_may_prune_at_the_same_time():
    old_files(state_dir("logs"), KEPT_FILES)
    with ThreadPoolExecutor(8) as threads:
        logs = list(threads.map(lambda n: process.write_log("a", b"%d" % n), range(50)))
    assert [int(log.read_bytes()) for log in logs] == list(range(50))


def test_a_long_log_keeps_its_start_and_its_end(workspace):
    done = process.run(["seq", "500000"], cwd=workspace, env=os.environ, timeout=60, label="seq")
    (log,) = state_dir("logs").iterdir()
    assert log.stat().st_size <= process.MAX_LOG_BYTES < len(done.stdout)
    assert log.read_text().startswith("$ seq 500000\nexit: 0\n1\n")
    assert log.read_text().endswith("\n500000\n")


def test_only_the_newest_campaigns_are_remembered(workspace, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(workspace / "cache"))
    old = old_files(user_cache() / "campaigns", KEPT_POINTERS + 1)
    remember_config("a run", ConfigFile(workspace / "evolve.json", None))
    assert [file for file in old if file.exists()] == old[2:]


def test_the_default_library_is_hidden_from_git():
    git("init", "-q")
    Store().add("True", "trivial")
    assert Path(".leanevolve/library.sqlite").is_file()
    assert untracked() == []


@pytest.mark.parametrize("folder", [".", "data", ".leanevolve"])
def test_a_folder_of_the_user_is_never_hidden(folder):
    git("init", "-q")
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "notes.md").touch()
    Store(Path(folder, "library.sqlite")).add("True", "trivial")
    assert untracked() == [str(Path(folder, name)) for name in ("library.sqlite", "notes.md")]


def test_local_settings_are_hidden_from_git_once(workspace, monkeypatch):
    git("init", "-q")
    exclude = workspace / ".git/info/exclude"
    exclude.parent.mkdir(exist_ok=True)
    exclude.write_text("mine")
    Path("deep").mkdir()
    monkeypatch.chdir("deep")
    for cap in (1, 2):
        configure({"budget": {"max_usd": cap}}, ())
    assert Path("leanevolve.local.toml").is_file()
    assert untracked() == []
    assert exclude.read_text() == "mine\nleanevolve.local.toml\n"
