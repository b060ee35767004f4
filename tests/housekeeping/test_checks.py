from pathlib import Path

import pytest
from support.projects import make_project

from leanevolve.core.errors import ValidationError
from leanevolve.core.progress import silent
from leanevolve.workflows.checks import release
from leanevolve.workflows.checks.project_checks import Doctor


def checks(reply):
    return {check["name"]: check for check in reply.result["checks"]}


def test_setup_is_safe_to_repeat(cli, demo):
    first = cli("setup")
    assert first.code == 0, first.error
    built = Path("lean/.lake/build/lib/lean/Demo.olean")
    stamp = built.stat().st_mtime_ns
    assert cli("setup").code == 0
    assert built.stat().st_mtime_ns == stamp
    assert Path("runs").is_dir()


def test_doctor_gives_each_failure_its_own_recovery(cli, demo):
    Path("lean/lean-toolchain").write_text("leanprover/lean4:v4.0.1\n")
    Path("leanevolve.toml").write_text(
        '[model]\nname = "m"\nbase_url = "https://example.com/v1"\napi_key_env = "UNSET_KEY"\n'
        '[ledger]\ndatabase = "gone.sqlite"\nartifacts = "gone"\n'
    )
    reply = cli("doctor")
    failed = {name: c["recovery"] for name, c in checks(reply).items() if c["status"] == "failed"}
    assert reply.code == 3
    assert list(failed) == ["lean", "model", "ledger"]
    assert "elan toolchain install leanprover/lean4:v4.0.1" in failed["lean"]
    assert "UNSET_KEY" in failed["model"]
    assert checks(reply)["workers"]["status"] == "skipped"
    assert not Path("gone.sqlite").exists()


def test_check_scores_the_seed_and_refuses_one_without_markers(cli, demo):
    assert checks(cli("check"))["seed"]["detail"] == "scores 10 of 35"
    seed = Path("seed.lean")
    seed.write_text(seed.read_text().replace("-- EVOLVE-BLOCK-START", ""))
    reply = cli("check")
    assert reply.code == 4
    assert "EVOLVE-BLOCK-START" in reply.error["message"]


def test_check_reports_a_project_that_does_not_build(cli, workspace):
    make_project(workspace, {"Proj.lean": "def x : Nat := nowhere\n"})
    reply = cli("check")
    assert reply.code == 4
    assert "nowhere" in reply.error["message"]
    assert checks(reply)["config"]["status"] == "skipped"


def test_audit_rebuilds_the_project_and_names_what_declarations_rest_on(workspace):
    source = """axiom cheat : False
theorem clean {α : Sort u} (a : α) : a = a := rfl
theorem gap : 1 = 2 := sorry
theorem hidden : 2 = 1 := gap.symm
def cheats : Nat := cheat.elim
"""
    make_project(workspace, {"Proj.lean": source, ".lake/build/stale": ""})
    subject = Doctor(None, None, silent)
    release.check_clean_build(subject)
    assert not Path(".lake/build/stale").exists()
    settings = Path("leanevolve.toml")
    settings.write_text('[audit]\ndeclarations = ["clean"]\n')
    assert release.check_axioms(subject) == "1 checked; they use no axiom"
    settings.write_text('[audit]\ndeclarations = ["clean", "hidden", "cheats", "absent"]\n')
    with pytest.raises(ValidationError) as refusal:
        release.check_axioms(subject)
    faults = dict(line.split(": ", 1) for line in refusal.value.message.splitlines())
    assert list(faults) == ["hidden", "cheats", "absent"]
    assert "sorry" in faults["hidden"]
    assert faults["cheats"].endswith("cheat")
