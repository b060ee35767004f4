"""How far a run had come at each moment, and at each dollar."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from leanevolve.core.validation import known
from leanevolve.core.values import Goal, Result, Step
from leanevolve.runs.reading import History, truth
from leanevolve.search.graph import ProofGraph
from leanevolve.views.report.charts import Axis, Chart, dollars, share, staircase
from leanevolve.views.report.graphs import proved_names
from leanevolve.views.report.timeline import clocked

# An axis runs a little past the last rise, which would otherwise hide at its edge.
MARGIN = 1.04
# Seconds of work, dollars paid, and how far the run had come.
type Course = list[tuple[float, float, float]]


def _scores(run: History) -> Iterator[float]:
    """After each event: a campaign's best score, or how many goals another run has settled."""
    best = 0.0
    settled: set[str] = set()
    for event in run.events:
        if event.kind == "candidate":
            best = max(best, event.data["verdict"]["score"])
        elif event.kind == "result" and truth(known(Result, event.data)) != "unresolved":
            settled.add(event.data["name"])
        yield best if run.kind == "campaign" else len(settled)


def _closures(run: History) -> Iterator[float]:
    """After each event: the sum over goals of their verified closure, which is 1 once settled."""
    proofs = ProofGraph(proved_names(run))
    holes: dict[str, set[str]] = defaultdict(set)
    opposites: set[str] = set()
    reached: dict[str, float] = defaultdict(float)
    total = 0.0
    for event in run.events:
        subject, now = event.data.get("subject", ""), 0.0
        if event.kind == "goal":
            proofs.add_goal(known(Goal, event.data))
            if root := event.data.get("root"):
                (holes[subject] if root == "hole" else opposites).add(event.data["id"])
        elif event.kind == "step" and not proofs.would_cycle(step := known(Step, event.data)):
            proofs.add_step(step)
            now = float(sum(map(proofs.closure, holes[subject])) / max(len(holes[subject]), 1))
            now = 1 if step.goal in opposites and proofs.closed(step.goal) else now
        elif event.kind == "result":
            subject, now = event.data["name"], truth(known(Result, event.data)) != "unresolved"
        if now > reached[subject]:
            total += now - reached[subject]
            reached[subject] = now
        yield total


def _course(run: History, heights: Iterator[float]) -> Course:
    course, spent = [], 0.0
    for (at, event), height in zip(clocked(run), heights, strict=True):
        spent += event.data.get("cost_usd", 0) if event.kind == "model_call" else 0
        course.append((at, spent, height))
    return course


def over_time(runs: dict[str, History]) -> list[Chart]:
    scored = {run.kind == "campaign" for run in runs.values()}
    if len(scored) > 1:
        return []  # a score and a count of goals have no common axis
    courses = {label: _course(run, _scores(run)) for label, run in runs.items()}
    if (alone := runs.get("")) and alone.of("step"):
        closure = _course(alone, _closures(alone))
        courses = {"audited": courses[""], "with credit for checked parts": closure}
    seconds, spent, reached = (max(c[-1][n] for c in courses.values()) for n in range(3))
    tops = (run.started.get("possible") or len(run.results) for run in runs.values())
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
