"""Trying a closed proof in its file, as it would be written, while a model can still mend it."""

from dataclasses import replace

from leanevolve.core.values import Message
from leanevolve.kernel.audit import audit
from leanevolve.kernel.builds import BuildError, building
from leanevolve.kernel.declarations import Declaration
from leanevolve.llm.feedback import lean_errors
from leanevolve.search.editing import proof_edits
from leanevolve.search.goal_search import GoalSearch
from leanevolve.search.unaudited import unaudited_proof
from leanevolve.syntax.edits import apply_edits
from leanevolve.syntax.names import mentioned
from leanevolve.syntax.proofs import reaches_beyond
from leanevolve.workers.judge import KernelRefusalError
from leanevolve.workers.protocol import Source, WorkerError


def objections(search: GoalSearch, declaration: Declaration) -> list[str]:
    """Why the audit would refuse the file with the closed holes filled. This gives no credit."""
    workbench, (start, end) = search.workbench, declaration.command
    source, pool = workbench.source, workbench.pool
    edits = proof_edits(workbench, [(declaration, unaudited_proof(search, declaration))])
    # A sketch that is replaced may have declared something with `where` or `let rec`.
    removed = mentioned("\n".join(source.text[edit.start : edit.end] for edit in edits))
    try:
        if removed & {"where", "rec"} or any(reaches_beyond(edit.text) for edit in edits):
            edited = replace(source, text=apply_edits(source.text, edits))
            with building(pool) as builder:
                audit(builder, source, edited, [], (), pool.settings.file_seconds)
            return []
        edited = replace(source, text=apply_edits(source.text[:end], edits))
        first = source.text.count("\n", 0, start) + 1
        errors = [m for m in _messages(search, edited) if m.severity == "error" and m.line >= first]
        return lean_errors(errors, edited.text)
    except (BuildError, KernelRefusalError) as refusal:
        return [str(refusal)]
    except WorkerError:
        return []  # that says nothing about the proof, so the audit decides


def _messages(search: GoalSearch, edited: Source) -> list[Message]:
    """A worker that has read the file runs only the commands that are new."""
    pool, source = search.workbench.pool, search.workbench.source
    request = edited.request("read", source.warnings_may_fail or "#guard_msgs" in source.text)
    reply = pool.run(
        source,
        lambda lane: lane.elaborator.ask(request | {"declares": False}, pool.settings.file_seconds),
        related=[source.text],
    )
    return [Message(**message) for message in reply["messages"]]
