"""Printed Lean terms with their tree structure: the prover's one language for terms."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from leanevolve.core.values import Json

_WORD = re.compile(r"(?<![\w.'!?])[^\W\d][\w'!?]*")
_BRACKETED = re.compile(r"\([^()\[\]]*\)|#?\[[^()\[\]]*\]")
_CHECKED_INDEX = "GetElem.getElem"
# Lean prints these with a dot, and cannot read that back in a pattern or after `pure`.
_RESPELT = {"Id.run": ("(Id.run (", "))"), "Nat.succ": ("(", " + 1)")}
INDEXING = (_CHECKED_INDEX, "GetElem?.getElem!", "GetElem?.getElem?")
_OPERATORS = {
    **{"HAdd.hAdd": "+", "HSub.hSub": "-", "HMul.hMul": "*", "HDiv.hDiv": "/", "HMod.hMod": "%"},
    **{"HPow.hPow": "^", "Neg.neg": "neg", "Inv.inv": "⁻¹", "Dvd.dvd": "∣", "Prod.mk": ","},
    **{"Eq": "=", "Ne": "≠", "LE.le": "≤", "LT.lt": "<", "GE.ge": "≤", "GT.gt": "<"},
    **{"And": "∧", "Or": "∨", "Iff": "↔", "Not": "¬", "Exists": "∃"},
    **dict.fromkeys(("Nat.cast", "NatCast.natCast", "Int.ofNat", "Int.cast", "Rat.cast"), "↑"),
}
_PRECEDENCE = {
    **{"↔": 20, "→": 25, "∨": 30, "∧": 35, "¬": 40, "neg": 65, "^": 75},
    **dict.fromkeys("=≠≤<∣", 50),
    **dict.fromkeys("+-", 65),
    **dict.fromkeys("*/%", 70),
    **dict.fromkeys(("∀", "∃", "fun", "ite", "dite", "let"), 0),
}
# Python refuses to read a longer number.
_MOST_DIGITS = 4000


def words(text: str) -> set[str]:
    """The names in a text that could be variables."""
    return set(_WORD.findall(text))


def fresh(wanted: str, taken: set[str]) -> str:
    while wanted in taken:
        wanted += "'"
    return wanted


def _outline(text: str) -> str:
    """The text with each outermost bracketed part replaced by one letter."""
    while (shorter := _BRACKETED.sub("x", text)) != text:
        text = shorter
    return text


def enclosed(text: str) -> str:
    """The text, in parentheses if it needs them as an argument."""
    return text if re.fullmatch(r"[\w.'!?]+", _outline(text)) else f"({text})"


def argument_of(applied: str, function: str) -> str | None:
    """The argument of a type constructor: `Int`, given `List Int` and `List`."""
    return applied.removeprefix(f"{function} ") if applied.startswith(f"{function} ") else None


@dataclass(frozen=True)
class PrintedTerm:
    parts: tuple[str | PrintedTerm, ...]
    # The constant at its head, a binder such as `∀`, or nothing for a variable.
    head: str = "?"
    type: str = ""

    @classmethod
    def of(cls, found: Json) -> PrintedTerm:
        parts = tuple(part if isinstance(part, str) else cls.of(part) for part in found["parts"])
        inner = [part for part in parts if isinstance(part, PrintedTerm)]
        if len(inner) == 1 and (around := _RESPELT.get(found["head"])):
            parts = (around[0], inner[0], around[1])
        return cls(parts, found["head"], found["type"])

    @classmethod
    def number(cls, value: int, kind: str) -> PrintedTerm:
        size = cls((str(abs(value)),), "OfNat.ofNat", kind)
        return size if value >= 0 else cls(("-", size), "Neg.neg", kind)

    @classmethod
    def infix(cls, left: PrintedTerm, operator: str, right: PrintedTerm) -> PrintedTerm:
        head = next(head for head, symbol in _OPERATORS.items() if symbol == operator)
        own, leans_right = _PRECEDENCE[operator], operator in "^∧∨"
        parts = (
            left.as_operand(own + leans_right),
            f" {operator} ",
            right.as_operand(own + 1 - leans_right),
        )
        return cls(parts, head, left.type if own > _PRECEDENCE["="] else "Prop")

    def negated(self) -> PrintedTerm:
        return PrintedTerm(("¬", self.as_operand(_PRECEDENCE["¬"])), "Not", "Prop")

    def as_operand(self, precedence: int) -> PrintedTerm:
        """The term, with parentheses only if an operand of this precedence needs them."""
        bare = self.parts[1:-1] if self._printed.strip() == f"({self.text})" else self.parts
        bare = bare if "".join(map(_text_of, bare)).strip() == self.text else self.parts
        is_loose = _PRECEDENCE.get(self.operator, precedence) < precedence
        return PrintedTerm(("(", *bare, ")") if is_loose else bare, self.head, self.type)

    def within(self, precedence: int) -> str:
        """The text for an operand: 70 for the left side of `*`, and 71 for the right."""
        return self.as_operand(precedence)._printed.strip()

    @cached_property
    def _printed(self) -> str:
        text = "".join(map(_text_of, self.parts))
        # On one line, only brackets show where the last alternative ends.
        return f"({text})" if self.head == "match" and text.lstrip().startswith("match") else text

    @cached_property
    def text(self) -> str:
        text = self._printed.strip()
        redundant = text.startswith("(") and _outline(text) == "x" and self.head != "match"
        return text[1:-1] if redundant and not re.search(r"[,:]", _outline(text[1:-1])) else text

    @property
    def argument(self) -> str:
        return enclosed(self.text)

    @cached_property
    def children(self) -> list[PrintedTerm]:
        return [part for part in self.parts if isinstance(part, PrintedTerm)]

    @cached_property
    def operator(self) -> str:
        """The symbol of an operation or a relation, or else the head. `≥` reads as `≤`."""
        return _OPERATORS.get(self.head, self.head)

    @cached_property
    def operands(self) -> list[PrintedTerm]:
        """What `operator` is applied to, without types. A binder has its variables, then a body."""
        terms = [child for child in self.children if not child.type.startswith("Type")]
        return terms[::-1] if self.head in ("GE.ge", "GT.gt") else terms

    @cached_property
    def name(self) -> str:
        """The variable that it is, or that it applies; otherwise nothing."""
        found = None if self.head else _WORD.match(self.text)
        return found[0] if found else ""

    @cached_property
    def numeral(self) -> Fraction | None:
        is_literal = self.head in ("OfNat.ofNat", "OfScientific.ofScientific")
        is_plain = is_literal and re.fullmatch(rf"[\d.]{{1,{_MOST_DIGITS}}}(e-?\d\d?)?", self.text)
        return Fraction(self.text) if is_plain else None

    @cached_property
    def variables(self) -> set[str]:
        """The term's free variables."""
        if not self.head and not self.children:
            return words(self.text)
        inside = set().union(*(child.variables for child in self.children))
        binds = self.head in ("∀", "fun", "Exists")
        return inside - {c.text for c in self.children[:-1] if not c.head} if binds else inside

    @cached_property
    def symbols(self) -> frozenset[str]:
        """Its free variables, and those that it applies as functions."""
        inside = frozenset[str]().union(*(operand.symbols for operand in self.operands))
        if self.operator in ("∀", "∃", "fun"):
            return inside - {bound.name for bound in self.operands[:-1]}
        return inside | {self.name} if self.name else inside

    def walk(self) -> Iterator[PrintedTerm]:
        yield self
        for child in self.children:
            yield from child.walk()

    def conjuncts(self) -> list[PrintedTerm]:
        if self.head != "And":
            return [self]
        return [piece for child in self.children for piece in child.conjuncts()]

    def projections(self, proof: str) -> Iterator[tuple[str, PrintedTerm]]:
        """Its conjuncts, each with the term that proves it, given one that proves the whole."""
        if self.head != "And":
            yield proof, self
            return
        for place, part in enumerate(self.children, 1):
            yield from part.projections(f"{proof}.{place}")

    def replace(self, changes: Mapping[str, str]) -> PrintedTerm:
        """Replace each outermost subterm whose text is one of the keys."""
        if self.text in changes:
            printed = self._printed
            before, after = printed[: -len(printed.lstrip())], printed[len(printed.rstrip()) :]
            return PrintedTerm((before + enclosed(changes[self.text]) + after,), "", self.type)
        if not self.head and not self.children:
            # The text of an earlier replacement.
            renamed = _WORD.sub(lambda word: enclosed(changes.get(word[0], word[0])), self._printed)
            return PrintedTerm((renamed,), "", self.type)
        parts = (part if isinstance(part, str) else part.replace(changes) for part in self.parts)
        return PrintedTerm(tuple(parts), self.head, self.type)

    def unchecked(self) -> PrintedTerm:
        """Replace `a[i]` by `a[i]!`, since the bound may not be provable where the text is used."""
        parts = [part if isinstance(part, str) else part.unchecked() for part in self.parts]
        if self.head == _CHECKED_INDEX and "]" in parts:
            parts[len(parts) - 1 - parts[::-1].index("]")] = "]!"
        return PrintedTerm(tuple(parts), self.head, self.type)


def _text_of(part: str | PrintedTerm) -> str:
    return part if isinstance(part, str) else part._printed
