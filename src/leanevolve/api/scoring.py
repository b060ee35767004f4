"""Scoring a campaign's candidates on warm workers."""

import threading
from pathlib import Path
from typing import Self

from leanevolve.core.errors import UsageError
from leanevolve.core.values import Verdict
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.project.config import default_config, load_config
from leanevolve.project.lake import Project
from leanevolve.project.watching import Watch, watch_configuration, watch_sources


class Scorer:
    """Scores candidates under one `evolve.json`, as it and its project are now."""

    def __init__(self, config: str | Path | None = None, *, workers: int | None = None) -> None:
        self._config = (Path(config) if config else default_config()).absolute()
        self._workers = workers
        self._mutex = threading.Lock()
        self._closed = False
        self._watches, self._evaluator = self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        self._evaluator.pool.close()

    def _open(self) -> tuple[list[Watch], Evaluator]:
        watches = [Watch([self._config])]
        config = load_config(self._config)
        project = Project(config.project_root)
        watches += [Watch([config.seed]), watch_configuration(project), watch_sources(project)]
        return watches, Evaluator(config, self._workers)

    def score(self, candidate: str | bytes, *, audit: bool = False) -> Verdict:
        """The verdict on a text: `kernel_checked` at best or, with `audit`, `audited`."""
        with self._mutex:
            if self._closed:
                raise UsageError("The scorer is closed.", "Open another.")
            if self._evaluator.pool.closed or any(watch.changed for watch in self._watches):
                self._evaluator.pool.close()
                self._watches, self._evaluator = self._open()
            evaluator = self._evaluator
        content = candidate.encode() if isinstance(candidate, str) else candidate
        return evaluator.audit(content) if audit else evaluator.evaluate(content)
