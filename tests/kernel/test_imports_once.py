"""What lets one import serve a whole search and its audit."""

import sys
import time
from types import SimpleNamespace

import psutil
from support.projects import make_project
from support.verdicts import LE, candidate, make_campaign

from leanevolve.core.deadline import Deadline, off_the_clock
from leanevolve.core.process import Child
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.project.lake import Project
from leanevolve.workers.pool import Pool

# Leaves a mark in the process, and says what was there before.
MARK = """import Lean
#eval show IO Unit from do IO.println (← IO.stdGenRef.swap (mkStdGen {})).s1
"""


def test_a_fresh_fork_has_nothing_from_its_worker_or_from_an_earlier_fork(workspace):
    with Pool(Project(make_project(workspace, {})), 1) as pool:

        def marks(lane):
            def mark(number):
                request = pool.source(MARK.format(number)).request("compile") | {"declares": False}
                return lane.elaborator.ask(request, 120)["messages"][0]["text"].strip()

            found = [mark(10)]
            for number in (20, 30):
                with lane.elaborator.fresh():
                    found.append(mark(number))
            return [*found, mark(40)]

        untouched, first, second, afterwards = pool.run(pool.source(MARK.format(0)), marks)
    assert untouched == first == second != afterwards == "11"


def test_work_off_the_clock_moves_the_deadline_back():
    deadline = Deadline(0.2)
    with off_the_clock(), off_the_clock():
        before = deadline.left
        time.sleep(0.3)
    assert 0 < deadline.left < before + 0.01


def test_mapped_imports_do_not_count_where_the_system_does_not_tell_them_apart(
    workspace, monkeypatch
):
    child = Child([sys.executable, "-c", "input()"], cwd=workspace, env={}, stderr=None)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=7 * 2**30))
    try:
        assert child.memory(mapped=6 * 2**30) == 2**30
    finally:
        child.kill()


def test_the_workers_started_for_the_first_candidate_are_those_that_judge_it(tmp_path):
    first = candidate(LE, header="import Std\nimport Shop\n")
    campaign = make_campaign(tmp_path)
    Project(campaign.project_root).build()
    with Evaluator(campaign, 1, first=first) as evaluator:
        (lane,) = evaluator.pool.lanes
        started = lane.elaborator, lane.judge
        assert evaluator.evaluate(first).score == 2
        assert evaluator.pool.lanes == [lane] and (lane.elaborator, lane.judge) == started


def test_a_first_candidate_with_a_bad_import_spoils_no_other(tmp_path):
    first = candidate(LE, header="import Absent\n")
    with Evaluator(make_campaign(tmp_path), 1, first=first) as evaluator:
        assert "Absent" in evaluator.evaluate(first).reason
        assert evaluator.evaluate(candidate(LE)).score == 2


def test_remembered_options_follow_the_lakefile(tmp_path):
    root = make_campaign(tmp_path).project_root
    assert "autoImplicit" not in Project(root).default_options
    with (root / "lakefile.toml").open("a") as lakefile:
        lakefile.write("\n[leanOptions]\nautoImplicit = false\n")
    assert Project(root).default_options["autoImplicit"] is False
