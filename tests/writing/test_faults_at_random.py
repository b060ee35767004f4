"""`prove --write` on small random projects, with a fault or an edit at a random moment."""

import contextlib
import json
import random
import shutil
import signal
import subprocess
import sys

import pytest
from support.projects import builds, make_project

FAULTS = (
    "none",
    "edit a definition",
    "edit a proof's file",
    "SIGINT",
    "SIGKILL",
    "read-only",
    "link",
)


def random_files(chance):
    """Each module has a definition, and theorems about it that may use those of its imports."""
    files = {}
    for i in range(chance.randint(2, 4)):
        imports = [j for j in range(i) if chance.random() < 0.6]
        lines = [*(f"import Proj.M{j}" for j in imports), f"def f{i} (n : Nat) := n + {i}"]
        lines.append(f"theorem t{i} (n : Nat) : f{i} n = {i} + n := by\n  unfold f{i}\n  sorry")
        for j in imports:
            lines.append(f"theorem u{i}{j} : f{j} 1 = {j} + 1 ∧ {i} < 9 := ⟨t{j} 1, sorry⟩")
            if chance.random() < 0.15:
                pinned = f"/-- info: 't{j}' depends on axioms: [sorryAx] -/"
                lines.append(f"{pinned}\n#guard_msgs in\n#print axioms t{j}")
        files[f"Proj/M{i}.lean"] = "\n".join(lines) + "\n"
    everything = "".join(f"import Proj.M{i}\n" for i in range(len(files)))
    broken = (
        {"Proj/Wip.lean": 'import Proj.M0\ndef wip : Nat := ""\n'} if chance.random() < 0.5 else {}
    )
    return files | broken | {"Proj.lean": everything}


def built(root, files):
    """The modules that build. `Proj.Wip` never does."""
    modules = {name.removesuffix(".lean").replace("/", ".") for name in files} - {"Proj.Wip"}
    if builds(root, *modules):
        return modules
    return {module for module in modules if builds(root, "--no-build", module)}


@pytest.mark.parametrize("seed", range(len(FAULTS)))
def test_what_built_still_builds_and_what_is_proved_passes_lean(seed, tmp_path, cli):
    chance, fault = random.Random(seed), FAULTS[seed % len(FAULTS)]
    files = random_files(chance)
    root = make_project(tmp_path / "project", files)
    victim = root / chance.choice([name for name in files if name.startswith("Proj/M")])
    before = built(root, files)
    if fault == "link":
        victim.symlink_to(victim.rename(root / "elsewhere.txt"))
    # An edit is made in a copy too, which tells what the edit breaks by itself.
    control = shutil.copytree(root, tmp_path / "control")
    old, new = (
        (":= n +", ":= 1 + n +") if fault == "edit a definition" else ("def f", "-- mine\ndef f")
    )
    command = [sys.executable, "-m", "leanevolve", "prove", "--write", "--timeout", "3"]
    with subprocess.Popen(
        command, cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as run:
        # A moment is counted in lines of progress, so it does not depend on the machine's speed.
        stage = chance.choice(["Read", "Searched", "Auditing", "Auditing", "Building"])
        next((line for line in run.stderr if line.startswith(stage)), None)
        with contextlib.suppress(subprocess.TimeoutExpired):
            run.wait(chance.random() * 0.3)
        is_running = run.poll() is None
        if fault.startswith("SIG"):
            run.send_signal(getattr(signal, fault))
        elif fault == "read-only":
            victim.chmod(0o444)
        elif fault.startswith("edit") and is_running:
            victim.write_text(victim.read_text().replace(old, new))
            name = victim.relative_to(root).as_posix()
            (control / name).write_text(files[name].replace(old, new))
            before &= built(control, files)
        assert "Traceback" not in run.stderr.read()
    assert before <= built(root, files)
    assert not (fault.startswith("edit") and is_running) or new in victim.read_text()
    assert fault != "link" or victim.is_symlink()

    receipts = [json.loads(path.read_text()) for path in root.glob(".cache/leanevolve/receipts/*")]
    result = receipts[0]["result"] if receipts else {}
    written = [
        g
        for g in result.get("goals", ())
        if g["status"] == "proved" and g["file"] in result["written"]
    ]
    assert written or fault not in ("none", "link") or result["warnings"]
    imports = sorted({f"import {goal['module']}" for goal in written})
    check = "\n".join([*imports, *(f"#print axioms {goal['name']}" for goal in written)])
    lean = ["lake", "env", "lean", "--stdin"]
    done = subprocess.run(lean, cwd=root, input=check, capture_output=True, text=True)
    assert done.returncode == 0 and "sorryAx" not in done.stdout, done.stdout
