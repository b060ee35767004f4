"""`agent`: one conversation, which only grows at its end, with Lean's feedback and lemma search."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from leanevolve.core.values import Goal, Proposal
from leanevolve.llm.excerpt import clipped
from leanevolve.llm.exchange import (
    NATIVE,
    ChatMessage,
    ContextFullError,
    FilteredError,
    Reply,
    Tool,
    ToolCall,
    ToolsRefusedError,
    tool_result,
    user,
)
from leanevolve.llm.feedback import written
from leanevolve.llm.readings import REQUESTS, code_blocks
from leanevolve.llm.replies import fenced_blocks
from leanevolve.strategies.common.conversation import (
    Conversation,
    SavedAgent,
    read_state,
    restored_draft,
    saved_draft,
)
from leanevolve.strategies.common.drafts import Draft, proved_helpers
from leanevolve.strategies.common.model_session import ModelSession
from leanevolve.strategies.common.prompt_context import MAX_STATE
from leanevolve.syntax.commands import split_commands
from leanevolve.syntax.names import answers_to, last_part, mentioned

NEARLY_FULL = 0.85
MAX_REQUESTS = 6
SHOWN_HOLES = 4
PRINT_SECONDS = 10


def _tool(name: str, description: str, argument: str) -> Tool:
    properties = {argument: {"type": "string"}}
    return Tool(
        name, description, {"type": "object", "properties": properties, "required": [argument]}
    )


CHECK = _tool("check", "Check a proof, written as in a ```lean block.", "proof")
SEARCH_TOOLS = (
    _tool(
        "search",
        "Find lemmas by a statement, by words or by a guessed name. "
        "It costs a turn unless it comes with a proof, so try a proof first.",
        "query",
    ),
    _tool("lookup", "Show the declaration with this full name.", "name"),
)


class Agent:
    def __init__(self, session: ModelSession) -> None:
        self.session = session
        # Every draft that it made, and the one that the model is working on.
        self.drafts: list[Draft] = []
        self.draft = Draft(session.search, session.root)
        self.kept: dict[str, str] = {}
        self._seen: set[str] = set()

    def run(self, reserve: float = 0, turns: int | None = None) -> None:
        """The built-in prover, then the conversation; or the rest of one that was saved.

        It stops when it has had `turns`, or only the share `reserve` of its time is left.
        """
        session, limits = self.session, self.session.settings.agent
        saved = read_state(SavedAgent, session.memory.state)
        if not saved and session.prepass(session.root):
            return
        session.model.begin("agent", limits.turns)
        if saved:
            talk = self._restore(saved)
        else:
            talk = self._open(session.model.supports_tools(), session.search.left * reserve)
        turns = min(turns or limits.turns, limits.turns)
        while not session.done:
            self._save(talk)
            if session.model.made >= turns or session.search.left <= talk.until_left:
                return
            try:
                talk = self._turn(talk)
            except ToolsRefusedError:
                # That was no turn, and the prompt must stop describing the tools.
                session.model.made -= 1
                self._seen.clear()
                talk = self._open(False, talk.until_left)
                talk = self._anew(talk, "") if self.drafts or self.kept else talk

    def _open(self, tools: bool, until_left: float) -> Conversation:
        session = self.session
        opening = session.opening(
            "agent",
            lemmas=self._unseen(session.lemmas.about(session.root)),
            examples=session.examples(session.root),
            tools=tools,
            search=session.lemmas.works,
        )
        return Conversation(opening=opening, messages=opening, tools=tools, until_left=until_left)

    def _anew(self, talk: Conversation, notes: str) -> Conversation:
        messages = self._restarted(talk.opening, notes)
        return talk.model_copy(update={"messages": messages, "tokens": None})

    def _turn(self, talk: Conversation) -> Conversation:
        """Make one call."""
        session = self.session
        offered = (CHECK, *SEARCH_TOOLS) if session.lemmas.works else (CHECK,)
        tools = offered if talk.tools else ()
        if (talk.tokens or 0) > NEARLY_FULL * session.settings.agent.context_tokens:
            return self._anew(talk, self._notes(talk.messages, tools))
        try:
            reply = session.model.complete(talk.messages, tools=tools)
        except ContextFullError, FilteredError:
            if talk.tokens is None:
                raise
            return self._anew(talk, "")
        messages = [*talk.messages, reply.message(), *self._answers(reply)]
        # Encrypted reasoning is far longer than the tokens that it stands for.
        visible = [{key: part for key, part in m.items() if key != NATIVE} for m in messages]
        tokens = max(reply.input_tokens, len(json.dumps(visible, ensure_ascii=False)) // 3)
        return talk.model_copy(update={"messages": messages, "tokens": tokens})

    def _save(self, talk: Conversation) -> None:
        saved = SavedAgent(
            session=self.session.saved(),
            conversation=talk,
            drafts=tuple(map(saved_draft, self.drafts)),
            draft=saved_draft(self.draft),
            kept=self.kept,
            seen=tuple(self._seen),
        )
        self.session.memory.save(saved.model_dump(mode="json"))

    def _restore(self, saved: SavedAgent) -> Conversation:
        search, root = self.session.search, self.session.root
        self.session.restore(saved.session)
        self.drafts = [restored_draft(search, root, draft) for draft in saved.drafts]
        self.draft = restored_draft(search, root, saved.draft)
        self.kept, self._seen = dict(saved.kept), set(saved.seen)
        return saved.conversation

    def _notes(self, messages: list[ChatMessage], tools: tuple[Tool, ...]) -> str:
        request = self.session.prompt("agent_summary")
        try:
            return clipped(
                self.session.model.complete([*messages, request], tools=tools).text, 4000
            )
        except ContextFullError, FilteredError:
            return ""

    def _restarted(self, opening: list[ChatMessage], notes: str) -> list[ChatMessage]:
        self._seen.clear()
        status = self._status("", [*self.kept.values()], notes=notes)
        return [*opening[:-1], user(f"{opening[-1]['content']}\n\n{status}")]

    def _answers(self, reply: Reply) -> Iterator[ChatMessage]:
        """Servers may ignore the tools on offer, so the text is always read as well."""
        for index, call in enumerate(reply.tool_calls):
            served = index < MAX_REQUESTS and not self.session.done
            yield tool_result(call, self._serve(call, reply) if served else "Not run.")
        asked = [block for block in fenced_blocks(reply.text) if block.tag in REQUESTS]
        lines = [(block.tag, line) for block in asked for line in block.code.split("\n") if line]
        answers = [self._look(tag, line) for tag, line in lines[:MAX_REQUESTS]]
        if lines[MAX_REQUESTS:]:
            answers.append(f"Only the first {MAX_REQUESTS} requests of a turn are answered.")
        checked = any(call.name == "check" for call in reply.tool_calls)
        if (code_blocks(reply.text) and not checked) or not (answers or reply.tool_calls):
            answers.insert(0, self._check(reply))
        if answers:
            yield user("\n\n".join(answers))

    def _serve(self, call: ToolCall, reply: Reply) -> str:
        text = "\n\n".join(v for v in call.arguments.values() if isinstance(v, str) and v.strip())
        if not text or call.name not in ("check", *REQUESTS):
            others = ", `search` or `lookup`," if self.session.lemmas.works else ""
            return f"Call `check`{others} with one string as its argument."
        if call.name in REQUESTS:
            return self._look(call.name, text)
        return self._check(replace(reply, text=text if "```" in text else f"```lean\n{text}\n```"))

    def _look(self, request: str, text: str) -> str:
        session, text = self.session, text.strip()
        named = (command for command in reversed(session.known) if answers_to(text, command.name))
        own = (command.without_proof for command in named if not session.pending(command))
        if request == "lookup" and (
            found := next(own, "") or session.lemmas.lookup(text) or self._printed(text)
        ):
            return clipped(found, MAX_STATE)
        hits = session.lemmas.find(text) if request == "search" else session.lemmas.near(text)
        title = f"Found for `{text}`:" if request == "search" else f"There is no `{text}`. Near it:"
        return "\n- ".join([title, *(hits or ["nothing"])])

    def _printed(self, name: str) -> str:
        """Lean knows of declarations that the index does not list."""
        asked = Proposal(helpers=f"#print {name}", proof="skip")
        tried = self.session.workbench.try_each(self.session.root, [asked], PRINT_SECONDS)
        return "".join(m.text for attempt in tried if not attempt.failure for m in attempt.messages)

    def _check(self, reply: Reply) -> str:
        """Lean's answer. A reply may prove the whole goal, or have a block for each hole."""
        session, holes, before = self.session, self._holes, dict(self.kept)
        parts, blocks = [reply], code_blocks(reply.text)
        if holes and len(blocks) > 1 and all(re.search(r"(?m)^by\b", code) for code in blocks):
            parts = [replace(reply, text=f"```lean\n{code}\n```") for code in blocks]
        answers = []
        for index, part in enumerate(parts):
            # Where a failing proof fits several goals equally, it is for the first of these.
            whole = last_part(session.declaration.name) in mentioned(
                "\n".join(code_blocks(part.text))
            )
            likeliest = [session.root] if whole else holes[index : index + 1]
            goals = dict.fromkeys([*likeliest, *self._holes, session.root])
            answers.append(
                self._try([goal for goal in goals if not session.search.closed(goal)], part)
            )
            if session.done:
                return "Proved."
        kept = [text for name, text in self.kept.items() if before.get(name) != text]
        return self._status("\n\n".join(filter(None, answers)), kept, self._holes != holes)

    def _try(self, goals: list[Goal], reply: Reply) -> str:
        session = self.session
        outcome = session.take(goals, reply, kept=self.kept)
        draft = self.draft.extended(outcome.step) if outcome.step else self.draft
        adopted = draft is not self.draft and draft.viable
        if adopted:
            self.draft = draft
            self.drafts.append(draft)
        # One block may hold the theorems of several holes.
        while session.search.closed(outcome.goal) and not session.done:
            if not any(
                session.take_if_complete(hole, reply.text, "prover") for hole in self._holes
            ):
                break
        if outcome.attempt:
            drafted = self.draft.proposal().helpers
            self.kept |= (proved := proved_helpers(drafted))
            waiting = {command.name for command in split_commands(drafted)} - proved.keys()
            self.kept |= proved_helpers(outcome.attempt.proposal.helpers, outcome.attempt, waiting)
        return outcome.faults if adopted else outcome.feedback

    @property
    def _holes(self) -> list[Goal]:
        return self.draft.open_goals[:SHOWN_HOLES] if self.draft.steps else []

    def _unseen(self, lemmas: list[str]) -> list[str]:
        fresh = [lemma for lemma in lemmas if lemma not in self._seen]
        self._seen.update(fresh)
        return fresh

    def _status(self, feedback: str, kept: list[str], changed: bool = True, notes: str = "") -> str:
        session, holes, proposal = self.session, self._holes, self.draft.proposal()
        unproved = (
            p.text for p in split_commands(proposal.helpers) if p.text not in self.kept.values()
        )
        draft = proposal.model_copy(update={"helpers": "\n\n".join(unproved)})
        message = session.prompt(
            "agent_status",
            feedback=feedback,
            notes=notes,
            kept=[command.without_proof for text in kept for command in split_commands(text)],
            draft=clipped(written(draft), 2 * MAX_STATE) if changed else "",
            holes=[clipped(goal.state, MAX_STATE // 2) for goal in holes],
            lemmas=self._unseen(session.lemmas.about(holes[0])[:8]) if holes and changed else [],
        )
        return str(message["content"])


def agent(session: ModelSession) -> None:
    Agent(session).run()
