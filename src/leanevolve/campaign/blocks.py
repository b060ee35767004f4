"""A candidate as text: the fixed frame around the markers, and the commands between them.

Nothing here is trusted. A wrong cut gives a child that Lean refuses.
"""

import bisect
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from leanevolve.kernel.gate import Token, code_tokens, split_candidate

THEOREMS = {"theorem", "lemma"}
DEFINITIONS = {"def", "abbrev", "inductive", "structure", "class", "instance", "opaque"}
_MODIFIERS = {"@", "private", "protected", "public", "noncomputable", "nonrec"}
_SCOPES = {"namespace", "section", "mutual"}
# These words begin a command wherever they begin a line.
_OPENERS = THEOREMS | DEFINITIONS | _MODIFIERS | _SCOPES | {"example", "end", "variable", "import"}
# These also occur inside commands, and begin one only at the margin.
_AT_MARGIN = {"@", "open", "set_option", "attribute", "universe", "notation", "axiom", "#check"}
_BREAK = re.compile(r"[ \t\r]*\n|--|[ \t]*/-")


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


def _groups(text: str) -> list[list[Token]]:
    groups: list[list[Token]] = []
    previous_end = 0
    # Attributes, modifiers and `open … in` belong to the command after them.
    prefix = mutual = False
    for token in code_tokens(text):
        newline = text.rfind("\n", previous_end, token.start)
        opens = newline >= 0 and (
            token.start == newline + 1 if token.text in _AT_MARGIN else token.text in _OPENERS
        )
        if not groups or (opens and not prefix and not mutual):
            groups.append([])
            prefix, mutual = token.text in _MODIFIERS, token.text == "mutual"
        elif token.text == "in" and groups[-1][0].text in ("open", "set_option"):
            prefix = not any(t.text in _OPENERS for t in groups[-1])
        elif token.text in _OPENERS - _MODIFIERS:
            prefix, mutual = False, mutual and token.text != "end"
        groups[-1].append(token)
        previous_end = token.end
    return groups


def _cut(text: str, after: int, before: int) -> int:
    """Between two commands: the first line that is blank or starts a comment."""
    position = after
    while (position := text.find("\n", position, before)) >= 0:
        position += 1
        if _BREAK.match(text, position):
            return position
    return text.rfind("\n", after, before) + 1


def commands(text: str, scope: Sequence[str] = ()) -> list[Command]:
    """Joined, their texts give `text` back. `scope` is the namespace that it stands in."""
    groups = _groups(text)
    cuts = [_cut(text, one[-1].end, two[0].start) for one, two in itertools.pairwise(groups)]
    scopes, found = list(scope), []
    for group, start, end in zip(groups, [0, *cuts], [*cuts, len(text)], strict=False):
        words = tuple(token.text for token in group)
        at = next((n for n, w in enumerate(words) if w in _OPENERS - _MODIFIERS), 0)
        keyword, name, after = words[at], "", "".join(words[at + 1 : at + 2])
        if keyword in THEOREMS | DEFINITIONS and (after[:1].isalpha() or after[:1] in "_«"):
            rooted = after.startswith("_root_.")
            name = (
                after.removeprefix("_root_.")
                if rooted
                else ".".join(filter(None, [*scopes, after]))
            )
        elif keyword in ("namespace", "section"):
            scopes.append(after if keyword == "namespace" else "")
        elif keyword == "end":
            scopes = scopes[:-1]
        # A comment after the last command, such as a marker, is no part of its code.
        stop = end if end < len(text) else _cut(f"{text}\n\n", group[-1].end, end + 2)
        code = text[group[0].start : stop].rstrip()
        found.append(Command(text[start:end], keyword, name, code, tuple(scopes)))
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


def _plain(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def block_of(text: str) -> str:
    return _plain(split_candidate(text)[1])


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
        return _plain(self.head) + block + _plain(self.tail)

    @cached_property
    def fixed(self) -> list[Command]:
        return commands(self.text(""))

    @cached_property
    def scope(self) -> tuple[str, ...]:
        above = commands(_plain(self.head))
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
