"""Guessing what a loop keeps true, from its code and from what is asked of its result.

Most guesses are wrong. Tests on the states that the loop really reaches weed them out.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from leanevolve.search.builtin.phrases import INDEXING, Phrase, enclosed, fresh, words

_ORDER = ("LT.lt", "LE.le", "GT.gt", "GE.ge")
_SIZES = ("Array.size", "List.length", "String.length")
_WRITES = ("Array.set!", "Array.set", "Array.setIfInBounds", "List.set")
_NUMBERS = ("Nat", "Int")


@dataclass(frozen=True)
class Turn:
    """One way round a loop."""

    conditions: list[Phrase]
    # The next value of each state variable.
    updates: dict[str, Phrase]


@dataclass
class Loop:
    # Each variable of the state, or part of one, with its first value.
    state: list[tuple[Phrase, str]]
    turns: list[Turn]
    # What it may return, in terms of the state.
    results: list[Phrase]
    post: Phrase
    result: str
    # The goal's variables, and every name that a new one must differ from.
    context: set[str]
    taken: set[str]
    # A counter, with its first value and whether it rises.
    counter: str = ""
    start: str = "0"
    rising: bool = True
    # The list that it goes through, a name for the part already seen, and the element in hand.
    whole: str = ""
    seen: str = ""
    element: str = ""
    # What the counter runs up to.
    limits: list[str] = field(default_factory=list)

    def is_fixed(self, phrase: Phrase, *apart_from: str) -> bool:
        return phrase.variables <= {*self.context, *apart_from}

    @property
    def index(self) -> str:
        """A name for an earlier value of the counter."""
        return fresh("k", self.taken)

    @property
    def passed(self) -> str:
        """The element at an earlier position."""
        return f"{enclosed(self.whole.removesuffix('.toList'))}[{self.index}]!"

    def is_guard(self, condition: Phrase) -> bool:
        """Whether it only keeps the counter in range."""
        test = condition.children[0] if condition.head == "Not" else condition
        sides = [side.text for side in test.children]
        return (
            test.head in (*_ORDER, "Eq")
            and self.counter in sides
            and bool({"0", *self.limits} & {*sides})
        )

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
    """A value that keeps its type wherever it is put."""
    return text if re.fullmatch(r"[^\W\d][\w']*", text) else f"({text} : {kind})"


def _first_size(first: str, kind: str) -> str:
    if repeated := re.fullmatch(r"(?:Array|List)\.replicate ([\w.]+|\([^()]*\)) .*", first):
        return repeated[1]
    return "0" if first in ("#[]", "[]", "Array.empty") else size_of(typed(first, kind), kind) or ""


def bounds(loop: Loop) -> Iterator[list[str]]:
    """Relations between the numbers in the state. In each group, the strongest comes first."""
    numbers, limits = [], [(limit, "Nat") for limit in loop.limits]
    for variable, first in loop.state:
        if size := size_of(variable.text, variable.type):
            numbers.append((size, _first_size(first, variable.type), "Nat"))
        elif variable.type in _NUMBERS:
            numbers.append((variable.text, first, variable.type))
        else:
            yield [f"{variable.text} = {first}"]
    for turn in loop.turns:
        for side in (
            s for c in turn.conditions for p in c.walk() if p.head in _ORDER for s in p.children
        ):
            if side.type in _NUMBERS and side.variables and loop.is_fixed(side):
                limits.append((side.text, side.type))
    for text, first, kind in numbers:
        if text != loop.counter:
            yield [f"{text} = {first}"] + [f"{text} ≤ {first}"] * (first != "0" or kind == "Int")
        if first != "0" or kind == "Int":
            yield [f"{first} ≤ {text}"] if not text.endswith((".size", ".length")) else []
        if text == loop.counter and not loop.rising:
            yield [f"{text} ≤ {first}"]
        if not text.endswith((".size", ".length")):
            for limit, _ in dict.fromkeys(limits):
                yield [f"{text} {relation} {limit}" for relation in ("<", "≤")]
    if loop.counter and all(loop.counter != text for text, _, _ in numbers):
        numbers.append((loop.counter, loop.start, "Nat"))
    for (a, a0, _), (b, b0, _) in itertools.combinations(numbers, 2):
        same = [f"{a} = {b}", f"{a} + {b0} = {b} + {a0}", f"{a} + {b} = {a0} + {b0}"]
        yield [*same, f"{a} < {b}", f"{b} < {a}", f"{a} ≤ {b}", f"{b} ≤ {a}", f"{a} ≤ {b} + 1"]


def history(loop: Loop) -> Iterator[str]:
    """What made the loop go on was true of everything that it has passed."""
    k = loop.index
    positions = [v.text for v, _ in loop.state if v.type == "Nat" and v.text != loop.counter]
    for turn in loop.turns:
        for condition in turn.conditions:
            condition = condition.unchecked()
            if loop.element in condition.variables:
                yield f"∀ {k} ∈ {loop.seen}, {condition.replace({loop.element: k}).text}"
                if any(part.head in INDEXING for part in loop.post.walk()):
                    yield loop.earlier(condition.replace({loop.element: loop.passed}).text)
            if loop.counter in condition.variables and not loop.is_guard(condition):
                yield loop.earlier(condition.replace({**_in_step(loop), loop.counter: k}).text)
            # A search that narrows a range knows the same of all that it has cut off.
            read = next((p for p in condition.walk() if p.head in INDEXING), None)
            if read and not loop.counter and loop.is_fixed(read.children[0]):
                collection, at = read.children[:2]
                claim = condition.replace({read.text: f"{collection.argument}[{k}]!"}).text
                size = size_of(collection.text, collection.type)
                for x in set(positions) & at.variables:
                    yield f"∀ {k}, {k} < {x} → {claim}"
                    yield from (f"∀ {k}, {x} {r} {k} → {k} < {size} → {claim}" for r in "≤<")


def _in_step(loop: Loop) -> dict[str, str]:
    """The variables that fall as the counter rises, in terms of its earlier value."""
    passed = loop.index if loop.start == "0" else f"({loop.index} - {enclosed(loop.start)})"
    return {
        variable.text: f"{first} - {passed}"
        for variable, first in loop.state
        if all(
            turn.updates.get(variable.text, variable).text == f"{variable.text} - 1"
            for turn in loop.turns
        )
    }


def _leaves(
    value: Phrase, guards: tuple[str, ...], changes: dict[str, str]
) -> Iterator[tuple[Phrase, tuple[str, ...]]]:
    if value.head not in ("ite", "dite"):
        yield value, guards
        return
    condition, yes, no = value.children[-3:]
    guard = condition.replace(changes).argument
    yield from _leaves(yes, (*guards, guard), changes)
    yield from _leaves(no, (*guards, f"¬{guard}"), changes)


def contents(loop: Loop) -> Iterator[str]:
    """What the loop has written so far, and what it has left alone."""
    if not loop.counter:
        return
    k, i = loop.index, loop.counter
    for (variable, first), turn in itertools.product(loop.state, loop.turns):
        name, original = variable.text, typed(first, variable.type)
        if not (size := size_of(name, variable.type)) or name not in turn.updates:
            continue
        back = {**_in_step(loop), i: k, name: original}
        if loop.element:
            back[loop.element] = loop.passed
        chosen = tuple(
            c.unchecked().replace(back).argument for c in turn.conditions if not loop.is_guard(c)
        )
        for value, guards in _leaves(turn.updates[name].unchecked(), chosen, back):
            given = "".join(f"{guard} → " for guard in guards)
            if value.head == "Array.push" or value.head == "HAppend.hAppend":
                item = (
                    value.children[-1]
                    if value.head == "Array.push"
                    else value.children[-1].children[:1] and value.children[-1].children[0]
                )
                offset = f"{_first_size(first, variable.type)} + ".removeprefix("0 + ")
                place = offset + (k if loop.start == "0" else f"({k} - {enclosed(loop.start)})")
                place = place if loop.rising else f"{offset}({loop.start} - {k})"
                if item:
                    yield loop.earlier(f"{name}[{place}]! = {item.replace(back).argument}")
            if value.head in _WRITES:
                yield f"∀ {k}, {i} ≤ {k} → {k} < {size} → {name}[{k}]! = {original}[{k}]!"
            elif value.text == name and guards:
                yield loop.earlier(f"{given}{name}[{k}]! = {original}[{k}]!")
            while value.head in _WRITES:
                value, place_, item = value.children[:3]
                written = f"{name}[{place_.replace(back).text}]! = {item.replace(back).argument}"
                yield loop.earlier(given + written)
                if place_.text != i or loop.start != "0":
                    lowest = place_.replace({i: loop.start}).text
                    yield f"∀ {k}, {k} < {lowest} → {name}[{k}]! = {original}[{k}]!"


def _so_far(loop: Loop, claim: Phrase) -> Iterator[dict[str, str]]:
    """Ways to make a claim about the whole input speak of the part already dealt with."""
    counted = dict.fromkeys(loop.limits, loop.counter)
    if any(p.head in INDEXING for p in claim.walk()) or not loop.whole:
        if loop.whole.endswith(".toList"):
            yield {**counted, loop.whole: loop.seen}
        yield counted
    else:
        array = loop.whole.removesuffix(".toList")
        yield {**counted, array: f"{loop.seen}.toArray", loop.whole: loop.seen}
    yield {}


def expectations(loop: Loop) -> Iterator[list[str]]:
    """Each part of the specification, as if the loop ended here."""
    [kind] = {p.type for p in loop.post.walk() if p.text == loop.result}
    values = [v.text for v, _ in loop.state if v.type == kind and v.text != loop.counter]
    values += [r.text for r in loop.results if not loop.is_fixed(r) and r.text != loop.counter]
    for claim in loop.post.unchecked().conjuncts():
        if loop.result not in claim.variables:
            continue
        for value in dict.fromkeys(values):
            yield [claim.replace({**way, loop.result: value}).text for way in _so_far(loop, claim)]
    for part in loop.post.unchecked().walk():
        if not (part.children and part.variables and loop.is_fixed(part)) or part.head in _SIZES:
            continue
        for variable, _ in loop.state:
            if variable.type == part.type and variable.text != loop.counter:
                partial = part.replace(next(_so_far(loop, part))).text
                if partial != part.text:
                    yield [
                        f"{variable.text} = {partial}"
                        if loop.rising
                        else f"{variable.text} + {partial} = {part.text}"
                    ]


def candidates(loop: Loop) -> list[list[str]]:
    """Groups of guesses. Of those in a group that pass the tests, the first is enough."""
    groups = [
        *bounds(loop),
        *([claim] for claim in (*history(loop), *contents(loop))),
        *expectations(loop),
    ]
    moving = {name for v, _ in loop.state for name in words(v.text)} | {loop.counter, loop.seen}
    moving |= words(loop.counter)
    return [[claim for claim in group if words(claim) & moving] for group in groups]
