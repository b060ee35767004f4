"""What a search found for a declaration: taken from its graph, or checked again from a record."""

import contextlib
import re
from collections.abc import Collection, Container

from leanevolve.core.attempts import Reduction, laid_out
from leanevolve.core.hashing import hash_json, sha256
from leanevolve.core.values import (
    Disproof,
    Fill,
    Goal,
    Proposal,
    Result,
    UnauditedProof,
    UnfilledHole,
)
from leanevolve.kernel.audit import refused
from leanevolve.kernel.declarations import Declaration
from leanevolve.kernel.gate import GateError, check_text
from leanevolve.kernel.workbench import Workbench
from leanevolve.search.assemble import assemble
from leanevolve.search.editing import fill_edit, with_indentation
from leanevolve.search.goal_search import MAX_CHECK_SECONDS, GoalSearch
from leanevolve.syntax.edits import Edit, column_of, hanging, line_starts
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


def unfilled_hole(
    search: GoalSearch, declaration: Declaration, goal: Goal, reduction: Reduction | None
) -> UnfilledHole:
    text, hole = search.workbench.source.text, next(h for h in declaration.holes if goal in h.goals)
    refutation, transcript = search.counterexamples.get(goal.id), search.transcripts.get(goal.id)
    return UnfilledHole(
        goal=goal.id,
        line=declaration.line_of(hole, text),
        column=column_of(text, hole.span[0]),
        sketch=reduction.proof if reduction else "",
        remaining=tuple(left.state for left in reduction.goals) if reduction else (),
        exhausted=bool(transcript and transcript.exhausted),
        false_when=refutation.values if refutation else search.suspicion or None,
    )


def _fills_every_hole(fills: Collection[Fill], declaration: Declaration) -> bool:
    in_place = any(fill.in_place for fill in fills)
    return in_place or (bool(fills) and len(fills) == len(declaration.holes))


def _command_hash(workbench: Workbench, declaration: Declaration) -> str:
    return sha256(workbench.source.text[slice(*declaration.command)])[:24]


def _hole_fills(search: GoalSearch, declaration: Declaration) -> tuple[Fill, ...]:
    return tuple(
        Fill(
            hole=index,
            shapes=tuple(goal.shape for goal in hole.goals),
            proposals=tuple(search.recursive.get(g.id) or _readable(search, g) for g in hole.goals),
            waits_on=tuple({name: 0 for g in hole.goals for name in search.graph.waits_on(g.id)}),
        )
        for index, hole in enumerate(declaration.holes)
        if hole.goals and not hole.obstacle and all(map(search.closed, hole.goals))
    )


def _in_place(search: GoalSearch, declaration: Declaration, fills: Collection[Fill]) -> Proposal:
    workbench, helpers = search.workbench, dict[str, str]()
    edits = [fill_edit(workbench, declaration, fill, helpers) for fill in fills]
    command = with_indentation(workbench.source.text, declaration, edits)
    return Proposal(proof=command, helpers="\n\n".join(helpers.values()), in_place=True)


def spliced(
    search: GoalSearch, declaration: Declaration, goal: Goal, tactics: Proposal
) -> Proposal:
    """The command with these tactics at the hole of `goal`, and with its closed holes filled."""
    index, hole = next((i, h) for i, h in enumerate(declaration.holes) if goal in h.goals)
    others = [fill for fill in _hole_fills(search, declaration) if fill.hole != index]
    own = Fill(hole=index, shapes=(), proposals=(tactics,) * len(hole.goals))
    return _in_place(search, declaration, [*others, own])


def as_command(search: GoalSearch, declaration: Declaration) -> Proposal:
    """The command with all that the search has closed."""
    whole = _whole_fill(search, declaration)
    return _in_place(search, declaration, [whole] if whole else _hole_fills(search, declaration))


def _whole_fill(search: GoalSearch, declaration: Declaration) -> Fill | None:
    for hole in declaration.goals[:1]:
        goal = search.proved_at(hole)
        step = search.graph.best_step(goal.id) if search.graph.closed(goal.id) else None
        if step and step.proposal.in_place:
            return Fill(
                hole=0,
                shapes=(_command_hash(search.workbench, declaration),),
                proposals=(_readable(search, goal),),
                waits_on=tuple(search.graph.waits_on(goal.id)),
            )
    return None


def _fills(search: GoalSearch, declaration: Declaration) -> tuple[Fill, ...]:
    if whole := _whole_fill(search, declaration):
        return (whole,)
    fills = _hole_fills(search, declaration)
    if not (search.recursive and _fills_every_hole(fills, declaration)):
        return fills
    # Calls of the theorem count only once Lean has seen that they all terminate together.
    search.submit(declaration.goals[0], _in_place(search, declaration, fills), "prover")
    search.recursive.clear()
    return _fills(search, declaration)


def unaudited_proof(search: GoalSearch, declaration: Declaration) -> UnauditedProof:
    """The proofs of the holes that the search has closed."""
    fills = _fills(search, declaration)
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
    fills: list[Fill] = []
    for fill in given.fills if not declaration.failed else ():
        if fill.in_place:
            fills = _rechecked_in_place(workbench, declaration, fill)
            break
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
        "proof",
        "axioms",
    )
    result = given.result.moved(stated.line - given.result.line)
    result = result.model_copy(update={key: getattr(stated, key) for key in own})
    complete = _fills_every_hole(fills, declaration)
    if given.found and not (complete or disproof):
        result = refused(result, "its proof does not check here")
    return UnauditedProof(result=result, fills=tuple(fills), complete=complete, disproof=disproof)


def _rechecked_in_place(workbench: Workbench, declaration: Declaration, fill: Fill) -> list[Fill]:
    """Nothing if the command has changed, since the proof would overwrite that edit."""
    unchanged = fill.shapes == (_command_hash(workbench, declaration),) and not fill.proposals[1:]
    if unchanged and declaration.whole and declaration.goals:
        step = workbench.submit(declaration.whole, fill.proposals[0], MAX_CHECK_SECONDS).step
        if step and not step.premises:
            return [fill.model_copy(update={"hole": 0, "waits_on": step.waits_on})]
    return []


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
