"""The HTML pages for a run, a comparison and the ledger. All text is escaped or sent as JSON."""

import base64
import hashlib
import shlex
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from leanevolve.core.files import shown
from leanevolve.core.run_events import ModelCalled
from leanevolve.ledger import projections
from leanevolve.ledger.board import board
from leanevolve.ledger.store import Ledger
from leanevolve.runs.reading import History, truth, understood
from leanevolve.views import comparison
from leanevolve.views.report import answer, charts, graphs, progress
from leanevolve.views.report.answer import Answer
from leanevolve.views.report.lineage import lineage
from leanevolve.views.report.timeline import Timeline, elapsed

MAX_ROWS = 2000
KINDS = {"campaign": "Campaign", "prove": "Proof search", "bench": "Benchmark"}
OUTCOMES = {
    "budget": "The run stopped at its budget.",
    "interrupted": "The run was interrupted before its end.",
    "failed": "The run failed before its end.",
    "unfinished": "The run has not finished: it was killed, or is still going.",
}


def _render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {
        "money": comparison.money,
        "percent": comparison.percent,
        "number": charts.number,
        "duration": charts.duration,
        "counted": answer.counted,
    }
    environment.globals |= {"WORDS": answer.WORDS, "MAX_ROWS": MAX_ROWS}
    for name, file in (("style", "report.css"), ("script", "report.js")):
        text = (files(__package__) / "templates" / file).read_text(encoding="utf-8")
        digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        values |= {name: text, f"{name}_hash": digest}
    return environment.get_template(template).render(values)


def _place(path: Path) -> str:
    """The path as a shell word. It is never absolute, since people share these pages."""
    return shlex.quote(path.resolve().name if Path(shown(path)).is_absolute() else shown(path))


def _facts(run: History) -> dict[str, Any]:
    calls, provenance = run.of(ModelCalled), run.started.provenance
    git = provenance.git
    made_with = {
        "Run": run.id,
        "Digest": run.digest,
        "Strategy": run.started.strategy,
        "Model": run.model,
        "Answered by": ", ".join(sorted({call.returned_model for call in calls} - {""})),
        "Seed": run.started.seed,
        "Lean": provenance.toolchain,
        "Project fingerprint": provenance.project_fingerprint,
        "Git commit": git and git["commit"] + (", with local changes" if git["dirty"] else ""),
        "Data set": run.started.data_sha256,
        **provenance.dependencies,
        **provenance.packages,
    }
    return {
        "id": run.id,
        "digest": run.digest,
        "kind": KINDS.get(run.kind, run.kind),
        "noun": "problem" if run.kind == "bench" else "goal",
        "started": run.events[0].time[:16].replace("T", " ") + " UTC",
        "warning": OUTCOMES.get(run.outcome, ""),
        "finished": run.finished and run.finished.stored(),
        "seconds": max(elapsed(run)),
        "calls": len(calls),
        "cost": sum(call.cost_usd for call in calls),
        "unpriced": not all(call.priced for call in calls),
        "made_with": {k: v for k, v in made_with.items() if v not in (None, "", {})},
    }


def _player(timelines: dict[str, Timeline]) -> list[dict[str, Any]]:
    return [
        {"label": label, "frames": timeline.frames, "left_out": timeline.left_out}
        for label, timeline in timelines.items()
    ]


def _statistics(runs: Sequence[History]) -> dict[str, Any]:
    # SciPy takes a second to import, and only these pages need it.
    from leanevolve.workflows.compare.comparison import compare

    result = compare(runs)
    return result | {
        "tables": list(comparison.tables(result, curves=False)),
        "charts": progress.solve_rates(result),
    }


def run_page(run: History) -> str:
    with understood(shown(run.folder)):
        rows, timeline = answer.run_rows(run), Timeline(run)
        campaign = run.kind == "campaign"
        stopped = sum(result.stop == "provider" for result in run.results.values())
        graph = graphs.of_campaign(run, rows) if campaign else graphs.of_search(run, timeline)
        return _render(
            "run.html",
            run=_facts(run),
            answer=Answer.of((row.status for row in rows), stopped),
            rows=rows,
            charts=progress.over_time({"": run}),
            lineage=lineage(run, timeline),
            statistics=_statistics([run]) if run.kind == "bench" and run.results else None,
            folder=_place(run.folder),
            data={"graph": graph, "timelines": _player({"": timeline})},
        )


def comparison_page(runs: Sequence[History]) -> str:
    statistics = _statistics(runs)
    named = {summary["label"]: run for summary, run in zip(statistics["runs"], runs, strict=True)}
    with understood("one of the runs"):
        grid = [
            (name, [truth(run.results[name]) if name in run.results else "" for run in runs])
            for name in sorted({name for run in runs for name in run.results})
        ]
        differing = [row for row in grid if len(set(row[1])) > 1]
        timelines = {label: Timeline(run) for label, run in named.items() if len(runs) <= 2}
        return _render(
            "comparison.html",
            statistics=statistics,
            runs=[_facts(run) for run in runs],
            differing=differing,
            agreeing=[row for row in grid if len(set(row[1])) == 1],
            # These follow whole runs, so they compare only runs over the same problems.
            charts=progress.over_time(named) if len(grid) == statistics["shared"] else [],
            replays=[
                f"leanevolve replay --run-dir runs/{shlex.quote(run.id)} --digest {run.digest}"
                for run in runs
            ],
            data={"timelines": _player(timelines), "first": differing and differing[0][0]},
        )


def ledger_page(ledger: Ledger) -> str:
    with ledger.transaction():
        entries = board(ledger)
        objects = {row["id"]: row for row in projections.listing(ledger)}
        remarks: dict[str, list[str]] = defaultdict(list)
        for row in ledger.rows("SELECT * FROM annotations ORDER BY n"):
            remarks[row["object"]].append(f"{row['actor']}: {row['text']}")
        rows = [
            answer.ledger_row(
                entry,
                objects[entry.receipt.evidence]["text"] if entry.receipt else "",
                remarks[f"goal:{entry.name}"],
            )
            for entry in entries
        ]
        links = projections.graph(ledger, entries)
        return _render(
            "ledger.html",
            answer=Answer.of(entry.status for entry in entries),
            rows=rows,
            status=projections.status(ledger, entries),
            recovery=projections.recovery(ledger, entries),
            crosswalk=projections.crosswalk(ledger, entries),
            chronology=projections.chronology(ledger, 500)[::-1],
            data={"graph": graphs.of_ledger(rows[:MAX_ROWS], objects, links)},
        )
