"""A campaign's results, from the audit of its candidates. A run and its replay both use this."""

from leanevolve.campaign.population import Candidate
from leanevolve.core.hashing import hash_json
from leanevolve.core.values import Json, Result, Verdict
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.kernel.targets import GoalClaim
from leanevolve.project.config import GoalSpec
from leanevolve.syntax.commands import split_commands
from leanevolve.syntax.names import refuted_name


def refutation(goal: GoalSpec) -> GoalClaim:
    """A candidate refutes `Evolved.g` with a theorem `Evolved.g_refuted : ¬ target`."""
    return GoalClaim(goal.name, refuted_name(goal.declaration), negated=True)


class Auditor:
    """Audits each file once, unless the time ran out or Lean crashed."""

    def __init__(self, evaluator: Evaluator, fingerprint: str) -> None:
        """`fingerprint` is that of the project's sources, as the run recorded it."""
        self._evaluator, self._fingerprint = evaluator, fingerprint
        self._audits: dict[bytes, tuple[Verdict, dict[str, Result]]] = {}

    def _audit(self, candidate: Candidate) -> tuple[Verdict, dict[str, Result]]:
        known = self._audits.get(candidate.content)
        verdict, results = known or self._evaluator.audit_goals(candidate.content)
        if verdict.is_final:
            self._audits[candidate.content] = verdict, results
        return verdict, results

    def audit(self, candidate: Candidate) -> tuple[Verdict, dict[str, Result]]:
        """Its verdict, and each goal's result."""
        verdict, results = self._audit(candidate)
        proofs = _proofs(candidate)
        return verdict, {
            goal.name: self._described(
                goal, results[goal.name], candidate, proofs.get(goal.declaration, "")
            )
            for goal in self._evaluator.config.goals
        }

    def verdict(self, candidate: Candidate) -> Verdict:
        return self._audit(candidate)[0]

    def proved(self, goal: GoalSpec, candidate: Candidate) -> Result:
        audited = self._audit(candidate)[1][goal.name]
        proof = _proofs(candidate).get(goal.declaration, "")
        return self._described(goal, audited, candidate, proof)

    def refuted(self, goal: GoalSpec, candidate: Candidate) -> Result:
        claim = refutation(goal)
        audited = self._evaluator.audit_claim(candidate.content, claim)
        return self._described(
            goal, audited, candidate, _proofs(candidate).get(claim.declaration, "")
        )

    def unresolved(self, goal: GoalSpec) -> Result:
        return Result(name=goal.name, status="unresolved", **self._stated(goal))

    def _stated(self, goal: GoalSpec) -> Json:
        statement = self._evaluator.statements[goal.name]
        return {
            "statement": statement,
            "statement_hash": hash_json([statement, self._fingerprint]),
            "depends_on": goal.depends_on,
        }

    def _described(
        self, goal: GoalSpec, audited: Result, candidate: Candidate, proof: str
    ) -> Result:
        found = {} if audited.status == "unresolved" else {"proof": proof, "file": candidate.file}
        return audited.model_copy(update=self._stated(goal) | found)


def _proofs(candidate: Candidate) -> dict[str, str]:
    parts = split_commands(candidate.content.decode().replace("\r\n", "\n"))
    return {part.full_name: part.code for part in reversed(parts)}
