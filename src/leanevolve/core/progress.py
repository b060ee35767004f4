"""How lower layers say what they are waiting for."""

from collections.abc import Callable

type Progress = Callable[[str], None]


def silent(_: str) -> None:
    """Progress that nobody watches."""
