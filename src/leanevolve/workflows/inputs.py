"""Finding the files that may hold a `sorry`, and opening each on the warm pool."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor as cancelling_threads
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leanevolve.core.errors import InfrastructureError, UsageError, ValidationError
from leanevolve.core.files import read_text, shown
from leanevolve.core.paths import EVENTS, LAKEFILES, nearest, workspace
from leanevolve.core.progress import Progress
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.imports import ImportGraph
from leanevolve.project.lake import Project
from leanevolve.syntax.lexer import code_tokens
from leanevolve.workers.pool import Pool
from leanevolve.workers.protocol import WorkerDiedError, WorkerFaultError, WorkerTimeoutError

_HOLE_WORDS = {"sorry", "admit", "stop", "sorryAx"}


@dataclass(frozen=True)
class Input:
    # Where it is, relative to `home`; empty for text that has no file.
    source: str
    original: bytes

    def path(self, project: Project) -> Path | None:
        return Path(os.path.normpath(home(project) / self.source)) if self.source else None

    def label(self, project: Project) -> str:
        path = self.path(project)
        return shown(path) if path else "the statement"

    def open(self, pool: Pool) -> Workbench:
        with reading(self.label(pool.project)):
            return Workbench(pool, self.original.decode("utf-8-sig"), self.path(pool.project))


def home(project: Project) -> Path:
    return workspace() if project.is_bare else project.root


@contextlib.contextmanager
def reading(label: str) -> Iterator[None]:
    """Turn a worker's trouble with the user's own text into the user's error."""
    try:
        yield
    except WorkerFaultError as fault:
        raise ValidationError(
            f"Lean cannot load the imports of {label}: {fault}", f"Correct the imports of {label}."
        ) from None
    except (WorkerDiedError, WorkerTimeoutError) as fault:
        raise InfrastructureError(
            f"Lean could not read {label}: {fault}",
            "Raise `memory_gb` or `file_seconds` under [kernel] in leanevolve.toml.",
        ) from None


def project_for(paths: Sequence[Path], given: Path | None) -> Project:
    for path in paths:
        if not path.exists():
            raise UsageError(f"{shown(path)} does not exist.", "Check the path and try again.")
    around = next(filter(None, (nearest(path, *LAKEFILES) for path in paths)), None)
    return Project.around_or_bare(given or around)


def _under(folder: Path, modules: Sequence[Path]) -> list[Path]:
    """A folder's modules or, if it has none, its Lean files outside hidden folders and runs."""
    if own := [path for path in modules if path.is_relative_to(folder)]:
        return own
    found = []
    for parent, folders, files in folder.walk():
        folders[:] = [] if EVENTS in files else [f for f in folders if not f.startswith(".")]
        found += [parent / name for name in files if name.endswith(".lean") and EVENTS not in files]
    return sorted(path for path in found if path.name not in LAKEFILES)


def find_inputs(project: Project, paths: Sequence[Path]) -> list[Input]:
    """The files under `paths` with the word for a hole in their code, imported ones first."""
    if not paths and project.is_bare:
        raise UsageError(
            "There is no Lake project here or above.", "Name a Lean file, or pass --project DIR."
        )
    modules = ImportGraph(project).order
    chosen = [path.resolve() for path in paths] or [project.root]
    files = {f: 0 for path in chosen for f in (_under(path, modules) if path.is_dir() else [path])}
    rank = {path: index for index, path in enumerate(modules)}
    inputs = []
    for file in sorted(files, key=lambda path: rank.get(path, len(rank))):
        text = read_text(file)
        if any(word in text for word in _HOLE_WORDS) and _has_hole_word(text):
            inputs.append(
                Input(Path(os.path.relpath(file, home(project))).as_posix(), file.read_bytes())
            )
    return inputs


def _has_hole_word(text: str) -> bool:
    for token in code_tokens(text):
        # `stop` is also a common name, but as a tactic it begins its line.
        begins_line = not text[text.rfind("\n", 0, token.start) + 1 : token.start].strip(" ·")
        if token.text in _HOLE_WORDS and (token.text != "stop" or begins_line):
            return True
    return False


def with_hole(statement: str) -> str:
    """A theorem whose text ends in `:=`, `:= by`, `:= by sorry` or nothing, ending in a hole."""
    tokens = list(code_tokens(statement))
    words = [token.text for token in tokens]
    for ending in ([":=", "by", "sorry"], [":=", "sorry"], [":=", "by"], [":="]):
        if words[-len(ending) :] == ending:
            given = statement[: tokens[-1 - (ending[-1] == "sorry")].end]
            return f"{given}{'' if 'by' in ending else ' by'}\n  sorry\n"
    if not _HOLE_WORDS.isdisjoint(words):
        return statement
    return f"{statement[: tokens[-1].end] if tokens else ''} := by\n  sorry\n"


def statement_input(project: Project, statement: str) -> Input:
    """A theorem, or a bare proposition, under the project's imports unless it has its own."""
    words = {token.text for token in code_tokens(statement)}
    if not words:
        raise UsageError("The statement is empty.", "Pass --statement 'theorem t : 1 + 1 = 2'.")
    if words.isdisjoint({"theorem", "lemma", "example"}):
        statement = f"theorem statement : {statement}"
    if "import" not in words:
        imports = "".join(f"import {module}\n" for module in project.root_modules())
        # A misspelt name would otherwise become a variable, and the statement another one.
        statement = f"{imports}set_option relaxedAutoImplicit false\n\n{statement}"
    return Input("", with_hole(statement.replace("\r\n", "\n")).encode(errors="replace"))


def list_goals(pool: Pool, inputs: Sequence[Input], progress: Progress) -> dict[str, Any]:
    goals, errors = [], []
    with cancelling_threads(pool.size) as threads:
        for index, workbench in enumerate(threads.map(lambda given: given.open(pool), inputs)):
            progress(f"Read {index + 1} of {len(inputs)} files")
            file = inputs[index].label(pool.project)
            errors += [f"{file}: {message}" for message in workbench.errors[:1]]
            text = workbench.source.text
            for found in workbench.declarations:
                holes = [
                    {
                        "line": found.line_of(hole, text),
                        "column": hole.span[0] - text.rfind("\n", 0, hole.span[0]) - 1,
                        "goals": [goal.state for goal in hole.goals],
                        "obstacle": hole.obstacle,
                    }
                    for hole in found.holes
                ]
                where = {"name": found.name, "file": file, "line": found.line}
                goals.append({**where, "statement": found.statement, "holes": holes})
    return {"goals": goals, "errors": errors}
