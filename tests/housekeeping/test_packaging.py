import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHIPPED = {"src/leanevolve": "leanevolve", "lean": "leanevolve/data/lean"}
SHIPPED["examples"] = "leanevolve/data/examples"


def test_the_wheel_carries_every_source_and_nothing_that_a_run_leaves(workspace):
    leftovers = shutil.ignore_patterns(".*", "__pycache__")
    expected = set()
    for folder, place in SHIPPED.items():
        copy = shutil.copytree(ROOT / folder, workspace / folder, ignore=leftovers)
        shutil.rmtree(copy / "demo/runs", ignore_errors=True)
        shutil.rmtree(copy / "compiler/runs", ignore_errors=True)
        expected |= {f"{place}/{p.relative_to(copy)}" for p in copy.rglob("*") if p.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, workspace)
    for name in ("lean/.lake/a", "examples/demo/runs/1/events.jsonl", "examples/demo/.env"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], check=True)
    (wheel,) = Path("dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {n for n in archive.namelist() if ".dist-info/" not in n} == expected


def test_version_and_completion(cli):
    assert cli("--version", as_json=False).stdout == f"leanevolve {version('leanevolve')}\n"
    asked = {"_LEANEVOLVE_COMPLETE": "complete_bash", "COMP_WORDS": "leanevolve doc"}
    assert cli(as_json=False, env=asked | {"COMP_CWORD": "1"}).stdout.split() == ["doctor"]
