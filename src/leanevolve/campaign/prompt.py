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
from leanevolve.kernel.targets import UNIVERSES
from leanevolve.kernel.workbench import Workbench
from leanevolve.library.retriever import Retriever
from leanevolve.llm.excerpt import imported_commands
from leanevolve.llm.exchange import ChatMessage, system, user
from leanevolve.llm.feedback import file_errors
from leanevolve.llm.outline import proves
from leanevolve.llm.prompts import render
from leanevolve.project.config import GoalSpec
from leanevolve.prover.available import available_tactics
from leanevolve.strategies.common.project_text import ProjectExcerpt, ProjectText, Subject
from leanevolve.syntax.commands import THEOREM_WORDS, header_of

MAX_GOALS_SHOWN = 40
GOALS_SEARCHED = 3
_GOAL = "leanevolve_goal"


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


def _stating(frame: Frame, goals: Sequence[GoalSpec]) -> str:
    """A file with the seed's imports, a goal that always elaborates, and each target as a goal."""
    lines = [
        header_of(frame.text("")),
        "set_option autoImplicit false",
        f"universe {' '.join(UNIVERSES)}",
        f"theorem {_GOAL} : True := sorry",
        *(
            f"theorem {_GOAL}{i} : (\n{goal.target_type}\n) := sorry"
            for i, goal in enumerate(goals)
        ),
    ]
    return "\n".join(lines) + "\n"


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
        # What a candidate can use is what the seed imports, whatever the targets are read under.
        workbench = Workbench(evaluator.pool, _stating(frame, evaluator.config.goals))
        found = {d.name: d.whole for d in workbench.declarations if d.whole and not d.failed}
        goals = [found.get(f"{_GOAL}{index}") for index in range(len(evaluator.config.goals))]
        self._subjects = {
            spec.name: Subject.of(workbench, goal)
            if goal
            else Subject(evaluator.statements[spec.name], ())
            for spec, goal in zip(evaluator.config.goals, goals, strict=True)
        }
        self._excerpt = self._project_excerpt(workbench)
        available = available_tactics(workbench, found[_GOAL], evaluator.config.kernel)
        self._system = render(
            "campaign_system",
            task=task.strip(),
            version=project.toolchain.version,
            rules=evaluator.config.kernel,
            available=available,
            definitions=self._excerpt.text,
        )

    def _project_excerpt(self, workbench: Workbench) -> ProjectExcerpt:
        known = imported_commands(workbench.pool, workbench.source)
        usable = [command for command in known if not (proves(command) and command.unfinished)]
        unproved = (command for command in known if proves(command) and command.unfinished)
        subjects = list(self._subjects.values())
        written = [self._frame.text(""), *self._evaluator.statements.values()]
        return ProjectText(usable).excerpt(
            subjects,
            "\n".join([*written, *(subject.state for subject in subjects)]),
            self._settings.max_prompt_bytes // 4,
            {name for command in unproved for name in command.names},
        )

    def _statement(self, goal: GoalSpec) -> str:
        """A target that only points at a theorem says nothing until Lean prints it."""
        stated = self._evaluator.statements[goal.name]
        state = self._subjects[goal.name].state
        return state.removeprefix("⊢ ") if stated.startswith("type_of%") else stated

    @property
    def index_failure(self) -> Exception | None:
        return self._retriever.failure if self._retriever else None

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
            for hit in self._retriever.search(self._statement(goal), -(-count // len(first)))
            if hit.name not in self._excerpt.names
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
                    "statement": self._statement(goal),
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
