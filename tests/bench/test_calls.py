"""What a worker asks of the coordinator, through the JSON that carries it."""

from pathlib import Path

import pytest
from support.model import Answer, ScriptedModel

from leanevolve.cluster.calls import RemoteLibrary, RemoteModel, serve
from leanevolve.cluster.wire import RemoteCall
from leanevolve.core.errors import InfrastructureError
from leanevolve.core.run_events import RunStarted
from leanevolve.library.store import Store
from leanevolve.llm.client import Client
from leanevolve.llm.config import load_models
from leanevolve.llm.exchange import BudgetError, Tool, tool_result, user
from leanevolve.runs.record import Run
from leanevolve.search.goal_search import Tools


def line_to(tools):
    def send(name, arguments):
        text = RemoteCall(ticket="t", number=0, name=name, arguments=arguments).model_dump_json()
        return serve(tools, "its own", RemoteCall.model_validate_json(text))

    return send


def test_a_conversation_with_tools_is_charged_to_the_problem_in_hand():
    check = Tool("check", "Check a proof.", {"type": "object"})
    with (
        ScriptedModel(lambda _: Answer(tool_calls=[("check", {"proof": "rfl"})])) as scripted,
        Run.create(RunStarted(kind="bench")) as run,
        Client(load_models({**scripted.settings, "max_calls": 2}), run) as client,
    ):
        model, messages = RemoteModel(line_to(Tools(model=client))), [user("Prove it.")]
        for _ in range(2):
            reply = model.complete(messages, subject="another", tools=[check], seconds=60)
            messages += [reply.message(), tool_result(reply.tool_calls[0], "It fails.")]
        with pytest.raises(BudgetError):
            model.complete(messages)
        assert reply.tool_calls[0].arguments == {"proof": "rfl"}
        assert model.totals("its own") == client.totals()
        assert model.supports_tools()
    assert scripted.requests[1].body["tools"][0]["function"]["name"] == "check"


def test_a_worker_shares_the_library_and_cannot_prune_it():
    store = Store(Path("library.sqlite"))
    send = line_to(Tools(library=store))
    library = RemoteLibrary(send)
    added = library.add("∀ n : Nat, n + 0 = n", "simp", opens=["open Nat"], constants=["Nat"])
    assert library.relevant("⊢ k + 0 = k", 1, ["Nat"]) == library.random(1, 0) == [added]
    library.mark_used([added.name])
    assert "no call" in send("prune", {"names": [added.name]})
    assert library.get(added.name) == store.all()
    assert store.all()[0].use_count == 1
    with pytest.raises(InfrastructureError):
        RemoteModel(send).complete([user("There is no model.")])
