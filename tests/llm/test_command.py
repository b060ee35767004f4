import json

import psutil
import pytest

from leanevolve.core.errors import MissingToolError, UsageError
from leanevolve.llm.config import load_models
from leanevolve.llm.consent import consent
from leanevolve.llm.exchange import BudgetError, OutOfTimeError, ProviderError, Reply, system, user


def test_the_prompt_goes_in_and_the_reply_comes_out(connect):
    session = connect(model_command="sleep 0.2; cat; echo noise >&2", max_calls=2)
    prompt = "∀ $(touch hit) `x` " * 20_000
    assert session.ask(prompt).text == prompt + "\n"
    assert not session.client.supports_tools()
    conversation = [system("Rules."), user("Go."), Reply("rfl").message(), user("No.")]
    assert "[assistant]\nrfl\n\n[user]\nNo." in session.client.complete(conversation).text
    assert [call["priced"] for call in session.calls] == [False, False]
    with pytest.raises(BudgetError):
        session.ask()


def test_a_dollar_cap_on_a_command_needs_a_price(connect):
    with pytest.raises(UsageError, match="--max-usd"):
        load_models({"model_command": "cat", "max_usd": 1})
    assert load_models({"model_command": "cat"}).ceiling(3) is None
    session = connect(model_command="cat", price="1,2", max_usd=0.002, max_tokens=100)
    assert session.ask("x" * 299).cost_usd == pytest.approx(300 / 1e6)
    with pytest.raises(BudgetError):
        session.ask("x" * 3000)


def test_a_failing_command_is_a_provider_failure_and_records_no_path(connect, workspace):
    script = workspace / "my model.sh"
    script.write_text("echo cannot read /some/where/login.json >&2; exit 1")
    session = connect(model_command=f"/bin/sh '{script}'")
    with pytest.raises(ProviderError, match="status 1: cannot read /some/where"):
        session.ask()
    events = (session.run.folder / "events.jsonl").read_text()
    assert "login.json" in events
    assert not any(path in events for path in ("/some", "/bin", json.dumps(str(workspace))[1:-1]))


def test_a_missing_program_is_exit_3(connect, raised):
    with pytest.raises(MissingToolError, match="no-such-model"):
        consent(load_models({"model_command": "no-such-model --flag"}), yes=True)
    session = connect(model_command="cat | no-such-model")
    assert raised(ProviderError, session.ask).exit_class == 3


def test_a_late_command_is_ended(connect, workspace):
    with pytest.raises(OutOfTimeError):
        connect(model_command="echo $$ > pid; exec sleep 600").ask(seconds=1)
    assert not psutil.pid_exists(int((workspace / "pid").read_text()))


def test_a_flood_is_refused(connect):
    with pytest.raises(ProviderError, match="printed more than"):
        connect(model_command="head -c 9000000 /dev/zero").ask()
