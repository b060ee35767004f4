"""One settled theorem as a file of its own, audited in the very form in which it is kept."""

from dataclasses import replace

from leanevolve.core.declarations import Declaration
from leanevolve.core.values import Result, UnauditedProof
from leanevolve.kernel.audit import BuildRefusalError, audit_edit
from leanevolve.kernel.workbench import Workbench
from leanevolve.search.editing import refutation_edits, refuted_name
from leanevolve.syntax.edits import Edit, apply_edits
from leanevolve.workers.protocol import (
    KernelRefusalError,
    WorkerError,
    claim,
)
from leanevolve.workflows.conclude import audit_refused, conclude


def removal(text: str, declaration: Declaration) -> Edit:
    """The edit that takes a declaration out, with the blank lines after it."""
    start, end = declaration.command
    rest = text[end:]
    return Edit(start, len(text) - len(rest.lstrip("\n")), "")


def standalone(
    workbench: Workbench, declaration: Declaration, settlement: UnauditedProof
) -> tuple[Result, str]:
    """The audited result, and its file if it is proved or refuted."""
    if not (settlement.complete or settlement.disproof):
        return settlement.result, ""
    conclusion = conclude(workbench, [(declaration, settlement)])
    [result], text = conclusion.results, workbench.source.text
    if result.status == "unresolved":
        return result, ""
    if not settlement.disproof:
        return result, apply_edits(text, conclusion.edits)
    # That audit held the refutation against the false theorem, which follows it. The file that is
    # kept goes without the theorem, and so gets an audit of its own.
    gone = removal(text, declaration)
    kept = apply_edits(text, [*refutation_edits(text, declaration, settlement.disproof), gone])
    kept, name = kept.rstrip("\n") + "\n", refuted_name(declaration.name)
    original = replace(workbench.source, text=apply_edits(text, [gone]))
    allowed = workbench.pool.settings.allowed_axioms
    try:
        [found] = audit_edit(workbench.pool, original, kept, [claim(name, name)])
        fault = found.fault(allowed, allowed)
    except (BuildRefusalError, KernelRefusalError, WorkerError) as refusal:
        fault = str(refusal)[:500]
    if fault:
        return audit_refused(settlement.result, fault), ""
    return result, kept
