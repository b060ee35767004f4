"""Fixtures that every test shares. Lean, Lake and the command line are the real ones."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest
from hypothesis import settings
from support.campaigns import copy_example

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Each test stands in its own empty folder, with none of the developer's settings."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("LEANEVOLVE_", "OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    return tmp_path


@pytest.fixture
def demo(workspace):
    return copy_example("demo", workspace)


@dataclass
class Reply:
    code: int
    stdout: str
    stderr: str

    @property
    def receipt(self):
        return json.loads(self.stdout)

    @property
    def result(self):
        return self.receipt["result"]

    @property
    def error(self):
        return self.receipt["error"]


@pytest.fixture(scope="session")
def cli():
    """Run `leanevolve ARGS --json` as a user would. No command may ever print a traceback."""

    def run(*arguments, cwd=None, env=None, as_json=True, timeout=600):
        flags = ["--json"] if as_json else []
        done = subprocess.run(
            [sys.executable, "-m", "leanevolve", *map(str, arguments), *flags],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return Reply(done.returncode, done.stdout, done.stderr)

    return run
