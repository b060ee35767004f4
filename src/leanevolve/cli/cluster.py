"""`--scheduler`. Without it, nothing of Dask is imported."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, Literal

from leanevolve.core.progress import Progress


@contextlib.contextmanager
def on_cluster(
    address: str | None, work: Literal["searching", "judging"], progress: Progress
) -> Iterator[dict[str, Any]]:
    """The `cluster` argument of a run, if any. The scheduler is reached before a run is made."""
    if address is None:
        yield {}
        return
    progress(f"Connecting to {address}")
    from leanevolve.cluster import link, remote

    with link.connected(address) as client:
        yield {"cluster": functools.partial(getattr(remote, work), client, progress)}
