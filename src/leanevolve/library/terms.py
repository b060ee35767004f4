"""The index terms of a declaration. Each is a 32-bit code made of a field and a hash of text."""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum

import numpy as np

from leanevolve.library.entry import Entry
from leanevolve.library.ragged import Hashes, Ints, Texts, distinct, mixed, text_hashes
from leanevolve.library.text import Statements, name_words, shapes_of, symbols, symbols_of, words

FIELD_SHIFT = 28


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
    # The last part of each constant's name.
    SHORT_NAME = 14


PATTERN_FIELDS = [Field.PATTERN_SYMBOL, Field.PATTERN_SHAPE, Field.PATTERN_CONSTANT]


def coded(field: Field, hashes: Ints) -> Ints:
    return np.asarray(hashes >> 32 - FIELD_SHIFT | np.uint32(field << FIELD_SHIFT))


def codes(field: Field, texts: Iterable[str]) -> Ints:
    """Distinct, and in order."""
    return distinct(coded(field, text_hashes(texts)))


def short_name(constant: str) -> str:
    return constant.rpartition(".")[2]


def trigrams(names: Sequence[str]) -> Hashes:
    padded = [f".{name.lower()}." for name in names]
    letters = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), np.uint32)
    owners = np.repeat(np.arange(len(names)), np.fromiter(map(len, padded), int, len(names)))
    whole = owners[:-2] == owners[2:]
    return Hashes(owners[:-2][whole], mixed(letters[:-2], letters[1:-1], letters[2:])[whole])


def _of_theorems(theorems: Sequence[Entry]) -> Iterator[tuple[Field, Texts | Hashes]]:
    stated = Statements([entry.statement for entry in theorems])
    mentioned = symbols_of(stated.tokens.sets())
    yield Field.SYMBOL, mentioned
    yield Field.WORD, mentioned.split(words)
    yield Field.WORD, Texts.of([entry.doc.split() for entry in theorems]).split(words)
    # A schema's name is a hash, which says nothing about it.
    is_schema = np.array([entry.kind == "schema" for entry in theorems], bool)
    parts = Texts.of([e.name.replace("_", ".").split(".") for e in theorems])
    named = parts.where(~is_schema[parts.owners]).split(lambda part: [*symbols(words(part))])
    yield Field.NAME_WORD, named
    if is_schema.any():
        yield Field.NAME_WORD, mentioned.where(is_schema[mentioned.owners]).split(name_words)
    yield Field.SHAPE, shapes_of(stated.conclusion)
    yield Field.CONTEXT_SHAPE, shapes_of(stated.premises)
    yield Field.PATTERN_SYMBOL, symbols_of(stated.pattern)
    yield Field.PATTERN_SHAPE, shapes_of(stated.pattern)
    yield Field.FORM, stated.forms
    yield Field.CONSTANT, (constants := Texts.of([entry.constants for entry in theorems]))
    yield Field.SHORT_NAME, constants.split(lambda constant: [short_name(constant)])
    yield Field.PATTERN_CONSTANT, Texts.of([entry.pattern for entry in theorems])
    yield Field.NAMESPACE, Texts.of([entry.name.split(".")[:-1] for entry in theorems])
    yield Field.USES, Texts.of([entry.lemmas for entry in theorems])


def index_terms(entries: Sequence[Entry]) -> tuple[Ints, Ints]:
    """For each term of each entry, in order: the entry's number, and the term."""
    names, everyone = [entry.name for entry in entries], np.arange(len(entries))
    found = [(Field.NAME, Hashes(everyone, text_hashes(names))), (Field.TRIGRAM, trigrams(names))]
    theorems = everyone[np.array([entry.is_theorem for entry in entries], bool)]
    for field, items in _of_theorems([entries[number] for number in theorems.tolist()]):
        owners, hashes = items.hashed() if isinstance(items, Texts) else items
        found.append((field, Hashes(theorems[owners], hashes)))
    pairs = [owners << 32 | coded(field, hashes) for field, (owners, hashes) in found]
    merged = distinct(np.concatenate(pairs))
    return (merged >> 32).astype(np.uint32), merged.astype(np.uint32)
