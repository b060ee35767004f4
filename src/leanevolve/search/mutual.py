"""The proofs found so far for the theorems of each `mutual` block, which only hold together."""

import threading
from collections import defaultdict

from leanevolve.core.values import Proposal, Span
from leanevolve.kernel.declarations import Declaration
from leanevolve.kernel.workbench import Workbench
from leanevolve.search.editing import replacement, with_indentation
from leanevolve.syntax.commands import split_commands
from leanevolve.syntax.edits import Edit
from leanevolve.syntax.lexer import HOLES
from leanevolve.syntax.names import mentioned


class MutualProofs:
    """Shared by the searches of a run."""

    def __init__(self) -> None:
        # By module and command: each edit, with its helpers.
        self._parts: dict[tuple[str, Span], dict[Edit, str]] = defaultdict(dict)
        self._mutex = threading.Lock()

    def offer(self, workbench: Workbench, declaration: Declaration, command: Proposal) -> None:
        """`command` is a proof in place that Lean accepts, perhaps with other theorems open."""
        edit = replacement(workbench.source.text, declaration.command, command.proof)
        if HOLES.isdisjoint(mentioned(f"{command.helpers}\n{edit.text}")):
            with self._mutex:
                self._parts[workbench.module, declaration.command][edit] = command.helpers

    def joined(self, workbench: Workbench, declaration: Declaration) -> Proposal | None:
        """The block with the latest proof of each theorem, once none is open."""
        with self._mutex:
            parts = dict(self._parts.get((workbench.module, declaration.command), {}))
        chosen: list[Edit] = []
        for edit in reversed(parts):
            if all(edit.end < other.start or other.end < edit.start for other in chosen):
                chosen.append(edit)
        command = with_indentation(workbench.source.text, declaration, chosen)
        if not chosen or not HOLES.isdisjoint(mentioned(command)):
            return None
        helpers = {h.text: 0 for edit in reversed(chosen) for h in split_commands(parts[edit])}
        return Proposal(proof=command, helpers="\n\n".join(helpers), in_place=True)
