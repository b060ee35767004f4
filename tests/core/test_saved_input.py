"""Files as people save them give the clean file's result; those past a limit, a short refusal."""

import json
import os

import pytest
from support.campaigns import copy_example

from leanevolve.core.errors import LeanEvolveError
from leanevolve.core.paths import bundled
from leanevolve.core.settings import read_toml, storage
from leanevolve.llm.keys import variable
from leanevolve.project.config import load_config
from leanevolve.workflows.bench.problems import read_problems

CONFIG = (bundled("examples") / "demo" / "evolve.json").read_text(encoding="utf-8")
ROW = json.dumps({"name": "a", "formal_statement": "theorem a : ∀ n : Nat, n = n := by"})
READERS = {
    "evolve.json": lambda path: load_config(path).config,
    "leanevolve.toml": read_toml,
    "set.jsonl": lambda path: list(read_problems(path)),
    ".env": lambda path: variable("SAVED_KEY"),
}
CLEAN = {
    "evolve.json": CONFIG,
    "leanevolve.toml": '[model]\nname = "é"\n',
    "set.jsonl": f"{ROW}\n{ROW}\n",
    ".env": "OTHER=secret\nSAVED_KEY=${OTHER}\n",
}
REFUSED = {
    "given twice": ("evolve.json", CONFIG.replace('"weight": 10', '"weight": 10, "weight": 1')),
    "is given twice": ("set.jsonl", ROW.replace("{", '{"formal_statement": "", ')),
    "weight: give a finite": ("evolve.json", CONFIG.replace('"weight": 10', '"weight": NaN')),
    "surrogate": ("evolve.json", CONFIG.replace('"seed"', '"\\ud800"')),
    "null character": ("evolve.json", CONFIG.replace('"lean"', '"\\u0000"')),
    "unknown key": ("evolve.json", CONFIG.replace('"seed"', f'"{"s" * 10**5}"')),
    "not valid JSON": ("evolve.json", "[" * 10**6),
    "limit of 32": ("leanevolve.toml", f"[model]\n{'fallback.' * 200}name = 'x'"),
    "finite number": ("leanevolve.toml", "[model.parameters]\ntemperature = nan"),
    "no larger than": ("leanevolve.toml", f"[model.parameters]\nseed = {2**63}"),
    "not valid TOML": ("leanevolve.toml", f"[model]\nretries = {'9' * 5000}"),
}


@pytest.mark.parametrize("name", CLEAN)
def test_a_mark_other_line_ends_and_blanks_change_nothing(workspace, name):
    path = workspace / name
    path.write_bytes(CLEAN[name].encode())
    clean = READERS[name](path)
    path.write_bytes(("\ufeff\r\n" + CLEAN[name].replace("\n", " \t\r\n\r\n")).encode())
    assert READERS[name](path) == clean
    assert clean


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_is_short_and_names_its_cause(workspace, cause):
    name, text = REFUSED[cause]
    (workspace / name).write_bytes(text.encode())
    with pytest.raises(LeanEvolveError, match=cause) as refusal:
        READERS[name](workspace / name)
    assert len(refusal.value.message.encode()) < 1000


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
@pytest.mark.parametrize("name", ["evolve.json", "leanevolve.toml"])
def test_what_is_no_file_is_not_opened(workspace, name, make):
    make(name)
    with pytest.raises(LeanEvolveError, match="no file"):
        READERS[name](workspace / name)


def test_variables_that_multiply_each_other_are_not_expanded(workspace):
    lines = [f"A{n + 1}={f'${{A{n}}}' * 10}" for n in range(7)]
    (workspace / ".env").write_text("\n".join(["A0=x", *lines]))
    assert variable("A7") == "${A6}" * 10


def test_an_array_is_read_under_the_name_of_json_lines(workspace):
    (workspace / "set.jsonl").write_text(f"[\n  {ROW},\n  {ROW}\n]\n")
    assert [problem.id for problem in read_problems(workspace / "set.jsonl")] == ["a", "a#2"]


def test_a_tilde_that_is_nobodys_home_is_part_of_the_name(workspace):
    (workspace / "leanevolve.toml").write_text('[storage]\nruns = "~old runs"')
    assert storage().runs == workspace / "~old runs"


def test_a_terminal_without_unicode_gets_escapes(workspace, cli):
    copy_example("demo", workspace)
    (workspace / "evolve.json").write_bytes(CONFIG.replace('zero_right"', 'zéro"').encode())
    reply = cli("plan", "shinka", env={"PYTHONIOENCODING": "ascii"}, as_json=False)
    assert (reply.code, "z\\xe9ro" in reply.stdout) == (0, True)
