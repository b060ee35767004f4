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
from leanevolve.search.helpers import THEOREM_WORDS, split_commands
from leanevolve.syntax.lexer import code_tokens

DEFINITIONS = ("def", "abbrev", "inductive", "structure", "class", "instance")
_NAMING = (*THEOREM_WORDS, *DEFINITIONS)
_KEYWORDS = (*_NAMING, "example", "namespace", "section", "mutual", "end", "import")


@dataclass(frozen=True)
class Command:
    """One command, with the comments and blank lines above it."""

    text: str
    keyword: str
    # The full name that it declares, if any.
    name: str
    # From its first word on: what tells two versions of a command apart.
    code: str
    # The namespace that is open after it.
    scope: tuple[str, ...]

    @property
    def key(self) -> str:
        return self.name or self.code


def _pieces(text: str) -> list[str]:
    """The text cut between commands. A `mutual` block stays in one piece."""
    pieces: list[str] = []
    mutual = False
    for command in split_commands(text):
        piece = text[command.start : command.end + 1]
        pieces.append(pieces.pop() + piece if mutual else piece)
        first = next(code_tokens(piece)).text
        mutual = first == "mutual" or (mutual and first != "end")
    return pieces


def commands(text: str, scope: Sequence[str] = ()) -> list[Command]:
    """Joined, their texts give `text` back. `scope` is the namespace that it stands in."""
    scopes, found = list(scope), []
    for piece in _pieces(text):
        tokens = list(code_tokens(piece))
        words = [token.text for token in tokens]
        at = next((place for place, word in enumerate(words) if word in _KEYWORDS), 0)
        keyword, name, after = words[at], "", "".join(words[at + 1 : at + 2])
        if keyword in _NAMING and after.startswith("_root_."):
            name = after.removeprefix("_root_.")
        elif keyword in _NAMING and (after[:1].isalpha() or after.startswith(("_", "«"))):
            name = ".".join(filter(None, [*scopes, after]))
        elif keyword in ("namespace", "section"):
            scopes.append(after if keyword == "namespace" else "")
        elif keyword == "end":
            scopes = scopes[:-1]
        code = piece[tokens[0].start : tokens[-1].end]
        found.append(Command(piece, keyword, name, code, tuple(scopes)))
    return found


def join(parts: Sequence[Command]) -> str:
    return "".join("\n" + part.text.strip("\n").rstrip() + "\n" for part in parts) + "\n"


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
        return commands(self.text(""))

    @cached_property
    def scope(self) -> tuple[str, ...]:
        above = commands(unix_text(self.head))
        return above[-1].scope if above else ()

    def commands(self, block: str) -> list[Command]:
        return commands(block, self.scope)

    def local_name(self, declaration: str) -> str:
        """How to write a full name between the markers."""
        prefix = "".join(f"{part}." for part in self.scope if part)
        if declaration.startswith(prefix):
            return declaration.removeprefix(prefix)
        return f"_root_.{declaration}"

    def at_lines(self, parts: Sequence[Command], lines: Sequence[int]) -> list[Command]:
        """The commands of a block that hold these lines of its file."""
        first = self.head.count("\n") + 1
        starts = list(itertools.accumulate((p.text.count("\n") for p in parts), initial=first))
        # Lean reports an unfinished command at the token after it, which may be in the tail.
        places = {min(bisect.bisect_right(starts, line), len(parts)) - 1 for line in lines}
        return [parts[place] for place in sorted(places) if place >= 0]
