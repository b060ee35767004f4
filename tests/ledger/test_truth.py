"""Authority and staleness: what may make a goal proved, and what unmakes it."""

import contextlib
import zipfile

import pytest
from support.records import result, states, write_run

from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.core.run_events import RunFinished
from leanevolve.core.values import Result
from leanevolve.ledger import projections
from leanevolve.ledger.board import board
from leanevolve.ledger.edits import edit
from leanevolve.ledger.exchange import export, import_export
from leanevolve.ledger.recording import recording
from leanevolve.ledger.runs import confirm, import_run
from leanevolve.ledger.store import Ledger
from leanevolve.ledger.verify import verify
from leanevolve.runs import verify as run_checks
from leanevolve.runs.record import Run


def queue(ledger):
    return [(row["kind"], row["run"]) for row in projections.recovery(ledger, board(ledger))]


def foreign_run(elsewhere, *events, **options):
    with contextlib.chdir(elsewhere):
        return write_run(events, **options)


def test_only_an_audited_verdict_settles_a_goal(ledger):
    run = write_run(
        [
            result("true"),
            result("false", "refuted"),
            result("hard", "unresolved"),
            result("warm", rung="kernel_checked"),
        ]
    )
    write_run([result("true", "unresolved")])
    assert states(ledger) == {
        "true": "proved",
        "false": "refuted",
        "hard": "unresolved",
        "warm": "unresolved",
    }
    assert queue(ledger) == [("awaiting_audit", run.name)]


def test_no_edit_settles_a_goal_or_passes_for_a_run(ledger):
    run = write_run([result("easy"), result("hard", "unresolved")]).name
    edit(ledger, "added", actor="ada", type="proof", name="mine", text="trivial")
    for proof in ("proof:mine", f"proof:easy@{run}"):
        edit(ledger, "linked", actor="ada", source=proof, relation="proves", target="hard")
    assert states(ledger) == {"easy": "proved", "hard": "unresolved"}
    links = projections.graph(ledger, board(ledger))
    assert [link["basis"] for link in links] == ["checked", "declared", "declared"]
    for change in ({"name": f"easy@{run}"}, {"actor": f"run:{run}"}, {"type": "run"}):
        with pytest.raises(UsageError):
            edit(ledger, "added", **{"actor": "ada", "type": "proof", "name": "x"} | change)


@pytest.mark.parametrize("prefix", ["run:", "proof:a@"])
def test_a_retraction_withdraws_a_result_until_it_is_taken_back(ledger, prefix):
    named = prefix + write_run([result("a")]).name
    edit(ledger, "retracted", actor="ada", object=named, reason="The definition is wrong.")
    assert states(ledger) == {"a": "unresolved"}
    edit(ledger, "retracted", actor="ada", object=named, reason=None)
    assert states(ledger) == {"a": "proved"}


def test_an_imported_run_counts_only_after_its_replay(ledger, elsewhere, workspace):
    folder = foreign_run(elsewhere, result("a"), result("b"), result("b", "unresolved"))
    assert import_run(ledger, folder) == (folder.name, 5)
    assert import_run(ledger, folder) == (folder.name, 0)
    assert states(ledger) == {"a": "awaiting", "b": "unresolved"}
    assert queue(ledger) == [("awaiting_replay", folder.name)]

    def refuse(_):
        raise ValidationError("Lean disagrees.", "")

    with pytest.raises(ValidationError):
        confirm(ledger, folder.name, workspace / "first", refuse)
    assert states(ledger)["a"] == "awaiting"
    confirm(ledger, folder.name, workspace / "second", run_checks.verify)
    assert states(ledger) == {"a": "proved", "b": "unresolved"}
    assert queue(ledger) == []
    assert verify(ledger, True, None, print)


def test_a_forged_continuation_of_a_recorded_run_changes_nothing(ledger):
    folder = write_run([result("a"), result("b", "unresolved")])
    with Run.resume(folder, "prove") as forger:
        forger.append(Result(**result("a", "refuted", statement="other")))
        forger.append(Result(**result("b")))
    import_run(ledger, folder)
    assert states(ledger) == {"a": "proved", "b": "awaiting"}


def test_resuming_a_forged_run_does_not_launder_it(ledger, elsewhere):
    folder = foreign_run(elsewhere, result("a"), outcome=None)
    with recording("prove") as record, Run.resume(folder, "prove") as run:
        record(run)
        run.append(Result(**result("a")))
    assert states(ledger) == {"a": "awaiting"}


def test_resuming_a_recorded_run_keeps_its_authority(ledger):
    folder = write_run([result("a"), result("b", "unresolved")], outcome="interrupted")
    assert queue(ledger) == [("interrupted", folder.name)]
    with recording("prove") as record, Run.resume(folder, "prove") as run:
        record(run)
        run.append(Result(**result("b")))
        run.finish(RunFinished(outcome="completed"))
    assert states(ledger) == {"a": "proved", "b": "proved"}
    assert queue(ledger) == []


def test_a_damaged_or_diverging_run_adds_nothing(ledger, elsewhere):
    folder = foreign_run(elsewhere, result("a"), ("result", {"name": "b", "status": "true"}))
    with pytest.raises(ValidationError):
        import_run(ledger, folder)
    assert ledger.last() is None
    folder = write_run([result("a", "unresolved")], outcome=None)
    log = folder / "events.jsonl"
    log.write_text(log.read_text().splitlines(keepends=True)[0])
    Run.resume(folder, "prove").__exit__()
    with pytest.raises(ValidationError, match="event 1 differs"):
        import_run(ledger, folder)


def test_a_later_statement_or_project_makes_a_result_stale(ledger):
    write_run([result("a"), result("b"), result("c")])
    write_run(
        [
            result("a", "unresolved", statement="theorem a : False"),
            result("b", "unresolved", statement_hash="in another project"),
        ]
    )
    assert [(e.status, e.stale) for e in board(ledger)] == [
        ("unresolved", "the statement has changed"),
        ("unresolved", "the project has changed"),
        ("proved", ""),
    ]


def test_an_export_carries_everything_but_authority(ledger, elsewhere, workspace):
    run = write_run([("result", result("a", file="a.lean"), {"a.lean": b"proof"})]).name
    confirm(ledger, run, workspace / "copy", run_checks.verify)
    edit(ledger, "added", actor="ada", type="claim", name="main", text="It holds.")
    edit(ledger, "linked", actor="ada", source="main", relation="depends_on", target="goal:a")
    export(ledger, workspace / "all.zip", print)
    assert import_export(ledger, workspace / "all.zip") == ([run], 0)
    with Ledger(elsewhere / "other.sqlite", elsewhere / "artifacts", create=True) as other:
        assert import_export(other, workspace / "all.zip") == ([run], 5)
        assert import_export(other, workspace / "all.zip") == ([run], 0)
        assert states(other) == {"a": "awaiting"}
        assert projections.listing(other) == projections.listing(ledger)
        confirm(other, run, elsewhere / "copy", run_checks.verify)
        assert states(other) == {"a": "proved"}
        export(other, workspace / "back.zip", print)
    assert import_export(ledger, workspace / "back.zip") == ([run], 0)


@pytest.mark.parametrize(
    ("member", "change"),
    [
        ("events.jsonl", lambda text: text.replace(b"simp", b"ring")),
        ("events.jsonl", lambda text: b"".join(text.splitlines(keepends=True)[:-1])),
        ("manifest.json", lambda text: text.replace(b"v1", b"v9")),
        ("artifacts/", lambda text: text + b"!"),
    ],
)
def test_a_damaged_export_adds_nothing(ledger, elsewhere, workspace, member, change):
    write_run([result("a")])
    export(ledger, workspace / "all.zip", print)
    with zipfile.ZipFile("all.zip") as good, zipfile.ZipFile("bad.zip", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, (change if name.startswith(member) else bytes)(good.read(name)))
    with Ledger(elsewhere / "other.sqlite", elsewhere / "artifacts", create=True) as other:
        with pytest.raises(ValidationError):
            import_export(other, workspace / "bad.zip")
        assert other.last() is None


def test_two_files_may_use_one_name(ledger):
    write_run([result("a", source="One.lean"), result("a", "unresolved", source="Two.lean")])
    write_run([result("a", "refuted", source="Two.lean")])
    found = [(entry.source, entry.status) for entry in board(ledger)]
    assert found == [("One.lean", "proved"), ("Two.lean", "refuted")]
