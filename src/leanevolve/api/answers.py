"""The results of a session's calls. Paths of Lean files are relative to the project."""

from typing import Literal

from leanevolve.core.validation import Strict
from leanevolve.core.values import Failure, Rung, Stop, Truth, UnfilledHole


class OpenGoal(Strict):
    # Names this goal in later calls, until its file or an import changes.
    id: str
    state: str


class OpenHole(Strict):
    line: int
    goals: tuple[OpenGoal, ...]
    # Why no proof can fill it, as when it stands for data.
    obstacle: str


class OpenDeclaration(Strict):
    name: str
    file: str
    line: int
    statement: str
    holes: tuple[OpenHole, ...]


class Listing(Strict):
    goals: tuple[OpenDeclaration, ...]
    # Lean's errors in the files. One blocks only its own declaration.
    errors: tuple[str, ...]


class Shown(OpenDeclaration):
    text: str
    imports: tuple[str, ...]
    errors: tuple[str, ...]
    # The declaration with the steps checked so far, and the goals that they leave.
    draft: str
    open: tuple[OpenGoal, ...]
    rung: Rung


class Note(Strict):
    """One of Lean's messages. Lines count from 1 within the part; columns count from 0."""

    severity: Literal["error", "warning", "information"]
    part: Literal["proof", "helpers"]
    line: int
    column: int
    text: str


class Trial(Strict):
    proof: str
    # `unresolved` is a timeout or a crash, which says nothing about the proof.
    status: Literal["closes", "leaves_goals", "refused", "unresolved"]
    rung: Rung
    failure: Failure | None
    messages: tuple[Note, ...]
    # The goals that this proof leaves.
    goals: tuple[OpenGoal, ...]
    lean_seconds: float


class Trials(Strict):
    trials: tuple[Trial, ...]


class Checked(Trial):
    declaration: str
    # What is left of the whole declaration, and the open lemmas that its steps rest on.
    open: tuple[OpenGoal, ...]
    waits_on: tuple[str, ...]
    next: str


class Lemma(Strict):
    name: str
    signature: str
    module: str
    doc: str
    score: float


class Lemmas(Strict):
    hits: tuple[Lemma, ...]


class Settled(Strict):
    name: str
    file: str
    status: Truth
    rung: Rung
    # What stopped an unresolved search. Only `search` is a failure to prove.
    stop: Stop
    reason: str
    proof: str
    axioms: tuple[str, ...]
    counterexample: str
    # For an unresolved one: the holes that are left, with their sketches, and what to do next.
    holes: tuple[UnfilledHole, ...]
    next_step: str


class Proved(Strict):
    # Empty when there was nothing to prove, and so no run.
    run_dir: str = ""
    solved: int = 0
    total: int = 0
    goals: tuple[Settled, ...] = ()
    # What `apply` would change.
    diff: str = ""
    model_calls: int = 0
    spend_usd: float = 0.0
    # False after a call to a command with no price.
    spend_known: bool = True
    warnings: tuple[str, ...] = ()


class Written(Strict):
    files: tuple[str, ...]
    # Why a proof of the run was not written.
    skipped: tuple[str, ...]
    diff: str
    rung: Rung
