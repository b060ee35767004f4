import json
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.model import Answer

from leanevolve.core.errors import InfrastructureError, LeanEvolveError
from leanevolve.core.run_events import SessionStarted
from leanevolve.llm.exchange import BudgetError
from leanevolve.runs.lifecycle import active_run
from leanevolve.runs.record import read_events

LONGEST = "word " * 10_000
# Asks from four threads until the budget is spent. The main thread waits for them, as ours do.
SPENDER = """
import json, os, sys
from concurrent.futures import ThreadPoolExecutor
from leanevolve.core.run_events import RunStarted
from leanevolve.llm.client import Client
from leanevolve.llm.config import load_models
from leanevolve.llm.exchange import user
from leanevolve.runs.record import Run

options, name, calls, fate = json.loads(sys.argv[1])
run = Run.create(RunStarted(kind="prove"))
if fate == "die before the event":
    run.append = lambda *_: os._exit(9)
with Client(load_models(options), run) as client, ThreadPoolExecutor(4) as pool:
    for sample in range(calls):
        pool.submit(client.complete, [user(name)], sample=sample)
"""


@pytest.fixture
def spender(stack):
    def start(server, name="Prove it.", calls=1, fate="", **options):
        given = json.dumps([{**server.settings, **options}, name, calls, fate])
        process = subprocess.Popen([sys.executable, "-c", SPENDER, given])
        stack.callback(process.kill)
        return process

    return start


@pytest.fixture
def silent_once(serve):
    asked = threading.Event()

    def script(request):
        asked.set()
        return "rfl" if request.index else Answer(delay=600)

    return serve(script), asked


@pytest.mark.parametrize("seed", range(3))
def test_parallel_calls_never_pass_a_five_cent_cap(serve, connect, seed):
    draw = random.Random(seed)
    server = serve(lambda request: Answer(LONGEST[: draw.randint(1000, 6000)], delay=0.02))
    session = connect(server, max_usd=0.05, max_tokens=1000, price="1,2")
    with ThreadPoolExecutor(16) as pool:
        calls = [pool.submit(session.ask, "x" * draw.randint(1, 999), sample=n) for n in range(60)]
    assert {type(call.exception()) for call in calls} == {type(None), BudgetError}
    assert 0.045 < server.billed <= 0.05
    assert session.client.totals().cost_usd == pytest.approx(server.billed)
    assert len(session.calls) == len(server.requests)


def test_a_call_waits_for_calls_in_flight_instead_of_failing(serve, connect):
    # One worst case fits under the cap, and two do not.
    session = connect(serve(lambda request: Answer("rfl", delay=0.05)), max_usd=0.02)
    with ThreadPoolExecutor(5) as pool:
        assert [reply.text for reply in pool.map(session.ask, "abcde")] == ["rfl"] * 5


def test_the_call_cap_is_exact_and_counts_cached_replies(serve, connect):
    server = serve(lambda request: "rfl")
    session = connect(server, max_calls=5)
    with ThreadPoolExecutor(8) as pool:
        calls = {name: pool.submit(session.ask, name) for name in "abcdefghijkl"}
    answered = [name for name, call in calls.items() if not call.exception()]
    assert len(server.requests) == len(answered) == 5
    again = connect(server, max_calls=1)
    again.ask(answered[0])
    with pytest.raises(BudgetError, match="1 model calls"):
        again.ask(answered[1])


def test_a_cap_below_one_call_sends_nothing(serve, connect, raised):
    server = serve(lambda request: "rfl")
    error = raised(BudgetError, connect(server, max_usd=0.001).ask)
    assert (error.exit_class, server.requests) == (5, [])
    assert "--max-tokens" in error.recovery


def test_a_provider_that_overcounts_raises_later_reservations(serve, connect):
    usage = {"prompt_tokens": 20_000, "completion_tokens": 0}
    server = serve(lambda request: Answer("rfl", fields={"usage": usage}))
    session = connect(server, max_usd=0.05, max_tokens=10)
    with pytest.raises(BudgetError):
        for sample in range(9):
            session.ask(sample=sample)
    assert server.billed == pytest.approx(0.04)


def test_a_resume_goes_on_with_what_is_left(serve, connect):
    server = serve(lambda request: LONGEST)
    options = {"max_usd": 0.005, "max_tokens": 1000}
    first = connect(server, **options)
    first.ask()
    first.end()
    second = connect(server, resume=first.run.folder, **options)
    second.ask(sample=1)
    with pytest.raises(BudgetError):
        second.ask(sample=2)
    assert second.client.totals().cost_usd == pytest.approx(server.billed)


def test_processes_share_the_projects_cap(serve, spender, connect, configure):
    configure("[budget]\nproject_max_usd = 0.05")
    server = serve(lambda request: Answer(LONGEST, delay=0.1))
    processes = [spender(server, name, calls=30, max_tokens=1000) for name in "ab"]
    assert [process.wait(120) for process in processes] == [0, 0]
    assert 0.045 < server.billed <= 0.05
    with pytest.raises(BudgetError, match="project"):
        connect(server, max_tokens=1000).ask()


def test_a_killed_call_stays_spent(silent_once, spender, connect, configure, workspace):
    server, asked = silent_once
    process = spender(server)
    assert asked.wait(120)
    process.kill()
    process.wait()
    (folder,) = (workspace / "runs").iterdir()
    resumed = connect(server, resume=folder, max_usd=0.02)
    (lost,) = resumed.calls
    assert resumed.run.spending()["spend_usd"] == lost["cost_usd"] > 32_768 * 2 / 1e6
    with pytest.raises(BudgetError, match=r"budget of \$0\.02 "):
        resumed.ask()
    configure("[budget]\nproject_max_usd = 0.02")
    with pytest.raises(BudgetError, match="project"):
        connect(server).ask()


def test_a_kill_between_cache_and_event_is_paid_once(serve, spender, connect, workspace):
    server = serve(lambda request: "rfl")
    assert spender(server, fate="die before the event").wait(120) == 9
    (folder,) = (workspace / "runs").iterdir()
    session = connect(server, resume=folder, max_calls=1)
    assert session.ask().text == "rfl"
    assert len(server.requests) == 1
    assert session.client.totals().cost_usd == pytest.approx(server.billed)


def test_a_call_that_cannot_be_recorded_is_in_the_receipt(serve, connect, raised):
    def break_the_log(request):
        log.rename(kept)
        log.mkdir()
        return LONGEST

    server = serve(break_the_log)
    session = connect(server)
    log, kept = session.run.folder / "events.jsonl", session.run.work / "kept"

    def prove():
        with active_run(session.run, SessionStarted(), session.client):
            session.ask()

    spent = pytest.approx(raised(LeanEvolveError, prove).result["spend_usd"])
    log.rmdir()
    kept.rename(log)
    resumed = connect(server, resume=session.run.folder)
    assert resumed.ask().text == LONGEST
    assert resumed.run.spending() == {"model_calls": 1, "spend_usd": spent, "spend_known": True}
    assert server.billed == spent


def test_ctrl_c_never_waits_on_a_silent_endpoint(silent_once, spender, workspace):
    server, asked = silent_once
    process = spender(server)
    assert asked.wait(120)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == -signal.SIGINT
    (folder,) = (workspace / "runs").iterdir()
    last = list(read_events(folder))[-1]
    assert "stopped" in last.data["error"]
    assert last.data["cost_usd"] > 0


def test_a_damaged_spend_record_stops_spending(serve, connect, workspace):
    record = workspace / ".cache/leanevolve/spend/spend.sqlite"
    record.parent.mkdir(parents=True)
    record.write_text("not a database, " * 20)
    with pytest.raises(InfrastructureError, match=r"spend\.sqlite"):
        connect(serve(lambda request: "rfl"))
