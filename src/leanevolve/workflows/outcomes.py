"""What the user is told of one goal: a line when it ends and, if it is open, one next step."""

from leanevolve.core.axioms import ALLOWING
from leanevolve.core.values import Result, Stop, UnauditedProof
from leanevolve.search.goal_search import Tools

# A proof is shown in its line if it has one line, and no more characters than this.
_SHORT_PROOF = 60
# Under the first timeout, more time is the best bet. From the second on, it seldom helps.
_SHORT_TIMEOUT, _LONG_TIMEOUT = 30, 120
_AFTER_STOP: dict[Stop, str] = {
    "budget": "Raise the cap, and go on with --resume.",
    "provider": "Go on with --resume once the provider answers.",
    "statement": "Fix that error.",
    "data": "Fill in that `sorry` yourself.",
    "axioms": "Allow that axiom, or state it without.",
    "audit": "Run it again with --name, so that its proof is audited alone.",
    "changed": "Run it again on the files as they are now.",
}


def search_ended(found: UnauditedProof) -> str:
    """Nothing is called proved or refuted here: the audit of its file is still to come."""
    name, time = found.result.name, f"{found.result.seconds:.1f} s"
    if found.disproof:
        return f"{name}: found a counterexample in {time}, not yet audited"
    if not found.complete:
        return f"{name}: left open after {time}"
    proof = "\n".join(each.proof for fill in found.fills for each in fill.proposals)
    is_short = len(proof) <= _SHORT_PROOF and "\n" not in proof
    return f"{name}: found a proof in {time}, not yet audited" + f": {proof}" * is_short


def settled(result: Result) -> str:
    outcome = "left open after" if result.status == "unresolved" else f"{result.status} in"
    return f"{result.name}: {outcome} {result.seconds:.1f} s"


def _after_search(result: Result, tools: Tools) -> str:
    holes, timeout = result.holes, tools.timeout
    if any(hole.false_when is not None for hole in holes):
        return "Check what is claimed at this hole, which seems false."
    if ALLOWING in result.reason:
        return _AFTER_STOP["axioms"]
    has_moves = not (tools.model or all(hole.exhausted for hole in holes))
    longer = f"Run it again with --timeout {max(4 * timeout, _SHORT_TIMEOUT):g}: moves were left."
    if has_moves and timeout < _SHORT_TIMEOUT:
        return longer
    if any(hole.sketch for hole in holes):
        return "Put the sketch in place of the `sorry`, and add a lemma for what it leaves."
    if has_moves and timeout < _LONG_TIMEOUT:
        return longer
    if tools.model:
        return "Outline the proof with `have … := sorry`, or try a stronger --model."
    return "Try a model, with --model NAME."


def with_next_step(result: Result, tools: Tools) -> Result:
    if result.status != "unresolved":
        return result
    if result.stop == "waits":
        step = f"Prove {', '.join(result.depends_on)} first: this proof needs nothing else."
    else:
        step = _AFTER_STOP.get(result.stop) or _after_search(result, tools)
    return result.model_copy(update={"next_step": step})
