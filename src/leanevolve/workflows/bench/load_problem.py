"""From a problem's text to the one open theorem that it asks for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from leanevolve.core.errors import ValidationError
from leanevolve.core.values import Stop
from leanevolve.kernel.declarations import Declaration
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.lake import Project
from leanevolve.project.manifest import MATHLIB
from leanevolve.search.editing import removal
from leanevolve.syntax.edits import apply_edits
from leanevolve.syntax.names import answers_to
from leanevolve.workers.pool import Pool
from leanevolve.workers.protocol import WorkerDiedError, WorkerFaultError, WorkerTimeoutError
from leanevolve.workflows.bench.problems import Problem
from leanevolve.workflows.inputs import with_hole

# PutnamBench gives each answer in a comment under the `sorry` that stands for it.
_ANSWER = re.compile(r"(_solution\b(?:(?!:=).|\n)*:=\s*)sorry[ \t]*\n--[ \t]*(\S.*)")


class UnusableProblemError(Exception):
    """The problem cannot be searched as it is stated. `stop` is that of its result."""

    def __init__(self, reason: str, stop: Stop = "statement") -> None:
        super().__init__(reason)
        self.stop = stop


@dataclass(frozen=True)
class LoadedProblem:
    workbench: Workbench
    declaration: Declaration
    # Other declarations with a `sorry`, which the theorem does not need and its file goes without.
    left_out: tuple[str, ...] = ()


def default_header(project: Project) -> str:
    modules = (
        ["Mathlib"]
        if MATHLIB in {*project.revisions(), *project.path_dependencies}
        else project.root_modules()
    )
    return "".join(f"import {module}\n" for module in modules)


def whole_text(problem: Problem, default: str, with_answers: bool) -> str:
    header = problem.header
    if header is None:
        header = "" if "import" in problem.imports.split() else default
    gap = "\n\n" if header and not header.endswith("\n") else ""
    text = header + gap + with_hole(problem.statement)
    return _ANSWER.sub(r"\1\2", text) if with_answers else text


def _brief(text: str) -> str:
    return " ".join(text.partition("\n\n")[0].split())[:1000]


class ProblemLoader:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        # Why a list of imports does not load. Finding out costs a Lean process.
        self._unloadable: dict[str, str] = {}

    def _open(self, text: str) -> Workbench:
        key = None
        try:
            source = self._pool.source(text)
            key = source.key
            if key in self._unloadable:
                raise UnusableProblemError(self._unloadable[key])
            self._pool.run(source, lambda lane: None)
            key = None
            return Workbench(self._pool, text)
        except (WorkerFaultError, ValidationError) as fault:
            cause = str(fault).rpartition("does not build:\n")[2]
            reason = f"its imports do not load: {_brief(cause)}"
            self._unloadable |= {key: reason} if key else {}
            raise UnusableProblemError(reason) from None
        except (WorkerDiedError, WorkerTimeoutError) as fault:
            cause = _brief(str(fault))
            raise UnusableProblemError(f"Lean could not read the statement: {cause}") from None

    def load(self, name: str, text: str) -> LoadedProblem:
        workbench = self._open(text)
        if workbench.errors:
            raise UnusableProblemError(
                f"the statement does not elaborate: {_brief(str(workbench.errors[0]))}"
            )
        target = _target(name, workbench.declarations)
        others = [found for found in workbench.declarations if found is not target]
        if not others:
            return LoadedProblem(workbench, target)
        names = tuple(found.name for found in others)
        text = workbench.source.text
        workbench = self._open(apply_edits(text, {removal(text, found) for found in others}))
        # An unknown name may become a variable without an error, so the goals are compared too.
        if workbench.errors or list(map(_meaning, workbench.declarations)) != [_meaning(target)]:
            reason = f"its statement needs {', '.join(names)}, which is left as `sorry`"
            hint = "; --with-answers fills in the published answer" * bool(_ANSWER.search(text))
            raise UnusableProblemError(reason + hint, "data")
        return LoadedProblem(workbench, workbench.declarations[0], names)


def _target(name: str, declarations: Sequence[Declaration]) -> Declaration:
    if not declarations:
        raise UnusableProblemError("the statement has no open theorem")
    theorems = [found for found in declarations if found.whole]
    if named := [found for found in theorems if answers_to(found.name, name)]:
        return named[-1]
    parts = [found.name for found in theorems if found.name.startswith(f"{name}_")]
    if len(parts) > 1:
        raise UnusableProblemError(
            f"it has several parts ({', '.join(parts)}); give each its own file"
        )
    return declarations[-1]


def _meaning(declaration: Declaration) -> list[str]:
    return [declaration.statement, *(goal.shape for goal in declaration.goals)]
