"""The audit. `audit` is the only function that makes a result `proved` or `refuted`.

Fresh processes build the whole file, `leanchecker` replays it, and a fresh judge holds each claim
to a target that was frozen with no proposed text in sight. No verdict is remembered.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from leanevolve.core.deadline import Deadline
from leanevolve.core.runner import parallel_map
from leanevolve.core.values import Result, Rung
from leanevolve.kernel.builds import Builder, BuildError, Elaborated
from leanevolve.kernel.targets import TARGETS_MODULE, Targets, checking_file, objection
from leanevolve.syntax.names import unqualified
from leanevolve.workers.judge import Claim, Finding
from leanevolve.workers.protocol import IMPORT_SECONDS, Block, Source


@dataclass(frozen=True)
class Audit:
    results: list[Result]
    findings: list[Finding]
    # The folder of the compiled module, unless the file has errors.
    output: Path | None
    rung: Rung = "audited"


def _side_by_side(*work: Callable[[], object]) -> None:
    parallel_map(lambda each: each(), work, len(work))


def _checked_export(
    builder: Builder, module: str, output: Path, deadline: Deadline
) -> tuple[Sequence[Block], Sequence[str]]:
    """The blocks and the private names of a compiled module that `leanchecker` accepts."""
    reply = {}
    _side_by_side(
        lambda: reply.update(builder.export(module, output, deadline)),
        lambda: builder.leanchecker(output, deadline),
    )
    return reply["blocks"], reply["names"]


def _examine_edit(
    builder: Builder, original: Source, edited: Source, claims: Sequence[Claim], seconds: float
) -> tuple[list[Finding], Path | None]:
    """The edited file must keep all that the original declares, its examples included."""
    deadline = Deadline(seconds)
    built: list[Path | BuildError] = []

    def build() -> None:
        try:
            built.append(builder.build(edited, deadline))
        except BuildError as error:
            built.append(error)

    with builder.judge(edited.modules) as judge:
        _side_by_side(build, lambda: builder.original(original, deadline))
        before, [outcome] = builder.original(original, deadline), built
        if isinstance(outcome, Path):
            blocks, _ = _checked_export(builder, edited.module, outcome, deadline)
            # A compiled module holds no example, so those take a second reading.
            after = builder.elaborate(edited, deadline) if before.examples else None
            after = replace(after or Elaborated((), (), (), ()), blocks=blocks)
        elif before.errors:
            # Lean stubs a failing proof with `sorry`, but `lean` then writes no module.
            stubbed = builder.overlay.new_folder()
            after = builder.elaborate(edited, deadline, stubbed)
            if new := [e for e in after.errors if len(after.errors) > len(before.errors)]:
                known = {error.text for error in before.errors}
                raise BuildError(str(min(new, key=lambda error: error.text in known)))
            builder.leanchecker(stubbed, deadline)
        else:
            raise outcome
        kept = [*before.blocks, *before.examples]
        failed = [*before.failed, *after.failed]
        findings = judge.check(
            [*after.blocks, *after.examples], claims, deadline.left, kept, failed
        )
    return findings, outcome if isinstance(outcome, Path) else None


def _examine_candidate(
    builder: Builder,
    targets: Targets,
    candidate: Source,
    claims: Sequence[Claim],
    allowed: Collection[str],
    seconds: float,
) -> tuple[list[Finding], Path]:
    """The targets are elaborated in the project alone, and the judge reads them first."""
    frozen = builder.overlay.new_folder()
    with builder.judge(targets.judged_modules(candidate)) as judge:
        stated = builder.elaborate(targets.source, Deadline(IMPORT_SECONDS), frozen)
        for error in stated.errors:
            raise BuildError(f"a target does not elaborate: {error.text}")
        deadline = Deadline(seconds)
        output = builder.build(candidate, deadline, targets.warning_as_error)
        blocks, private = _checked_export(builder, candidate.module, output, deadline)
        findings = judge.check([*stated.blocks, *blocks], claims, deadline.left)
    # Lean's own `example` and `#print axioms` can only refuse, since notation could fool them.
    setup = {**candidate.setup, "name": "LeanEvolveCheck", "options": {}, "isModule": False}
    check = replace(candidate, text=checking_file(candidate.module, claims, private), setup=setup)
    messages = builder.messages(check, deadline, {TARGETS_MODULE: frozen, candidate.module: output})
    for index, found in enumerate(findings):
        if not found.fault(allowed) and (why := objection(messages, index, allowed)):
            findings[index] = Finding(holds=False, reason=why)
    return findings, output


def waiting(result: Result, lemmas: Collection[str], failed: bool = False) -> Result:
    names = tuple(sorted(set(map(unqualified, lemmas))))
    cause = "rests on `sorry` or has an error" if failed else "rests on `sorry`"
    return result.stopped("waits", f"waits on {', '.join(names)}, which still {cause}", names)


def refused(result: Result, why: object) -> Result:
    return result.stopped("audit", f"the audit refused it: {str(why)[:500]}")


def how_to_allow(axioms: Collection[str]) -> str:
    quoted = ", ".join(f'"{axiom}"' for axiom in axioms)
    return f"to allow that, add {quoted} to `allowed_axioms` under [kernel] in leanevolve.toml"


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
    findings, output = builder.pool.retrying(
        lambda: (
            _examine_edit(builder, base, file, asked, seconds)
            if isinstance(base, Source)
            else _examine_candidate(builder, base, file, asked, allowed, seconds)
        )
    )
    # A user may allow an axiom of their own file. A candidate's is never allowed.
    own = allowed if isinstance(base, Source) else ()
    results = []
    for (result, claim), found in zip(claims, findings, strict=True):
        fault, forbidden = found.fault(allowed, own), found.forbidden(allowed, own)
        if not fault:
            settled = {
                "status": "refuted" if claim.negated else "proved",
                "rung": "audited",
                "stop": "",
                "axioms": tuple(sorted([*found.imported, *found.declared])),
            }
            results.append(result.model_copy(update=settled))
        elif found.unfinished and isinstance(base, Source):
            results.append(waiting(result, found.waits_on(file.module), failed=output is None))
        elif forbidden and isinstance(base, Source):
            results.append(refused(result, f"{fault}; {how_to_allow(forbidden)}"))
        else:
            results.append(refused(result, fault))
    return Audit(results, findings, output)
