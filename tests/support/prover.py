"""The built-in prover on the last theorem of a text, limited by work and not by the clock."""

from leanevolve.kernel.workbench import Workbench
from leanevolve.prover.builtin import Prover
from leanevolve.prover.rules import table


def prover_for(pool, text, without=()):
    workbench = Workbench(pool, f"{text} := by sorry")
    assert not [message for message in workbench.errors if message.severity == "error"]
    goal = workbench.declarations[-1].goals[0]
    return Prover(workbench, goal, 600, policy=table.policy(["exact?", *without]))


def judged_proof(pool, text, work, without=()):
    """Its proof, once the judge has accepted that; or nothing if it finds none."""
    prover = prover_for(pool, text, without)
    if found := prover.prove(work):
        attempt = prover.meter.workbench.submit(prover.root.goal, found, 60)
        assert attempt.closes, (found.proof, attempt.messages)
    return found.proof if found else ""
