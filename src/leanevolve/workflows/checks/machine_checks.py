"""Checks of the machine, the model and the places where things are stored."""

import os
import shutil
import sys

from leanevolve.core.errors import InfrastructureError, UsageError, disk_full
from leanevolve.core.files import shown
from leanevolve.core.settings import section, storage
from leanevolve.ledger.settings import LedgerSettings
from leanevolve.ledger.store import Ledger
from leanevolve.llm.config import load_models
from leanevolve.workers.sandbox import missing_containment
from leanevolve.workflows.checks.checklist import CheckOutcome

LEAST_FREE_BYTES = 100 * 2**20


def check_containment() -> CheckOutcome | str:
    if not (missing := missing_containment()):
        return "Lean runs under bubblewrap"
    if sys.platform != "linux":
        recovery = "Set sandbox_prefix to a sandbox of this system, or work in a container."
    elif shutil.which("bwrap"):
        recovery = "Allow bubblewrap to create user namespaces, or work in a container."
    else:
        recovery = "Install bubblewrap; on Debian or Ubuntu: sudo apt-get install bubblewrap"
    return CheckOutcome("warning", missing, recovery)


def check_model() -> str:
    """Check that each model has its key or program, and a price, without calling it."""
    models = load_models({})
    for target in models.targets:
        target.check_access()
    models.ceiling(1)
    return ", ".join(dict.fromkeys(t.label for t in models.targets)) or "the built-in prover"


def check_storage(create: bool = False) -> str:
    runs = storage().runs
    existing = next(folder for folder in (runs, *runs.parents) if os.path.lexists(folder))
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        raise InfrastructureError(
            f"Runs cannot be stored: {shown(existing)} is not a folder that you may write to.",
            "leanevolve configure --runs DIR",
        )
    free = shutil.disk_usage(existing).free
    if free < LEAST_FREE_BYTES:
        raise disk_full(shown(runs))
    if create:
        runs.mkdir(parents=True, exist_ok=True)
    return f"runs go to {shown(runs)}, with {free / 1e9:.1f} GB free"


def check_ledger() -> CheckOutcome | str:
    settings = section("ledger", LedgerSettings)
    if not (settings.database or settings.required_workflows):
        return CheckOutcome("skipped", "none is configured")
    database, artifacts = settings.paths()
    with Ledger(database, artifacts) as ledger:
        ledger.last()
    if not artifacts.is_dir():
        raise UsageError(f"The ledger's {shown(artifacts)} is missing.", "Restore that folder.")
    return shown(database)
