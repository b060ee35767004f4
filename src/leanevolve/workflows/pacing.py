"""When a search with no model makes way for the others. Going on later has a price."""

import math
from dataclasses import dataclass, replace

from leanevolve.search.rounds import Round


@dataclass(frozen=True)
class Backlog:
    """The work of a run that is not finished, as one of its searches begins."""

    # Infinite while there are files to read.
    goals: float = math.inf
    # The files that have those goals, and how many lists of imports they have.
    files: int = 1
    headers: int = 1
    # The seconds that this search's file took to read, for each of its open goals.
    reading: float = 0


def paced(round: Round, backlog: Backlog, workers: int, timeout: float) -> Round:
    """The round as this search has it: as its last, if a pause would cost more than it gains."""
    nobody_waits = backlog.goals <= workers
    slow_to_read = backlog.files > workers and backlog.reading > timeout / 2
    # Its worker will have made way for other imports by the next round. Once is enough for that.
    loses_worker = backlog.headers > workers
    if nobody_waits or slow_to_read or (loses_worker and round.number):
        return replace(round, is_last=True)
    return replace(round, loses_worker=loses_worker and not round.is_last)
