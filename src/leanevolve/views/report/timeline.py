"""A run as a list of frames that the page plays one by one."""

import difflib
import functools
import json
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any

from leanevolve.core.events import EventData
from leanevolve.core.run_events import (
    AttemptRefused,
    CandidateAdded,
    GoalAdded,
    ModelCalled,
    RunResumed,
    SpotlightChanged,
    StepAdded,
    SubjectEvent,
    TurnEnded,
)
from leanevolve.core.values import Message, Proposal, Result
from leanevolve.runs.reading import History
from leanevolve.runs.record import verify_files
from leanevolve.runs.verify import recorded_files
from leanevolve.views.comparison import money
from leanevolve.views.report.answer import WORDS, Block, counted, facts, filled, result_row
from leanevolve.views.report.charts import duration, number

type TimelineFrame = dict[str, Any]

MAX_FRAMES = 20_000
# Characters of text in all frames together. Each text still keeps between 500 and 20,000.
TEXT_BUDGET = 10_000_000
ORIGINS = {
    "": "",
    "seed": "",
    "builtin": "from the built-in prover",
    "repair": "repaired by the built-in prover",
    "merge": "from a merge",
}
FAILURES = {
    "gate": "it holds text that is not allowed",
    "error": "Lean found an error",
    "kernel": "the kernel refused it",
    "timeout": "it ran out of time",
    "crash": "the checker crashed",
}


def elapsed(run: History) -> Iterator[float]:
    """For each event, the seconds of work before it. The pause before a resume is left out."""
    seconds, before = 0.0, datetime.fromisoformat(run.events[0].time)
    for event in run.events:
        now = datetime.fromisoformat(event.time)
        seconds += 0 if event.kind == RunResumed.KIND else max((now - before).total_seconds(), 0)
        before = now
        yield seconds


def diff(old: str, new: str) -> str:
    before, after = old.splitlines(), new.splitlines()
    # A child mostly repeats its parent, and matching those lines is the slow part.
    for _ in range(2):
        same = next(
            (n for n, (a, b) in enumerate(zip(before, after, strict=False)) if a != b),
            min(len(before), len(after)),
        )
        before, after = (lines[max(same - 2, 0) :][::-1] for lines in (before, after))
    changes = list(difflib.unified_diff(before, after, n=2, lineterm=""))[3:]
    return "\n".join("  ⋯" if line.startswith("@@") else line for line in changes)


def _messages(messages: Iterable[Message]) -> str:
    return "\n\n".join(map(str, messages))


def proposal_text(proposal: Proposal) -> str:
    return "\n\n".join(facts(proposal.helpers, proposal.proof))


class Timeline:
    def __init__(self, run: History) -> None:
        self._run = run
        self._files = recorded_files(run.events)
        self.text = functools.lru_cache(maxsize=256)(self._text)
        self._states = {goal.id: goal.state for goal in run.of(GoalAdded)}
        # The frame and file of each candidate, by its address.
        self._candidates: dict[str, tuple[int, str]] = {}
        self.frames: list[TimelineFrame] = []
        readers: dict[type[EventData], Callable[[Any], TimelineFrame]] = {
            CandidateAdded: self._candidate,
            ModelCalled: self._call,
            AttemptRefused: self._attempt,
            StepAdded: self._step,
            SpotlightChanged: self._spotlight,
            TurnEnded: self._turn,
            Result: self._result,
        }
        if run.kind == "campaign":
            del readers[StepAdded]  # its candidates already show these proofs
        # A successful turn needs no frame beside that of its candidate.
        events = [
            (at, data)
            for at, data in zip(elapsed(run), run.each(*readers), strict=True)
            if data and (not isinstance(data, TurnEnded) or data.reason)
        ]
        self.left_out = max(len(events) - MAX_FRAMES, 0)
        self._room = min(max(TEXT_BUDGET // (2 * len(events) + 1), 500), 20_000)
        # Every problem keeps its share of a long run, so the cut falls on the longest ones.
        kept = _fairly(events) if self.left_out else events
        for at, data in kept:
            frame = {"subject": _subject(data), **readers[type(data)](data)}
            frame["blocks"] = [self.clip(block) for block in frame["blocks"]]
            self.frames.append({**frame, "at": duration(at)})

    def _text(self, name: str) -> str:
        if name not in self._files:
            return ""
        verify_files(self._run.folder, {name: self._files[name]})
        return (self._run.folder / name).read_bytes().decode("utf-8-sig", errors="replace")

    def clip(self, block: Block) -> Block:
        label, text, kind = block
        if (over := len(text) - self._room) > 0:
            text = f"{text[: self._room]}\n… {over:,} more characters are in the run folder."
        return label, text, kind

    def frame_of(self, address: str) -> int | None:
        return self._candidates[address][0] if address in self._candidates else None

    def _candidate(self, data: CandidateAdded) -> TimelineFrame:
        verdict = data.verdict
        parent, parent_file = self._candidates.get(data.parent or "", (None, ""))
        self._candidates.setdefault(data.address, (len(self.frames), data.file))
        source = self.text(data.file)
        change = (
            ("The file", source, "code")
            if parent is None
            else ("Change from its parent", diff(self.text(parent_file), source), "diff")
        )
        failure = verdict.failure
        score = f"scores {number(verdict.score)} of {number(verdict.possible)}"
        refusals = (f"{goal.name}: {goal.reason}" for goal in verdict.goals if goal.reason)
        return {
            "title": f"{candidate_name(len(self._candidates) - 1)} "
            + (f"is refused: {FAILURES[failure]}" if failure else score),
            "tone": "refuted" if failure else "proved" if verdict.score else "unresolved",
            "parent": parent,
            "facts": facts(
                origin(data.origin),
                data.generation and f"generation {data.generation}",
                verdict.accepted and f"accepted: {', '.join(verdict.accepted)}",
                verdict.rung.replace("_", "-").replace("none", ""),
                data.file,
            ),
            "blocks": filled(
                change,
                ("Lean's messages", _messages(verdict.messages) or verdict.reason, "code"),
                ("Goals not accepted", "" if failure else "\n".join(refusals), "prose"),
            ),
        }

    def _call(self, data: ModelCalled) -> TimelineFrame:
        saved = json.loads(self.text(data.file) or "{}")
        tools = (
            f"{call['name']}\n" + "\n".join(f"  {k}: {v}" for k, v in call["arguments"].items())
            for call in saved.get("completion", {}).get("tool_calls", ())
        )
        return {
            "title": "A model call failed" if data.error else "The model replied",
            "tone": "refuted" if data.error else "",
            "facts": facts(
                data.model,
                data.role and f"as {data.role}",
                counted(data.input_tokens + data.output_tokens, "token"),
                "from the cache" if data.from_cache else money(data.cost_usd),
                data.file,
            ),
            "blocks": filled(
                ("Reply", str(saved.get("reply", "")), "code"),
                ("Tools that it called", "\n\n".join(tools), "code"),
                ("Error", data.error, "prose"),
            ),
        }

    def _tried(self, data: AttemptRefused | StepAdded, last: Block) -> list[Block]:
        goal = ("Goal", self._states.get(data.goal, ""), "code")
        return filled(goal, ("Proposal", proposal_text(data.proposal), "code"), last)

    def _attempt(self, data: AttemptRefused) -> TimelineFrame:
        why = FAILURES[data.failure] if data.failure else "it does not prove the goal"
        return {
            "title": f"An attempt is refused: {why}",
            "tone": "refuted",
            "facts": facts(origin(data.origin), data.error_class),
            "blocks": self._tried(data, ("Lean's messages", _messages(data.messages), "code")),
        }

    def _step(self, data: StepAdded) -> TimelineFrame:
        left = [self._states.get(premise, premise) for premise in data.premises]
        did = f"leaves {counted(len(left), 'smaller goal')}" if left else "closes its goal"
        return {
            "title": f"A checked step {did}",
            "tone": "proved",
            "facts": facts(origin(data.origin)),
            "blocks": self._tried(data, ("Left to prove", "\n\n".join(left), "code")),
        }

    def _turn(self, data: TurnEnded) -> TimelineFrame:
        return {
            "title": "A turn gives no candidate",
            "tone": "unresolved",
            "facts": [],
            "blocks": [("Why", data.reason, "prose")],
        }

    def _spotlight(self, data: SpotlightChanged) -> TimelineFrame:
        ended = data.phase == "ended"
        path = ("{from} → {to} ({status})".format_map(link) for link in data.path)
        return {
            "title": f"The Spotlight on {data.goal} {f'ends {data.status}' if ended else 'starts'}",
            "tone": data.status if ended else "",
            "facts": facts(data.turns and counted(data.turns, "turn")),
            "blocks": filled(
                ("Statement", data.statement, "code"),
                ("The goals that it serves", "\n".join(path), "code"),
            ),
        }

    def _result(self, data: Result) -> TimelineFrame:
        row = result_row(data)
        return {
            "title": f"{row.name} ends {WORDS[row.status].lower()}",
            "tone": row.status,
            "subject": "" if self._run.kind == "campaign" else row.name,
            "facts": facts(row.note, *row.facts),
            "blocks": row.blocks,
        }


def candidate_name(number: int) -> str:
    return f"Candidate {number:,}" if number else "The seed"


def origin(name: str) -> str:
    return ORIGINS.get(name, f"from the {name}")


def _subject(data: EventData) -> str:
    if isinstance(data, Result):
        return data.name
    return data.subject if isinstance(data, SubjectEvent) else ""


def _fairly(events: list[tuple[float, EventData]]) -> list[tuple[float, EventData]]:
    """Keep `MAX_FRAMES` events in their order: the latest of each subject, in equal shares."""
    later: dict[str, int] = {}
    ranks = []
    for index in reversed(range(len(events))):
        subject = _subject(events[index][1])
        later[subject] = later.get(subject, 0) + 1
        ranks.append((later[subject], index))
    return [events[index] for index in sorted(index for _, index in sorted(ranks)[:MAX_FRAMES])]
