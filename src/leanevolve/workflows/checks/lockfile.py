"""`uv.lock` as we commit it: versions and hashes with no download address, to serve any mirror."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from leanevolve.core.files import read_text


def without_addresses(lock: str) -> str:
    lock = re.sub(r'registry = "[^"]*"', 'registry = "."', lock)
    lock = re.sub(r'url = "[^"]*/([^/"]+)"', r'path = "\1"', lock)
    # Without the project's own metadata, uv resolves again instead of fetching from ".".
    return re.sub(r"(?ms)^\[package\.metadata.*?(?=^\[\[package\]\]|\Z)", "", lock)


def faults(root: Path) -> Iterator[str]:
    """How `uv.lock` falls short of `pyproject.toml`. Asks no index, so the answer never drifts."""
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
