import json
import random
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import given, settings
from hypothesis import strategies as st
from support.projects import make_project

from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.core.paths import user_cache
from leanevolve.library import index, ranking
from leanevolve.library.modules import index_home, known_environment
from leanevolve.library.retriever import Retriever
from leanevolve.library.segment import Corpus, Segment, write_segment
from leanevolve.library.store import Store
from leanevolve.library.text import Statements, as_statement
from leanevolve.project.lake import Project

BASIC = """
def double (n : Nat) := n + n
/-- Twice a sum, as a wombat would put it. -/
theorem double_add (a b : Nat) : double (a + b) = double a + double b := by unfold double; omega
theorem double_open (a : Nat) : double a = 2 * a := sorry
private theorem double_private : double 1 = 2 := double_open 1
theorem double_tainted : double 1 = 2 := double_private
@[deprecated double_add (since := "2020-01-01")] theorem double_old : double 0 = 0 := rfl
inductive Tree | leaf | node (left right : Tree)
namespace Sorting
def insert (x : Nat) : List Nat → List Nat
  | [] => [x]
  | y :: ys => if x ≤ y then x :: y :: ys else y :: insert x ys
theorem length_insert (x l) : (insert x l).length = l.length + 1 := by
  fun_induction insert <;> simp_all
"""
FILES = {
    "Proj.lean": "import Proj.Basic\nimport Proj.More\n",
    "Proj/Basic.lean": BASIC,
    "Proj/More.lean": "module\npublic theorem more_hidden : 1 = 2 := sorry\n"
    "public theorem more_four : 2 + 2 = 4 := rfl\n",
}


def names(hits):
    return [hit.name for hit in hits]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("é space"), FILES)


@pytest.fixture(scope="module")
def retriever(root):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        return Retriever(Project(root))


@pytest.fixture
def own_cache(retriever, workspace, monkeypatch):
    """An empty cache, but for the segments of Lean's own library."""
    Retriever(bare := Project.around_or_bare(), ["Init"])
    cover, _ = index.find_cover(known_environment(bare, ["Init"]).modules)
    (workspace / "cache/leanevolve").mkdir(parents=True)
    (workspace / "cache/leanevolve/workers").symlink_to(user_cache() / "workers")
    monkeypatch.setenv("XDG_CACHE_HOME", str(workspace / "cache"))
    for folder, _ in cover:
        shutil.copytree(folder, index_home() / "segments" / folder.name)
    return index_home()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("addition of natural numbers is commutative", "Nat.add_comm"),
        ("length of a reversed list", "List.length_reverse"),
        ("wombat", "double_add"),
        ("List.lenght_append", "List.length_append"),
        ("Nat.comm_add", "Nat.add_comm"),
        ("doubel_add", "double_add"),
        ("∀ x y : Nat, x * y = y * x", "Nat.mul_comm"),
        ("(xs ++ ys).length", "List.length_append"),
        ("a b : Nat\r\nh : a < b\r\n⊢ a <= b", "Nat.le_of_lt"),
        ("theorem mine (n m : ℕ) (h : 0 < m) : n % m < m := by\n  sorry", "Nat.mod_lt"),
        ("x : Nat\n⊢ double (x + 3) = double x + 6", "double_add"),
    ],
)
def test_every_kind_of_query_finds_its_lemma(retriever, query, expected):
    assert expected in names(retriever.search(query, 2))


def test_an_unused_lemma_about_the_goals_own_definition_is_near_the_top(retriever):
    assert "double_add" in names(retriever.search("n : Nat\n⊢ 2 * double (n + 1) = 4 * (n + 1)", 4))


def test_a_goal_about_the_users_own_insert_gets_no_lemma_about_another(retriever):
    goal = "x : Nat\nl : List Nat\n⊢ 0 < (insert x l).length"
    hits = names(retriever.search(goal, 16, ["Sorting.insert", "List.length", "List", "Nat"]))
    assert [name for name in hits if "insert" in name.lower()] == ["Sorting.length_insert"]
    assert "Sorting.length_insert" in hits[:2]


def test_few_hits_are_shown_where_few_fit(retriever):
    assert 0 < len(retriever.search("double (a + b) = double a + double b", 100)) < 50


def test_signatures_are_printed_nearly_as_lean_prints_them(retriever, root):
    corpus = retriever.corpus
    numbers = random.Random(0).sample(list(np.flatnonzero(corpus.visible & corpus.is_theorem)), 400)
    entries = [entry for entry in map(corpus.entry, numbers) if "⋯" not in entry.signature]
    checks = "".join(f"#check {entry.name}\n" for entry in entries)
    command = ["lake", "env", "lean", "--stdin", "--json"]
    said = subprocess.run(
        command, input=f"import Proj\n{checks}", cwd=root, capture_output=True, text=True
    )
    printed = [" ".join(json.loads(line)["data"].split()) for line in said.stdout.splitlines()]
    same = sum(entry.signature == text for entry, text in zip(entries, printed, strict=True))
    assert same > 0.8 * len(entries)


def test_a_search_in_the_background_uses_what_is_ready(own_cache, workspace, monkeypatch):
    monkeypatch.setattr("leanevolve.library.retriever.GRACE_SECONDS", 0)
    project = Project(make_project(workspace / "proj", FILES))
    with FileLock(own_cache / "build.lock"):
        waiting = Retriever(project, background=True)
        while not waiting.lookup("Nat.add_comm") and not waiting.failure:
            time.sleep(0.1)
        assert waiting.lookup("double_add") is None
    while not waiting.lookup("double_add") and not waiting.failure:
        time.sleep(0.1)
    assert waiting.failure is None


def test_constants_alone_find_lemmas_about_them(retriever):
    assert "double_add" in names(retriever.search("", 4, ["double", "Nat"]))


@pytest.mark.parametrize("query", ["double", "double_open", "more_hidden", "double a = 2 * a"])
def test_only_proved_public_current_theorems_are_offered(retriever, query):
    own = {hit.name for hit in retriever.search(query, 200) if hit.module.startswith("Proj")}
    assert own <= {"double_add", "more_four", "Sorting.length_insert"}


def test_lookup_tells_what_a_name_is(retriever):
    found = retriever.lookup("double_add")
    assert (found.module, found.line, found.kind) == ("Proj.Basic", 3, "theorem")
    assert found.signature == "double_add (a b : Nat) : double (a + b) = double a + double b"
    assert retriever.lookup("double").kind == "definition"
    assert retriever.lookup("more_four").kind == "theorem"
    assert {retriever.lookup(n).kind for n in ("double_tainted", "more_hidden")} == {"open"}
    for name in ("double_old", "double_private", "double.eq_1", "Tree.node.injEq", "nothing"):
        assert retriever.lookup(name) is None
    assert names(retriever.near_names("List.lenght", 1)) == ["List.length"]
    assert "double_open" not in names(retriever.near_names("double_opne"))


def test_only_imported_modules_are_searched(retriever, root):
    narrow = Retriever(Project(root), ["Proj.More"])
    assert narrow.lookup("more_four")
    assert narrow.lookup("double_add") is None
    assert "double_add" not in names(narrow.search("double (a + b)", 100))
    with pytest.raises(UsageError, match="Foreign"):
        Retriever(Project(root), ["Foreign"])
    with pytest.raises(ValidationError, match="Absent"):
        Retriever(Project(root), ["Proj.Absent"])


@settings(max_examples=150)
@given(st.text("ab_.:,()⊢∀→=+ \n0Nat", max_size=30) | st.text(max_size=30), st.integers(1, 20))
def test_any_query_gives_distinct_hits_in_order(retriever, query, k):
    hits = retriever.search(query, k)
    assert len(set(names(hits))) == len(hits) <= k
    scores = [hit.score for hit in hits]
    assert scores == sorted(scores, reverse=True)
    assert all(0 <= score <= 1 for score in scores)


@given(st.permutations(["a", "b", "xs", "total", "k₁"]))
def test_the_names_of_variables_do_not_matter(variables):
    x, y = variables[:2]
    state = as_statement(f"{x} {y} : Nat\nh : {x} < {y}\n⊢ {x}.succ ≤ {y}")
    lemmas = ["∀ (m n : Nat), m < n → m.succ ≤ n", "∀ (m : Nat), m.succ ≤ m"]
    asked, same, other = Statements([state, *lemmas]).forms.values
    assert asked == same != other


def test_a_hidden_entry_changes_no_measure(retriever, workspace):
    """What the benchmark relies on: hiding later entries is as good as never having had them."""
    corpus = retriever.corpus
    entries = [corpus.entry(number) for number in np.flatnonzero(corpus.is_theorem)[900:940]]
    results = []
    for hidden in (entries[20:], entries[:20]):
        folder = workspace / str(len(results))
        folder.mkdir()
        tagged = [e._replace(module="Seen") for e in entries[:20]]
        tagged += [e._replace(module="Hidden") for e in hidden[:12]]
        write_segment(folder, ["Seen", "Hidden"], tagged)
        part = Corpus([(Segment(folder), np.array([True, False]))])
        results.append(ranking.candidates(part, entries[20].statement, entries[20].constants))
    assert 0 < len(results[0][0]) <= 20
    np.testing.assert_allclose(results[0][1], results[1][1], rtol=1e-6)


def test_an_edit_is_indexed_alone_and_a_broken_file_does_not_stop_search(own_cache, workspace, cli):
    root = make_project(workspace / "proj", FILES)
    Retriever(Project(root))
    before = set(own_cache.glob("segments/*"))
    (root / "Proj/More.lean").write_text("theorem more_five : 2 + 3 = 5 := rfl\n")
    edited = Retriever(Project(root))
    assert edited.lookup("more_five")
    assert edited.lookup("more_four") is None
    (added,) = set(own_cache.glob("segments/*")) - before
    assert len((added / "keys.txt").read_text().split()) == 2  # the module and its importer
    (root / "Proj/More.lean").write_text("theorem more_five : 2 + 3 = 6 := rfl\n")
    result = cli("search", "wombat", "--project", root).result
    assert [hit["name"] for hit in result["hits"]] == ["double_add"]
    assert "More.lean" in result["build_error"]


def test_an_edit_in_a_path_dependency_is_noticed(workspace):
    make_project(workspace / "dep", {"Dep.lean": "theorem dep_one : 1 = 1 := rfl\n"}, "Dep")
    require = '[[require]]\nname = "dep"\npath = "../dep"\n'
    root = make_project(workspace / "app", {"Proj.lean": "import Dep\n"}, lakefile_extra=require)
    assert Retriever(Project(root)).lookup("dep_one").kind == "theorem"
    (workspace / "dep/Dep.lean").write_text("theorem dep_one : 1 = 1 := sorry\n")
    assert Retriever(Project(root)).lookup("dep_one").kind == "open"


def test_after_a_kill_two_searches_share_one_build(own_cache, workspace):
    root = make_project(workspace / "proj", FILES)
    before = len(list(own_cache.glob("segments/*")))

    def start():
        command = [sys.executable, "-m", "leanevolve", "search", "wombat", "--project", root]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    with start() as victim:
        assert any("Indexing" in line for line in victim.stderr)
        victim.kill()
    outputs = [search.communicate() for search in [start(), start()]]
    assert all("double_add" in out for out, _ in outputs)
    assert sum("Indexing" in err for _, err in outputs) == 1
    assert len(list(own_cache.glob("segments/*"))) == before + 1


def test_the_command_works_outside_a_project_and_includes_the_library(cli):
    schema = Store().add("∀ n : Nat, triple n = n + n + n", "intro n\nrfl")
    hits = cli("search", "triple n = n + n + n", "-k", 3, "--import", "Init").result["hits"]
    assert {"name", "signature", "score"} <= hits[0].keys()
    assert hits[0]["name"] == schema.name
    for query, found in (("triple", True), ("(xs ++ ys).length = xs.length + ys.length", False)):
        hits = cli("search", query, "-k", 3, "--import", "Init").result["hits"]
        assert (schema.name in [hit["name"] for hit in hits]) == found
    assert len(cli("search", "append", "-k", 3, "--import", "Init").result["hits"]) == 3
    assert cli("search", " ").code == cli("search", "a", "-k", 0).code == 2
