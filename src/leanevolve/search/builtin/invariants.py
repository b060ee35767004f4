"""Guessing what a loop keeps true, from its code and from what is asked of its result.

Most guesses are wrong. Tests on the states that the loop really reaches weed them out.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from leanevolve.search.builtin.phrases import INDEXING, Phrase, enclosed, fresh, words

_ORDER = ("LT.lt", "LE.le", "GT.gt", "GE.ge")
_WRITES = ("Array.set!", "Array.set", "Array.setIfInBounds", "List.set")
_NUMBERS = ("Nat", "Int")

# Of the guesses in a group that pass the tests, the first is enough.
type Groups = list[list[str]]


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
        reads = any(part.head in INDEXING for part in test.walk())
        return test.head in _ORDER and not reads and self.counter in (c.text for c in test.children)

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
            numbers.append((variable.text, enclosed(first), variable.type))
        else:
            yield [f"{variable.text} = {first}"]
    for turn in loop.turns:
        for side in (
            s for c in turn.conditions for p in c.walk() if p.head in _ORDER for s in p.children
        ):
            if side.type in _NUMBERS and side.variables and loop.is_fixed(side):
                limits.append((side.text, side.type))
    for guard in (turn.conditions[0] for turn in loop.turns if turn.conditions):
        if guard.head in ("LT.lt", "LE.le") and loop.element not in guard.variables:
            low, high = (side.text for side in guard.children)
            yield [f"{low} < {high}", f"{low} ≤ {high}", f"{low} ≤ {high} + 1"]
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
        variable.text: f"{enclosed(first)} - {passed}"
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
    for (variable, first), turn in itertools.product(loop.state, loop.turns):
        name = variable.text
        if not (loop.counter and size_of(name, variable.type) and name in turn.updates):
            continue
        back = {**_in_step(loop), loop.counter: loop.index, name: typed(first, variable.type)}
        if loop.element:
            back[loop.element] = loop.passed
        choices = (c.unchecked() for c in turn.conditions if not loop.is_guard(c))
        chosen = tuple(choice.replace(back).argument for choice in choices)
        for value, guards in _leaves(turn.updates[name].unchecked(), chosen, back):
            yield from _appended(loop, variable, first, value, back)
            yield from _overwritten(loop, variable, value, "".join(f"{g} → " for g in guards), back)


def _appended(
    loop: Loop, variable: Phrase, first: str, value: Phrase, back: dict[str, str]
) -> Iterator[str]:
    if value.head not in ("Array.push", "HAppend.hAppend"):
        return
    k, start = loop.index, enclosed(loop.start)
    turns = f"({start} - {k})" if not loop.rising else k if start == "0" else f"({k} - {start})"
    place = f"{_first_size(first, variable.type)} + {turns}".removeprefix("0 + ")
    last = value.children[-1]
    for item in [last] if value.head == "Array.push" else last.children[:1]:
        yield loop.earlier(f"{variable.text}[{place}]! = {item.replace(back).argument}")


def _overwritten(
    loop: Loop, variable: Phrase, value: Phrase, given: str, back: dict[str, str]
) -> Iterator[str]:
    k, name, size = loop.index, variable.text, size_of(variable.text, variable.type)
    unchanged, places = f"{name}[{k}]! = {back[name]}[{k}]!", []
    if value.text == name and given and not re.match(r"\(#?\[\]", back[name]):
        yield loop.earlier(given + unchanged)
    while value.head in _WRITES:
        value, place, item = value.children[:3]
        places.append(place.text)
        yield loop.earlier(
            f"{given}{name}[{place.replace(back).text}]! = {item.replace(back).argument}"
        )
        yield f"∀ {k}, {place.text} ≤ {k} → {k} < {size} → {unchanged}"
        if (lowest := place.replace({loop.counter: loop.start}).text) != "0":
            yield f"∀ {k}, {k} < {lowest} → {unchanged}"
    for low, high in itertools.permutations(places, 2):
        yield f"∀ {k}, {low} ≤ {k} → {k} ≤ {high} → {k} < {size} → {unchanged}"


def _so_far(loop: Loop, claim: Phrase) -> Iterator[dict[str, str]]:
    """Ways to make a claim about the whole input speak of the part already dealt with."""
    counted = dict.fromkeys(loop.limits, loop.counter)
    parts = list(claim.walk())
    if any(part.text in counted for part in parts):
        yield counted
    if loop.whole.endswith(".toList"):
        yield {**counted, loop.whole: loop.seen}
    if loop.whole and not any(part.head in INDEXING for part in parts):
        array = loop.whole.removesuffix(".toList")
        yield {**counted, array: f"{loop.seen}.toArray", loop.whole: loop.seen}


def expectations(loop: Loop) -> Iterator[list[str]]:
    """Each part of the specification, as if the loop ended here."""
    post = loop.post.unchecked()
    kinds = {part.type for part in post.walk() if part.text == loop.result}
    alike = [variable.text for variable, _ in loop.state if variable.type in kinds]
    values = [value for value in alike if value != loop.counter]
    values += [r.text for r in loop.results if not loop.is_fixed(r) and r.text != loop.counter]
    if len(alike) == 2 and not loop.counter and kinds <= {*_NUMBERS}:
        values.append(" + ".join(alike))
    for claim, value in itertools.product(post.conjuncts(), dict.fromkeys(values)):
        if loop.result in claim.variables:
            ways = [*_so_far(loop, claim), {}]
            yield [claim.replace({**way, loop.result: value}).text for way in ways]
    for part, (variable, _) in itertools.product(post.walk(), loop.state):
        is_term = part.children and part.variables and loop.is_fixed(part)
        if is_term and variable.type == part.type and variable.text != loop.counter:
            partials = {part.replace(way).text: None for way in _so_far(loop, part)}
            partials.pop(part.text, None)
            shape = "{0} = {1}" if loop.rising else "{0} + {1} = {2}"
            yield [shape.format(variable.text, partial, part.text) for partial in partials]


def candidates(loop: Loop) -> tuple[Groups, Groups, Groups]:
    """Basic guesses, those from the code, and those from the goal."""
    moving = {loop.seen, *words(" ".join([loop.counter, *(v.text for v, _ in loop.state)]))}
    written = list(contents(loop))
    frames = [claim for claim in written if f"{loop.index} < {loop.counter} " not in claim]
    basic, from_code, from_goal = (
        [[claim for claim in group if words(claim) & moving] for group in groups]
        for groups in (
            [*bounds(loop), *([claim] for claim in frames)],
            [[claim] for claim in (*history(loop), *written)],
            expectations(loop),
        )
    )
    return basic, from_code, from_goal
