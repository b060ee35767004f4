"""From a problem's text to the one open theorem that it asks for."""

import re
from dataclasses import dataclass

from leanevolve.bench.problems import Problem
from leanevolve.core.errors import InfrastructureError, ValidationError
from leanevolve.graph.helpers import answers_to
from leanevolve.graph.splice import apply_edits
from leanevolve.kernel.holes import Declaration
from leanevolve.kernel.pool import Pool
from leanevolve.kernel.steps import Workbench
from leanevolve.project.lake import Project
from leanevolve.search.inputs import Input, with_hole
from leanevolve.search.standalone import removal

_IMPORT = re.compile(r"^[ \t]*(?:public |meta )*import[ \t].*", re.MULTILINE)
# PutnamBench gives each answer in a comment under the `sorry` that stands for it.
_ANSWER = re.compile(r"(_solution\b(?:(?!:=).|\n)*:=\s*)sorry[ \t]*\n--[ \t]*(\S.*)")


class UnposedError(Exception):
    """The problem cannot be searched as it is stated. `stop` is that of its result."""

    def __init__(self, reason: str, stop: str = "statement") -> None:
        super().__init__(reason)
        self.stop = stop


@dataclass(frozen=True)
class Posed:
    bench: Workbench
    declaration: Declaration
    # Other declarations with a `sorry`, which the theorem does not need and its file goes without.
    left_out: tuple[str, ...] = ()


def default_header(project: Project) -> str:
    modules = ["Mathlib"] if "mathlib" in project.dependencies() else project.root_modules()
    return "".join(f"import {module}\n" for module in modules)


def whole_text(problem: Problem, default: str, with_answers: bool) -> str:
    header = problem.header
    if header is None:
        header = "" if _IMPORT.search(problem.statement) else default
    gap = "\n\n" if header and not header.endswith("\n") else ""
    text = header + gap + with_hole(problem.statement)
    return _ANSWER.sub(r"\1\2", text) if with_answers else text


def imports_of(text: str) -> tuple[str, ...]:
    """Good enough to put problems side by side. Lean reads the header itself."""
    return tuple(line.strip() for line in _IMPORT.findall(text))


def _opened(pool: Pool, text: str) -> Workbench:
    try:
        return Input("", text.encode()).open(pool)
    except (ValidationError, InfrastructureError) as fault:
        cause = fault.message.partition("does not build:\n")[2] or fault.message
        raise UnposedError(f"the header does not load: {cause.partition('\n')[0]}") from None


def pose(pool: Pool, name: str, text: str) -> Posed:
    bench = _opened(pool, text)
    if bench.errors:
        raise UnposedError(f"the statement does not elaborate: {bench.errors[0]}"[:1000])
    if not bench.declarations:
        raise UnposedError("the statement has no open theorem")
    named = (found for found in bench.declarations if found.whole and answers_to(found.name, name))
    target = next(named, bench.declarations[-1])
    others = [found for found in bench.declarations if found.command != target.command]
    if not others:
        return Posed(bench, target)
    names = tuple(found.name for found in others)
    text = bench.source.text
    bench = _opened(pool, apply_edits(text, {removal(text, found) for found in others}))
    # An unknown name may become a variable without an error, so the goals are compared too.
    alone = [found for found in bench.declarations if _meaning(found) == _meaning(target)]
    if bench.errors or not alone:
        reason = f"its statement needs {', '.join(names)}, which is left as `sorry`"
        hint = "; --with-answers fills in the published answer" if _ANSWER.search(text) else ""
        raise UnposedError(reason + hint, "data")
    return Posed(bench, alone[0], names)


def _meaning(declaration: Declaration) -> list[str]:
    return [declaration.statement, *(goal.shape for goal in declaration.goals)]
