"""Finding the Lean release that a project asks for. Nothing here installs one."""

import functools
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from leanevolve.core import process
from leanevolve.core.errors import MissingToolError

# All that Lean, Lake and the workers see of the user's environment.
LEAN_VARIABLES = ("ELAN_HOME", "HOME", "LANG", "LC_ALL", "PATH", "TMPDIR", "USER")
# A Lean built without mimalloc, as conda's is, runs 7% faster if glibc keeps more freed blocks.
ALLOCATOR = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=4096"}


def _environment() -> dict[str, str]:
    return {name: os.environ[name] for name in LEAN_VARIABLES if name in os.environ}


@dataclass(frozen=True)
class Toolchain:
    prefix: Path
    version: str
    commit: str

    def program(self, name: str) -> Path:
        return self.prefix / "bin" / name

    def environment(self) -> dict[str, str]:
        path = os.pathsep.join([str(self.prefix / "bin"), os.environ.get("PATH", os.defpath)])
        return {**_environment(), **ALLOCATOR, "PATH": path}

    @property
    def identity(self) -> str:
        return f"{self.version}-{self.commit[:12]}"


def normal_form(name: str) -> str:
    """`leanprover/lean4:v4.33.0`, `v4.33.0` and `4.33.0` are one toolchain."""
    return re.sub(r"^v(?=\d)", "", name.strip().rpartition(":")[2])


def _ask(*command: str | Path) -> str:
    done = process.run(command, cwd=Path("/"), env=_environment(), timeout=60)
    return done.stdout.strip() if done.code == 0 else ""


def _describe(*lean: str | Path) -> Toolchain | None:
    found = re.search(r"version ([^\s,]+)(?:.*commit (\w+))?", _ask(*lean, "--version"))
    prefix = found and _ask(*lean, "--print-prefix")
    if not found or not prefix:
        return None
    return Toolchain(Path(prefix).resolve(), found[1], found[2] or "")


def find_toolchain(wanted: str | None) -> Toolchain:
    """The user's elan if it has `wanted`, else a matching Lean on PATH. `None` takes any."""
    return _find(wanted and wanted.strip(), os.environ.get("PATH", ""), os.environ.get("HOME", ""))


@functools.cache
def _find(wanted: str | None, path: str, home: str) -> Toolchain:
    elan_bin = Path(os.environ.get("ELAN_HOME") or Path(home) / ".elan") / "bin"
    elan = shutil.which("elan", path=os.pathsep.join([path, str(elan_bin)]))
    for line in _ask(elan, "toolchain", "list").splitlines() if elan else ():
        name = line.partition(" ")[0]
        matches = wanted is None or normal_form(name) == normal_form(wanted)
        if elan and matches and (toolchain := _describe(elan, "run", name, "lean")):
            return toolchain
    seen = []
    for folder in dict.fromkeys(path.split(os.pathsep)):
        lean = shutil.which("lean", path=folder)
        # elan's own `lean` would download a toolchain.
        if lean and not shutil.which("elan", path=folder) and (toolchain := _describe(lean)):
            if wanted is None or toolchain.version == normal_form(wanted):
                return toolchain
            seen.append(toolchain.version)
    wanted = wanted or "stable"
    install = f"elan toolchain install {wanted}"
    raise MissingToolError(
        f"Lean {wanted} is not installed" + (f"; PATH has {', '.join(seen)}." if seen else "."),
        install if elan else f"Install elan (https://lean-lang.org/install), then run: {install}",
    )
