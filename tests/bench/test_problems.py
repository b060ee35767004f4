import json
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.problems import sums, write_set

from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.library.store import Store
from leanevolve.workflows.bench.libraries import library_for_one
from leanevolve.workflows.bench.load_problem import whole_text
from leanevolve.workflows.bench.problems import Problem, Selection, Shards, read_problems

STATEMENT = "theorem t (n : Nat) :\n  n = n"


def chosen(path, **selection):
    shards = Shards(path, Selection(**selection))
    return [json.loads(line)["id"] for shard in shards.values() for line in shard.splitlines()]


@pytest.mark.parametrize(
    ("row", "header"),
    [
        # miniF2F and ProofNet, as provers publish them
        ({"name": "t", "informal_prefix": "Words", "header": "import A\n", "goal": ""}, "A"),
        ({"id": "t", "informal_stmt": "Words", "header": "import A"}, "A"),
        ({"id": "t", "nl_statement": "Words", "src_header": "import A\r\n"}, "A"),
        # Lean Workbook has neither names nor headers
        ({"natural_language_statement": "Words", "proof": [], "answer": None}, "Default"),
    ],
)
@pytest.mark.parametrize("ending", [" :=", " := by\n", " := by sorry", " :=  by sorry"])
def test_published_layouts_give_one_open_theorem(row, header, ending):
    path = write_set(Path("set.jsonl"), [{**row, "formal_statement": STATEMENT + ending}])
    [problem] = read_problems(path)
    text = whole_text(problem, "import Default\n", with_answers=False)
    assert (problem.name, problem.informal) == ("t", "Words")
    assert text.split() == f"import {header} {STATEMENT} := by sorry".split()
    assert f"\n{STATEMENT} :=" in text


def test_windows_files_and_arrays_read_as_clean_ones():
    rows = [{**row, "header": "import A\n\n"} for row in sums(3)]
    clean = list(read_problems(write_set(Path("clean.jsonl"), rows)))
    lines = [json.dumps(row).replace("\\n", "\\r\\n") for row in rows]
    Path("saved é.jsonl").write_bytes(("\ufeff" + "\r\n\r\n".join(lines)).encode())
    Path("array.json").write_bytes(("\ufeff" + json.dumps(rows, indent=2)).encode())
    assert list(read_problems(Path("saved é.jsonl"))) == clean
    assert list(read_problems(Path("array.json"))) == clean


def test_a_folder_holds_one_problem_a_file():
    text = (
        "abbrev p_solution : Nat := sorry\n-- 4\n/-- Add. -/\ntheorem p : 4 = p_solution :=\nsorry"
    )
    files = {
        "Test/p.lean": "\ufeff" + text.replace("\n", "\r\n"),
        "Valid/p.lean": text,
        "Shared.lean": "theorem done : True := trivial -- no sorry",
        "lakefile.lean": "-- sorry",
        ".lake/q.lean": text,
    }
    for name, content in files.items():
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Path("set", name).write_bytes(content.encode())
    first, second = read_problems(Path("set"))
    assert first == Problem("p", text, "", "Add.", "test", "p")
    assert chosen(Path("set"), split="valid") == [second.id] == ["p#2"]
    assert "p_solution : Nat := 4\n" in whole_text(first, "", with_answers=True)
    assert "p_solution : Nat := sorry\n" in whole_text(first, "", with_answers=False)


@pytest.mark.parametrize(
    "line",
    [
        b'{"name": "cut',
        b"[1]",
        b'{"name": "x"}',
        b'{"formal_statement": 7}',
        b'{"formal_statement": "\\ud800"}',
        b'{"formal_statement": "caf\xe9"}',
        b"[" * 100_000,
    ],
    ids=range(7),
)
def test_a_bad_line_is_named_by_its_number(line):
    path = write_set(Path("set.jsonl"), sums(2))
    path.write_bytes(path.read_bytes() + b"\n" + line + b"\n")
    with pytest.raises(ValidationError, match=r"line 4 of set\.jsonl"):
        Shards(path, Selection(limit=1))


@settings(max_examples=50, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["a", "a#2", "a#3", "a#2#2", "b"]), min_size=1))
def test_ids_are_unique_whatever_the_names(names):
    rows = [{"name": name, "formal_statement": STATEMENT} for name in names]
    problems = list(read_problems(write_set(Path("set.jsonl"), rows)))
    assert [problem.name for problem in problems] == names
    assert len({problem.id for problem in problems}) == len(names)


def test_split_limit_and_seed_choose_problems():
    rows = [{**row, "split": ("valid", "test")[i % 2]} for i, row in enumerate(sums(40))]
    path = write_set(Path("set.jsonl"), rows)
    assert chosen(path, split="test", limit=2) == ["sum_1", "sum_3"]
    drawn = chosen(path, limit=5, seed=1)
    assert drawn == chosen(path, limit=5, seed=1) != chosen(path, limit=5, seed=2)
    assert drawn == [row["name"] for row in rows if row["name"] in drawn]
    with pytest.raises(UsageError, match='did you mean "test"'):
        chosen(path, split="tests")


def test_a_large_set_is_never_held_whole():
    path = write_set(Path("set.jsonl"), ({**row, "header": "-- " * 2000} for row in sums(5000)))
    tracemalloc.start()
    try:
        count = sum(shard.count(b"\n") for shard in Shards(path, Selection()).values())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 5000
    assert peak < path.stat().st_size / 2


def test_the_library_is_kept_reset_or_drawn_at_random():
    path = Path("library.sqlite")
    for mode, expected in (("keep", 1), ("reset", 1), ("random", 2)):
        with library_for_one(path, mode, 0) as library:
            library.add(f"{mode} = {mode}", "rfl")
            assert len(library.all()) == (1 if mode == "keep" else 2)
        assert len(Store(path).all()) == expected
    assert not Store(path).relevant("List.reverse", 2)
    with library_for_one(path, "random", 0) as library:
        assert len(library.relevant("List.reverse", 2)) == 2
