"""Finding the variable that counts a loop's turns, its limits, and the collection that it reads."""

import itertools

from leanevolve.prover.invariants.loop_description import Loop, size_of
from leanevolve.prover.printed_term import INDEXING, PrintedTerm


def find_counter(loop: Loop) -> None:
    """Take a variable that every turn raises by 1, or else one that every turn lowers by 1."""
    for sign, (variable, first) in itertools.product("+-", loop.state):
        x = variable.text
        steps = {turn.updates.get(x, variable).text for turn in loop.turns}
        if variable.type == "Nat" and steps == {f"{x} {sign} 1"}:
            loop.counter, loop.rising = x, sign == "+"
            loop.start = PrintedTerm((first,)).argument
            if loop.rising:
                _find_limits(loop)
            else:
                loop.limits = [first]
            return


def _find_limits(loop: Loop) -> None:
    terms = (term for turn in loop.turns for term in (*turn.conditions, *turn.updates.values()))
    for part in (part for term in terms for part in term.walk() if len(part.children) > 1):
        left, right = part.children[:2]
        if part.head in INDEXING and right.text == loop.counter and loop.is_fixed(left):
            loop.limits.append(size_of(left.text, left.type) or "")
            if not loop.whole:
                loop.whole = left.argument + ".toList" * left.type.startswith("Array")
                loop.element_type = part.type
        for low, high in ((left, right), (right, left)):
            is_bound = part.type == "Prop" and low.text == loop.counter
            if is_bound and loop.is_fixed(high) and high.variables:
                loop.limits.append(high.text)
    loop.limits = list(dict.fromkeys(filter(None, loop.limits)))
