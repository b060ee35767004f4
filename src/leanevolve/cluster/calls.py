"""The coordinator's model client and library, as a search on a worker reaches them."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pydantic import TypeAdapter, validate_call
from pydantic_core import to_json

from leanevolve.cluster.wire import RemoteCall
from leanevolve.core.errors import InfrastructureError, LeanEvolveError
from leanevolve.library.store import Schema, Store
from leanevolve.llm import exchange
from leanevolve.llm.exchange import ChatMessage, Reply, Tool, Totals
from leanevolve.search.goal_search import Tools

# Sends a call's name and arguments, and returns the answer's text.
type Send = Callable[[str, dict[str, Any]], str]

_ERRORS = {
    error.__name__: error
    for error in (
        exchange.BudgetError,
        exchange.ContextFullError,
        exchange.ToolsRefusedError,
        exchange.OutOfTimeError,
        exchange.FilteredError,
        exchange.ProviderError,
        exchange.RefusedError,
        exchange.AccessError,
    )
}
_LIBRARY_CALLS = ("add", "get", "scored", "random", "mark_used")


def serve(tools: Tools, subject: str, call: RemoteCall) -> str:
    """The answer to one call. Whatever the worker says, `subject` is charged for it."""
    model, arguments = tools.model, call.arguments
    value: object
    try:
        if model and call.name == "complete":
            value = validate_call(model.complete)(**{**arguments, "subject": subject})
        elif model and call.name in ("supports_tools", "totals"):
            value = validate_call(getattr(model, call.name))(**arguments)
        elif tools.library and call.name in _LIBRARY_CALLS:
            method = validate_call(getattr(tools.library, call.name))
            value = method(*arguments["names"]) if call.name == "get" else method(**arguments)
        else:
            raise ValueError(f"there is no call {call.name!r}")
    except LeanEvolveError as error:
        fatal = getattr(error, "fatal", False)
        kind = next((c.__name__ for c in type(error).__mro__ if c.__name__ in _ERRORS), "")
        return json.dumps({"error": [kind, error.message, error.recovery, fatal]})
    except (ValueError, TypeError, LookupError) as fault:
        return json.dumps({"error": ["", f"A malformed call: {fault}", "Report this.", False]})
    return to_json({"value": value}).decode()


def _ask(send: Send, name: str, **arguments: object) -> Any:
    answer = json.loads(send(name, arguments))
    if "error" in answer:
        kind, message, recovery, fatal = answer["error"]
        error = _ERRORS.get(kind, InfrastructureError)(message, recovery)
        if isinstance(error, exchange.ProviderError):
            error.fatal = fatal
        raise error
    return answer["value"]


_REPLY = TypeAdapter(Reply)
_SCHEMA = TypeAdapter(Schema)


class RemoteModel:
    def __init__(self, send: Send) -> None:
        self._send = send

    def complete(
        self,
        messages: Sequence[ChatMessage],
        role: str = "prover",
        subject: str = "",
        sample: int = 0,
        tools: Sequence[Tool] = (),
        seconds: float | None = None,
    ) -> Reply:
        asked = {"role": role, "sample": sample, "tools": tools, "seconds": seconds}
        return _REPLY.validate_python(_ask(self._send, "complete", messages=messages, **asked))

    def supports_tools(self, role: str = "prover") -> bool:
        return bool(_ask(self._send, "supports_tools", role=role))

    def totals(self, subject: str | None = None) -> Totals:
        return Totals(**_ask(self._send, "totals", subject=subject))


class RemoteLibrary(Store):
    """The part of a library that searches use. It has no file on the worker."""

    def __init__(self, send: Send) -> None:
        self._send = send

    def add(
        self,
        statement: str,
        proof: str,
        helpers: str = "",
        opens: Iterable[str] = (),
        uses: Iterable[str] = (),
        constants: Iterable[str] = (),
        levels: Iterable[str] = (),
        origin: str = "",
        title: str = "",
    ) -> Schema:
        texts = {"statement": statement, "proof": proof, "helpers": helpers, "origin": origin}
        lists = {"opens": opens, "uses": uses, "constants": constants, "levels": levels}
        return _SCHEMA.validate_python(_ask(self._send, "add", title=title, **texts, **lists))

    def get(self, *names: str) -> list[Schema]:
        return list(map(_SCHEMA.validate_python, _ask(self._send, "get", names=names)))

    def scored(
        self, text: str = "", k: int = 8, constants: Iterable[str] = ()
    ) -> list[tuple[Schema, float]]:
        found = _ask(self._send, "scored", text=text, k=k, constants=constants)
        return [(_SCHEMA.validate_python(schema), score) for schema, score in found]

    def random(self, k: int, seed: int) -> list[Schema]:
        return list(map(_SCHEMA.validate_python, _ask(self._send, "random", k=k, seed=seed)))

    def mark_used(self, names: Iterable[str]) -> None:
        _ask(self._send, "mark_used", names=names)
