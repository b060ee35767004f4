"""The library in a search: keeping what was closed, and using it on later goals.

A schema is used by putting its text before the proof as a helper, so Lean checks it again.
"""

import itertools
import textwrap
from collections.abc import Sequence

from leanevolve.core.deadline import Deadline
from leanevolve.core.values import Goal, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.library.store import Schema, Store
from leanevolve.prover import builtin
from leanevolve.search.assemble import assemble, merge
from leanevolve.search.goal_search import GoalSearch
from leanevolve.syntax.edits import bullet, hanging
from leanevolve.syntax.names import mentioned
from leanevolve.syntax.proofs import made_private, reaches_beyond, without_unused

OFFERED = 8
CONSIDERED = 200
# Each `{}` takes the names of the applicable schemas.
_COMBINATIONS = (
    "simp only [{}]",
    "intros\nsolve_by_elim [{}]",
    "simp only [{}] at *\nomega",
    "simp_all [{}]",
    "grind [{}]",
)


def keep(search: GoalSearch, root: Goal) -> None:
    """Store each closed goal under `root` whose proof stands without the steps above it."""
    library, workbench, graph = search.tools.library, search.workbench, search.graph
    if library is None:
        return
    for goal, step in graph.walk(root.id):
        if (
            step is None
            or step.proposal.in_place
            or not graph.closed(goal.id)
            or graph.waits_on(goal.id)
        ):
            continue
        above = (s for a in graph.ancestors(goal.id) - {goal.id} for s in graph.steps[a])
        facts = (
            None
            if any(s.proposal.helpers or s.proposal.in_place for s in above)
            else workbench.ask(goal, "describe", hints=[])
        )
        if facts and facts["statement"]:
            proposal = assemble(workbench, graph, goal.id)
            if reaches_beyond(made_private(proposal.helpers)):
                continue  # in another file, it could change what a declaration means
            intros = f"intro {' '.join(facts['intros'])}\n" if facts["intros"] else ""
            library.add(
                facts["statement"],
                intros + proposal.proof,
                proposal.helpers,
                opens=[f"open {namespace}" for namespace in facts["opens"]],
                constants=facts["constants"],
                levels=facts["universes"],
                origin=search.subject,
            )


def _covering(near: Sequence[Schema], wanted: set[str]) -> list[Schema]:
    """The simplest schemas that between them speak of each constant of the goal.

    Near copies of the goal rank highest, but it is the simple facts under them that compose.
    """
    chosen, uncovered = [], set(wanted)
    for schema in sorted(near, key=lambda s: (len(s.statement), len(set(s.constants) - wanted))):
        if not uncovered.isdisjoint(schema.constants):
            chosen.append(schema)
            uncovered -= set(schema.constants)
    return chosen


class ApplicableSchemas:
    """The relevant schemas that can be stated at a goal."""

    def __init__(self, library: Store, workbench: Workbench, goal: Goal, seconds: float) -> None:
        self._library, self._workbench, self._goal = library, workbench, goal
        facts = workbench.ask(goal, "describe", hints=[]) or {"constants": [], "helper_opens": []}
        self._open = {f"open {namespace}" for namespace in facts["helper_opens"]}
        near = library.relevant(goal.state, CONSIDERED, facts["constants"])
        self.basic = _covering(near, set(facts["constants"]))
        found = list(dict.fromkeys([*near[:2], *self.basic, *near]))[: 2 * OFFERED]
        stubs = [Proposal(helpers=self.stub(schema), proof="skip") for schema in found]
        tried = workbench.try_each(goal, stubs, seconds, stop=False)
        stated = {s.statement: s for s, a in zip(found, tried, strict=False) if not a.failure}
        self.schemas = list(stated.values())[:OFFERED]

    def _opening(self, schema: Schema) -> str:
        return "".join(f"{line} in\n" for line in schema.opens if line not in self._open)

    def _theorem(self, schema: Schema, proof: str) -> str:
        # Without this, an unknown name in the statement would become a variable.
        strictly = "set_option autoImplicit false in\n" if proof == "sorry" else ""
        statement = f"theorem {hanging(schema.signature, 4)} := by"
        return f"{strictly}{self._opening(schema)}{statement}\n{textwrap.indent(proof, '  ')}"

    def stub(self, schema: Schema) -> str:
        return self._theorem(schema, "sorry")

    def completed(self, proposal: Proposal) -> Proposal:
        """The proposal with the real text of each schema that it names."""
        named = mentioned(f"{proposal.helpers}\n{proposal.proof}")
        used = [schema.name for schema in self.schemas if schema.name in named]
        helpers: dict[str, str] = {}
        for schema in self._library.get(*used):
            text = f"{schema.helpers}\n\n{self._theorem(schema, schema.proof)}".strip()
            merge(self._workbench, self._goal, Proposal(helpers=text, proof="skip"), helpers)
        self._library.mark_used(used)
        proof = merge(self._workbench, self._goal, proposal, helpers)
        parts = {"proof": proof, "helpers": "\n\n".join(helpers.values())}
        return without_unused(proposal.model_copy(update=parts))


def applications(
    library: Store, workbench: Workbench, goal: Goal, seconds: float
) -> list[Proposal]:
    """For each schema whose conclusion unifies with the goal, the step that applies it."""
    time = Deadline(seconds)
    applicable = ApplicableSchemas(library, workbench, goal, time.left)
    stubs = [
        Proposal(helpers=applicable.stub(schema), proof=proof)
        for schema in applicable.schemas
        for proof in _applying(schema)
    ]
    tried = workbench.try_each(goal, stubs, time.left, stop=False)
    fitting = {a.proposal.helpers: a.proposal.proof for a in reversed(tried) if not a.failure}
    return [applicable.completed(Proposal(proof=proof)) for proof in reversed(fitting.values())]


def _applying(schema: Schema) -> list[str]:
    plain = [f"apply {schema.name} <;> assumption", f"apply {schema.name}"]
    return [f"exact {schema.name}", *plain, *(f"intros\n{proof}" for proof in plain)]


def close_with(library: Store, workbench: Workbench, goal: Goal, seconds: float) -> Proposal | None:
    """A whole proof of the goal from the applicable schemas, with only those that it needs."""
    time = Deadline(seconds)
    applicable = ApplicableSchemas(library, workbench, goal, time.left)
    if not applicable.schemas:
        return None
    # The search runs with the statements alone; only the schemas that it uses are proved again.
    stubs = Proposal(helpers="\n\n".join(map(applicable.stub, applicable.schemas)), proof="skip")
    for attempt in workbench.try_each(goal, [stubs], time.left):
        if attempt.rest:
            found = _combine(workbench, workbench.goal(attempt.rest[0]), applicable, time, depth=2)
            return found and applicable.completed(found)
    return None


def _combine(
    workbench: Workbench, goal: Goal, applicable: ApplicableSchemas, time: Deadline, depth: int
) -> Proposal | None:
    every = [schema.name for schema in applicable.schemas]
    basic = [schema.name for schema in applicable.schemas if schema in applicable.basic]
    each = max(0.3, time.left / 6)

    def closing(proofs: Sequence[str]) -> str | None:
        tried = workbench.try_each(
            goal, [Proposal(proof=proof) for proof in proofs], time.left, each
        )
        return next((attempt.proposal.proof for attempt in tried if attempt.closes), None)

    if direct := closing(
        [proof for schema in applicable.schemas[:2] for proof in _applying(schema)]
    ):
        return Proposal(proof=direct)
    choices = [basic, every] if basic and basic != every else [every]
    for names, template in itertools.product(choices, _COMBINATIONS):
        if closing([template.format(", ".join(names))]):
            for name in reversed(names[:]):
                fewer = [other for other in names if other != name]
                names = fewer if fewer and closing([template.format(", ".join(fewer))]) else names
            return Proposal(proof=template.format(", ".join(names)))
    # Otherwise a schema, or a split, may leave parts that other schemas or the prover close.
    openings = [proof for schema in applicable.schemas for proof in _applying(schema)]
    openings += ["and_intros", "intros\nand_intros", f"simp only [{', '.join(every)}]"]
    tried = workbench.try_each(goal, [Proposal(proof=proof) for proof in openings], time.left, each)
    if tried and tried[-1].closes:
        return tried[-1].proposal
    splits = {a.rest: a for a in tried if a.rest and [p.shape for p in a.premises] != [goal.shape]}
    for attempt in splits.values() if depth else ():
        helpers: dict[str, str] = {}
        proofs = []
        for part in map(workbench.goal, attempt.rest):
            found = _combine(workbench, part, applicable, Deadline(time.left / 2), depth - 1)
            found = found or (
                builtin.prove(workbench, part, time.left / 2) if time.left > 0 else None
            )
            if not found:
                break
            proofs.append(merge(workbench, part, found, helpers))
        else:
            lines = [attempt.proposal.proof, *(proofs if len(proofs) == 1 else map(bullet, proofs))]
            return Proposal(proof="\n".join(lines), helpers="\n\n".join(helpers.values()))
    return None
