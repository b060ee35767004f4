"""The messages of one proposal. What never changes comes first, so that providers can cache it."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from leanevolve.campaign.frame import Frame
from leanevolve.campaign.population import Candidate
from leanevolve.campaign.results import refutation
from leanevolve.campaign.settings import CampaignSettings
from leanevolve.core.errors import NoResultError
from leanevolve.core.run_events import SpotlightChanged
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.library.retriever import Retriever
from leanevolve.llm.excerpt import excerpt, imported_commands
from leanevolve.llm.exchange import ChatMessage, system, user
from leanevolve.llm.feedback import file_errors
from leanevolve.llm.prompts import render
from leanevolve.project.config import GoalSpec
from leanevolve.syntax.commands import THEOREM_WORDS
from leanevolve.syntax.names import mentioned

MAX_GOALS_SHOWN = 40
GOALS_SEARCHED = 3


@dataclass(frozen=True)
class Situation:
    parent: Candidate
    goals: Sequence[GoalSpec]
    refuted: Collection[str]
    patch: str
    inspirations: Sequence[Candidate]
    spotlight: SpotlightChanged | None
    # The latest child that Lean refused, and why the latest reply gave no child.
    failed: Candidate | None
    unusable: str


class Prompter:
    def __init__(
        self,
        evaluator: Evaluator,
        frame: Frame,
        task: str,
        settings: CampaignSettings,
    ) -> None:
        self._evaluator, self._frame, self._settings = evaluator, frame, settings
        project = evaluator.project
        self._retriever = (
            Retriever(project, evaluator.imports, background=True) if settings.lemmas else None
        )
        self._system = render(
            "campaign_system",
            task=task.strip(),
            version=project.toolchain.version,
            rules=evaluator.config.kernel,
            definitions=excerpt(
                imported_commands(evaluator.pool, evaluator.targets.source),
                mentioned("\n".join(evaluator.statements.values())),
                settings.max_prompt_bytes // 4,
            ),
        )

    def heading(self, goal: GoalSpec) -> str:
        return f"theorem {self._frame.local_name(goal.declaration)} : {goal.target_type}"

    def _added(self, member: Candidate, parent: Candidate) -> str:
        known = {part.code for part in self._frame.commands(parent.block)}
        parts = self._frame.commands(member.block)
        return "\n\n".join(part.text for part in parts if part.code not in known)

    def _outline(self, block: str) -> str:
        return "".join(
            f"\n{part.text.partition(':=')[0]}:= … -- proved, not shown\n"
            if part.kind in THEOREM_WORDS
            else f"\n{part.text}\n"
            for part in self._frame.commands(block)
        )

    def _errors(self, member: Candidate) -> str:
        text = member.content.decode()
        return file_errors(member.verdict.messages, text) or member.verdict.reason

    def _lemmas(self, goals: Sequence[GoalSpec]) -> list[str]:
        if not self._retriever:
            return []
        count, first = self._settings.lemmas, goals[:GOALS_SEARCHED]
        hits = (
            hit
            for goal in first
            for hit in self._retriever.search(
                self._evaluator.statements[goal.name], -(-count // len(first))
            )
        )
        return list(dict.fromkeys(hit.signature for hit in hits if hit.kind == "theorem"))[:count]

    def messages(self, situation: Situation) -> list[ChatMessage]:
        parent, failed = situation.parent, situation.failed
        declared = {part.full_name for part in self._frame.commands(parent.block)}
        reasons = {goal.name: goal.reason for goal in parent.verdict.goals}
        attempt = failed and self._added(failed, parent)
        values: dict[str, Any] = {
            "file": self._frame.text(parent.block).strip(),
            "verdict": parent.verdict,
            "errors": "" if parent.correct else self._errors(parent),
            "goals": [
                {
                    **goal.model_dump(),
                    "heading": self.heading(goal),
                    "statement": self._evaluator.statements[goal.name],
                    "refutation": self._frame.local_name(refutation(goal).declaration),
                    "waits_on": [name for name in goal.depends_on if name not in parent.accepted],
                    "reason": reasons[goal.name] if goal.declaration in declared else "",
                }
                for goal in situation.goals[:MAX_GOALS_SHOWN]
            ],
            "refuted": sorted(situation.refuted),
            "spotlight": situation.spotlight and situation.spotlight.stored(),
            "patch": situation.patch,
            "inspirations": [
                added for other in situation.inspirations if (added := self._added(other, parent))
            ],
            "lemmas": self._lemmas(situation.goals),
            "attempt": attempt,
            "attempt_errors": self._errors(failed) if failed and attempt else "",
            "unusable": situation.unusable,
        }
        # The plan's ceiling rests on the size limit, so leave out more until the prompt fits.
        outline = self._frame.text(self._outline(parent.block)).strip()
        savings: list[dict[str, Any]] = [
            {},
            {"inspirations": []},
            {"file": outline, "patch": ""},
            {"attempt": "", "lemmas": []},
        ]
        for less in savings:
            values |= less
            messages = [system(self._system), user(render("campaign_turn", **values))]
            size = len(json.dumps([messages, []], ensure_ascii=False).encode())
            if size <= self._settings.max_prompt_bytes:
                return messages
        raise NoResultError(
            f"The prompt needs {size:,} bytes; the limit is {self._settings.max_prompt_bytes:,}.",
            "Raise max_prompt_bytes under [campaign], then go on with --resume.",
        )
