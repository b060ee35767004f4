import tomllib
from pathlib import Path

import pytest

from leanevolve.core.errors import LeanEvolveError
from leanevolve.workflows.configure import configure

LOCAL = Path("leanevolve.local.toml")
KEY = "sk-" + "a1" * 16


def stored():
    return tomllib.loads(LOCAL.read_text())


def test_options_add_to_the_file_and_are_then_in_force(cli):
    LOCAL.write_bytes(b"\xef\xbb\xbf[kernel]\r\nworkers = 1\r\n")
    reply = cli("configure", "--model", "m", "--price", "1,2", "--max-usd", "0", "--runs", "é x")
    assert (reply.result["model"]["name"], reply.result["budget"]["max_usd"]) == ("m", 0)
    assert stored()["kernel"] == {"workers": 1}
    assert stored()["storage"] == {"runs": "é x"}


def test_without_options_nothing_is_written():
    assert configure({"model": {"name": None}}, ()).model["route"] == "builtin"
    assert not LOCAL.exists()


def test_another_model_does_not_keep_the_route_or_price_of_the_last():
    configure({"model": {"name": "cheap", "price": "0,0"}}, ())
    configure({"model": {"name": "dear"}}, ())
    assert stored() == {"model": {"name": "dear"}}
    configure({"model": {"command": 'agent --key "$AGENT_KEY"'}}, ())
    assert list(stored()["model"]) == ["command"]
    configure({}, ["model.command"])
    assert stored() == {}


def test_ledger_paths_start_where_the_user_stands(workspace, monkeypatch):
    Path("leanevolve.toml").touch()
    Path("deep").mkdir()
    monkeypatch.chdir("deep")
    configure({"ledger": {"database": Path("l.sqlite"), "artifacts": Path("../files")}}, ())
    monkeypatch.chdir(workspace)
    assert stored()["ledger"] == {"database": "deep/l.sqlite", "artifacts": "files"}
    assert Path("deep/l.sqlite").is_file()
    assert Path("files").is_dir()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ledger": {"database": Path("l.sqlite")}}, "together"),
        ({"ledger": {"database": Path("notes.txt"), "artifacts": Path("f")}}, "not a ledger"),
        ({"storage": {"runs": Path("notes.txt/runs")}}, "not a folder"),
        ({"budget": {"max_usd": -1}}, "max_usd"),
        ({"model": {"profile": "nope"}}, "no profile"),
        ({"model": {"name": "m", "command": "c"}}, "cannot both be set"),
        ({"model": {"api_key_env": KEY}}, "not the key"),
        ({"model": {"name": KEY}}, "never stored"),
        ({"model": {"base_url": "http://me:longpassword@localhost/v1"}}, "never stored"),
        ({"model": {"base_url": "http://localhost/v1?key=longpassword"}}, "never stored"),
        ({"model": {"command": "agent --api-key longpassword"}}, "never stored"),
    ],
)
def test_a_refused_change_leaves_the_file_as_it_was(options, cause):
    Path("notes.txt").write_text("some notes\n" * 100)
    LOCAL.write_text("# mine\n[budget]\nmax_calls = 3\n")
    with pytest.raises(LeanEvolveError, match=cause) as refusal:
        configure(options, ())
    assert LOCAL.read_text() == "# mine\n[budget]\nmax_calls = 3\n"
    assert KEY not in refusal.value.message
    assert "longpassword" not in refusal.value.message
