"""Rank lemmas for a goal or statement: gather candidates, compute features, and score those.

The scorer is a small network in `ranker.json`, which `benchmarks/retrieval.py --train` fits. It
sees only counts and ratios, never a name, so it works in any environment.
"""

import functools
import json
import re
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from leanevolve.library.entry import Entry
from leanevolve.library.ragged import Floats, Hashes, Ints, Mask, Texts, distinct, text_hashes
from leanevolve.library.segment import Corpus
from leanevolve.library.terms import FIELD_SHIFT, PATTERN_FIELDS, Field, coded, codes, short_name
from leanevolve.library.text import Statements, as_statement, name_words, shapes_of, symbols_of
from leanevolve.syntax.lexer import NAME

RANKER = Path(__file__).with_name("ranker.json")
# A query reads the entries of its rarest terms, up to this many in all.
POSTINGS = 80_000
SHORTLIST = 120
NEIGHBOURS = 100
# Added for a lemma whose conclusion is the query's own.
SAME_CONCLUSION = 2.0
# Added, per factor of e below `FEW`, for a lemma about something in the goal that few lemmas are
# about. The network favours lemmas that proofs already use, and a user's new ones have no uses.
SPECIAL_SUBJECT = 1.0
FEW = 64
LIBRARIES = ("Init", "Std", "Lean", "Batteries", "Mathlib")
# Added to the network's score, this gives the logarithm of the odds that a proof uses the lemma.
PRIOR_LOGIT = -5.0
# A lemma is left out if the odds that a proof uses it are below this, unless it is near the best.
LEAST_LOGIT = -4.5
CLOSE = 0.7

_MEANING = [Field.NAME_WORD, Field.SYMBOL, Field.CONSTANT, Field.PATTERN_SYMBOL]
_CODE_BITS = 2**FIELD_SHIFT - 1


def best(scores: Floats, count: int) -> Ints:
    """The indices of the highest positive scores, best first."""
    (places,) = np.nonzero(scores > 0)
    if len(places) > count:
        places = places[np.argpartition(-scores[places], count)[:count]]
    return places[np.lexsort((places, -scores[places]))]


def rarity(corpus: Corpus, frequency: Floats) -> Floats:
    return np.log1p(int(np.count_nonzero(corpus.visible)) / (1 + frequency))


def in_field(terms: Ints, field: Field) -> Ints:
    """The same texts as terms of another field."""
    return np.asarray(terms & _CODE_BITS | field << FIELD_SHIFT)


def matches(corpus: Corpus, terms: Ints, frequency: Floats) -> tuple[Ints, Ints]:
    """Occurrences of the rarest terms: each term's place in `terms`, and the entry."""
    order = np.argsort(frequency, kind="stable")
    before = np.cumsum(frequency[order]) - frequency[order]
    read = order[before < POSTINGS]
    places, entries, _ = corpus.postings(terms[read])
    return read[places], entries


def _views(goal: Statements, constants: list[str]) -> list[tuple[Field, Ints]]:
    """Each pairs a part of the query with the field of a lemma that it is compared with."""
    mentioned, given = symbols_of(goal.tokens), Texts.of([constants])
    concluded, around = shapes_of(goal.conclusion), shapes_of(goal.context)
    parts: list[tuple[Field, list[Texts | Hashes]]] = [
        (Field.FORM, [goal.forms]),
        (Field.NAME_WORD, [mentioned.split(name_words)]),
        (Field.SYMBOL, [mentioned]),
        (Field.SYMBOL, [symbols_of(goal.conclusion)]),
        (Field.SHAPE, [concluded]),
        (Field.SHAPE, [around]),
        (Field.CONTEXT_SHAPE, [shapes_of(goal.premises)]),
        (Field.CONSTANT, [given]),
        (Field.SHORT_NAME, [Texts.of([list(map(short_name, constants))])]),
        (Field.PATTERN_SYMBOL, [mentioned]),
        (Field.PATTERN_SYMBOL, [symbols_of(goal.pattern)]),
        (Field.PATTERN_SHAPE, [concluded, around]),
        (Field.PATTERN_SHAPE, [shapes_of(goal.pattern)]),
        (Field.PATTERN_CONSTANT, [given]),
        (Field.NAMESPACE, [mentioned, Texts.of([[c.partition(".")[0] for c in constants]])]),
    ]

    def hashes(items: Texts | Hashes) -> Ints:
        return (items.hashed() if isinstance(items, Texts) else items).values

    return [(f, distinct(coded(f, np.concatenate(list(map(hashes, p)))))) for f, p in parts]


def _definitions(corpus: Corpus, names: Collection[str]) -> list[Entry]:
    _, found, _ = corpus.postings(codes(Field.NAME, names))
    return [e for e in map(corpus.entry, found[~corpus.is_theorem[found]]) if e.name in names]


def _namesakes(corpus: Corpus, text: str, constants: list[str]) -> Mask:
    """Lemmas about something else that is named like a user's definition, as `List.insert` is like
    their `insert`. A library's namesakes, such as `Array.map` and `List.map`, share a theory."""
    known = _definitions(corpus, set(constants or re.findall(rf"(?<![\w.]){NAME}", text)))
    names = set(constants or (entry.name for entry in known))
    libraries = {entry.name for entry in known if entry.module.partition(".")[0] in LIBRARIES}
    # Instances are not indexed either, and the text does not spell them.
    own = sorted(name for name in names - libraries if short_name(name) in text)
    counts = corpus.frequency(coded(Field.CONSTANT, text_hashes(own)))
    short = {short_name(name) for name, count in zip(own, counts, strict=True) if count < FEW}
    found = np.zeros(len(corpus.visible), bool)
    found[corpus.postings(codes(Field.SHORT_NAME, short))[1]] = True
    meant = [name for name in names if short_name(name) in short]
    found[corpus.postings(codes(Field.CONSTANT, meant))[1]] = False
    return found


def resemblance(corpus: Corpus, text: str, constants: Iterable[str] = ()) -> Floats:
    """How much each entry has in common with the query. `candidates` shortlists by this."""
    views = _views(Statements([as_statement(text)]), list(constants))
    terms = distinct(np.concatenate([view for _, view in views]))
    frequency = corpus.frequency(terms)
    places, entries = matches(corpus, terms, frequency)
    return _likeness(corpus, entries, rarity(corpus, frequency)[places])


def _likeness(corpus: Corpus, entries: Ints, weights: Floats) -> Floats:
    return np.asarray(np.bincount(entries, weights, len(corpus.visible)) / corpus.lengths)


def candidates(
    corpus: Corpus, text: str, constants: Iterable[str] = (), k: int = 0
) -> tuple[Ints, Floats, Floats]:
    """Candidate theorems, with a row of features and a bonus to the network's score for each."""
    goal, constants = Statements([as_statement(text)]), list(constants)
    views = _views(goal, constants)
    terms = distinct(np.concatenate([view for _, view in views]))
    frequency = corpus.frequency(terms)
    weights = rarity(corpus, frequency) * (frequency > 0)

    # Lemmas that are similar to the goal, and lemmas whose pattern occurs in it.
    places, entries = matches(corpus, terms, frequency)
    on_pattern = np.isin(terms >> FIELD_SHIFT, PATTERN_FIELDS)
    total = len(corpus.visible)
    likeness = _likeness(corpus, entries, weights[places])
    fit = np.bincount(entries, (weights * on_pattern)[places], total) / corpus.pattern_lengths
    wanted = ~_namesakes(corpus, text, constants)
    likeness, fit = likeness * wanted, fit * wanted
    likeness, fit = likeness / likeness.max(initial=1e-9), fit / fit.max(initial=1e-9)
    alike = best(likeness, max(k, SHORTLIST))

    # Lemmas that the proofs of similar statements use.
    neighbours = alike[:NEIGHBOURS]
    voters, used = corpus.terms_of(neighbours)
    is_use = used >> FIELD_SHIFT == Field.USES
    names, ballots = np.unique(used[is_use], return_inverse=True)
    votes = np.bincount(ballots, likeness[neighbours][voters[is_use]] ** 4, len(names))
    _, elected, _ = corpus.postings(in_field(names[best(votes, 2 * SHORTLIST)], Field.NAME))
    _, same, _ = corpus.postings(views[0][1], SHORTLIST)
    chosen = np.unique(np.concatenate([alike, best(fit, SHORTLIST), elected, same]))
    chosen = chosen[corpus.is_theorem[chosen] & wanted[chosen]]
    count = len(chosen)

    rows, held = corpus.terms_of(chosen)
    fields = held >> FIELD_SHIFT
    at = terms.searchsorted(held).clip(max=len(terms) - 1)
    shared = terms[at] == held
    shared_rows, shared_terms = rows[shared], at[shared]
    measures: list[Floats] = []
    for field, view in views:
        member = np.zeros(len(terms))
        member[terms.searchsorted(view)] = 1
        number = np.bincount(shared_rows, member[shared_terms], count)
        weight = np.bincount(shared_rows, (member * weights)[shared_terms], count)
        size = corpus.sizes[chosen, field]
        measures += [
            number / np.maximum(size, 1),
            weight / (1 + np.sum(member * weights)),
            np.log1p(weight),
            np.log1p(size - number) * bool(len(view)),
        ]
    # One rare thing in common, such as a definition of the user's, can outweigh all else.
    for field in (*_MEANING, Field.PATTERN_CONSTANT):
        rare = (weights * (terms >> FIELD_SHIFT == field))[shared_terms]
        measures.append(_highest(shared_rows, rare, count) / 4)
    # What a lemma mentions and the goal does not: the rarer it is, the less the lemma can apply.
    foreign = ~shared & np.isin(fields, _MEANING)
    strange, inverse = np.unique(held[foreign], return_inverse=True)
    strangeness = rarity(corpus, corpus.frequency(strange))[inverse]
    for field in _MEANING:
        here = fields[foreign] == field
        measures.append(np.log1p(np.bincount(rows[foreign], strangeness * here, count)))
        measures.append(_highest(rows[foreign], strangeness * here, count) / 4)

    # How often proofs use each lemma, and how similar their statements are to the goal.
    own_name = np.zeros(count, np.uint32)
    own_name[rows[fields == Field.NAME]] = held[fields == Field.NAME]
    places, users, stands_for = corpus.postings(in_field(own_name, Field.USES), 48)
    uses = np.bincount(places, stands_for, count)
    vote = np.append(votes, 0)[names.searchsorted(in_field(own_name, Field.USES))]
    vote *= np.isin(in_field(own_name, Field.USES), names)
    measures += [np.log1p(uses), np.minimum(uses, 1), np.log1p(4 * vote), vote / (1 + uses)]
    for score in (likeness, fit):
        measures += [
            score[chosen],
            _highest(places, score[users], count),
            np.bincount(places, score[users] * stands_for, count) / (1 + uses),
            np.log1p(np.bincount(places, score[users] ** 2 * stands_for, count)),
        ]
    # Lemmas are declared in groups, so a lemma's neighbours indicate its topic.
    for reach in (2, 16):
        around = (chosen[:, None] + np.arange(-reach, reach + 1)).clip(0, total - 1)
        measures.append(likeness[around].sum(axis=1) / corpus.visible[around].sum(axis=1))
    measures.append(corpus.is_plumbing[chosen].astype(float))
    # A query that gives no types, or no text, must be read more loosely.
    measures += [
        np.full(count, float(bool(len(part.ids)))) for part in (goal.context, goal.conclusion)
    ]

    is_subject = (terms >> FIELD_SHIFT == Field.PATTERN_SYMBOL)[shared_terms]
    special = np.log(FEW / frequency.clip(4, FEW))[shared_terms] * is_subject
    size = np.maximum(corpus.sizes[chosen, Field.PATTERN_SYMBOL], 1)
    covered = np.bincount(shared_rows, is_subject, count) / size
    bonus = SAME_CONCLUSION * np.isin(chosen, same)
    bonus += SPECIAL_SUBJECT * _highest(shared_rows, special, count) * covered
    return chosen, np.stack(measures, axis=1, dtype=np.float32), bonus


def _highest(groups: Ints, values: Floats, count: int) -> Floats:
    highest = np.zeros(count)
    np.maximum.at(highest, groups, values)
    return highest


@functools.cache
def _network() -> tuple[Floats, ...]:
    layers = json.loads(RANKER.read_text())
    return tuple(np.array(layers[name], np.float32) for name in ("hidden", "bias", "output"))


def log_odds(
    corpus: Corpus, text: str, constants: Iterable[str], k: int = 0
) -> tuple[Ints, Floats]:
    """Candidate theorems, and for each the logarithm of the odds that a proof uses it."""
    chosen, measures, bonus = candidates(corpus, text, constants, k)
    hidden, bias, output = _network()
    # `einsum` stays on this thread, where `@` would wake a pool and wait for busy cores.
    logits = np.einsum("ij,j", np.maximum(np.einsum("ij,jk", measures, hidden) + bias, 0), output)
    return chosen, logits + bonus + PRIOR_LOGIT


def rank(
    corpus: Corpus, text: str, k: int, constants: Iterable[str] = (), unlikely: bool = False
) -> tuple[Ints, Floats]:
    """The best theorems, and their scores between 0 and 1. `unlikely` ones can be kept."""
    chosen, logits = log_odds(corpus, text, constants, k)
    # The best lemma scores 1; a score halves as the odds of being used fall by a factor of 16.
    scores = np.exp((logits - logits.max(initial=-np.inf)) / 4)
    top = best(scores * ((logits > LEAST_LOGIT) | (scores > CLOSE) | unlikely), k)
    return chosen[top], scores[top]
