"""What may be said of a goal. A run and its replay both get their `result`s from here."""

from leanevolve.campaign.frame import commands
from leanevolve.campaign.population import Candidate
from leanevolve.core.hashing import hash_json
from leanevolve.core.values import GoalVerdict, Result, Truth, Verdict
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.kernel.targets import Claim
from leanevolve.project.config import GoalSpec
from leanevolve.search.editing import refuted_name


def refutation(goal: GoalSpec) -> Claim:
    """A candidate refutes `Evolved.g` with a theorem `Evolved.g_refuted : ¬ target`."""
    return Claim(goal.name, refuted_name(goal.declaration), negated=True)


class Auditor:
    """Audits each file once."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._fingerprint = evaluator.project.fingerprint()
        self._verdicts: dict[bytes, Verdict] = {}

    def verdict(self, candidate: Candidate) -> Verdict:
        if candidate.content not in self._verdicts:
            self._verdicts[candidate.content] = self._evaluator.audit(candidate.content)
        return self._verdicts[candidate.content]

    def unresolved(self, goal: GoalSpec) -> Result:
        statement = self._evaluator.statements[goal.name]
        return Result(
            name=goal.name,
            status="unresolved",
            statement=statement,
            statement_hash=hash_json([statement, self._fingerprint]),
            depends_on=goal.depends_on,
        )

    def proved(self, goal: GoalSpec, candidate: Candidate) -> Result:
        found = next(g for g in self.verdict(candidate).goals if g.name == goal.name)
        return self._settled(goal, "proved", found, candidate)

    def refuted(self, goal: GoalSpec, candidate: Candidate) -> Result:
        [found] = self._evaluator.check_claims(candidate.content, [refutation(goal)], audit=True)
        return self._settled(goal, "refuted", found, candidate)

    def _settled(
        self, goal: GoalSpec, status: Truth, found: GoalVerdict, candidate: Candidate
    ) -> Result:
        change: dict[str, object] = {
            "stop": "audit",
            "reason": f"the audit refused it: {found.reason}",
        }
        if found.status == "accepted":
            declaration = refutation(goal).declaration if status == "refuted" else goal.declaration
            parts = commands(candidate.content.decode().replace("\r\n", "\n"))
            change = {
                "proof": next((part.code for part in parts if part.name == declaration), ""),
                "status": status,
                "rung": "audited",
                "file": candidate.file,
                "axioms": found.axioms,
            }
        return self.unresolved(goal).model_copy(update=change)
