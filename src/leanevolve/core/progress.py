"""The callback through which long work reports its progress."""

from collections.abc import Callable

type Progress = Callable[[str], None]


def silent(_: str) -> None:
    """Progress that nobody watches."""
