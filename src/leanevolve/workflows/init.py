"""Turning a project's open theorems into a campaign."""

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
from leanevolve.workers.pool import Pool
from leanevolve.workflows.inputs import list_goals, read_files

_PROMPT = """# {title}

Prove as many of the goals as you can, each under its configured name. The project's own
theorems of those names are still `sorry`, so a proof that uses one earns nothing.
"""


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
    config = Config(
        format="leanevolve-config-v1",
        lean_project=os.path.relpath(project.root, folder.resolve()),
        seed="seed.lean",
        prompt="prompt.md",
        imports=imported,
        kernel=KernelRules(allowed_axioms=pool.settings.allowed_axioms, warning_as_error=False),
        goals=tuple(
            GoalSpec(name=n, declaration=f"Evolved.{n}", target_type=t) for n, t in targets.items()
        ),
    )
    seed = f"{imports}\nnamespace Evolved\n\n{START_MARKER}\n\n{END_MARKER}\n\nend Evolved\n"
    write_atomic(paths["seed.lean"], seed)
    write_atomic(paths["prompt.md"], _PROMPT.format(title=project.configuration["name"]))
    written = json.dumps(config.model_dump(mode="json"), indent=2, ensure_ascii=False)
    write_atomic(paths["evolve.json"], written + "\n")
    names = dict(zip(("config", "seed", "prompt"), map(shown, paths.values()), strict=True))
    return InitResult(**names, goals=tuple(targets), skipped=tuple(skipped))
