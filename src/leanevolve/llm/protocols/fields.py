"""Read a provider's JSON, in which any field may be missing or of the wrong type."""

from typing import Any

from leanevolve.llm.replies import json_object

MAX_COUNT = 10**9


def field(data: Any, *path: str) -> Any:
    for name in path:
        data = data.get(name) if isinstance(data, dict) else None
    return data


def first(data: Any) -> Any:
    return data[0] if isinstance(data, list) and data else data


def pick(data: Any, *names: str) -> dict[str, Any] | None:
    return {name: data[name] for name in names if field(data, name) is not None} or None


def text(data: Any, *path: str) -> str:
    return value if isinstance(value := field(data, *path), str) else ""


def number(data: Any, *path: str) -> float:
    value = field(data, *path)
    return value if isinstance(value, int | float) and 0 <= value <= MAX_COUNT else 0


def count(data: Any, *path: str) -> int:
    return int(number(data, *path))


def table(data: Any, *path: str) -> dict[str, Any]:
    return value if isinstance(value := field(data, *path), dict) else {}


def items(data: Any, *path: str) -> list[Any]:
    return value if isinstance(value := field(data, *path), list) else []


def of_type(parts: list[Any], kind: str) -> list[dict[str, Any]]:
    return [part for part in parts if field(part, "type") == kind]


def arguments(given: Any) -> dict[str, Any]:
    """A tool call's arguments, from an object or from JSON text that may need mending."""
    return table(json_object(given) if isinstance(given, str) else given)
