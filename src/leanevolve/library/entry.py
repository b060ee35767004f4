"""A declaration as the search index holds it. `lean/Index/Entries.lean` writes them."""

from typing import NamedTuple, Self

SCHEMA_MODULE = "library"
# Unit, group and record separators end each field, each name of a list, and each entry.
_FIELD, _NAME, RECORD = "\x1f", "\x1d", "\x1e"
_CONNECTIVES = {"And", "Exists", "False", "Iff", "Not", "Or", "True"}
_LOGIC = _CONNECTIVES | {"Decidable", "Decidable.decide", "Eq", "Eq.ndrec", "Eq.rec", "HEq", "Ne"}


class Entry(NamedTuple):
    name: str
    module: str
    line: int
    # "theorem", "definition", "open" (rests on `sorry`) or "schema".
    kind: str
    signature: str
    doc: str
    # Those of the statement, those of the side that a goal must match, and the proof's theorems.
    constants: list[str]
    pattern: list[str]
    lemmas: list[str]

    @classmethod
    def decode(cls, record: str) -> Self:
        name, module, line, kind, signature, doc, *lists = record.split(_FIELD)
        constants, pattern, lemmas = (names.split(_NAME)[:-1] for names in lists[:3])
        return cls(name, module, int(line), kind, signature, doc, constants, pattern, lemmas)

    def encode(self) -> str:
        texts = (str(field).replace(_FIELD, " ") for field in self[:6])
        return _FIELD.join([*texts, *(_NAME.join([*names, ""]) for names in self[6:])])

    @property
    def statement(self) -> str:
        """The signature without the name and its universe parameters."""
        rest = self.signature.removeprefix(self.name)
        return rest.partition("}")[2] if rest.startswith(".{") else rest

    @property
    def is_theorem(self) -> bool:
        return self.kind in ("theorem", "schema")

    @property
    def is_automatic(self) -> bool:
        """Whether proofs get it from tactics and instance search alone."""
        short_name = self.name.rpartition(".")[2]
        return self.name.startswith(("Lean.", "Mathlib.")) or short_name.startswith("inst")

    @property
    def is_plumbing(self) -> bool:
        """Whether people seldom cite it."""
        return self.is_automatic or _LOGIC.issuperset(self.constants)
