"""Reading users' files with clear errors, and writing ours atomically."""

import contextlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.core.hashing import sha256

MAX_INPUT_BYTES = 16 * 2**20


def shown(path: Path) -> str:
    """A path as receipts and messages give it: relative to the user's folder, or absolute."""
    absolute = path.absolute()
    return str(
        absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else absolute
    )


def read_bytes(path: Path, limit: int = MAX_INPUT_BYTES) -> bytes:
    if not path.is_file():
        raise UsageError(f"There is no file {shown(path)}.", "Check the path and try again.")
    if path.stat().st_size > limit:
        raise ValidationError(
            f"{shown(path)} is larger than the limit of {limit:,} bytes.", "Split the file."
        )
    return path.read_bytes()


def decoded(content: bytes, label: str) -> str:
    """A user's text, without its byte-order mark and with its line ends as saved."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValidationError(
            f"{label} is not UTF-8 text (byte {error.start}).", "Save the file as UTF-8."
        ) from None


def read_text(path: Path, limit: int = MAX_INPUT_BYTES) -> str:
    return decoded(read_bytes(path, limit), shown(path))


def unix_text(text: str) -> str:
    """With no byte-order mark, and with line ends as Lean reads them."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def write_atomic(path: Path, data: bytes | str) -> None:
    """After a crash, the file holds either its old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(data.encode() if isinstance(data, str) else data)
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    except OSError as error:
        temporary.unlink(missing_ok=True)
        error.filename = os.fspath(path)
        raise


def write_json(path: Path, value: Any) -> None:
    write_atomic(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def file_stamps(paths: Iterable[str]) -> dict[str, str]:
    stamps = dict.fromkeys(paths, "")
    for path in stamps:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            status = os.stat(path)  # noqa: PTH116 (thousands of files, on every search)
            stamps[path] = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    return stamps


def remembered[T](file: Path, inputs: Iterable[str | Path], compute: Callable[[], T]) -> T:
    """The result of `compute`, kept in `file` as JSON until one of the `inputs` changes."""
    stamp = sha256(ascii(file_stamps(map(str, inputs))))
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        value: T = json.loads(file.read_bytes())[stamp]
        return value
    value = compute()
    with contextlib.suppress(OSError):
        write_json(file, {stamp: value})
    return value
