"""A list of named checks that all run, so that one failure does not hide the next."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from leanevolve.core.errors import LeanEvolveError, as_known
from leanevolve.core.progress import Progress

type Checklist = Mapping[str, Callable[[], "CheckOutcome | str"]]


@dataclass(frozen=True)
class CheckOutcome:
    status: Literal["ok", "warning", "skipped", "failed"]
    detail: str
    recovery: str = ""


@dataclass(frozen=True)
class Report:
    findings: dict[str, CheckOutcome]
    # The first failure, which gives the task its exit class.
    error: LeanEvolveError | None

    def result(self) -> dict[str, Any]:
        return {"checks": [{"name": name, **vars(f)} for name, f in self.findings.items()]}


def run_checks(checks: Checklist, progress: Progress) -> Report:
    """A check returns what it found, or raises. One that trips on an earlier failure is skipped."""
    findings: dict[str, CheckOutcome] = {}
    failures: dict[str, str] = {}
    first = None
    for name, check in checks.items():
        progress(f"Checking: {name}")
        try:
            found = check()
        except (LeanEvolveError, OSError) as failure:
            error = as_known(failure)
            first = first or error
            cause = failures.setdefault(error.message, name)
            found = (
                CheckOutcome("failed", error.message, error.recovery)
                if cause == name
                else CheckOutcome("skipped", f"needs {cause}")
            )
        findings[name] = CheckOutcome("ok", found) if isinstance(found, str) else found
    return Report(findings, first)
