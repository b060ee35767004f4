"""Containment for every process that sees proposed text: no network, and no files but its own."""

import functools
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from leanevolve.core import process
from leanevolve.core.errors import MissingToolError
from leanevolve.core.paths import LOCAL_SETTINGS, workspace
from leanevolve.project.lake import Project

_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/nix/store", "/etc/ld.so.cache", "/etc/alternatives")
# Ubuntu 24.04 allows user namespaces by program path, so this may work where another copy does not.
SYSTEM_BUBBLEWRAP = "/usr/bin/bwrap"
# Where keys are kept, inside a project that is otherwise readable.
_PRIVATE = (".env*", LOCAL_SETTINGS, ".git")


def _private(roots: Sequence[Path]) -> list[Path]:
    """Keys are also read from the user's folder and workspace, and through links."""
    folders = (*roots, Path.cwd(), workspace())
    found = {p.resolve() for folder in folders for name in _PRIVATE for p in folder.glob(name)}
    return sorted(p for p in found if p.exists() and any(root in p.parents for root in roots))


def _bubblewrap(program: str) -> list[str]:
    mounts = [word for path in _SYSTEM for word in ("--ro-bind-try", path, path)]
    fresh = ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    return [program, "--unshare-all", "--cap-drop", "ALL", *mounts, *fresh]


@functools.cache
def _probe(on_path: str | None, prefix: tuple[str, ...]) -> tuple[str | None, str]:
    """The first bubblewrap that works, or else why none does."""
    fault = "bubblewrap is not installed"
    for program in dict.fromkeys(filter(None, (on_path, shutil.which(SYSTEM_BUBBLEWRAP)))):
        command = [*prefix, *_bubblewrap(program), "/usr/bin/env"]
        done = process.run(command, cwd=Path("/"), env={"PATH": os.environ["PATH"]}, timeout=30)
        if done.code == 0:
            return program, ""
        fault = f"bubblewrap does not work here: {done.stderr.strip()[:200]}"
    return None, fault


def missing_containment(prefix: Sequence[str] = ()) -> str:
    """Why Lean processes cannot be contained on this machine; empty when they can."""
    return _probe(shutil.which("bwrap"), tuple(prefix))[1]


def containment_warning(prefix: Sequence[str]) -> str:
    """What to say before a model's text runs. A `sandbox_prefix` is the user's own sandbox."""
    missing = "" if prefix else missing_containment()
    return missing and (
        f"warning: a model's Lean text will run with no sandbox, since {missing}. "
        "`leanevolve doctor` says how to get one."
    )


@dataclass(frozen=True)
class Sandbox:
    project: Project
    prefix: tuple[str, ...] = ()
    # Folders that a process may use beside Lean and the project, which are read-only.
    readable: Path | None = None
    writable: Path | None = None

    def __post_init__(self) -> None:
        if self.prefix and not shutil.which(self.prefix[0]):
            raise MissingToolError(
                f"The program `{self.prefix[0]}` of sandbox_prefix was not found.",
                "Install it, or empty `sandbox_prefix`.",
            )

    def report(self) -> dict[str, object]:
        missing = missing_containment(self.prefix)
        return {"contained": not missing, "missing": missing}

    def wrap(self, command: Sequence[str | Path], **extra: str) -> list[str | Path]:
        """`command` inside the sandbox, with `extra` environment variables."""
        project = self.project
        variables = project.toolchain.environment() | extra
        program, _ = _probe(shutil.which("bwrap"), self.prefix)
        options: list[str | Path] = []
        if program:
            variables.pop("TMPDIR", None)
            options += _bubblewrap(program)
            roots = [project.root, *(each.root for each in project.path_dependencies.values())]
            built = (path.resolve() for path in project.search_path)
            for path in dict.fromkeys([project.toolchain.prefix, *roots, *built, command[0]]):
                options += ["--ro-bind-try", path, path]
            for path in _private(roots):
                options += ["--tmpfs", path] if path.is_dir() else ["--ro-bind", os.devnull, path]
            for mount, folder in (("--ro-bind", self.readable), ("--bind", self.writable)):
                options += [mount, folder, folder] if folder else []
        only = [f"{name}={value}" for name, value in variables.items()]
        return [*self.prefix, *options, "/usr/bin/env", "-i", *only, *command]
