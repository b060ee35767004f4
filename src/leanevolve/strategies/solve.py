"""The search for one open declaration: refute it, or fill its holes. Nothing here is audited."""

import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from leanevolve.core.axioms import how_to_allow
from leanevolve.core.deadline import off_the_clock
from leanevolve.core.errors import LeanEvolveError
from leanevolve.core.values import CutShort, Disproof, Goal, Json, Result, UnauditedProof
from leanevolve.kernel.audit import refused, waiting
from leanevolve.kernel.declarations import Declaration
from leanevolve.kernel.workbench import Workbench
from leanevolve.llm.exchange import BudgetError, ContextFullError, OutOfTimeError, ProviderError
from leanevolve.prover import automation, schemas
from leanevolve.prover.counterexamples import refute
from leanevolve.search.checkpoints import Checkpoints
from leanevolve.search.goal_search import GoalSearch
from leanevolve.search.rounds import HoleMemory, PausedError
from leanevolve.search.unaudited import unaudited_proof, unfilled_hole, unresolved_result
from leanevolve.strategies.registry import run_strategy

REFUTE_SHARE = 0.25
# A call that the timeout ends is the provider's fault if it has taken this share of a hole's
# time, and this many times as long as the slowest reply before it.
SILENT_SHARE, SILENT_FACTOR = 1 / 3, 3

# Waits for the searches of other lemmas, and returns which of them were proved. If some of them
# go on in a later round, it raises `PausedError`.
type AwaitLemmas = Callable[[Collection[str]], Collection[str]]


def solve(
    search: GoalSearch, declaration: Declaration, await_lemmas: AwaitLemmas = lambda _: ()
) -> UnauditedProof:
    """Raises `PausedError` if the search goes on in the next round."""
    allowed, is_new = search.left, search.round.checkpoint is None
    if blocked := blocked_result(search.workbench, declaration):
        return UnauditedProof(result=blocked)
    checkpoints = Checkpoints(search, declaration, allowed)
    disproof = _disproof(search, declaration) if is_new else None
    ending: Json = {}
    cause: LeanEvolveError | None = None
    if disproof and declaration.whole:
        values = search.counterexamples[declaration.whole.id].values
        ending = {"counterexample": values, "stage": "counterexample"}
    else:
        try:
            _search_holes(search, declaration, checkpoints, await_lemmas)
        except BudgetError as stop:
            ending, cause = {"stop": "budget", "reason": f"budget stop: {stop}"}, stop
        except (ProviderError, ContextFullError) as stop:
            ending = {"stop": "provider", "reason": f"provider failure: {stop}"}
            cause = stop
    found = unaudited_proof(search, declaration)
    if found.complete:
        ending, cause = {"reason": _vacuity(search, declaration)}, None
    update = (ending or _why_open(search, declaration)) | spending(search)
    if not (found.complete or disproof):
        left = itertools.filterfalse(search.closed, declaration.goals)
        holes = (unfilled_hole(search, declaration, g, search.reductions.get(g.id)) for g in left)
        update["holes"] = tuple(holes)
    result = found.result.model_copy(update=update | {"seconds": round(checkpoints.seconds, 3)})
    return found.model_copy(
        update={"result": result, "disproof": disproof, "cut_short": cause and cut_short(cause)}
    )


def cut_short(error: LeanEvolveError) -> CutShort:
    fields = {"message": error.message, "recovery": error.recovery}
    return CutShort.model_validate({"exit_code": int(error.exit_class), **fields})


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


def _search_holes(
    search: GoalSearch,
    declaration: Declaration,
    checkpoints: Checkpoints,
    await_lemmas: AwaitLemmas,
) -> None:
    _fill_holes(search, declaration, checkpoints)
    proved = map(search.proved_at, declaration.goals)
    rests_on = {name for goal in proved for name in search.graph.waits_on(goal.id)}
    if not rests_on:
        return
    checkpoints.save()
    hoped = rests_on & search.usable - {declaration.id}
    with off_the_clock():
        failed = hoped - set(await_lemmas(hoped))
    if failed:
        search.grant(search.usable - failed)
        _fill_holes(search, declaration, checkpoints)
        checkpoints.save()


def _fill_holes(search: GoalSearch, declaration: Declaration, checkpoints: Checkpoints) -> None:
    """A hole that pauses lets the others have their part of the round."""
    paused = False
    # A reply at one hole may fill later ones too.
    for goal in itertools.filterfalse(search.closed, checkpoints.unfinished):
        try:
            with checkpoints.working_on(goal) as memory:
                _fill_hole(search, declaration, goal, memory)
        except PausedError:
            paused = True
        finally:
            if not search.tools.settings.pure:
                schemas.keep(search, goal)
    if paused:
        checkpoints.save()
        raise PausedError


def _fill_hole(
    search: GoalSearch, declaration: Declaration, goal: Goal, memory: HoleMemory
) -> None:
    tested = memory.state or (declaration.whole and declaration.whole.shape == goal.shape)
    seconds = min(3, REFUTE_SHARE * search.left)
    if not (search.tools.settings.pure or tested) and automation.disprove(search, goal, seconds):
        return
    search.silence = 0
    try:
        run_strategy(search, goal, memory)
    except OutOfTimeError:
        share, slowest = search.tools.timeout / len(declaration.goals), search.slowest_reply
        if slowest is None or search.silence > max(SILENT_SHARE * share, SILENT_FACTOR * slowest):
            raise ProviderError(
                f"No answer came from the model in the {search.silence:.1f} seconds "
                "that the goal had left.",
                "Check the provider, or raise --timeout if the model is slow; then resume the run.",
            ) from None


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
        # A proof that rests on its own theorem is a failed try, with nothing to wait for.
        lemmas = search.graph.waits_on(goal.id)
        if lemmas and declaration.id not in lemmas and not search.open_goals(goal):
            result = waiting(unresolved_result(search.workbench, declaration), lemmas)
            return result.model_dump(include={"stop", "reason", "depends_on"})
    if search.objection:
        result = refused(unresolved_result(search.workbench, declaration), search.objection)
        return result.model_dump(include={"stop", "reason"})
    count = f" for {len(left)} of {len(declaration.goals)} holes" if declaration.goals[1:] else ""
    limit = f" in {search.tools.timeout:g} s" if search.left < 1 else ""
    reason = f"the search found no proof{count}{limit}"
    details = "; ".join(filter(None, [*search.remarks, search.diagnosis]))
    return {"stop": "search", "reason": f"{reason}: {details}" if details else reason}
