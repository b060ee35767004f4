"""Split a lemma, a goal state or a query into the words and token patterns that search uses."""

import functools
import re
from collections.abc import Iterable, Sequence

import numpy as np

from leanevolve.library.ragged import Hashes, Ints, Mask, Texts, mixed
from leanevolve.syntax.lexer import NAME

# Unlike source, printed terms mark inaccessible names with `✝`. A run of operator characters is one
# token, and comments and strings are not skipped, since queries and docstrings are often prose.
_TOKEN = re.compile(rf"\.?{NAME}(?:✝[¹²³⁰⁴-⁹]*(?:\.{NAME})?)?|\d+|[-+*/<>=&|^~:%]+|\S")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
# An unbound name of this form is a variable too, as in the query `xs ++ ys`.
_VARIABLE = re.compile(r"(_|[a-zα-ω]s?|.*✝)[\d₀-₉⁰-⁹¹²³']*")
_DECLARATION = re.compile(r"\s*(?:\w+\s+)?(?:(?:theorem|lemma)\s+\S+|example\b)(.*?)", re.DOTALL)
_SPELLINGS = {
    "<=": "≤", ">=": "≥", "->": "→", "<->": "↔", "=>": "↦", "λ": "fun", "ℕ": "Nat", "ℤ": "Int",
    "ℚ": "Rat", "ℝ": "Real", "ℂ": "Complex",
}  # fmt: skip
_OPENING, _CLOSING = frozenset("([{⟨⦃"), frozenset(")]}⟩⦄")
_BINDERS = frozenset(("∀", "∃", "fun"))
_PUNCTUATION = frozenset("(){}⦃⦄,:⊢_.")

# How the names of lemmas spell symbols and English words.
_NAMING = """
add + addition plus sum; sub - subtraction minus difference; mul * multiplication times product;
div / division quotient; mod % modulo remainder; pow ^ power exponent; dvd ∣ divides divisible;
neg - negation negative; le ≤ ≥; lt < > less smaller greater; eq = equal equals equality; ne ≠;
beq ==; iff ↔; not ¬; and ∧ && &&& conjunction; or ∨ || ||| disjunction; xor ^^^; exists ∃;
append ++ concatenation concatenating; cons ::; mem ∈ ∉ member membership element; nil empty;
subset ⊆; union ∪; inter ∩ intersection; empty ∅; comp ∘ composition; zero 0; one 1; two 2;
succ successor; pred predecessor; nat natural; int integer; rat rational; pos positive;
inj injective; abs absolute; min minimum; max maximum; perm permutation; self itself;
left <<<; right >>>; shift <<< >>>; sum ∑; prod ∏ product; inv ⁻ inverse; sq square; smul •
"""
NAME_WORDS: dict[str, list[str]] = {}
for _word, *_spellings in map(str.split, _NAMING.split(";")):
    for _spelling in _spellings:
        NAME_WORDS.setdefault(_spelling, []).append(_word)


@functools.lru_cache(maxsize=2**16)
def _split(token: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(token)) or (token,)


@functools.lru_cache(maxsize=2**16)
def _tokens(chunk: str) -> list[str]:
    """Of text with no space in it."""
    return [_SPELLINGS.get(token, token) for token in _TOKEN.findall(chunk)]


def words(text: str) -> list[str]:
    """Names split on dots, underscores and case; symbols are kept."""
    return [word for chunk in text.split() for token in _tokens(chunk) for word in _split(token)]


def symbols(tokens: Iterable[str]) -> set[str]:
    return set(tokens) - _PUNCTUATION


def as_statement(query: str) -> str:
    """A goal state, a declaration, binders with a type, or a proposition, for `Statements`."""
    if declaration := _DECLARATION.fullmatch(query):
        query = re.split(r":=\s*(?:by\b|sorry\b|$)", declaration[1])[0]
    hypotheses, turnstile, goal = query.partition("⊢")
    return hypotheses.replace("\n", " , ") + " ⊢ " + goal if turnstile else query


def _parts(token: str) -> list[str]:
    return [part for part in token.split(".") if part]


def _runs(tokens: Texts, length: int) -> Hashes:
    owners, hashes = tokens.hashed()
    count = max(len(owners) - length + 1, 0)
    whole = owners[:count] == owners[length - 1 :]
    runs = mixed(*(hashes[at : at + count] for at in range(length)))
    return Hashes(owners[:count][whole], runs[whole])


def symbols_of(tokens: Texts) -> Texts:
    return tokens.where(~tokens.among(*_PUNCTUATION))


def shapes_of(tokens: Texts) -> Hashes:
    """Neighbouring symbols, and runs of three tokens: a stand-in for the subterms."""
    pairs, triples = _runs(symbols_of(tokens), 2), _runs(tokens, 3)
    return Hashes(*map(np.concatenate, zip(pairs, triples, strict=True)))


def name_words(symbol: str) -> list[str]:
    """The words by which a conventional name could refer to a symbol."""
    return [*words(symbol), *NAME_WORDS.get(symbol, ())]


class Statements:
    """The tokens of many statements, with each variable written `_`, and `x.f` as `_ f`."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._count = len(texts)
        self._raw = raw = Texts.of([text.split() for text in texts]).split(_tokens)
        self._places = places = np.arange(len(raw.ids))
        self._starts = raw.owners.searchsorted(np.arange(len(texts) + 1))
        depth = np.cumsum(raw.each(lambda t: (t in _OPENING) - (t in _CLOSING), np.int8))
        self._outermost = depth == np.append(0, depth)[self._starts[raw.owners]]
        start, ends = self._conclusion_starts(), self._starts[1:]
        concluded = places >= start[raw.owners]
        side = self._first(concluded & self._outer("="), ends)
        side = self._first(concluded & self._outer("↔"), side)
        heads = Texts.of([[token.partition(".")[0] for token in raw.vocabulary]])
        variables = raw.owners.astype(np.int64) << 32 | heads.ids[raw.ids]
        is_variable = self._is_variable(variables)
        spellings = [
            parts
            for token in raw.vocabulary
            for parts in (_parts(token), ["_", *token.split(".")[1:]])
        ]
        origins, self.tokens = raw.replaced(2 * raw.ids + is_variable, spellings)
        self.context = self.tokens.where(~concluded[origins])
        self.conclusion = self.tokens.where(concluded[origins])
        # The left side of an equation or equivalence, else the whole conclusion.
        self.pattern = self.tokens.where((concluded & (places < side[raw.owners]))[origins])
        # Each variable of the conclusion is known by where it first occurs.
        (named,) = np.nonzero(is_variable & concluded)
        _, first, same = np.unique(variables[named], return_index=True, return_inverse=True)
        numbers = np.zeros(len(places), np.int32)
        numbers[named] = (named - start[raw.owners[named]])[first[same]]
        self._numbers = numbers[origins][concluded[origins]]

    def _outer(self, *wanted: str) -> Mask:
        return np.asarray(self._raw.among(*wanted) & self._outermost)

    def _first(self, where: Mask, otherwise: Ints) -> Ints:
        """For each statement, the first place that is marked."""
        found, (marked,) = otherwise.copy(), np.nonzero(where)
        owners, first = np.unique(self._raw.owners[marked], return_index=True)
        found[owners] = marked[first]
        return found

    def _conclusion_starts(self) -> Ints:
        raw, starts, ends = self._raw, self._starts[:-1], self._starts[1:]
        is_bare = np.append(raw.among("∀", "∃"), False)[starts]
        colons = self._outer(":") & ~is_bare[raw.owners]
        start = self._first(raw.among("⊢"), self._first(colons, starts - 1)) + 1
        # Leading quantifiers and premises belong to the context.
        later = self._places >= start[raw.owners]
        stop = self._first(later & self._outer("∃", "↔"), ends)
        (cuts,) = np.nonzero(later & self._outer(",", "→") & (self._places < stop[raw.owners]))
        np.maximum.at(start, raw.owners[cuts], cuts + 1)
        return start

    def _is_variable(self, variables: Ints) -> Mask:
        """A run of names is bound if a binder stands before it, or a colon after it."""
        raw = self._raw
        is_binder = raw.among(*_BINDERS)
        is_name = raw.each(lambda token: token[0].isalpha()) & ~is_binder
        found: Mask = raw.each(lambda token: bool(_VARIABLE.fullmatch(token.partition(".")[0])))
        (breaks,), (names,) = np.nonzero(~is_name), np.nonzero(is_name & ~found)
        around = np.concatenate([[-1], breaks, [-1]])
        owners = np.append(raw.owners, np.int32(-1))
        at = breaks.searchsorted(names)
        bound = np.zeros(len(names), bool)
        for place, marks in ((around[at], is_binder), (around[at + 1], raw.among(":"))):
            bound |= np.append(marks, False)[place] & (owners[place] == owners[names])
        found[names] = np.isin(variables[names], variables[names[bound]])
        return found

    @property
    def premises(self) -> Texts:
        """The context without the binders' punctuation, which a goal state writes differently."""
        return self.context.where(~self.context.among(*_PUNCTUATION - {"_"}))

    @property
    def forms(self) -> Hashes:
        """One hash for each conclusion, equal for those that differ only in variables' names."""
        owners, hashes = self.conclusion.hashed()
        within = np.arange(len(owners)) - owners.searchsorted(np.arange(self._count))[owners]
        totals = np.zeros(self._count, np.uint32)
        np.add.at(totals, owners, mixed(hashes, self._numbers, within, hashes))
        return Hashes(np.arange(self._count), totals)
