"""The audit. `audit` is the only function that makes a result `proved` or `refuted`.

A fresh process compiles the whole file, and a fresh judge replays the module and holds each claim
to a target that was frozen with no proposed text in sight. No verdict is remembered.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from leanevolve.core.axioms import by_source, how_to_allow
from leanevolve.core.deadline import Deadline
from leanevolve.core.values import Json, Message, Result, Rung
from leanevolve.kernel.builds import Builder, BuildError, Elaborated, refuse_faults
from leanevolve.kernel.targets import TARGETS_MODULE, Targets, checking_file, objection
from leanevolve.syntax.names import unqualified
from leanevolve.workers.judge import Claim, Finding, Judge
from leanevolve.workers.protocol import IMPORT_SECONDS, Elaborator, Source


@dataclass(frozen=True)
class Audit:
    results: list[Result]
    findings: list[Finding]
    # The folder of the compiled module, unless the file has errors.
    output: Path | None
    rung: Rung = "audited"


def _checked_export(builder: Builder, output: Path, deadline: Deadline) -> Json:
    if builder.runs_leanchecker:
        builder.leanchecker(output, deadline)
    return builder.export(output, deadline)


def _examine_edit(
    builder: Builder, original: Source, edited: Source, claims: Sequence[Claim], seconds: float
) -> tuple[list[Finding], Path | None]:
    """The edited file must keep all that the original declares, its examples included."""
    before = builder.original(original, Deadline(seconds))

    def examine(elaborator: Elaborator, judge: Judge) -> tuple[list[Finding], Path | None]:
        deadline = Deadline(seconds)
        reply, output = builder.compile(elaborator, edited, deadline)
        after, known = Elaborated.of(reply), {error.text for error in before.errors}
        if len(after.errors) > len(before.errors):
            refuse_faults(sorted(after.errors, key=lambda error: error.text in known))
        # A compiled module holds no example.
        blocks = [*_checked_export(builder, output, deadline)["blocks"], *after.examples]
        kept, failed = [*before.blocks, *before.examples], [*before.failed, *after.failed]
        findings = judge.check(blocks, claims, deadline.left, kept, failed)
        return findings, None if after.errors else output

    return builder.on_fresh_workers(edited, edited.modules, examine)


def _examine_candidate(
    builder: Builder,
    targets: Targets,
    candidate: Source,
    claims: Sequence[Claim],
    allowed: Collection[str],
    seconds: float,
) -> tuple[list[Finding], Path]:
    """The targets are elaborated in the project alone, and the judge reads them first."""
    reply, frozen = builder.pool.retrying(
        lambda: builder.compile_apart(targets.source, Deadline(IMPORT_SECONDS))
    )
    stated, strict = Elaborated.of(reply), targets.warning_as_error
    for error in stated.errors:
        raise BuildError(f"a target does not elaborate: {error.text}")

    def examine(elaborator: Elaborator, judge: Judge) -> tuple[list[Finding], Path]:
        deadline = Deadline(seconds)
        reply, output = builder.compile(elaborator, candidate, deadline, lint=strict)
        refuse_faults([Message(**message) for message in reply["messages"]], strict)
        exported = _checked_export(builder, output, deadline)
        findings = judge.check([*stated.blocks, *exported["blocks"]], claims, deadline.left)
        # Lean's own `example` and `#print axioms` can only refuse, since notation could fool them.
        setup = {**candidate.setup, "name": "LeanEvolveCheck", "options": {}, "isModule": False}
        check = replace(
            candidate, text=checking_file(candidate.module, claims, exported["names"]), setup=setup
        )
        messages = builder.messages(
            check, deadline, {TARGETS_MODULE: frozen, candidate.module: output}
        )
        for index, found in enumerate(findings):
            if not found.fault(allowed) and (why := objection(messages, index, allowed)):
                findings[index] = Finding(holds=False, reason=why)
        return findings, output

    return builder.on_fresh_workers(candidate, targets.judged_modules(candidate), examine)


def waiting(result: Result, lemmas: Collection[str], failed: bool = False) -> Result:
    names = tuple(sorted(set(map(unqualified, lemmas))))
    cause = "rests on `sorry` or has an error" if failed else "rests on `sorry`"
    return result.stopped("waits", f"waits on {', '.join(names)}, which still {cause}", names)


def refused(result: Result, why: object) -> Result:
    return result.stopped("audit", f"the audit refused it: {str(why)[:500]}")


def audit(
    builder: Builder,
    base: Source | Targets,
    file: Source,
    claims: Sequence[tuple[Result, Claim]],
    allowed: Collection[str],
    seconds: float,
) -> Audit:
    """Judge claims about `file`: an edit of the user's file `base`, or a campaign's candidate.

    Each claim comes with its unresolved result. A fault of the whole file raises `BuildError`,
    `KernelRefusalError` or `WorkerError`.
    """
    asked = [claim for _, claim in claims]
    findings, output = (
        _examine_edit(builder, base, file, asked, seconds)
        if isinstance(base, Source)
        else _examine_candidate(builder, base, file, asked, allowed, seconds)
    )
    # A user may allow an axiom of their own file. A candidate's is never allowed.
    own = allowed if isinstance(base, Source) else ()
    results = []
    for (result, claim), found in zip(claims, findings, strict=True):
        fault, forbidden = found.fault(allowed, own), found.forbidden(allowed, own)
        if not fault:
            axioms = tuple(sorted([*found.imported, *found.declared]))
            trusts = (f"uses `{t}`, so it trusts Lean's compiler" for t in by_source(axioms)[0])
            settled = {
                "status": "refuted" if claim.negated else "proved",
                "rung": "audited",
                "stop": "",
                "axioms": axioms,
                "reason": "; ".join(
                    dict.fromkeys([*filter(None, result.reason.split("; ")), *trusts])
                ),
            }
            results.append(result.model_copy(update=settled))
        elif found.unfinished and isinstance(base, Source):
            results.append(waiting(result, found.waits_on(file.module), failed=output is None))
        elif forbidden and isinstance(base, Source):
            results.append(refused(result, f"{fault}; {how_to_allow(forbidden)}"))
        else:
            results.append(refused(result, fault))
    return Audit(results, findings, output)
