"""`replay`: a reader for each kind of stored run, under the driver in `runs/replay.py`."""

from pathlib import Path

from leanevolve.core.progress import Progress, silent
from leanevolve.core.receipts.runs import ReplayResult
from leanevolve.core.run_events import RunKind
from leanevolve.runs.replay import Reader, replay_with
from leanevolve.workflows.replay.campaigns import read_campaign
from leanevolve.workflows.replay.searches import read_bench, read_prove

READERS: dict[RunKind, Reader] = {
    "campaign": read_campaign,
    "prove": read_prove,
    "bench": read_bench,
}


def replay(
    folder: Path,
    supplier: Path | None = None,
    digest: str | None = None,
    progress: Progress = silent,
    finished: bool = True,
) -> ReplayResult:
    return replay_with(READERS, folder, supplier, digest, progress, finished)
