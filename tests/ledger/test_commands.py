import contextlib

from support.records import result, write_run

MARKUP = "[bold]x[/bold] \x1b[2J'); DROP TABLE events; --"


def test_a_session_of_edits_shows_in_every_projection(ledger, cli, workspace):
    write_run([result("lemma", statement=MARKUP), result("open", "unresolved")], outcome=None)
    (workspace / "paper é.txt").write_text("A paper.")
    for words in (
        ("add", "claim", "main", "--text", MARKUP, "--actor", "ada"),
        ("add", "source", "paper", "--text", "Noether 1921", "--file", "paper é.txt"),
        ("link", "main", "cites", "paper"),
        ("link", "main", "depends-on", "lemma"),
        ("link", "main", "depends_on", "open"),
        ("link", "main", "depends_on", "open", "--retract", "Not needed."),
        ("annotate", "main", "Check the base case."),
        ("retract", "open"),
    ):
        assert cli("ledger", *words).code == 0
    assert cli("ledger", "crosswalk").result["claims"] == [
        {
            "claim": "claim:main",
            "text": MARKUP,
            "status": "unresolved",
            "sources": [{"id": "source:paper", "text": "Noether 1921"}],
            "goals": [{"id": "goal:lemma", "status": "proved"}],
        }
    ]
    expected = {
        "board": "[bold]x[/bold]",
        "chronology": "retracted goal:open",
        "graph": "checked",
        "recovery": "leanevolve prove --resume",
        "status": "1 proved, 0 refuted, 0 unresolved",
        "list": "Noether 1921",
        "show main": "Check the base case.",
    }
    for words, text in expected.items():
        reply = cli("ledger", *words.split(), as_json=False, env={"COLUMNS": "200"})
        assert text in reply.stdout and "\x1b" not in reply.stdout


def test_mistakes_get_a_cause_and_a_recovery(ledger, cli, elsewhere):
    assert "configure" in cli("ledger", "board", cwd=elsewhere).error["recovery"]
    assert "'claim'" in cli("ledger", "add", "theorem", "x").error["message"]
    write_run([result("commutes")])
    assert 'did you mean "goal:commutes"' in cli("ledger", "show", "comutes").error["message"]
    assert cli("ledger", "import", "nowhere").code == 2
    assert cli("ledger", "import", "leanevolve.toml").code == 4


def test_a_folder_of_runs_is_imported_past_a_damaged_one(ledger, cli, elsewhere):
    with contextlib.chdir(elsewhere):
        damaged, whole = sorted(write_run([result(name)]) for name in "ab")
    (damaged / "input.txt").write_text("changed")
    reply = cli("ledger", "import", elsewhere / "runs")
    assert reply.code == 4 and "input.txt was changed" in reply.error["message"]
    assert (reply.result["awaiting"], reply.result["new_events"]) == ([whole.name], 3)
