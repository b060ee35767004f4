"""Errors that reach the user. Each has an exit class, a cause and one way to recover."""

import errno
from enum import IntEnum
from typing import Any


class ExitClass(IntEnum):
    OK = 0
    USAGE = 2
    MISSING_TOOL = 3
    VALIDATION = 4
    NO_RESULT = 5
    INFRASTRUCTURE = 6
    INTERRUPTED = 130


class LeanEvolveError(Exception):
    """`recovery` is one concrete command or edit; `result` is whatever was gained before."""

    exit_class = ExitClass.INFRASTRUCTURE

    def __init__(self, message: str, recovery: str, result: dict[str, Any] | None = None) -> None:
        super().__init__(message, recovery)
        self.message = message
        self.recovery = recovery
        self.result = result or {}

    def __str__(self) -> str:
        return self.message


class UsageError(LeanEvolveError):
    """A malformed request, a missing input, or spending without consent."""

    exit_class = ExitClass.USAGE


class MissingToolError(LeanEvolveError):
    """Something must be installed or supplied first."""

    exit_class = ExitClass.MISSING_TOOL


class ValidationError(LeanEvolveError):
    """A project, record or artifact failed a check."""

    exit_class = ExitClass.VALIDATION


class NoResultError(LeanEvolveError):
    """Nothing broke and nothing was gained."""

    exit_class = ExitClass.NO_RESULT


class InfrastructureError(LeanEvolveError):
    """A fault outside the request."""


class InterruptError(LeanEvolveError):
    """Stopped by a signal."""

    exit_class = ExitClass.INTERRUPTED


def disk_full(where: object) -> InfrastructureError:
    return InfrastructureError(
        f"The disk is full: cannot write {where}.",
        "Free some space (`leanevolve artifacts` shows what is stored), then try again.",
    )


def as_known(error: LeanEvolveError | OSError) -> LeanEvolveError:
    return from_os_error(error) if isinstance(error, OSError) else error


def from_os_error(error: OSError) -> LeanEvolveError:
    where = error.filename or "a file"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return disk_full(where)
    return InfrastructureError(
        f"Cannot use {where}: {error.strerror or error}.",
        "Check that the path exists and that you may read and write it.",
    )
