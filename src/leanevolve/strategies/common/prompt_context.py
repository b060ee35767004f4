"""What a model is told of one hole, and of the goals under it."""

import functools
from typing import Any

from leanevolve.core.values import Goal, Proposal, Step
from leanevolve.library.store import Schema
from leanevolve.llm.excerpt import clipped, imported_commands
from leanevolve.llm.exchange import ChatMessage, system, user
from leanevolve.llm.outline import proves
from leanevolve.llm.prompts import render
from leanevolve.prover import automation
from leanevolve.prover.available import available_tactics
from leanevolve.search.goal_search import GoalSearch
from leanevolve.strategies.common.project_text import (
    SHOWN_PROOFS,
    ProjectExcerpt,
    ProjectText,
    Subject,
)
from leanevolve.syntax.commands import Command, split_commands
from leanevolve.syntax.edits import Edit, edited_span
from leanevolve.syntax.names import answers_to, last_part

MAX_STATE = 8000
UNFOLDINGS = 2
REDUCTION_SECONDS = 6


class PromptContext:
    def __init__(self, search: GoalSearch, root: Goal) -> None:
        self.search, self.root, self.workbench = search, root, search.workbench
        self.settings = search.tools.settings.ablated()
        self.declaration = next(d for d in self.workbench.declarations if root in d.goals)
        # For each goal under the root: the theorem that it lies in, and the helpers that it sees.
        self._scopes: dict[str, tuple[str, tuple[Command, ...]]] = {}
        self._unfolded: dict[Goal, Goal] = {}

    def pending(self, command: Command) -> bool:
        """Whether it is one of the user's open or broken lemmas, which no proof may rest on."""
        module = f"{command.module or self.workbench.module}:"
        usable = [
            name.removeprefix(module) for name in self.search.usable if name.startswith(module)
        ]
        granted = all(any(answers_to(name, own) for name in usable) for own in command.names)
        return proves(command) and command.unfinished and not (command.names and granted)

    @functools.cached_property
    def known(self) -> list[Command]:
        """The project's own commands before the declaration."""
        workbench, start = self.workbench, self.declaration.command[0]
        own = [command for command in workbench.commands if command.start < start]
        return [*imported_commands(workbench.pool, workbench.source), *own]

    @functools.cached_property
    def project(self) -> ProjectText:
        return ProjectText([command for command in self.known if not self.pending(command)])

    @functools.cached_property
    def _theorem(self) -> str:
        """Its command, with a mark at this hole if there are others."""
        workbench, declaration = self.workbench, self.declaration
        holes = [hole for each in workbench.block(declaration) for hole in each.holes]
        ends = (hole.span[1] for hole in holes if holes[1:] and self.root in hole.goals)
        marks = [Edit(end, end, " /- this one -/") for end in ends]
        return edited_span(workbench.source.text, declaration.command, marks)

    @functools.cached_property
    def _excerpt(self) -> ProjectExcerpt:
        # A hole's goal may have lost a hypothesis that the restated theorem has.
        goals = dict.fromkeys([self.root, self.declaration.whole or self.root])
        return self.project.excerpt(
            [Subject.of(self.workbench, goal) for goal in goals],
            f"{self._theorem}\n{self.root.state}",
            self.settings.context_characters,
            {name for command in self.known if self.pending(command) for name in command.names},
            # C3 measures `plan` with no retrieval.
            proofs=0 if self.settings.preset == "C3" else SHOWN_PROOFS,
        )

    @functools.cached_property
    def background(self) -> dict[str, Any]:
        """What every prompt may show of the problem."""
        limit, theorem = self.settings.context_characters, self._theorem
        modules = (module for module in self.workbench.source.modules if module != "Init")
        imports = "".join(f"import {module}\n" for module in modules)
        informal = self.search.informal.strip().removeprefix("/--").removesuffix("-/").strip()
        available = available_tactics(self.workbench, self.root, self.workbench.pool.settings)
        return {
            "available": available,
            "tactics": available.imported,
            "file": f"{imports}\n{self._excerpt.text}".strip(),
            "theorem": clipped(theorem, limit // 2),
            "informal": "" if informal in theorem else clipped(informal, limit // 4),
            "version": self.workbench.pool.project.toolchain.version,
        }

    def reduction(self, goal: Goal) -> dict[str, Any] | None:
        seconds = min(REDUCTION_SECONDS, self.search.left / 4)
        found = automation.reduction(self.search, goal, seconds)
        if not found or len(found.proof) > MAX_STATE // 2:
            return None
        room = MAX_STATE // max(len(found.goals), 1)
        return {"proof": found.proof, "goals": [clipped(g.state, room) for g in found.goals]}

    def copies_a_theorem(self, schema: Schema, stub: str) -> bool:
        """Whether a schema, declared by `stub`, repeats all or part of a user's theorem."""
        commands = (*self.known, *self.workbench.commands)
        names = [name for command in commands if proves(command) for name in command.names]
        if schema.origin == self.search.subject:
            whole = self.workbench.ask(self.root, "describe", hints=[]) or {"statement": ""}
            if schema.statement == whole["statement"]:
                return True
        elif any(answers_to(schema.origin, name) for name in names) or self.resolves(
            self.root, f"_root_.{schema.origin}"
        ):
            return True
        # The theorem may have been renamed since, or proved under another name.
        near = self.project.similar_names(Subject(schema.statement, schema.constants), 3)
        citing = (f"(intros; with_reducible apply @{name} <;> assumption)" for name in near)
        proof = " | ".join(["first", *citing])
        probe = Proposal(helpers=f"{stub.removesuffix('sorry')}{proof}", proof="skip")
        tried = self.workbench.try_each(self.root, [probe], 5) if near else []
        return any(not attempt.failure for attempt in tried)

    def resolves(self, goal: Goal, name: str) -> bool:
        """Whether a helper at this goal could use the name, even one that no text spells."""
        probe = Proposal(helpers=f"#check @{name}", proof="skip")
        return any(not attempt.failure for attempt in self.workbench.try_each(goal, [probe], 5))

    def unfolded(self, goal: Goal) -> Goal:
        """The goal with the project's plain definitions written out.

        A specification behind a name matches no lemma, and hides what an inner loop is called.
        """
        if goal not in self._unfolded:
            plain, found = self.project.abbreviations, goal
            for _ in range(UNFOLDINGS):
                facts = self.workbench.ask(found, "describe", hints=[]) or {"constants": []}
                names = [name for name in facts["constants"] if name in plain]
                proof = "\n".join(f"try unfold {name} at *" for name in names)
                tried = self.workbench.try_each(found, [Proposal(proof=proof)], 5) if names else []
                if not tried or len(tried[0].premises) != 1:
                    break
                found = tried[0].premises[0]
            self._unfolded[goal] = found
        return self._unfolded[goal]

    def prompt(self, template: str, goal: Goal | None = None, **values: Any) -> ChatMessage:
        goal = goal or self.root
        unfolded = self.unfolded(goal).state.rpartition("⊢")[2]
        telling = not goal.state.endswith(unfolded) and len(unfolded) <= MAX_STATE // 4
        at = {
            "state": clipped(goal.state, MAX_STATE),
            "unfolded": f"⊢{unfolded}" if telling else "",
            "reduction": self.reduction(goal),
            "is_root": goal == self.root,
            "helpers": [command.without_proof for command in self._scope(goal)[1]],
        }
        if lemmas := values.get("lemmas"):
            stated = self._excerpt.names
            values["lemmas"] = [text for text in lemmas if text.split()[0] not in stated]
        return user(render(template, **self.background | at | values))

    def opening(self, template: str, goal: Goal | None = None, **values: Any) -> list[ChatMessage]:
        """The first messages of a conversation that asks for Lean."""
        rules = render("prover_system", **self.background)
        return [system(rules), self.prompt(template, goal, **values)]

    def _scope(self, goal: Goal) -> tuple[str, tuple[Command, ...]]:
        return self._scopes.get(goal.id, (last_part(self.declaration.name), ()))

    def name_goal(self, goal: Goal, owner: str) -> None:
        """Add a goal that is a lemma of its own."""
        self.search.add_goal(goal)
        self._scopes[goal.id] = (owner, ())

    def enter(self, goal: Goal, step: Step) -> None:
        """Note which helpers each premise of a step can see."""
        owner, above = self._scope(goal)
        own = split_commands(step.proposal.helpers)
        for gap in (gap for gap in step.gaps if gap.part == "helpers"):
            index = sum(command.end <= gap.start for command in own)
            scope = (last_part(own[index].name), (*above, *own[:index]))
            self._scopes |= dict.fromkeys(gap.goals, scope)
        for premise in step.premises:
            self._scopes.setdefault(premise, (owner, (*above, *own)))
