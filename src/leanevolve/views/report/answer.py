"""The top of a report: each goal's outcome, worded for readers who do not know Lean."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from leanevolve.core.values import Result
from leanevolve.ledger.board import BoardEntry
from leanevolve.runs.reading import History, truth
from leanevolve.views.comparison import money
from leanevolve.views.report.charts import duration

# A labelled piece of text, and its style: "code", "diff" or "prose".
type Block = tuple[str, str, str]

WORDS = {"proved": "Proved", "refuted": "False", "unresolved": "Open"}
RUNGS = {"audited": "audited", "kernel_checked": "not yet audited", "elaborated": "not yet checked"}
STOPS = {
    "": "no proof found",
    "search": "no proof found",
    "budget": "budget ran out",
    "provider": "the model failed",
    "statement": "bad statement",
    "axioms": "needs a disallowed axiom",
    "waits": "waits on a lemma",
    "data": "needs a definition",
    "audit": "failed the audit",
    "changed": "its file changed",
}


@dataclass(frozen=True)
class Row:
    name: str
    status: str
    statement: str
    # The rung of a settled goal, or why an open one is open.
    note: str
    blocks: list[Block] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)

    @property
    def gist(self) -> str:
        """The statement on one line, without its keyword and name."""
        return re.sub(r"^(theorem|lemma) \S+ (: )?", "", " ".join(self.statement.split()))[:300]


def counted(count: float, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def filled(*blocks: Block) -> list[Block]:
    return [block for block in blocks if block[1]]


def facts(*items: object) -> list[str]:
    return [str(item) for item in items if item]


def result_row(result: Result) -> Row:
    status = truth(result)
    note = STOPS[result.stop] if result.status == "unresolved" else RUNGS.get(result.rung, "")
    proof = {"proved": "Proof", "refuted": "Proof that it is false"}.get(status, "Unaudited proof")
    reason = result.reason
    if status == "refuted" and result.counterexample:
        note, reason = (
            f"{textwrap.shorten(result.counterexample, 24, placeholder='…')} · {note}",
            "",
        )
    blocks = filled(
        ("Statement", result.statement, "code"),
        ("Counterexample", result.counterexample, "code"),
        (proof, result.proof, "code"),
        ("Unaudited draft", result.draft if status == "unresolved" else "", "code"),
        ("Why it is open" if status == "unresolved" else "Remark", reason, "prose"),
    )
    axioms = ", ".join(result.axioms)
    details = facts(
        result.source and f"{result.source}:{result.line}",
        result.depends_on and f"needs {', '.join(result.depends_on)}",
        status != "unresolved" and (f"axioms: {axioms}" if axioms else "uses no axiom"),
        result.attempts and counted(result.attempts, "attempt"),
        result.calls and f"{counted(result.calls, 'model call')}, {money(result.cost_usd)}",
        result.seconds and duration(result.seconds),
        result.claimed and "the model claimed a proof, which does not count",
        result.file and f"audited file: {result.file}",
    )
    return Row(result.name, status, result.statement, note, blocks, details)


def run_rows(run: History) -> list[Row]:
    """One row for each result. A campaign's goals that have no result are shown as open."""
    rows = {
        goal["name"]: Row(goal["name"], "unresolved", goal["target_type"], "never audited")
        for goal in run.started.goals
    }
    return list((rows | {name: result_row(r) for name, r in run.results.items()}).values())


def ledger_row(entry: BoardEntry, evidence: str, remarks: list[str]) -> Row:
    receipt = entry.receipt
    blocks = filled(
        ("Statement", entry.statement, "code"),
        ("Counterexample" if entry.status == "refuted" else "Proof", evidence, "code"),
        ("Stale", f"It was {receipt.status}, but {entry.stale}.", "prose")
        if receipt and entry.stale
        else ("", "", ""),
        ("Remarks", "\n".join(remarks), "prose"),
    )
    notes = {"stale": "stale", "awaiting": "awaits a replay", "unresolved": ""}
    details = facts(
        entry.source,
        receipt and f"receipt: event {receipt.seq}, {receipt.standing}, run {receipt.run}",
    )
    note = notes.get(entry.state, RUNGS["audited"])
    return Row(entry.name, entry.status, entry.statement, note, blocks, details)


@dataclass(frozen=True)
class Answer:
    proved: int
    refuted: int
    unresolved: int
    # Those of the unresolved that a provider stopped.
    stopped: int = 0

    @classmethod
    def of(cls, statuses: Iterable[str], stopped: int = 0) -> Answer:
        counts = Counter(statuses)
        return cls(counts["proved"], counts["refuted"], counts["unresolved"], stopped)

    @property
    def total(self) -> int:
        return self.proved + self.refuted + self.unresolved

    def headline(self, noun: str) -> str:
        if self.stopped == self.total > 0:
            return f"The provider failed on {'the' if self.total == 1 else 'every'} {noun}"
        if self.stopped:
            tried, still_open = self.total - self.stopped, self.unresolved - self.stopped
            parts = facts(
                f"{self.proved:,} of {counted(tried, noun)} proved",
                self.refuted and f"{self.refuted:,} false",
                still_open and f"{still_open:,} still open",
            )
            return f"{', '.join(parts)}; the provider failed on {self.stopped:,} more"
        if not self.total:
            return f"No {noun} has a result"
        if self.total == 1:
            fate = "proved" if self.proved else "false" if self.refuted else "still open"
            return f"The {noun} is {fate}"
        if self.proved == self.total:
            return f"{'Both' if self.total == 2 else f'All {self.total:,}'} {noun}s are proved"
        rest = facts(
            self.refuted and f"{self.refuted:,} false",
            self.unresolved and f"{self.unresolved:,} still open",
        )
        return ", ".join([f"{self.proved:,} of {self.total:,} {noun}s proved", *rest])
