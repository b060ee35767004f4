"""Turning a project's open theorems into a campaign."""

import itertools
import json
import os
from collections.abc import Sequence
from pathlib import Path

from leanevolve.core.errors import NoResultError, UsageError
from leanevolve.core.files import shown, write_atomic
from leanevolve.core.progress import Progress
from leanevolve.core.receipts.goals import InitResult
from leanevolve.kernel.gate import END_MARKER, START_MARKER
from leanevolve.kernel.targets import UNIVERSES
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.config import Config, GoalSpec, KernelRules
from leanevolve.search.inputs import Input, reading
from leanevolve.syntax.names import name_parts, refuted_name, suffixed
from leanevolve.workers.pool import Pool
from leanevolve.workflows.inputs import list_goals, read_files

NAMESPACE = "Evolved"
MAX_RENAMINGS = 8

_PROMPT = """# {title}

Prove as many of the goals as you can, each under its configured name. The project's own
theorems with these statements are still `sorry`, so a proof that uses one earns nothing.
"""

_POLICY = {"allowed_axioms", "allow_bv_decide", "allow_native_decide"}


def _targets(pool: Pool, imports: str, names: Sequence[str]) -> dict[str, str]:
    """Each theorem's statement, as it reads outside any namespace. A private one has none."""
    probes = "".join(
        f"theorem _probe{i} : type_of% @{name} := sorry\n" for i, name in enumerate(names)
    )
    with reading("the modules with open goals"):
        workbench = Workbench(pool, f"{imports}set_option autoImplicit false\n{probes}")
    first = imports.count("\n") + 2
    unreadable = {error.line for error in workbench.errors}
    targets = {}
    for probe in workbench.declarations:
        if probe.whole and probe.line not in unreadable:
            name = names[probe.line - first]
            facts = workbench.ask(probe.whole, "describe", hints=[]) or {}
            readable = {*facts.get("universes", ())} <= {*UNIVERSES} and facts.get("statement")
            targets[name] = readable or f"type_of% @{name}"
    return targets


def _accepted(pool: Pool, imports: str, commands: Sequence[str]) -> list[bool]:
    """Whether Lean accepts each of these one-line commands."""
    with reading("the modules with open goals"):
        workbench = Workbench(pool, imports + "".join(f"{command}\n" for command in commands))
    first, refused = imports.count("\n") + 1, {error.line for error in workbench.errors}
    return [first + index not in refused for index in range(len(commands))]


def _new_namespace(pool: Pool, imports: str) -> str:
    names = (f"{NAMESPACE}{number if number > 1 else ''}" for number in itertools.count(1))
    return next(name for name in names if _accepted(pool, imports, [f"open {name}"]) == [False])


def _flattened(name: str) -> str:
    flat = "_".join(name_parts(name))
    return f"«{flat}»" if "«" in name else flat


def _local_names(pool: Pool, imports: str, names: Sequence[str]) -> dict[str, str]:
    """For each theorem, a name with no dot that hides no declaration but that theorem.

    A name such as `Evolved.List.foo` would make `open List` mean `Evolved.List`.
    """
    wanted = {name: _flattened(name) for name in sorted(names, key=lambda name: "." in name)}
    chosen: dict[str, str] = {}
    used: set[str] = set()
    for _ in range(MAX_RENAMINGS):
        if not wanted:
            break
        distinct = list(dict.fromkeys(wanted.values()))
        probes = [f"theorem {local} : True := trivial" for local in distinct]
        free = dict(zip(distinct, _accepted(pool, imports, probes), strict=True))
        for name, local in wanted.items():
            if (free[local] or local == name) and used.isdisjoint([local, refuted_name(local)]):
                chosen[name] = local
                used |= {local, refuted_name(local)}
        wanted = {
            name: suffixed(local, "'") for name, local in wanted.items() if name not in chosen
        }
    return wanted | chosen


def init_campaign(
    pool: Pool, inputs: Sequence[Input], folder: Path, force: bool, progress: Progress
) -> InitResult:
    project = pool.project
    paths = {name: folder / name for name in ("evolve.json", "seed.lean", "prompt.md")}
    for path in paths.values():
        if path.exists() and not force:
            raise UsageError(
                f"{shown(path)} exists already.", "Pass --out DIR, or --force to replace it."
            )
    modules = {shown(path): name for path, name in project.layout.modules().items()}
    listed = list_goals(read_files(pool, inputs, progress)).goals
    importable = [g for g in listed if g.file in modules and not g.name.startswith("example@")]
    imported = tuple(dict.fromkeys(modules[goal.file] for goal in importable))
    imports = "".join(f"import {module}\n" for module in imported)
    targets = _targets(pool, imports, [goal.name for goal in importable])
    skipped = [goal.name for goal in listed if goal.name not in targets]
    if not targets:
        raise NoResultError(
            "No public theorem of the project's modules has a `sorry`, so there is no campaign.",
            "`leanevolve goals` lists what is open; `leanevolve prove` works on all of it.",
            {"skipped": skipped},
        )
    namespace, local = _new_namespace(pool, imports), _local_names(pool, imports, list(targets))
    config = Config(
        format="leanevolve-config-v1",
        lean_project=os.path.relpath(project.root, folder.resolve()),
        seed="seed.lean",
        prompt="prompt.md",
        imports=imported,
        kernel=KernelRules(**pool.settings.model_dump(include=_POLICY), warning_as_error=False),
        goals=tuple(
            GoalSpec(name=name, declaration=f"{namespace}.{local[name]}", target_type=target)
            for name, target in targets.items()
        ),
    )
    block = f"{START_MARKER}\n\n{END_MARKER}"
    seed = f"{imports}\nnamespace {namespace}\n\n{block}\n\nend {namespace}\n"
    write_atomic(paths["seed.lean"], seed)
    write_atomic(paths["prompt.md"], _PROMPT.format(title=project.configuration["name"]))
    written = json.dumps(config.model_dump(mode="json"), indent=2, ensure_ascii=False)
    write_atomic(paths["evolve.json"], written + "\n")
    names = dict(zip(("config", "seed", "prompt"), map(shown, paths.values()), strict=True))
    return InitResult(**names, goals=tuple(targets), skipped=tuple(skipped))
