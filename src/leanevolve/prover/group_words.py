"""Equations in a group, by a search among reduced words for a short chain of rewrites."""

import heapq
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from leanevolve.prover.printed_term import PrintedTerm, enclosed

# Each letter is an element's text, with the exponent 1 or -1.
type Word = tuple[tuple[str, int], ...]
_MOST_VISITS = 40
_MOST_STEPS = 5
_HIGHEST_POWER = 8


def product(*words: Word) -> Word:
    letters: list[tuple[str, int]] = []
    for letter, sign in itertools.chain(*words):
        if letters[-1:] == [(letter, -sign)]:
            letters.pop()
        else:
            letters.append((letter, sign))
    return tuple(letters)


def inverse(word: Word) -> Word:
    return tuple((letter, -sign) for letter, sign in reversed(word))


def word_of(term: PrintedTerm, bound: Mapping[str, PrintedTerm] = {}) -> Word:
    match term.operator, term.operands:
        case "*", [left, right]:
            return product(word_of(left, bound), word_of(right, bound))
        case "⁻¹", [inner]:
            return inverse(word_of(inner, bound))
        case "^", [base, power] if power.numeral and power.numeral <= _HIGHEST_POWER:
            return product(*[word_of(base, bound)] * int(power.numeral))
    if term.text in bound:
        return word_of(bound[term.text])
    return () if term.numeral == 1 else ((_instance(term, bound).text, 1),)


def _instance(term: PrintedTerm, bound: Mapping[str, PrintedTerm]) -> PrintedTerm:
    return bound.get(term.text) or term.replace({name: t.text for name, t in bound.items()})


@dataclass(frozen=True)
class Relation:
    proof: str
    sides: tuple[PrintedTerm, ...]
    words: tuple[Word, ...]

    @classmethod
    def of(cls, proof: str, equation: PrintedTerm, bound: Mapping[str, PrintedTerm]) -> Relation:
        sides = tuple(_instance(side, bound) for side in equation.operands)
        return cls(proof, sides, tuple(word_of(side, bound) for side in equation.operands))


@dataclass(frozen=True)
class Rewrite:
    """From `before * old * after` to `before * new * after`, by a proof about the middle."""

    before: Word
    old: PrintedTerm
    new: PrintedTerm
    after: Word
    proof: str

    def text(self, middle: PrintedTerm) -> str:
        before, after = (
            [enclosed(letter) + "⁻¹" * (sign < 0) for letter, sign in word]
            for word in (self.before, self.after)
        )
        return " * ".join([*before, middle.within(71 if before else 70), *after])


def _rewrites(word: Word, relations: Sequence[Relation]) -> Iterator[tuple[Word, Rewrite]]:
    for relation, side in itertools.product(relations, (0, 1)):
        old, new = relation.words[side], relation.words[1 - side]
        starts = dict.fromkeys(inverse(w[:n]) for w in (old, new) for n in range(len(w) + 1))
        for place, start in itertools.product(range(len(word) + 1), starts):
            before = product(word[:place], start)
            after = product(inverse(old), inverse(before), word)
            sides = relation.sides[side], relation.sides[1 - side]
            yield product(before, new, after), Rewrite(before, *sides, after, relation.proof)


def _distance(word: Word, end: Word) -> int:
    """The length of their quotient, up to conjugation."""
    gap = product(word, inverse(end))
    while len(gap) > 1 and gap[:1] == inverse(gap[-1:]):
        gap = gap[1:-1]
    return len(gap)


def chain(start: Word, end: Word, relations: Sequence[Relation]) -> list[Rewrite] | None:
    paths: dict[Word, list[Rewrite]] = {start: []}
    queue = [(0, 0, start)]
    for _ in range(_MOST_VISITS):
        if end in paths or not queue:
            break
        *_, word = heapq.heappop(queue)
        path = paths[word]
        found = _rewrites(word, relations) if len(path) < _MOST_STEPS else ()
        for reached, step in sorted(found, key=lambda way: len(way[1].before + way[1].after)):
            if reached not in paths:
                paths[reached] = [*path, step]
                heapq.heappush(queue, (_distance(reached, end) + len(path), len(reached), reached))
    return paths.get(end)
