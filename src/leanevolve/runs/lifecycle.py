"""How every run starts or resumes, and how it is sealed, whatever stops it."""

import contextlib
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from leanevolve.core.errors import InterruptError, LeanEvolveError, as_known
from leanevolve.core.files import shown
from leanevolve.core.receipts.runs import RunSummary
from leanevolve.core.run_events import RunFinished, RunKind, SessionStarted
from leanevolve.runs.record import Run
from leanevolve.workers.pool import Pool


@dataclass(frozen=True)
class ActiveRun:
    run: Run
    # The session's consent and containment, which its receipt repeats.
    session: SessionStarted

    @property
    def resume_command(self) -> str:
        return (
            f"leanevolve {COMMANDS[self.run.kind]} --resume {shlex.quote(shown(self.run.folder))}"
        )

    def interrupted(self) -> InterruptError:
        return InterruptError("Stopped by a signal; nothing is lost.", self.resume_command)

    def finish(self, summary: RunFinished) -> RunSummary:
        """Seal the run. What it spent comes from its events."""
        run = self.run
        spend = run.spending()
        totals = {key: spend[key] for key in ("model_calls", "spend_usd")}
        digest = run.finish(summary.model_copy(update=totals))
        return RunSummary(
            run_dir=shown(run.folder),
            digest=digest,
            **spend,
            consent=self.session.consent,
            containment=self.session.containment,
        )


COMMANDS: dict[RunKind, str] = {"campaign": "shinka", "prove": "prove", "bench": "bench"}


@contextlib.contextmanager
def active_run(run: Run, session: SessionStarted, pool: Pool) -> Iterator[ActiveRun]:
    """If the block fails, the workers stop and the run is sealed as it is, ready to resume."""
    active = ActiveRun(run, session)
    with run:
        try:
            yield active
        except (KeyboardInterrupt, LeanEvolveError, OSError) as stop:
            pool.close()
            error = (
                active.interrupted()
                if isinstance(stop, KeyboardInterrupt | InterruptError)
                else as_known(stop)
            )
            summary = RunFinished(outcome="interrupted")
            if not isinstance(error, InterruptError):
                summary = RunFinished(outcome="failed", error=error.exit_class.name)
            error.result = {"run_dir": shown(run.folder), **run.spending()}
            # On a full disk the run stays unsealed, as after a kill.
            with contextlib.suppress(LeanEvolveError, OSError):
                error.result = active.finish(summary).model_dump(mode="json")
            raise error from None
