"""Recording runs as they happen."""

import contextlib
import logging
from collections import deque
from collections.abc import Iterator

from leanevolve.core.errors import LeanEvolveError, MissingToolError, as_known
from leanevolve.core.events import Event
from leanevolve.core.run_events import RunFinished
from leanevolve.core.settings import section
from leanevolve.ledger.runs import add_event, import_run, keep_files
from leanevolve.ledger.settings import LedgerSettings
from leanevolve.ledger.store import Ledger
from leanevolve.ledger.watch import watch
from leanevolve.project.config import ConfigFile
from leanevolve.project.lake import Project
from leanevolve.runs.record import Run


class Recorder:
    def __init__(self, workflow: str, required: bool) -> None:
        self.ledger: Ledger | None = None
        self._workflow = workflow
        self._required = required
        self._unsaved: deque[tuple[Run, str, Event]] = deque()

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        """On a ledger error, stop a workflow that requires the ledger; otherwise log a warning."""
        try:
            yield
        except (LeanEvolveError, OSError) as fault:
            error = as_known(fault)
            if self._required:
                message = f"`{self._workflow}` requires the ledger. {error.message}"
                raise type(error)(message, error.recovery) from None
            self.ledger = None
            logging.getLogger(__name__).warning(
                "warning: the ledger is not recording this run. %s"
                " Add the run later with `leanevolve ledger import RUN`.",
                error.message,
            )

    def __call__(
        self, run: Run, project: Project | None = None, config: ConfigFile | None = None
    ) -> None:
        """Record the run. Given its project and config, the board detects later changes to them."""
        if self.ledger is None:
            return
        with self.guarded():
            name, _ = import_run(self.ledger, run.folder, live=True)
            if project:
                watch(self.ledger, name, project, config)
            run.listeners.append(lambda event: self._hear(run, name, event))

    def _hear(self, run: Run, name: str, event: Event) -> None:
        self._unsaved.append((run, name, event))
        # The last event is saved on exit, so that an error here cannot leave the run unsealed.
        if event.kind != RunFinished.KIND:
            self.save()

    def save(self) -> None:
        with self.guarded():
            while self.ledger and self._unsaved:
                run, name, event = self._unsaved[0]
                keep_files(self.ledger, run.folder, event)
                add_event(self.ledger, name, event, witnessed=True)
                self._unsaved.popleft()
        self._unsaved.clear()


@contextlib.contextmanager
def recording(workflow: str) -> Iterator[Recorder]:
    """Yields `record(run, project, config)`, which does nothing where no ledger is configured."""
    settings = section("ledger", LedgerSettings)
    required = workflow in settings.required_workflows
    recorder = Recorder(workflow, required)
    with contextlib.ExitStack() as stack:
        if required or settings.database:
            with recorder.guarded():
                database, artifacts = settings.paths()
                # A required ledger that is gone must not be replaced by an empty one.
                if required and not (database.is_file() and artifacts.is_dir()):
                    raise MissingToolError(
                        f"{artifacts if database.is_file() else database} is missing.",
                        "Restore it, or start a new ledger with `leanevolve ledger init`.",
                    )
                ledger = stack.enter_context(Ledger(database, artifacts, create=not required))
                with ledger.transaction(write=True):
                    ledger.last()
                recorder.ledger = ledger
        stack.callback(recorder.save)
        yield recorder
