"""The index terms of a declaration. Each is a 32-bit code made of a field and a hash of text."""

import zlib
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from leanevolve.library.text import parse, shapes, symbols, words

FIELD_SHIFT = 28
SCHEMA_MODULE = "library"
_CONNECTIVES = {"And", "Exists", "False", "Iff", "Not", "Or", "True"}
_LOGIC = _CONNECTIVES | {"Decidable", "Decidable.decide", "Eq", "Eq.ndrec", "Eq.rec", "HEq", "Ne"}


class Field(IntEnum):
    WORD = 0
    NAME_WORD = 1
    SYMBOL = 2
    SHAPE = 3
    CONTEXT_SHAPE = 4
    CONSTANT = 5
    PATTERN_SYMBOL = 6
    PATTERN_SHAPE = 7
    PATTERN_CONSTANT = 8
    FORM = 9
    # The names of the lemmas that the proof uses.
    USES = 10
    NAME = 11
    TRIGRAM = 12
    NAMESPACE = 13


PATTERN_FIELDS = [Field.PATTERN_SYMBOL, Field.PATTERN_SHAPE, Field.PATTERN_CONSTANT]


def codes(field: Field, texts: Iterable[str]) -> set[int]:
    mark, shift = field << FIELD_SHIFT, 32 - FIELD_SHIFT
    return {mark | zlib.crc32(text.encode(errors="replace")) >> shift for text in texts}


def trigrams(name: str) -> list[str]:
    padded = f".{name.lower()}."
    return [padded[at : at + 3] for at in range(len(name))]


class Entry(NamedTuple):
    """A declaration, as one line of ListTheorems.lean's output gives it, or a schema."""

    name: str
    module: str
    line: int
    kind: str
    signature: str
    doc: str
    constants: list[str]
    pattern: list[str]
    lemmas: list[str]

    @property
    def statement(self) -> str:
        """The signature without the name and its universe parameters."""
        rest = self.signature.removeprefix(self.name)
        return rest.partition("}")[2] if rest.startswith(".{") else rest

    @property
    def is_theorem(self) -> bool:
        return self.kind in ("theorem", "schema")

    @property
    def is_plumbing(self) -> bool:
        """Whether proofs get it from tactics and instance search, and people seldom cite it."""
        return (
            self.name.startswith("Lean.")
            or self.name.rpartition(".")[2].startswith("inst")
            or _LOGIC.issuperset(self.constants)
        )

    def terms(self) -> set[int]:
        texts: dict[Field, Iterable[str]] = {
            Field.NAME: [self.name],
            Field.TRIGRAM: trigrams(self.name),
        }
        if self.is_theorem:
            statement = parse(self.statement)
            # A schema's name is a hash, which says nothing about it.
            named = statement.name_words if self.kind == "schema" else symbols(words(self.name))
            texts |= {
                Field.WORD: words(" ".join([*statement.symbols, self.doc])),
                Field.NAME_WORD: named,
                Field.SYMBOL: statement.symbols,
                Field.SHAPE: shapes(statement.conclusion),
                Field.CONTEXT_SHAPE: shapes(statement.premises),
                Field.CONSTANT: self.constants,
                Field.PATTERN_SYMBOL: symbols(statement.pattern),
                Field.PATTERN_SHAPE: shapes(statement.pattern),
                Field.PATTERN_CONSTANT: self.pattern,
                Field.FORM: [statement.form],
                Field.NAMESPACE: self.name.split(".")[:-1],
                Field.USES: self.lemmas,
            }
        return set().union(*(codes(field, text) for field, text in texts.items()))
