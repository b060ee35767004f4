"""A list of named checks that all run, so that one failure does not hide the next."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from leanevolve.core.errors import LeanEvolveError, as_known
from leanevolve.core.progress import Progress
from leanevolve.core.receipts.housekeeping import Check, ChecksResult, CheckStatus

type Checklist = Mapping[str, Callable[[], "CheckOutcome | str"]]


@dataclass(frozen=True)
class CheckOutcome:
    status: CheckStatus
    detail: str
    recovery: str = ""


def run_checks(
    checks: Checklist, progress: Progress
) -> tuple[ChecksResult, LeanEvolveError | None]:
    """Run every check, and also return the first error, which sets the exit class.

    A check that raises the same error as an earlier one is reported as skipped.
    """
    rows = []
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
        outcome = CheckOutcome("ok", found) if isinstance(found, str) else found
        rows.append(Check(name=name, **vars(outcome)))
    return ChecksResult(checks=rows), first
