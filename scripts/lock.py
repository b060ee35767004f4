"""`mise run lock`: update uv.lock and remove its addresses. `--check` only checks it.

The committed file holds versions and hashes but no download address, so it works with any mirror.
"""

import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from leanevolve.core.files import read_text, write_atomic
from leanevolve.core.scratch import scratch_folder

ROOT = Path(__file__).resolve().parents[1]


def without_addresses(lock: str) -> str:
    lock = re.sub(r'registry = "[^"]*"', 'registry = "."', lock)
    lock = re.sub(r'url = "[^"]*/([^/"]+)"', r'path = "\1"', lock)
    # Without the project's own metadata, uv resolves again instead of fetching from ".".
    return re.sub(r"(?ms)^\[package\.metadata.*?(?=^\[\[package\]\]|\Z)", "", lock)


def faults(root: Path) -> Iterator[str]:
    """List where `uv.lock` disagrees with `pyproject.toml`, without using the network."""
    text = read_text(root / "uv.lock")
    if "://" in text:
        yield "uv.lock holds download addresses"
    declared = tomllib.loads(read_text(root / "pyproject.toml"))
    project = declared["project"]
    packages = tomllib.loads(text)["package"]
    own = next(package for package in packages if package["name"] == project["name"])
    if own["version"] != project["version"]:
        yield f"uv.lock is for version {own['version']}, not {project['version']}"
    for wanted, locked in (
        (project["dependencies"], own["dependencies"]),
        (declared["dependency-groups"]["dev"], own["dev-dependencies"]["dev"]),
    ):
        ranges = {canonicalize_name(r.name): r.specifier for r in map(Requirement, wanted)}
        for name in sorted(ranges.keys() ^ {entry["name"] for entry in locked}):
            yield f"uv.lock and pyproject.toml disagree on whether {name} is needed"
        for package in packages:
            name, version = package["name"], package["version"]
            if name in ranges and version not in ranges[name]:
                yield f"uv.lock pins {name} {version}, outside {ranges[name]}"


def update(options: list[str]) -> None:
    # In a scratch copy, so that an interruption never leaves addresses in the checkout.
    with scratch_folder() as scratch:
        for name in ("pyproject.toml", "uv.lock"):
            shutil.copy(ROOT / name, scratch)
        command = ["uv", "lock", "--python", sys.executable, "--project", scratch, *options]
        if code := subprocess.call(command):
            sys.exit(code)
        write_atomic(ROOT / "uv.lock", without_addresses((scratch / "uv.lock").read_text()))


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        update(sys.argv[1:])
    if found := list(faults(ROOT)):
        print(*found, sep="\n")
        sys.exit("next: mise run lock")
