"""What `prove` and `bench` do alike: settings, consent, and opening and sealing the run."""

import contextlib
import os
import shlex
from collections import ChainMap, Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from leanevolve.core.errors import (
    InterruptError,
    LeanEvolveError,
    NoResultError,
    ValidationError,
)
from leanevolve.core.files import shown
from leanevolve.core.paths import workspace
from leanevolve.core.settings import merge, section
from leanevolve.ledger.recording import Recorder
from leanevolve.llm.client import Client
from leanevolve.llm.config import load_models
from leanevolve.llm.consent import consent
from leanevolve.runs.provenance import provenance
from leanevolve.runs.record import Run
from leanevolve.runs.snapshot import snapshot
from leanevolve.runs.verify import reopen
from leanevolve.search.settings import StrategySettings
from leanevolve.strategies.tools import needs_model
from leanevolve.workers.pool import Pool

# Stops that say nothing about the goal. A resumed run tries such a goal again.
CUT_SHORT = ("budget", "provider")

# Gets the searcher before it starts. It may yield a list, which it fills with warnings.
type Hook[T] = Callable[[T], contextlib.AbstractContextManager[list[str] | None]]


def locally(_: object) -> contextlib.nullcontext[None]:
    return contextlib.nullcontext()


@dataclass
class OpenRun:
    run: Run
    # The receipt's result so far, which an error carries too.
    result: dict[str, Any]
    again: str

    def seal(
        self, statuses: Counter[str], client: Client | None, error: LeanEvolveError | None
    ) -> None:
        totals = client.totals() if client else None
        summary = {
            "solved": statuses["proved"],
            "refuted": statuses["refuted"],
            "total": statuses.total(),
            "model_calls": totals.calls if totals else 0,
            "spend_usd": totals.cost_usd if totals else 0.0,
        }
        self.result["warnings"] += client.warnings if client else []
        digest = self.run.finish("no_result" if error else "completed", summary)
        self.result |= {**summary, "digest": digest}

    def nothing_gained(self, cut_short: str) -> NoResultError:
        """`cut_short` is the reason of a search that a cap or the provider stopped, if any was."""
        if cut_short:
            return NoResultError(
                f"Nothing was proved or refuted: {cut_short}", f"{self.again} --max-usd X"
            )
        return NoResultError(
            "Nothing was proved or refuted.",
            "Try a longer --timeout, or a stronger model with --model NAME.",
        )


class Running:
    """`started` is the first event's data of the run in `resume`, whose settings then hold."""

    def __init__(
        self,
        kind: Literal["prove", "bench"],
        strategy: Mapping[str, Any],
        model: Mapping[str, Any],
        resume: Path | None,
        started: Mapping[str, Any],
    ) -> None:
        self._kind, self._resume, self._started = kind, resume, started
        self._yes = bool(model.get("yes"))
        self._consent: dict[str, Any] = {"given": "not_needed"}
        given = merge(started.get("settings", {}), strategy)
        self.settings = section("strategy", StrategySettings, given)
        self.models = load_models(model, recorded=started.get("model"))
        self.spends = needs_model(self.settings, self.models)

    def consent_to(self, what: str) -> None:
        if self.spends:
            self._consent = consent(self.models, self._yes, what)

    @contextlib.contextmanager
    def open_run(
        self, pool: Pool, record: Recorder, facts: Mapping[str, Any], files: Mapping[str, bytes]
    ) -> Iterator[OpenRun]:
        """`facts` and `files` go in a new run. If the block fails, the run is sealed as it is."""
        folder = self._resume
        with self._resumed(pool, folder) if folder else self._created(pool, facts, files) as run:
            record(run, pool.project)
            result = {
                "run_dir": shown(run.folder),
                "consent": self._consent,
                "containment": pool.sandbox.report(),
                "warnings": [],
            }
            again = f"leanevolve {self._kind} --resume {shlex.quote(shown(run.folder))}"
            try:
                yield OpenRun(run, result, again)
            except (KeyboardInterrupt, InterruptError):
                pool.close()
                run.finish("interrupted", {})
                raise InterruptError(
                    "Stopped by a signal; nothing is lost.", again, result
                ) from None
            except LeanEvolveError as failure:
                pool.close()
                run.finish("failed", {"error": failure.exit_class.name})
                failure.result = result
                raise

    def _resumed(self, pool: Pool, folder: Path) -> Run:
        if self._started["provenance"]["project_fingerprint"] != pool.project.fingerprint():
            raise ValidationError(
                f"The project has changed since {shown(folder)} began, so it cannot go on.",
                f"Run `leanevolve {self._kind}` afresh; replies that were paid for are cached.",
            )
        return reopen(folder, self._kind)

    def _created(self, pool: Pool, facts: Mapping[str, Any], files: Mapping[str, bytes]) -> Run:
        project = pool.project
        data = {
            "strategy": self.settings.name,
            "preset": self.settings.preset,
            "settings": self.settings.model_dump(mode="json"),
            "model": self.models.describe(),
            "consent": self._consent,
            "containment": pool.sandbox.report(),
            "provenance": provenance(project),
            "allowed_axioms": pool.settings.allowed_axioms,
            "project": "" if project.is_bare else os.path.relpath(project.root, workspace()),
            **facts,
        }
        # Not a new dict: `files` may read each content only when it is asked for.
        return Run.create(self._kind, data, ChainMap(snapshot(project), files))  # type: ignore[arg-type]
