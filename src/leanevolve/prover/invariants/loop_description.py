"""The description of a loop from which invariants are guessed, and helpers for proof scripts."""

import itertools
import re
from dataclasses import dataclass, field

from leanevolve.prover.printed_term import INDEXING, PrintedTerm, enclosed, fresh, words

ORDER = ("LT.lt", "LE.le", "GT.gt", "GE.ge")
NUMBERS = ("Nat", "Int")
# By type, the ways in which an accumulator `a` combines with what is still to come, `t`.
JOINS = {
    "Nat": ("{a} + {t}", "{a} * {t}", "max {a} {t}"),
    "Int": ("{a} + {t}", "{a} * {t}", "max {a} {t}", "min {a} {t}"),
    "List": ("{a} ++ {t}", "{t} ++ {a}", "{a}.reverse ++ {t}"),
    "Array": ("{a} ++ {t}",),
    "String": ("{a} ++ {t}",),
    "Bool": ("({a} && {t})", "({a} || {t})"),
}
FOR_IN = "Id.run (@forIn _ _ _ _ _ {} _ _)"
# How many turns are tested, of a loop whose length is not known beforehand.
TRACED_TURNS = 12


@dataclass(frozen=True)
class Turn:
    """One path through the loop's body."""

    conditions: list[PrintedTerm]
    # The next value of each state variable.
    updates: dict[str, PrintedTerm]


@dataclass
class Loop:
    # Each state variable, or component of one, with its initial value.
    state: list[tuple[PrintedTerm, str]]
    turns: list[Turn]
    # What it may return, in terms of the state.
    results: list[PrintedTerm]
    post: PrintedTerm
    result: str
    # The goal's variables, and every name that a new one must differ from.
    context: set[str]
    taken: set[str]
    # A counter, with its first value and whether it rises.
    counter: str = ""
    start: str = "0"
    rising: bool = True
    # The list that it iterates over, a name for the prefix already seen, and the current element.
    whole: str = ""
    seen: str = ""
    element: str = ""
    element_type: str = ""
    # The counter's upper bounds.
    limits: list[str] = field(default_factory=list)
    # The functions of the goal's other loops, which will get invariants of their own.
    others: set[str] = field(default_factory=set)
    # The goal's variables that are known to be elements of a collection.
    members: set[str] = field(default_factory=set)
    # Whether its body has a loop.
    is_nested: bool = False

    def is_fixed(self, phrase: PrintedTerm, *apart_from: str) -> bool:
        return phrase.variables <= {*self.context, *apart_from}

    @property
    def index(self) -> str:
        """A name for an earlier value of the counter."""
        return fresh("k", self.taken)

    @property
    def moving(self) -> set[str]:
        """The names whose values change from turn to turn."""
        names = words(" ".join([self.counter, self.element, *(v.text for v, _ in self.state)]))
        return names | words(self.seen) - self.context

    def item(self, position: str) -> str:
        return f"{enclosed(self.whole.removesuffix('.toList'))}[{position}]!"

    @property
    def passed(self) -> str:
        """The element at an earlier position."""
        return self.item(self.index)

    def is_guard(self, condition: PrintedTerm) -> bool:
        """Whether it only keeps the counter in range."""
        test = condition.children[0] if condition.head == "Not" else condition
        reads = any(part.head in INDEXING for part in test.walk())
        return test.head in ORDER and not reads and self.counter in (c.text for c in test.children)

    def earlier(self, claim: str) -> str:
        k = self.index
        if not self.rising:
            return f"∀ {k}, {self.counter} < {k} → {k} ≤ {self.start} → {claim}"
        lower = "" if self.start == "0" else f"{self.start} ≤ {k} → "
        return f"∀ {k}, {lower}{k} < {self.counter} → {claim}"


def size_of(text: str, kind: str) -> str | None:
    measure = {"List": "length", "Array": "size"}.get(kind.partition(" ")[0])
    return measure and f"{enclosed(text)}.{measure}"


def typed(text: str, kind: str) -> str:
    """Add a type ascription, unless the text is a plain variable."""
    return text if re.fullmatch(r"[^\W\d][\w']*", text) else f"({text} : {kind})"


@dataclass
class Script:
    """Lines of tactics, and for each `sorry` the invariant that it is about, if any."""

    lines: list[str]
    subjects: list[str | None]
    # The same for the goals that it leaves at its end, once for each way through the loop's body.
    on_each_path: list[str | None] = field(default_factory=list)

    def add(self, margin: str, *lines: str) -> None:
        self.lines += [margin + line for line in lines]

    def apply(self, rule: str, loop: Loop, call: str, arguments: str) -> None:
        """Apply a rule that concludes `∀ s, call = s → post s`, and takes `post` first."""
        if all(part.head != "match" for part in loop.post.walk()):
            self.add("", f"refine {rule} (fun {loop.result} => {loop.post.text})")
            self.add("    ", f"{arguments} _ rfl <;> clear {rule}")
            return
        # A `match` that is written out again is another term, so Lean has to find `post`.
        self.add("", f"generalize {fresh('h', loop.taken)} : {call} = {loop.result}")
        self.add("", f"revert {loop.result}", f"refine {rule} _ {arguments} <;> clear {rule}")

    def holes(self, margin: str, subjects: list[str | None]) -> None:
        self.add(margin, *["· sorry" if len(subjects) > 1 else "sorry"] * len(subjects))
        self.subjects += subjects

    def block(self, lines: list[str], subjects: list[str | None]) -> None:
        """Add a bullet with these tactics and the holes that they leave."""
        first = len(self.lines)
        self.add("  ", *lines)
        self.holes("  ", subjects)
        self.lines[first] = "·" + self.lines[first][1:]


def hypothesis_names(count: int, taken: set[str]) -> list[str]:
    free = (name for n in itertools.count(1) if (name := f"inv{n}") not in taken)
    return list(itertools.islice(free, count))


def guarded(claim: str) -> str:
    return enclosed(claim) if re.search("[∀∃→↔∨∧]|if ", claim) else claim


def on_tuple(variables: list[tuple[str, str]], claim: str, taken: set[str]) -> str:
    """The claim as a predicate on `(a, b, …, ())`."""
    s = fresh("state", taken)
    kind = " × ".join([*(enclosed(kind) for _, kind in variables), "Unit"])
    used = [(n, name) for n, (name, _) in enumerate(variables) if name in words(claim)]
    lets = "".join(f"let {name} := {s}{'.2' * n}.1; " for n, name in used)
    return f"fun {s} : {kind} => {lets}{claim}"
