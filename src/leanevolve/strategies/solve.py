"""The search for one open declaration: refute it, or fill its holes. Nothing here is audited."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from leanevolve.core.deadline import Deadline
from leanevolve.core.values import Disproof, Json, Result, UnauditedProof
from leanevolve.kernel.audit import how_to_allow, waiting
from leanevolve.kernel.declarations import Declaration
from leanevolve.kernel.workbench import Workbench
from leanevolve.llm.exchange import BudgetError, ContextFullError, OutOfTimeError, ProviderError
from leanevolve.prover import automation, schemas
from leanevolve.prover.counterexamples import refute
from leanevolve.search.goal_search import GoalSearch
from leanevolve.search.unaudited import unaudited_proof, unresolved_result
from leanevolve.strategies.registry import run_strategy

REFUTE_SHARE = 0.25

# Waits for the searches of other lemmas, and returns which of them were proved.
type AwaitLemmas = Callable[[Collection[str]], Collection[str]]


def solve(
    search: GoalSearch, declaration: Declaration, await_lemmas: AwaitLemmas = lambda _: ()
) -> UnauditedProof:
    allowed = search.left
    if blocked := blocked_result(search.workbench, declaration):
        return UnauditedProof(result=blocked)
    search.deadline, started = Deadline(allowed), time.monotonic()
    for goal in declaration.goals:
        search.add_goal(goal, "hole")
    disproof, ending = _disproof(search, declaration), {}
    if disproof and declaration.whole:
        values = search.counterexamples[declaration.whole.id].values
        ending = {"counterexample": values, "stage": "counterexample"}
    else:
        ending = _search_holes(search, declaration, await_lemmas)
    found = unaudited_proof(search, declaration)
    if found.complete:
        ending = {"reason": _vacuity(search, declaration)}
    update = (ending or _why_open(search, declaration)) | spending(search)
    result = found.result.model_copy(
        update=update | {"seconds": round(time.monotonic() - started, 3)}
    )
    return found.model_copy(update={"result": result, "disproof": disproof})


@dataclass(frozen=True)
class Solver:
    """How a run searches a declaration: by `solve`, or by something with its contract."""

    solve: Callable[[GoalSearch, Declaration, AwaitLemmas], UnauditedProof] = solve
    # How many searches other machines can take now, if they do the searching.
    remote_slots: Callable[[], int] | None = None
    warnings: Sequence[str] = ()


def blocked_result(workbench: Workbench, declaration: Declaration) -> Result | None:
    """The result of a declaration that no proof could settle, so that nothing is spent on it."""
    result = unresolved_result(workbench, declaration)
    if declaration.failed:
        first = workbench.source.text.count("\n", 0, declaration.command[0]) + 1
        error = next((error for error in workbench.errors if error.line >= first), "")
        return result.stopped("statement", f"it has an error: {error}")
    if not declaration.holes:
        return result.stopped("data", "its `sorry` is not in its own text, so it is left alone")
    if obstacle := next((hole.obstacle for hole in declaration.holes if hole.obstacle), ""):
        return result.stopped("data", obstacle)
    if axioms := workbench.forbidden_axioms(declaration.whole or declaration.goals[0]):
        reason = f"its statement uses the axiom {', '.join(axioms)}; {how_to_allow(axioms)}"
        return result.stopped("axioms", reason).model_copy(update={"axioms": tuple(axioms)})
    return None


def spending(search: GoalSearch) -> Json:
    """The fields of a result that say what its model calls took."""
    if not search.tools.model:
        return {}
    spent = search.tools.model.totals(search.subject)
    tokens = spent.input_tokens + spent.output_tokens
    costs = {"cost_usd": spent.cost_usd, "nominal_usd": spent.nominal_usd}
    return {"calls": spent.calls, "tokens": tokens, **costs}


def _disproof(search: GoalSearch, declaration: Declaration) -> Disproof | None:
    if search.tools.settings.pure or not declaration.whole:
        return None
    seconds = min(10, REFUTE_SHARE * search.left)
    granted = search.usable
    search.grant(())  # a counterexample that rests on an open lemma refutes nothing
    found = automation.disprove(search, declaration.whole, seconds, is_root=True)
    search.grant(granted)
    if not found:
        return None
    text, hints = search.workbench.source.text, []
    if declaration.binders and declaration.conclusion:
        binders, conclusion = (
            text[slice(*s)] for s in (declaration.binders, declaration.conclusion)
        )
        hints = [f"¬ ∀ {binders}, {conclusion}" if binders else f"¬ ({conclusion})"]
    facts = search.workbench.ask(found.goal, "describe", hints=hints)
    if not facts or not facts["statement"]:
        return None
    return Disproof(statement=facts["statement"], proposal=found.proposal)


def _search_holes(search: GoalSearch, declaration: Declaration, await_lemmas: AwaitLemmas) -> Json:
    """Returns the `stop` and `reason` of a search that a cap or the provider cut short."""
    try:
        _fill_holes(search, declaration)
        rests_on = {name for goal in declaration.goals for name in search.graph.waits_on(goal.id)}
        hoped = rests_on & search.usable - {declaration.id}
        if failed := hoped - set(await_lemmas(hoped)):
            search.grant(search.usable - failed)
            _fill_holes(search, declaration)
    except BudgetError as stop:
        return {"stop": "budget", "reason": f"budget stop: {stop}"}
    except (ProviderError, ContextFullError) as stop:
        return {"stop": "provider", "reason": f"provider failure: {stop}"}
    return {}


def _fill_holes(search: GoalSearch, declaration: Declaration) -> None:
    pure = search.tools.settings.pure
    goals = [goal for goal in declaration.goals if not search.closed(goal)]
    for index, goal in enumerate(goals):
        later = search.left * (1 - 1 / (len(goals) - index))
        search.deadline = Deadline(search.left - later)
        try:
            tested = declaration.whole and declaration.whole.shape == goal.shape
            seconds = min(3, REFUTE_SHARE * search.left)
            if pure or tested or not automation.disprove(search, goal, seconds):
                run_strategy(search, goal)
        except OutOfTimeError:
            continue
        finally:
            search.deadline = Deadline(search.left + later)
            if not pure:
                schemas.keep(search, goal)


def _vacuity(search: GoalSearch, declaration: Declaration) -> str:
    whole, pure = declaration.whole, search.tools.settings.pure
    if whole and not pure and refute.contradictory(search.workbench, whole, 1):
        return "its hypotheses are contradictory, so it holds vacuously"
    return ""


def _why_open(search: GoalSearch, declaration: Declaration) -> Json:
    for goal in declaration.goals:
        if found := search.counterexamples.get(goal.id):
            where = f" when {found.values}" if found.values else ""
            conclusion = " ".join(goal.state.rpartition("⊢")[2].split())
            reason = f"a wrong sketch: the hole `{conclusion}` is false{where}"
            return {"stop": "search", "reason": reason}
    left = [goal for goal in declaration.goals if not search.closed(goal)]
    for goal in left:
        if (lemmas := search.graph.waits_on(goal.id)) and not search.open_goals(goal):
            result = waiting(unresolved_result(search.workbench, declaration), lemmas)
            return result.model_dump(include={"stop", "reason", "depends_on"})
    count = f" for {len(left)} of {len(declaration.goals)} holes" if declaration.goals[1:] else ""
    limit = f" in {search.tools.timeout:g} s" if search.left < 1 else ""
    reason = f"the search found no proof{count}{limit}"
    return {
        "stop": "search",
        "reason": f"{reason}: {search.diagnosis}" if search.diagnosis else reason,
    }
