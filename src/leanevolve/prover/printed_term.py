"""Printed Lean terms with their tree structure, for taking apart and building conjectures."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from leanevolve.core.values import Json

_WIDTH = 94
_WORD = re.compile(r"(?<![\w.'!?])[^\W\d][\w'!?]*")
_BRACKETED = re.compile(r"\([^()\[\]]*\)|#?\[[^()\[\]]*\]")
_CHECKED_INDEX = "GetElem.getElem"
# Lean prints these with a dot, and cannot read that back in a pattern or after `pure`.
_RESPELT = {"Id.run": ("(Id.run (", "))"), "Nat.succ": ("(", " + 1)")}
INDEXING = (_CHECKED_INDEX, "GetElem?.getElem!", "GetElem?.getElem?")


def words(text: str) -> set[str]:
    """The names in a text that could be variables."""
    return set(_WORD.findall(text))


def fresh(wanted: str, taken: set[str]) -> str:
    while wanted in taken:
        wanted += "'"
    return wanted


def _outline(text: str) -> str:
    """The text with each outermost bracketed part replaced by one letter."""
    while (shorter := _BRACKETED.sub("x", text)) != text:
        text = shorter
    return text


def enclosed(text: str) -> str:
    """The text, in parentheses if it needs them as an argument."""
    return text if re.fullmatch(r"[\w.'!?]+", _outline(text)) else f"({text})"


def wrapped(line: str) -> str:
    """Break a long line after connectives, unless Lean is sensitive to its layout."""
    if re.search(r'match |let |"| do ', line):
        return line
    margin, lines = " " * (len(line) - len(line.lstrip()) + 4), [""]
    for piece in re.split(r"(?<= [∧→↔=] )", line):
        if lines[-1] and len(lines[-1]) + len(piece) > _WIDTH:
            lines.append(margin)
        lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines)


def argument_of(applied: str, function: str) -> str | None:
    """The argument of a type constructor: `Int`, given `List Int` and `List`."""
    return applied.removeprefix(f"{function} ") if applied.startswith(f"{function} ") else None


@dataclass(frozen=True)
class PrintedTerm:
    parts: tuple[str | PrintedTerm, ...]
    # The constant at its head, a binder such as `∀`, or nothing for a variable.
    head: str = "?"
    type: str = ""

    @classmethod
    def of(cls, found: Json) -> PrintedTerm:
        parts = tuple(part if isinstance(part, str) else cls.of(part) for part in found["parts"])
        inner = [part for part in parts if isinstance(part, PrintedTerm)]
        if len(inner) == 1 and (around := _RESPELT.get(found["head"])):
            parts = (around[0], inner[0], around[1])
        return cls(parts, found["head"], found["type"])

    @cached_property
    def _printed(self) -> str:
        text = "".join(part if isinstance(part, str) else part._printed for part in self.parts)
        # On one line, only brackets show where the last alternative ends.
        return f"({text})" if self.head == "match" and text.lstrip().startswith("match") else text

    @cached_property
    def text(self) -> str:
        text = self._printed.strip()
        redundant = text.startswith("(") and _outline(text) == "x" and self.head != "match"
        return text[1:-1] if redundant and not re.search(r"[,:]", _outline(text[1:-1])) else text

    @property
    def argument(self) -> str:
        return enclosed(self.text)

    @cached_property
    def children(self) -> list[PrintedTerm]:
        return [part for part in self.parts if isinstance(part, PrintedTerm)]

    @cached_property
    def variables(self) -> set[str]:
        """The term's free variables."""
        if not self.head and not self.children:
            return words(self.text)
        inside = set().union(*(child.variables for child in self.children))
        binds = self.head in ("∀", "fun", "Exists")
        return inside - {c.text for c in self.children[:-1] if not c.head} if binds else inside

    def walk(self) -> Iterator[PrintedTerm]:
        yield self
        for child in self.children:
            yield from child.walk()

    def conjuncts(self) -> list[PrintedTerm]:
        if self.head != "And":
            return [self]
        return [piece for child in self.children for piece in child.conjuncts()]

    def replace(self, changes: Mapping[str, str]) -> PrintedTerm:
        """Replace each outermost subterm whose text is one of the keys."""
        if self.text in changes:
            printed = self._printed
            before, after = printed[: -len(printed.lstrip())], printed[len(printed.rstrip()) :]
            return PrintedTerm((before + enclosed(changes[self.text]) + after,), "", self.type)
        if not self.head and not self.children:
            # The text of an earlier replacement.
            renamed = _WORD.sub(lambda word: enclosed(changes.get(word[0], word[0])), self._printed)
            return PrintedTerm((renamed,), "", self.type)
        parts = (part if isinstance(part, str) else part.replace(changes) for part in self.parts)
        return PrintedTerm(tuple(parts), self.head, self.type)

    def unchecked(self) -> PrintedTerm:
        """Replace `a[i]` by `a[i]!`, since the bound may not be provable where the text is used."""
        parts = [part if isinstance(part, str) else part.unchecked() for part in self.parts]
        if self.head == _CHECKED_INDEX and "]" in parts:
            parts[len(parts) - 1 - parts[::-1].index("]")] = "]!"
        return PrintedTerm(tuple(parts), self.head, self.type)
