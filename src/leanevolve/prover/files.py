"""The free provers on a whole file's text, for campaigns. Whoever asks judges what comes back."""

import textwrap

from leanevolve.core.deadline import Deadline
from leanevolve.core.values import Proposal, UnauditedProof
from leanevolve.kernel.workbench import Workbench
from leanevolve.search.editing import Settled, proof_edits
from leanevolve.search.goal_search import GoalSearch, Tools
from leanevolve.search.helpers import answers_to, proof_start, split_commands
from leanevolve.search.settings import StrategySettings
from leanevolve.strategies.solve import blank_result, fills_every_hole, fills_of
from leanevolve.syntax.edits import Edit, apply_edits, line_starts
from leanevolve.workers.pool import Pool


def fill_holes(pool: Pool, text: str, seconds: float) -> str:
    """`text`, with every `sorry` that the built-in prover can close replaced by its proof."""
    return _filled(Workbench(pool, text), {}, Deadline(seconds))


def mend(pool: Pool, text: str, seconds: float) -> str | None:
    """`text` with each broken proof repaired, or `None` unless all of them can be."""
    time = Deadline(seconds)
    broken = Workbench(pool, text)
    text = broken.source.text
    lines = line_starts(text)
    errors = [lines[error.line - 1] + error.column for error in broken.errors]
    edits, drafts = [], {}
    for command in split_commands(text):
        start = proof_start(text, command) if command.name else None
        if start is not None and any(start <= error <= command.end for error in errors):
            edits.append(Edit(start, command.end, " by\n  sorry"))
            drafts[command.name] = as_tactics(text[start : command.end])
    workbench = Workbench(pool, apply_edits(text, edits)) if edits else broken
    if workbench.errors or not workbench.declarations:
        return None
    mended = _filled(workbench, drafts, time)
    after = Workbench(pool, mended)
    return None if after.errors or after.declarations else mended


def as_tactics(value: str) -> str:
    """What follows a theorem's `:=`, as a tactic block at the left margin."""
    first, _, rest = value.strip().partition("\n")
    if first.split()[:1] != ["by"]:
        return f"exact {value.strip()}"
    inline = first.removeprefix("by").strip()
    # After a first tactic on the line of `by`, the next lines either align with it or continue it.
    continues = inline.endswith(("with", "by", "=>", "<;>", ",", ":="))
    return "\n".join(filter(None, [inline, rest if continues else textwrap.dedent(rest)]))


def _filled(workbench: Workbench, drafts: dict[str, str], time: Deadline) -> str:
    settled: list[Settled] = []
    for index, declaration in enumerate(workbench.declarations):
        share = max(time.left / (len(workbench.declarations) - index), 0.1)
        search = GoalSearch(workbench, declaration.name, Tools(StrategySettings(timeout=share)))
        search.grant([done.name for done, settlement in settled if settlement.complete])
        draft = next((d for n, d in drafts.items() if answers_to(declaration.name, n)), "")
        for goal in declaration.goals:
            search.add_goal(goal)
            if draft:
                search.mend(goal, Proposal(proof=draft), search.left * 0.7)
            search.builtin(goal, search.left)
        fills = fills_of(search, declaration)
        complete = fills_every_hole(fills, declaration)
        result = blank_result(workbench, declaration)
        settled.append((declaration, UnauditedProof(result=result, fills=fills, complete=complete)))
    edits = proof_edits(workbench.source.text, settled)
    return apply_edits(workbench.source.text, [edit for some in edits.values() for edit in some])
