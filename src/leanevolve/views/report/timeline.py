"""A run as a list of frames that the page plays one by one."""

import difflib
import functools
import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from leanevolve.core.events import Event
from leanevolve.core.validation import known
from leanevolve.core.values import Message, Result
from leanevolve.runs.reading import History
from leanevolve.runs.record import verify_files
from leanevolve.runs.verify import recorded_files
from leanevolve.views.comparison import money
from leanevolve.views.report.answer import WORDS, Block, counted, facts, filled, result_row
from leanevolve.views.report.charts import duration, number

type Frame = dict[str, Any]

MAX_FRAMES = 20_000
# The characters that all frames share. However many there are, one text keeps 500 to 20,000.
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


def clocked(run: History) -> Iterator[tuple[float, Event]]:
    """Each event with the seconds of work before it. The pause before a resume is left out."""
    elapsed, before = 0.0, datetime.fromisoformat(run.events[0].time)
    for event in run.events:
        now = datetime.fromisoformat(event.time)
        elapsed += 0 if event.kind == "run_resumed" else max((now - before).total_seconds(), 0)
        before = now
        yield elapsed, event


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


def _messages(messages: Any) -> str:
    return "\n\n".join(str(known(Message, m) if isinstance(m, dict) else m) for m in messages or ())


def proposal_text(proposal: Any) -> str:
    if not isinstance(proposal, dict):
        return str(proposal)
    return "\n\n".join(facts(proposal.get("helpers"), proposal.get("proof")))


class Timeline:
    def __init__(self, run: History) -> None:
        self._run = run
        self._files = recorded_files(run.events)
        self.text = functools.lru_cache(maxsize=256)(self._text)
        self._states = {e.data["id"]: e.data["state"] for e in run.of("goal")}
        # The frame and file of each candidate, by its address.
        self._candidates: dict[str, tuple[int, str]] = {}
        self.frames: list[Frame] = []
        readers = {
            "candidate": self._candidate,
            "model_call": self._call,
            "attempt": self._attempt,
            "step": self._step,
            "spotlight": self._spotlight,
            "turn": self._turn,
            "result": self._result,
        }
        # A turn that went well is told by its candidate.
        events = [
            (at, event)
            for at, event in clocked(run)
            if event.kind in readers and (event.kind != "turn" or event.data.get("reason"))
        ]
        self.left_out = max(len(events) - MAX_FRAMES, 0)
        self._room = min(max(TEXT_BUDGET // (2 * len(events) + 1), 500), 20_000)
        # Every problem keeps its share of a long run, so the cut falls on the longest ones.
        kept = _fairly(events) if self.left_out else events
        for at, event in kept:
            frame = {"subject": event.data.get("subject", ""), **readers[event.kind](event.data)}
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

    def _candidate(self, data: dict[str, Any]) -> Frame:
        verdict = data["verdict"]
        parent, parent_file = self._candidates.get(data.get("parent") or "", (None, ""))
        self._candidates.setdefault(data["address"], (len(self.frames), data["file"]))
        source = self.text(data["file"])
        change = (
            ("The file", source, "code")
            if parent is None
            else ("Change from its parent", diff(self.text(parent_file), source), "diff")
        )
        failure = verdict.get("failure")
        score = f"scores {number(verdict['score'])} of {number(verdict['possible'])}"
        refusals = (f"{g['name']}: {g['reason']}" for g in verdict["goals"] if g.get("reason"))
        messages = _messages(verdict.get("messages"))
        return {
            "title": f"{candidate_name(len(self._candidates) - 1)} "
            + (f"is refused: {FAILURES.get(failure, failure)}" if failure else score),
            "tone": "refuted" if failure else "proved" if verdict["score"] else "unresolved",
            "parent": parent,
            "facts": facts(
                origin(data),
                data.get("generation") and f"generation {data['generation']}",
                verdict["accepted"] and f"accepted: {', '.join(verdict['accepted'])}",
                verdict["rung"].replace("_", "-").replace("none", ""),
                data["file"],
            ),
            "blocks": filled(
                change,
                ("Lean's messages", messages or verdict.get("reason", ""), "code"),
                ("Goals not accepted", "" if failure else "\n".join(refusals), "prose"),
            ),
        }

    def _call(self, data: dict[str, Any]) -> Frame:
        saved = json.loads(self.text(data.get("file", "")) or "{}")
        tools = (
            f"{call['name']}\n" + "\n".join(f"  {k}: {v}" for k, v in call["arguments"].items())
            for call in saved.get("completion", {}).get("tool_calls", ())
        )
        tokens = data.get("input_tokens", 0) + data.get("output_tokens", 0)
        return {
            "title": "A model call failed" if data.get("error") else "The model replied",
            "tone": "refuted" if data.get("error") else "",
            "facts": facts(
                data.get("model"),
                data.get("role") and f"as {data['role']}",
                counted(tokens, "token"),
                "from the cache" if data.get("from_cache") else money(data.get("cost_usd", 0)),
                data.get("file"),
            ),
            "blocks": filled(
                ("Reply", str(saved.get("reply", "")), "code"),
                ("Tools that it called", "\n\n".join(tools), "code"),
                ("Error", data.get("error", ""), "prose"),
            ),
        }

    def _tried(self, data: dict[str, Any], last: Block) -> Frame:
        return {
            "facts": facts(origin(data), data.get("error_class")),
            "blocks": filled(
                ("Goal", self._states.get(data.get("goal"), ""), "code"),
                ("Proposal", proposal_text(data.get("proposal", "")), "code"),
                last,
            ),
        }

    def _attempt(self, data: dict[str, Any]) -> Frame:
        why = FAILURES.get(data.get("failure", ""), "it does not prove the goal")
        said = ("Lean's messages", _messages(data.get("messages")), "code")
        return {
            "title": f"An attempt is refused: {why}",
            "tone": "refuted",
            **self._tried(data, said),
        }

    def _step(self, data: dict[str, Any]) -> Frame:
        left = [self._states.get(premise, premise) for premise in data.get("premises", ())]
        did = f"leaves {counted(len(left), 'smaller goal')}" if left else "closes its goal"
        tried = self._tried(data, ("Left to prove", "\n\n".join(left), "code"))
        return {"title": f"A checked step {did}", "tone": "proved", **tried}

    def _turn(self, data: dict[str, Any]) -> Frame:
        why = [("Why", data["reason"], "prose")]
        return {
            "title": "A turn gives no candidate",
            "tone": "unresolved",
            "facts": [],
            "blocks": why,
        }

    def _spotlight(self, data: dict[str, Any]) -> Frame:
        status = data.get("status") or ""
        ended = data.get("phase") == "ended"
        path = ("{from} → {to} ({status})".format_map(link) for link in data.get("path", ()))
        return {
            "title": f"The Spotlight on {data['goal']} {f'ends {status}' if ended else 'starts'}",
            "tone": status if ended else "",
            "facts": facts(data.get("turns") and counted(data["turns"], "turn")),
            "blocks": filled(
                ("Statement", data.get("statement", ""), "code"),
                ("The goals that it serves", "\n".join(path), "code"),
            ),
        }

    def _result(self, data: dict[str, Any]) -> Frame:
        row = result_row(known(Result, data))
        return {
            "title": f"{row.name} ends {WORDS[row.status].lower()}",
            "tone": row.status,
            "subject": "" if self._run.kind == "campaign" else row.name,
            "facts": facts(row.note, *row.facts),
            "blocks": row.blocks,
        }


def candidate_name(number: int) -> str:
    return f"Candidate {number:,}" if number else "The seed"


def origin(data: dict[str, Any]) -> str:
    return ORIGINS.get(data.get("origin", ""), f"from the {data.get('origin')}")


def _fairly(events: list[tuple[float, Event]]) -> list[tuple[float, Event]]:
    """The last events of each subject, taken in turns, and put back in order."""
    later: dict[str, int] = {}
    ranks = []
    for index in reversed(range(len(events))):
        data = events[index][1].data
        subject = data.get("subject") or data.get("name", "")
        later[subject] = later.get(subject, 0) + 1
        ranks.append((later[subject], index))
    return [events[index] for index in sorted(index for _, index in sorted(ranks)[:MAX_FRAMES])]
