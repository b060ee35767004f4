"""What a model is told of one hole, and of the goals under it."""

import functools
from typing import Any

from leanevolve.core.values import Goal, Proposal, Step
from leanevolve.llm import excerpt
from leanevolve.llm.excerpt import PROOF_WORDS, Piece, clipped, pieces
from leanevolve.llm.exchange import ChatMessage, system, user
from leanevolve.llm.prompts import render
from leanevolve.search.goal_search import GoalSearch
from leanevolve.search.helpers import answers_to, last_part, mentioned, split_commands

MAX_STATE = 8000
UNFOLDINGS = 2
MATHLIB_TACTICS = ("norm_num", "ring", "linarith", "nlinarith", "positivity", "tauto", "aesop")


class PromptContext:
    def __init__(self, search: GoalSearch, root: Goal) -> None:
        self.search, self.root, self.workbench = search, root, search.workbench
        self.settings = search.tools.settings.ablated()
        self.declaration = next(d for d in self.workbench.declarations if root in d.goals)
        # For each goal under the root: the theorem that it lies in, and the helpers that it sees.
        self._scopes: dict[str, tuple[str, tuple[Piece, ...]]] = {}
        self._unfolded: dict[Goal, Goal] = {}

    def pending(self, piece: Piece) -> bool:
        """Whether it is one of the user's open lemmas, which no proof may rest on."""
        granted = (answers_to(name, piece.name) for name in self.search.usable)
        return piece.kind in PROOF_WORDS and piece.unfinished and not any(granted)

    @functools.cached_property
    def known(self) -> list[Piece]:
        """The project's own commands before the declaration."""
        source = self.workbench.source
        imported = excerpt.imported_pieces(self.workbench.pool.project, source.modules)
        return [*imported, *pieces(source.text[: self.declaration.command[0]])]

    @functools.cached_property
    def background(self) -> dict[str, Any]:
        """What every prompt may show of the problem."""
        limit = self.settings.context_characters
        theorem = self.workbench.source.text[slice(*self.declaration.command)]
        facts = self.workbench.ask(self.root, "describe", hints=[]) or {"constants": []}
        wanted = mentioned(f"{theorem}\n{' '.join(facts['constants'])}")
        shown = [piece for piece in self.known if not self.pending(piece)]
        informal = self.search.informal.strip().removeprefix("/--").removesuffix("-/").strip()
        probes = [Proposal(proof=f"first | skip | {tactic}") for tactic in MATHLIB_TACTICS]
        parsed = zip(MATHLIB_TACTICS, self.workbench.try_each(self.root, probes, 30), strict=False)
        return {
            "tactics": [tactic for tactic, attempt in parsed if not attempt.failure],
            "file": excerpt.excerpt(shown, wanted, limit),
            "theorem": clipped(theorem, limit // 2),
            "informal": "" if informal in theorem else clipped(informal, limit // 4),
            "version": self.workbench.pool.project.toolchain.version,
        }

    def unfolded(self, goal: Goal) -> Goal:
        """The goal with the project's plain definitions written out.

        A specification behind a name matches no lemma, and hides what an inner loop is called.
        """
        if goal not in self._unfolded:
            plain, found = {last_part(p.name) for p in self.known if p.is_abbreviation}, goal
            for _ in range(UNFOLDINGS):
                facts = self.workbench.ask(found, "describe", hints=[]) or {"constants": []}
                names = [name for name in facts["constants"] if last_part(name) in plain]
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
            "is_root": goal == self.root,
            "helpers": [piece.shown for piece in self._scope(goal)[1]],
        }
        return user(render(template, **self.background | at | values))

    def opening(self, template: str, goal: Goal | None = None, **values: Any) -> list[ChatMessage]:
        """The first messages of a conversation that asks for Lean."""
        rules = render("prover_system", version=self.background["version"])
        return [system(rules), self.prompt(template, goal, **values)]

    def _scope(self, goal: Goal) -> tuple[str, tuple[Piece, ...]]:
        return self._scopes.get(goal.id, (last_part(self.declaration.name), ()))

    def name_goal(self, goal: Goal, owner: str) -> None:
        """Make known a goal that is a lemma of its own."""
        self.search.add_goal(goal)
        self._scopes[goal.id] = (owner, ())

    def enter(self, goal: Goal, step: Step) -> None:
        """Note which helpers each premise of a step can see."""
        owner, above = self._scope(goal)
        own, commands = pieces(step.proposal.helpers), split_commands(step.proposal.helpers)
        for gap in (gap for gap in step.gaps if gap.part == "helpers"):
            index = sum(command.end <= gap.start for command in commands)
            scope = (last_part(own[index].name), (*above, *own[:index]))
            self._scopes |= dict.fromkeys(gap.goals, scope)
        for premise in step.premises:
            self._scopes.setdefault(premise, (owner, (*above, *own)))
