"""`sample`: independent whole proofs, with no feedback."""

from leanevolve.strategies.common.model_session import ModelSession


def sample(session: ModelSession) -> None:
    attempts = session.settings.sample.attempts
    session.model.begin("sample", attempts)
    messages = session.opening("sample")
    for _ in range(attempts):
        if session.done:
            return
        outcome = session.take([session.root], session.model.complete(messages))
        session.search.attempts += outcome.attempt is None
