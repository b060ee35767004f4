"""Guess loop invariants from the loop's code.

Most guesses are wrong. They are filtered by testing them on states that the loop reaches.
"""

import itertools
import re
from collections.abc import Iterator

from leanevolve.prover.invariants.expectations import expectations
from leanevolve.prover.invariants.loop_description import NUMBERS, ORDER, Loop, size_of, typed
from leanevolve.prover.printed_term import INDEXING, PrintedTerm, enclosed, fresh, words

_WRITES = ("Array.set!", "Array.set", "Array.setIfInBounds", "List.set")
_SOME = ("Exists", "List.any", "Array.any", "List.contains", "Array.contains")

# Of the guesses in a group that pass the tests, the first is enough.
type Groups = list[list[str]]


def _first_size(first: str, kind: str) -> str:
    if repeated := re.fullmatch(r"(?:Array|List)\.replicate ([\w.]+|\([^()]*\)) .*", first):
        return repeated[1]
    return "0" if first in ("#[]", "[]", "Array.empty") else size_of(typed(first, kind), kind) or ""


def _sum(left: str, right: str) -> str:
    return right if left == "0" else left if right == "0" else f"{left} + {right}"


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
            is_idle = low == "0" and guard.children[0].type == "Nat"
            yield [f"{low} < {high}", f"{low} ≤ {high}", f"{low} ≤ {high} + 1"] * (not is_idle)
    for text, first, kind in numbers:
        if text != loop.counter:
            yield [f"{text} = {PrintedTerm((first,)).text}"] + [f"{text} ≤ {first}"] * (
                first != "0" or kind == "Int"
            )
        if (first != "0" or kind == "Int") and (text != loop.counter or loop.rising):
            yield [f"{first} ≤ {text}"] if not text.endswith((".size", ".length")) else []
        if text == loop.counter and not loop.rising:
            yield [f"{text} ≤ {first}"]
        if not text.endswith((".size", ".length")):
            for limit, _ in dict.fromkeys(limits):
                yield [f"{text} {relation} {limit}" for relation in ("<", "≤")]
    if loop.counter and all(loop.counter != text for text, _, _ in numbers):
        numbers.append((loop.counter, loop.start, "Nat"))
    for (a, a0, _), (b, b0, _) in itertools.combinations(numbers, 2):
        same = [f"{a} = {b}", f"{_sum(a, b0)} = {_sum(b, a0)}", f"{a} + {b} = {_sum(a0, b0)}"]
        order = [f"{a} < {b}", f"{b} < {a}", f"{a} ≤ {b}", f"{b} ≤ {a}", f"{a} ≤ {b} + 1"]
        yield same + order


def history(loop: Loop) -> Iterator[str]:
    """Guess that each condition for continuing held at all earlier iterations."""
    k = loop.index
    positions = [v.text for v, _ in loop.state if v.type == "Nat" and v.text != loop.counter]
    for turn in loop.turns:
        # Of the largest element so far, it holds that no earlier one would replace it.
        choices = (part for update in turn.updates.values() for part in update.walk())
        tests = (part.children[-3] for part in choices if part.head in ("ite", "dite"))
        declined = [test.negated() for test in tests if loop.is_fixed(test, *loop.moving)]
        for condition in (*turn.conditions, *declined):
            # That no earlier alternative of a `match` applied is too clumsy to be of use.
            if condition.head == "∀":
                continue
            condition = condition.unchecked()
            if loop.element in condition.variables:
                yield f"∀ {k} ∈ {loop.seen}, {condition.replace({loop.element: k}).text}"
                if any(part.head in INDEXING for part in loop.post.walk()):
                    yield loop.earlier(condition.replace({loop.element: loop.passed}).text)
            is_counted = any(part.text == loop.counter for part in condition.walk())
            if is_counted and not loop.is_guard(condition):
                yield loop.earlier(condition.replace({**_in_step(loop), loop.counter: k}).text)
            # In a search that narrows a range, it holds of the part that was discarded.
            read = next((p for p in condition.walk() if p.head in INDEXING), None)
            if read and not loop.counter and loop.is_fixed(read.children[0]):
                collection, at = read.children[:2]
                claim = condition.replace({read.text: f"{collection.argument}[{k}]!"}).text
                size = size_of(collection.text, collection.type)
                for x in sorted({*positions} & {part.text for part in at.walk()}):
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


def _tests(condition: PrintedTerm) -> list[str]:
    """The conjuncts of a condition, which may be `(a && b) = true`."""
    left = condition.children[0] if condition.text.endswith(" = true") else condition
    if left.head == "Bool.and":
        return [f"({part.text} = true)" for part in left.children]
    return [part.argument for part in condition.conjuncts()]


def _leaves(
    value: PrintedTerm, guards: tuple[str, ...], changes: dict[str, str]
) -> Iterator[tuple[PrintedTerm, tuple[str, ...]]]:
    if value.head not in ("ite", "dite"):
        yield value, guards
        return
    condition, yes, no = value.children[-3:]
    guard = condition.replace(changes)
    yield from _leaves(yes, (*guards, *_tests(guard)), changes)
    yield from _leaves(no, (*guards, f"¬{guard.argument}"), changes)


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


def _assignments(loop: Loop) -> Iterator[tuple[PrintedTerm, str, str, list[str]]]:
    """Each value that a variable takes from the input alone, at the earlier turn `loop.index`.

    With the variable and its first value come that value, and the conditions on the input.
    """
    back = {loop.counter: loop.index, loop.element: loop.passed}
    for (variable, first), turn in itertools.product(loop.state, loop.turns):
        chosen = (c.unchecked().replace(back) for c in turn.conditions if not loop.is_guard(c))
        update = turn.updates.get(variable.text, variable).unchecked()
        for value, guards in _leaves(update, tuple(itertools.chain(*map(_tests, chosen))), back):
            others = [child for child in value.children if child.text != variable.text]
            is_extreme = value.head.endswith((".max", ".min")) and len(others) == 1
            text = (others[0] if is_extreme else value).replace(back).text
            if variable.text != loop.counter and loop.moving.isdisjoint(words(text)):
                given = [guard for guard in guards if loop.moving.isdisjoint(words(guard))]
                yield variable, first, text, given


def records(loop: Loop) -> Iterator[list[str]]:
    """Guess that a variable holds the largest, the least, the first or any of its values so far."""
    k, j = loop.index, fresh("j", loop.taken)
    by_index = any(part.head in INDEXING for part in loop.post.walk())
    members = (p.children[0] for p in loop.post.walk() if p.head == "Membership.mem" and p.children)
    is_member = any(loop.result in member.variables for member in members)
    wants_witness = is_member or any(part.head in _SOME for part in loop.post.walk())
    for variable, first, value, given in _assignments(loop) if loop.counter else ():
        x, tests = variable.text, "".join(f"{guard} ∧ " for guard in given)
        taken, any_ = f"{tests}{x} = {value}", " ∧ ".join(given)
        every = [f"∀ {k}, {k} < {loop.counter} → {{}}", loop.earlier("{}")]
        some = [f"∃ {k}, {k} < {limit} ∧ {taken}" for limit in (loop.counter, *loop.limits[:1])]
        is_of_element = k not in words(taken.replace(loop.passed, "")) and loop.element
        if is_of_element and not by_index:
            value, taken, any_ = (text.replace(loop.passed, k) for text in (value, taken, any_))
            every = [f"∀ {k} ∈ {loop.seen}, {{}}"]
            some = [f"∃ {k} ∈ {part}, {taken}" for part in (loop.seen, loop.whole)]
        elif given:
            before = PrintedTerm((any_,), "").replace({k: j}).argument
            some.insert(0, f"{some[0]} ∧ ∀ {j}, {j} < {k} → ¬{before}")
        if k not in words(taken) or value == first:
            continue
        # A claim with `∃` slows every other proof.
        if wants_witness or variable.type.startswith("Option"):
            yield [*some, *(f"{x} = {first} ∨ {claim}" for claim in some)]
        if any_:
            yield [f"{x} = {first} → {e.format(f'¬{enclosed(any_)}')}" for e in every]
        for claim in (f"{x} ≤ {value}", f"{value} ≤ {x}") if variable.type in NUMBERS else ():
            yield [e.format(f"{any_} → {claim}" if any_ else claim) for e in every]


def collections(loop: Loop) -> Iterator[str]:
    """Guess that a collection has the elements so far, once each, or that a map counts them."""
    k, element = loop.index, enclosed(loop.element_type)
    for variable, _ in loop.state if loop.whole else ():
        x, (kind, _, arguments) = variable.text, variable.type.partition(" ")
        if arguments == element and kind.endswith(("List", "Array", "Set")):
            yield f"∀ {k}, {k} ∈ {x} ↔ {k} ∈ {loop.seen}"
            is_sought = any(x in words(c.text) for turn in loop.turns for c in turn.conditions)
            yield from [f"{x}.Nodup"] * (kind == "List" and is_sought)
        if arguments == f"{element} Nat" and kind.endswith("Map"):
            yield f"∀ {k}, {x}.getD {k} 0 = {loop.seen}.count {k}"
            yield f"∀ {k}, {k} ∈ {x} ↔ {k} ∈ {loop.seen}"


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


def candidates(loop: Loop) -> tuple[Groups, Groups, Groups]:
    """Basic guesses, those from the code, and those from the goal."""
    written, relations = list(contents(loop)), list(bounds(loop))
    # What is still unchanged matters only to a loop that reads what it writes.
    terms = (term for turn in loop.turns for term in (*turn.conditions, *turn.updates.values()))
    reads = (part.children[0] for term in terms for part in term.walk() if part.head in INDEXING)
    is_reread = not all(map(loop.is_fixed, reads))
    frames = [[c] for c in written if is_reread and f"{loop.index} < {loop.counter} " not in c]
    # Each invariant slows the proofs of the others, and few proofs need a bound on mere data.
    data = [v.text for v, _ in loop.state if v.type in NUMBERS and v.text != loop.counter]
    minor = [g for g in relations if loop.counter and any(x in " ".join(g).split() for x in data)]
    single = (*history(loop), *written, *collections(loop))
    basic, from_code, from_goal = (
        [[claim for claim in group if words(claim) & loop.moving] for group in groups]
        for groups in (
            [*([c for c in g if " = " in c or g not in minor] for g in relations), *frames],
            [*minor, *([claim] for claim in single), *records(loop), *summaries(loop)],
            expectations(loop),
        )
    )
    return basic, from_code, from_goal
