"""What lets one import serve a whole search and its audit."""

import sys
import time
from types import SimpleNamespace

import psutil
from support.projects import make_project

from leanevolve.core.deadline import Deadline, off_the_clock
from leanevolve.core.process import Child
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
