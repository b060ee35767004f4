import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.projects import TOOLCHAIN

from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.library import schema_corpus
from leanevolve.library.store import Store
from leanevolve.project.toolchain import find_toolchain


@pytest.fixture
def store():
    return Store()


def chain(store):
    base = store.add(
        "∀ n : Nat, n + 0 = n", "intro n\nexact step n", "theorem step (n : Nat) : n + 0 = n := rfl"
    )
    top = store.add(
        "∀ n : Nat,\n(n + 0).succ = succ n",
        f"intro n\nrw [{base.name}, step]",
        helpers="theorem step (n : Nat) : n.succ = n + 1 := rfl",
        opens=["open Nat"],
        uses=[base.name],
    )
    return base, top


def test_reading_creates_nothing(store, workspace):
    assert store.all() == store.relevant("a = b") == store.random(3, 0) == []
    assert store.prune(idle_days=0) == []
    assert not list(workspace.iterdir())


def test_adding_again_keeps_the_first_origin_and_the_use_count(store):
    first = store.add("1 = 1", "rfl", origin="run-1")
    store.mark_used([first.name])
    again = store.add(" 1 = 1\n", "  rfl\n", origin="run-2")
    assert (again.name, again.origin, again.use_count) == (first.name, "run-1", 1)
    assert store.add("1 = 1", "decide").name != first.name


def test_a_schema_comes_after_those_it_uses(store):
    base, top = chain(store)
    assert store.get(top.name) == [base, top]
    with pytest.raises(UsageError, match="no schema"):
        store.add("2 = 2", "rfl", uses=["schema_missing"])
    assert len(store.all()) == 2


def test_relevance_follows_shape_and_constants(store):
    lists = store.add("∀ xs ys : List Nat, (xs ++ ys).length = ys.length + xs.length", "grind")
    sums = store.add(
        "∀ a b : Nat, double (a + b) = double a + double b", "grind", constants=["double"]
    )
    assert store.relevant("l r : List Nat\n⊢ (l ++ r).length = 3", 1) == [lists]
    assert store.relevant(constants=["double"]) == [sums]


def test_ranking_follows_additions_and_removals_by_another_writer(store):
    old = store.add("∀ n, double n = n + n", "simp", constants=["double"])
    assert store.relevant(constants=["double"]) == [old]
    Store().prune([old.name])
    new = Store().add("∀ n, triple n = 3 * n", "simp", constants=["triple"])
    assert store.relevant(constants=["double"]) == []
    assert store.relevant(constants=["triple"]) == [new]


def test_a_growing_library_is_not_indexed_again_for_each_goal(store, monkeypatch):
    indexed, build = [], schema_corpus.build_segment

    def counting(modules, entries):
        indexed.extend(entries := list(entries))
        return build(modules, entries)

    monkeypatch.setattr(schema_corpus, "build_segment", counting)
    for n in range(64):
        added = store.add(f"∀ xs, (step{n} xs).length = xs.length", "simp")
        store.mark_used([added.name])
        [found] = store.relevant(f"ys : List Nat\n⊢ (step{n} ys).length ≤ 3", 1)
        assert found.name == added.name
    assert len(indexed) <= 64 * 4


def test_an_empty_library_does_not_import_numpy():
    code = (
        "import sys; from leanevolve.library.store import Store\n"
        "sys.exit(bool(Store().relevant('a = b', 1)) or 'numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_version_1_file_is_read_unchanged_and_accepts_additions(workspace):
    released = Path(__file__).parents[1] / "fixtures/v1/library.sqlite"
    store = Store(shutil.copyfile(released, workspace / "library.sqlite"))
    old = store.all()
    assert old and all(store.relevant(s.statement, 1)[0].statement == s.statement for s in old)
    assert store.prune(idle_days=0, dry_run=True)
    assert store.path.read_bytes() == released.read_bytes()
    new = store.add("∀ n, triple n = 3 * n", "simp", uses=[old[0].name])
    assert store.all() == [*old, new]
    assert store.relevant("triple 2 = 6", 1) == [new]


def test_a_draw_depends_only_on_its_seed(store):
    for n in range(12):
        store.add(f"{n} = {n}", "rfl")
    assert store.random(4, 7) == store.random(4, 7) != store.random(4, 8)
    assert len(store.random(99, 0)) == 12


@settings(max_examples=25)
@given(text=st.text(min_size=1, max_size=40).map(lambda text: f"P \"'; DROP {text} Q"))
def test_any_text_stays_text(text, tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("dépôt avec espace") / "a?b#.sqlite")
    schema = store.add(text, "trivial")
    assert schema.statement == text
    assert store.relevant(text) == [schema]


def test_writers_in_several_processes_lose_nothing(store):
    code = (
        "import sys; from leanevolve.library.store import Store\n"
        "for n in range(15):\n"
        "    Store().add(f'{n} = {sys.argv[1]}', 'rfl')\n"
        "    Store().mark_used([Store().add('True', 'trivial').name])"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code, str(n)]) for n in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert sorted(schema.use_count for schema in store.all()) == [0] * 45 + [45]


@pytest.mark.parametrize("change", ["PRAGMA user_version = 99", "PRAGMA application_id = 1", None])
def test_a_foreign_or_damaged_file_is_refused_and_left_alone(store, change):
    store.add("True", "trivial")
    if change:
        database = sqlite3.connect(store.path)
        database.execute(change)
        database.close()
    else:
        store.path.write_text("not a database, and long enough to have a header")
    before = store.path.read_bytes()
    with pytest.raises(ValidationError):
        store.add("1 = 1", "rfl")
    assert store.path.read_bytes() == before


def test_an_export_passes_plain_lean_and_overwrites_only_an_export(store, cli):
    chain(store)
    store.add("∀ (α : Sort u) (a : α), a = a", "intros\nrfl", levels=["u"])
    for _ in range(2):
        assert cli("library", "export", "-o", "Out.lean").result["path"] == "Out.lean"
    lean = find_toolchain(TOOLCHAIN).program("lean")
    done = subprocess.run(
        [lean, "-DautoImplicit=false", "Out.lean"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "")
    Path("Mine.lean").write_text("-- mine")
    assert cli("library", "export", "-o", "Mine.lean").code == 2
    assert Path("Mine.lean").read_text() == "-- mine"


def test_the_command_lists_shows_and_prunes(store, cli):
    base, top = chain(store)
    assert top.name in cli("library", as_json=False).stdout
    assert cli("library", "show", base.name).result["source"] == base.source()
    assert base.name in cli("library", "show", base.name[:-1]).error["message"]
    assert cli("library", "prune").code == 2
    assert cli("library", "prune", base.name).result["kept"] == [base.name]
    assert store.prune(idle_days=1) == []
    assert store.prune(idle_days=0, dry_run=True) == [top.name, base.name]
    assert cli("library", "prune", "--idle-days", 0).result["removed"] == [top.name, base.name]
    assert store.all() == store.relevant("n + 0 = n") == []
