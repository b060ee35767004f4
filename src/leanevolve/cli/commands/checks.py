"""`setup`, `doctor`, `check` and `audit`: each runs a list of checks and shows what they found."""

from pathlib import Path

from leanevolve.cli.options import ConfigOption, ProjectOption
from leanevolve.cli.task import Outcome, task


def _checked(name: str, config: Path | None, project: Path | None) -> Outcome:
    from leanevolve.views.terminal import progress, table
    from leanevolve.workflows.checks.by_command import CHECKLISTS
    from leanevolve.workflows.checks.checklist import run_checks
    from leanevolve.workflows.checks.project_checks import Doctor

    with progress(f"Starting {name}") as update:
        result, error = run_checks(CHECKLISTS[name](Doctor(config, project, update)), update)
    rows = [
        (check.name, check.status, check.detail + (check.recovery and f"\nnext: {check.recovery}"))
        for check in result.checks
    ]
    shown = table(("check", "status", "detail"), rows)
    return Outcome(result, lambda out: out.print(shown), error)


@task(
    "setup",
    inputs="The project or config around you, if any",
    outputs="The built project, the compiled Lean workers and the runs folder",
    time="About a minute plus the project's build; seconds when repeated",
    example="leanevolve setup",
)
def setup(config: ConfigOption = None, project: ProjectOption = None) -> Outcome:
    """Build what the other commands need. Safe to repeat."""
    return _checked("setup", config, project)


@task(
    "doctor",
    inputs="This machine, the settings, and the project or config around you",
    outputs="A list of checks, with one recovery for each failure",
    time="Seconds, once the Lean workers are compiled",
    example="leanevolve doctor",
)
def doctor(config: ConfigOption = None, project: ProjectOption = None) -> Outcome:
    """Find what is missing or misconfigured. Calls no model."""
    return _checked("doctor", config, project)


@task(
    "check",
    inputs="A config with its project and seed, or a project alone",
    outputs="Whether the project builds, and the seed's score",
    time="Seconds, plus an incremental build",
    example="leanevolve check",
)
def check(config: ConfigOption = None, project: ProjectOption = None) -> Outcome:
    """The quick gate while editing: the config, the build and the seed."""
    return _checked("check", config, project)


@task(
    "audit",
    inputs="The workspace's files, its project and the [audit] settings",
    outputs="A list of checks, with one recovery for each failure",
    time="Minutes: a clean build and the demo",
    example="leanevolve audit",
)
def audit(config: ConfigOption = None, project: ProjectOption = None) -> Outcome:
    """The slow gate before a release.

    Checks the lockfile, scans for keys and local paths, follows links between documents, rebuilds
    the project from clean, lists the axioms of chosen declarations, and runs the demo.
    """
    return _checked("audit", config, project)
