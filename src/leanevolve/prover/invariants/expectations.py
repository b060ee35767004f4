"""Guess loop invariants from the postcondition: what it says of the work done so far."""

import itertools
from collections.abc import Iterator

from leanevolve.prover.invariants.loop_description import JOINS, NUMBERS, Loop
from leanevolve.prover.printed_term import INDEXING, PrintedTerm, enclosed, words

_MAX_QUANTIFIERS = 3


def _claims(post: PrintedTerm) -> Iterator[PrintedTerm]:
    """The conjuncts, also of an implication's conclusion, so that each can be dropped alone."""
    for part in post.conjuncts():
        if part.head != "→" or len(part.children) != 2:
            yield part
            continue
        premise, conclusion = part.children[0].as_operand(26), part.children[1]
        for claim in _claims(conclusion):
            yield PrintedTerm((premise, " → ", claim.as_operand(25)), "→", "Prop")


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
        for prefix in (loop.seen, *[f"{loop.seen}.toArray"] * (array != loop.whole)):
            yield {**counted, array: prefix, loop.whole: loop.seen}


def _passed(loop: Loop, place: str) -> str:
    return f"{place} < {loop.counter}" if loop.rising else f"{loop.counter} ≤ {place}"


def _guarded(loop: Loop, claim: PrintedTerm, done: dict[str, str]) -> Iterator[str]:
    """The claim about a given position or element, on condition that the loop has met it."""
    text = claim.replace(done).within(25)
    places = {p.children[1].text for p in claim.walk() if p.head in INDEXING and p.children}
    for name in sorted(claim.variables & loop.context):
        if name in places and loop.counter:
            yield f"{_passed(loop, name)} → {text}"
        elif name in loop.members and loop.whole:
            yield f"{name} ∈ {loop.seen} → {text}"


def _restricted(loop: Loop, claim: PrintedTerm, done: dict[str, str]) -> Iterator[str]:
    """The claim with one quantifier restricted to the positions that the counter has passed."""
    quantified = (part for part in claim.walk() if part.head in ("∀", "Exists") and part.children)
    pairs = ((q, x) for q in quantified for x in q.children[:-1] if not x.head and x.type == "Nat")
    for quantifier, bound in itertools.islice(pairs if loop.counter else (), _MAX_QUANTIFIERS):
        body = quantifier.children[-1]
        places = [p.children[1] for p in body.walk() if p.head in INDEXING and p.children]
        written = (p for p in places if p.variables & {bound.text} and p.operator == "+")
        for place in (*itertools.islice(written, 1), bound):
            passed = _passed(loop, place.text)
            join = "→" if quantifier.head == "∀" else "∧"
            narrowed = f"{passed} {join} {body.replace(done).within(25 if join == '→' else 35)}"
            yield claim.replace({body.text: narrowed, **done}).text


def _unreturned(loop: Loop, claim: PrintedTerm, state: str) -> dict[str, str]:
    """The value of a loop that has met no `return`, which `do` records in the first component."""
    for part in (part for part in claim.walk() if part.head == "Id.run" and part.children):
        choice = part.children[0]
        if choice.head == "match" and choice.children[0].text == f"{loop.result}.fst":
            last = choice.children[-1]
            value = last.children[-1] if last.head == "Pure.pure" else last
            return {part.text: value.replace({loop.result: state}).text}
    return {}


def _values(loop: Loop, post: PrintedTerm) -> list[str]:
    """What the result would be if the loop ended now."""
    kinds = {part.type for part in post.walk() if part.text == loop.result}
    alike = [variable.text for variable, _ in loop.state if variable.type in kinds]
    values = [value for value in alike if value != loop.counter]
    names = words(" ".join(variable.text for variable, _ in loop.state))
    endings = [r for r in loop.results if loop.is_fixed(r, *names) and r.text != loop.counter]
    # A result that mentions no state is still useful if the loop runs to the end of its input.
    values += [r.text for r in endings if not loop.is_fixed(r) or (loop.counter and not values)]
    if len(alike) == 2 and not loop.counter and kinds <= {*NUMBERS}:
        values.append(" + ".join(alike))
    return list(dict.fromkeys(values))


def _partial_values(loop: Loop, part: PrintedTerm, variable: str) -> Iterator[list[str]]:
    """Guess that a variable is the value of a term for the input so far."""
    partials = {part.replace(way).text: None for way in _so_far(loop, part)}
    partials.pop(part.text, None)
    shape = "{0} = {1}" if loop.rising else "{0} + {1} = {2}"
    yield [shape.format(variable, partial, part.text) for partial in partials]
    ahead = part.replace(dict.fromkeys(loop.limits, f"{loop.counter} + 1")).text
    has_pair = sum(v.type == part.type and v.text != loop.counter for v, _ in loop.state) > 1
    yield [f"{variable} = {ahead}"] * (ahead != part.text and has_pair)


def _conserved(loop: Loop, part: PrintedTerm) -> list[str]:
    """Guess that a term keeps its value when the state takes the place of the first values."""
    now = {first: variable.text for variable, first in loop.state if words(first) & loop.context}
    if (rest := part.replace(now).text) == part.text:
        return []
    joins = JOINS.get(part.type.partition(" ")[0], ())
    kept = (v.text for v, _ in loop.state if v.type == part.type and v.text not in now.values())
    joined = (join.format(a=x, t=enclosed(rest)) for x in kept for join in joins)
    return [f"{whole} = {part.text}" for whole in (*[rest] * bool(part.children), *joined)]


def expectations(loop: Loop) -> Iterator[list[str]]:
    """Of each group, the first that passes the tests is enough."""
    post = loop.post.unchecked()
    for claim, value in itertools.product(_claims(post), _values(loop, post)):
        is_pending = any(p.head in loop.others and loop.result in p.variables for p in claim.walk())
        if loop.result in claim.variables and not is_pending:
            done = {loop.result: value, **_unreturned(loop, claim, value)}
            cut = [claim.replace({**way, **done}).text for way in _so_far(loop, claim)]
            restricted = list(_restricted(loop, claim, done))
            # Of a pair of positions, an outer loop has passed only one.
            ways = [*restricted, *cut] if loop.is_nested else [*cut, *restricted]
            yield [*ways, claim.replace(done).text, *_guarded(loop, claim, done)]
    for part in (part for part in post.walk() if part.variables and loop.is_fixed(part)):
        for variable, _ in loop.state:
            if part.children and variable.type == part.type and variable.text != loop.counter:
                yield from _partial_values(loop, part, variable.text)
    for equation in (part for part in post.walk() if part.head == "Eq"):
        if loop.result in equation.variables and not loop.whole:
            yield from (_conserved(loop, s) for s in equation.operands if loop.is_fixed(s))
