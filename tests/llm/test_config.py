import dataclasses
import os
import pty
import subprocess
import sys

import pytest

from leanevolve.cli.options import ModelOptions
from leanevolve.core.errors import MissingToolError, UsageError
from leanevolve.llm.config import load_models
from leanevolve.llm.consent import consent

# Nothing in this file makes a call.
LOCAL = {"model": "mine", "base_url": "http://localhost:8080/v1", "price": "1,2"}
SETTINGS = """
[model]
name = "base"
base_url = "http://localhost:8080/v1"
price = [0, 0]
parameters = { temperature = 0.5 }

[roles.planner]
name = "wise"
parameters = { reasoning_effort = "high" }

[roles.critic]
max_tokens = 100

[profiles.cheap]
name = "small"
fallback = { command = "cat" }
roles.auditor.name = "strict"
"""


def names(models, role):
    return [target.name for target in models.chain(role)]


def test_no_model_is_the_default_and_needs_no_consent(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a key alone asks for nothing")
    models = load_models(dataclasses.asdict(ModelOptions()))
    assert (models.builtin, models.ceiling(9)) == (True, 0)
    assert consent(models, yes=False) == {"given": "not_needed"}


def test_planning_imports_no_sdk_opens_no_socket_and_creates_nothing(workspace):
    program = """
import sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(1))
import leanevolve.llm.client
from leanevolve.llm.config import load_models
assert load_models({"model": "gpt-4o"}).ceiling(1) > 0
assert load_models({"model": "claude-sonnet-4-6"}).ceiling(1) > 0
assert not {"openai", "anthropic"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert not list(workspace.iterdir())


def test_roles_inherit_from_the_model(configure):
    configure(SETTINGS)
    models = load_models({})
    planner, critic = models.chain("planner")[0], models.chain("critic")[0]
    assert planner.spec.parameters == {"temperature": 0.5, "reasoning_effort": "high"}
    assert (planner.name, critic.name, critic.spec.max_tokens) == ("wise", "base", 100)


def test_a_profile_replaces_the_roles(configure):
    configure(SETTINGS)
    models = load_models({"profile": "cheap"})
    assert names(models, "planner") == ["small", "cat"]
    assert names(models, "auditor") == ["strict", "cat"]


def test_options_win_over_every_role(configure):
    configure(SETTINGS)
    assert load_models({"model": "builtin"}).builtin
    models = load_models({"model": "mine", "max_tokens": 7})
    assert {(target.name, target.spec.max_tokens) for target in models.targets} == {("mine", 7)}
    assert {target.route for target in load_models({"model_command": "cat"}).targets} == {"command"}


def test_an_unknown_price_is_never_zero_nor_another_models(configure, raised):
    configure(SETTINGS)
    assert load_models({}).ceiling(1, "prover") == 0
    error = raised(UsageError, consent, load_models({}), yes=True)
    assert "wise" in error.message
    assert "--price" in error.recovery
    assert load_models({"model": "gpt-4o"}).ceiling(1) > 0


def test_the_ceiling_is_the_worst_case_under_the_caps():
    # The whole prompt may be written to the provider's cache.
    each = ((1000 + 512) * 1.25 + 2 * 100) / 1e6
    ceilings = [
        load_models({**LOCAL, "max_tokens": 100, **caps}).ceiling(10, prompt_bytes=1000)
        for caps in ({}, {"max_calls": 2}, {"max_usd": 0.001})
    ]
    assert ceilings == pytest.approx([10 * each, 2 * each, 0.001])


@pytest.mark.parametrize(
    ("settings", "options", "cause"),
    [
        ("", {**LOCAL, "price": "3"}, "IN,OUT"),
        ("", {**LOCAL, "price": "-1,2"}, "price"),
        ("", {**LOCAL, "price": "nan,2"}, "price"),
        ("", {**LOCAL, "max_usd": float("inf")}, "max_usd"),
        ("", {**LOCAL, "base_url": "localhost:8080"}, "give a URL"),
        ("", {**LOCAL, "base_url": "http://localhost:canary"}, "give a URL"),
        ("", {**LOCAL, "model_command": "cat"}, "two routes"),
        ("", {"base_url": LOCAL["base_url"]}, "names no model"),
        ("", {"model_command": "cat 'open"}, "cannot be read"),
        (SETTINGS, {"profile": "cheep"}, 'did you mean "cheap"'),
        ('[roles.planer]\nname = "a"', {}, 'did you mean "planner"'),
        ('[roles.planner]\nname = "a"', {}, "have none"),
        ("[model]\nmax_token = 1", {}, 'did you mean "max_tokens"'),
        ("[model]\nparameters = { n = 8 }", {}, "set by LeanEvolve"),
        ('[model]\napi_key_env = "canary_4Kx9"', {}, "not the key"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(configure, settings, options, cause):
    configure(settings)
    with pytest.raises(UsageError, match=cause) as caught:
        consent(load_models(options), yes=True)
    assert "canary" not in repr(caught.value)


def test_a_hosted_model_needs_its_key(configure, workspace, raised):
    configure('[model]\nname = "gpt-4o"\napi_key_env = "MY_MODEL_KEY"')
    assert "MY_MODEL_KEY" in raised(MissingToolError, consent, load_models({}), True).recovery
    (workspace / ".env").write_text("export MY_MODEL_KEY=some-long-value\n")
    assert consent(load_models({}), True) == {"given": "--yes", "max_usd": 5, "max_calls": 500}


def test_without_a_terminal_spending_needs_yes(raised):
    assert "--yes" in raised(UsageError, consent, load_models(LOCAL), False).recovery


@pytest.mark.parametrize("answer", ["y", "", "no"])
def test_a_terminal_is_asked(monkeypatch, capsys, answer):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    with os.fdopen(terminal) as stdin, os.fdopen(keyboard):
        monkeypatch.setattr(sys, "stdin", stdin)
        if answer == "y":
            assert consent(load_models(LOCAL), False)["given"] == "terminal"
        else:
            with pytest.raises(UsageError):
                consent(load_models(LOCAL), False)
    assert "500 calls and $5" in capsys.readouterr().err


def test_a_resume_keeps_its_model_and_caps_unless_given_again():
    recorded = load_models({**LOCAL, "max_usd": 0.05}).describe()
    assert load_models({}, recorded).describe() == recorded
    assert load_models({"max_usd": 1}, recorded).caps.max_usd == 1
    other = load_models({"model": "gpt-4o"}, recorded)
    assert (other.caps.max_usd, other.chain("prover")[0].spec.price) == (0.05, None)
    assert load_models({"model": "builtin"}, recorded).builtin


@pytest.mark.parametrize(
    "options", [{"model_command": "cat"}, {"model": "a", "base_url": "https://example.com/v1"}]
)
def test_a_record_chooses_no_command_and_no_distant_host(options):
    with pytest.raises(UsageError, match="does not take from the record"):
        load_models({}, {"options": options})
    assert not load_models(options, load_models(options).describe()).builtin
