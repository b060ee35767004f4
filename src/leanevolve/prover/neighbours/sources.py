"""The text of an earlier theorem, from the file in hand or from the source of an import."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from leanevolve.kernel.workbench import Workbench
from leanevolve.library.entry import Entry
from leanevolve.project.lake import Project
from leanevolve.project.manifest import package_folders
from leanevolve.syntax.commands import THEOREM_WORDS, Command, split_commands
from leanevolve.syntax.names import name_parts
from leanevolve.syntax.proofs import as_tactics

# A longer proof is of little use to another theorem.
_MAX_LINES = 40
# How far above its name an attribute may stand, at which a generated theorem has its position.
_MAX_PREAMBLE = 12
# The first alternative of a proof by cases on its arguments.
_CASES = re.compile(r"\n +\| .*=>")


@dataclass(frozen=True)
class Theorem:
    # As written, then its binders and type, then its proof as tactics at the left margin.
    name: str
    statement: str
    proof: str

    @classmethod
    def of(cls, command: Command) -> Theorem | None:
        text, start = command.text, command.heading[1]
        if command.kind not in THEOREM_WORDS:
            return None
        if cases := _CASES.search(text, start, command.value or len(text)):
            return cls(
                command.name, text[start : cases.start()], f"exact @fun{text[cases.start() :]}"
            )
        if not command.value:
            return None
        statement = text[start : command.value - len(":=")]
        return cls(command.name, statement, as_tactics(text[command.value :]))


@functools.lru_cache(256)
def _source_file(project: Project, module: str) -> Path | None:
    folders = [*project.layout.source_roots(), *package_folders(project.root).values()]
    folders.append(project.toolchain.prefix / "src" / "lean")
    files = (folder / f"{'/'.join(name_parts(module))}.lean" for folder in folders)
    return next(filter(Path.is_file, files), None)


@functools.lru_cache(64)
def _lines(text: str) -> list[str]:
    return text.split("\n")


def theorem_at(workbench: Workbench, entry: Entry) -> Theorem | None:
    """`None` if its source is missing, or its proof is long or unfinished."""
    text = workbench.source.text
    if entry.module:
        if not (file := _source_file(workbench.pool.project, entry.module)):
            return None
        text = file.read_text(encoding="utf-8-sig", errors="replace")
    start = entry.line - 1
    # The command that is cut off at the end is left out.
    commands = split_commands("\n".join(_lines(text)[start : start + _MAX_PREAMBLE + _MAX_LINES]))
    first = next((command for command in commands[:2] if command.names), None)
    if not first or first.unfinished or first.code.count("\n") >= _MAX_LINES:
        return None
    return Theorem.of(first)
