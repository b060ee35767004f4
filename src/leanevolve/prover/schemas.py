"""The library in a search: keeping what was closed, and using it on later goals.

A schema is used by putting its text before the proof as a helper, so Lean checks it again.
"""

import itertools
from collections.abc import Callable, Collection, Sequence

from leanevolve.core.attempts import Attempt, laid_out
from leanevolve.core.deadline import Deadline
from leanevolve.core.values import Goal, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.library.store import SCHEMA_NAME, Schema, Store
from leanevolve.prover import builtin
from leanevolve.prover.schema_text import declaration, well_named, with_names
from leanevolve.search.assemble import assemble, merge
from leanevolve.search.goal_search import MIN_CHECK_SECONDS, GoalSearch
from leanevolve.syntax.edits import bullet, hanging
from leanevolve.syntax.names import last_part, mentioned
from leanevolve.syntax.proofs import made_private, reaches_beyond, without_unused

OFFERED = 8
CONSIDERED = 200
_HEARTBEATS = 10_000
# The built-in prover's work on each goal that a schema leaves.
_WORK_PER_PART = 2
# Each `{}` takes the names of the applicable schemas.
_REWRITING = "simp only [{}]"
_COMBINATIONS = (
    _REWRITING,
    "intros\nsolve_by_elim [{}]",
    "simp only [{}] at *\nomega",
    "simp_all [{}]",
    "grind [{}]",
)


def _intros(names: Sequence[str]) -> str:
    return f"intro {' '.join(names)}\n" if names else ""


def _title(workbench: Workbench, goal: Goal) -> str:
    owner = workbench.owner(goal)
    if not (owner and owner.whole and owner.whole.shape == goal.shape) or owner.is_example:
        return ""
    # A campaign states its goals under names such as `_goal0`.
    return "" if owner.name.startswith("_") else last_part(owner.name)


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
            library.add(
                facts["statement"],
                _intros(facts["intros"]) + proposal.proof,
                proposal.helpers,
                opens=[f"open {namespace}" for namespace in facts["opens"]],
                constants=facts["constants"],
                levels=facts["universes"],
                origin=search.subject,
                title=_title(workbench, goal),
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
        self._library, self.workbench, self.goal = library, workbench, goal
        facts = workbench.ask(goal, "describe", hints=[]) or {"constants": [], "helper_opens": []}
        self._statement, self._intros = facts.get("statement"), _intros(facts.get("intros", ()))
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

    def stub(self, schema: Schema) -> str:
        # Without the option, an unknown name in the statement would become a variable.
        statement = f"theorem {hanging(schema.signature, 4)} := by\n  sorry"
        return f"set_option autoImplicit false in\n{self._opening(schema)}{statement}"

    def own_proofs(self) -> list[Proposal]:
        """The proofs that this very goal has had before. They need no lemma that restates it."""
        same = [schema for schema in self.schemas if schema.statement == self._statement]
        found = (
            Proposal(proof=s.proof.removeprefix(self._intros), helpers=s.helpers) for s in same
        )
        return [well_named(self.workbench, self.goal, proposal, same) for proposal in found]

    def completed(self, proposal: Proposal) -> Proposal:
        """The proposal with the real text of each schema that it names."""
        workbench, goal = self.workbench, self.goal
        named = mentioned(f"{proposal.helpers}\n{proposal.proof}")
        used = [schema.name for schema in self.schemas if schema.name in named]
        needed, helpers = self._library.get(*used), dict[str, str]()
        for schema in needed:
            text = f"{schema.helpers}\n\n{self._opening(schema)}{declaration(schema)}".strip()
            merge(workbench, goal, Proposal(helpers=text, proof="skip"), helpers)
        self._library.mark_used(used)
        proof = merge(workbench, goal, proposal, helpers)
        parts = {"proof": proof, "helpers": "\n\n".join(helpers.values())}
        return well_named(
            workbench, goal, without_unused(proposal.model_copy(update=parts)), needed
        )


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


def close_with(
    applicable: ApplicableSchemas, seconds: float, usable: Collection[str] = ()
) -> Proposal | None:
    """A whole proof of the goal from the applicable schemas, with only those that it needs."""
    time, workbench, goal = Deadline(seconds), applicable.workbench, applicable.goal
    for attempt in workbench.try_each(goal, applicable.own_proofs(), time.left):
        if attempt.closes:
            return attempt.proposal
    # The search runs with the statements alone; only the schemas that it uses are proved again.
    stubs = Proposal(helpers="\n\n".join(map(applicable.stub, applicable.schemas)), proof="skip")
    for attempt in workbench.try_each(goal, [stubs], time.left):
        if attempt.rest:
            found = _combine(workbench, workbench.goal(attempt.rest[0]), applicable, time, depth=2)
            return found and (
                _citing_theorems(applicable, found, usable) or applicable.completed(found)
            )
    return None


def _citing_theorems(
    applicable: ApplicableSchemas, found: Proposal, usable: Collection[str]
) -> Proposal | None:
    """The proof with no copy of a schema, if the theorems that they came from can be cited."""
    cited = with_names(found, {s.name: s.title for s in applicable.schemas if s.title})
    if cited == found or SCHEMA_NAME.search(laid_out(cited)):
        return None
    step = applicable.workbench.submit(applicable.goal, cited, MIN_CHECK_SECONDS).step
    return cited if step and not step.premises and {*step.waits_on} <= {*usable} else None


def _with_fewest(template: str, names: Sequence[str], works: Callable[[str], object]) -> str:
    """A tactic such as `solve_by_elim` may close the goal by itself, and then needs no name."""

    def written(kept: Sequence[str]) -> str:
        return template.format(", ".join(kept)).replace(" []", "")

    if works(written([])):
        return written([])
    for name in reversed(names[:]):
        fewer = [other for other in names if other != name]
        names = fewer if fewer and works(written(fewer)) else names
    return written(names)


def _combine(
    workbench: Workbench, goal: Goal, applicable: ApplicableSchemas, time: Deadline, depth: int
) -> Proposal | None:
    every = [schema.name for schema in applicable.schemas]
    basic = [schema.name for schema in applicable.schemas if schema in applicable.basic]

    def tried(proofs: Sequence[str], time: Deadline = time) -> list[Attempt]:
        proposals = [Proposal(proof=proof) for proof in proofs]
        return workbench.try_each(goal, proposals, time.left, max(1, time.left / 6), _HEARTBEATS)

    def trimmed(template: str, names: Sequence[str], attempt: Attempt) -> str:
        """It has time of its own, so that a late proof keeps no lemma that it does not need."""
        spare = Deadline(MIN_CHECK_SECONDS)

        def works(proof: str) -> bool:
            return any(not a.failure and a.rest == attempt.rest for a in tried([proof], spare))

        return _with_fewest(template, names, works)

    for attempt in tried([proof for s in applicable.schemas[:2] for proof in _applying(s)]):
        if attempt.closes:
            return attempt.proposal
    choices = [basic, every] if basic and basic != every else [every]
    for names, template in itertools.product(choices, _COMBINATIONS):
        for attempt in tried([template.format(", ".join(names))]):
            if attempt.closes:
                return Proposal(proof=trimmed(template, names, attempt))
    # Otherwise a schema, or a split, may leave parts that other schemas or the prover close.
    rewriting = _REWRITING.format(", ".join(every))
    openings = [proof for schema in applicable.schemas for proof in _applying(schema)]
    opened = tried([*openings, "and_intros", "intros\nand_intros", rewriting])

    def opening(attempt: Attempt) -> str:
        proof = attempt.proposal.proof
        return trimmed(_REWRITING, every, attempt) if proof == rewriting else proof

    if opened and opened[-1].closes:
        return Proposal(proof=opening(opened[-1]))
    splits = {a.rest: a for a in opened if a.rest and [p.shape for p in a.premises] != [goal.shape]}
    for attempt in splits.values() if depth else ():
        helpers: dict[str, str] = {}
        proofs = []
        for part in map(workbench.goal, attempt.rest):
            found = _combine(workbench, part, applicable, Deadline(time.left / 2), depth - 1)
            if not found and time.left > 0:
                found = builtin.prove(workbench, part, time.left / 2, work=_WORK_PER_PART)
            if not found:
                break
            proofs.append(merge(workbench, part, found, helpers))
        else:
            lines = [opening(attempt), *(proofs if len(proofs) == 1 else map(bullet, proofs))]
            return Proposal(proof="\n".join(lines), helpers="\n\n".join(helpers.values()))
    return None
