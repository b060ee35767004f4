"""A campaign's tree of candidates, and the ancestors of the best one."""

from dataclasses import dataclass

from leanevolve.core.run_events import CandidateAdded
from leanevolve.runs.reading import History
from leanevolve.views.report.answer import Block, filled
from leanevolve.views.report.charts import Axis, Chart, Mark, lines
from leanevolve.views.report.timeline import Timeline, candidate_name, diff, origin

MAX_ANCESTORS = 200


@dataclass(frozen=True)
class Ancestor:
    name: str
    origin: str
    score: float
    gained: list[str]
    frame: int | None
    blocks: list[Block]


@dataclass(frozen=True)
class Lineage:
    chart: Chart
    candidates: int
    refused: int
    ancestors: list[Ancestor]
    left_out: int
    best_source: str


def lineage(run: History, timeline: Timeline) -> Lineage | None:
    # A candidate that was proposed again keeps its first parent, so descent has no cycle.
    found: dict[str, CandidateAdded] = {}
    parents: dict[str, CandidateAdded] = {}
    point: dict[str, tuple[int, float]] = {}
    for candidate in run.of(CandidateAdded):
        if candidate.address not in found:
            if candidate.parent in found:
                parents[candidate.address] = found[candidate.parent]
            point[candidate.address] = (len(found), candidate.verdict.score)
            found[candidate.address] = candidate
    if not found:
        return None
    everyone = list(found.values())
    named = (c for c in everyone if run.finished and c.file == run.finished.best_file)
    line = [next(named, None) or max(everyone, key=lambda c: c.verdict.score)]
    while line[-1].address in parents:
        line.append(parents[line[-1].address])
    line.reverse()

    refused = [c for c in everyone if c.verdict.failure]
    x = Axis("Candidates, in order", len(everyone) - 1, whole=True)
    y = Axis("Score", everyone[0].verdict.possible, whole=True)
    dot = "dot small" if len(everyone) > 150 else "dot"
    edges = ([point[parent.address], point[child]] for child, parent in parents.items())
    marked = {c.address for c in (*line, *refused)}
    checked = ([point[address]] for address in found if address not in marked)
    best = [point[c.address] for c in line]
    marks = [
        Mark(lines(x, y, edges), "edge"),
        Mark(lines(x, y, checked), f"{dot} other", "checked"),
        Mark(lines(x, y, ([point[c.address]] for c in refused)), f"{dot} refuted", "refused"),
        Mark(lines(x, y, [best]), "line series-0"),
        Mark(lines(x, y, ([at] for at in best)), f"{dot} series-0", "led to the best"),
    ]

    def ancestor(candidate: CandidateAdded) -> Ancestor:
        parent, source = parents.get(candidate.address), timeline.text(candidate.file)
        had = parent.verdict.accepted if parent else ()
        change = diff(timeline.text(parent.file), source) if parent else source
        return Ancestor(
            candidate_name(point[candidate.address][0]),
            origin(candidate.origin) if parent else "",
            candidate.verdict.score,
            [goal for goal in candidate.verdict.accepted if goal not in had],
            timeline.frame_of(candidate.address),
            filled(("", change, "diff" if parent else "code")),
        )

    return Lineage(
        Chart("Every candidate, joined to its parent", x, y, [m for m in marks if m.path]),
        len(everyone),
        len(refused),
        [ancestor(candidate) for candidate in line[-MAX_ANCESTORS:]],
        max(len(line) - MAX_ANCESTORS, 0),
        timeline.text(line[-1].file),
    )
