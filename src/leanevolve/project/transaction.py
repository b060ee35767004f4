"""The one way in which a user's Lean files change: all of them, or none.

The new and the old content of each file are first saved beside it, so that neither the renames nor
their undoing needs room on the disk. A journal names them. If the process is killed between two
renames, the next command that opens the project finishes the rest.
"""

import contextlib
import errno
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import filelock

from leanevolve.core.files import write_atomic
from leanevolve.project.lake import STATE, Project


class Change(NamedTuple):
    before: bytes
    after: bytes


class InputsChangedError(Exception):
    """A file is no longer what the audit read, so nothing was written."""


class _Staged(NamedTuple):
    target: Path
    new: Path
    old: Path


def _journal(project: Project) -> Path:
    return project.root / STATE / "write.json"


@contextlib.contextmanager
def _locked(project: Project) -> Iterator[Path]:
    """Yields the journal's path, after finishing whatever an earlier writer left."""
    journal = _journal(project)
    with filelock.FileLock(journal.with_suffix(".lock")):
        if journal.exists():
            rows = json.loads(journal.read_bytes())
            _finish([_Staged(*(project.root / name for name in row)) for row in rows], journal)
        yield journal


def _finish(files: list[_Staged], journal: Path) -> None:
    # The old content is saved last, so with it and no new content, a rename has happened.
    if any(file.old.exists() and not file.new.exists() for file in files):
        for file in files:
            with contextlib.suppress(FileNotFoundError):
                if file.target.read_bytes() == file.old.read_bytes():
                    file.new.replace(file.target)
    _discard(files, journal)


def _discard(files: list[_Staged], journal: Path) -> None:
    for path in (*(file.old for file in files), *(file.new for file in files), journal):
        with contextlib.suppress(OSError):
            path.unlink()


def finish_interrupted_write(project: Project) -> None:
    if _journal(project).exists():
        with _locked(project):
            pass


def _save_beside(target: Path, copy: Path, content: bytes) -> None:
    try:
        status = target.stat()
        if not (status.st_mode & 0o222 and os.access(target, os.W_OK)):
            raise PermissionError(errno.EACCES, "the file is read-only")
        with copy.open("xb") as file:
            shutil.copymode(target, copy)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        error.filename = os.fspath(target)
        raise
    with contextlib.suppress(PermissionError):
        os.chown(copy, status.st_uid, status.st_gid)


def replace_files(
    project: Project, changes: Mapping[Path, Change], inputs_unchanged: Callable[[], bool]
) -> None:
    """Replace the files in the order given. A symbolic link stays, and its target is replaced."""
    files = []
    for target in (path.resolve() for path in changes):
        stem = f".leanevolve-{uuid.uuid4().hex}"
        files.append(_Staged(target, *(target.with_name(f"{stem}.{s}") for s in ("new", "old"))))
    pairs = list(zip(files, changes.values(), strict=True))
    with _locked(project) as journal:
        rows = [[os.path.relpath(path, project.root) for path in file] for file in files]
        try:
            write_atomic(journal, json.dumps(rows))
            for file, change in pairs:
                _save_beside(file.target, file.new, change.after)
                _save_beside(file.target, file.old, change.before)
            if not inputs_unchanged() or any(f.target.read_bytes() != c.before for f, c in pairs):
                raise InputsChangedError
            for file in files:
                file.new.replace(file.target)
        except BaseException:
            for file in reversed(files):
                if file.old.exists() and not file.new.exists():
                    file.old.replace(file.target)
            _discard(files, journal)
            raise
        _discard(files, journal)
