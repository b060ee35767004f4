"""The built-in prover beside four one-call baselines, on a JSONL set of problems.

Each baseline is one tactic under plain `lean`. This takes up to five timeouts a problem, so use
`--limit` for a quick look.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from leanevolve.core.values import STANDARD_AXIOMS

BASELINES = {
    "grind": "grind",
    "grind [DEFS]": "grind [{irreducible}]",
    "try?": "try?",
    "portfolio": "first | rfl | decide | omega | (simp_all [{every}]; done) | exact?",
}
DEFINITION = re.compile(
    r"^(@\[[^\]]*\]\s*)?(?:(?:private|protected|noncomputable) )*def (\S+)", re.M
)


def proves(problem, tactic, seconds):
    found = DEFINITION.findall(problem["header"])
    # `grind` unfolds reducible definitions by itself, and refuses them as arguments.
    irreducible = ", ".join(name for attributes, name in found if "reducible" not in attributes)
    proof = tactic.format(every=", ".join(name for _, name in found), irreducible=irreducible)
    name = re.search(r"\btheorem\s+([^\s(:{\[]+)", problem["formal_statement"])[1]
    text = f"{problem['header']}\n{problem['formal_statement']}\n  {proof}\n#print axioms {name}\n"
    try:
        done = subprocess.run(
            ["lean", "--stdin"], input=text, capture_output=True, text=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        return False
    axioms = re.findall(r"[\w.]+", "".join(re.findall(r"on axioms: \[([^\]]*)\]", done.stdout)))
    return done.returncode == 0 and set(axioms) <= set(STANDARD_AXIOMS)


def builtin(problems, seconds, workers):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "set.jsonl").write_text("".join(json.dumps(p) + "\n" for p in problems))
        command = [sys.executable, "-m", "leanevolve", "bench", "set.jsonl", "--json"]
        command += ["--strategy=builtin", f"--timeout={seconds}", f"--workers={workers}"]
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE)
    return {row["name"]: row["status"] for row in json.loads(done.stdout)["result"]["problems"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--timeout", type=float, default=30)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--limit", type=int)
    options = parser.parse_args()
    lines = options.data.read_text(encoding="utf-8-sig").split("\n")
    problems = [json.loads(line) for line in lines if line.strip()][: options.limit]
    by_any, best = set(), 0
    for label, tactic in BASELINES.items():
        with ThreadPoolExecutor(options.workers) as threads:
            runs = {p["name"]: threads.submit(proves, p, tactic, options.timeout) for p in problems}
        proved = {name for name, run in runs.items() if run.result()}
        by_any, best = by_any | proved, max(best, len(proved))
        print(f"{label}: proves {len(proved)} of {len(problems)}", flush=True)
    statuses = builtin(problems, options.timeout, options.workers)
    proved = {name for name, status in statuses.items() if status == "proved"}
    settled = {name for name, status in statuses.items() if status != "unresolved"}
    print(f"any baseline: proves {len(by_any)}")
    print(f"builtin: proves {len(proved)}, settles {len(settled)}")
    if best:
        print(f"times the best baseline: {len(proved) / best:.2f} and {len(settled) / best:.2f}")
    print(f"settles {len(settled - by_any)} of the {len(problems) - len(by_any)} that all leave")
    print(f"misses, of what a baseline proves: {sorted(by_any - proved)}")


if __name__ == "__main__":
    main()
