"""Charts of a run's progress against time and against spend."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from leanevolve.core.run_events import CandidateAdded, GoalAdded, ModelCalled, StepAdded
from leanevolve.core.values import Result
from leanevolve.runs.reading import History, truth
from leanevolve.search.graph import ProofGraph
from leanevolve.views.report.charts import Axis, Chart, dollars, share, staircase
from leanevolve.views.report.timeline import elapsed

# An axis runs a little past the last rise, which would otherwise hide at its edge.
MARGIN = 1.04
# Seconds of work, dollars paid, and progress so far.
type Course = list[tuple[float, float, float]]


def _scores(run: History) -> Iterator[float]:
    """After each event: a campaign's best score, or how many goals another run has settled."""
    best = 0.0
    settled: set[str] = set()
    for data in run.each(CandidateAdded, Result):
        if isinstance(data, CandidateAdded):
            best = max(best, data.verdict.score)
        elif isinstance(data, Result) and truth(data) != "unresolved":
            settled.add(data.name)
        yield best if run.kind == "campaign" else len(settled)


def _closures(run: History) -> Iterator[float]:
    """After each event: the sum over goals of their verified closure, which is 1 once settled."""
    proofs = ProofGraph(run.proved_lemmas())
    holes: dict[str, set[str]] = defaultdict(set)
    opposites: set[str] = set()
    reached: dict[str, float] = defaultdict(float)
    total = 0.0
    for data in run.each(GoalAdded, StepAdded, Result):
        subject, now = "", 0.0
        if isinstance(data, GoalAdded):
            proofs.add_goal(data.goal)
            if data.root:
                (holes[data.subject] if data.root == "hole" else opposites).add(data.id)
        elif isinstance(data, StepAdded) and not proofs.would_cycle(data):
            proofs.add_step(data.step)
            subject = data.subject
            now = float(sum(map(proofs.closure, holes[subject])) / max(len(holes[subject]), 1))
            now = 1 if data.goal in opposites and proofs.closed(data.goal) else now
        elif isinstance(data, Result):
            subject, now = data.name, truth(data) != "unresolved"
        if now > reached[subject]:
            total += now - reached[subject]
            reached[subject] = now
        yield total


def _course(run: History, heights: Iterator[float]) -> Course:
    course, spent = [], 0.0
    for at, call, height in zip(elapsed(run), run.each(ModelCalled), heights, strict=True):
        spent += call.cost_usd if isinstance(call, ModelCalled) else 0
        course.append((at, spent, height))
    return course


def over_time(runs: dict[str, History]) -> list[Chart]:
    scored = {run.kind == "campaign" for run in runs.values()}
    if len(scored) > 1:
        return []  # a score and a count of goals have no common axis
    courses = {label: _course(run, _scores(run)) for label, run in runs.items()}
    if (alone := runs.get("")) and alone.kind != "campaign" and alone.of(StepAdded):
        closure = _course(alone, _closures(alone))
        courses = {"audited": courses[""], "with credit for checked parts": closure}
    seconds, spent, reached = (max(c[-1][n] for c in courses.values()) for n in range(3))
    tops = (run.started.possible or len(run.results) for run in runs.values())
    y = Axis("Best score" if True in scored else "Goals settled", max(reached, *tops), whole=True)
    unit, size = ("Minutes", 60) if seconds > 150 else ("Seconds", 1)
    unit, size = ("Hours", 3600) if seconds > 9000 else (unit, size)
    by_time = {label: [(t / size, v) for t, _, v in c] for label, c in courses.items()}
    by_spend = {label: [(usd, v) for _, usd, v in c] for label, c in courses.items()}
    charts = [staircase(f"{y.label} over time", Axis(unit, seconds / size * MARGIN), y, by_time)]
    if spent:
        x = Axis("Paid to models", spent * MARGIN, dollars)
        charts.append(staircase(f"{y.label} against spend", x, y, by_spend))
    return charts


def solve_rates(comparison: dict[str, Any]) -> list[Chart]:
    charts = []
    for key, what in (("by_attempts", "attempts"), ("by_spend", "spend")):
        series = {run["label"]: run[key] for run in comparison["runs"]}
        top = max((budget for curve in series.values() for budget, _ in curve), default=0)
        if top > (1 if key == "by_attempts" else 0):
            x = (
                Axis("Attempts per problem", top * MARGIN, whole=True)
                if key == "by_attempts"
                else Axis("Nominal spend per problem", top * MARGIN, dollars)
            )
            y = Axis("Solved", 1, share)
            charts.append(staircase(f"Solve rate against {what}", x, y, series))
    return charts
