"""Settling one open declaration: refute it, or fill its holes. Nothing here is audited yet."""

import re
import time
from collections.abc import Callable, Collection
from typing import Any

from leanevolve.core.attempts import laid_out
from leanevolve.core.deadline import Deadline
from leanevolve.core.declarations import Declaration
from leanevolve.core.hashing import hash_json
from leanevolve.core.values import Disproof, Fill, Goal, Proposal, Result, UnauditedProof
from leanevolve.kernel.workbench import Workbench
from leanevolve.llm.exchange import BudgetError, ContextFullError, OutOfTimeError, ProviderError
from leanevolve.prover import schemas
from leanevolve.prover.counterexamples import refute
from leanevolve.search.assemble import assemble
from leanevolve.search.goal_search import GoalSearch
from leanevolve.search.helpers import without_unused
from leanevolve.strategies.dispatch import run_strategy
from leanevolve.syntax.edits import Edit, apply_edits, hanging, line_starts
from leanevolve.syntax.lexer import code_tokens

REFUTE_SHARE = 0.25

# Waits for other searches, and returns which of the lemmas they proved.
type Awaiting = Callable[[Collection[str]], Collection[str]]


def blank_result(workbench: Workbench, declaration: Declaration) -> Result:
    goals = [declaration.whole] if declaration.whole else declaration.goals
    meaning = [declaration.statement, [goal.shape for goal in goals], workbench.source.modules]
    return Result(
        name=declaration.name,
        status="unresolved",
        statement=declaration.statement,
        statement_hash=hash_json(meaning),
        line=declaration.line,
        goals=tuple(goal.id for goal in declaration.goals),
    )


def solve(
    search: GoalSearch,
    declaration: Declaration,
    await_lemmas: Awaiting = lambda _: (),
) -> UnauditedProof:
    allowed = search.left
    for goal in declaration.goals[:1]:
        search.workbench.warm(goal)
    search.deadline, started = Deadline(allowed), time.monotonic()
    for goal in declaration.goals:
        search.add_goal(goal, "hole")
    ending: dict[str, Any] = {}
    disproof = _disproof(search, declaration)
    if disproof and declaration.whole:
        values = search.counterexamples[declaration.whole.id].values
        ending = {"counterexample": values, "stage": "counterexample"}
    else:
        try:
            _fill_holes(search, declaration)
            rests_on = {
                name for goal in declaration.goals for name in search.graph.waits_on(goal.id)
            }
            hoped = rests_on & search.usable - {declaration.name}
            if failed := hoped - set(await_lemmas(hoped)):
                search.grant(search.usable - failed)
                _fill_holes(search, declaration)
        except BudgetError as stop:
            ending = {"stop": "budget", "reason": f"budget stop: {stop}"}
        except (ProviderError, ContextFullError) as stop:
            ending = {"stop": "provider", "reason": f"provider failure: {stop}"}
    fills = () if disproof else fills_of(search, declaration)
    complete = fills_every_hole(fills, declaration)
    if complete:
        ending = {"reason": _vacuity(search, declaration)}
    ending = ending or _why_open(search, declaration)
    ending |= spending(search)
    measures = {
        "stage": search.stage,
        "claimed": search.claimed,
        "attempts": search.attempts,
        "error_classes": tuple(search.error_classes),
        "seconds": round(time.monotonic() - started, 3),
    }
    result = blank_result(search.workbench, declaration).model_copy(update=measures | ending)
    return UnauditedProof(result=result, fills=fills, complete=complete, disproof=disproof)


def spending(search: GoalSearch) -> dict[str, Any]:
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
    found = search.refute(declaration.whole, seconds, "negation")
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


def _fill_holes(search: GoalSearch, declaration: Declaration) -> None:
    pure = search.tools.settings.pure
    goals = [goal for goal in declaration.goals if not search.closed(goal)]
    for index, goal in enumerate(goals):
        later = search.left * (1 - 1 / (len(goals) - index))
        search.deadline = Deadline(search.left - later)
        try:
            tested = declaration.whole and declaration.whole.shape == goal.shape
            if pure or tested or not search.refute(goal, min(3, REFUTE_SHARE * search.left)):
                run_strategy(search, goal)
        except OutOfTimeError:
            continue
        finally:
            search.deadline = Deadline(search.left + later)
            if search.tools.library and not pure:
                schemas.keep(
                    search.tools.library, search.workbench, search.graph, goal, search.subject
                )


def fills_of(search: GoalSearch, declaration: Declaration) -> tuple[Fill, ...]:
    return tuple(
        Fill(
            hole=index,
            shapes=tuple(goal.shape for goal in hole.goals),
            proposals=tuple(_readable(search, goal) for goal in hole.goals),
            waits_on=tuple({name: 0 for g in hole.goals for name in search.graph.waits_on(g.id)}),
        )
        for index, hole in enumerate(declaration.holes)
        if hole.goals and not hole.obstacle and all(map(search.closed, hole.goals))
    )


def fills_every_hole(fills: Collection[Fill], declaration: Declaration) -> bool:
    """A `sorry` from a macro leaves no hole, and then nothing fills the declaration."""
    return bool(fills) and len(fills) == len(declaration.holes)


def _readable(search: GoalSearch, goal: Goal) -> Proposal:
    """The assembled proof, with each search such as `exact?` replaced by what it finds."""
    proposal = assemble(search.graph, goal.id)
    text = laid_out(proposal)
    asking = {t.start for t in code_tokens(text) if re.fullmatch(r"[a-z_]+\?", t.text)}
    if not asking:
        return proposal
    attempt = search.workbench.submit(goal, proposal, max(60, search.left))
    lines = line_starts(text)
    ends = {start: end for block in attempt.outline for start, end in block}
    found: dict[int, Edit] = {}
    for message in attempt.messages:
        start = lines[message.line - 1] + message.column
        advice = re.match(r"Try th\w+:\s*(?:\[apply\] )?(.+(?:\n {4,}.+)*)", message.text)
        if advice and start in asking:
            end = ends.get(start) or start + len(text[start:].partition("?")[0]) + 1
            found.setdefault(start, Edit(start, end, hanging(advice[1], message.column)))
    seam = len(proposal.helpers)
    helpers = apply_edits(proposal.helpers, [e for e in found.values() if e.start < seam])
    proof = apply_edits(text, found.values())[len(helpers) :].removeprefix("\nby\n")
    plain = without_unused(Proposal(helpers=helpers, proof=proof))
    return plain if search.workbench.submit(goal, plain, max(60, search.left)).closes else proposal


def _vacuity(search: GoalSearch, declaration: Declaration) -> str:
    whole = declaration.whole
    if (
        whole
        and not search.tools.settings.pure
        and refute.contradictory(search.workbench, whole, 1)
    ):
        return "its hypotheses are contradictory, so it holds vacuously"
    return ""


def _why_open(search: GoalSearch, declaration: Declaration) -> dict[str, Any]:
    if not declaration.holes:
        return {"stop": "data", "reason": "its `sorry` comes from a macro, so it is left alone"}
    for goal in declaration.goals:
        if found := search.counterexamples.get(goal.id):
            where = f" when {found.values}" if found.values else ""
            conclusion = " ".join(goal.state.rpartition("⊢")[2].split())
            reason = f"a wrong sketch: the hole `{conclusion}` is false{where}"
            return {"stop": "search", "reason": reason}
    left = [goal for goal in declaration.goals if not search.closed(goal)]
    if not left:
        return {"stop": "data", "reason": next(h.obstacle for h in declaration.holes if h.obstacle)}
    for goal in left:
        if (lemmas := search.graph.waits_on(goal.id)) and not search.open_goals(goal):
            reason = f"waits on {', '.join(lemmas)}, which still rests on `sorry`"
            return {"stop": "waits", "reason": reason, "depends_on": tuple(lemmas)}
    count = f" for {len(left)} of {len(declaration.goals)} holes" if declaration.goals[1:] else ""
    limit = f" in {search.tools.timeout:g} s" if search.left < 1 else ""
    reason = f"the search found no proof{count}{limit}"
    return {
        "stop": "search",
        "reason": f"{reason}: {search.diagnosis}" if search.diagnosis else reason,
    }
