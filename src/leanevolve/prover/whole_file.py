"""The built-in prover on a whole file's text, for campaigns. The caller judges what comes back."""

from collections.abc import Mapping

from leanevolve.core.deadline import Deadline
from leanevolve.core.files import unix_text
from leanevolve.core.values import Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.prover import automation
from leanevolve.search.editing import Searched, proof_edits
from leanevolve.search.goal_search import GoalSearch, Tools
from leanevolve.search.settings import StrategySettings
from leanevolve.search.unaudited import unaudited_proof
from leanevolve.syntax.commands import THEOREM_WORDS, split_parts
from leanevolve.syntax.edits import Edit, apply_edits, line_starts
from leanevolve.syntax.proofs import as_tactics
from leanevolve.workers.pool import Pool


def fill_holes(pool: Pool, text: str, seconds: float) -> str:
    """`text`, with every `sorry` that the built-in prover can close replaced by its proof."""
    return _filled(Workbench(pool, text), {}, Deadline(seconds))


def mend(pool: Pool, text: str, seconds: float) -> str | None:
    """`text` with each broken proof repaired, or `None` unless all of them can be."""
    time = Deadline(seconds)
    text = unix_text(text)
    workbench, lines = Workbench(pool, text), line_starts(text)
    errors = [lines[error.line - 1] + error.column for error in workbench.errors]
    edits, drafts = [], {}
    # Lean's own command ends at a syntax error, and the rest of the proof is wanted too.
    for command in split_parts(text):
        start = command.start + (command.value or 0)
        has_proof = command.kind in THEOREM_WORDS and command.value
        if has_proof and any(start <= error <= command.end for error in errors):
            edits.append(Edit(start, command.end, " by\n  sorry"))
            drafts[command.full_name] = as_tactics(text[start : command.end])
    workbench = Workbench(pool, apply_edits(text, edits)) if edits else workbench
    if workbench.errors or not workbench.declarations:
        return None
    mended = _filled(workbench, drafts, time)
    after = Workbench(pool, mended)
    return None if after.errors or after.declarations else mended


def _filled(workbench: Workbench, drafts: Mapping[str, str], time: Deadline) -> str:
    searched: list[Searched] = []
    for index, declaration in enumerate(workbench.declarations):
        share = max(time.left / (len(workbench.declarations) - index), 0.1)
        search = GoalSearch(workbench, declaration.name, Tools(StrategySettings(timeout=share)))
        search.grant([done.id for done, found in searched if found.complete])
        for goal in declaration.goals:
            search.add_goal(goal)
            if draft := drafts.get(declaration.name):
                automation.mend_proof(search, goal, Proposal(proof=draft), search.left * 0.7)
            automation.by_prover(search, goal, search.left)
        searched.append((declaration, unaudited_proof(search, declaration)))
    return apply_edits(workbench.source.text, proof_edits(workbench, searched))
