"""What `agent` and `evolve` have said and gained, in the form that a checkpoint holds."""

import pydantic

from leanevolve.core.hashing import hash_json
from leanevolve.core.validation import Strict
from leanevolve.core.values import Goal, Json, Step
from leanevolve.llm.exchange import ChatMessage
from leanevolve.search.goal_search import GoalSearch
from leanevolve.strategies.common.drafts import Draft

# By goal, the hash of its chosen step's proposal. The checkpoint holds the steps themselves.
type SavedDraft = dict[str, str]


class SavedSession(Strict):
    """The state of a `ModelSession`."""

    calls: int
    # How often each question was asked, by its hash.
    asked: dict[str, int]
    unusable: int
    tried: tuple[tuple[str, ...], ...]
    # The schemas that the first prompt showed, which a reply may cite.
    schemas: tuple[str, ...]


class Conversation(Strict):
    opening: list[ChatMessage]
    messages: list[ChatMessage]
    # Whether the opening describes tools.
    tools: bool
    # Its size after the last reply; `None` if it has had none since it began or restarted.
    tokens: int | None = None
    # The agent stops when only so many seconds remain.
    until_left: float = 0


class SavedAgent(Strict):
    session: SavedSession
    conversation: Conversation
    drafts: tuple[SavedDraft, ...]
    draft: SavedDraft
    kept: dict[str, str]
    seen: tuple[str, ...]


class SavedFailure(Strict):
    """The last failed step at a goal, and how many repairs led to it."""

    written: str
    feedback: str
    repairs: int


class Question(Strict):
    """One call of `evolve`."""

    parent: SavedDraft
    goal: str
    operator: str
    messages: list[ChatMessage]


class SavedEvolution(Strict):
    session: SavedSession
    round: int
    question: Question
    drafts: tuple[SavedDraft, ...]
    kept: dict[str, str]
    failures: dict[str, SavedFailure]
    recombined: tuple[str, ...]
    turns: dict[str, int]


def read_state[T: Strict](kind: type[T], state: Json) -> T | None:
    """`None` if there is none, or if it is that of another stage or version."""
    try:
        return kind.model_validate(state)
    except pydantic.ValidationError:
        return None


def _name(step: Step) -> str:
    return hash_json(step.proposal.model_dump())[:16]


def saved_draft(draft: Draft) -> SavedDraft:
    return {goal: _name(step) for goal, step in draft.steps.items()}


def restored_draft(search: GoalSearch, root: Goal, saved: SavedDraft) -> Draft:
    steps = (step for goal in saved for step in search.graph.steps.get(goal, ()))
    return Draft(search, root, {s.goal: s for s in steps if _name(s) == saved[s.goal]})
