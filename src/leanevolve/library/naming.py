"""Search by keywords, and by a name that may be misspelt."""

import numpy as np
from rapidfuzz import fuzz

from leanevolve.library.ragged import Floats, Ints, Mask, distinct
from leanevolve.library.ranking import best, in_field, matches, rarity
from leanevolve.library.segment import Corpus
from leanevolve.library.terms import FIELD_SHIFT, Field, coded, codes, trigrams
from leanevolve.library.text import NAME_WORDS, symbols, words

SHORTLIST = 200
# Names that share less than this are not offered as near.
NEAR = 0.5
_FILLERS = frozenset(words("a an are by for in is it its number numbers of on over the to with"))


def by_words(corpus: Corpus, text: str, k: int) -> tuple[Ints, Floats]:
    """Theorems whose names, statements or docstrings hold the words. The name counts most."""
    total = len(corpus.visible)
    found, named = np.zeros(total), np.zeros(total)
    asked = 0.0
    for word in sorted(symbols(words(text)) - _FILLERS):
        forms = {word, word.removesuffix("s")}
        forms |= {short for form in forms for short in NAME_WORDS.get(form, ())}
        # Names abbreviate: "commutative" is `comm`.
        prefixes = {word[:end] for end in range(4, min(len(word), 16))}
        terms = np.append(codes(Field.WORD, forms), codes(Field.NAME_WORD, forms | prefixes))
        places, entries, _ = corpus.postings(terms)
        in_name = entries[terms[places] >> FIELD_SHIFT == Field.NAME_WORD]
        credit = np.zeros(total)
        credit[entries] = 0.6
        credit[in_name] = 1
        weight = float(rarity(corpus, np.sum(credit, keepdims=True))[0]) if len(entries) else 0
        found += weight * credit
        named[in_name] += 1
        asked += weight
    share_of_name = np.minimum(named / np.maximum(corpus.sizes[:, Field.NAME_WORD], 1), 1)
    scores = found / max(asked, 1e-9) * (0.6 + 0.3 * share_of_name)
    chosen = best(scores, max(k, SHORTLIST))
    rows, held = corpus.terms_of(chosen)
    is_name = held >> FIELD_SHIFT == Field.NAME
    uses = np.bincount(rows[is_name], corpus.frequency(in_field(held[is_name], Field.USES)))
    scores = scores[chosen] * (1 + 0.1 * np.log1p(uses) / (2 + np.log1p(uses)))
    top = best(scores, k)
    return chosen[top], scores[top]


def _closeness(asked: str, name: str) -> float:
    depth = asked.count(".") + 1
    last, asked_last = name.rpartition(".")[2], asked.rpartition(".")[2]
    whole = fuzz.ratio(asked, name)
    other_readings = (
        # Under an open namespace; in the wrong namespace; with case or the order of words wrong.
        0.97 * fuzz.ratio(asked, ".".join(name.split(".")[-depth:])),
        0.85 * fuzz.ratio(asked_last, last),
        0.97 * fuzz.ratio(*(" ".join(sorted(words(n))) for n in (asked, name))),
    )
    return (0.85 * max(whole, *other_readings) + 0.15 * whole) / 100


def by_name(corpus: Corpus, name: str, k: int, among: Mask) -> tuple[Ints, Floats]:
    terms = distinct(coded(Field.TRIGRAM, trigrams([name]).values))
    frequency = corpus.frequency(terms)
    places, entries = matches(corpus, terms, frequency)
    shared = np.bincount(entries, rarity(corpus, frequency)[places], len(among))
    _, exact, _ = corpus.postings(codes(Field.NAME, [name]))
    overlap = shared * among / (len(terms) + corpus.sizes[:, Field.TRIGRAM])
    chosen = np.union1d(best(overlap, max(k, SHORTLIST)), exact[among[exact]])
    scores = np.array([_closeness(name, corpus.entry(number).name) for number in chosen])
    top = best(scores * (scores >= NEAR), k)
    return chosen[top], scores[top]
