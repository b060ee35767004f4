"""The ways to take a goal's hypotheses and variables apart (`lean/Prover/Predicates.lean`)."""

import copy
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from leanevolve.core.values import Json
from leanevolve.prover.printed_term import words

# A connective followed by its parts, or a name for a part that has none.
type Connectives = str | list[Connectives]


class Names:
    """A supply of names that are not in use: `h`, `h1`, `h2` and so on."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)

    def reserve(self, names: Iterable[str]) -> None:
        self._taken.update(names)

    def new(self, stem: str) -> str:
        numbered = (f"{stem}{number or ''}" for number in itertools.count())
        name = next(name for name in numbered if name not in self._taken)
        self._taken.add(name)
        return name


@dataclass(frozen=True)
class Index:
    text: str
    is_variable: bool
    # Whether a constructor is at its head, and how many are at its top, apart from tuples.
    is_pattern: bool
    weight: int
    variables: list[str]

    @property
    def is_computed(self) -> bool:
        return not self.is_variable and not self.is_pattern


@dataclass(frozen=True)
class Alternative:
    """A constructor, as `cases … with` and `induction … with` see it."""

    label: str
    fields: list[str]
    # The number of its induction hypotheses.
    hypotheses: int
    # For each index: whether its conclusion has another constructor there, whether it has a term
    # that unification may not get past, and whether all recursive premises have a smaller one.
    clashes: list[bool]
    sticks: list[bool]
    shrinks: list[bool]

    def script(self, taken: Iterable[str], inductive: bool) -> str:
        stems = [*self.fields, *["ih"] * (self.hypotheses * inductive)]
        return f"| {' '.join([self.label, *map(Names(taken).new, stems)])} =>\n  sorry"


@dataclass(frozen=True)
class Subject:
    """A hypothesis of an inductive predicate, or a variable of an inductive type."""

    name: str
    type: str
    is_proof: bool
    own: bool
    recursive: bool
    # Whether its type is mutual or nested, so that `induction` needs further motives.
    is_mutual: bool
    # The variables in its parameters.
    parameters: list[str]
    indices: list[Index]
    alternatives: list[Alternative]

    @classmethod
    def of(cls, found: Json) -> Subject:
        indices = [Index(**index) for index in found["indices"]]
        alternatives = [Alternative(**entry) for entry in found["alternatives"]]
        return cls(**{**found, "indices": indices, "alternatives": alternatives})

    @property
    def possible(self) -> list[Alternative]:
        return [entry for entry in self.alternatives if not any(entry.clashes)]

    @property
    def variables(self) -> set[str]:
        """The variables that induction on it is about."""
        inside = {name for index in self.indices for name in index.variables}
        return inside if self.is_proof else {self.name, *inside}

    @property
    def is_concrete(self) -> bool:
        return any(index.weight for index in self.indices)

    @property
    def shrinks(self) -> bool:
        """Whether inversion leaves only smaller derivations, so that repeating it ends."""
        places = range(len(self.indices))
        return any(all(entry.shrinks[i] for entry in self.possible) for i in places)


@dataclass(frozen=True)
class Specialization:
    """A hypothesis with premises that `rfl` proves, as generalising an index leaves them."""

    name: str
    # For each argument `rfl`, or `_` if that determines it, or else a name.
    slots: list[str]
    has_implicit: bool

    def script(self, names: Names) -> str:
        slots = [slot if slot in ("rfl", "_") else names.new(slot) for slot in self.slots]
        kept = " ".join(slot for slot in slots if slot not in ("rfl", "_"))
        applied = f"{'@' * self.has_implicit}{self.name} {' '.join(slots)}"
        return f"replace {self.name} := {f'fun {kept} => ' if kept else ''}{applied}"


@dataclass(frozen=True)
class Eliminations:
    subjects: Sequence[Subject] = ()
    # Hypotheses with a connective at their head.
    compounds: dict[str, Connectives] = field(default_factory=dict)
    # Hypotheses that allow a "substitution", an "injection" or a "simplification".
    equations: dict[str, str] = field(default_factory=dict)
    specializations: Sequence[Specialization] = ()
    # Hypotheses, and `⊢`, in which a recursive function of the user's meets a constructor.
    computing: Sequence[str] = ()

    @classmethod
    def of(cls, found: Json) -> Eliminations:
        return cls(
            [Subject.of(entry) for entry in found["subjects"]],
            dict(found["compounds"]),
            dict(found["equations"]),
            [Specialization(**entry) for entry in found["specializations"]],
            found["computing"],
        )


def _parts(tree: Connectives, heads: tuple[str, ...]) -> Iterator[Connectives]:
    """The parts of a connective, with those of its last part if that is of the same kind."""
    while isinstance(tree, list) and tree[0] in heads:
        yield tree[1]
        tree = tree[2]
    yield tree


def pattern(tree: Connectives, names: Names, splits: bool, substitutes: bool) -> str:
    """An `rcases` pattern. Unless it `splits`, disjunctions stay whole."""
    if isinstance(tree, str):
        return "rfl" if tree == "rfl" and substitutes else names.new(tree.replace("rfl", "h"))
    if tree[0] != "Or":
        parts = (pattern(p, names, splits, substitutes) for p in _parts(tree, ("And", "Exists")))
        return f"⟨{', '.join(parts)}⟩"
    if not splits:
        return names.new("h")
    # Each side has a context of its own, so the names may repeat.
    sides = [(part, copy.deepcopy(names)) for part in _parts(tree, ("Or",))]
    written = (
        ("({})" if part[0] == "Or" else "{}").format(pattern(part, own, splits, substitutes))
        for part, own in sides
    )
    text = " | ".join(written)
    names.reserve(words(text))
    return text
