"""A candidate as text: the fixed frame around the markers, and the commands between them.

Nothing here is trusted. A wrong cut gives a child that Lean refuses.
"""

import bisect
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from leanevolve.core.files import unix_text
from leanevolve.kernel.gate import split_candidate
from leanevolve.syntax.commands import Command, split_commands
from leanevolve.syntax.edits import line_starts


def join(parts: Sequence[Command]) -> str:
    return "".join(f"\n{part.text}\n" for part in parts) + "\n"


def graft(base: Sequence[Command], incoming: Sequence[Command], replace: bool = True) -> str:
    """A name that `base` has keeps its place, and new helpers go before their user."""
    places = {command.key: place for place, command in enumerate(base)}
    slots: list[list[Command]] = [[command] for command in base]
    waiting: dict[str, Command] = {}
    for command in incoming:
        if (place := places.get(command.key)) is None:
            waiting[command.key] = command
            continue
        *before, current = slots[place]
        slots[place] = [*before, *waiting.values(), command if replace else current]
        waiting.clear()
    return join([*itertools.chain(*slots), *waiting.values()])


def block_of(text: str) -> str:
    return unix_text(split_candidate(text)[1])


@dataclass(frozen=True)
class Frame:
    """The seed's text outside the markers. Every candidate has these very bytes."""

    head: str
    tail: str

    @classmethod
    def of(cls, seed: bytes) -> Self:
        head, _, tail = split_candidate(seed.decode())
        return cls(head, tail)

    def file(self, block: str) -> bytes:
        if self.head.endswith("\r\n"):
            block = block.replace("\n", "\r\n")
        return (self.head + block + self.tail).encode(errors="replace")

    def text(self, block: str) -> str:
        """The file as models and the prover read it, with Unix line ends."""
        return unix_text(self.head) + block + unix_text(self.tail)

    @cached_property
    def fixed(self) -> list[Command]:
        return split_commands(self.text(""))

    @cached_property
    def scope(self) -> tuple[str, ...]:
        above = split_commands(unix_text(self.head))
        return above[-1].scope if above else ()

    def commands(self, block: str) -> list[Command]:
        return split_commands(block, self.scope)

    def local_name(self, declaration: str) -> str:
        """How to write a full name between the markers."""
        prefix = "".join(f"{part}." for part in self.scope if part)
        if declaration.startswith(prefix):
            return declaration.removeprefix(prefix)
        return f"_root_.{declaration}"

    def at_lines(self, block: str, lines: Sequence[int]) -> list[Command]:
        """The commands of a block that hold these lines of its file."""
        parts, first = self.commands(block), self.head.count("\n") + 1
        offsets = line_starts(block)
        starts = [first + bisect.bisect_right(offsets, part.start) - 1 for part in parts]
        # Lean reports an unfinished command at the token after it, which may be in the tail.
        places = {bisect.bisect_right(starts, line) - 1 for line in lines}
        return [parts[place] for place in sorted(places) if place >= 0]
