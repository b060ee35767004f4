"""The user's open command, and the same command with the proofs that a reply gives for it."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from leanevolve.core.values import Span
from leanevolve.syntax.commands import Command, split_commands
from leanevolve.syntax.edits import Edit, apply_edits, column_of, hanging
from leanevolve.syntax.lexer import Token, code_tokens
from leanevolve.syntax.names import answers_to
from leanevolve.syntax.proofs import made_private


def _indent(text: str, offset: int) -> int:
    line = text[offset - column_of(text, offset) :]
    return len(line) - len(line.lstrip(" "))


def _shifted(text: str, columns: int) -> str:
    """Move every line but the first."""
    return hanging(text, columns) if columns >= 0 else re.sub(rf"\n {{0,{-columns}}}", "\n", text)


def _from_keyword(command: Command) -> list[Token]:
    return [token for token in code_tokens(command.text) if token.start >= command.heading[1]]


def _same(ours: Sequence[Token], theirs: Sequence[Token]) -> bool:
    return [token.text for token in ours] == [token.text for token in theirs]


def _comments(text: str) -> dict[str, None]:
    pairs = itertools.pairwise([*code_tokens(text), Token("", len(text), len(text))])
    return dict.fromkeys(filter(None, (text[a.end : b.start].strip() for a, b in pairs)))


def prefixes_of(command: Command) -> list[str]:
    """What is joined to it by `in`, such as `open X`."""
    tokens = [t for t in code_tokens(command.text) if t.start < command.heading[0]]
    ends = [index for index, token in enumerate(tokens) if token.text == "in"]
    pairs = itertools.pairwise([-1, *ends])
    return [command.text[tokens[a + 1].start : tokens[b].start].strip() for a, b in pairs]


def _with_comments(value: str, old: str) -> str:
    """The new value with the user's comments from the old one, on lines of their own."""
    kept = _comments(value)
    lost = "".join(f"\n  {comment}" for comment in _comments(old) if comment not in kept)
    first, newline, rest = value.partition("\n")
    is_open = first.split() in ([], [":="], [":=", "by"], ["where"])
    return first + lost + newline + rest if is_open else value + lost


@dataclass(frozen=True)
class OpenCommand:
    """Offsets count in `text`, which starts with the indentation of the command."""

    text: str
    # Where it starts after prefixes such as `open … in`.
    inner: int
    # By name, what follows the signature of each theorem that may get another proof.
    values: Mapping[str, Span]
    # The holes of the declaration in hand, and which of them is being worked on.
    holes: Sequence[Span]
    hole: int
    imports: Sequence[str] = ()

    def _member(self, offset: int) -> Command:
        """The declaration that holds this offset."""
        members = [m for command in split_commands(self.text) for m in command.members]
        return next((m for m in reversed(members) if m.start <= offset), members[0])

    def new_among(self, prefixes: Sequence[str]) -> list[str]:
        own = " ".join(self.text[: self.inner].split())
        return [line for line in prefixes if f"{' '.join(line.split())} in" not in own]

    def declares(self, restated: Command) -> bool:
        names = (name for command in split_commands(self.text) for name in command.names)
        return any(answers_to(restated.name, n) or answers_to(n, restated.name) for n in names)

    def _signature(self, offset: int) -> list[Token]:
        member = self._member(offset)
        starts = [start for start, end in self.values.values() if start <= offset < end]
        end = starts[0] - member.start if starts else member.signature_end or len(member.text)
        return [token for token in _from_keyword(member) if token.end <= end]

    def has_signature_of(self, restated: Command, name: str = "") -> bool:
        """Whether that starts with the signature of the theorem `name`, or of the one in hand."""
        ours = self._signature(self.values[name][0] if name else self.holes[self.hole][0])
        theirs = _from_keyword(restated)
        return _same(ours, theirs[: len(ours)]) and any(
            token.text in (":=", "|", "where") for token in theirs[len(ours) : len(ours) + 1]
        )

    def value_of(self, restated: Command, name: str) -> str:
        """What follows the signature of a restated theorem, as if that stood at the margin."""
        end = restated.signature_end
        if self.has_signature_of(restated, name):
            end = _from_keyword(restated)[len(self._signature(self.values[name][0])) - 1].end
        indent = _indent(restated.text, restated.heading[0])
        return _shifted(restated.text[end:], -indent) if end else ""

    @property
    def is_blank(self) -> bool:
        """Whether the hole in hand is the whole proof."""
        start, end = self.holes[self.hole]
        return any(
            a <= start
            and [t.text for t in code_tokens(self.text[a:start] + self.text[end:b])]
            in ([":="], [":=", "by"])
            for a, b in self.values.values()
        )

    @property
    def is_term(self) -> bool:
        return self.text[: self.holes[self.hole][0]].rstrip().endswith(":=")

    def with_values(
        self, values: Mapping[str, str], joined: Sequence[str] = (), prefixes: Sequence[str] = ()
    ) -> str:
        """`joined` are new declarations to be mutual with the first of `values`."""
        text, edits = self.text, []
        margin = len(text) - len(text.lstrip(" "))
        for index, (name, value) in enumerate(values.items()):
            start, end = self.values[name]
            member = self._member(start)
            last = max(token.end for token in code_tokens(text[:start]))
            # A comment after the signature is the user's.
            start = start if text[last:start].strip() else last
            indent = _indent(text, member.start + member.heading[0])
            added = "".join(f"\n\n{made_private(other)}" for other in joined if not index)
            value = _with_comments(value, text[start:end])
            edits.append(Edit(start, end, hanging(value + added, indent)))
        if joined and not text.startswith("mutual", self.inner):
            edits.append(Edit(self.inner, self.inner, "mutual\n" + " " * margin))
            edits.append(Edit(len(text), len(text), "\n" + " " * margin + "end"))
        new = "".join(f"{line} in\n{' ' * margin}" for line in self.new_among(prefixes))
        return " " * margin + new + apply_edits(text, edits)[margin:]

    def filled_by(self, restated: Command) -> str | None:
        """What a copy of the user's sketch has at the hole in hand, if all else is the same."""
        member, text = self._member(self.holes[0][0]), restated.text
        ours = [
            Token(t.text, t.start + member.start, t.end + member.start)
            for t in _from_keyword(member)
        ]
        edges = [0, *(at for hole in self.holes for at in hole), len(self.text)]
        first, *segments = (
            [token for token in ours if start <= token.start < end]
            for start, end in zip(edges[::2], edges[1::2], strict=True)
        )
        theirs, position = _from_keyword(restated), len(first)
        if not _same(first, theirs[:position]):
            return None
        shift = _indent(text, restated.heading[0]) - _indent(
            self.text, member.start + member.heading[0]
        )

        def begins(segment: Sequence[Token], at: int) -> bool:
            """A later part of the sketch that starts a line does so at the same column."""
            column = column_of(self.text, segment[0].start)
            is_aligned = column_of(text, theirs[at].start) == column + shift
            return _same(segment, theirs[at : at + len(segment)]) and (
                is_aligned or column > _indent(self.text, segment[0].start)
            )

        for index, segment in enumerate(segments):
            end: int | None = len(theirs) - len(segment)
            if segment and index < len(segments) - 1:
                end = next(
                    (i for i in range(position + 1, len(theirs)) if begins(segment, i)), None
                )
            if (
                end is None
                or end <= position
                or not _same(segment, theirs[end : end + len(segment)])
            ):
                return None
            if index == self.hole:
                start = theirs[position].start
                own = text[start : theirs[end - 1].end]
                indents = [len(found) for found in re.findall(r"\n( *)(?=\S)", own)]
                return _shifted(own, -min([column_of(text, start), *indents]))
            position = end + len(segment)
        return None
