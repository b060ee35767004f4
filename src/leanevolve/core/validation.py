"""Validation of what users write, with errors that name the key and suggest the nearest one."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any

import pydantic

from leanevolve.core.errors import LeanEvolveError, ValidationError

MAX_DEPTH = 32
# Records are canonical JSON, which holds no larger number exactly.
MAX_NUMBER = 2**53 - 1
_NO_TEXT = re.compile("[\0\ud800-\udfff]")


def _brief(text: str) -> str:
    return text if len(text) <= 400 else f"{text[:300]} … {text[-100:]}"


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook`. Without it, JSON silently keeps the last of two equal keys."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {_brief(ascii(key))} is given twice")
        found[key] = value
    return found


def check_plain(value: Any, source: str, place: tuple[str, ...] = ()) -> None:
    """Refuse what JSON and TOML readers let through, but no path, command or record can hold."""
    fault = ""
    if len(place) > MAX_DEPTH:
        fault = f"nesting deeper than the limit of {MAX_DEPTH}"
    elif isinstance(value, str) and _NO_TEXT.search(value):
        fault = "a null character or half of a surrogate pair is not text"
    elif isinstance(value, int | float) and not abs(value) <= MAX_NUMBER:
        fault = f"give a finite number, no larger than {MAX_NUMBER:,}"
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            check_plain(key, source, place)
            check_plain(item, source, (*place, str(key)))
    if fault:
        raise _refusal(ValidationError, source, place, fault)


def _refusal(
    error: type[LeanEvolveError], source: str, keys: Iterable[object], cause: str
) -> LeanEvolveError:
    place = _brief(".".join(map(str, keys)))
    return error(
        f"{source}: {place + ': ' if place else ''}{_brief(cause)}",
        f"Correct {place or 'that entry'} in {source}.",
    )


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1, cutoff=0.5)
    return f' (did you mean "{close[0]}"?)' if close else ""


class Strict(pydantic.BaseModel):
    """A frozen record that refuses unknown keys."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f'unknown key "{key}"{suggestion(key, cls.model_fields)}')
        return data


def validate[T: pydantic.BaseModel](
    model: type[T], data: Any, source: str, error: type[LeanEvolveError] = ValidationError
) -> T:
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as invalid:
        first = invalid.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        raise _refusal(error, source, first["loc"], cause) from None


def known[T: Strict](model: type[T], data: Mapping[str, Any]) -> T:
    """Validate the keys of `data` that `model` has, and pass over the rest."""
    return model.model_validate({k: v for k, v in data.items() if k in model.model_fields})
