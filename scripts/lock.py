"""`mise run lock`: update uv.lock and take its addresses out. `--check` only checks it."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from leanevolve.core.files import write_atomic
from leanevolve.workflows.checks.lockfile import faults, without_addresses

ROOT = Path(__file__).resolve().parents[1]


def update(options: list[str]) -> None:
    # In a scratch copy, so that an interruption never leaves addresses in the checkout.
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("pyproject.toml", "uv.lock"):
            shutil.copy(ROOT / name, scratch)
        command = ["uv", "lock", "--python", sys.executable, "--project", scratch, *options]
        if code := subprocess.call(command):
            sys.exit(code)
        write_atomic(ROOT / "uv.lock", without_addresses(Path(scratch, "uv.lock").read_text()))


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        update(sys.argv[1:])
    if found := list(faults(ROOT)):
        sys.exit("\n".join([*found, "next: mise run lock"]))
