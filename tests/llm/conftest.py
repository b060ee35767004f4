import contextlib
from dataclasses import dataclass

import pytest
from support.model import ScriptedModel
from support.providers import PROVIDERS

from leanevolve.core.run_events import RunStarted
from leanevolve.llm.client import Client
from leanevolve.llm.config import load_models
from leanevolve.llm.exchange import user
from leanevolve.runs.record import Run, read_events


@dataclass
class Session:
    run: Run
    client: Client

    def ask(self, text="Prove it.", **arguments):
        return self.client.complete([user(text)], **arguments)

    @property
    def calls(self):
        return [event.data for event in read_events(self.run.folder) if event.kind == "model_call"]

    def end(self):
        self.client.close()
        self.run.__exit__()


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack):
    return lambda script, **names: stack.enter_context(ScriptedModel(script, **names))


@pytest.fixture(params=PROVIDERS, ids=lambda provider: provider.protocol)
def provider(request, stack):
    """Starts a provider's server, for each protocol in turn."""
    return lambda script, **names: stack.enter_context(request.param(script, **names))


@pytest.fixture
def connect(stack):
    """Open a run, new or resumed, and a client on it."""

    def open_session(server=None, resume=None, **options):
        models = load_models({**(server.settings if server else {}), **options})
        started = {"model": models.describe()}
        run = (
            Run.resume(resume, "prove")
            if resume
            else Run.create(RunStarted(kind="prove", **started))
        )
        stack.enter_context(run)
        return Session(run, stack.enter_context(Client(models, run)))

    return open_session


@pytest.fixture
def configure(workspace):
    return (workspace / "leanevolve.toml").write_text


@pytest.fixture
def raised():
    """The error of this kind that a call ends with."""

    def catch(kind, function, *arguments, **named):
        with pytest.raises(kind) as caught:
            function(*arguments, **named)
        return caught.value

    return catch
