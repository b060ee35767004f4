import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.records import event_data

from leanevolve.core.errors import InterruptError, UsageError, ValidationError
from leanevolve.core.run_events import RunFinished, RunStarted
from leanevolve.runs.record import Run, read_events
from leanevolve.runs.verify import reopen, verify


def start():
    run = Run.create(RunStarted(kind="campaign", seed=1), {"inputs/seed.lean": b"seed"})
    for n in range(3):
        run.append(
            event_data("candidate", {"generation": n}), {f"candidates/{n}.lean": b"proof %d" % n}
        )
    return run


@pytest.fixture
def folder():
    with start() as run:
        run.finish(RunFinished(outcome="completed"))
    return run.folder


def test_a_moved_run_verifies_against_its_digest(folder, tmp_path):
    digest = verify(folder).digest
    moved = folder.rename(tmp_path / "moved é")
    (moved / "report.html").write_text("a view")
    assert len(verify(moved, digest).events) == 5
    with pytest.raises(ValidationError, match="its digest is"):
        verify(moved, "0" * 64)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda lines: lines[:-1], "event 4 is missing or cut"),
        (lambda lines: [*lines[:-1], lines[-1][:-9]], "event 4 is missing or cut"),
        (lambda lines: [], "event 0 is missing or cut"),
        (lambda lines: lines[1:], "event 0 is missing"),
        (lambda lines: [lines[0], lines[2], lines[1], *lines[3:]], "event 1 .* out of order"),
        (lambda lines: [x.replace('"generation":1', '"generation":7') for x in lines], "event 2"),
        (lambda lines: [*lines, "{"], "text follows"),
    ],
)
def test_a_changed_log_is_named(folder, change, named):
    log = folder / "events.jsonl"
    log.write_text("".join(change(log.read_text().splitlines(keepends=True))))
    with pytest.raises(ValidationError, match=named):
        verify(folder)


@pytest.mark.parametrize("name", ["candidates/1.lean", "inputs/seed.lean", "inventory.json"])
def test_a_changed_or_missing_file_is_named(folder, name):
    (folder / name).write_text("other")
    with pytest.raises(ValidationError, match=name):
        verify(folder)
    (folder / name).unlink()
    with pytest.raises(ValidationError, match=f"{name} is missing"):
        verify(folder)


def test_an_added_file_and_an_edited_inventory_are_named(folder):
    (folder / "candidates/9.lean").write_text("planted")
    with pytest.raises(ValidationError, match=r"9\.lean is not part"):
        verify(folder)
    inventory = json.loads((folder / "inventory.json").read_text())
    inventory["files"]["candidates/9.lean"] = "0" * 64
    (folder / "inventory.json").write_text(json.dumps(inventory))
    with pytest.raises(ValidationError, match=r"entry for candidates/9\.lean"):
        verify(folder)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0.3, 1))
def test_a_run_killed_at_any_byte_resumes_to_a_whole_one(share):
    with start() as run:
        log = run.folder / "events.jsonl"
    kept = log.read_bytes()[: int(share * log.stat().st_size)]
    log.write_bytes(kept)
    with pytest.raises(ValidationError, match="was killed"):
        verify(run.folder)
    with reopen(run.folder, "campaign") as again:
        again.finish(RunFinished(outcome="completed"))
    assert len(verify(run.folder).events) == kept.count(b"\n") + 2


def test_one_writer_at_a_time_and_recorded_files_never_change():
    with start() as run:
        with pytest.raises(UsageError, match="Another process"):
            Run.resume(run.folder, "campaign")
        with pytest.raises(ValueError, match="already recorded"):
            run.append(event_data("candidate", {}), {"candidates/0.lean": b"other"})
    assert len(list(read_events(run.folder))) == 4
    with pytest.raises(UsageError, match="not a prove run"):
        Run.resume(run.folder, "prove")


def test_a_late_event_cannot_break_a_seal():
    with Run.create(RunStarted(kind="prove")) as run:
        digest = run.finish(RunFinished(outcome="interrupted"))
        with pytest.raises(InterruptError):
            run.append(event_data("attempt", {}), {"late.txt": b"late"})
    assert verify(run.folder).digest == digest
