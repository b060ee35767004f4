"""Blanks library proofs at random, in copies of their modules. See docs/performance.md.

PROJECT is a built Lake project that has Mathlib as a git dependency. It is only read. OUT becomes a
project with the copies, for `leanevolve prove` or for rules.py.
"""

import argparse
import random
import re
from pathlib import Path
from typing import NamedTuple

import workloads
from mathlib import Copies

from leanevolve.kernel.declarations import Offsets
from leanevolve.syntax.edits import Edit, apply_edits
from leanevolve.syntax.names import last_part, mentioned
from leanevolve.workers.pool import Pool


class Proof(NamedTuple):
    name: str
    style: str
    start: int
    value: int
    end: int


def style_of(name, value):
    words = mentioned(value)
    if "termination_by" in words:
        return "termination_by"
    if last_part(name) in re.findall(r"(?<![\w.'])[\w']+", value):
        return "recursive"
    if not value.startswith(":="):
        return "alternatives" if value.startswith("|") else "where"
    if "calc" in words:
        return "calc"
    return (
        "tactics" if re.match(r":=\s*by\b", value) else "rfl" if words <= {":=", "rfl"} else "term"
    )


def proofs_in(pool, importer, text):
    """Lean's parser finds them, so the draw does not depend on how we split a reply."""
    request = importer.request("commands") | {"text": text}
    offsets = Offsets(text)
    for layout in pool.run(importer, lambda lane: lane.elaborator.ask(request, 120))["commands"]:
        kind = text[slice(*offsets.span(layout["keyword"]))]
        start, end = offsets.span(layout["command"])
        names, values = layout["identifiers"], layout["values"]
        if kind in ("theorem", "lemma") and len(names) == len(values) == 1:
            name, (value, stop) = text[slice(*offsets.span(names[0]))], offsets.span(values[0])
            # A command that stops short was read without some notation of its own file.
            if stop == end and re.match(r"[ \t]*(--.*)?\n\s*?(\n|\Z)|\n\S", text[end:]):
                yield Proof(name, style_of(name, text[value:end]), start, value, end)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--library", default="Mathlib")
    parser.add_argument("--files", type=int, default=16)
    parser.add_argument("--each", type=int, default=5, help="proofs blanked in each file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--avoid", type=Path, nargs="*", default=[], help="OUT of earlier draws")
    options = parser.parse_args()
    options.out.mkdir()
    copies, draw = (
        Copies(options.project.resolve(), options.out.resolve()),
        random.Random(options.seed),
    )
    modules = [
        pair
        for pair in copies.modules(options.library).items()
        if not workloads.is_kept_back(pair[0])
    ]
    draw.shuffle(modules)
    left = options.files
    with Pool(copies.project, 1) as pool:
        importer = pool.source(f"import {options.library}\n")
        for name, file in modules:
            copy = f"Of{name.replace('.', '/')}.lean"
            if not left or any((folder / copy).exists() for folder in options.avoid):
                continue
            text = file.read_text()
            proofs = [proof for proof in proofs_in(pool, importer, text) if proof.style != "rfl"]
            if len(proofs) >= 2 * options.each:
                left -= 1
                chosen = sorted(draw.sample(proofs, options.each), key=lambda proof: proof.start)
                edits = (Edit(proof.value, proof.end, ":= by\n  sorry") for proof in chosen)
                originals = "\n\n".join(text[proof.start : proof.end] for proof in chosen)
                copies.write(name, apply_edits(text, edits)).with_suffix(".txt").write_text(
                    originals
                )


if __name__ == "__main__":
    main()
