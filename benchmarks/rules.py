"""The built-in prover's rules: what each costs and wins, and what is lost without a family.

GOALS is a JSONL set of problems, a Lean file with `sorry`s, or several of either. The prover runs
alone, with no refutation and no audit, and is limited by work, so a busy machine agrees.
"""

import argparse
import hashlib
import json
import time
from collections import Counter, defaultdict
from pathlib import Path

from leanevolve.core.values import Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.lake import Project
from leanevolve.prover.builtin import Prover
from leanevolve.prover.rules import table
from leanevolve.prover.rules.tactics import Tactics
from leanevolve.workers.pool import Pool
from leanevolve.workflows.bench.load_problem import default_header, whole_text
from leanevolve.workflows.bench.problems import read_problems

# Seconds on the clock for each unit of work, before a search is taken to hang.
SLACK = 12


def part_of(name):
    """A third of the goals is never looked at one by one, to show whether tuning carries over."""
    return "tuning" if hashlib.sha256(name.encode()).digest()[1] % 3 else "check"


def goals_in(pool, path, is_chosen):
    if path.suffix == ".lean":
        workbench = Workbench(pool, path.read_text(), path.resolve())
        for place, found in enumerate(workbench.declarations):
            if found.goals and is_chosen(found.name):
                earlier = [before.id for before in workbench.declarations[:place]]
                yield found.name, workbench, found.goals[0], earlier
        return
    for problem in read_problems(path):
        if is_chosen(problem.name):
            workbench = Workbench(pool, whole_text(problem, default_header(pool.project), False))
            if workbench.declarations and not workbench.errors:
                yield problem.name, workbench, workbench.declarations[-1].goals[0], []


def show(node, move, attempt):
    outcome = attempt.failure or f"{len(attempt.premises)} left"
    script = " ; ".join(move.script.split("\n"))[:600]
    print(f"{'  ' * node.depth}{node.goal.id[:4]} [{move.rule}] {script}", end=" => ")
    print(f"{outcome}, {attempt.heartbeats} hb, {attempt.seconds:.2f} s")
    for goal in attempt.premises:
        print(f"{'  ' * node.depth}   {goal.id[:4]} ⊢{' '.join(goal.state.split('⊢')[-1].split())}")


def search(workbench, goal, usable, options, without):
    started = time.perf_counter()
    prover = Prover(workbench, goal, SLACK * options.work, usable, table.policy(without))
    if options.trace:
        prover.engine.observer = show
    found = prover.prove(options.work)
    return {
        "proved": found is not None,
        "work": round(prover.meter.work, 2),
        "seconds": round(time.perf_counter() - started, 2),
        "proof": found and found.proof,
        "rules": sorted({step.move.rule for step in prover.root.steps}),
        "sources": prover.engine.sources,
        "usage": {rule: round(work, 3) for rule, work in prover.engine.usage.items()},
    }


def needed_families(workbench, goal, usable, options, row):
    """Of the families that a proof used, those without which the search finds none."""
    used = {*row["rules"], *map(row["sources"].get, row["rules"])}
    for family, rules in table.FAMILIES.items():
        if any(rule.name in used for rule in rules):
            policy = table.policy([*options.without, family])
            prover = Prover(workbench, goal, SLACK * options.work, usable, policy)
            if not prover.search(options.work):
                yield family


def baselines(workbench, goal, usable, options):
    """The tactics that close the goal in one call. `DEFS` stands for the user's definitions."""
    engine = Prover(workbench, goal, SLACK * options.work, usable).engine
    own = ", ".join(Tactics(engine.inspector, engine.view(engine.root)).irreducible)
    proposals = {t: Proposal(proof=t.replace("DEFS", own)) for t in options.baselines}
    return [t for t, p in proposals.items() if workbench.submit(goal, p, options.work).closes]


def report(rows):
    for part in ("tuning", "check"):
        if verdicts := [row["proved"] for row in rows if part_of(row["name"]) == part]:
            print(f"{part}: {sum(verdicts)} of {len(verdicts)}")
    wins, work = Counter(rule for row in rows for rule in row["rules"]), defaultdict(float)
    for row in rows:
        for rule, spent in row["usage"].items():
            work[rule] += spent
    notable = (rule for rule in work if wins[rule] or work[rule] > 0.05)
    for rule in sorted(notable, key=lambda rule: (-wins[rule] / max(work[rule], 0.01), work[rule])):
        print(f"{rule:28} {wins[rule]:4} wins for {work[rule]:7.1f} of work")
    for tactic, count in Counter(t for row in rows for t in row.get("baselines", ())).items():
        print(f"{tactic}: {count} of {len(rows)}")
    for family, lost in Counter(name for row in rows for name in row.get("needs", ())).items():
        print(f"without {family}: {lost} lost")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("goals", type=Path, nargs="+")
    parser.add_argument("--project", type=Path)
    parser.add_argument("--work", type=float, default=10, help="about seconds, on an idle machine")
    parser.add_argument("--part", choices=["tuning", "check", "all"], default="tuning")
    parser.add_argument("--only", nargs="*", default=[], help="names of goals")
    parser.add_argument("--without", nargs="*", default=[], help="rules or families")
    parser.add_argument("--ablate", action="store_true", help="prove again without each family")
    parser.add_argument("--baselines", nargs="*", help="tactics to try alone, for --work seconds")
    parser.add_argument("--trace", action="store_true", help="print every attempt")
    parser.add_argument("--out", type=Path, help="JSONL file for the proofs; adds to what it has")
    options = parser.parse_args()
    saved = options.out.read_text().split("\n") if options.out and options.out.exists() else []
    rows = [json.loads(line) for line in saved if line]
    done = {row["name"] for row in rows}

    def is_chosen(name):
        is_wanted = name in options.only if options.only else options.part in (part_of(name), "all")
        return is_wanted and name not in done

    with Pool(Project.around_or_bare(options.project), 1) as pool:
        for path in options.goals:
            for name, *goal in goals_in(pool, path, is_chosen):
                row = {"name": name, **search(*goal, options, options.without)}
                if options.baselines:
                    row["baselines"] = baselines(*goal, options)
                if options.ablate:
                    row["needs"] = list(needed_families(*goal, options, row))
                rows.append(row)
                status = "proved" if row["proved"] else "open"
                print(f"{name}: {status}, work {row['work']}, {row['seconds']} s", flush=True)
                if options.only and row["proof"]:
                    print(row["proof"])
                if options.out:
                    with options.out.open("a") as file:
                        file.write(json.dumps(row, ensure_ascii=False) + "\n")
    report(rows)


if __name__ == "__main__":
    main()
