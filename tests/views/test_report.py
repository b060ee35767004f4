"""Every kind of report, in real Chromium."""

import shutil
from pathlib import Path
from typing import get_args

import pytest
from playwright.sync_api import expect, sync_playwright
from support.records import result, write_run
from support.sample_runs import campaign, search

from leanevolve.core.errors import ValidationError
from leanevolve.core.values import Stop
from leanevolve.ledger.edits import edit
from leanevolve.ledger.store import Ledger
from leanevolve.runs.reading import History
from leanevolve.views.report import graphs, pages, timeline

MARKUP = '</script><!--<img src="x.png" onerror="document.title=1"><u>{{7*7}}</u>&amp;'
FATES = {"easy": "proved", "wrong": "refuted", MARKUP: "unresolved"}


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "These tests need `chromium` on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def visit(browser, workspace):
    """Opens a page. The test fails on any console message, script error or request."""
    faults, opened = [], []

    def open_page(html, **options):
        file = workspace / "page.html"
        file.write_text(html)
        opened.append(page := browser.new_page(offline=True, **options))
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url == file.as_uri() or faults.append(sent.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    for page in opened:
        page.close()
    assert faults == []


def ledger_page(workspace):
    (workspace / "leanevolve.toml").write_text('[ledger]\ndatabase = "db"\nartifacts = "files"')
    search(FATES, text=MARKUP, outcome="interrupted")
    with Ledger(workspace / "db", workspace / "files") as ledger:
        edit(ledger, "added", actor=MARKUP, type="claim", name="main", text=MARKUP)
        for source, target in (("main", "easy"), ("easy", "main")):
            edit(ledger, "linked", actor="ada", source=source, relation="depends_on", target=target)
        return pages.ledger_page(ledger)


def two_runs(_):
    first = search(FATES, "bench", MARKUP, strategy=MARKUP)
    second = search(FATES | {"easy": "unresolved"}, "bench", MARKUP, strategy="sample")
    return pages.comparison_page([History(first), History(second)])


KINDS = {
    "4 of 5 goals proved, 1 still open": lambda _: pages.run_page(History(campaign(12, MARKUP))),
    "1 of 3 goals proved, 1 false": lambda _: pages.run_page(History(search(FATES, text=MARKUP))),
    "1 of 3 problems proved": lambda _: pages.run_page(History(search(FATES, "bench", MARKUP))),
    "proves the most: 1 of 3 problems": two_runs,
    "1 of 3 goals proved": ledger_page,
}


@pytest.mark.parametrize("headline", KINDS)
def test_each_kind_leads_with_its_answer_fits_a_phone_and_keeps_markup_as_text(
    headline, visit, workspace
):
    html = KINDS[headline](workspace)
    assert str(workspace) not in html
    page = visit(html, viewport={"width": 360, "height": 640})
    assert headline in page.inner_text("h1")
    page.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
    assert MARKUP in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    played = page.evaluate(
        """Array.from({length: 60}, () => {
            document.getElementById("next")?.click();
            return document.querySelectorAll("img, u").length;
        })"""
    )
    assert not any(played) and page.title().endswith("LeanEvolve")


def test_the_timeline_plays_by_keyboard_and_shows_replies_diffs_and_messages(visit):
    page = visit(pages.run_page(History(campaign(12, MARKUP))))
    frame = page.locator(".frame")
    page.focus("#position")
    seen = ""
    for _ in range(24):
        page.keyboard.press("ArrowRight")
        seen += frame.inner_text()
    assert f"then simplify.\n{MARKUP}" in seen
    assert "query: add_comm" in seen
    assert "+  induction n" in seen and "error: unsolved goals" in seen
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    page.get_by_role("button", name="Go to its parent").press("Enter")
    expect(frame).to_contain_text("The seed scores 0 of 100")
    page.press("#play", "Enter")
    expect(frame).not_to_contain_text("The seed")


def test_the_proof_graph_shows_the_best_steps_with_their_closure(visit):
    page = visit(pages.run_page(History(search({"easy": "proved", "hard": "unresolved"}))))
    tree = page.locator("#tree")
    assert tree.locator(".pill").all_inner_texts() == ["Closed", "by"] * 3
    page.select_option("#graph-view", label="hard")
    expect(tree).to_contain_text("50% closed")
    expect(tree).not_to_contain_text("dead end")
    tree.get_by_role("button", name="1 more tried").click()
    expect(tree).to_contain_text("dead end")


def test_two_runs_play_side_by_side(visit, workspace):
    page = visit(two_runs(workspace))
    page.select_option("#subject", label="easy")
    page.press("#position", "End")
    assert page.locator(".frame .caption").all_inner_texts() == [
        "easy ends proved",
        "easy ends open",
    ]


def test_a_long_list_is_searched_and_the_theme_follows_the_system_until_switched(visit):
    results = [result(f"p{n}", "refuted" if n == 29 else "proved") for n in range(30)]
    page = visit(pages.run_page(History(write_run(results))), color_scheme="dark")
    shown = page.locator(".goal:visible")
    expect(shown).to_have_count(12)
    page.fill("#goal-search", "P2")
    expect(shown).to_have_count(11)
    page.select_option("#goal-status", label="False")
    expect(shown).to_contain_text("p29")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 19, 23)")
    page.click("#theme")
    expect(page.locator("body")).to_have_css("background-color", "rgb(247, 247, 245)")


def test_a_killed_run_and_an_unaudited_result_are_never_shown_as_proved(visit):
    events = [("a_later_kind", {"x": 1}), result("warm", rung="kernel_checked")]
    page = visit(pages.run_page(History(write_run(events, outcome=None))))
    assert page.inner_text("h1") == "The goal is still open"
    assert "has not finished" in page.inner_text(".warning")
    assert "not yet audited" in page.inner_text(".goal")
    assert visit(pages.run_page(History(write_run([])))).inner_text("h1") == "No goal has a result"


def one_step(name, waits_on=()):
    goal = {"subject": name, "id": name, "shape": name, "state": "⊢ True", "root": "hole"}
    step = {"subject": name, "goal": name, "proposal": {"proof": "simp"}, "waits_on": waits_on}
    return [("goal", goal), ("step", step)]


@pytest.mark.parametrize(
    ("lemma", "tag"), [("base", "Closed"), ("A.B:base", "Closed"), ("Other:base", "Open")]
)
def test_a_step_waits_on_a_lemma_by_name_or_by_module_and_name(lemma, tag):
    run = History(write_run([*one_step("top", [lemma]), result("base", module="A.B")]))
    nodes = graphs.of_search(run, timeline.Timeline(run))["nodes"]
    assert nodes["top"]["tag"] == tag
    assert ("Waits on", "base", "prose") in nodes["top/0"]["blocks"]


def test_a_campaign_shows_its_candidates_and_not_its_steps():
    run = History(write_run([*one_step("easy"), result("easy")], "campaign"))
    assert [frame["title"] for frame in timeline.Timeline(run).frames] == ["easy ends proved"]
    assert "with credit for checked parts" not in pages.run_page(run)


def test_an_open_goal_shows_why_it_stopped_and_its_draft(visit):
    results = [
        result(stop or "none", "unresolved", stop=stop, draft="exact ⟨rfl, sorry⟩")
        for stop in get_args(Stop.__value__)
    ]
    page = visit(pages.run_page(History(write_run(results))))
    page.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
    shown = page.inner_text("main").lower()
    for words in ("disallowed axiom", "file changed", "unaudited draft", "exact ⟨rfl, sorry⟩"):
        assert words in shown


def test_runs_of_the_first_release_have_reports():
    folders = sorted((Path(__file__).parents[1] / "fixtures/v1/runs").iterdir())
    assert len(folders) == 2
    for run in map(History, folders):
        page = pages.run_page(run)
        assert run.results and all(result.name in page for result in run.results.values())


def test_malformed_event_data_is_reported_as_a_damaged_run():
    with pytest.raises(ValidationError, match="not as LeanEvolve writes it"):
        pages.run_page(History(write_run([("result", {"name": "a", "status": "certain"})])))


def test_a_run_past_the_limit_keeps_the_end_of_every_goal(monkeypatch):
    monkeypatch.setattr(timeline, "MAX_FRAMES", 6)
    played = timeline.Timeline(History(search(FATES)))
    assert [frame["subject"] for frame in played.frames] == [n for n in FATES for _ in range(2)]
    assert played.left_out > 0


def test_a_diff_keeps_two_lines_around_each_change():
    old = [str(n) for n in range(20)]
    new = [*old[:3], "x", *old[4:15], *old[16:]]
    assert timeline.diff("\n".join(old), "\n".join(new)).split() == [
        *("1", "2", "-3", "+x", "4", "5", "⋯", "13", "14", "-15", "16", "17")
    ]
    assert timeline.diff("same\n", "same\r\n") == ""


def test_the_command_leaves_a_run_whole_and_refuses_a_changed_one(cli, workspace):
    assert cli("report").code == 2
    folder = campaign(3)
    shutil.copytree(folder, folder.with_name("20000101-older"))
    assert workspace / cli("report").result["path"] == folder / "report.html"
    assert cli("report", "--output", folder / "events.jsonl").code == 2
    assert History(folder).outcome == "completed"
    (folder / "candidates/1.lean").write_text("changed")
    reply = cli("report", "--run-dir", folder)
    assert reply.code == 4 and "candidates/1.lean" in reply.error["message"]
