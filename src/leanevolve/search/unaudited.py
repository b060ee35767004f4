"""What a search found for a declaration: taken from its graph, or checked again from a record."""

import contextlib
import re
from collections.abc import Collection, Container

from leanevolve.core.attempts import laid_out
from leanevolve.core.hashing import hash_json
from leanevolve.core.values import Disproof, Fill, Goal, Proposal, Result, UnauditedProof
from leanevolve.kernel.audit import refused
from leanevolve.kernel.declarations import Declaration
from leanevolve.kernel.gate import GateError, check_text
from leanevolve.kernel.workbench import Workbench
from leanevolve.search.assemble import assemble
from leanevolve.search.goal_search import MAX_CHECK_SECONDS, GoalSearch
from leanevolve.syntax.edits import Edit, hanging, line_starts
from leanevolve.syntax.lexer import code_tokens
from leanevolve.syntax.proofs import edited_proposal, without_unused


def unresolved_result(workbench: Workbench, declaration: Declaration) -> Result:
    goals = [declaration.whole] if declaration.whole else declaration.goals
    meaning = [declaration.statement, [goal.shape for goal in goals], workbench.source.modules]
    return Result(
        name=declaration.name,
        status="unresolved",
        statement=declaration.statement,
        statement_hash=hash_json(meaning),
        module=declaration.module,
        line=declaration.line,
        goals=tuple(goal.id for goal in declaration.goals),
    )


def _fills_every_hole(fills: Collection[Fill], declaration: Declaration) -> bool:
    return bool(fills) and len(fills) == len(declaration.holes)


def unaudited_proof(search: GoalSearch, declaration: Declaration) -> UnauditedProof:
    """The proofs of the holes that the search has closed."""
    fills = tuple(
        Fill(
            hole=index,
            shapes=tuple(goal.shape for goal in hole.goals),
            proposals=tuple(_readable(search, goal) for goal in hole.goals),
            waits_on=tuple({name: 0 for g in hole.goals for name in search.graph.waits_on(g.id)}),
        )
        for index, hole in enumerate(declaration.holes)
        if hole.goals and not hole.obstacle and all(map(search.closed, hole.goals))
    )
    measures = {
        "stage": search.stage,
        "claimed": search.claimed,
        "attempts": search.attempts,
        "error_classes": tuple(search.error_classes),
    }
    result = unresolved_result(search.workbench, declaration).model_copy(update=measures)
    return UnauditedProof(
        result=result, fills=fills, complete=_fills_every_hole(fills, declaration)
    )


def as_submitted(search: GoalSearch, declaration: Declaration, why_open: str) -> UnauditedProof:
    """For steps that were given, not searched for. `why_open` is the reason if a hole is left."""
    found = unaudited_proof(search, declaration)
    stopped = found.result.stopped("search", why_open)
    return found if found.complete else found.model_copy(update={"result": stopped})


def _readable(search: GoalSearch, goal: Goal) -> Proposal:
    """The assembled proof, with each search such as `exact?` replaced by what it finds."""
    workbench = search.workbench
    proposal = assemble(workbench, search.graph, goal.id)
    text = laid_out(proposal)
    asking = {t.start for t in code_tokens(text) if re.fullmatch(r"[a-z_]+\?", t.text)}
    if not asking:
        return proposal
    attempt = workbench.submit(goal, proposal, max(60, search.left))
    lines = line_starts(text)
    ends = {start: end for block in attempt.outline for start, end in block}
    found: dict[int, Edit] = {}
    for message in attempt.messages:
        start = lines[message.line - 1] + message.column
        advice = re.match(r"Try th\w+:\s*(?:\[apply\] )?(.+(?:\n {4,}.+)*)", message.text)
        if advice and start in asking:
            end = ends.get(start) or start + len(text[start:].partition("?")[0]) + 1
            found.setdefault(start, Edit(start, end, hanging(advice[1], message.column)))
    plain = without_unused(edited_proposal(proposal, found.values()))
    return plain if workbench.submit(goal, plain, max(60, search.left)).closes else proposal


def matching_declaration(
    workbench: Workbench, result: Result, used: Container[Declaration] = ()
) -> Declaration | None:
    """The open declaration that a result is about, in its file as it is now."""
    unused = [found for found in workbench.declarations if found not in used]
    named = [found for found in unused if found.name == result.name]
    if not result.name.startswith("example@"):
        return next(iter(named), None)
    # An example is named by its line, which an edit above it moves.
    examples = (found for found in (*named, *unused) if found.is_example)
    meaning = result.statement_hash
    same = (d for d in examples if unresolved_result(workbench, d).statement_hash == meaning)
    return next(same, next(iter(named), None))


def rechecked(
    workbench: Workbench, declaration: Declaration, given: UnauditedProof
) -> UnauditedProof:
    """A proof from a record or another machine, with only the parts that hold here and now."""
    free = dict(enumerate(declaration.holes))
    fills = []
    for fill in given.fills if not declaration.failed else ():
        same = [i for i, hole in free.items() if tuple(g.shape for g in hole.goals) == fill.shapes]
        if not same and declaration.is_example and not given.result.module:
            # Release 0.1.0 stated an example's goals under more section variables.
            same = [i for i in free if i == fill.hole and len(free[i].goals) == len(fill.shapes)]
        if not same or not fill.shapes or len(fill.proposals) != len(fill.shapes):
            continue
        pairs = zip(free.pop(same[0]).goals, fill.proposals, strict=True)
        steps = [
            workbench.submit(goal, proposal, MAX_CHECK_SECONDS).step for goal, proposal in pairs
        ]
        if all(step and not step.premises for step in steps):
            waits_on = tuple({name: 0 for step in steps if step for name in step.waits_on})
            fills.append(fill.model_copy(update={"hole": same[0], "waits_on": waits_on}))
    disproof = given.disproof and _rechecked_disproof(workbench, declaration, given.disproof)
    stated = unresolved_result(workbench, declaration)
    own = (
        "name",
        "status",
        "rung",
        "statement",
        "statement_hash",
        "module",
        "line",
        "proof",
        "axioms",
    )
    result = given.result.model_copy(update={key: getattr(stated, key) for key in own})
    complete = _fills_every_hole(fills, declaration)
    if given.found and not (complete or disproof):
        result = refused(result, "its proof does not check here")
    return UnauditedProof(result=result, fills=tuple(fills), complete=complete, disproof=disproof)


def _rechecked_disproof(
    workbench: Workbench, declaration: Declaration, given: Disproof
) -> Disproof | None:
    negation = declaration.whole and workbench.negation(declaration.whole)
    if not (negation and workbench.submit(negation, given.proposal, MAX_CHECK_SECONDS).closes):
        return None
    # The wording goes in a file, so it stands only if Lean reads it as that negation.
    hints = []
    with contextlib.suppress(GateError):
        check_text(given.statement)
        hints = [given.statement]
    statement = (workbench.ask(negation, "describe", hints=hints) or {}).get("statement")
    return Disproof(statement=statement, proposal=given.proposal) if statement else None
