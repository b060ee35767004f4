"""Results of `search` and `library`. The type parameters are dataclasses of `library/`."""

from leanevolve.core.receipts.envelope import SparseResult
from leanevolve.core.validation import Strict


class SearchResult[Hit](Strict):
    hits: list[Hit]
    build_error: str


class LibraryResult[Schema](SparseResult):
    library: str
    schemas: list[Schema]
    # For `show` and `export`: the Lean text, and the file that it was written to.
    source: str = ""
    path: str = ""


class PruneResult(Strict):
    library: str
    removed: list[str]
    kept: list[str]
    dry_run: bool
