"""The judge's end of the protocol: claims go in, and findings come out."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from leanevolve.core.axioms import by_source, outside
from leanevolve.core.deadline import off_the_clock
from leanevolve.syntax.names import qualified, unqualified
from leanevolve.workers.protocol import (
    WARMING_SECONDS,
    Block,
    Launcher,
    Worker,
    WorkerFaultError,
    WorkerTimeoutError,
)


class Finding(NamedTuple):
    """The judge's answer to one claim."""

    holds: bool
    reason: str = ""
    # Axioms from the imports and from the judged blocks, and the module and name of each
    # constant that uses `sorry`. A judged constant has no module.
    imported: Sequence[str] = ()
    declared: Sequence[str] = ()
    unfinished: Sequence[Sequence[str]] = ()

    def waits_on(self, module: str) -> tuple[str, ...]:
        """The declarations with those `sorry`s, rather than the parts that Lean split off."""
        found = {qualified(m or module, re.sub(r"\._.*", "", name)) for m, name in self.unfinished}
        return tuple(sorted(found))

    def forbidden(self, allowed: Collection[str], own: Collection[str] = ()) -> list[str]:
        """The axioms outside a policy. `own` are those of the judged blocks that it allows."""
        imported = outside(self.imported, [*allowed, "sorryAx"], allowed)
        return sorted(imported | outside(self.declared, own, allowed))

    def fault(self, allowed: Collection[str], own: Collection[str] = ()) -> str:
        """Why this is no proof under an axiom policy; empty if it is one."""
        if not self.holds:
            return self.reason or "the judge did not accept it"
        if self.unfinished or "sorryAx" in self.imported:
            names = ", ".join(map(unqualified, self.waits_on("")))
            return f"it rests on `sorry` (sorryAx) in {names}"
        tactics, named = by_source(self.forbidden(allowed, own))
        faults = [f"it uses `{tactic}`, and `allow_{tactic}` is off" for tactic in tactics]
        if named:
            faults.append(f"it uses axioms that are not allowed: {', '.join(named)}")
        return "; ".join(faults)


class KernelRefusalError(Exception):
    """The judge refused a declaration, or found that an edit changed the original."""


class Claim(NamedTuple):
    """`declaration` proves the type of the constant `target`, or its negation, from `given`'s."""

    declaration: str
    target: str
    negated: bool = False
    given: tuple[str, ...] = ()


class Judge(Worker):
    def __init__(self, launcher: Launcher, modules: Sequence[str]) -> None:
        super().__init__(launcher, "judge")
        self.modules = modules
        # How many declarations the kernel has checked here, rather than remembered.
        self.checked = 0
        self.load({"modules": modules})

    def check(
        self,
        blocks: Iterable[Block],
        claims: Sequence[Claim],
        seconds: float,
        original: Sequence[Block] | None = None,
        failed: Sequence[str] = (),
    ) -> list[Finding]:
        """Replay `blocks` in order, hold them to `original`, and decide each claim.

        The constants in `failed` count as holding a `sorry`.
        """
        if seconds <= 0:
            raise WorkerTimeoutError
        ordered = {block.digest: block for block in blocks}
        needed = ordered | {block.digest: block for block in original or ()}
        forget = self._evict()
        new = [block for block in needed.values() if block.digest not in self._held]
        for digest in needed:
            self._held[digest] = Block(digest, b"")
            self._held.move_to_end(digest)
        self._working_set = len(needed)
        receiving = {"op": "receive", "forget": forget, "new": [block.digest for block in new]}
        request = {
            "op": "check",
            "blocks": list(ordered),
            "original": None if original is None else [block.digest for block in original],
            "failed": failed,
            "claims": [claim._asdict() for claim in claims],
        }
        try:
            if new or forget:
                # This walks the imported proofs that they use, once for all later checks.
                with off_the_clock():
                    self._exchange(receiving, WARMING_SECONDS, [block.text for block in new])
            reply, _ = self._exchange(request, seconds)
        except WorkerFaultError:
            self.close()  # it may hold only some of the new blocks
            raise
        if "refused" in reply:
            raise KernelRefusalError(reply["refused"])
        self.checked += reply["checked"]
        return [Finding(**found) for _, found in zip(claims, reply["claims"], strict=True)]
