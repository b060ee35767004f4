"""A campaign's candidates: who came from whom, and the line of descent of the best."""

from dataclasses import dataclass
from typing import Any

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
    found: dict[str, dict[str, Any]] = {}
    for event in run.of("candidate"):
        parent = found.get(event.data.get("parent") or "")
        point = (len(found), event.data["verdict"]["score"])
        found.setdefault(event.data["address"], event.data | {"parent": parent, "point": point})
    if not found:
        return None
    everyone = list(found.values())
    named = (c for c in everyone if c["file"] == run.finished.get("best_file"))
    line = [next(named, None) or max(everyone, key=lambda c: c["point"][1])]
    while line[-1]["parent"]:
        line.append(line[-1]["parent"])
    line.reverse()

    refused = [c for c in everyone if c["verdict"].get("failure")]
    x = Axis("Candidates, in order", len(everyone) - 1, whole=True)
    y = Axis("Score", everyone[0]["verdict"]["possible"], whole=True)
    dot = "dot small" if len(everyone) > 150 else "dot"
    edges = ([c["parent"]["point"], c["point"]] for c in everyone if c["parent"])
    aside = found.keys() - {c["address"] for c in (*line, *refused)}
    checked = ([c["point"]] for c in everyone if c["address"] in aside)
    marks = [
        Mark(lines(x, y, edges), "edge"),
        Mark(lines(x, y, checked), f"{dot} other", "checked"),
        Mark(lines(x, y, ([c["point"]] for c in refused)), f"{dot} refuted", "refused"),
        Mark(lines(x, y, [[c["point"] for c in line]]), "line series-0"),
        Mark(lines(x, y, ([c["point"]] for c in line)), f"{dot} series-0", "led to the best"),
    ]

    def ancestor(data: dict[str, Any]) -> Ancestor:
        parent, source = data["parent"], timeline.text(data["file"])
        had = parent["verdict"]["accepted"] if parent else ()
        change = diff(timeline.text(parent["file"]), source) if parent else source
        return Ancestor(
            candidate_name(data["point"][0]),
            origin(data) if parent else "",
            data["point"][1],
            [goal for goal in data["verdict"]["accepted"] if goal not in had],
            timeline.frame_of(data["address"]),
            filled(("", change, "diff" if parent else "code")),
        )

    return Lineage(
        Chart("Every candidate, joined to its parent", x, y, [m for m in marks if m.path]),
        len(everyone),
        len(refused),
        [ancestor(data) for data in line[-MAX_ANCESTORS:]],
        max(len(line) - MAX_ANCESTORS, 0),
        timeline.text(line[-1]["file"]),
    )
