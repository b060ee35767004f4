"""`agent`: one conversation, which only grows at its end, with Lean's feedback and lemma search."""

import json
from collections.abc import Iterator
from dataclasses import replace

from leanevolve.core.values import Goal
from leanevolve.graph.helpers import answers_to, last_part, split_commands
from leanevolve.kernel.steps import Attempt
from leanevolve.llm.exchange import (
    ContextFullError,
    Message,
    Reply,
    Tool,
    ToolCall,
    tool_result,
    user,
)
from leanevolve.llm.replies import fenced_blocks
from leanevolve.search.session import error_class
from leanevolve.search.strategies.complaints import errors_of, written
from leanevolve.search.strategies.context import clipped, pieces
from leanevolve.search.strategies.desk import MAX_STATE, Desk, Outcome
from leanevolve.search.strategies.drafts import Draft
from leanevolve.search.strategies.reading import REQUESTS, code_blocks

NEARLY_FULL = 0.85
MAX_REQUESTS = 6
SHOWN_HOLES = 4


def _tool(name: str, description: str, argument: str) -> Tool:
    properties = {argument: {"type": "string"}}
    return Tool(
        name, description, {"type": "object", "properties": properties, "required": [argument]}
    )


TOOLS = (
    _tool("check", "Check Lean code: any helper theorems, then `by` and the tactics.", "proof"),
    _tool("search", "Find lemmas by a statement, by words or by a guessed name.", "query"),
    _tool("lookup", "Show the declaration with this full name.", "name"),
)


class Agent:
    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        # Every draft that it made, and the one that the model is working on.
        self.drafts: list[Draft] = []
        self.draft = Draft(desk.search, desk.root)
        self.kept: dict[str, str] = {}
        self._seen: set[str] = set()

    def run(self, until_left: float = 0) -> None:
        """Stops between turns when only `until_left` seconds remain."""
        desk, limits = self.desk, self.desk.settings.agent
        desk.model.begin("agent", limits.turns)
        tools = TOOLS if desk.model.supports_tools() else ()
        opening = desk.opening(
            "agent",
            lemmas=self._unseen(desk.lemmas.about(desk.root)),
            examples=desk.examples(desk.root),
            tools=bool(tools),
        )
        messages, fresh = opening, True
        while not desk.done and desk.model.made < desk.model.limit:
            if desk.search.left <= until_left:
                return
            try:
                reply = desk.model.complete(messages, tools=tools)
            except ContextFullError:
                if fresh:
                    raise
                messages, fresh = self._restarted(opening, ""), True
                continue
            messages, fresh = [*messages, reply.message(), *self._answers(reply)], False
            tokens = max(reply.input_tokens, len(json.dumps(messages, ensure_ascii=False)) // 3)
            if tokens > NEARLY_FULL * limits.context_tokens and not desk.done:
                messages, fresh = self._restarted(opening, self._notes(messages, tools)), True

    def _notes(self, messages: list[Message], tools: tuple[Tool, ...]) -> str:
        request = self.desk.prompt("agent_summary")
        try:
            return clipped(self.desk.model.complete([*messages, request], tools=tools).text, 4000)
        except ContextFullError:
            return ""

    def _restarted(self, opening: list[Message], notes: str) -> list[Message]:
        self._seen.clear()
        status = self._status("", notes=notes, kept=[*self.kept.values()])
        return [*opening[:-1], user(f"{opening[-1]['content']}\n\n{status}")]

    def _answers(self, reply: Reply) -> Iterator[Message]:
        """Servers may ignore the tools on offer, so the text is always read as well."""
        for index, call in enumerate(reply.tool_calls):
            served = index < MAX_REQUESTS and not self.desk.done
            yield tool_result(call, self._serve(call, reply) if served else "Not run.")
        asked = [block for block in fenced_blocks(reply.text) if block.tag in REQUESTS]
        lines = [(block.tag, line) for block in asked for line in block.code.split("\n") if line]
        answers = [self._look(tag, line) for tag, line in lines[:MAX_REQUESTS]]
        checked = any(call.name == "check" for call in reply.tool_calls)
        if (code_blocks(reply.text) and not checked) or not (answers or reply.tool_calls):
            answers.insert(0, self._check(reply))
        if answers:
            yield user("\n\n".join(answers))

    def _serve(self, call: ToolCall, reply: Reply) -> str:
        text = "\n\n".join(v for v in call.arguments.values() if isinstance(v, str) and v.strip())
        if not text or call.name not in ("check", *REQUESTS):
            return "Call `check`, `search` or `lookup`, with one string as its argument."
        if call.name in REQUESTS:
            return self._look(call.name, text)
        return self._check(replace(reply, text=text if "```" in text else f"```lean\n{text}\n```"))

    def _look(self, request: str, text: str) -> str:
        desk, text = self.desk, text.strip()
        own = (piece.shown for piece in reversed(desk.known) if answers_to(text, piece.name))
        if request == "lookup" and (found := next(own, "") or desk.lemmas.lookup(text)):
            return clipped(found, MAX_STATE)
        hits = desk.lemmas.find(text) if request == "search" else desk.lemmas.near(text)
        title = f"Found for `{text}`:" if request == "search" else f"There is no `{text}`. Near it:"
        return "\n- ".join([title, *(hits or ["nothing"])])

    def _check(self, reply: Reply) -> str:
        desk = self.desk
        # The reply may be for the whole theorem, or for any hole that the model was shown.
        goals = list(dict.fromkeys([desk.root, *self.draft.open_goals[:SHOWN_HOLES]]))
        before = self.draft.open_goals
        outcome = desk.take(goals, reply, kept=self.kept)
        # A block with proofs for several holes fills them all.
        while desk.search.closed(outcome.goal) and not desk.done:
            holes = self.draft.open_goals[:SHOWN_HOLES]
            found = desk.read(holes, reply.text, self.kept)
            if not found or not found[1].closes:
                break
            outcome = desk.submit(found[0], found[1].proposal, "prover")
        if desk.done or not outcome.attempt:
            return outcome.feedback or "Proved."
        if outcome.step and (draft := self.draft.extended(outcome.step)).viable:
            self.draft = draft
            self.drafts.append(draft)
        kept = self._keep(outcome)
        changed = self.draft.open_goals != before
        return self._status(outcome.feedback, changed, kept=kept)

    def _keep(self, outcome: Outcome) -> list[str]:
        """Keep each helper that Lean accepted and that rests on no hole."""
        new = []
        sources = [_accepted(outcome.attempt)] if outcome.attempt else []
        for helpers, accepted in [*sources, (self.draft.proposal().helpers, None)]:
            unfinished: set[str] = set()
            for index, piece in enumerate(pieces(helpers)):
                name = last_part(piece.name)
                wrong = accepted is not None and index not in accepted
                if wrong or piece.unfinished or unfinished & piece.words:
                    unfinished.add(name)
                elif self.kept.get(name) != piece.text:
                    self.kept[name] = piece.text
                    new.append(name)
        return [self.kept[name] for name in dict.fromkeys(new)]

    def _unseen(self, lemmas: list[str]) -> list[str]:
        fresh = [lemma for lemma in lemmas if lemma not in self._seen]
        self._seen.update(fresh)
        return fresh

    def _status(
        self, feedback: str, changed: bool = True, notes: str = "", *, kept: list[str]
    ) -> str:
        desk = self.desk
        holes: list[Goal] = self.draft.open_goals if self.draft.steps else []
        message = desk.prompt(
            "agent_status",
            feedback=feedback,
            notes=notes,
            kept=[piece.shown for text in kept for piece in pieces(text)],
            draft=clipped(written(self.draft.proposal()), 2 * MAX_STATE) if changed else "",
            holes=[clipped(goal.state, MAX_STATE // 2) for goal in holes[:SHOWN_HOLES]],
            count=len(holes),
            lemmas=self._unseen(desk.lemmas.about(holes[0])[:8]) if holes and changed else [],
        )
        return str(message["content"])


def _accepted(attempt: Attempt) -> tuple[str, set[int]]:
    """An attempt's helpers, and the places among them of those that raised no error."""
    helpers = attempt.proposal.helpers
    if attempt.failure not in (None, "error") or error_class(attempt) == "syntax":
        return helpers, set()
    lines = [error.line - 1 for error in errors_of(attempt)]
    return helpers, {
        index
        for index, (start, end, *_) in enumerate(split_commands(helpers))
        if not any(helpers.count("\n", 0, start) <= n <= helpers.count("\n", 0, end) for n in lines)
    }


def agent(desk: Desk) -> None:
    if not desk.prepass(desk.root):
        Agent(desk).run()
