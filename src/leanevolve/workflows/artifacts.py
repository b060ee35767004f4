"""What runs and caches hold, and how much room they take."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from leanevolve.core.files import shown
from leanevolve.core.paths import state_dir, user_cache
from leanevolve.core.receipts.housekeeping import ArtifactsResult, StoredItem
from leanevolve.core.settings import section, storage
from leanevolve.ledger.settings import LedgerSettings
from leanevolve.runs.listing import run_folders


def _sizes(path: Path) -> Iterator[int]:
    """Links are not followed: a run's scratch project links to all of its dependencies."""
    files = [path] if path.is_file() else (d / n for d, _, names in path.walk() for n in names)
    for file in files:
        with contextlib.suppress(FileNotFoundError):  # a live run removes scratch files
            yield file.lstat().st_size


def _places() -> Iterator[tuple[str, Path]]:
    yield from (("run", folder) for folder in run_folders())
    yield "library", storage().library
    if (ledger := section("ledger", LedgerSettings)).database:
        yield from (("ledger", path) for path in ledger.paths())
    yield from (("workspace cache", p) for p in sorted(state_dir("").glob("[!.]*")))
    yield from (("user cache", p) for p in sorted(user_cache().glob("[!.]*")))


def inventory() -> ArtifactsResult:
    items = []
    for kind, path in _places():
        if sizes := list(_sizes(path)):
            item = StoredItem(kind=kind, path=shown(path), files=len(sizes), bytes=sum(sizes))
            if kind == "run":
                holds = {p.name: sum(_sizes(p)) for p in sorted(path.iterdir())}
                item = item.model_copy(update={"holds": holds})
            items.append(item)
    return ArtifactsResult(artifacts=items, total_bytes=sum(item.bytes for item in items))
