"""Auditing one problem as a file of its own, exactly as the run stores it."""

from dataclasses import replace

from leanevolve.core.values import Result, UnauditedProof
from leanevolve.kernel.audit import refused
from leanevolve.kernel.builds import Builder, building
from leanevolve.kernel.declarations import Declaration
from leanevolve.kernel.workbench import Workbench
from leanevolve.search.editing import proof_edits, refutation_edits, removal
from leanevolve.search.inputs import Input
from leanevolve.syntax.edits import apply_edits
from leanevolve.workflows.audit_file import REFUSALS, AuditedFile, audit_text, claim_of, with_proof


def _with_false_theorem(original: str, declaration: Declaration, kept: str) -> str:
    """A kept refutation, with the theorem that it refutes back in its place."""
    start, end, _ = removal(original, declaration)
    after = original[end:].rstrip("\n")
    return f"{kept.rstrip('\n').removesuffix(after)}\n\n{original[start:]}"


def audit_kept(
    builder: Builder,
    workbench: Workbench,
    declaration: Declaration,
    result: Result,
    kept: str,
    refuted: bool,
) -> Result:
    """Audit the file that is kept for a problem.

    A refutation is held to the false theorem, but is kept without it. So that form is audited too.
    """
    source, claim = workbench.source, claim_of(declaration, refuted)
    try:
        text = _with_false_theorem(source.text, declaration, kept) if refuted else kept
        [audited] = audit_text(builder, source, text, [(result, claim)]).results
        if audited.status == "refuted":
            without = replace(
                source, text=apply_edits(source.text, [removal(source.text, declaration)])
            )
            audit_text(builder, without, kept, [])
        return audited
    except REFUSALS as refusal:
        return refused(result, refusal)


def audit_problem(
    workbench: Workbench, declaration: Declaration, found: UnauditedProof
) -> AuditedFile:
    text, searched = workbench.source.text, [(declaration, found)]
    given, refuted = Input("", text.encode()), found.disproof is not None
    edits = (refutation_edits if refuted else proof_edits)(workbench, searched)
    result = with_proof(text, declaration, found.result, edits, refuted)
    kept = apply_edits(text, edits)
    if refuted:
        kept = apply_edits(text, [*edits, removal(text, declaration)]).rstrip("\n") + "\n"
    with building(workbench.pool) as builder:
        result = audit_kept(builder, workbench, declaration, result, kept, refuted)
    return (
        AuditedFile(given, [result], refutations=kept)
        if refuted
        else AuditedFile(given, [result], edits)
    )
