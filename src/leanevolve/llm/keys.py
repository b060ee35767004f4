"""Finding keys, and keeping them out of everything that is stored or shown."""

import io
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from dotenv import dotenv_values

from leanevolve.core.files import read_text
from leanevolve.core.paths import workspace

# Local servers take placeholders such as "x", and hiding those would garble proofs.
SHORTEST_SECRET = 7
HIDDEN = "[hidden]"
MAX_DEPTH = 50
_SECRET_NAME = re.compile("key|token|secret|sig|code|auth|pass", re.IGNORECASE)


def variable(name: str) -> str:
    """From the environment, or else a `.env` file, which is never loaded into the environment."""
    if value := os.environ.get(name, "").strip():
        return value
    for file in (Path.cwd() / ".env", workspace() / ".env"):
        if file.is_file():
            text = io.StringIO(read_text(file), newline=None)
            # Full interpolation lets a few lines grow without bound, so only `A=${B}` is followed.
            values = dotenv_values(stream=text, interpolate=False)
            value = (values.get(name) or "").strip()
            if other := re.fullmatch(r"\$\{(\w+)\}", value):
                value = (values.get(other[1]) or os.environ.get(other[1], "")).strip()
            if value:
                return value
    return ""


def url_secrets(url: str) -> list[str]:
    parts = urlsplit(url)
    login = unquote(parts.password or parts.username or "")
    return [login, *(value for name, value in parse_qsl(parts.query) if _SECRET_NAME.search(name))]


def public_url(url: str) -> str:
    """The URL without its login and its query, either of which may hold a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


class Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        real = [secret for secret in secrets if len(secret) >= SHORTEST_SECRET]
        forms = {form for secret in real for form in (secret, quote(secret, safe=""))}
        self._secrets = sorted(forms, key=len, reverse=True)

    def __call__(self, value: Any, depth: int = 0) -> Any:
        """A JSON value that is safe to store: no secret, lone surrogate or endless nesting."""
        if depth > MAX_DEPTH:
            return None
        if isinstance(value, str):
            for secret in self._secrets:
                value = value.replace(secret, HIDDEN)
            return value.encode(errors="replace").decode()
        if isinstance(value, dict):
            return {self(key): self(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self(item, depth + 1) for item in value]
        return value
