"""Validation of what users write, with errors that name the key and suggest the nearest one."""

import difflib
from collections.abc import Iterable
from typing import Any

import pydantic

from leanevolve.core.errors import LeanEvolveError, ValidationError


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
        place = ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        raise error(
            f"{source}: {place + ': ' if place else ''}{cause}",
            f"Correct {place or 'that entry'} in {source}.",
        ) from None
