"""Results of the `ledger` commands. A `Json` value is a row of a table or of a projection."""

from leanevolve.core.receipts.envelope import SparseResult
from leanevolve.core.validation import Strict
from leanevolve.core.values import Json


class LedgerCreated(Strict):
    database: str
    events: int


class LedgerVerified(Strict):
    events: int
    head: str
    artifacts: int
    deep: bool


class LedgerRebuilt(Strict):
    events: int


class LedgerEdited(SparseResult):
    """Of `add`, `link`, `annotate` and `retract`: the data of the new event, and its place."""

    id: str = ""
    actor: str
    origin: tuple[str, str] | None
    type: str = ""
    name: str = ""
    source: str = ""
    relation: str = ""
    target: str = ""
    object: str = ""
    text: str = ""
    reason: str | None = None
    event: int
    hash: str


class LedgerReplayed(Strict):
    replayed: list[str]
    # The cause, for each run that did not replay.
    failed: dict[str, str]


class LedgerImported(SparseResult):
    runs: list[str]
    new_events: int
    awaiting: list[str]
    # With `--replay`, the fields of `LedgerReplayed`.
    replayed: list[str] = []
    failed: dict[str, str] = {}
    refused: list[str]


class LedgerExported(Strict):
    path: str
    format: str
    events: int
    head: str
    artifacts: int


class LedgerRows(SparseResult):
    """A view's rows, up to `--limit`. Each view fills one of the lists."""

    goals: list[Json] = []
    events: list[Json] = []
    links: list[Json] = []
    claims: list[Json] = []
    queue: list[Json] = []
    objects: list[Json] = []
    total: int
    # For `board`: the number of goals in each state.
    counts: dict[str, int] = {}


class LedgerStatus(Strict):
    goals: dict[str, int]
    runs: int
    spend_usd: float
    objects: dict[str, int]
    recovery: int
    events: int
    head: str


class LedgerObject(Strict):
    id: str
    type: str
    name: str
    text: str
    artifact: str
    actor: str
    time: str
    retracted: str | None
    board: list[Json]
    links: list[Json]
    annotations: list[Json]
    receipts: list[Json]
