"""The checks of a config and its project, shared by `setup`, `doctor`, `check` and `audit`."""

from functools import cached_property
from pathlib import Path

from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.core.files import read_bytes, read_text, shown
from leanevolve.core.progress import Progress
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.project.config import ConfigFile, default_config, load_config
from leanevolve.project.lake import Project
from leanevolve.workers.program import worker_program
from leanevolve.workflows.checks.checklist import CheckOutcome

NO_CONFIG = CheckOutcome("skipped", "there is no evolve.json here")


class Doctor:
    """Checks a campaign's config and its project, or just the project if there is no config."""

    def __init__(self, config: Path | None, project: Path | None, progress: Progress) -> None:
        if config and project:
            raise UsageError("A config names its own project.", "Give --config or --project.")
        self._config, self._project, self.progress = config, project, progress

    @cached_property
    def config(self) -> ConfigFile | None:
        if self._project:
            return None
        try:
            path = self._config or default_config()
        except UsageError:
            return None
        return load_config(path)

    def project(self, required: bool = True) -> Project:
        if self.config:
            return Project(self.config.project_root)
        return Project.around(self._project) if required else Project.around_or_bare(self._project)

    def check_config(self) -> CheckOutcome | str:
        if not self.config:
            return NO_CONFIG
        read_bytes(self.config.seed)
        read_text(self.config.prompt)
        rules = self.config.config
        return f"{shown(self.config.path)}: {len(rules.goals)} goals, {rules.possible} points"

    def check_lean(self) -> str:
        toolchain = self.project(required=False).toolchain
        return f"Lean {toolchain.version} in {toolchain.prefix}"

    def check_workers(self) -> str:
        return str(worker_program(self.project(required=False).toolchain, self.progress))

    def check_mathlib(self) -> CheckOutcome | str:
        if kind := self.project(required=False).built_mathlib():
            return f"required by {kind}, and compiled"
        return CheckOutcome("skipped", "it is not a dependency")

    def check_build(self, required: bool = True) -> str:
        project = self.project(required)
        project.build()
        return f"{shown(project.root)} builds"

    def check_seed(self) -> CheckOutcome | str:
        if not self.config:
            return NO_CONFIG
        seed = read_bytes(self.config.seed)
        with Evaluator(self.config, workers=1, progress=self.progress) as evaluator:
            verdict = evaluator.evaluate(seed)
        if verdict.failure:
            name = shown(self.config.seed)
            raise ValidationError(f"{name} is refused: {verdict.reason}", f"Correct {name}.")
        return f"scores {verdict.score} of {verdict.possible}"
