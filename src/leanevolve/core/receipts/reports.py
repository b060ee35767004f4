"""Results of `report` and `compare`."""

from leanevolve.core.receipts.envelope import SparseResult
from leanevolve.core.validation import Strict
from leanevolve.core.values import Json


class ReportResult(Strict):
    path: str


class CompareResult(SparseResult):
    format: str
    shared: int
    notes: list[str]
    runs: list[Json]
    pairs: list[Json]
    # The comparison in the chosen format or, with `--output`, the file that holds it.
    text: str = ""
    path: str = ""
