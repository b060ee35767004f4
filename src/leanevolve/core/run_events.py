"""The typed data of every kind of event in a run. `docs/runs.md` describes the kinds.

A field has a default wherever some release did not record it.
"""

from typing import Any, Literal, Self

from leanevolve.core.events import Event, EventData
from leanevolve.core.validation import Strict, known
from leanevolve.core.values import (
    Failure,
    Goal,
    Json,
    Message,
    Proposal,
    Rung,
    Step,
    Truth,
    UnauditedProof,
    Verdict,
)

type RunKind = Literal["campaign", "prove", "bench"]
type RunOutcome = Literal["completed", "no_result", "budget", "interrupted", "failed"]
type TurnOutcome = Literal["child", "nothing", "unusable", "provider"]
type Origin = Literal["seed", "model", "builtin", "repair", "merge"]


class _Sparse(EventData):
    """Data whose fields differ between kinds of run. Only those that were given are stored."""

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


class Provenance(Strict):
    """What a run was made with."""

    toolchain: str = ""
    project_fingerprint: str = ""
    dependencies: dict[str, str] = {}
    packages: dict[str, str] = {}
    # The `commit`, and whether the work tree was `dirty`.
    git: Json | None = None


class SessionStarted(_Sparse):
    """The settings, model and consent that hold from here on. A resumed campaign records one."""

    KIND = "session"

    settings: Json = {}
    model: Json = {}
    consent: Json = {}
    containment: Json = {}
    spotlights: tuple[Json, ...] = ()


class SnapshotTaken(_Sparse):
    """The project's files as they are from here on. They are this event's files."""

    KIND = "snapshot"

    provenance: Provenance = Provenance()
    # For `prove`: each file's path in the project, and its name in the run.
    inputs: tuple[tuple[str, str], ...] = ()


class RunStarted(SessionStarted, SnapshotTaken):
    KIND = "run_started"

    format: str = ""
    id: str = ""
    kind: RunKind
    strategy: str = ""
    seed: int | None = None
    # `prove` and `bench`
    preset: str | None = None
    allowed_axioms: tuple[str, ...] | None = None
    project: str = ""
    # `prove`
    names: tuple[str, ...] = ()
    # `bench`
    data: str = ""
    data_sha256: str | None = None
    problems: int = 0
    split: str | None = None
    limit: int | None = None
    header: str = ""
    with_answers: bool = False
    library: str | None = None
    library_sha256: str | None = None
    library_mode: str = "keep"
    # A campaign's goals, as in its config.
    goals: tuple[Json, ...] = ()
    possible: int | float = 0


class RunResumed(EventData):
    KIND = "run_resumed"


class RunFinished(_Sparse):
    KIND = "run_finished"

    outcome: RunOutcome = "completed"
    # The exit class of a run that failed.
    error: str = ""
    model_calls: int = 0
    spend_usd: float = 0.0
    # `prove` and `bench`
    solved: int = 0
    refuted: int = 0
    total: int = 0
    # A campaign
    seed_score: int | float = 0
    best_score: int | float = 0
    possible: int | float = 0
    accepted: tuple[str, ...] = ()
    rung: Rung = "none"
    best_file: str = ""
    proposals: int = 0
    unusable_replies: int = 0


class SubjectEvent(EventData):
    """An event about one declaration, problem or campaign goal: its `subject`."""

    subject: str = ""


class ModelCalled(SubjectEvent):
    KIND = "model_call"

    role: str = ""
    model: str = ""
    returned_model: str = ""
    fingerprint: str = ""
    # The hash of the request, and the file that holds the exchange.
    request: str = ""
    file: str = ""
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    # What it would have cost without the cache of replies.
    nominal_usd: float = 0.0
    priced: bool = True
    estimated: bool = False
    from_cache: bool = False
    cut_off: bool = False
    seconds: float = 0.0
    error: str = ""


class GoalAdded(Goal, SubjectEvent):
    KIND = "goal"

    root: Literal["", "hole", "negation"] = ""

    @property
    def goal(self) -> Goal:
        return known(Goal, dict(self))


class StepAdded(Step, SubjectEvent):
    KIND = "step"

    @property
    def step(self) -> Step:
        return known(Step, dict(self))


class StepWithdrawn(Step, SubjectEvent):
    """A step that the kernel accepted, but whose text does not work in the file."""

    KIND = "withdrawn"

    reason: str = ""

    @property
    def step(self) -> Step:
        return known(Step, dict(self))


class AttemptRefused(SubjectEvent):
    KIND = "attempt"

    origin: str = ""
    goal: str = ""
    proposal: Proposal
    failure: Failure | None = None
    error_class: str = ""
    messages: tuple[Message, ...] = ()


class SearchEnded(UnauditedProof, SubjectEvent):
    """What the search for one declaration found. A resume and `apply` start from it."""

    KIND = "settled"

    source: str = ""

    @classmethod
    def read(cls, event: Event) -> Self:
        # `bench` of release 0.1.0 nested the proof.
        return known(cls, event.data | event.data.get("settlement", {}))

    @property
    def proof(self) -> UnauditedProof:
        return known(UnauditedProof, dict(self))


class FileAudited(SubjectEvent):
    """The names in the run of one audited file: as it was, with proofs and with refutations."""

    KIND = "audited"

    source: str = ""
    original: str
    proved: str = ""
    refuted: str = ""
    # Its proofs break a module that imports it, so no other file was audited over them.
    withheld: bool = False


class PlanMade(SubjectEvent):
    KIND = "plan"

    goal: str
    subgoals: tuple[str, ...]
    refusal: str


class CriticDecided(SubjectEvent):
    KIND = "critic"

    goal: str
    error_class: str
    action: str


class RoundPlayed(SubjectEvent):
    """One round of the `evolve` strategy."""

    KIND = "round"

    round: int
    goal: str
    cells: int
    operator: str
    accepted: int
    closure: float


class LemmaReported(SubjectEvent):
    """One lemma of the `recursive` strategy."""

    KIND = "lemma"

    root: str
    goal: str = ""
    name: str
    parent: str
    statement: str
    prose: str
    proposal: Proposal | None
    uses: tuple[str, ...]
    waits_on: tuple[str, ...]
    problem: str


class LemmaSearchFailed(SubjectEvent):
    KIND = "no_lemma_search"

    error: str


class RemoteLogKept(SubjectEvent):
    """A cluster worker's own account of a search. Nothing in it was checked here."""

    KIND = "unchecked_log"

    file: str


class CandidateAdded(EventData):
    KIND = "candidate"

    address: str
    parent: str | None = None
    generation: int = 0
    island: int = 0
    origin: Origin = "model"
    file: str
    verdict: Verdict


class ProposalMade(EventData):
    """A generation begins. It is recorded, with its prompt, before anything is paid."""

    KIND = "proposal"

    generation: int
    island: int
    patch: str
    # Addresses: Shinka's choices, and the parent after it got the best candidate's proofs.
    parent: str
    inspirations: tuple[str, ...] = ()
    base: str
    # The goal of the Spotlight, if one is on.
    aim: str = ""
    file: str = ""


class TurnEnded(EventData):
    KIND = "turn"

    generation: int
    aim: str = ""
    outcome: TurnOutcome
    reason: str = ""
    child: str | None = None


class SpotlightChanged(EventData):
    KIND = "spotlight"

    goal: str
    turns: int = 0
    phase: Literal["started", "ended"]
    statement: str = ""
    # Links with `from`, `to` and `status`. A checked one also names its proof.
    path: tuple[Json, ...] = ()
    status: Truth = "unresolved"


class GoalNoted(EventData):
    KIND = "note"

    goal: str
    text: str


class LineageSaved(EventData):
    KIND = "lineage"

    file: str
