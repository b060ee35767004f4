"""From a file's settlements to audited results. Only this turns a search's find into `proved`."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

from leanevolve.core.declarations import Declaration
from leanevolve.core.errors import InfrastructureError
from leanevolve.core.values import Disproof, Result, UnauditedProof
from leanevolve.kernel import gate
from leanevolve.kernel.audit import BuildRefusalError, audit_edit
from leanevolve.kernel.workbench import Workbench
from leanevolve.search.editing import Settled, proof_edits, refutation_edits, refuted_name
from leanevolve.strategies.solve import blank_result, fills_every_hole
from leanevolve.syntax.edits import Edit, apply_edits, edited_span
from leanevolve.workers.protocol import (
    Finding,
    KernelRefusalError,
    WorkerDiedError,
    WorkerFaultError,
    WorkerTimeoutError,
    claim,
)


@dataclass
class Conclusion:
    results: list[Result] = field(default_factory=list)
    # What passed the audit, and the edits that put its proofs in the file.
    kept: list[UnauditedProof] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    # The file with its refutations, if it has any.
    refutations: str = ""


def rechecked(
    workbench: Workbench, settlements: Iterable[UnauditedProof], seconds: float
) -> list[Settled]:
    """Settlements from a record or another machine, with only the parts that hold here and now."""
    declarations = {declaration.name: declaration for declaration in workbench.declarations}
    settled = []
    for settlement in settlements:
        name, meaning = settlement.result.name, settlement.result.statement_hash
        if name.startswith("example@") and name not in declarations:
            # An example is named by its line, which an edit above it moves.
            examples = (d for d in declarations.values() if d.is_example)
            name = next(
                (d.name for d in examples if blank_result(workbench, d).statement_hash == meaning),
                name,
            )
        if not (declaration := declarations.pop(name, None)):
            continue
        free = dict(enumerate(declaration.holes))
        fills = []
        for fill in settlement.fills:
            same = [
                i for i, hole in free.items() if tuple(g.shape for g in hole.goals) == fill.shapes
            ]
            if not same or not fill.shapes or len(fill.proposals) != len(fill.shapes):
                continue
            pairs = zip(free.pop(same[0]).goals, fill.proposals, strict=True)
            steps = [workbench.submit(goal, proposal, seconds).step for goal, proposal in pairs]
            if all(step and not step.premises for step in steps):
                waits_on = tuple({name: 0 for step in steps if step for name in step.waits_on})
                fills.append(fill.model_copy(update={"hole": same[0], "waits_on": waits_on}))
        disproof = _rechecked_disproof(workbench, declaration, settlement.disproof, seconds)
        stated = blank_result(workbench, declaration)
        known = ("status", "rung", "statement", "statement_hash", "line", "proof", "axioms")
        result = settlement.result.model_copy(update={key: getattr(stated, key) for key in known})
        complete = fills_every_hole(fills, declaration)
        if (settlement.complete and not complete) or (settlement.disproof and not disproof):
            result = audit_refused(result, "its proof does not check here")
        checked = UnauditedProof(
            result=result, fills=tuple(fills), complete=complete, disproof=disproof
        )
        settled.append((declaration, checked))
    return settled


def _rechecked_disproof(
    workbench: Workbench, declaration: Declaration, given: Disproof | None, seconds: float
) -> Disproof | None:
    negation = given and declaration.whole and workbench.negation(declaration.whole)
    if not (given and negation and workbench.submit(negation, given.proposal, seconds).closes):
        return None
    # The wording goes in a file, so it stands only if Lean reads it as that negation.
    hints = []
    with contextlib.suppress(gate.GateError):
        gate.check_text(given.statement)
        hints = [given.statement]
    statement = (workbench.ask(negation, "describe", hints=hints) or {}).get("statement")
    return Disproof(statement=statement, proposal=given.proposal) if statement else None


def audit_refused(result: Result, why: str) -> Result:
    return result.model_copy(update={"stop": "audit", "reason": f"the audit refused it: {why}"})


def _waiting(result: Result, lemmas: Iterable[str]) -> Result:
    names = tuple(sorted(set(lemmas)))
    reason = f"waits on {', '.join(names)}, which still rests on `sorry`"
    return result.model_copy(update={"stop": "waits", "reason": reason, "depends_on": names})


def grounded(settled: Sequence[Settled], elsewhere: Collection[str]) -> list[Settled]:
    """Without the fills that rest on a lemma that is proved neither here nor `elsewhere`."""
    proved = {s.result.name for _, s in settled if s.complete} | set(elsewhere)
    kept = []
    for declaration, settlement in settled:
        fills = tuple(fill for fill in settlement.fills if proved.issuperset(fill.waits_on))
        if fills != settlement.fills:
            lemmas = (
                name for fill in settlement.fills for name in fill.waits_on if name not in proved
            )
            settlement = UnauditedProof(result=_waiting(settlement.result, lemmas), fills=fills)
        kept.append((declaration, settlement))
    return kept if kept == list(settled) else grounded(kept, elsewhere)


def _passing(
    items: Sequence[Settled], audit: Callable[[Sequence[Settled]], list[Finding]]
) -> dict[Declaration, Finding | str]:
    """Audit all together. If that fails, halve until those at fault are known."""
    accepted: list[Settled] = []
    outcome: dict[Declaration, Finding | str] = {}

    def admit(group: Sequence[Settled]) -> None:
        try:
            findings = audit([*accepted, *group])
        except (
            BuildRefusalError,
            KernelRefusalError,
            WorkerFaultError,
            WorkerTimeoutError,
        ) as refusal:
            if len(group) == 1:
                outcome[group[0][0]] = str(refusal)[:500]
            else:
                admit(group[: len(group) // 2])
                admit(group[len(group) // 2 :])
            return
        except WorkerDiedError as death:
            raise InfrastructureError(
                f"The audit could not finish: {death}", "Run `leanevolve doctor`, then --resume."
            ) from None
        accepted.extend(group)
        outcome.update(zip((declaration for declaration, _ in accepted), findings, strict=True))

    if items:
        admit(items)
    return outcome


def _audit_proofs(workbench: Workbench, group: Sequence[Settled]) -> list[Finding]:
    source = workbench.source
    edits = [edit for some in proof_edits(source.text, group).values() for edit in some]
    names = [f"_example_{d.line}" if d.is_example else d.constant for d, _ in group]
    # An example leaves no constant, so the judge reads a copy in which it is a definition.
    naming = [
        Edit(d.keyword, d.keyword + len("example"), f"def _root_.{name}")
        for (d, _), name in zip(group, names, strict=True)
        if d.is_example
    ]
    if naming:
        audit_edit(workbench.pool, source, apply_edits(source.text, edits), [])
    edited = apply_edits(source.text, edits + naming)
    return audit_edit(workbench.pool, source, edited, [claim(name, name) for name in names])


def _with_refutations(workbench: Workbench, group: Sequence[Settled]) -> str:
    text = workbench.source.text
    edits = (e for d, s in group if s.disproof for e in refutation_edits(text, d, s.disproof))
    return apply_edits(text, edits)


def _audit_refutations(workbench: Workbench, group: Sequence[Settled]) -> list[Finding]:
    claims = [claim(refuted_name(d.name), d.constant, negated=True) for d, _ in group]
    return audit_edit(workbench.pool, workbench.source, _with_refutations(workbench, group), claims)


def conclude(
    workbench: Workbench, settled: Sequence[Settled], elsewhere: Collection[str] = ()
) -> Conclusion:
    """Audit the file with all that was found. `elsewhere` names lemmas proved in other files."""
    settled = grounded(settled, elsewhere)
    allowed = workbench.pool.settings.allowed_axioms
    outcome = _passing(
        [item for item in settled if item[1].fills], lambda g: _audit_proofs(workbench, g)
    )
    refused = {d: why for d, why in outcome.items() if isinstance(why, str)}
    if refused:
        # Other fills may rest on those, so what is left is grounded and audited again.
        rest = [
            (d, UnauditedProof(result=audit_refused(s.result, refused[d])) if d in refused else s)
            for d, s in settled
        ]
        if grounded(rest, elsewhere) != rest:
            return conclude(workbench, rest, elsewhere)
        settled = rest
    false = [item for item in settled if item[1].disproof]
    outcome |= _passing(false, lambda group: _audit_refutations(workbench, group))
    text = workbench.source.text
    edits = proof_edits(text, [item for item in settled if item[1].fills])
    conclusion = Conclusion(edits=[edit for some in edits.values() for edit in some])
    disproved = []
    for declaration, settlement in settled:
        result, found = settlement.result, outcome.get(declaration, "")
        if isinstance(found, str):
            result = audit_refused(result, found) if found else result
        elif settlement.complete or settlement.disproof:
            own = edits.get(declaration, [])
            if settlement.disproof:
                own = refutation_edits(text, declaration, settlement.disproof)
            result = _audited(result, found, allowed, refuted=bool(settlement.disproof))
            proof = (
                own[0].text.strip()
                if settlement.disproof
                else edited_span(text, declaration.command, own)
            )
            result = result.model_copy(update={"proof": proof})
        if result.status == "refuted":
            disproved.append((declaration, settlement))
        if settlement.fills or result.status == "refuted":
            conclusion.kept.append(settlement)
        conclusion.results.append(result)
    conclusion.refutations = _with_refutations(workbench, disproved) if disproved else ""
    return conclusion


def _audited(result: Result, found: Finding, allowed: Collection[str], refuted: bool) -> Result:
    if found.holds and found.unfinished:
        return _waiting(result, found.waits_on)
    if fault := found.fault(allowed, allowed):
        return audit_refused(result, fault)
    values = result.counterexample
    reason = (f"false when {values}" if values else "its negation is proved") if refuted else None
    update = {
        "status": "refuted" if refuted else "proved",
        "rung": "audited",
        "stop": "",
        "reason": reason or ("" if result.stop else result.reason),
        "axioms": tuple(sorted([*found.imported, *found.declared])),
    }
    return result.model_copy(update=update)
