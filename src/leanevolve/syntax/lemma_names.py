"""A name for a lemma, made from its statement as Mathlib does: `length_reverse`, `le_of_lt`."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from leanevolve.syntax.lexer import NAME
from leanevolve.syntax.names import last_part

_TOKEN = re.compile(rf"\.?{NAME}|\[\]|\d+|[-+*/<>=&|^~:%]+|\S")
_SPELLINGS = """
    + add; - sub; * mul; / div; % mod; ^ pow; ∣ dvd; • smul; ⁻ inv; ∑ sum; ∏ prod; ∘ comp;
    = eq; ≠ ne; ≤ le; < lt; ≥ ge; > gt; == beq; ↔ iff; ¬ not; ∧ and; ∨ or; ∃ exists;
    && and; || or; &&& and; ||| or; ^^^ xor; ~~~ not; <<< shiftLeft; >>> shiftRight;
    ++ append; :: cons; [] nil; ∈ mem; ∉ notMem; ⊆ subset; ∪ union; ∩ inter; ∅ empty;
    >>= bind; 0 zero; 1 one; 2 two"""
_SYMBOLS = dict(map(str.split, _SPELLINGS.split(";")))
_OPENING, _CLOSING = "([{⟨⦃", ")]}⟩⦄"
# A longer name is no easier to recognise.
_MOST_WORDS, _MOST_HYPOTHESIS_WORDS = 5, 2


def _with_depths(tokens: Iterable[str]) -> Iterator[tuple[str, int]]:
    depth = 0
    for token in tokens:
        depth -= token in _CLOSING
        yield token, depth
        depth += token in _OPENING


def _split(tokens: Sequence[str], marks: Collection[str]) -> list[list[str]]:
    """At each of the marks that no bracket encloses."""
    parts: list[list[str]] = [[]]
    for token, depth in _with_depths(tokens):
        if token in marks and not depth:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _untyped(tokens: Iterable[str]) -> Iterator[str]:
    """Without the types of binders and ascriptions."""
    skipping: int | None = None
    for token, depth in _with_depths(tokens):
        if skipping is not None and (depth < skipping or (depth == skipping and token == ",")):
            skipping = None
        if skipping is None and token == ":":
            skipping = depth
        if skipping is None:
            yield token


def _words(tokens: Sequence[str], constants: Collection[str]) -> list[str]:
    found = []
    for token in tokens:
        parts = token.split(".")
        # `l.reverse.length` is about `length` first. In `List.length`, `List` is a namespace.
        named = parts[-1:] if token[0].isupper() else reversed(parts)
        found += [_SYMBOLS[token]] if token in _SYMBOLS else [p for p in named if p in constants]
    return [word[0].lower() + word[1:] for word in found]


def _conclusion(tokens: Sequence[str], constants: Collection[str]) -> list[str]:
    for relation in "↔=":
        if len(sides := _split(tokens, relation)) == 2:
            left, right = (_words(side, constants) for side in sides)
            if left == right and len(left) == 1:
                return [*left, "comm"]
            # The left side names an equation, unless it says too little.
            if relation == "=" and len(left) > 1:
                return left
    return _words(tokens, constants)


def lemma_name(statement: str, constants: Iterable[str]) -> str:
    """`constants` are those of the statement. Any other name in it is taken for a variable."""
    known = set(map(last_part, constants))
    parts = _split(list(_untyped(_TOKEN.findall(statement))), "→")
    *hypotheses, conclusion = (
        list(itertools.chain(*_split(part, ",")[1:])) if part[:1] == ["∀"] else part
        for part in parts
    )
    words = _conclusion(conclusion, known)[:_MOST_WORDS] or ["aux"]
    condition = _words(hypotheses[0], known)[:_MOST_HYPOTHESIS_WORDS] if hypotheses else []
    return "_".join([*words, *(["of", *condition] if condition else [])])
