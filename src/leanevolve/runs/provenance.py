"""What a run was made with, so that someone else can set up the same."""

import os
import platform
import shutil
from importlib.metadata import version
from pathlib import Path

from leanevolve.core import process
from leanevolve.core.run_events import Provenance
from leanevolve.project.sources import Sources, dependencies

PACKAGES = ("leanevolve", "shinka-evolve", "openai", "genai-prices")


def git(folder: Path, *arguments: str) -> str | None:
    """What git prints, or `None` where there is no git or no repository."""
    program = shutil.which("git")
    if not program:
        return None
    env = {name: os.environ[name] for name in ("HOME", "PATH") if name in os.environ}
    done = process.run(
        [program, "--no-optional-locks", *arguments], cwd=folder, env=env, timeout=60
    )
    return done.stdout.strip() if done.code == 0 else None


def provenance(sources: Sources) -> Provenance:
    project = sources.project
    commit = git(project.root, "rev-parse", "HEAD")
    changed = commit and git(project.root, "status", "--porcelain", "--untracked-files=no", ".")
    return Provenance(
        toolchain=project.toolchain.identity,
        project_fingerprint=sources.fingerprint(),
        dependencies=dependencies(project, sources.hashes()),
        packages={"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
        git={"commit": commit, "dirty": bool(changed)} if commit else None,
    )
