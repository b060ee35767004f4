"""What a proof changes in a file: holes are replaced and theorems inserted, and nothing else."""

from collections.abc import Iterable, Sequence

from leanevolve.core.values import UnauditedProof
from leanevolve.kernel.declarations import Declaration
from leanevolve.kernel.workbench import Workbench
from leanevolve.search.assemble import merge
from leanevolve.syntax.edits import Edit, any_of, edited_span, filling, hanging
from leanevolve.syntax.lexer import code_tokens
from leanevolve.syntax.names import refuted_name
from leanevolve.syntax.proofs import made_private

# A declaration, and what the search found for it.
type Searched = tuple[Declaration, UnauditedProof]


def _inserted(text: str, declaration: Declaration, theorems: Iterable[str]) -> list[Edit]:
    """Theorems go before the command, under the same `open … in` and `set_option … in`."""
    start = declaration.command[0]
    column = start - text.rfind("\n", 0, start) - 1
    prefixes = "".join(f"{text[slice(*span)]} in\n" for span in declaration.prefixes)
    block = "".join(f"{prefixes}{theorem}\n\n" for theorem in theorems)
    return [Edit(start, start, hanging(block, column) + " " * column)] if block else []


def _names_in(workbench: Workbench) -> set[str]:
    """The names that the file spells or has open, with and without their first namespaces.

    A helper under one of them could clash with a declaration, or change what the name means.
    """
    spelt = (token.text for token in code_tokens(workbench.source.text))
    parts = {tuple(name.split(".")) for name in (*spelt, *(d.name for d in workbench.declarations))}
    return {".".join(name[start:]) for name in parts for start in range(len(name))}


def proof_edits(workbench: Workbench, searched: Sequence[Searched]) -> list[Edit]:
    text, edits = workbench.source.text, []
    has_helpers = any(p.helpers for _, found in searched for f in found.fills for p in f.proposals)
    taken = _names_in(workbench) if has_helpers else set()
    for declaration, found in searched:
        helpers: dict[str, str] = {}
        fills = []
        for fill in found.fills:
            hole = declaration.holes[fill.hole]
            runs = zip(hole.restatements, hole.goals, fill.proposals, strict=True)
            proof = any_of([first + merge(workbench, g, p, helpers, taken) for first, g, p in runs])
            if hole.position == "goals":
                proof = "all_goals" + ("\n  " if "\n" in proof else " ") + hanging(proof, 2)
            fills.append(
                filling(text, *hole.span, "term" if hole.position == "term" else "tactic", proof)
            )
        edits += _inserted(text, declaration, map(made_private, helpers.values())) + fills
        taken.update(helpers)
    return edits


def edited_declaration(text: str, declaration: Declaration, edits: Iterable[Edit]) -> str:
    """The declaration's command with its proofs, after its helpers."""
    start, end = declaration.command
    return edited_span(text, (start, end), (e for e in edits if start <= e.start < end))


def refutation_edits(workbench: Workbench, searched: Sequence[Searched]) -> list[Edit]:
    """Insert `theorem T_refuted : ¬ …` before each false theorem `T`."""
    text, edits = workbench.source.text, []
    taken = _names_in(workbench)
    for declaration, found in searched:
        negation = declaration.whole and workbench.negation(declaration.whole)
        if negation and found.disproof:
            helpers: dict[str, str] = {}
            proof = hanging(merge(workbench, negation, found.disproof.proposal, helpers, taken), 2)
            name = refuted_name(declaration.written or f"_root_.{declaration.name}")
            theorem = f"theorem {name} : {hanging(found.disproof.statement, 4)} := by\n  {proof}"
            edits += _inserted(text, declaration, [*helpers.values(), theorem])
            taken.update(helpers)
    return edits


def removal(text: str, declaration: Declaration) -> Edit:
    """The edit that takes a declaration out, with the blank lines after it."""
    start, end = declaration.command
    return Edit(start, len(text) - len(text[end:].lstrip("\n")), "")
