"""`builtin`: the built-in prover and the library, with more work in each round."""

import math

from leanevolve.core.transcript import Transcript
from leanevolve.core.validation import Strict
from leanevolve.core.values import Goal
from leanevolve.prover import automation
from leanevolve.search.goal_search import GoalSearch
from leanevolve.search.rounds import HoleMemory, PausedError
from leanevolve.strategies.common.conversation import read_state

# With fewer seconds left than this, another round would gain nothing.
_LEAST_SECONDS = 0.5
# The time to work out how far a failed search got: a share of its own, and the most.
_REDUCTION_SHARE, _REDUCTION_SECONDS = 0.1, 2.0


class SavedProver(Strict):
    transcript: Transcript


def builtin(search: GoalSearch, goal: Goal, memory: HoleMemory) -> None:
    allowed = search.left
    if saved := read_state(SavedProver, memory.state):
        search.transcripts.setdefault(goal.id, saved.transcript)
    transcript, round = search.transcripts.setdefault(goal.id, Transcript()), search.round
    work = math.inf if round.is_last else search.tools.settings.builtin.pause_after[round.number]
    if automation.close(search, goal, search.left, work):
        return
    if not (round.is_last or transcript.exhausted) and search.left > _LEAST_SECONDS:
        state = SavedProver(transcript=transcript)
        memory.save(state.model_dump(mode="json", exclude_defaults=True))
        raise PausedError
    automation.reduction(search, goal, min(_REDUCTION_SHARE * allowed, _REDUCTION_SECONDS))
