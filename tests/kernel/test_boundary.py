"""Only the audit makes a result proved or refuted, and all that it rests on is counted."""

import ast
import re
from pathlib import Path

import grimp

import leanevolve
from leanevolve.core.paths import bundled

SOURCE = Path(leanevolve.__file__).parent
CREDIT = {"proved", "refuted", "audited"}
TRUSTED_LEAN = (
    "Judge/*.lean",
    "Compat.lean",
    "Main.lean",
    "Elaborator/Server.lean",
    "Elaborator/Scan.lean",
)
FIELDS = {"status", "rung"}


def _values(node):
    """What an expression may evaluate to, as opposed to what it tests."""
    if isinstance(node, ast.IfExp):
        return _values(node.body) + _values(node.orelse)
    if isinstance(node, ast.BoolOp):
        return [value for part in node.values for value in _values(part)]
    return [node.value] if isinstance(node, ast.Constant) else []


def _assignments(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword):
            yield node.arg, node.value
        elif isinstance(node, ast.Dict):
            yield from (
                (getattr(k, "value", None), v) for k, v in zip(node.keys, node.values, strict=True)
            )
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            for target in getattr(node, "targets", None) or [node.target]:
                key = getattr(getattr(target, "slice", None), "value", None)
                yield (
                    key or getattr(target, "attr", None) or getattr(target, "id", None),
                    node.value,
                )


def test_only_the_audit_gives_credit():
    givers = {
        path.relative_to(SOURCE).as_posix()
        for path in SOURCE.rglob("*.py")
        for name, value in _assignments(ast.parse(path.read_text()))
        if isinstance(name, str) and name in FIELDS and CREDIT.intersection(_values(value))
    }
    assert givers == {"kernel/audit.py"}


def test_with_an_audit_that_refuses_everything_no_way_in_reports_a_proof(demo, cli, tmp_path):
    (tmp_path / "patch").mkdir()
    (tmp_path / "patch/sitecustomize.py").write_text(
        "import sys\n"
        "if 'leanevolve' in sys.orig_argv:\n"
        "    from leanevolve.kernel import audit, builds\n"
        "    def refuse(*_):\n"
        "        raise builds.BuildError('no')\n"
        "    audit.audit = refuse\n"
    )
    (tmp_path / "set").mkdir()
    text = "theorem a : 1 < 2 := sorry\n"
    (tmp_path / "set/a.lean").write_text(text)
    (tmp_path / "set/b.lean").write_text("theorem b : 2 < 1 := sorry\n")
    for command in (
        ["prove", tmp_path / "set", "--write"],
        ["bench", tmp_path / "set"],
        ["shinka"],
    ):
        reply = cli(*command, cwd=demo, env={"PYTHONPATH": str(tmp_path / "patch")})
        listed = reply.result.get("goals") or reply.result["problems"]
        assert reply.code in (4, 5) and {goal["status"] for goal in listed} == {"unresolved"}
        assert all("the audit refused it" in goal["reason"] for goal in listed)
    assert (tmp_path / "set/a.lean").read_text() == text


def test_the_architecture_page_states_the_size_of_the_trusted_part():
    graph = grimp.build_graph("leanevolve", cache_dir=None)
    kernel = graph.find_descendants("leanevolve.kernel")
    modules = kernel.union(*map(graph.find_upstream_modules, kernel))
    python = [SOURCE.parent / f"{module.replace('.', '/')}.py" for module in modules]
    lean = [file for pattern in TRUSTED_LEAN for file in bundled("lean").glob(pattern)]
    sizes = [
        sum(file.read_bytes().count(b"\n") for file in files if file.exists())
        for files in (lean, python)
    ]
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    stated = re.search(r"under ([\d,]+) lines of Lean and ([\d,]+) of Python", page).groups()
    for size, bound in zip(sizes, stated, strict=True):
        assert size < int(bound.replace(",", "")) <= size + 200
