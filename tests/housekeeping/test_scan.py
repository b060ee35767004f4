import runpy
import subprocess
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from leanevolve.workflows.checks import release, scan

ROOT = Path(__file__).resolve().parents[2]
LOCK = runpy.run_path(str(ROOT / "scripts/lock.py"))
KEY = "sk-" + "a1" * 16


def test_leaks_are_placed_and_never_quoted(workspace, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "an-odd-shaped-secret")
    lines = [f"k = {KEY}", "/home" + "/ann/x", "an-odd-shaped-secret", f"{workspace}/runs"]
    harmless = ["task-with-a-long-name-of-2-parts", "https://example.com/home/page/", "~/.cache"]
    Path("é a.txt").write_bytes("\r\n".join(lines + harmless).encode())
    Path(".env").write_text(KEY)
    assert list(scan.leaks(scan.published_files(workspace), workspace)) == [
        "é a.txt:1 holds a key",
        "é a.txt:2 holds a local path",
        "é a.txt:3 holds a key",
        "é a.txt:4 holds a local path",
    ]


def test_in_a_repository_only_ignored_files_are_left_out(workspace):
    subprocess.run(["git", "init", "-q"], check=True)
    for name, text in {".gitignore": "private\n", "private": KEY, ".env": KEY}.items():
        Path(name).write_text(text)
    assert list(scan.leaks(scan.published_files(workspace), workspace)) == [".env:1 holds a key"]


def test_links_must_reach_a_file_and_a_heading(workspace):
    Path("a b.md").write_text("\ufeff# The `prove` task, étendu\r\n")
    Path("index.md").write_text(
        "[a](a%20b.md#the-prove-task-étendu) [b](https://example.com/x) `[c](code.md)`\n\n"
        "[d](<a b.md#other>) ![e](gone.png) [f][ref]\n\n[ref]: gone.md\n\n```\n[g](code.md)\n```\n"
    )
    found = scan.broken_links(scan.published_files(workspace), workspace)
    targets = [fault.partition("links to ")[2].partition(",")[0] for fault in found]
    assert targets == ["a b.md#other", "gone.png", "gone.md"]


def test_the_checkout_holds_no_key_and_no_local_path():
    assert list(scan.leaks(scan.published_files(ROOT), ROOT)) == []


@given(st.lists(st.from_regex(r"[a-z0-9][a-z0-9._-]{0,9}", fullmatch=True), min_size=1))
def test_stripping_a_lock_keeps_file_names_and_hashes(parts):
    url = "https://example.com/" + "/".join(parts)
    lock = f'source = {{ registry = "{url}" }}\nsdist = {{ url = "{url}", hash = "sha256:1" }}\n'
    assert LOCK["without_addresses"](lock + "[package.metadata]\nx = []\n[[package]]\n") == (
        'source = { registry = "." }\n'
        f'sdist = {{ path = "{parts[-1]}", hash = "sha256:1" }}\n[[package]]\n'
    )


def test_a_stale_lock_is_found_without_an_index(workspace):
    project = (ROOT / "pyproject.toml").read_text()
    project = project.replace('"shinka-evolve==', '"left-pad", "shinka-evolve>')
    Path("pyproject.toml").write_text(project)
    Path("uv.lock").write_text((ROOT / "uv.lock").read_text() + "# https://example.com\n")
    faults = "\n".join(LOCK["faults"](workspace))
    for expected in ("download addresses", "whether left-pad is needed", "pins shinka-evolve"):
        assert expected in faults


def test_the_audit_checks_the_lock_in_this_checkout_only(monkeypatch):
    assert release.check_lockfile().status == "skipped"
    monkeypatch.chdir(ROOT)
    assert release.check_lockfile() == "uv.lock is current and holds no address"
