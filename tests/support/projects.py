"""Small Lake projects for tests."""

import subprocess
from pathlib import Path

TOOLCHAIN = "leanprover/lean4:v4.33.0\n"


def make_project(root: Path, files: dict[str, str | bytes], library="Proj", lakefile_extra=""):
    """A project with one default library. `files` maps relative paths to content."""
    lakefile = (
        f'name = "{library.lower()}"\ndefaultTargets = ["{library}"]\n{lakefile_extra}\n'
        f'[[lean_lib]]\nname = "{library}"\n'
    )
    for name, content in {"lean-toolchain": TOOLCHAIN, "lakefile.toml": lakefile, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def builds(root: Path, *targets: str) -> bool:
    return (
        subprocess.run(["lake", "build", *targets], cwd=root, capture_output=True).returncode == 0
    )
