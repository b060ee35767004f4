"""How many goals the search for counterexamples refutes, and the CPU time that it takes.

GOALS is as for `rules.py`. On false goals, such as those in `problems/false.lean`, it shows what is
refuted. On true ones, it shows what each proof search pays before it starts.
"""

import argparse
from pathlib import Path

import psutil
from rules import goals_in, part_of

from leanevolve.core.attempts import Refutation
from leanevolve.project.lake import Project
from leanevolve.prover.counterexamples import refute
from leanevolve.workers.pool import Pool


def cpu_seconds():
    """Of this process, its workers and their finished children."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (own, *own.children(recursive=True)))


def examined(workbench, goal, seconds):
    whole = workbench.owner(goal).whole or goal
    # Start the judge first, as a search does.
    workbench.forbidden_axioms(whole)
    before = cpu_seconds()
    found = refute.examine(workbench, whole, seconds)
    spent = cpu_seconds() - before
    if not isinstance(found, Refutation):
        return "suspected" if found else "open", found, spent
    is_checked = workbench.submit(found.goal, found.proposal, 60).step
    return "refuted" if is_checked else "REFUSED", found, spent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("goals", type=Path, nargs="+")
    parser.add_argument("--project", type=Path)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--part", choices=["tuning", "all"], default="tuning")
    parser.add_argument("--only", nargs="*", default=[], help="names of goals")
    options = parser.parse_args()

    def is_chosen(name):
        return name in options.only if options.only else options.part in (part_of(name), "all")

    rows = {"tuning": [], "check": []}
    with Pool(Project.around_or_bare(options.project), 1) as pool:
        for path in options.goals:
            for name, workbench, goal, _ in goals_in(pool, path, is_chosen):
                status, found, spent = examined(workbench, goal, options.seconds)
                rows[part_of(name)].append((status == "refuted", spent))
                if part_of(name) == "tuning":
                    print(
                        f"{name}: {status}, {spent:.2f} s",
                        found.values if found else "",
                        flush=True,
                    )
                if options.only and isinstance(found, Refutation):
                    print(found.proposal.proof)
    for part, results in rows.items():
        if results:
            count, spent = map(sum, zip(*results, strict=True))
            print(
                f"{part}: {count} of {len(results)} refuted, {spent / len(results):.2f} CPU s each"
            )


if __name__ == "__main__":
    main()
