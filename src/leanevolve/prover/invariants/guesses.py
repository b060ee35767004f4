"""Guess loop invariants from the loop's code and from its postcondition.

Most guesses are wrong. They are filtered by testing them on states that the loop reaches.
"""

import itertools
import re
from collections.abc import Iterator

from leanevolve.prover.invariants.loop_description import NUMBERS, ORDER, Loop, size_of, typed
from leanevolve.prover.printed_term import INDEXING, PrintedTerm, enclosed, words

_WRITES = ("Array.set!", "Array.set", "Array.setIfInBounds", "List.set")

# Of the guesses in a group that pass the tests, the first is enough.
type Groups = list[list[str]]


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
        elif variable.type in NUMBERS:
            numbers.append((variable.text, enclosed(first), variable.type))
        else:
            yield [f"{variable.text} = {first}"]
    for turn in loop.turns:
        for side in (
            s for c in turn.conditions for p in c.walk() if p.head in ORDER for s in p.children
        ):
            if side.type in NUMBERS and side.variables and loop.is_fixed(side):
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
    """Guess that each condition for continuing held at all earlier iterations."""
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
            # In a search that narrows a range, it holds of the part that was discarded.
            read = next((p for p in condition.walk() if p.head in INDEXING), None)
            if read and not loop.counter and loop.is_fixed(read.children[0]):
                collection, at = read.children[:2]
                claim = condition.replace({read.text: f"{collection.argument}[{k}]!"}).text
                size = size_of(collection.text, collection.type)
                for x in set(positions) & at.variables:
                    yield f"∀ {k}, {k} < {x} → {claim}"
                    yield from (f"∀ {k}, {x} {r} {k} → {k} < {size} → {claim}" for r in "≤<")


def _in_step(loop: Loop) -> dict[str, str]:
    """For each variable that falls by 1 per iteration, its value at an earlier counter value."""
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
    value: PrintedTerm, guards: tuple[str, ...], changes: dict[str, str]
) -> Iterator[tuple[PrintedTerm, tuple[str, ...]]]:
    if value.head not in ("ite", "dite"):
        yield value, guards
        return
    condition, yes, no = value.children[-3:]
    guard = condition.replace(changes).argument
    yield from _leaves(yes, (*guards, guard), changes)
    yield from _leaves(no, (*guards, f"¬{guard}"), changes)


def contents(loop: Loop) -> Iterator[str]:
    """Guess which elements of a collection the loop has written, and which are unchanged."""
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
    loop: Loop, variable: PrintedTerm, first: str, value: PrintedTerm, back: dict[str, str]
) -> Iterator[str]:
    if value.head not in ("Array.push", "HAppend.hAppend"):
        return
    k, before = loop.index, _first_size(first, variable.type)
    place, count = (f"{before} + {k}", f"{size_of(variable.text, variable.type)} - {before}")
    if before == "0":
        place, count = k, count.removesuffix(" - 0")
    then = f"{loop.start} {'+' if loop.rising else '-'} {k}".removeprefix("0 + ")
    last = value.children[-1]
    for item in [last] if value.head == "Array.push" else last.children[:1]:
        earlier = item.replace({**back, loop.counter: then}).argument
        yield f"∀ {k}, {k} < {count} → {variable.text}[{place}]! = {earlier}"


def _overwritten(
    loop: Loop, variable: PrintedTerm, value: PrintedTerm, given: str, back: dict[str, str]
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


def extremes(loop: Loop) -> Iterator[str]:
    """Guess that a number is the minimum or maximum so far, or that a list has all seen items."""
    if not loop.whole:
        return
    k, by_index = loop.index, any(part.head in INDEXING for part in loop.post.walk())
    every = f"∀ {k}, {k} < {loop.counter} →" if by_index else f"∀ {k} ∈ {loop.seen},"
    item = loop.passed if by_index else k
    for variable, _ in loop.state:
        if variable.type == f"List {enclosed(loop.element_type)}":
            yield f"∀ {k}, {k} ∈ {variable.text} ↔ {k} ∈ {loop.seen}"
        if (
            variable.type in NUMBERS
            and variable.type == loop.element_type
            and variable.text != loop.counter
        ):
            x = variable.text
            yield from (f"{every} {x} ≤ {item}", f"{every} {item} ≤ {x}")
            yield (
                f"∃ {k}, {k} < {loop.limits[0]} ∧ {x} = {item}"
                if by_index
                else f"{x} ∈ {loop.whole}"
            )


def summaries(loop: Loop) -> Iterator[list[str]]:
    """Guess that an accumulator is a filter, a map, a count or a sum of the elements so far."""
    k = loop.index
    named = {loop.element: k, loop.passed.replace(f"[{k}]", f"[{loop.counter}]"): k}
    for (variable, first), turn in itertools.product(loop.state, loop.turns if loop.whole else ()):
        x, choices = variable.text, (c.unchecked() for c in turn.conditions if not loop.is_guard(c))
        chosen = tuple(choice.replace(named).argument for choice in choices)
        for value, guards in _leaves(turn.updates.get(x, variable).unchecked(), chosen, named):
            added = [child for child in value.children if child.text != x]
            if x == loop.counter or len(value.children) != 2 or len(added) != 1:
                continue
            is_listed = value.head == "HAppend.hAppend" and len(added[0].children) == 1
            item = (added[0].children[0] if is_listed else added[0]).replace(named).text
            tests = " ∧ ".join(guard for guard in guards if x not in words(guard))
            kept = f"({loop.seen}.filter fun {k} => {tests})" if tests else loop.seen
            items = kept if item == k else f"({kept}.map fun {k} => {item})"
            if value.head == "HAdd.hAdd":
                totals = [f"{kept}.length" if item == "1" else f"{items}.sum"]
                if equal := re.fullmatch(rf"\({k} = (.*)\)", tests):
                    totals.insert(0, f"{loop.seen}.count {enclosed(equal[1])}")
                yield [
                    f"{x} = {enclosed(first)} + {total}".replace("= 0 + ", "= ") for total in totals
                ]
            elif value.head == "List.cons":
                yield [
                    f"{x} = {loop.seen}.reverse",
                    f"{x} = {items}.reverse",
                    f"{x} = {items}.reverse ++ {enclosed(first)}",
                ]
            elif value.head == "Array.push" or is_listed:
                items += ".toArray" * variable.type.startswith("Array")
                yield [f"{x} = {items}", f"{x} = {enclosed(first)} ++ {items}"]


def _so_far(loop: Loop, claim: PrintedTerm) -> Iterator[dict[str, str]]:
    """Substitutions that restrict a claim about the whole input to the part already processed."""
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
    """Guess that each conjunct of the postcondition holds of the current state."""
    post = loop.post.unchecked()
    kinds = {part.type for part in post.walk() if part.text == loop.result}
    alike = [variable.text for variable, _ in loop.state if variable.type in kinds]
    values = [value for value in alike if value != loop.counter]
    names = words(" ".join(variable.text for variable, _ in loop.state))
    endings = [r for r in loop.results if loop.is_fixed(r, *names) and r.text != loop.counter]
    # A result that mentions no state is still useful if the loop runs to the end of its input.
    values += [r.text for r in endings if not loop.is_fixed(r) or (loop.element and not values)]
    if len(alike) == 2 and not loop.counter and kinds <= {*NUMBERS}:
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
            ahead = part.replace(dict.fromkeys(loop.limits, f"{loop.counter} + 1")).text
            yield [f"{variable.text} = {ahead}"] * (ahead != part.text and len(loop.state) > 2)


def candidates(loop: Loop) -> tuple[Groups, Groups, Groups]:
    """Basic guesses, those from the code, and those from the goal."""
    moving = {loop.seen, *words(" ".join([loop.counter, *(v.text for v, _ in loop.state)]))}
    written = list(contents(loop))
    frames = [claim for claim in written if f"{loop.index} < {loop.counter} " not in claim]
    basic, from_code, from_goal = (
        [[claim for claim in group if words(claim) & moving] for group in groups]
        for groups in (
            [*bounds(loop), *([claim] for claim in frames)],
            [*([claim] for claim in (*history(loop), *written, *extremes(loop))), *summaries(loop)],
            expectations(loop),
        )
    )
    return basic, from_code, from_goal
