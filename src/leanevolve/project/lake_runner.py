"""Running Lake on the user's own text: its environment, its progress, and an unbuilt Mathlib."""

import contextlib
import os
import re
import threading
import time
from pathlib import Path

from leanevolve.core import process
from leanevolve.core.errors import InfrastructureError, MissingToolError
from leanevolve.core.files import shown, write_atomic
from leanevolve.core.progress import Progress, silent
from leanevolve.project.toolchain import Toolchain

BUILD_SECONDS = 6 * 3600
REPORT_SECONDS = 1
# What Lake documents, and what the git and curl that it runs need to reach a server. Lake's key
# for uploads is left out, and so is whatever would choose another toolchain.
_VARIABLES = re.compile(
    r"LAKE_(ARTIFACT_CACHE|CACHE_DIR|CACHE_SERVICE|CACHE_\w+_ENDPOINT|CONFIG|NO_CACHE|PKG_URL_MAP)"
    r"|RESERVOIR_API_\w*URL|(LEAN_)?(CC|AR)|LEAN_(GITHASH|NUM_THREADS)|MACOSX_DEPLOYMENT_TARGET"
    r"|XDG_(CACHE|CONFIG)_HOME|(?i:(https?|all|no)_proxy)|SSH_AUTH_SOCK|GIT_SSH(_COMMAND)?"
    r"|GIT_SSL_CAINFO|SSL_CERT_(FILE|DIR)|CURL_CA_BUNDLE"
)
_STEP = re.compile(r"\[\d+/\d+\] (?:Built|Fetched) \S+|(?<=^info: )\S+ cloning", re.MULTILINE)
_BUILDING_COMMANDS = ("build", "query", "setup-file")
# Lake's exit code under `--no-build` when something is out of date.
_OUT_OF_DATE = 3


def mathlib_not_built(root: Path, target: str = "") -> MissingToolError:
    stale = f" ({target} is missing or out of date)" if target else ""
    place = "" if root == Path.cwd().resolve() else f" in {shown(root)}"
    return MissingToolError(
        f"Mathlib is not built{place}{stale}, and compiling it takes hours.",
        f"Run `lake exe cache get`{place} to download it, "
        f"or `lake build {target or 'Mathlib'}` to compile it.",
    )


class LakeRunner:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.progress: Progress = silent
        # Two Lakes building one project would stall the machine and race on its files.
        self.mutex = threading.Lock()

    def run(
        self, toolchain: Toolchain, *arguments: str, stdin: str = "", pinned_mathlib: bool = False
    ) -> process.Finished:
        """With `pinned_mathlib`, a command that would compile a module of Mathlib is refused."""
        with self.mutex:
            if pinned_mathlib and arguments[0] in _BUILDING_COMMANDS:
                done = self._run(toolchain, arguments, stdin, "--no-build")
                if done.code != _OUT_OF_DATE:
                    return done
                if stale := re.search(r"^- (Mathlib(\.\S+)?)$", done.output, re.MULTILINE):
                    raise mathlib_not_built(self._root, stale[1])
            return self._run(toolchain, arguments, stdin)

    def _run(
        self, toolchain: Toolchain, arguments: tuple[str, ...], stdin: str, *flags: str
    ) -> process.Finished:
        folder, reported = self._root / ".lake", time.monotonic()
        is_ours = not folder.exists()
        given = {name: value for name, value in os.environ.items() if _VARIABLES.fullmatch(name)}

        def report(_: process.Child, output: bytes) -> None:
            nonlocal reported
            steps = _STEP.findall(output.decode(errors="replace"))
            if steps and time.monotonic() - reported >= REPORT_SECONDS:
                reported = time.monotonic()
                self.progress(f"Lake: {steps[-1]}")

        try:
            done = process.run(
                [toolchain.program("lake"), "--keep-toolchain", "--no-ansi", *flags, *arguments],
                cwd=self._root,
                # With Lake's artifact cache on, no `.olean` would else be on the search path.
                env=given | toolchain.environment() | {"LAKE_RESTORE_ARTIFACTS": "true"},
                timeout=BUILD_SECONDS,
                label=f"lake-{arguments[0]}",
                stdin=stdin,
                watch=report,
            )
        finally:
            if is_ours:
                with contextlib.suppress(OSError):
                    write_atomic(folder / ".gitignore", "*\n")
        if done.code is None or done.code < 0:
            raise InfrastructureError(
                f"Lake did not finish in {shown(self._root)}.", build_advice(self._root)
            )
        return done


def build_advice(root: Path) -> str:
    return f"Run `lake build` in {shown(root)} and fix the first error."
