"""Split a lemma, a goal state or a query into the words and token patterns that search uses."""

import functools
import itertools
import re
from dataclasses import dataclass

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


def words(text: str) -> list[str]:
    """Names split on dots, underscores and case; symbols are kept."""
    return [word for token in _tokens(text) for word in _split(token)]


def _tokens(text: str) -> list[str]:
    return [_SPELLINGS.get(token, token) for token in _TOKEN.findall(text)]


def _outermost(tokens: list[str], wanted: tuple[str, ...]) -> list[int]:
    """The positions of the wanted tokens that are outside all brackets."""
    depth, found = 0, []
    for at, token in enumerate(tokens):
        depth += (token in _OPENING) - (token in _CLOSING)
        if depth == 0 and token in wanted:
            found.append(at)
    return found


def _bound(tokens: list[str]) -> set[str]:
    bound: set[str] = set()
    run: list[str] = []
    binding = False
    for token in tokens:
        if token in _BINDERS:
            run, binding = [], True
        elif token[0].isalpha():
            run.append(token)
        else:
            if token == ":" or binding:
                bound.update(run)
            run, binding = [], False
    return bound


@dataclass(frozen=True)
class Statement:
    """Tokens with each variable written `_`, and `x.f` as `_ f`."""

    context: list[str]
    conclusion: list[str]
    # The left side of an equation or equivalence, else the whole conclusion.
    pattern: list[str]
    # The conclusion with numbered variables: equal for conclusions that differ only in names.
    form: str

    @functools.cached_property
    def symbols(self) -> set[str]:
        return symbols(self.context) | symbols(self.conclusion)

    @property
    def name_words(self) -> set[str]:
        """The words that a conventional name for this statement could have."""
        return {w for s in self.symbols for w in (*words(s), *NAME_WORDS.get(s, ()))}

    @property
    def premises(self) -> list[str]:
        """The context without the binders' punctuation, which a goal state writes differently."""
        return [token for token in self.context if token not in _PUNCTUATION or token == "_"]


def symbols(tokens: list[str]) -> set[str]:
    return set(tokens) - _PUNCTUATION


def shapes(tokens: list[str]) -> set[str]:
    """Neighbouring symbols, and runs of three tokens: a stand-in for the subterms."""
    solid = [token for token in tokens if token not in _PUNCTUATION]
    triples = zip(tokens, tokens[1:], tokens[2:], strict=False)
    return {*map(" ".join, itertools.pairwise(solid)), *map(" ".join, triples)}


def parse(text: str) -> Statement:
    """Read a goal state, a declaration, binders with a type, or a bare proposition."""
    if declaration := _DECLARATION.fullmatch(text):
        text = re.split(r":=\s*(?:by\b|sorry\b|$)", declaration[1])[0]
    hypotheses, turnstile, goal = text.partition("⊢")
    tokens = _tokens(hypotheses.replace("\n", " , ") + " : " + goal if turnstile else text)
    bound = _bound(tokens)
    if turnstile:
        start = len(tokens) - len(_tokens(goal))
    else:
        colons = [] if tokens[:1] in (["∀"], ["∃"]) else _outermost(tokens, (":",))
        start = colons[0] + 1 if colons else 0
    # Leading quantifiers and premises belong to the context.
    for at in _outermost(tokens, ("∀", "∃", ",", "→", "↔")):
        if at >= start and tokens[at] in "∃↔":
            break
        if at >= start and tokens[at] != "∀":
            start = at + 1
    numbers: dict[str, int] = {}
    context: list[str] = []
    conclusion: list[str] = []
    form = []
    for at, token in enumerate(tokens):
        first, *fields = token.split(".")
        variable = first in bound or _VARIABLE.fullmatch(first)
        parts = ["_", *fields] if variable else [part for part in (first, *fields) if part]
        (context if at < start else conclusion).extend(parts)
        if at >= start:
            form += [f"_{numbers.setdefault(first, len(numbers))}", *fields] if variable else parts
    sides = _outermost(conclusion, ("↔",)) or _outermost(conclusion, ("=",))
    return Statement(
        context, conclusion, conclusion[: sides[0]] if sides else conclusion, " ".join(form)
    )
