import re
import shutil
import sqlite3

import pytest
from support.records import result, write_run

from leanevolve.core.errors import ValidationError
from leanevolve.ledger.board import board
from leanevolve.ledger.edits import edit
from leanevolve.ledger.store import Ledger
from leanevolve.ledger.verify import rebuild, verify


@pytest.fixture
def full(ledger):
    """At least two rows in every table but `head`."""
    write_run([("result", result("a", file="a.lean"), {"a.lean": b"proof"})])
    write_run([result("b", "refuted", depends_on=("a",))])
    edit(ledger, "added", actor="ada", type="claim", name="main", text="It holds.")
    edit(ledger, "annotated", actor="ada", object="main", text="One.")
    edit(ledger, "annotated", actor="ada", object="goal:a", text="Two.")
    return ledger


def check(ledger, deep=True, expect=None):
    return verify(ledger, deep, expect, print)


def tamperings(db):
    for (table,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
        key, *columns = (column[1] for column in db.execute(f"PRAGMA table_info({table})"))
        rows = [row[0] for row in db.execute(f"SELECT {key} FROM {table} ORDER BY 1")]
        assert len(rows) > 1 or table == "head"
        for row in {rows[0], rows[len(rows) // 2], rows[-1]}:
            where = f"WHERE {key} = {row}"
            yield table, row, [f"DELETE FROM {table} {where}"]
            for column in columns:
                change = f"SET {column} = coalesce({column}, '') || ' 1'"
                yield table, row, [f"UPDATE {table} {change} {where}"]
        if len(rows) > 1:
            one, two = rows[-2:]
            moves = ((one, -1), (two, one), (-1, two))
            yield (
                table,
                one,
                [f"UPDATE {table} SET {key} = {b} WHERE {key} = {a}" for a, b in moves],
            )


def test_any_edited_deleted_or_reordered_row_of_any_table_is_named(full):
    cases = list(tamperings(full.db))
    assert len(cases) > 150
    for table, row, statements in cases:
        full.db.execute("BEGIN")
        for statement in statements:
            full.db.execute(statement)
        named = {"events": rf"event {row}\b", "head": "table head"}
        with pytest.raises(ValidationError) as refused:
            check(full)
        assert re.search(named.get(table, f"row {row} of table {table}"), str(refused.value))
        full.db.rollback()
    assert check(full)["events"] == 9


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("INSERT INTO annotations VALUES (9, 'goal:a', 'x', 'y', 'z')", "row 9 .* was added"),
        ("CREATE TRIGGER spy AFTER INSERT ON events BEGIN SELECT 1; END", "spy"),
        ("DROP TABLE receipts", "receipts"),
        ("DROP TABLE events", "events"),
    ],
)
def test_additions_and_a_changed_schema_are_named(full, statement, named):
    full.db.execute(statement)
    with pytest.raises(ValidationError, match=named):
        check(full)


def test_the_command_names_a_changed_and_a_missing_artifact(full, cli, elsewhere):
    words = ("ledger", "--database", full.database, "verify", "--artifacts", full.artifacts.folder)
    assert cli(*words, "--deep", cwd=elsewhere).result["events"] == 9
    stored = full.artifacts.path(full.artifacts.put(b"proof"))
    stored.write_bytes(b"spoof")
    assert check(full, deep=False)["artifacts"] == 2
    reply = cli(*words, "--deep", cwd=elsewhere)
    assert reply.code == 4
    assert f"{stored.name} (a.lean of event 1) was changed" in reply.error["message"]
    stored.unlink()
    with pytest.raises(ValidationError, match=f"{stored.name} .* is missing"):
        check(full, deep=False)


def test_rebuilding_mends_projections_but_never_a_chain_cut_short(full):
    before = board(full)
    full.db.execute("UPDATE receipts SET status = 'proved'")
    full.db.execute("DROP TABLE annotations")
    assert rebuild(full, print) == 9
    assert board(full) == before and check(full)
    full.db.execute("DELETE FROM events WHERE seq = 8")
    for attempt in (lambda: rebuild(full, print), lambda: full.append("replayed", {})):
        with pytest.raises(ValidationError, match="event 8 is missing"):
            attempt()


def test_a_noted_head_exposes_a_ledger_that_was_rolled_back(full, workspace):
    with sqlite3.connect(workspace / "older.sqlite") as copy:
        full.db.backup(copy)
    older = check(full)["head"]
    newer = edit(full, "retracted", actor="ada", object="main", reason="Wrong.").hash
    assert check(full, expect=older)["head"] == newer
    with (
        Ledger(workspace / "older.sqlite", full.artifacts.folder) as rolled_back,
        pytest.raises(ValidationError, match=newer),
    ):
        check(rolled_back, expect=newer)


def test_other_files_are_refused_and_left_alone(cli, workspace):
    (workspace / "text").write_text("not a database, though long enough to look like one" * 9)
    with sqlite3.connect(workspace / "other") as other:
        other.execute("CREATE TABLE mine (x)")
    shutil.copy(workspace / "other", workspace / "copy")
    for name, code in (("text", 4), ("other", 4)):
        assert cli("ledger", "--database", name, "init", "--artifacts", "a").code == code
    assert (workspace / "other").read_bytes() == (workspace / "copy").read_bytes()
    assert cli("ledger", "--database", "absent", "verify", "--artifacts", "a").code == 2
    assert not (workspace / "absent").exists()
