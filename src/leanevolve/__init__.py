"""Search for Lean 4 proofs. Anything may propose; only Lean's kernel gives credit."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from leanevolve.api.jobs import Job
    from leanevolve.api.scoring import Scorer
    from leanevolve.api.session import Session
    from leanevolve.core.errors import LeanEvolveError

__all__ = ["Job", "LeanEvolveError", "Scorer", "Session"]

# Imported on first use, since every command starts here.
_HOMES = {
    "Job": "api.jobs",
    "LeanEvolveError": "core.errors",
    "Scorer": "api.scoring",
    "Session": "api.session",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
