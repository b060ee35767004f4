"""The workspace, the caches and the bundled data: where they are, and their upkeep."""

import contextlib
import os
import uuid
from datetime import datetime
from pathlib import Path

import platformdirs

SHARED_SETTINGS = "leanevolve.toml"
LOCAL_SETTINGS = "leanevolve.local.toml"
LAKEFILES = ("lakefile.toml", "lakefile.lean")
# Every run folder holds the first, and a sealed run also holds the second.
EVENTS = "events.jsonl"
INVENTORY = "inventory.json"
DEFAULT_LIBRARY = Path(".leanevolve/library.sqlite")
# The limits of each folder of logs or receipts.
KEPT_FILES = 200
KEPT_BYTES = 64 * 2**20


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
    """Resolve a path from the settings. As in a shell, `~name` of an unknown user is kept."""
    return workspace() / os.path.expanduser(path)  # noqa: PTH111


def ignore_in_git(folder: Path) -> None:
    """Make git ignore all of `folder`. Never call it on a folder that holds the user's files."""
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n")


def make_library_folder(folder: Path) -> None:
    """Create it. Git ignores it only if it is a `.leanevolve` that holds just the library."""
    folder.mkdir(parents=True, exist_ok=True)
    if folder.name == DEFAULT_LIBRARY.parent.name and all(
        file.name.startswith(DEFAULT_LIBRARY.name) for file in folder.iterdir()
    ):
        ignore_in_git(folder)


def state_dir(name: str) -> Path:
    """A folder under the workspace's `.cache/leanevolve`, which git ignores."""
    root = workspace() / ".cache" / "leanevolve"
    (root / name).mkdir(parents=True, exist_ok=True)
    ignore_in_git(root)
    return root / name


def keep_newest(folder: Path, count: int) -> None:
    """Delete the oldest files of `folder`, until at most `count` and `KEPT_BYTES` are left."""
    files: list[tuple[int, Path, int]] = []
    # Other processes may be pruning the same folder, and pruning must never fail a command.
    with contextlib.suppress(OSError):
        for file in folder.iterdir():
            with contextlib.suppress(OSError):
                status = file.lstat()
                files.append((status.st_mtime_ns, file, status.st_size))
    total = 0
    for rank, (_, file, size) in enumerate(sorted(files, reverse=True)):
        total += size
        if rank >= count or total > KEPT_BYTES:
            with contextlib.suppress(OSError):
                file.unlink()


def new_state_file(kind: str, name: str) -> Path:
    """A unique path that ends in `name`, in `state_dir(kind)`. Old files there make room for it."""
    folder = state_dir(kind)
    keep_newest(folder, KEPT_FILES - 1)
    return folder / f"{datetime.now():%Y%m%d-%H%M%S-%f}-{uuid.uuid4().hex[:6]}-{name}"


def user_cache() -> Path:
    """The folder for rebuildable files that projects share: compiled workers, search indexes."""
    return platformdirs.user_cache_path("leanevolve")


def bundled(name: str) -> Path:
    """A folder that ships with the program: inside the wheel, or at the top of a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "data" / name
    return installed if installed.is_dir() else package.parents[1] / name
