"""`plan`: a planner, a generator, a formalizer and a critic, with Lean between them."""

import re
from collections import Counter
from dataclasses import dataclass, field

from pydantic import BaseModel

from leanevolve.core.run_events import CriticDecided, PlanMade
from leanevolve.core.values import Goal, Proposal
from leanevolve.llm.excerpt import clipped
from leanevolve.llm.feedback import attempt_errors, in_brief, written
from leanevolve.llm.replies import complete_json, lean_code
from leanevolve.prover import automation
from leanevolve.prover.available import CLOSING_TACTICS
from leanevolve.prover.counterexamples import refute
from leanevolve.strategies import plan_critic
from leanevolve.strategies.common.lemma_search import unknown_names
from leanevolve.strategies.common.model_session import REFUTE_SECONDS, ModelSession, ReplyOutcome
from leanevolve.syntax.edits import hanging

# Those that the file's imports lack fail at once.
STANDARD_TACTICS = ("rfl", "decide", "omega", "simp", "simp_all", "grind", *CLOSING_TACTICS)
STRATEGIES = (
    *("direct", "induction", "cases", "contradiction"),
    *("rewriting", "calculation", "witness", "library"),
)
MAX_PROSE = 4000


class Plan(BaseModel):
    subgoals: list[str]
    closing: str = ""


@dataclass
class _Trial:
    """What has been tried at one subgoal."""

    lemmas: list[str]
    sketch: str = ""
    strategies: list[str] = field(default_factory=list)
    proof: str = ""
    feedback: str = ""
    advice: str = ""


def strategy_of(sketch: str) -> str:
    named = re.search(rf"(?i)strategy\W+({'|'.join(STRATEGIES)})", sketch)
    return named[1].lower() if named else "direct"


class Pipeline:
    def __init__(self, session: ModelSession) -> None:
        self.session, self.search, self.limits = session, session.search, session.settings.plan
        self.replans = 0
        # Why the last plan failed, for the next.
        self._lesson = ""

    def run(self) -> None:
        session = self.session
        if self._prepass(session.root):
            return
        session.model.begin("plan", min(self.limits.calls, self.limits.call_bound + 1))
        while True:
            subgoals = self._plan()
            actions = (self._prove(goal) for goal in subgoals if not session.done)
            if next(filter(None, actions), None) != "replan":
                return
            self.replans += 1

    def _prepass(self, goal: Goal) -> bool:
        session = self.session
        if not session.settings.pure:
            return session.prepass(goal)
        seconds = min(session.settings.prepass_seconds, self.search.left / 9)
        tactics = [
            Proposal(proof=tactic) for tactic in STANDARD_TACTICS if session.settings.prepass
        ]
        for attempt in session.workbench.try_each(goal, tactics, seconds, seconds / 4):
            if attempt.closes:
                self.search.submit(goal, attempt.proposal, "prepass")
        return self.search.closed(goal)

    def _plan(self) -> list[Goal]:
        """The subgoals of a plan that Lean has checked; failing that, the theorem itself."""
        session = self.session
        self.search.stage = "plan"
        asked = session.prompt(
            "plan_planner",
            lemmas=session.lemmas.about(session.root),
            most=self.limits.subgoals,
            lesson=self._lesson,
        )
        found = complete_json(session.model, [asked], Plan, "planner")
        if not found and not session.settings.pure:
            session.take_if_complete(session.root, session.model.last, "planner")
        usable = found and 0 < len(found.subgoals) <= self.limits.subgoals
        checked = self._checked(found) if found and usable else "it has no usable subgoals"
        refusal = checked if isinstance(checked, str) else ""
        subgoals = found.subgoals if found else []
        self.search.record(
            PlanMade(goal=session.root.id, subgoals=tuple(subgoals), refusal=refusal)
        )
        self._lesson = f"The plan {subgoals} was not used: {refusal}\n\n" if refusal else ""
        return [session.root] if isinstance(checked, str) else checked

    def _checked(self, plan: Plan) -> list[Goal] | str:
        """Its subgoals, each with those before it as hypotheses; or why it cannot be used."""
        session, search, root = self.session, self.search, self.session.root
        stated = [
            f"have sub{number} : {hanging(lean_code(text).strip(), 4)} := by\n  sorry"
            for number, text in enumerate(plan.subgoals, 1)
        ]
        attempt = search.submit(root, Proposal(proof="\n".join(stated)), "planner")
        if not attempt.step or len(attempt.gaps) != len(stated) or len(attempt.rest) != 1:
            return "\n".join(attempt_errors(attempt)) or "a subgoal is not one proposition"
        subgoals = [session.workbench.goal(gap.goals[0]) for gap in attempt.gaps]
        seconds = min(REFUTE_SECONDS, search.left / 20)
        if not refute.contradictory(session.workbench, root, seconds):
            for text, goal in zip(plan.subgoals, subgoals, strict=True):
                if found := automation.disprove(search, goal, seconds):
                    return f"`{text}` is false" + (f" when {found.values}" if found.values else "")
        rest = session.workbench.goal(attempt.rest[0])
        closing = session.read([rest], plan.closing)
        if closing and closing.closes:
            search.submit(rest, closing.attempt.proposal, "planner")
        if search.closed(rest) or self._prepass(rest):
            return subgoals
        return "its closing block does not prove the goal from its subgoals"

    def _prove(self, goal: Goal) -> plan_critic.Action | None:
        """`None` once the subgoal is proved."""
        session, search = self.session, self.search
        if search.closed(goal) or (goal != session.root and self._prepass(goal)):
            return None
        trial, attempts = _Trial(session.lemmas.about(goal)), 0
        action: plan_critic.Action = "generate"
        while action not in ("give_up", "replan"):
            if action == "generate":
                self._generate(goal, trial)
            if search.closed(goal):
                return None
            outcome = self._formalize(goal, trial)
            if search.closed(goal) or session.done:
                return None
            attempts += 1
            kind = plan_critic.classify(
                outcome.attempt, trial.strategies, goal.id in search.graph.refuted
            )
            action = plan_critic.decide(
                kind, attempts, self.replans, session.model.made, self.limits
            )
            search.record(CriticDecided(goal=goal.id, error_class=kind, action=action))
            if action == "retrieve" and outcome.attempt:
                unknown = " ".join(unknown_names(outcome.attempt))
                trial.lemmas = session.lemmas.about(goal, unknown, times=2)
            if action != "give_up" and self.limits.advice:
                asked = session.prompt("plan_critic", goal, trial=trial, kind=kind, action=action)
                trial.advice = clipped(session.model.complete([asked], "critic").text, MAX_PROSE)
        conclusion = in_brief(goal.state.rpartition("⊢")[2])
        search.diagnosis = f"`{conclusion}` failed ({kind}); {search.diagnosis}"
        self._lesson += f"`{conclusion}` could not be proved.\n{trial.feedback}\n{trial.advice}"
        return action

    def _generate(self, goal: Goal, trial: _Trial) -> None:
        """Take the first sketch of the most frequent strategy."""
        session = self.session
        self.search.stage = "generate"
        asked = session.prompt(
            "plan_generator", goal, trial=trial, lemmas=trial.lemmas, strategies=STRATEGIES
        )
        sketches = []
        for _ in range(self.limits.sketches):
            sketches.append(session.model.complete([asked], "generator").text)
            if not session.settings.pure and session.take_if_complete(
                goal, sketches[-1], "generator"
            ):
                return
        [(winner, _)] = Counter(map(strategy_of, sketches)).most_common(1)
        trial.strategies.append(winner)
        trial.sketch = clipped(next(s for s in sketches if strategy_of(s) == winner), MAX_PROSE)

    def _formalize(self, goal: Goal, trial: _Trial) -> ReplyOutcome:
        session = self.session
        self.search.stage = "formalize"
        if self.limits.formalizer == "whole_proof":
            facts = session.workbench.ask(goal, "describe", hints=[]) or {
                "statement": "",
                "intros": [],
            }
            messages = [session.prompt("plan_whole_proof", goal, trial=trial, facts=facts)]
        else:
            messages = session.opening("plan_formalizer", goal, trial=trial, lemmas=trial.lemmas)
        outcome = session.take([goal], session.model.complete(messages, "formalizer"), "formalizer")
        trial.proof = written(outcome.attempt.proposal) if outcome.attempt else ""
        trial.feedback = outcome.feedback
        return outcome


def plan(session: ModelSession) -> None:
    Pipeline(session).run()
