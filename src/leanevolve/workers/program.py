"""Compiling the Lean workers, once per toolchain, into the user's cache."""

import shutil
from pathlib import Path

import filelock

from leanevolve.core import process
from leanevolve.core.errors import MissingToolError
from leanevolve.core.hashing import hash_file, hash_json
from leanevolve.core.paths import bundled, user_cache
from leanevolve.core.progress import Progress, silent
from leanevolve.project.lake import build_errors
from leanevolve.project.toolchain import Toolchain


def worker_program(toolchain: Toolchain, progress: Progress = silent) -> Path:
    # Audits need it, so say so now rather than after a search has been paid for.
    if not toolchain.program("leanchecker").is_file():
        raise MissingToolError(
            f"Lean {toolchain.version} has no `leanchecker`, so no proof can be audited.",
            "Move the project to Lean 4.28.0 or later, which comes with it.",
        )
    root = bundled("lean")
    files = sorted([root / "lakefile.toml", *root.glob("*.lean"), *root.glob("[A-Z]*/*.lean")])
    # The program is linked against libraries under the toolchain's prefix.
    home = user_cache() / "workers" / f"{toolchain.identity}-{hash_json(str(toolchain.prefix))[:8]}"
    program = home / f"worker-{hash_json([hash_file(file) for file in files])[:16]}"
    if program.exists():
        return program
    progress(f"Compiling the Lean workers for Lean {toolchain.version} (once, a few minutes)")
    with filelock.FileLock(home / "lock"):
        if program.exists():
            return program
        for file in files:
            copy = home / "source" / file.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        done = process.run(
            [toolchain.program("lake"), "build", "--no-ansi"],
            cwd=home / "source",
            env=toolchain.environment(),
            timeout=3600,
            label="build-workers",
        )
        if done.code != 0:
            raise MissingToolError(
                f"The judge does not build with Lean {toolchain.version}, so nothing can be "
                f"checked:\n{build_errors(done.output)}",
                "Use a Lean release that docs/install.md lists, with a working C compiler.",
            )
        (home / "source/.lake/build/bin/worker").replace(program)
    return program
