"""`evolve.json`: the weighted goals of a campaign and the rules that candidates are held to."""

import graphlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, StrictFloat, StrictInt, StringConstraints, model_validator

from leanevolve.core.axioms import NativeTactics
from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.core.files import MAX_INPUT_BYTES, read_text, shown
from leanevolve.core.hashing import hash_json
from leanevolve.core.paths import LAKEFILES, bundled, nearest
from leanevolve.core.validation import Strict, check_plain, suggestion, unique_keys, validate
from leanevolve.core.values import STANDARD_AXIOMS
from leanevolve.project.lake import Project

type Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_PART = r"(«[^«»\n]+»|[^\s.«»(){}\[\],:;\"`@#$/-]+)"
type LeanName = Annotated[Text, StringConstraints(pattern=rf"^\s*{_PART}(\.{_PART})*\s*$")]
type Positive = Annotated[StrictInt | StrictFloat, Field(gt=0, le=10**12)]


class GoalSpec(Strict):
    name: Text
    declaration: LeanName
    target_type: Text
    weight: Positive = 1
    depends_on: tuple[Text, ...] = ()


class CandidateRules(Strict):
    max_bytes: Annotated[StrictInt, Field(gt=0, le=MAX_INPUT_BYTES)] = 2**20


class KernelRules(NativeTactics):
    allowed_axioms: tuple[LeanName, ...] = STANDARD_AXIOMS
    timeout_seconds: Positive = 120
    warning_as_error: StrictBool = True
    # Whether that includes the linters of imported libraries, such as Mathlib's for style.
    style_linters: StrictBool = False
    sandbox_prefix: tuple[str, ...] = ()

    @property
    def policy(self) -> tuple[str, ...]:
        return self.with_native(self.allowed_axioms)


class Config(Strict):
    format: Literal["leanevolve-config-v1"]
    lean_project: Text
    seed: Text
    prompt: Text
    imports: tuple[LeanName, ...] | None = None
    candidate: CandidateRules = CandidateRules()
    kernel: KernelRules = KernelRules()
    goals: Annotated[tuple[GoalSpec, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _check_goals(self) -> Self:
        names: set[str] = set()
        for goal in self.goals:
            if goal.name in names:
                raise ValueError(f'two goals are named "{goal.name}"')
            names.add(goal.name)
        for goal in self.goals:
            for needed in sorted(set(goal.depends_on) - names):
                raise ValueError(
                    f'goal "{goal.name}" depends on unknown "{needed}"{suggestion(needed, names)}'
                )
        try:
            self.in_dependency_order()
        except graphlib.CycleError as cycle:
            raise ValueError(f"depends_on has a cycle: {' -> '.join(cycle.args[1])}") from None
        if "sorryAx" in self.kernel.allowed_axioms:
            raise ValueError("allowed_axioms may not hold sorryAx, which proves anything")
        return self

    def in_dependency_order(self) -> list[GoalSpec]:
        by_name = {goal.name: goal for goal in self.goals}
        order = graphlib.TopologicalSorter({g.name: g.depends_on for g in self.goals})
        return [by_name[name] for name in order.static_order()]

    @property
    def possible(self) -> int | float:
        return sum(goal.weight for goal in self.goals)

    def digest(self) -> str:
        """Covers what a verdict depends on, so it is the same wherever the files are kept."""
        ignored = {"sandbox_prefix"} | (set() if self.kernel.style_linters else {"style_linters"})
        paths = {"lean_project": True, "seed": True, "prompt": True, "kernel": ignored}
        return hash_json(self.model_dump(mode="json", exclude=paths))  # type: ignore[arg-type]


@dataclass(frozen=True)
class ConfigFile:
    """A config, and the paths that it names."""

    path: Path
    config: Config
    # The project, if it is already open.
    project: Project | None = None

    @property
    def project_root(self) -> Path:
        return (self.path.parent / self.config.lean_project).resolve()

    @property
    def seed(self) -> Path:
        return self.path.parent / self.config.seed

    @property
    def prompt(self) -> Path:
        return self.path.parent / self.config.prompt


def default_config() -> Path:
    """The nearest `evolve.json` or, in our own checkout, the demo's."""
    here = Path.cwd()
    if folder := nearest(here, "evolve.json"):
        return folder / "evolve.json"
    examples = bundled("examples")
    if here.is_relative_to(examples.parent) and not nearest(here, *LAKEFILES):
        return examples / "demo" / "evolve.json"
    raise UsageError(
        "There is no evolve.json here or above.",
        "Pass --config FILE, or run `leanevolve init` in a Lake project.",
    )


def load_config(path: Path | None = None) -> ConfigFile:
    path = (path or default_config()).absolute()
    try:
        data = json.loads(read_text(path), object_pairs_hook=unique_keys)
    except (ValueError, RecursionError) as error:
        raise ValidationError(
            f"{shown(path)} is not valid JSON: {error}", f"Correct {shown(path)}."
        ) from None
    check_plain(data, shown(path))
    return ConfigFile(path, validate(Config, data, shown(path)))
