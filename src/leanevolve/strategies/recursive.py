"""`recursive`: a direct attempt, then audited prose and child lemmas, then Lean."""

import re
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from pydantic import BaseModel, ValidationError

from leanevolve.core.run_events import LemmaReported
from leanevolve.core.values import Goal, Proposal
from leanevolve.llm.excerpt import clipped
from leanevolve.llm.exchange import ChatMessage, Reply, user
from leanevolve.llm.feedback import attempt_errors, in_brief
from leanevolve.llm.readings import assuming, with_kept
from leanevolve.llm.replies import json_object
from leanevolve.prover import automation, schemas
from leanevolve.search.assemble import assemble, merge
from leanevolve.strategies.common.calls import OutOfCallsError
from leanevolve.strategies.common.model_session import REFUTE_SECONDS, ModelSession
from leanevolve.strategies.self_judged import verdict
from leanevolve.syntax.commands import split_commands
from leanevolve.syntax.edits import hanging
from leanevolve.syntax.names import last_part, mentioned

DIRECT_REPAIRS = 1
MAX_PROSE = 8000


class StatedLemma(BaseModel):
    name: str
    statement: str


class Split(BaseModel):
    lemmas: list[StatedLemma]
    argument: str = ""


@dataclass
class ChildLemma:
    name: str
    # A closed statement. The code wrote it down once, and it never changes.
    statement: str
    goal: Goal
    parent: ChildLemma | None = None
    children: list[ChildLemma] = field(default_factory=list)
    prose: str = ""
    # What last went wrong.
    problem: str = ""
    conversation: list[ChatMessage] = field(default_factory=list)

    @property
    def line(self) -> list[ChildLemma]:
        """From the root to this lemma."""
        return [*(self.parent.line if self.parent else ()), self]


class RecursiveSearch:
    def __init__(self, session: ModelSession) -> None:
        self.session, self.search, self.limits = session, session.search, session.settings.recursive
        name = session.declaration.name
        self.root = ChildLemma(name, session.declaration.statement, session.root)
        self._lemmas = [self.root]
        self._names = mentioned(session.workbench.source.text) | {
            last_part(p.name) for p in session.known
        }
        self._turns = 0
        self._mutex = threading.Lock()

    def run(self) -> None:
        try:
            if not self.session.prepass(self.root.goal):
                self.session.model.begin("recursive", 2 * self.limits.turns)
                self._prove(self.root)
        finally:
            self._report()

    def _proved(self, lemma: ChildLemma) -> bool:
        return self.search.closed(lemma.goal)

    def _prove(self, lemma: ChildLemma) -> bool:
        if lemma.parent and self.session.prepass(lemma.goal):
            return True
        if not self.limits.prose_first and self._formalize(lemma, "direct", DIRECT_REPAIRS):
            return True
        sound = self._write_prose(lemma)
        may_split = len(lemma.line) <= self.limits.depth
        if not sound and may_split and not self._proved(lemma) and not self._split(lemma):
            return self._proved(lemma)
        return self._combine(lemma) or self._formalize(lemma, "formalize", self.limits.repairs)

    def _ask(self, lemma: ChildLemma, task: str, **values: object) -> Reply:
        """One more turn in the lemma's own conversation."""
        session = self.session
        with self._mutex:
            if self._turns >= self.limits.turns:
                raise OutOfCallsError(f"it has had its {self.limits.turns} prover turns")
            self._turns += 1
        asked = session.prompt("recursive_turn", lemma.goal, task=task, **values)
        if not lemma.conversation:
            lemmas = session.lemmas.about(lemma.goal)
            *lemma.conversation, first = session.opening(
                "recursive_lemma", lemma.goal, lemma=lemma, lemmas=lemmas
            )
            asked = user(f"{first['content']}\n\n{asked['content']}")
        reply = session.model.complete([*lemma.conversation, asked])
        lemma.conversation += [asked, reply.message()]
        return reply

    def _objection(self, lemma: ChildLemma, argument: str, children: list[ChildLemma]) -> str:
        """The auditor sees nothing of the conversation. It only steers, so silence passes."""
        asked = self.session.prompt(
            "recursive_audit", lemma.goal, proof=argument, children=children
        )
        reply = self.session.model.complete([asked], "auditor")
        return clipped(reply.text, MAX_PROSE // 4) if verdict(reply.text) is False else ""

    def _write_prose(self, lemma: ChildLemma) -> bool:
        """Whether the auditor passes a prose proof before the prover asks to split."""
        may_split, objection = len(lemma.line) <= self.limits.depth, ""
        for _ in range(self.limits.revisions + 1):
            feedback = objection or lemma.problem
            reply = self._ask(
                lemma, "revise" if objection else "prose", feedback=feedback, may_split=may_split
            )
            if self.session.take_if_complete(lemma.goal, reply.text, "prover"):
                return True
            if may_split and re.search(r"(?m)^\W*SPLIT\b", reply.text):
                return False
            lemma.prose = clipped(reply.text, MAX_PROSE)
            if not (objection := self._objection(lemma, lemma.prose, [])):
                return True
            lemma.problem = objection
        return False

    def _split(self, lemma: ChildLemma) -> bool:
        """Whether some split has passed its audit and had all its children proved."""
        feedback = ""
        for _ in range(self.limits.revisions + 1):
            proved = [child for child in lemma.children if self._proved(child)]
            reply = self._ask(
                lemma, "split", feedback=feedback, most=self.limits.children, proved=proved
            )
            if self.session.take_if_complete(lemma.goal, reply.text, "prover"):
                return False
            children, argument, feedback = self._stated(lemma, reply.text)
            feedback = feedback or self._objection(lemma, argument, [*proved, *children])
            if not feedback:
                lemma.prose = clipped(argument, MAX_PROSE) or lemma.prose
                lemma.children += children
                self._lemmas += children
                with ThreadPoolExecutor(self.limits.siblings) as siblings:
                    results = list(siblings.map(self._prove, children))
                if all(results):
                    return True
                failed = (c for c, result in zip(children, results, strict=True) if not result)
                feedback = "\n\n".join(f"`{c.name}` was not proved. {c.problem}" for c in failed)
            lemma.problem = feedback
        return False

    def _stated(self, parent: ChildLemma, reply: str) -> tuple[list[ChildLemma], str, str]:
        """The children that a reply states, its argument, and what is wrong with them."""
        session = self.session
        try:
            split = Split.model_validate(json_object(reply))
        except ValidationError:
            return [], "", "That was not the JSON object that is needed."
        if len(split.lemmas) > self.limits.children:
            return [], "", f"Give at most {self.limits.children} lemmas."
        children, argument = [], split.argument
        for child in split.lemmas:
            name, statement = self._fresh(child.name), child.statement.strip()
            stub = f"set_option autoImplicit false in\n{_theorem(name, statement, 'sorry')}"
            # Stated at the root, a lemma sees the user's file and no other lemma in flight.
            tried = session.workbench.try_each(
                session.root, [Proposal(helpers=stub, proof="skip")], 30
            )
            gaps = [gap for attempt in tried for gap in attempt.gaps]
            if len(gaps) != 1 or len(split_commands(stub)) != 1:
                errors = "\n".join(error for attempt in tried for error in attempt_errors(attempt))
                return [], "", f"`{statement}` is not one closed proposition. {errors}"
            goal = session.workbench.goal(gaps[0].goals[0])
            if any(goal.shape == above.goal.shape for above in parent.line):
                return [], "", f"`{statement}` only restates a lemma that it should serve."
            session.name_goal(goal, name)
            if found := automation.disprove(
                self.search, goal, min(REFUTE_SECONDS, self.search.left / 20)
            ):
                return [], "", f"`{statement}` is false: take {found.values or 'any values'}."
            children.append(ChildLemma(name, statement, goal, parent))
        return children, argument, ""

    def _fresh(self, wanted: str) -> str:
        name = stem = wanted if re.fullmatch(r"[A-Za-z]\w*_\w{1,60}", wanted, re.ASCII) else "aux"
        with self._mutex:
            number = 1
            while name in self._names:
                number += 1
                name = f"{stem}_{number}"
            self._names.add(name)
        return name

    def _theorems(self, lemma: ChildLemma) -> dict[str, str]:
        """Each proved child as a theorem, and the helpers that those need, by name."""
        theorems: dict[str, str] = {}
        children = [child for child in lemma.children if self._proved(child)]
        for child in children:
            proposal = assemble(self.search.workbench, self.search.graph, child.goal.id)
            proof = merge(
                self.search.workbench, child.goal, proposal, theorems, [c.name for c in children]
            )
            theorems[child.name] = _theorem(child.name, child.statement, proof)
        return theorems

    def _combine(self, lemma: ChildLemma) -> bool:
        """The built-in prover may get a lemma from its children."""
        names = [child.name for child in lemma.children if self._proved(child)]
        if names and not self._proved(lemma):
            proposal = with_kept(Proposal(proof=assuming(names)), self._theorems(lemma))
            self.session.submit(lemma.goal, proposal, "prover")
        return self._proved(lemma)

    def _formalize(self, lemma: ChildLemma, task: str, repairs: int) -> bool:
        proved = [child for child in lemma.children if self._proved(child)]
        reply = self._ask(lemma, task, proved=proved)
        while True:
            outcome = self.session.take([lemma.goal], reply, kept=self._theorems(lemma))
            lemma.problem = outcome.feedback
            if self._proved(lemma) or not repairs:
                return self._proved(lemma)
            reply, repairs = self._ask(lemma, "repair", feedback=outcome.feedback), repairs - 1

    def _report(self) -> None:
        """Record each lemma for the wiki, and say where the search is stuck."""
        search = self.search
        for lemma in self._lemmas:
            proposal = (
                assemble(search.workbench, search.graph, search.proved_at(lemma.goal).id)
                if self._proved(lemma)
                else None
            )
            code = f"{proposal.helpers}\n{proposal.proof}" if proposal else ""
            report = LemmaReported(
                root=self.root.goal.id,
                goal=lemma.goal.id,
                name=lemma.name,
                parent=lemma.parent.name if lemma.parent else "",
                statement=lemma.statement,
                prose=lemma.prose,
                proposal=proposal,
                uses=tuple(c.name for c in lemma.children if c.name in mentioned(code)),
                waits_on=tuple(search.graph.waits_on(lemma.goal.id)),
                problem="" if proposal else lemma.problem,
            )
            search.record(report)
            if proposal and lemma.parent:
                schemas.keep(search, lemma.goal)
        left = (lemma for lemma in reversed(self._lemmas) if not self._proved(lemma))
        if deepest := max(left, key=lambda lemma: len(lemma.line), default=None):
            problem = in_brief(deepest.problem) or "it was not tried to the end"
            search.diagnosis = f"lemmas {self._tree(self.root)}; at {deepest.name}: {problem}"

    def _tree(self, lemma: ChildLemma) -> str:
        below = f" [{', '.join(map(self._tree, lemma.children))}]" if lemma.children else ""
        return f"{lemma.name} ({'checked' if self._proved(lemma) else 'open'}){below}"


def _theorem(name: str, statement: str, proof: str) -> str:
    return f"theorem {name} : {hanging(statement, 4)} := by\n{textwrap.indent(proof, '  ')}"


def recursive(session: ModelSession) -> None:
    RecursiveSearch(session).run()
