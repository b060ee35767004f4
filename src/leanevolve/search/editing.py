"""What a settlement changes in a file: holes are replaced and theorems inserted, nothing else."""

import bisect
import codecs
import re
from collections.abc import Iterable, Sequence

from leanevolve.core.declarations import Declaration
from leanevolve.core.values import Disproof, UnauditedProof
from leanevolve.search.helpers import answers_to, made_private, mentioned, merge
from leanevolve.syntax.edits import Edit, any_of, apply_edits, filling, hanging

type Settled = tuple[Declaration, UnauditedProof]


def _inserted(text: str, declaration: Declaration, theorems: Iterable[str]) -> list[Edit]:
    """Theorems go before the command, under the same `open … in` and `set_option … in`."""
    start = declaration.command[0]
    column = start - text.rfind("\n", 0, start) - 1
    prefixes = "".join(f"{text[slice(*span)]} in\n" for span in declaration.prefixes)
    block = "".join(f"{prefixes}{theorem}\n\n" for theorem in theorems)
    return [Edit(start, start, hanging(block, column) + " " * column)] if block else []


def proof_edits(text: str, settled: Sequence[Settled]) -> dict[Declaration, list[Edit]]:
    taken = mentioned(text)
    edits: dict[Declaration, list[Edit]] = {}
    for declaration, settlement in settled:
        helpers: dict[str, str] = {}
        fills = []
        for fill in settlement.fills:
            hole = declaration.holes[fill.hole]
            proof = any_of([merge(helpers, proposal, taken) for proposal in fill.proposals])
            fills.append(filling(text, *hole.span, hole.position, proof))
        edits[declaration] = (
            _inserted(text, declaration, map(made_private, helpers.values())) + fills
        )
        taken.update(helpers)
    return edits


def refutation_edits(text: str, declaration: Declaration, disproof: Disproof) -> list[Edit]:
    """Insert `theorem T_refuted : ¬ …` before the false theorem `T`."""
    written = (
        text[slice(*declaration.identifier)].partition(".{")[0] if declaration.identifier else ""
    )
    plain = written and answers_to(declaration.name, written)
    name = refuted_name(written if plain else f"_root_.{declaration.name}")
    helpers: dict[str, str] = {}
    proof = merge(helpers, disproof.proposal, mentioned(text))
    theorem = f"theorem {name} : {hanging(disproof.statement, 4)} := by\n  {hanging(proof, 2)}"
    return _inserted(text, declaration, [*helpers.values(), theorem])


def refuted_name(name: str) -> str:
    return f"{name[:-1]}_refuted»" if name.endswith("»") else f"{name}_refuted"


def as_saved(original: bytes, edits: Iterable[Edit]) -> bytes:
    """Apply edits of the text as Lean reads it to the file as saved, keeping its line ends."""
    text = original.decode("utf-8-sig")
    # Where Lean's text has each line end that is two characters in the file.
    doubled = [found.start() - i for i, found in enumerate(re.finditer("\r\n", text))]

    def moved(edit: Edit) -> Edit:
        start, end = (at + bisect.bisect_left(doubled, at) for at in edit[:2])
        nearest = max(text.find("\n", start), text.rfind("\n", 0, start))
        crlf = nearest > 0 and text[nearest - 1] == "\r"
        return Edit(start, end, edit.text.replace("\n", "\r\n") if crlf else edit.text)

    mark = codecs.BOM_UTF8 if original.startswith(codecs.BOM_UTF8) else b""
    return mark + apply_edits(text, map(moved, edits)).encode()
