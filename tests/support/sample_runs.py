"""Made-up runs of each kind, large enough to fill every part of a report."""

import json
import random

from leanevolve.core.hashing import sha256
from leanevolve.core.values import Step
from support.records import call, result, write_run

WEIGHTS = {"zero_right": 10, "succ_right": 15, "commutes": 25, "associates": 30, "cancels": 20}


def replied(subject, usd, text):
    file = f"calls/{sha256(text)}.json"
    completion = {"tool_calls": [{"name": "search", "arguments": {"query": "add_comm"}}]}
    content = json.dumps({"request": "Prove it.", "reply": text, "completion": completion}).encode()
    return "model_call", call(subject, usd, file=file), {file: content}


def _message(text):
    return {"severity": "error", "line": 3, "column": 2, "text": text}


def _campaign_events(candidates, text):
    chance, names = random.Random(1), list(WEIGHTS)
    members = []
    for n in range(candidates):
        ranked = sorted(members[-40:], key=lambda member: member[2])
        parent, lemmas, level = chance.choice(ranked[-4:]) if members else (None, ["rfl"] * 30, 0)
        failed = n > 0 and chance.random() < 0.3
        level = min(level + (not failed and n > level * candidates / 5), 4)
        lemmas = [*lemmas]
        lemmas[chance.randrange(30)] = f"induction n <;> simp [add, lemma_{n}] -- {text}"
        source = "".join(
            f"theorem lemma_{i} (n : Nat) : add n {i} = n + {i} := by\n  {proof}\n\n"
            for i, proof in enumerate(lemmas)
        )
        accepted = [] if failed else names[:level]
        if n:
            yield replied("", 0.004, f"Try {n}: induction on n, then simplify.\n{text}")
        verdict = {
            "candidate_sha256": sha256(source),
            "input_hash": sha256(source),
            "rung": "none" if failed else "kernel_checked",
            "failure": "error" if failed else None,
            "score": sum(WEIGHTS[name] for name in accepted),
            "possible": 100,
            "accepted": accepted,
            "goals": [],
            "messages": [_message(f"unsolved goals\n⊢ add n 0 = n {text}")] * failed,
        }
        file = f"candidates/{n}.lean"
        place = {"address": f"a{n}", "parent": parent, "generation": n, "file": file}
        origin = "model" if n else "seed"
        yield "candidate", {**place, "origin": origin, "verdict": verdict}, {file: source.encode()}
        members += [] if failed else [(f"a{n}", lemmas, level)]
    for n, name in enumerate(names):
        status = "proved" if n < max(member[2] for member in members) else "unresolved"
        yield result(name, status, statement=f"∀ a b : Nat, add a b = add b a {text}")


def campaign(candidates, text="", **options):
    goals = [
        {"name": name, "target_type": f"Target.{name}", "depends_on": list(WEIGHTS)[:n][-1:]}
        for n, name in enumerate(WEIGHTS)
    ]
    events = _campaign_events(candidates, text)
    return write_run(events, "campaign", goals=goals, possible=100, **options)


def _problem(name, status, text, chance):
    def goal(part, root=""):
        state = f"n : Nat\n⊢ {part} {name} {text}"
        identity = f"{name}/{part}"
        return "goal", {
            "subject": name,
            "id": identity,
            "shape": identity,
            "state": state,
            "root": root,
        }

    def step(part, proof, *premises):
        below = [f"{name}/{premise}" for premise in premises]
        made = Step(goal=f"{name}/{part}", proposal={"proof": proof}, premises=below)
        return "step", {"subject": name, "origin": "builtin", **made.model_dump()}

    attempts = chance.randint(1, 4)
    yield goal("whole", "hole")
    for n in range(attempts):
        yield replied(name, 0.01, f"Try {n} at {name}. {text}")
        refused = {"goal": f"{name}/whole", "proposal": {"proof": "omega"}, "failure": "error"}
        said = [_message(f"omega could not prove the goal {text}")]
        yield "attempt", {"subject": name, "origin": "prover", **refused, "messages": said}
    yield from (goal("base"), goal("next"), goal("dead end"))
    yield step("whole", "cases n", "dead end")
    yield step("whole", "induction n", "base", "next")
    yield step("base", "rfl")
    if status == "proved":
        yield step("next", f"simp -- {text}")
    yield result(
        name,
        status,
        statement=f"theorem {name} (n : Nat) : f n = n {text}",
        counterexample="n = 3" * (status == "refuted"),
        attempts=attempts,
        error_classes=chance.sample(["syntax", "tactic_failure", "missing_lemma"], 2),
    )


def search(statuses, kind="prove", text="", **started):
    chance = random.Random(str(started))
    events = (e for name, status in statuses.items() for e in _problem(name, status, text, chance))
    return write_run(events, kind, **started)
