"""Which checks each task runs, in order."""

from collections.abc import Callable

from leanevolve.workflows.checks import machine_checks, release
from leanevolve.workflows.checks.checklist import Checklist
from leanevolve.workflows.checks.project_checks import Doctor
from leanevolve.workflows.checks.sections import check_settings


def _setup(doctor: Doctor) -> Checklist:
    return {
        "lean": doctor.check_lean,
        "project": lambda: doctor.check_build(required=False),
        "workers": doctor.check_workers,
        "storage": lambda: machine_checks.check_storage(create=True),
        "containment": machine_checks.check_containment,
    }


def _doctor(doctor: Doctor) -> Checklist:
    return {
        "settings": check_settings,
        "config": doctor.check_config,
        "lean": doctor.check_lean,
        "workers": doctor.check_workers,
        "mathlib": doctor.check_mathlib,
        "containment": machine_checks.check_containment,
        "model": machine_checks.check_model,
        "storage": machine_checks.check_storage,
        "ledger": machine_checks.check_ledger,
    }


def _check(doctor: Doctor) -> Checklist:
    return {
        "config": doctor.check_config,
        "build": doctor.check_build,
        "seed": doctor.check_seed,
    }


def _audit(doctor: Doctor) -> Checklist:
    return {
        "lockfile": release.check_lockfile,
        "keys and paths": release.check_leaks,
        "links": release.check_links,
        "clean build": lambda: release.check_clean_build(doctor),
        "axioms": lambda: release.check_axioms(doctor),
        "demo": release.check_demo,
    }


CHECKLISTS: dict[str, Callable[[Doctor], Checklist]] = {
    "setup": _setup,
    "doctor": _doctor,
    "check": _check,
    "audit": _audit,
}
