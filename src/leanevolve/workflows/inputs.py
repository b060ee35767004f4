"""Finding the files that may have a hole or an error, and listing their goals."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from leanevolve.core.errors import LeanEvolveError, UsageError, ValidationError
from leanevolve.core.files import shown
from leanevolve.core.paths import EVENTS, LAKEFILES, nearest
from leanevolve.core.progress import Progress, silent
from leanevolve.core.receipts.goals import GoalsResult, ListedGoal, ListedHole
from leanevolve.core.runner import parallel_map
from leanevolve.kernel.declarations import Declaration
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.lake import Project
from leanevolve.search.inputs import FILE_ERRORS, Input
from leanevolve.syntax.commands import PROOF_WORDS
from leanevolve.syntax.edits import column_of
from leanevolve.syntax.lexer import HOLES, code_tokens
from leanevolve.syntax.names import name_parts
from leanevolve.workers.pool import Pool

MAX_ERRORS_SHOWN = 20
_HOLE_WORDS = re.compile(rb"sorry|admit")


def project_for(paths: Sequence[Path], given: Path | None) -> Project:
    for path in paths:
        if not path.exists():
            raise UsageError(f"{shown(path)} does not exist.", "Check the path and try again.")
    folders = (path if path.is_dir() else path.parent for path in paths)
    around = next(filter(None, (nearest(folder, *LAKEFILES) for folder in folders)), None)
    return Project.around_or_bare(given or around)


def _located(path: Path) -> Path:
    """Its absolute path. A module that is a symbolic link keeps the place that names it."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def lean_files_under(folder: Path) -> list[Path]:
    """Those outside hidden folders and runs."""
    found = []
    for parent, folders, files in folder.walk():
        folders[:] = [] if EVENTS in files else [f for f in folders if not f.startswith(".")]
        found += [parent / name for name in files if EVENTS not in files and name[0] != "."]
    return sorted(path for path in found if path.suffix == ".lean" and path.name not in LAKEFILES)


def _complete_modules(project: Project, modules: Mapping[Path, str]) -> set[Path]:
    """Those that Lake builds with no warning, and whose compiled files do not name `sorryAx`.

    Only these are passed over. One that spells a hole is read in any case, so it is not built.
    """
    uses = Counter(modules.values())
    unsure = {
        p: m for p, m in modules.items() if uses[m] == 1 and not _HOLE_WORDS.search(p.read_bytes())
    }
    quiet = project.build_modules(unsure.values())

    def is_complete(module: str) -> bool:
        *folders, last = name_parts(module)
        stems = (built.joinpath(*folders, f"{last}.olean") for built in project.search_path)
        olean = next((stem for stem in stems if stem.exists()), None)
        parts = olean and (olean, Path(f"{olean}.private"))
        return bool(parts and all(b"sorryAx" not in p.read_bytes() for p in parts if p.exists()))

    return {path for path, module in unsure.items() if quiet.get(module) and is_complete(module)}


def find_inputs(pool: Pool, paths: Sequence[Path], progress: Progress = silent) -> list[Input]:
    """The files to read, imports first: those named, and those of folders that may be open."""
    project = pool.project
    if not paths and project.is_bare:
        raise UsageError(
            "There is no Lake project here or above.", "Name a Lean file, or pass --project DIR."
        )
    graph = pool.import_graph()
    by_target = {path.resolve(): path for path in graph.modules}
    files: dict[Path, None] = {}
    for path in map(_located, paths or [project.root]):
        if not path.is_dir():
            files[path if path in graph.modules else by_target.get(path.resolve(), path)] = None
        elif modules := {
            p: m for p, m in graph.modules.items() if not paths or p.is_relative_to(path)
        }:
            progress("Asking Lake which modules are complete")
            complete = _complete_modules(project, modules)
            files |= dict.fromkeys(module for module in modules if module not in complete)
        else:
            files |= dict.fromkeys(lean_files_under(path))
    rank = {path: index for index, path in enumerate(graph.order())} if len(files) > 1 else {}
    return [
        Input.read(project, file)
        for file in sorted(files, key=lambda path: rank.get(path, len(rank)))
    ]


def with_hole(statement: str) -> str:
    """A theorem whose text ends in `:=`, `:= by`, `:= by sorry` or nothing, ending in a hole."""
    tokens = list(code_tokens(statement))
    words = [token.text for token in tokens]
    for ending in ([":=", "by", "sorry"], [":=", "sorry"], [":=", "by"], [":="]):
        if words[-len(ending) :] == ending:
            given = statement[: tokens[-1 - (ending[-1] == "sorry")].end]
            return f"{given}{'' if 'by' in ending else ' by'}\n  sorry\n"
    if not HOLES.isdisjoint(words):
        return statement
    return f"{statement[: tokens[-1].end] if tokens else ''} := by\n  sorry\n"


def statement_input(project: Project, statement: str) -> Input:
    """A theorem, or a bare proposition, under the project's imports unless it has its own."""
    words = {token.text for token in code_tokens(statement)}
    if not words:
        raise UsageError("The statement is empty.", "Pass --statement 'theorem t : 1 + 1 = 2'.")
    if words.isdisjoint(PROOF_WORDS):
        statement = f"theorem statement : {statement}"
    if "import" not in words:
        imports = "".join(f"import {module}\n" for module in project.root_modules())
        # A misspelt name would otherwise become a variable, and the statement another one.
        statement = f"{imports}set_option relaxedAutoImplicit false\n\n{statement}"
    return Input("", with_hole(statement.replace("\r\n", "\n")).encode(errors="replace"))


@dataclass(frozen=True)
class ReadFile:
    """An input as Lean read it. It has no workbench if Lean could not."""

    given: Input
    label: str
    workbench: Workbench | None
    failure: LeanEvolveError | None = None

    @classmethod
    def of(cls, pool: Pool, given: Input) -> Self:
        try:
            return cls(given, given.label(pool.project), given.open(pool))
        except FILE_ERRORS as failure:
            return cls(given, given.label(pool.project), None, failure)

    @property
    def declarations(self) -> Sequence[Declaration]:
        return self.workbench.declarations if self.workbench else ()

    @property
    def errors(self) -> list[str]:
        faults = self.workbench.errors if self.workbench else [self.failure]
        return [f"{self.label}: {fault}" for fault in faults[:MAX_ERRORS_SHOWN]]


def first_error(files: Iterable[ReadFile]) -> LeanEvolveError | None:
    """What a command that gained nothing from these files ends with, if one has an error."""
    for file in files:
        if file.errors:
            recovery = f"Fix that error in {file.label}, or put `sorry` there."
            return file.failure or ValidationError(file.errors[0], recovery)
    return None


def read_files(pool: Pool, inputs: Sequence[Input], progress: Progress) -> list[ReadFile]:
    counts = itertools.count(1)
    pool.set_up_all({path: given.text for given in inputs if (path := given.path(pool.project))})

    def read(given: Input) -> ReadFile:
        file = ReadFile.of(pool, given)
        progress(f"Read {next(counts)} of {len(inputs)} files")
        return file

    return parallel_map(read, inputs, pool.size)


def list_goals(files: Sequence[ReadFile]) -> GoalsResult:
    goals = []
    for file in files:
        text = file.workbench.source.text if file.workbench else ""
        for found in file.declarations:
            holes = tuple(
                ListedHole(
                    line=found.line_of(hole, text),
                    column=column_of(text, hole.span[0]),
                    goals=tuple(goal.state for goal in hole.goals),
                    obstacle=hole.obstacle,
                )
                for hole in found.holes
            )
            goals.append(
                ListedGoal(
                    name=found.name,
                    file=file.label,
                    line=found.line,
                    statement=found.statement,
                    holes=holes,
                )
            )
    return GoalsResult(goals=tuple(goals), errors=tuple(e for file in files for e in file.errors))
