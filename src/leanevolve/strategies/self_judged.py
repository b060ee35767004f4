"""Preset C2: the model proves in prose and judges itself. Nothing here enters the proof graph."""

import re

from leanevolve.llm.exchange import user
from leanevolve.llm.feedback import attempt_errors
from leanevolve.llm.prompts import render
from leanevolve.search.goal_search import MAX_CHECK_SECONDS
from leanevolve.strategies.common.model_session import ModelSession


def verdict(reply: str) -> bool | None:
    """What a judge of prose concluded, if it says."""
    words = r"(not\W+)?(pass|valid|correct|fail|invalid|incorrect)"
    found = re.findall(rf"(?i)verdict\W+{words}", reply)
    found = found or re.findall(rf"(?i)\A\W*{words}", reply)
    return (
        found[-1][1].lower() in ("pass", "valid", "correct") and not found[-1][0] if found else None
    )


def claim(session: ModelSession) -> None:
    search, limits = session.search, session.settings.plan
    failed_before = search.stage == "not_formalized"
    session.model.begin("claim", min(limits.calls, 2 + limits.attempts))
    asked = session.prompt("claim_prose")
    prose = session.model.complete([asked], "generator")
    judged = session.model.complete(
        [asked, prose.message(), session.prompt("claim_judge")], "critic"
    )
    # A declaration with several holes is claimed only if all of them are.
    search.claimed = bool(verdict(judged.text)) and search.claimed is not False
    said = "claims a proof" if search.claimed else "does not trust its own proof"
    search.diagnosis = f"under C2 nothing counts as proved, and the model {said}"
    if search.claimed and limits.formalize_claims:
        confirmed = _formalized(session, prose.text) and not failed_before
        search.stage = "formalized" if confirmed else "not_formalized"


def _formalized(session: ModelSession, prose: str) -> bool:
    messages = session.opening("claim_formalizer", prose=prose)
    for _ in range(session.settings.plan.attempts):
        reply = session.model.complete(messages, "formalizer")
        errors = []
        if found := session.read([session.root], reply.text):
            attempt = session.workbench.submit(session.root, found[1].proposal, MAX_CHECK_SECONDS)
            if attempt.closes and attempt.step and not attempt.step.waits_on:
                return True
            errors = attempt_errors(attempt)
        messages = [*messages, reply.message(), user(render("claim_repair", errors=errors))]
    return False
