"""Rounds with no model, and what the user is told of the goals that stay open."""

import json

import pytest
from rich.console import Console
from support.campaigns import events

from leanevolve.core.receipts.runs import ProvedGoal
from leanevolve.core.transcript import Transcript
from leanevolve.core.values import Result, UnfilledHole
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.lake import Project
from leanevolve.prover.builtin import Prover
from leanevolve.search.goal_search import Tools
from leanevolve.search.settings import StrategySettings
from leanevolve.strategies.builtin import SavedProver
from leanevolve.views.open_goals import MAX_SKETCHES, show_open_goals
from leanevolve.workers.pool import Pool
from leanevolve.workflows.outcomes import with_next_step
from leanevolve.workflows.pacing import Backlog

SLOW = """def twice : Nat → Nat → Nat
  | 0, sum => sum
  | n + 1, sum => twice n (sum + 2)
theorem slow (n : Nat) : twice n 0 = 2 * n := sorry
"""
FILE = f"""{SLOW}theorem quick : 2 = 2 := sorry
opaque p : Prop
theorem half : 1 < 2 ∧ p := by
  sorry
"""


def test_a_search_goes_on_from_its_transcript_and_repeats_no_failure():
    transcript, failures = Transcript(), []

    def search(pool, work):
        workbench = Workbench(pool, SLOW)
        try_each = workbench.try_each

        def watched(goal, *arguments, **options):
            attempts = try_each(goal, *arguments, **options)
            searching = not prover.root.proof
            failures.extend(
                (goal, a.proposal, arguments[3:]) for a in attempts if a.failure and searching
            )
            return attempts

        prover = Prover(workbench, workbench.declarations[0].goals[0], 600, transcript=transcript)
        prover.meter.spares_indexes, workbench.try_each = True, watched
        return prover.prove(work), prover.meter.work

    with Pool(Project.around_or_bare(None), 1) as pool:
        paused, earlier = search(pool, 0.03), list(failures)
        assert paused[0] is None and earlier
        saved = json.dumps(SavedProver(transcript=transcript).model_dump(mode="json"))
        transcript = SavedProver.model_validate(json.loads(saved)).transcript
        assert search(pool, 0.03) == paused and failures == earlier
        assert search(pool, 30)[0]
    assert not set(earlier) & set(failures[len(earlier) :])


@pytest.fixture(scope="module")
def run(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rounds")
    (folder / "Three.lean").write_text(FILE)
    (folder / "leanevolve.toml").write_text("[strategy.builtin]\npause_after = [0.03]\n")
    options = ["--workers", 1, "--timeout", 600, "--write"]
    return folder, cli("prove", "Three.lean", *options, cwd=folder)


def test_a_quick_goal_does_not_wait_for_a_slow_one_and_is_shown_at_once(run):
    folder, reply = run
    settled = events(folder / reply.result["run_dir"], "settled")
    assert [each["subject"] for each in settled] == ["quick", "slow", "half"]
    lines = reply.stderr.splitlines()
    quick, slow = (next(x for x in lines if x.startswith(name)) for name in ("quick", "slow"))
    assert "not yet audited" in quick and lines.index(quick) < lines.index(slow)
    assert reply.result["solved"] == 2 and "proved" not in reply.stderr


def test_an_open_goal_has_its_place_in_the_written_file_and_a_sketch(run):
    folder, reply = run
    half = reply.result["goals"][-1]
    [hole] = half["holes"]
    line = (folder / "Three.lean").read_text().splitlines()[hole["line"] - 1]
    assert (line, hole["column"]) == ("  sorry", 2)
    assert hole["sketch"].count("sorry") == 1 and hole["remaining"] == ["⊢ p"]
    assert hole["exhausted"] and "sketch" in half["next_step"]
    recorded = events(folder / reply.result["run_dir"], "result")[-1]
    assert (recorded["holes"][0]["line"], recorded["next_step"]) == (8, half["next_step"])


@pytest.mark.parametrize(
    ("round", "backlog", "pauses"),
    [
        (0, Backlog(goals=2), False),
        (1, Backlog(goals=9, files=9), True),
        (0, Backlog(goals=9, files=9, headers=9, reading=5), True),
        (1, Backlog(goals=9, files=9, headers=9, reading=5), False),
        (0, Backlog(goals=9, files=9, reading=20), False),
    ],
)
def test_a_search_pauses_only_where_that_pays(round, backlog, pauses):
    assert backlog.gains_by_pause(round, workers=2, timeout=30) == pauses


def test_a_short_timeout_has_fewer_rounds():
    assert [StrategySettings(timeout=t).rounds(False) for t in (5, 10, 60)] == [1, 2, 3]


def left_open(timeout=30, stop="search", line=1, **facts):
    holes = (UnfilledHole(goal="", line=line, column=2, **facts),)
    result = Result(name=f"t{line}", status="unresolved", stop=stop, holes=holes, depends_on=("a",))
    return with_next_step(result, Tools(StrategySettings(timeout=timeout)))


@pytest.mark.parametrize(
    ("case", "advice"),
    [
        ({}, "--timeout 120"),
        ({"timeout": 5, "sketch": "sorry"}, "--timeout 30"),
        ({"sketch": "sorry"}, "sketch"),
        ({"exhausted": True}, "--model"),
        ({"timeout": 120}, "--model"),
        ({"false_when": ""}, "false"),
        ({"stop": "waits"}, "Prove a first"),
    ],
)
def test_the_next_step_fits_the_case(case, advice):
    assert advice in left_open(**case).next_step


def test_a_hundred_open_goals_take_about_a_line_each():
    state = "\n".join([*(f"h{i} : True" for i in range(50)), "⊢ p"])
    results = (left_open(line=i, sketch="simp\nsorry", remaining=(state,)) for i in range(100))
    out = Console(width=100)
    with out.capture() as captured:
        show_open_goals(out, [ProvedGoal(**dict(each) | {"file": "A.lean"}) for each in results])
    text = captured.get()
    assert "A.lean:99:2: t99" in text and text.count("next: ") == 1
    assert text.count("⊢ p") == MAX_SKETCHES and text.count("\n") < 170
