import os
import subprocess
import sys
from pathlib import Path

import pytest

from leanevolve.core.errors import UsageError
from leanevolve.core.settings import raw_section, section
from leanevolve.llm.settings import Caps, ModelSection


def test_each_source_overrides_those_before_it_key_by_key(monkeypatch):
    Path("leanevolve.toml").write_text(
        "[profiles.Big]\na = 1\n[profiles.p]\na = 1\nb = 1\nc = 1\nd = 1"
    )
    Path("leanevolve.local.toml").write_text("[profiles.p]\nb = 2\nc = 2\nd = 2")
    monkeypatch.setenv("LEANEVOLVE_PROFILES__P__C", "3")
    monkeypatch.setenv("LEANEVOLVE_PROFILES__P__D", "3")
    assert raw_section("profiles", {"p": {"a": None, "d": 0}}) == {
        "Big": {"a": 1},
        "p": {"a": 1, "b": 2, "c": "3", "d": 0},
    }


@pytest.mark.parametrize("text", ['["a"]', '{"a": 1}', '"a"', "null", "7", "", "É\udcff"])
def test_a_variable_is_text_and_never_json(monkeypatch, text):
    monkeypatch.setenv("LEANEVOLVE_MODEL__NAME", text)
    monkeypatch.setenv("LEANEVOLVE_MODEL__FALLBACK__NAME", text)
    assert raw_section("model") == {"name": text, "fallback": {"name": text}}


def test_dotenv_and_variables_that_name_no_key_are_ignored(monkeypatch):
    Path(".env").write_text("LEANEVOLVE_MODEL__NAME=from-dotenv\n")
    monkeypatch.setenv("LEANEVOLVE_MODEL", '{"name": "whole"}')
    monkeypatch.setenv("LEANEVOLVE_MODEL__PROFILE", "p")
    assert raw_section("model") == {"profile": "p"}


def test_a_misspelt_variable_fails_its_own_section_with_a_suggestion(monkeypatch):
    monkeypatch.setenv("LEANEVOLVE_BUDGET__MAX_UDS", "2")
    section("model", ModelSection)
    with pytest.raises(UsageError, match='did you mean "max_usd"'):
        section("budget", Caps)


@pytest.mark.parametrize("order", [1, -1])
def test_a_key_given_as_both_value_and_table_does_not_break_other_sections(monkeypatch, order):
    for name in ["LEANEVOLVE_MODEL__NAME", "LEANEVOLVE_MODEL__NAME__A__B"][::order]:
        monkeypatch.setenv(name, "x")
    assert section("budget", Caps) == Caps()


def test_help_does_not_import_pydantic():
    command = [sys.executable, "-m", "leanevolve", "--help"]
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    imports = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stderr
    assert "typer" in imports
    assert "pydantic" not in imports
