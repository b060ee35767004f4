"""The search for a complete proof of one goal."""

from collections.abc import Collection

from leanevolve.core.values import Goal, Proposal
from leanevolve.kernel.steps import Workbench


def prove(
    bench: Workbench,
    goal: Goal,
    seconds: float,
    avoid: Collection[str] = (),
    usable: Collection[str] = (),
) -> Proposal | None:
    """A proposal with no holes, not yet judged, or `None`."""
    described = bench.ask(goal, "describe", hints=[]) or {"constants": [], "local_constants": []}
    names = described["local_constants"] or described["constants"]
    hints = ", ".join(name for name in names if name not in avoid)
    proofs = ["rfl", "omega", "decide", "simp_all", "grind", f"simp_all [{hints}]"]
    proofs += [f"unfold {name}\ngrind" for name in names] + [f"grind [{hints}]"]
    attempts = bench.try_each(goal, [Proposal(proof=proof) for proof in proofs], seconds)
    return next((attempt.proposal for attempt in attempts if attempt.closes), None)
