import random
import subprocess
import sys
import time

import pytest
from support.records import result, write_run

from leanevolve.core.errors import MissingToolError, UsageError, ValidationError
from leanevolve.core.run_events import RunFinished, RunStarted
from leanevolve.core.values import Result
from leanevolve.ledger.recording import recording
from leanevolve.ledger.store import Ledger
from leanevolve.ledger.verify import verify
from leanevolve.runs.record import Run

REQUIRED = 'required_workflows = ["prove"]\n'
PATHS = 'database = "l.sqlite"\nartifacts = "artifacts"\n'
WRITER = """
import itertools, os
from leanevolve.core.run_events import GoalNoted, RunStarted
from leanevolve.ledger.recording import recording
from leanevolve.runs.record import Run
with recording("prove") as record, Run.create(RunStarted(kind="prove")) as run:
    record(run)
    for n in itertools.count():
        event = run.append(GoalNoted(goal=str(n), text=""), {f"{n}.txt": os.urandom(16)})
        os.write(1, f"{event.hash}\\n".encode())
"""


def configure(workspace, text):
    (workspace / "leanevolve.toml").write_text("[ledger]\n" + text)


def test_with_no_settings_there_is_no_ledger(workspace):
    write_run([result("a")])
    assert [path.name for path in workspace.iterdir()] == ["runs"]


@pytest.mark.parametrize(
    ("settings", "content", "error"),
    [
        (REQUIRED, None, MissingToolError),
        (REQUIRED + PATHS, None, MissingToolError),
        (REQUIRED + PATHS, "damaged " * 99, ValidationError),
        ('database = "l.sqlite"', None, UsageError),
        ('required_workflows = ["proof"]', None, UsageError),
    ],
)
def test_a_required_workflow_fails_before_it_starts(workspace, settings, content, error):
    configure(workspace, settings)
    (workspace / "artifacts").mkdir()
    if content:
        (workspace / "l.sqlite").write_text(content)
    with pytest.raises(error):
        write_run([])
    assert not (workspace / "runs").exists()


def test_any_other_workflow_goes_on_with_a_warning(workspace, caplog):
    configure(workspace, PATHS)
    (workspace / "l.sqlite").write_text("damaged " * 99)
    assert (write_run([result("a")]) / "inventory.json").exists()
    assert "not recording" in caplog.text


def test_a_required_ledger_that_breaks_midway_stops_the_run(workspace):
    configure(workspace, REQUIRED + PATHS)
    with (
        Ledger(workspace / "l.sqlite", workspace / "artifacts", create=True) as ledger,
        pytest.raises(ValidationError, match="requires the ledger"),
        recording("prove") as record,
        Run.create(RunStarted(kind="prove")) as run,
    ):
        record(run)
        ledger.db.execute("DELETE FROM events")
        try:
            run.append(Result(**result("a")))
            pytest.fail("the run went on")
        finally:
            run.finish(RunFinished(outcome="failed"))
    assert (run.folder / "inventory.json").exists()


def test_two_writers_killed_at_random_lose_no_committed_event(workspace):
    configure(workspace, PATHS)
    chance = random.Random(6)
    committed = set()
    for _ in range(3):
        command = [sys.executable, "-c", WRITER]
        writers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
        try:
            committed.update(writer.stdout.readline().strip() for writer in writers)
        finally:
            for writer in writers:
                time.sleep(chance.uniform(0.02, 0.2))
                writer.kill()
        for writer in writers:
            with writer:
                committed.update(writer.stdout.read().split())
    with Ledger(workspace / "l.sqlite", workspace / "artifacts") as ledger:
        assert verify(ledger, True, None, print)["events"] > 12
        assert committed <= {row["hash"] for row in ledger.rows("SELECT hash FROM run_events")}
        assert len(ledger.rows("SELECT id FROM runs")) == 6
