"""The files other than modules that a build reads. Neither Lean nor Lake lists them.

They are found by the paths that the text spells out, such as `include_str "a.txt"`,
`pkg.dir / "c" / "f.c"` or `#include "f.h"`.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from leanevolve.core.paths import LOCAL_SETTINGS
from leanevolve.syntax.commands import split_commands

# Words of the commands that can read a file while a module is built.
_READS = r"include_\w+|#eval|#guard\b|run_cmd|run_elab|run_meta|by_elab|\belab\b|bv_check"
_PATH = re.compile(r'"[^"\n]{1,200}"(?:\s*/\s*"[^"\n]{1,200}")*(\s*/)?')
_C_SUFFIXES = (".c", ".h", ".cc", ".cpp", ".hpp")


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _is_shareable(path: Path, root: Path) -> bool:
    """Inside the project, and neither hidden nor a file of this machine's settings."""
    real = path.resolve()
    parts = real.relative_to(root).parts if real.is_relative_to(root) else (".",)
    return not any(part.startswith(".") or part == LOCAL_SETTINGS for part in parts)


def files_in(path: Path, root: Path) -> list[Path]:
    """The file itself, or all that the folder holds."""
    found = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [file for file in found if file.is_file() and _is_shareable(file, root)]


def _named(text: str, folders: Iterable[Path], root: Path) -> Iterator[Path]:
    """A path that goes on after its last string stands for all that its folder holds."""
    for folder in folders:
        for found in _PATH.finditer(text):
            path = Path(os.path.normpath(folder.joinpath(*found[0].split('"')[1::2])))
            with contextlib.suppress(OSError, ValueError):
                if not path.is_dir():
                    yield from files_in(path, root)
                elif found[1] and root in path.parents:
                    yield from (file for file in files_in(path, root) if file.suffix != ".lean")


def read_by_module(module: Path, root: Path) -> list[Path]:
    if not re.search(_READS, text := _text(module)):
        return []
    reading = (c.code for c in split_commands(text) if re.search(_READS, c.code))
    return list(_named("\n".join(reading), (module.parent, root), root))


def read_by_lakefile(lakefile: Path) -> list[Path]:
    root = lakefile.parent
    files = list(dict.fromkeys(_named(_text(lakefile), [root], root)))
    for file in files:
        if file.suffix in _C_SUFFIXES:
            for name in re.findall(r'#\s*include\s*["<]([^">\n]+)', _text(file)):
                folders = (file.parent, root, root / "include")
                files += set(_named(f'"{name}"', folders, root)) - set(files)
    return files
