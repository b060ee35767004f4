"""Runs written through the real recorder with made-up verdicts, for tests of what reads them."""

from types import SimpleNamespace

from leanevolve.core.run_events import RunFinished, RunStarted
from leanevolve.core.values import Result
from leanevolve.ledger.board import board
from leanevolve.ledger.recording import recording
from leanevolve.runs.record import Run


def result(name, status="proved", **fields):
    settled = {"rung": "audited", "proof": "simp"} if status != "unresolved" else {"stop": "search"}
    given = {"statement": f"theorem {name} : True", "statement_hash": name} | settled | fields
    return Result(name=name, status=status, **given).model_dump()


def call(subject, usd, **fields):
    return {
        "role": "prover",
        "model": "scripted",
        "subject": subject,
        "input_tokens": 100,
        "output_tokens": 20,
        "cost_usd": usd,
        "nominal_usd": usd,
        "error": "",
    } | fields


def event_data(kind, data):
    """What `Run.append` takes, with data that no type has checked."""
    return SimpleNamespace(KIND=kind, stored=lambda: data)


def write_run(events, kind="prove", outcome="completed", project=None, config=None, **started):
    """`events` are results, or `(kind, data[, files])`. A configured ledger records the run."""
    with (
        recording("prove") as record,
        Run.create(RunStarted(kind=kind, **started), {"input.txt": b"input"}) as run,
    ):
        record(run, project, config)
        for event in events:
            name, data, *files = ("result", event) if isinstance(event, dict) else event
            run.append(event_data(name, data), *files)
        if outcome:
            run.finish(RunFinished(outcome=outcome))
    return run.folder


def states(ledger):
    return {entry.name: entry.state for entry in board(ledger)}
