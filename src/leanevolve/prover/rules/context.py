"""What the rules for mathematics read from a goal: its subject, its facts and its laws."""

import re
from collections.abc import Iterator

from leanevolve.prover.laws import Law
from leanevolve.prover.printed_term import PrintedTerm, fresh
from leanevolve.prover.rules.rule import Site

ARITHMETIC = ("HAdd.hAdd", "HSub.hSub", "HMul.hMul", "HDiv.hDiv", "HPow.hPow", "Neg.neg", "abs")
CONTINUA = ("Real", "Rat", "Complex", "NNReal")
BIG = ("Finset.sum", "Finset.prod")
COMPARISONS = ("=", "≠", "≤", "<")
# The share of a step that is nearly always the right one. It outweighs `simp_all`.
DECISIVE = 16
_DATA = ("List", "Array", "String", "Char", "Option", "BitVec", "Vector", "GetElem?.getElem!")
# An instance in a goal's context that does more than compare or supply values.
_STRUCTURE = re.compile(r"(?m)^inst\S* : (?!Decidable|BEq|LawfulBEq|Inhabited|Hashable)")
_SYMBOLS = {"Nat": "ℕ", "Int": "ℤ", "Rat": "ℚ", "Real": "ℝ", "Complex": "ℂ"}


def is_mathematics(site: Site) -> bool:
    """Whether the goal is free of the data that programs work on."""
    return not site.mentions(*_DATA) or site.mentions("Real", "Complex")


def is_numeric(site: Site) -> bool:
    """Whether it is mathematics about numbers, or in a ring."""
    has_numbers = site.mentions(*ARITHMETIC, *CONTINUA, "Nat.Prime", "Dvd.dvd", "Nat.factorial")
    return has_numbers and is_mathematics(site)


def assumes_structure(site: Site) -> bool:
    """Whether it is about any group, order or the like, as opposed to a particular one."""
    return bool(_STRUCTURE.search(site.node.goal.state))


def wants_lemmas(site: Site) -> bool:
    """Whether it is in a theory, and no calculation with numbers."""
    return site.is_in_a_theory and (assumes_structure(site) or not is_numeric(site))


def symbol(kind: str) -> str:
    return _SYMBOLS.get(kind, kind)


def hypotheses(site: Site) -> dict[str, PrintedTerm]:
    names = (entry.name for entry in site.view.hypotheses)
    return dict(zip(names, site.statements, strict=False))


def facts(site: Site) -> dict[str, PrintedTerm]:
    """The hypotheses and their conjuncts, by the terms that prove them."""
    return dict(part for name, term in hypotheses(site).items() for part in term.projections(name))


def laws(site: Site) -> list[Law]:
    return [Law.of(proof, term) for proof, term in facts(site).items() if term.head == "∀"]


def in_sight(site: Site) -> list[PrintedTerm]:
    """The subterms that have no bound variable, those of the target first."""
    known = {entry.name for entry in site.view.locals}

    def closed(term: PrintedTerm, free: set[str]) -> Iterator[PrintedTerm]:
        if term.variables <= free:
            yield term
        if term.head in ("∀", "fun", "Exists"):
            free = free - {variable.text for variable in term.operands[:-1]}
        for child in term.children:
            yield from closed(child, free)

    found = (part for term in reversed(site.statements) for part in closed(term, known))
    return list({(part.text, part.type): part for part in found}.values())


def new_names(site: Site, stem: str) -> Iterator[str]:
    """`h`, `h₁`, `h₂` and so on, without those in use."""
    taken = site.view.names
    for suffix in ("", *"₁₂₃₄₅₆₇₈₉", *map(str, range(10, 100))):
        if stem + suffix not in taken:
            yield stem + suffix
    yield fresh(stem, taken)


def opened(site: Site) -> str:
    """Lines that take conjunctions apart, for the tactics that look for a sign or a bound."""
    lines, names = "", new_names(site, "h")
    for name, term in hypotheses(site).items():
        count = 1
        while term.operator == "∧" and term.operands:
            count, term = count + 1, term.operands[-1]
        if count > 1:
            lines += f"obtain ⟨{', '.join(next(names) for _ in range(count))}⟩ := {name}\n"
    return lines


def places(site: Site, *heads: str) -> str:
    """The location of the statements that have one of these constants, for `simp`."""
    shapes = (*site.view.hypotheses, site.view.target)
    names = [shape.name or "⊢" for shape in shapes if {*heads} & {*shape.constants}]
    return "" if names == ["⊢"] else f" at {' '.join(names)}"
