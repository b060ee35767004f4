"""The strategies that use a model, by name, and `auto`, which chains them."""

from collections.abc import Callable

from leanevolve.core.values import Goal
from leanevolve.search.goal_search import GoalSearch
from leanevolve.search.rounds import HoleMemory, PausedError
from leanevolve.strategies.agent import Agent, agent
from leanevolve.strategies.builtin import builtin
from leanevolve.strategies.common.calls import GiveUpError
from leanevolve.strategies.common.conversation import SavedEvolution, read_state
from leanevolve.strategies.common.model_session import ModelSession
from leanevolve.strategies.evolve import Evolution, evolve
from leanevolve.strategies.plan import plan
from leanevolve.strategies.recursive import recursive
from leanevolve.strategies.sample import sample
from leanevolve.strategies.self_judged import claim

# Of the time after the built-in prover.
EVOLVE_SHARE = 1 / 3


def auto(session: ModelSession) -> None:
    """The built-in prover, then `agent`, then `evolve` from the agent's drafts.

    The agent has a few more turns in each round. All the rest waits for the last.
    """
    if saved := read_state(SavedEvolution, session.memory.state):
        Evolution(session).run(saved)
        return
    search, first = session.search, Agent(session)
    turns = None if search.round.is_last else session.settings.auto.pause_after[search.round.number]
    first.run(EVOLVE_SHARE, turns)
    if session.done:
        return
    if turns and search.left > 0:
        raise PausedError
    Evolution(session, first.drafts, first.kept).run()


STRATEGIES: dict[str, Callable[[ModelSession], None]] = {
    "auto": auto,
    "sample": sample,
    "agent": agent,
    "plan": plan,
    "recursive": recursive,
    "evolve": evolve,
    "C1": sample,
    "C2": claim,
}


def run_strategy(search: GoalSearch, goal: Goal, memory: HoleMemory) -> None:
    """Work on one goal until it closes, its time or calls run out, or it raises `PausedError`."""
    settings, model = search.tools.settings, search.tools.model
    if model is None or settings.name == "builtin":
        builtin(search, goal, memory)
        return
    strategy = STRATEGIES.get(settings.preset or "") or STRATEGIES[settings.name]
    try:
        strategy(ModelSession(search, model, goal, memory))
    except GiveUpError as limit:
        search.diagnosis = "; ".join(filter(None, [str(limit), search.diagnosis]))
