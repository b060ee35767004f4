"""Where things are kept."""

import os
from pathlib import Path

import platformdirs

SHARED_SETTINGS = "leanevolve.toml"
LOCAL_SETTINGS = "leanevolve.local.toml"
LAKEFILES = ("lakefile.toml", "lakefile.lean")
# What marks a run folder, and a sealed one.
EVENTS = "events.jsonl"
INVENTORY = "inventory.json"


def nearest(start: Path, *names: str) -> Path | None:
    """The closest folder at or above `start` that holds a file with one of these names."""
    start = start.resolve()
    folders = (start, *start.parents)
    return next((f for f in folders if any((f / name).is_file() for name in names)), None)


def workspace() -> Path:
    """The folder that holds the user's settings, runs, receipts and logs."""
    here = Path.cwd()
    return nearest(here, SHARED_SETTINGS, LOCAL_SETTINGS) or nearest(here, *LAKEFILES) or here


def in_workspace(path: Path) -> Path:
    """A path from the settings. As in a shell, a `~name` that is nobody's home stays as it is."""
    return workspace() / os.path.expanduser(path)  # noqa: PTH111


def state_dir(name: str) -> Path:
    """A folder under the workspace's `.cache/leanevolve`, which git ignores."""
    root = workspace() / ".cache" / "leanevolve"
    (root / name).mkdir(parents=True, exist_ok=True)
    if not (root / ".gitignore").exists():
        (root / ".gitignore").write_text("*\n")
    return root / name


def user_cache() -> Path:
    """What projects share and can be rebuilt: compiled workers and search indexes."""
    return platformdirs.user_cache_path("leanevolve")


def bundled(name: str) -> Path:
    """A folder that ships with the program: inside the wheel, or at the top of a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "data" / name
    return installed if installed.is_dir() else package.parents[1] / name
