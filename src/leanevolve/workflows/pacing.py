"""When a search with no model makes way for the others. Going on later has a price."""

import math
from dataclasses import dataclass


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

    def gains_by_pause(self, round: int, workers: int, timeout: float) -> bool:
        nobody_waits = self.goals <= workers
        slow_to_read = self.files > workers and self.reading > timeout / 2
        # Its worker will have other imports by the next round. Importing again pays only once.
        imports_again = self.headers > workers and round > 0
        return not (nobody_waits or slow_to_read or imports_again)
