"""What a proof changes in a file: proofs are replaced and helpers inserted, and nothing else."""

from collections.abc import Collection, Iterable, Sequence

from rapidfuzz.distance import Postfix, Prefix

from leanevolve.core.values import Fill, Span, UnauditedProof
from leanevolve.kernel.declarations import Declaration
from leanevolve.kernel.workbench import Workbench
from leanevolve.search.assemble import merge
from leanevolve.syntax.commands import declared_names
from leanevolve.syntax.edits import Edit, any_of, column_of, edited_span, filling, hanging
from leanevolve.syntax.lexer import code_tokens
from leanevolve.syntax.names import refuted_name
from leanevolve.syntax.proofs import made_private

# A declaration, and what the search found for it.
type Searched = tuple[Declaration, UnauditedProof]
_ON_VARIABLES = ("variable", "include", "omit")


def _inserted(text: str, declaration: Declaration, theorems: Iterable[str]) -> list[Edit]:
    """Helpers go before the command, under the prefixes that its holes could see."""
    start = declaration.command[0]
    column = column_of(text, start)
    written = (text[slice(*span)] for span in declaration.prefixes)
    prefixes = "".join(f"{line} in\n" for line in written if not line.startswith(_ON_VARIABLES))
    block = "".join(f"{prefixes}{theorem}\n\n" for theorem in theorems)
    return [Edit(start, start, hanging(block, column) + " " * column)] if block else []


def _names_in(workbench: Workbench) -> set[str]:
    """The names that the file spells or has open, with and without their first namespaces.

    A helper under one of them could clash with a declaration, or change what the name means.
    """
    spelt = (token.text for token in code_tokens(workbench.source.text))
    parts = {tuple(name.split(".")) for name in (*spelt, *(d.name for d in workbench.declarations))}
    return {".".join(name[start:]) for name in parts for start in range(len(name))}


def with_indentation(text: str, declaration: Declaration, edits: Iterable[Edit]) -> str:
    """The edited command at its own column, which is the text of a proof in place."""
    start = declaration.command[0]
    return " " * column_of(text, start) + edited_span(text, declaration.command, edits)


def replacement(text: str, span: Span, command: str) -> Edit:
    """The edit that gives this command, from its first difference to its last."""
    (start, end), new = span, command.lstrip(" ")
    head = Prefix.similarity(text[start:end], new)
    tail = Postfix.similarity(text[start + head : end], new[head:])
    return Edit(start + head, end - tail, new[head : len(new) - tail])


def fill_edit(
    workbench: Workbench,
    declaration: Declaration,
    fill: Fill,
    helpers: dict[str, str],
    taken: Collection[str] = (),
) -> Edit:
    """The edit of the declaration's own command. The fill's helpers are added to `helpers`."""
    text, hole = workbench.source.text, declaration.holes[fill.hole]
    if fill.in_place:
        command = merge(workbench, hole.goals[0], fill.proposals[0], helpers, taken)
        return replacement(text, declaration.command, command)
    runs = zip(hole.restatements, hole.goals, fill.proposals, strict=True)
    proof = any_of([first + merge(workbench, g, p, helpers, taken) for first, g, p in runs])
    if hole.position == "goals":
        proof = "all_goals" + ("\n  " if "\n" in proof else " ") + hanging(proof, 2)
    return filling(text, *hole.span, "term" if hole.position == "term" else "tactic", proof)


def sharing_blocks(searched: Sequence[Searched]) -> list[Searched]:
    """A proof in place fills its whole `mutual` block, so the first one serves each theorem."""
    first = {d.command: f for d, f in reversed(searched) if any(x.in_place for x in f.fills)}
    return [
        (d, found.model_copy(update={"fills": first[d.command].fills, "complete": True}))
        if d.command in first and not found.disproof
        else (d, found)
        for d, found in searched
    ]


def proof_edits(workbench: Workbench, searched: Sequence[Searched]) -> list[Edit]:
    text, edits = workbench.source.text, []
    has_helpers = any(p.helpers for _, found in searched for f in found.fills for p in f.proposals)
    taken = _names_in(workbench) if has_helpers else set()
    replaced: set[Span] = set()
    for declaration, found in sharing_blocks(searched):
        if declaration.command in replaced:
            continue
        helpers: dict[str, str] = {}
        fills = [fill_edit(workbench, declaration, fill, helpers, taken) for fill in found.fills]
        edits += _inserted(text, declaration, map(made_private, helpers.values())) + fills
        taken.update(name for helper in helpers.values() for name in declared_names(helper))
        replaced.update(declaration.command for fill in found.fills if fill.in_place)
    return edits


def edited_declaration(text: str, declaration: Declaration, edits: Iterable[Edit]) -> str:
    """The declaration's command with its proofs, after its helpers."""
    start, end = declaration.command
    return edited_span(text, (start, end), (e for e in edits if start <= e.start <= e.end <= end))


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
