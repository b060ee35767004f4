"""The strategies that use a model, by name, and `auto`, which chains them."""

import contextlib
from collections.abc import Callable

from leanevolve.core.values import Goal
from leanevolve.llm.exchange import Model
from leanevolve.search.session import Search
from leanevolve.search.strategies.agent import Agent, agent
from leanevolve.search.strategies.calls import GiveUpError, OutOfCallsError
from leanevolve.search.strategies.claims import claim
from leanevolve.search.strategies.desk import Desk
from leanevolve.search.strategies.evolve import Evolution, evolve
from leanevolve.search.strategies.plan import plan
from leanevolve.search.strategies.recursive import recursive
from leanevolve.search.strategies.sample import sample

# Of the time after the built-in prover.
EVOLVE_SHARE = 1 / 3


def auto(desk: Desk) -> None:
    """The built-in prover, then `agent`, then `evolve` from the agent's drafts."""
    if desk.prepass(desk.root):
        return
    first = Agent(desk)
    with contextlib.suppress(OutOfCallsError):
        first.run(until_left=desk.search.left * EVOLVE_SHARE)
    if not desk.done:
        Evolution(desk, first.drafts, first.kept).run()


STRATEGIES: dict[str, Callable[[Desk], None]] = {
    "auto": auto,
    "sample": sample,
    "agent": agent,
    "plan": plan,
    "recursive": recursive,
    "evolve": evolve,
    "C1": sample,
    "C2": claim,
}


def run_with(search: Search, model: Model, goal: Goal) -> None:
    settings = search.tools.settings
    strategy = STRATEGIES.get(settings.preset or "") or STRATEGIES[settings.name]
    try:
        strategy(Desk(search, model, goal))
    except GiveUpError as limit:
        search.diagnosis = "; ".join(filter(None, [str(limit), search.diagnosis]))
