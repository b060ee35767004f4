"""The terminal. Text from users, models and Lean is never read as markup or as escape codes."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from leanevolve.core.errors import LeanEvolveError
from leanevolve.core.progress import Notice, Progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_STATUS_STYLES = {
    "proved": "green",
    "accepted": "green",
    "ok": "green",
    "refuted": "red",
    "failed": "red",
    "refused": "yellow",
    "unresolved": "yellow",
}


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def plain(value: object, style: str = "") -> Text:
    return Text(_CONTROL.sub("�", str(value).replace("\r\n", "\n")), style=style)


def say(out: Console, text: object, style: str = "") -> None:
    """One line, left unbroken so that a path or a command in it can be copied."""
    out.print(plain(text, style), soft_wrap=True)


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column in columns:
        shown.add_column(plain(column), overflow="fold")
    for row in rows:
        shown.add_row(*(plain(cell, _STATUS_STYLES.get(str(cell), "")) for cell in row))
    return shown


def print_facts(out: Console, facts: dict[str, object]) -> None:
    width = max(map(len, facts), default=0)
    for name, value in facts.items():
        out.print(plain(f"  {name:<{width}}  ", "dim") + plain(value), soft_wrap=True)


def show_error(error: LeanEvolveError) -> None:
    out = console(stderr=True)
    label = error.exit_class.name.lower().replace("_", " ")
    out.print(plain(f"{label}: ", "bold red") + plain(error.message), soft_wrap=True)
    out.print(plain("next: ", "bold") + plain(error.recovery), soft_wrap=True)


@contextlib.contextmanager
def progress(first: str) -> Iterator[Progress]:
    """One live line on standard error, under the notices; with no terminal, a line per change."""
    out = console(stderr=True)
    if out.is_terminal:
        with out.status(plain(first)) as status:
            yield (
                lambda text: (
                    say(out, text) if isinstance(text, Notice) else status.update(plain(text))
                )
            )
        return
    last = ""

    def update(text: str) -> None:
        nonlocal last
        if text != last:
            say(out, text)
        last = last if isinstance(text, Notice) else text

    update(first)
    yield update
