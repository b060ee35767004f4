"""SHA-256 over bytes, files and canonical JSON (RFC 8785)."""

import hashlib
from pathlib import Path
from typing import Any

import rfc8785


def sha256(data: bytes | str) -> str:
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_json(value: Any) -> str:
    return sha256(rfc8785.dumps(value))
