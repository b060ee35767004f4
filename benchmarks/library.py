"""What a growing library adds, on generated families whose later theorems compose earlier ones.

Each family has a few recursive functions, a lemma about each, and theorems about longer and longer
compositions of them. Every problem stands alone, so only the library carries a lemma forward.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

# A function on lists, and what it does to their length and to their sum.
SHAPES = [
    ("| x :: xs => (x + {k}) :: {f} xs", lambda n, s, k: (n, s + k * n)),
    ("| x :: xs => {f} xs ++ [{k} * x]", lambda n, s, k: (n, k * s)),
    ("| x :: xs => x :: {k} :: {f} xs", lambda n, s, k: (2 * n, s + k * n)),
    ("| x :: xs => x :: ({f} xs ++ [{k} * x])", lambda n, s, k: (2 * n, (k + 1) * s)),
]


def family(number, draw, compositions):
    functions = [(f"f{number}_{i}", *shape, draw.randint(2, 5)) for i, shape in enumerate(SHAPES)]
    header = "".join(
        f"def {f} : List Nat → List Nat\n  | [] => []\n  {body.format(f=f, k=k)}\n\n"
        for f, body, _, k in functions
    )
    chains = [[function] for function in functions]
    chains += [draw.choices(functions, k=2 + index // 3) for index in range(compositions)]
    for index, chain in enumerate(chains):
        term, per_item, per_unit = "xs", (1, 0), (0, 1)
        for name, _, effect, k in chain:
            term, per_item, per_unit = (
                f"({name} {term})",
                effect(*per_item, k),
                effect(*per_unit, k),
            )
        length = f"{term}.length = {per_item[0]} * xs.length"
        total = f"{term}.sum = {per_unit[1]} * xs.sum + {per_item[1]} * xs.length"
        name = f"family{number}_{index}"
        statement = f"theorem {name} (xs : List Nat) : {length} ∧ {total} := by"
        yield {"name": name, "header": header, "formal_statement": statement}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", type=int, default=1)
    parser.add_argument("--compositions", type=int, default=24)
    parser.add_argument("--timeout", default="4")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    draw = random.Random(options.seed)
    problems = [p for n in range(options.families) for p in family(n, draw, options.compositions)]
    for mode in ("reset", "keep"):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "set.jsonl").write_text("".join(json.dumps(p) + "\n" for p in problems))
            command = [sys.executable, "-m", "leanevolve", "bench", "set.jsonl", "--json"]
            command += ["--workers=1", f"--timeout={options.timeout}", f"--library-mode={mode}"]
            done = subprocess.run(command, cwd=folder, capture_output=True)
            result = json.loads(done.stdout)["result"]
            print(f"library {mode}: {result['solved']} of {result['total']}", flush=True)


if __name__ == "__main__":
    main()
