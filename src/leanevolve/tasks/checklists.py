"""Which checks each task runs, in order."""

from collections.abc import Callable

from leanevolve.tasks import health, release
from leanevolve.tasks.checks import Checklist
from leanevolve.tasks.sections import check_settings
from leanevolve.tasks.subject import Subject


def _setup(subject: Subject) -> Checklist:
    return {
        "lean": subject.check_lean,
        "project": lambda: subject.check_build(required=False),
        "workers": subject.check_workers,
        "storage": lambda: health.check_storage(create=True),
        "containment": health.check_containment,
    }


def _doctor(subject: Subject) -> Checklist:
    return {
        "settings": check_settings,
        "config": subject.check_config,
        "lean": subject.check_lean,
        "workers": subject.check_workers,
        "containment": health.check_containment,
        "model": health.check_model,
        "storage": health.check_storage,
        "ledger": health.check_ledger,
    }


def _check(subject: Subject) -> Checklist:
    return {
        "config": subject.check_config,
        "build": subject.check_build,
        "seed": subject.check_seed,
    }


def _audit(subject: Subject) -> Checklist:
    return {
        "lockfile": release.check_lockfile,
        "keys and paths": release.check_leaks,
        "links": release.check_links,
        "clean build": lambda: release.check_clean_build(subject),
        "axioms": lambda: release.check_axioms(subject),
        "demo": release.check_demo,
    }


CHECKLISTS: dict[str, Callable[[Subject], Checklist]] = {
    "setup": _setup,
    "doctor": _doctor,
    "check": _check,
    "audit": _audit,
}
