"""A session's `prove` runs. They start from its drafts, and share one set of caps."""

import contextlib
import functools
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from leanevolve.api.answers import Proved, Settled
from leanevolve.api.drafts import ORIGIN, DeclarationDraft
from leanevolve.api.jobs import Job
from leanevolve.core.errors import NoResultError
from leanevolve.core.validation import known
from leanevolve.core.values import UnauditedProof
from leanevolve.kernel.declarations import Declaration
from leanevolve.llm.client import Client
from leanevolve.llm.config import USD_LEFT, load_models
from leanevolve.llm.exchange import ProviderError
from leanevolve.prover.automation import close
from leanevolve.search.goal_search import GoalSearch
from leanevolve.search.unaudited import as_submitted
from leanevolve.strategies.solve import AwaitLemmas, Solver, solve
from leanevolve.workers.pool import Pool
from leanevolve.workflows.prove import ProveRequest, Proving

NO_MODEL = {"model": "builtin"}


def _resubmit(
    search: GoalSearch, declaration: Declaration, drafts: Sequence[DeclarationDraft]
) -> None:
    """The run checks and records a draft's steps for itself."""
    for goal in declaration.goals:
        search.add_goal(goal, "hole")
    path = search.workbench.source.file
    for draft in drafts:
        if draft.name == declaration.name and draft.workbench.source.file == path:
            for goal, proposal in draft.proposals_for(search.workbench.pool, declaration):
                search.submit(goal, proposal, ORIGIN)


def _as_drafted(
    drafts: Sequence[DeclarationDraft], search: GoalSearch, declaration: Declaration, _: AwaitLemmas
) -> UnauditedProof:
    _resubmit(search, declaration, drafts)
    # The audit decides whether the lemmas that it waits on are proved.
    search.grant([name for goal in declaration.goals for name in search.graph.waits_on(goal.id)])
    return as_submitted(search, declaration, "some of its holes have no proof yet")


class Runs:
    def __init__(self, model: Mapping[str, Any] | None) -> None:
        self._model = model
        self._spent_usd, self._calls = 0.0, 0
        # Runs that may spend go one at a time, so that each knows what is left.
        self._spending = threading.Lock()

    def audit(
        self, pool: Pool, request: ProveRequest, drafts: Sequence[DeclarationDraft], job: Job
    ) -> Proved:
        request = replace(request, strategy={"name": "builtin"}, model=NO_MODEL)
        return _run(
            Proving(request, pool=pool), Solver(functools.partial(_as_drafted, drafts)), job
        )

    def prove(
        self, pool: Pool, request: ProveRequest, drafts: Sequence[DeclarationDraft], job: Job
    ) -> Proved:
        clients: set[Client] = set()
        if self._model is None and not request.strategy["name"]:
            # The settings may name a strategy that needs a model.
            request = replace(request, strategy={**request.strategy, "name": "builtin"})

        def searched(
            search: GoalSearch, declaration: Declaration, await_lemmas: AwaitLemmas
        ) -> UnauditedProof:
            if isinstance(search.tools.model, Client):
                clients.add(search.tools.model)
            if search.round.checkpoint:
                return solve(search, declaration, await_lemmas)
            _resubmit(search, declaration, drafts)
            roots = declaration.goals
            left = [g for root in roots for g in search.open_goals(root) if g not in roots]
            for index, goal in enumerate(left):
                close(search, goal, search.left / 2 / (len(left) - index))
            return solve(search, declaration, await_lemmas)

        def close_clients() -> None:
            for client in list(clients):
                client.close()

        with self._options(clients) as model, job.stopping(close_clients):
            proving = Proving(replace(request, model=model), pool=pool)
            proving.ask_consent()
            return _run(proving, Solver(searched), job)

    @contextlib.contextmanager
    def _options(self, clients: Collection[Client]) -> Iterator[Mapping[str, Any]]:
        if self._model is None:
            yield NO_MODEL
            return
        with self._spending:
            caps = load_models(self._model).caps
            try:
                yield {
                    **self._model,
                    # As `max_usd`, even the default cap would be refused for an unpriced command.
                    "max_usd": None,
                    USD_LEFT: max(caps.max_usd - self._spent_usd, 0),
                    "max_calls": max(caps.max_calls - self._calls, 0),
                }
            finally:
                for totals in (client.totals() for client in clients):
                    self._spent_usd += totals.cost_usd
                    self._calls += totals.calls


def _run(proving: Proving, solver: Solver, job: Job) -> Proved:
    result, error = proving.run(job.progress, solver)
    warnings = [*result.warnings, *result.errors]
    if isinstance(error, ProviderError) and (result.solved or result.refuted or not error.fatal):
        # Raising would hide what was gained, and which goals were stopped.
        warnings.append(f"{error.message} {error.recovery}")
    elif error and not isinstance(error, NoResultError):
        raise error
    goals = [known(Settled, dict(goal) | {"file": goal.source}) for goal in result.goals]
    return known(Proved, dict(result) | {"goals": goals, "warnings": tuple(warnings)})
