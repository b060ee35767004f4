"""A project's dependencies as its manifest lists them, and Mathlib's place among them."""

import json
from collections.abc import Mapping
from pathlib import Path

from leanevolve.core.files import read_text
from leanevolve.core.values import Json

MANIFEST = "lake-manifest.json"
MATHLIB = "mathlib"


def read_manifest(root: Path) -> Json:
    # With no manifest at all, Lake would resolve and fetch the dependencies.
    empty: Json = {"version": "1.1.0", "packagesDir": ".lake/packages", "packages": []}
    return empty | json.loads(read_text(root / MANIFEST)) if (root / MANIFEST).is_file() else empty


def folder_name(package: Mapping[str, object]) -> str:
    return str(package["name"]).replace("«", "").replace("»", "")


def package_folders(root: Path) -> dict[str, Path]:
    """Where each dependency is, or would be once Lake has cloned it."""
    manifest = read_manifest(root)
    return {
        package["name"]: root / package["dir"]
        if package["type"] == "path"
        else root / manifest["packagesDir"] / folder_name(package) / (package.get("subDir") or "")
        for package in manifest["packages"]
    }


def was_never_built(mathlib: Path) -> bool:
    """Whether this is a checkout of Mathlib, with its `cache` program and nothing compiled."""
    return (mathlib / "Cache").is_dir() and not (mathlib / ".lake/build/lib/lean/Mathlib").is_dir()
