"""Blanks library proofs, and gives each back as a model's reply. See docs/performance.md.

PROJECT is a built Lake project that has Mathlib as a git dependency. It is only read.
"""

import argparse
import itertools
import json
import random
import shlex
import sys
import tempfile
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

import workloads
from blanked import proofs_in
from mathlib import Copies

from leanevolve.syntax.edits import Edit, apply_edits
from leanevolve.workers.pool import Pool

MAX_LINES = 500
# Answers with the reply for the blanked command that stands under the prompt's "The problem".
MODEL = """
import json, sys
prompt = sys.stdin.read().rpartition("# The problem")[2]
replies = json.load(open(sys.argv[1]))
print(replies[max((key for key in replies if key in prompt), key=len)])
"""


def drawn(copies, options):
    """Files that between them have every style, and in each its styles in turn."""
    draw, chosen = random.Random(options.seed), {}
    with Pool(copies.project, 1) as pool:
        for library in ("Batteries", "Mathlib"):
            importer = pool.source(f"import {library}\n")
            texts = {
                name: text
                for name, file in copies.modules(library).items()
                if not workloads.is_kept_back(name)
                and (text := file.read_text()).count("\n") < MAX_LINES
            }
            found = {name: list(proofs_in(pool, importer, text)) for name, text in texts.items()}
            names = [name for name in found if len(found[name]) >= options.each]
            draw.shuffle(names)
            styles = sorted({proof.style for name in names for proof in found[name]})
            for style in itertools.islice(itertools.cycle(styles), options.files // 2):
                having = (name for name in names if style in {p.style for p in found[name]})
                names.remove(name := next(having, names[0]))
                by_style = defaultdict(list)
                for proof in draw.sample(found[name], len(found[name])):
                    by_style[proof.style].append(proof)
                in_turn = filter(None, itertools.chain(*itertools.zip_longest(*by_style.values())))
                chosen[name] = texts[name], list(itertools.islice(in_turn, options.each))
    return chosen


def bare(value):
    first, _, rest = value.removeprefix(":=").partition("\n")
    return f"{first.strip()}\n{rest}".strip() if first.strip() else textwrap.dedent(rest)


def run_file(copies, module, text, proofs, form):
    """Each proof, with its goal's result. No free prover or mending helps: see the preset C1."""
    blanks = {p: ":= sorry" if p.value % 2 else ":= by\n  sorry" for p in proofs}
    blanked = apply_edits(text, (Edit(p.value, p.end, blank) for p, blank in blanks.items()))
    file, answers = copies.write(module, blanked), copies.project.root / "replies.json"
    replies = {
        text[p.start : p.value] + blank: "```lean\n{}\n```".format(
            bare(text[p.value : p.end]) if form == "bare" else text[p.start : p.end]
        )
        for p, blank in blanks.items()
    }
    answers.write_text(json.dumps(replies))
    command = shlex.join([sys.executable, "-c", MODEL, str(answers)])
    options = ["--preset", "C1", "--attempts", "1", "--yes", "--model-command", command]
    result = copies.ours("prove", file, *options, LEANEVOLVE_MODEL__CACHE="false")
    file.unlink()
    for proof in proofs:
        start = proof.start + sum(
            len(b) - p.end + p.value for p, b in blanks.items() if p.end < proof.end
        )
        first = blanked.count("\n", 0, start) + 1
        lines = range(first, first + text.count("\n", proof.start, proof.value) + 1)
        goals = (goal for goal in result["goals"] if goal["line"] in lines)
        yield proof, next(goals, {"status": "not listed", "reason": ""})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--files", type=int, default=30)
    parser.add_argument("--each", type=int, default=10, help="proofs blanked in each file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="*", default=[], help="some of the drawn modules")
    options = parser.parse_args()
    tally = Counter()
    with tempfile.TemporaryDirectory() as folder:
        copies = Copies(options.project.resolve(), Path(folder).resolve())
        for module, (text, proofs) in drawn(copies, options).items():
            for form in ("bare", "restated") if module in (options.only or [module]) else ():
                for proof, goal in run_file(copies, module, text, proofs, form):
                    proved = goal["status"] == "proved"
                    tally.update({(form, "all", proved): 1, (form, proof.style, proved): 1})
                    if not proved:
                        print(f"{module} {proof.name} ({proof.style}, {form}): {goal['reason']}")
                print(f"{module}, {form}: done", flush=True)
    for form, style in sorted({key[:2] for key in tally}):
        proved, failed = tally[form, style, True], tally[form, style, False]
        print(f"{form}, {style}: {proved} of {proved + failed}")


if __name__ == "__main__":
    main()
