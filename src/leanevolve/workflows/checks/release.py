"""The checks of `audit`, the slow gate before a release."""

import contextlib
import json
import os
import sys
from collections.abc import Iterable

from pydantic import Field

from leanevolve.core import process
from leanevolve.core.errors import InfrastructureError, ValidationError
from leanevolve.core.paths import bundled, workspace
from leanevolve.core.scratch import scratch_folder
from leanevolve.core.settings import section
from leanevolve.core.validation import Strict
from leanevolve.core.values import STANDARD_AXIOMS
from leanevolve.project.config import LeanName
from leanevolve.workers.judge import Claim, Judge
from leanevolve.workers.pool import Pool
from leanevolve.workers.protocol import WorkerError
from leanevolve.workflows.checks import scan
from leanevolve.workflows.checks.checklist import CheckOutcome
from leanevolve.workflows.checks.project_checks import Doctor

LEAN_SECONDS = 1800
SHOWN_FAULTS = 20


class AuditSettings(Strict):
    """The declarations whose axioms `audit` checks, and the axioms that it allows."""

    declarations: tuple[LeanName, ...] = Field((), description="The declarations to check.")
    allowed_axioms: tuple[LeanName, ...] = Field(STANDARD_AXIOMS, description="The axioms allowed.")


def _fail_if_any(faults: Iterable[str], recovery: str) -> None:
    if found := list(faults):
        more = [f"and {len(found) - SHOWN_FAULTS} more"] * (len(found) > SHOWN_FAULTS)
        raise ValidationError("\n".join(found[:SHOWN_FAULTS] + more), recovery)


def check_lockfile() -> CheckOutcome | str:
    if workspace() != bundled("lean").parent:
        return CheckOutcome("skipped", "only LeanEvolve's own checkout has one to check")
    command = [sys.executable, "scripts/lock.py", "--check"]
    done = process.run(command, cwd=workspace(), env=os.environ, timeout=60)
    if done.code != 0:
        raise ValidationError(done.stdout.strip() or done.output, "mise run lock")
    return "uv.lock is current and holds no address"


def check_leaks() -> str:
    files = scan.published_files(workspace())
    _fail_if_any(
        scan.leaks(files, workspace()),
        "Remove it or have git ignore the file. Revoke a leaked key.",
    )
    return f"none in {len(files)} files"


def check_links() -> str:
    files = scan.published_files(workspace())
    _fail_if_any(scan.broken_links(files, workspace()), "Correct or remove the link.")
    return "no local link is broken"


def check_clean_build(doctor: Doctor) -> str:
    project = doctor.project()
    # With no name, Lake would clean every dependency too.
    project.lake("clean", project.configuration["name"])
    return doctor.check_build()


def check_axioms(doctor: Doctor) -> CheckOutcome | str:
    settings = section("audit", AuditSettings)
    if not settings.declarations:
        return CheckOutcome("skipped", "the [audit] settings list no declarations")
    names = settings.declarations
    project = doctor.project()
    project.build()
    with Pool(project, 1, progress=doctor.progress) as pool:
        try:
            with contextlib.closing(Judge(pool.launcher, project.root_modules())) as judge:
                # Checking a declaration against its own type makes the judge list its axioms.
                findings = judge.check([], [Claim(name, name) for name in names], LEAN_SECONDS)
        except WorkerError as fault:
            raise InfrastructureError(
                f"The judge gave no answer: {fault}", "leanevolve doctor"
            ) from None
    faults = zip(names, (found.fault(settings.allowed_axioms) for found in findings), strict=True)
    _fail_if_any(
        (f"{name}: {fault.removesuffix(' in ')}" for name, fault in faults if fault),
        "Fix the declaration, or correct the [audit] settings.",
    )
    used = sorted({axiom for found in findings for axiom in found.imported})
    return f"{len(names)} checked; they use {', '.join(used) or 'no axiom'}"


def check_demo() -> str:
    """Run the demo as a new user would: in an empty folder, with an empty cache."""
    with scratch_folder() as scratch:
        env = {k: v for k, v in os.environ.items() if not k.startswith("LEANEVOLVE_")}
        done = process.run(
            [sys.executable, "-m", "leanevolve", "demo", "--json"],
            cwd=scratch,
            env=env | {"XDG_CACHE_HOME": str(scratch)},
            timeout=LEAN_SECONDS,
            label="demo",
        )
    if done.code != 0:
        cause = json.loads(done.stdout)["error"]["message"] if done.stdout else "it did not finish"
        raise ValidationError(f"The demo failed: {cause}", "leanevolve demo")
    result = json.loads(done.stdout)["result"]
    return f"reaches {result['best_score']} of {result['possible']}"
