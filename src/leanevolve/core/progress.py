"""The callback through which long work reports its progress."""

from collections.abc import Callable

type Progress = Callable[[str], None]


class Notice(str):
    """Progress that stays in view, such as a found proof. Other text gives way to the next."""

    __slots__ = ()


def silent(_: str) -> None:
    """Progress that nobody watches."""
