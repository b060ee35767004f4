"""Paired statistics over runs. The result depends only on their events, not on their paths."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from leanevolve.core.errors import UsageError
from leanevolve.core.run_events import ModelCalled
from leanevolve.core.values import Result
from leanevolve.runs.reading import History, truth, understood
from leanevolve.workflows.compare import statistics

FORMAT = "leanevolve-comparison-v1"


def labels(runs: Sequence[History]) -> list[str]:
    """Label each run by strategy and preset, adding its model, id or position to break ties."""
    names = [
        f"{run.started.strategy or run.kind} {run.started.preset or ''}".strip() for run in runs
    ]
    for details in (
        [run.model for run in runs],
        [run.id for run in runs],
        [f"#{n + 1}" for n in range(len(runs))],
    ):
        names = [
            f"{name} {detail}" if detail and len(_of(name, names, details)) > 1 else name
            for name, detail in zip(names, details, strict=True)
        ]
    return names


def _of(name: str, names: list[str], details: Iterable[object]) -> set[str]:
    return {str(detail) for other, detail in zip(names, details, strict=True) if other == name}


def _shared(runs: Sequence[History]) -> tuple[list[str], list[str]]:
    """The names that every run has with the same statement, and those with different ones."""
    same: list[str] = []
    different: list[str] = []
    # A problem that one run could not read is recorded as it was written, not as Lean prints it.
    data = {run.started.data_sha256 for run in runs}
    one_set = len(data) == 1 and None not in data
    for name in sorted(set.intersection(*(set(run.results) for run in runs))):
        statements = {" ".join(run.results[name].statement.split()) for run in runs} - {""}
        (different if len(statements) > 1 and not one_set else same).append(name)
    return same, different


def _stopped(runs: Sequence[History], names: list[str]) -> list[str]:
    """Those that a provider stopped in some run. They count in none, so that all stay paired."""
    return [name for name in names if any(run.results[name].stop == "provider" for run in runs)]


def _notes(
    runs: Sequence[History], names: list[str], shared: list[str], different: list[str]
) -> list[str]:
    notes = []
    if any(len(run.results) != len(shared) for run in runs):
        sizes = ", ".join(f"{n} has {len(r.results):,}" for n, r in zip(names, runs, strict=True))
        notes.append(
            f"The runs cover different problems ({sizes}). They are compared on the"
            f" {len(shared):,} that they share."
        )
    if different:
        notes.append(f"Left out, since their statements differ: {', '.join(different[:20])}.")
    if stopped := _stopped(runs, shared):
        notes.append(
            f"Left out of the rates, since a provider failed on them: {len(stopped):,} of"
            f" {len(shared):,} ({', '.join(stopped[:20])}). --resume tries them again."
        )
    if len({run.started.provenance.toolchain for run in runs}) > 1:
        notes.append("The runs used different Lean toolchains.")
    for name, run in zip(names, runs, strict=True):
        if run.outcome not in ("completed", "no_result"):
            notes.append(f"{name} did not run to its end ({run.outcome}).")
        if not all(call.priced for call in run.of(ModelCalled)):
            notes.append(f"{name} made calls of unknown price, which count as $0 here.")
    return notes


def _curve(costs: Iterable[float], problems: int) -> list[list[float]]:
    """For each budget per problem at which the solve rate rises, that budget and the rate."""
    rates = {cost: (n + 1) / problems for n, cost in enumerate(sorted(costs))}
    return [[cost, rate] for cost, rate in rates.items()]


def _claims(run: History, runs: Sequence[History], shared: list[str]) -> dict[str, Any] | None:
    """A model's claim is a false positive if Lean was asked to confirm it, and never did."""
    if all(run.results[name].claimed is None for name in shared):
        return None
    claimed = [name for name in shared if run.results[name].claimed]
    checked = false = 0
    for name in claimed:
        results = [other.results[name] for other in runs]
        confirmed = any(truth(r) == "proved" or r.stage == "formalized" for r in results)
        failed = any(
            truth(r) == "refuted"
            or r.stage == "not_formalized"
            or (r.claimed is None and r.stop == "search")
            for r in results
        )
        checked += confirmed or failed
        false += failed and not confirmed
    return {
        "claimed": len(claimed),
        "checked": checked,
        "false_positives": false,
        "false_positive_rate": false / checked if checked else None,
        "wilson": statistics.wilson(false, checked) if checked else None,
    }


def _summary(run: History, shared: list[str]) -> dict[str, Any]:
    results: list[Result] = [run.results[name] for name in shared]
    solved = [result for result in results if truth(result) == "proved"]
    # A call with no subject, as in a campaign, counts for every problem.
    subjects = {"", *shared}
    calls = [call for call in run.of(ModelCalled) if call.subject in subjects]
    spent: dict[str, float] = defaultdict(float)
    for call in calls:
        spent[call.subject] += call.nominal_usd
    cost = round(math.fsum(call.cost_usd for call in calls), 9)
    nominal = round(math.fsum(call.nominal_usd for call in calls), 9)
    return {
        "id": run.id,
        "digest": run.digest,
        "model": run.model,
        "problems": len(run.results),
        "solved": len(solved),
        "refuted": sum(truth(result) == "refuted" for result in results),
        "total": len(shared),
        "rate": len(solved) / len(shared) if shared else None,
        "wilson": statistics.wilson(len(solved), len(shared)) if shared else None,
        "error_classes": _counts(kind for r in results for kind in set(r.error_classes)),
        "calls": len(calls),
        "tokens": sum(call.input_tokens + call.output_tokens for call in calls),
        "cost_usd": cost,
        "nominal_usd": nominal,
        "cost_per_solved_usd": cost / len(solved) if solved else None,
        "nominal_per_solved_usd": nominal / len(solved) if solved else None,
        "by_attempts": _curve((result.attempts for result in solved), len(shared)),
        "by_spend": _curve((round(spent[""] + spent[r.name], 9) for r in solved), len(shared)),
    }


def _stops(run: History, names: list[str]) -> dict[str, int]:
    results = (run.results[name] for name in names)
    return _counts(result.stop or "search" for result in results if truth(result) == "unresolved")


def _counts(words: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(words).items()))


def _pairs(runs: Sequence[History], names: list[str], shared: list[str]) -> list[dict[str, Any]]:
    solved = [{name for name in shared if truth(run.results[name]) == "proved"} for run in runs]
    pairs = []
    for a, b in itertools.combinations(range(len(runs)), 2):
        only_first, only_second = len(solved[a] - solved[b]), len(solved[b] - solved[a])
        p = statistics.mcnemar(only_first, only_second)
        pairs.append(
            {
                "first": names[a],
                "second": names[b],
                "only_first": only_first,
                "only_second": only_second,
                "difference": (only_first - only_second) / len(shared),
                "bootstrap": statistics.bootstrap_difference(only_first, only_second, len(shared)),
                "p": p,
                "p_bonferroni": statistics.bonferroni(p, math.comb(len(runs), 2)),
            }
        )
    return pairs


def compare(runs: Sequence[History]) -> dict[str, Any]:
    shared, different = _shared(runs)
    if not shared:
        empty = next((run.id for run in runs if not run.results), None)
        raise UsageError(
            f"Run {empty} has no result." if empty else "The runs have no problem in common.",
            "Give runs over the same problems; `leanevolve campaigns` lists the runs.",
        )
    with understood("one of the runs"):
        names, stopped = labels(runs), set(_stopped(runs, shared))
        counted = [name for name in shared if name not in stopped]
        return {
            "format": FORMAT,
            "shared": len(counted),
            "notes": _notes(runs, names, shared, different),
            "runs": [
                {
                    "label": name,
                    **_summary(run, counted),
                    "stops": _stops(run, shared),
                    "claims": _claims(run, runs, counted),
                }
                for name, run in zip(names, runs, strict=True)
            ],
            "pairs": _pairs(runs, names, counted) if counted else [],
        }
