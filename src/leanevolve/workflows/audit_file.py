"""Auditing one file with all that was found for it, and finding the proofs that are at fault."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from leanevolve.core.values import Result
from leanevolve.kernel.audit import Audit, audit, refused, waiting
from leanevolve.kernel.builds import Builder, BuildError
from leanevolve.kernel.declarations import Declaration
from leanevolve.kernel.workbench import Workbench
from leanevolve.search.editing import (
    Searched,
    edited_declaration,
    proof_edits,
    refutation_edits,
    sharing_blocks,
)
from leanevolve.search.inputs import Input
from leanevolve.syntax.edits import Edit, apply_edits, as_saved
from leanevolve.syntax.names import refuted_name
from leanevolve.workers.judge import Claim, KernelRefusalError
from leanevolve.workers.protocol import Source, WorkerError

# What makes the audit refuse a file as a whole.
REFUSALS = (BuildError, KernelRefusalError, WorkerError)


@dataclass(frozen=True)
class AuditedFile:
    given: Input
    results: Sequence[Result]
    # The edits that put its audited proofs in the file, and the module compiled with them.
    edits: Sequence[Edit] = ()
    output: Path | None = None
    # The file with its audited refutations, if it has any.
    refutations: str = ""
    # Why it is not to be written, although its proofs passed.
    withheld: str = ""

    @property
    def edited(self) -> bytes:
        return as_saved(self.given.original, self.edits) if self.edits else self.given.original


def claim_of(declaration: Declaration, refuted: bool) -> Claim:
    proof = refuted_name(declaration.name) if refuted else declaration.constant
    return Claim(proof, declaration.constant, negated=refuted)


def with_proof(
    text: str, declaration: Declaration, result: Result, edits: Sequence[Edit], refuted: bool
) -> Result:
    """The result with the proof and the remark that it has if the audit accepts it."""
    proof, reason = (
        edited_declaration(text, declaration, edits),
        "" if result.stop else result.reason,
    )
    if refuted:
        proof = proof.removesuffix(text[slice(*declaration.command)]).strip()
        values = result.counterexample
        reason = f"false when {values}" if values else "its negation is proved"
    return result.model_copy(update={"proof": proof, "reason": reason, "depends_on": ()})


def audit_text(
    builder: Builder, original: Source, text: str, claims: Sequence[tuple[Result, Claim]]
) -> Audit:
    """Audit an edit of a user's file under the [kernel] settings."""
    settings, edited = builder.pool.settings, replace(original, text=text)
    return audit(builder, original, edited, claims, settings.policy, settings.file_seconds)


class _Passed(NamedTuple):
    searched: Sequence[Searched]
    edits: Sequence[Edit]
    audit: Audit


class _FileAudit:
    def __init__(
        self, builder: Builder, workbench: Workbench, searched: Sequence[Searched]
    ) -> None:
        self._builder, self._workbench = builder, workbench
        self.results = {declaration: found.result for declaration, found in searched}

    def _attempt(self, group: Sequence[Searched], refuted: bool) -> _Passed:
        source = self._workbench.source
        edits = (refutation_edits if refuted else proof_edits)(self._workbench, group)
        claims = [
            (with_proof(source.text, d, found.result, edits, refuted), claim_of(d, refuted))
            for d, found in group
        ]
        return _Passed(
            group, edits, audit_text(self._builder, source, apply_edits(source.text, edits), claims)
        )

    def _buildable(self, searched: Sequence[Searched], refuted: bool) -> _Passed | None:
        """Audit all together. If the file is refused, halve until those at fault are known."""
        passed: _Passed | None = None
        pending = [searched]
        while pending:
            group = pending.pop()
            try:
                passed = self._attempt([*(passed.searched if passed else ()), *group], refuted)
            except REFUSALS as refusal:
                if group[1:] and (group is not searched or self._passes_unedited()):
                    pending += [group[len(group) // 2 :], group[: len(group) // 2]]
                else:
                    self.results |= {d: refused(found.result, refusal) for d, found in group}
        return passed

    def _passes_unedited(self) -> bool:
        with contextlib.suppress(*REFUSALS):
            return bool(self._attempt([], refuted=False))
        return False

    def _grounded(self, searched: Sequence[Searched], elsewhere: Collection[str]) -> list[Searched]:
        """Without the proofs that use a lemma which is proved neither here nor `elsewhere`."""
        proved, kept = {*elsewhere, *(declaration.id for declaration, _ in searched)}, []
        for declaration, found in searched:
            if lemmas := {name for fill in found.fills for name in fill.waits_on} - proved:
                self.results[declaration] = waiting(found.result, lemmas)
            else:
                kept.append((declaration, found))
        return kept if len(kept) == len(searched) else self._grounded(kept, elsewhere)

    def accepted(
        self, searched: Sequence[Searched], elsewhere: Collection[str], refuted: bool
    ) -> _Passed | None:
        """An audit in which every claim holds. After a refusal, the rest is audited again."""
        while (searched := self._grounded(searched, elsewhere)) and (
            passed := self._buildable(searched, refuted)
        ):
            pairs = list(zip(passed.searched, passed.audit.results, strict=True))
            self.results |= {declaration: result for (declaration, _), result in pairs}
            searched = [item for item, result in pairs if result.status != "unresolved"]
            if len(searched) == len(pairs):
                return passed
        return None


def audit_file(
    builder: Builder,
    given: Input,
    workbench: Workbench,
    searched: Sequence[Searched],
    elsewhere: Collection[str] = (),
) -> AuditedFile:
    """Only a declaration that ends `proved` is edited. `elsewhere` are the overlay's lemmas."""
    searched = sharing_blocks(searched)
    file, text = _FileAudit(builder, workbench, searched), workbench.source.text
    proofs = file.accepted([item for item in searched if item[1].complete], elsewhere, False)
    disproofs = file.accepted([item for item in searched if item[1].disproof], (), True)
    results = []
    for declaration, found in searched:
        result = file.results[declaration]
        if result.status == "unresolved" and found.fills:
            edits = proof_edits(workbench, [(declaration, found)])
            result = result.model_copy(
                update={"draft": edited_declaration(text, declaration, edits)}
            )
        results.append(result)
    return AuditedFile(
        given,
        results,
        edits=proofs.edits if proofs else (),
        output=proofs.audit.output if proofs else None,
        refutations=apply_edits(text, disproofs.edits) if disproofs else "",
    )
