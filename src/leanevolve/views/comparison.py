"""Turn a comparison into tables, and render them for the terminal, Markdown and LaTeX."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.console import Console

from leanevolve.views.terminal import plain, table

type Comparison = dict[str, Any]

STOPS = {
    "search": "Not found",
    "budget": "Budget stop",
    "provider": "Provider error",
    "statement": "Bad statement",
    "axioms": "Disallowed axiom",
    "waits": "Waits on a lemma",
    "data": "Data hole",
    "audit": "Failed audit",
    "changed": "File changed",
}


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


def money(usd: float | None) -> str:
    if usd is None:
        return "n/a"
    return f"${usd:,.2f}" if usd >= 0.1 or not usd else f"${usd:.4f}" if usd >= 1e-4 else "<$0.0001"


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def _interval(ends: Sequence[float] | None) -> str:
    return f"{percent(ends[0])} to {percent(ends[1])}" if ends else "n/a"


def _p(value: float) -> str:
    return f"{value:.3f}" if value >= 0.001 else "<0.001"


def _budgets(runs: list[dict[str, Any]], key: str, say: Callable[[Any], str]) -> tuple[Any, Any]:
    """A table of solve rates at up to five budgets, chosen from those at which a rate rises."""
    rises = sorted({budget for run in runs for budget, _ in run[key]})
    spread = (rises[(len(rises) - 1) * n // 4] for n in range(5))
    budgets = {say(budget): budget for budget in spread}.values()
    rows = [
        [run["label"]]
        + [percent(max((r for cost, r in run[key] if cost <= b), default=0)) for b in budgets]
        for run in runs
    ]
    return ["Run", *map(say, budgets)], rows


def _counted(runs: list[dict[str, Any]], key: str, names: dict[str, str]) -> tuple[Any, Any]:
    kinds = sorted({kind for run in runs for kind in run[key]})
    rows = [[run["label"], *(run[key].get(kind, 0) for kind in kinds)] for run in runs]
    return ["Run", *(names.get(kind, kind) for kind in kinds)], rows


def tables(comparison: Comparison, curves: bool = True) -> Iterator[Table]:
    runs, pairs = comparison["runs"], comparison["pairs"]
    yield Table(
        "Solve rates",
        "Solved means proved and audited. Intervals are Wilson's.",
        ("Run", "Solved", "Rate", "95% interval", "Refuted"),
        [
            (
                r["label"],
                f"{r['solved']:,} of {r['total']:,}",
                percent(r["rate"]),
                _interval(r["wilson"]),
                r["refuted"],
            )
            for r in runs
        ],
    )
    if pairs:
        yield Table(
            "Paired differences",
            "A minus B, in percentage points, with its bootstrap interval. The p-value is from the"
            " exact McNemar test, corrected by Bonferroni's rule for the number of pairs.",
            ("A", "B", "Only A", "Only B", "Difference", "95% interval", "p", "Corrected"),
            [
                (
                    *(pair[key] for key in ("first", "second", "only_first", "only_second")),
                    f"{pair['difference'] * 100:+.1f}",
                    " to ".join(f"{end * 100:+.1f}" for end in pair["bootstrap"]),
                    _p(pair["p"]),
                    _p(pair["p_bonferroni"]),
                )
                for pair in pairs
            ],
        )
    if any(run["calls"] for run in runs):
        costs = ("cost_usd", "cost_per_solved_usd", "nominal_usd", "nominal_per_solved_usd")
        yield Table(
            "Cost",
            "Nominal cost counts cached replies at their full price.",
            ("Run", "Calls", "Tokens", "Paid", "Paid per solved", "Nominal", "Nominal per solved"),
            [
                (r["label"], f"{r['calls']:,}", f"{r['tokens']:,}", *(money(r[c]) for c in costs))
                for r in runs
            ],
        )
    for key, what, say in (("by_attempts", "attempts", str), ("by_spend", "nominal spend", money)):
        if curves and any(budget for run in runs for budget, _ in run[key]):
            note = "The share solved within each budget per problem."
            yield Table(f"Solve rate against {what}", note, *_budgets(runs, key, say))
    if any(run["stops"] for run in runs):
        note = f'Only "{STOPS["search"]}" is a failure to prove.'
        yield Table("Why problems stayed open", note, *_counted(runs, "stops", STOPS))
    if any(run["error_classes"] for run in runs):
        note = "The number of problems on which Lean gave each class of error."
        yield Table("Errors", note, *_counted(runs, "error_classes", {}))
    if claiming := [(run["label"], run["claims"]) for run in runs if run["claims"]]:
        yield Table(
            "Self-judged claims",
            "A false positive is a claim that was tried in Lean and never confirmed.",
            ("Run", "Claimed", "Tried in Lean", "False positives", "Rate", "95% interval"),
            [
                (
                    label,
                    *(claims[key] for key in ("claimed", "checked", "false_positives")),
                    percent(claims["false_positive_rate"]),
                    _interval(claims["wilson"]),
                )
                for label, claims in claiming
            ],
        )


def show(comparison: Comparison, out: Console) -> None:
    for note in comparison["notes"]:
        out.print(plain(note, "yellow"))
    for part in tables(comparison):
        out.print(plain(f"\n{part.title}", "bold"), plain(part.note, "dim"), sep="\n")
        out.print(table(part.columns, part.rows))


def _line(value: object) -> str:
    return " ".join(plain(value).plain.split())


def _markdown(value: object) -> str:
    # Renderers differ on a backslash before < and &, and all know their entities.
    text = re.sub(r"[\\`*_\[\]|~$#!@]|:(?=/)|(?<=www)\.", r"\\\g<0>", _line(value))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def markdown(comparison: Comparison) -> str:
    blocks = [f"> Note: {_markdown(note)}" for note in comparison["notes"]]
    for part in tables(comparison):
        rows = [part.columns, ["---"] * len(part.columns), *part.rows]
        grid = "\n".join(f"| {' | '.join(map(_markdown, row))} |" for row in rows)
        blocks += [f"## {part.title}", part.note, grid]
    return "\n\n".join(blocks) + "\n"


_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # After the end of a row, a bare [ or * would be read as part of that command.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': "''",
    }
)


def _latex(value: object) -> str:
    return _line(value).translate(_LATEX)


def latex(comparison: Comparison) -> str:
    lines = [r"% Needs \usepackage{booktabs}."]
    lines += [rf"\noindent {_latex(note)}\par" for note in comparison["notes"]]
    for part in tables(comparison):
        head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in (part.columns, *part.rows))
        lines += [
            "",
            r"\begin{table}[htbp]\centering\small",
            rf"\caption{{{_latex(part.title)}. {_latex(part.note)}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(part.columns) - 1)}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"
