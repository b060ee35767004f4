"""Which key goes to which endpoint. Only the tests with a server send anything."""

import pytest
from support.model import Answer

from leanevolve.core.errors import MissingToolError, UsageError
from leanevolve.llm.config import load_models
from leanevolve.llm.consent import consent

A, B = 'base_url = "https://a.test/v1"', 'base_url = "https://b.test/v1"'
LAN = "http://192.168.1.9:8080/v1"
MAIN = f'[model]\nname = "m"\n{A}\napi_key_env = "MINE"\n'
USUAL, CLAUDE = "OPENAI_API_KEY", "ANTHROPIC_API_KEY"


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for name in (USUAL, CLAUDE, "MINE", "OTHER"):
        monkeypatch.setenv(name, f"value-of-{name}")


def sent(options, role="critic"):
    return [t.key().removeprefix("value-of-") for t in load_models(options).chain(role)]


@pytest.mark.parametrize(
    ("settings", "options", "expected"),
    [
        (f'{MAIN}fallback = "n"', {}, ["MINE", "MINE"]),
        (f"{MAIN}[roles.critic]\n{B}", {}, [""]),
        (f'{MAIN}[roles.critic]\n{B}\napi_key_env = "OTHER"', {}, ["OTHER"]),
        (f'{MAIN}[roles.critic]\nbase_url = "https://a.test:8443/v1"', {}, [""]),
        (f'{MAIN}[roles.critic]\nbase_url = "https://A.test:443/v2"', {}, ["MINE"]),
        (f"{MAIN}[model.fallback]\n{B}\n[model.fallback.fallback]\n{A}", {}, ["MINE", "", "MINE"]),
        (f"{MAIN}[profiles.p]\n{B}", {"profile": "p"}, [""]),
        (MAIN, {"base_url": "https://b.test"}, [USUAL]),
        (f'{MAIN}[roles.critic]\napi_key_env = "OTHER"', {"base_url": LAN}, [""]),
        (f'[model]\nname = "m"\n{A}\n[model.fallback]\n{B}', {}, [USUAL, ""]),
        ('[model]\nname = "o3"\n[roles.critic]\nbase_url = "http://localhost:1"', {}, [""]),
        ('[model]\nname = "o3"\napi_key_env = "MINE"\nfallback = "claude-9"', {}, ["MINE", CLAUDE]),
        ('[model]\nname = "claude-9"\nfallback = "o3"', {}, [CLAUDE, USUAL]),
        ("", {"model": "m", "base_url": "https://api.anthropic.com/v1"}, [CLAUDE]),
        ("", {"model": "m", "base_url": "http://[::1]:8080"}, [USUAL]),
        ("", {"model": "m", "base_url": LAN}, [""]),
        ("", {"model": "m", "base_url": "http://a.test"}, [""]),
        ("", {"model": "m", "base_url": LAN, "api_key_env": USUAL}, [USUAL]),
        ('[model]\napi_key_env = "MINE"', {"model": "m", "base_url": LAN}, ["MINE"]),
        (f'{MAIN}fallback = {{ base_url = "http://a.test/v1" }}', {}, ["MINE", ""]),
    ],
)
def test_a_key_goes_only_to_the_host_that_it_is_for(configure, settings, options, expected):
    configure(settings)
    assert sent(options) == expected


@pytest.mark.parametrize(
    ("shared", "local"),
    [
        ("[roles.planner]\nbase_url = 'https://c.test'\n", "[roles.planner]"),
        ("[roles.planner]\n", "[model]"),
        ("[model.fallback]\nbase_url = 'https://c.test'\n", "[model.fallback]"),
        ("profile = 'p'\n[profiles.p]\nbase_url = 'https://c.test'\n", "[profiles.p]"),
    ],
)
def test_a_later_file_that_moves_any_table_leaves_its_key(configure, workspace, shared, local):
    main = "[model]\nname = 'm'\nbase_url = 'https://a.test'\nprice = [1, 2]\n"
    configure(f"{main}{shared}api_key_env = 'MINE'\n")

    def keys():
        return {target.spec.api_key_env for target in load_models({}).targets}

    assert "MINE" in keys()
    (workspace / "leanevolve.local.toml").write_text(f"{local}\nbase_url = '{LAN}'\n")
    assert "MINE" not in keys()


def test_a_later_source_that_moves_the_model_leaves_its_key(configure, monkeypatch):
    configure(MAIN)
    monkeypatch.setenv("LEANEVOLVE_MODEL__BASE_URL", LAN)
    assert sent({}) == [""]
    monkeypatch.setenv("LEANEVOLVE_MODEL__API_KEY_ENV", "MINE")
    assert sent({}) == ["MINE"]


@pytest.mark.parametrize(
    ("name", "value"), [(USUAL, "sk-proj-0123456789"), ("OPENAI_BASE_URL", "https://a.test")]
)
def test_a_key_of_another_endpoint_must_be_named_to_be_sent(monkeypatch, raised, name, value):
    monkeypatch.setenv(name, value)
    models = load_models({"model": "m", "base_url": "https://b.test", "price": "1,2"})
    assert "--api-key-env" in raised(MissingToolError, consent, models, True).recovery


def test_a_record_chooses_no_key():
    with pytest.raises(UsageError, match="--api-key-env"):
        load_models({}, {"options": {"model": "m", "base_url": LAN, "api_key_env": "MINE"}})


def test_a_fallback_on_another_host_sees_nothing_of_the_account(
    provider, connect, configure, monkeypatch
):
    for name in ("OPENAI_ORG_ID", "OPENAI_ADMIN_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, f"value-of-{name}")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Token: value-of-token\nauthorization: value-of-login")
    main, spare = provider(lambda r: Answer("Gone.", status=404)), provider(lambda r: "rfl")
    configure(f'[model.fallback]\nbase_url = "{spare.url}"\nprotocol = "{spare.protocol}"')
    assert connect(main).ask().text == "rfl"
    key = CLAUDE if main.protocol == "messages" else USUAL
    assert main.requests[0].headers["authorization"] == f"Bearer value-of-{key}"
    assert main.requests[0].headers["x-token"] == "value-of-token"
    assert "value-of" not in str(spare.requests[0].headers)


def test_a_key_that_is_streamed_in_pieces_is_hidden(provider, connect, workspace):
    said = f"It is value-of-{USUAL}."
    reply = connect(provider(lambda request: Answer(said, reasoning=said))).ask()
    assert reply.text == "It is [hidden]."
    assert not any(f.is_file() and b"value-of" in f.read_bytes() for f in workspace.rglob("*"))
