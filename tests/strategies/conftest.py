import contextlib
import functools
from types import SimpleNamespace

import pytest
from support.model import ScriptedModel
from support.projects import make_project
from support.strategies import FILE

from leanevolve.core.run_events import RunStarted
from leanevolve.core.settings import section
from leanevolve.kernel.workbench import Workbench
from leanevolve.llm.config import load_models
from leanevolve.project.lake import Project
from leanevolve.prover.counterexamples import refute
from leanevolve.runs.record import Run, read_events
from leanevolve.search.goal_search import GoalSearch
from leanevolve.search.settings import StrategySettings
from leanevolve.strategies.solve import solve as solve_declaration
from leanevolve.strategies.tools import open_tools
from leanevolve.workers.pool import Pool

TREES = """\
namespace Forest
inductive Tree | leaf | node (left right : Tree)

def Tree.size : Tree → Nat
  | .leaf => 1
  | .node l r => l.size + r.size

def unrelated := 5
end Forest
"""
# The free provers get little time, and no lemma index is opened, unless a test asks for them.
QUICK = {"prepass": False, "mend_seconds": 0.3, "lemmas": 0, "timeout": 300}


@pytest.fixture(scope="package")
def workbench_for(tmp_path_factory):
    files = {"Proj.lean": "import Proj.Trees\n", "Proj/Trees.lean": TREES}
    project = Project(make_project(tmp_path_factory.mktemp("strategies"), files))
    with Pool(project, 1) as pool:
        yield functools.cache(lambda text: Workbench(pool, text))


@pytest.fixture(scope="package")
def solve(workbench_for):
    """Search the last declaration of a file against a scripted model, short of the audit."""

    def run(script, text=FILE, library=None, options=None, informal="", **given):
        workbench = workbench_for(text)
        settings = section("strategy", StrategySettings, QUICK | given)
        with contextlib.ExitStack() as stack:
            model = stack.enter_context(ScriptedModel(script))
            models = load_models(model.settings | (options or {}))
            record = stack.enter_context(Run.create(RunStarted(kind="prove")))
            tools, _ = stack.enter_context(
                open_tools(record, workbench.pool.project, settings, models, library)
            )
            search = GoalSearch(workbench, workbench.declarations[-1].name, tools, informal)
            found = solve_declaration(search, workbench.declarations[-1])
        events = list(read_events(record.folder))
        return SimpleNamespace(
            proved=found.complete,
            found=found,
            result=found.result,
            search=search,
            model=model,
            requests=model.requests,
            of=lambda kind: [event.data for event in events if event.kind == kind],
        )

    return run


_examine_once = functools.cache(refute.examine)


@pytest.fixture(autouse=True)
def remembered_refutations(monkeypatch):
    """Most tests begin with the same vain search for a counterexample, so it runs only once."""
    monkeypatch.setattr(refute, "examine", _examine_once)


@pytest.fixture(autouse=True)
def no_shared_replies(workspace, monkeypatch):
    monkeypatch.setenv("LEANEVOLVE_MODEL__CACHE", "false")
