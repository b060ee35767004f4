"""`sample`: independent whole proofs, with no feedback."""

from leanevolve.search.strategies.desk import Desk


def sample(desk: Desk) -> None:
    attempts = desk.settings.sample.attempts
    desk.model.begin("sample", attempts)
    messages = desk.opening("sample")
    for _ in range(attempts):
        outcome = desk.take([desk.root], desk.model.complete(messages))
        desk.search.attempts += outcome.attempt is None
        if desk.done:
            return
