"""Projects in which a careless writer or reader goes wrong."""

import json
import subprocess

import pytest
from support.projects import builds, make_project

TWICE = """def twice : Nat → Nat
  | 0 => 0
  | n + 1 => twice n + 2
theorem a (n : Nat) : twice n = 2 * n := by
  sorry
"""
USES_A = "import Proj.A\ntheorem b (n : Nat) : twice n = 2 * n ∧ 1 < 2 := ⟨a n, sorry⟩\n"
PINS_A = "import Proj.A\n/-- info: 'a' depends on axioms: [sorryAx] -/\n#guard_msgs in\n#print axioms a\n"
EASY = "theorem a (n m : Nat) : n + m = m + n := by\n  sorry\n"
BROKEN = 'def wip : Nat := "not yet"\n'


def statuses(reply):
    return {goal["name"]: (goal["status"], goal["stop"]) for goal in reply.result["goals"]}


def replying(root, code):
    (root / "reply.md").write_text(f"```lean\n{code}\n```\n")
    command = "cat >/dev/null; cat reply.md"
    return "--strategy", "sample", "--attempts", 1, "--yes", "--model-command", command


def test_files_that_are_read_or_broken_elsewhere_cost_no_proof(cli, tmp_path):
    files = {
        "Proj.lean": "import Proj.B\nimport Proj.Wip\n",
        "Proj/A.lean": f'def banner := include_str "banner.txt"\n{TWICE}',
        "Proj/banner.txt": "hello",
        "Proj/B.lean": f"import Proj.Late\n{USES_A}",
        "Proj/Late.lean": "def late := 1\n",
        "Proj/Wip.lean": BROKEN,
        "Proj/Week3-Ex.lean": "theorem c (n : Nat) : n ≤ 2 * n := sorry\n",
    }
    make_project(tmp_path, files)
    reply = cli("prove", "--write")
    assert reply.code == 0 and statuses(reply) == dict.fromkeys("abc", ("proved", ""))
    assert "Wip.lean: line 1" in reply.result["errors"][0]
    assert builds(tmp_path, "Proj.B") and "sorry" not in (tmp_path / "Proj/B.lean").read_text()
    assert cli("replay", "--run-dir", reply.result["run_dir"]).result["rechecked"] == 3


def test_a_library_with_c_sources(cli, tmp_path):
    lakefile = """import Lake
open System Lake DSL
package proj
target double.o pkg : FilePath := do
  buildO (pkg.buildDir / "double.o") (← inputTextFile (pkg.dir / "c" / "double.c")) #[] #["-fPIC"] "cc"
extern_lib libdouble pkg := do
  buildStaticLib (pkg.staticLibDir / nameToStaticLib "double") #[← double.o.fetch]
@[default_target] lean_lib Proj where
  precompileModules := true
"""
    files = {
        "lakefile.lean": lakefile,
        "c/double.c": "unsigned c_double(unsigned x) { return 2 * x; }\n",
        "Proj.lean": "import Proj.A\n#guard double 3 == 6\n"
        "theorem b : double 1 = 1 + 1 ∧ 1 < 2 := ⟨a 1, sorry⟩\n",
        "Proj/A.lean": '@[extern "c_double"] def double (x : UInt32) : UInt32 := x + x\n'
        "theorem a (x : UInt32) : double x = x + x := sorry\n",
    }
    (make_project(tmp_path, files) / "lakefile.toml").unlink()
    reply = cli("prove", "--write")
    assert (reply.code, reply.result["solved"]) == (0, 2) and builds(tmp_path)
    assert cli("replay", "--run-dir", reply.result["run_dir"]).code == 0


def test_proofs_that_break_an_importer_cost_only_their_file(cli, tmp_path):
    files = {
        "Proj.lean": PINS_A,
        "Proj/A.lean": EASY,
        "Proj/Scratch.lean": f"import Proj.A\n{BROKEN}",
        "Proj/Other.lean": "theorem other : 1 < 2 := sorry\n",
    }
    make_project(tmp_path, files)
    reply = cli("prove", "--write")
    assert (reply.code, reply.result["written"]) == (4, ["Proj/Other.lean"])
    assert "Proj.lean" in reply.error["message"]
    assert (tmp_path / "Proj/A.lean").read_text() == EASY and builds(tmp_path)
    assert cli("replay", "--run-dir", reply.result["run_dir"]).code == 0


def test_an_import_that_is_edited_during_the_search_is_read_again(cli, tmp_path):
    main = "import Proj.Defs\ntheorem t (n : Nat) : double n = 2 * n := by\n  sorry\n"
    make_project(tmp_path, {"Proj.lean": main, "Proj/Defs.lean": "def double (n : Nat) := n + n\n"})
    options = list(replying(tmp_path, "by\n  unfold double\n  omega"))
    options[-1] += "; echo 'def double (n : Nat) := n + n + 1' > Proj/Defs.lean"
    reply = cli("prove", "--write", *options)
    assert reply.code == 5 and statuses(reply) == {"t": ("unresolved", "changed")}
    assert (tmp_path / "Proj.lean").read_text() == main
    assert cli("replay", "--run-dir", reply.result["run_dir"]).code == 0


def test_a_lemma_is_known_by_its_module(cli, tmp_path):
    files = {
        "Proj.lean": "import Proj.A\nimport Proj.C\n",
        "Proj/A.lean": "private theorem aux : 1 < 2 := sorry\n",
        "Proj/B.lean": "opaque P : Nat → Prop\ntheorem aux (n : Nat) : P n := False.elim sorry\n",
        "Proj/C.lean": "import Proj.B\ntheorem c : P 3 ∧ 1 < 2 := ⟨aux 3, sorry⟩\n",
    }
    make_project(tmp_path, files)
    reply = cli("prove", "--write")
    assert statuses(reply)["c"] == ("unresolved", "waits")
    assert reply.result["written"] == ["Proj/A.lean"]
    assert "⟨aux 3, by " in reply.result["goals"][-1]["draft"]


def test_nothing_that_the_audit_refuses_is_written(cli, tmp_path):
    text = "theorem t : 2 + 2 = 4 ∧ 1 < 2 := ⟨by native_decide, sorry⟩\n"
    make_project(tmp_path, {"Proj.lean": text})
    reply = cli("prove", "--write")
    assert reply.code == 5 and statuses(reply) == {"t": ("unresolved", "audit")}
    assert (tmp_path / "Proj.lean").read_text() == text


def test_an_example_is_held_to_its_statement(cli, tmp_path):
    text = """class Big : Prop where
class V where v : Nat
instance : V := ⟨0⟩
instance [Big] : V := ⟨1⟩
example : V.v < 2 := by
  sorry
"""
    make_project(tmp_path, {"Proj.lean": text})
    helper = "@[instance] theorem big : Big := ⟨⟩\nby decide"
    reply = cli("prove", "--write", *replying(tmp_path, helper))
    assert statuses(reply) == {"example@5": ("unresolved", "audit")}
    assert (tmp_path / "Proj.lean").read_text() == text


def test_a_helper_may_not_change_what_an_importer_says(cli, tmp_path):
    files = {
        "Proj.lean": "import Proj.A\nopen N\ndef value := V.v\n",
        "Proj/A.lean": "namespace N\nclass V where v : Nat\ninstance : V := ⟨0⟩\ntheorem t : 1 < 2 := sorry\n",
    }
    make_project(tmp_path, files)
    reply = cli("prove", "--write", *replying(tmp_path, "scoped instance : V := ⟨1⟩\nby decide"))
    assert (reply.code, reply.result["written"]) == (4, [])
    assert "changes the meaning of 'value'" in reply.error["message"]


def test_each_tactic_that_trusts_the_compiler_has_its_own_setting(cli, tmp_path):
    text = """import Std.Tactic.BVDecide
theorem bits (x y : BitVec 8) : x + y = (x ^^^ y) + ((x &&& y) <<< 1) := sorry
theorem sum : (List.range 100).sum = 4950 := sorry
"""
    make_project(tmp_path, {"Proj.lean": text})
    options = replying(tmp_path, "by first | native_decide | bv_decide")
    for tactic, other, order in (("bv", "native", 1), ("native", "bv", -1)):
        (tmp_path / "leanevolve.toml").write_text(f"[kernel]\nallow_{tactic}_decide = true\n")
        reply = cli("prove", *options)
        used, refused = reply.result["goals"][::order]
        assert used["status"] == "proved" and f"uses `{tactic}_decide`" in used["reason"]
        assert refused["status"] == "unresolved"
        assert f"`allow_{other}_decide = true`" in refused["reason"]
    assert cli("replay", "--run-dir", reply.result["run_dir"]).result["rechecked"] == 1


def test_a_helper_is_renamed_only_where_lean_resolves_it(cli, tmp_path):
    text = """opaque size : List Nat → Nat := List.length
def rev : List Nat → List Nat
  | [] => []
  | x :: xs => rev xs ++ [x]
theorem length : True := trivial
theorem t (l : List Nat) : (rev l).length + 0 = l.length := by
  sorry
theorem later : True := by have rev_length := trivial; exact rev_length
"""
    make_project(tmp_path, {"Proj.lean": text})
    code = (
        "theorem rev.length (l : List Nat) : (rev l).length = l.length := by\n"
        "  induction l <;> simp_all [rev]\n"
        "theorem rev_length (l : List Nat) : (rev l).length = l.length := rev.length l\n"
        "by\n  exact rev_length l"
    )
    assert cli("prove", "--write", *replying(tmp_path, code)).result["solved"] == 1
    written = (tmp_path / "Proj.lean").read_text()
    assert "exact rev_length_2 l" in written and "l.length_2" not in written and builds(tmp_path)


HOLES = """macro "todo" : tactic => `(tactic| sorry)
example : 1 < 2 := sorry example : 2 < 3 := sorry
theorem by_macro : 3 < 4 := by todo
theorem stopped (n : Nat) : n + 0 = n ∧ 0 + n = n := by
  constructor
  stop rfl
opaque p : Prop theorem broken : p := rfl
theorem shared (a : Nat) : a ≤ a + 2 := by
  apply Nat.le_trans
  · sorry
  · exact Nat.le_succ (a + 1)
def ack : Nat → Nat → Nat
  | 0, n => n + 1
  | m + 1, 0 => ack m 1
  | m + 1, n + 1 => ack m (ack (m + 1) n)
termination_by m n => (m, n)
decreasing_by all_goals sorry
theorem on_broken : p ∧ 1 < 2 := ⟨broken, sorry⟩
axiom f : Nat → Nat
theorem on_axiom (n : Nat) : f n = f n := sorry
"""


def test_holes_are_what_lean_says_and_an_error_blocks_only_its_users(cli, tmp_path):
    make_project(tmp_path, {"Proj.lean": HOLES})
    reply = cli("prove", "--write", "--timeout", 5)
    proved = ["example@2", "example@2:25", "by_macro", "stopped", "shared", "ack"]
    assert statuses(reply) == dict.fromkeys(proved, ("proved", "")) | {
        "on_broken": ("unresolved", "waits"),
        "on_axiom": ("unresolved", "axioms"),
    }
    assert reply.code == 0 and "line 7" in reply.result["errors"][0]
    assert "allowed_axioms" in reply.result["goals"][-1]["reason"]
    after = cli("goals")
    assert [goal["name"] for goal in after.result["goals"]] == ["on_broken", "on_axiom"]
    assert after.code == 4 and len(after.result["errors"]) == len(reply.result["errors"])
    assert cli("replay", "--run-dir", reply.result["run_dir"]).result["rechecked"] == 6


@pytest.mark.parametrize("command", ["goals", "prove"])
def test_no_word_filter_hides_a_file(cli, tmp_path, command):
    files = {
        "Proj.lean": "import Proj.A\n",
        "Proj/Todo.lean": 'macro "todo" : tactic => `(tactic| sorry)\n',
        "Proj/A.lean": "import Proj.Todo\nset_option warn.sorry false\ntheorem a : 1 = 2 := by todo\n",
    }
    make_project(tmp_path, files)
    assert [goal["name"] for goal in cli(command).result["goals"]] == ["a"]
    (tmp_path / "Proj/A.lean").write_text("theorem a : 1 = 2 := rfl\n")
    reply = cli(command)
    assert reply.code == 4 and "Proj/A.lean: line 1" in reply.result["errors"][0]


def git(root, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    command = ["git", *identity, *arguments]
    return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout


def test_a_run_leaves_a_clean_tree_and_a_small_snapshot_and_resumes_after_its_write(cli, tmp_path):
    files = {
        "Proj.lean": "import Proj.A\nimport Proj.Unrelated\n",
        "Proj/Defs.lean": "def one := 1\n",
        "Proj/A.lean": "import Proj.Defs\ntheorem a : one = 1 := sorry\n",
        "Proj/Unrelated.lean": "def secret := 2\n",
        ".gitignore": ".lake\n",
    }
    assert builds(make_project(tmp_path, files))
    git(tmp_path, "init"), git(tmp_path, "add", "."), git(tmp_path, "commit", "-m", "Start")
    runs = [tmp_path / cli("prove", *extra).result["run_dir"] for extra in ([], ["--write"])]
    assert git(tmp_path, "status", "--porcelain") == " M Proj/A.lean\n"
    first, second = (run / "snapshot/project/Proj" for run in runs)
    assert sorted(path.name for path in first.iterdir()) == ["A.lean", "Defs.lean"]
    assert (first / "Defs.lean").samefile(second / "Defs.lean")
    resumed = cli("prove", "--resume", runs[1], "--write")
    assert (resumed.code, resumed.result["solved"]) == (0, 1)
    assert cli("replay", "--run-dir", runs[1]).code == 0


def test_a_campaign_s_goals_reach_the_library_and_apply(cli, tmp_path):
    text = f"namespace Proj\n{TWICE}end Proj\n"
    make_project(tmp_path, {"Proj.lean": text})
    assert cli("init").code == 0
    run = cli("shinka", "--proposal-steps", 2).result["run_dir"]
    events = map(json.loads, (tmp_path / run / "events.jsonl").read_text().splitlines())
    assert [e["data"]["subject"] for e in events if e["kind"] == "step"] == ["Proj.a"]
    assert "twice" in json.dumps(cli("library", "list").result)
    assert cli("apply", "--run-dir", run).result["files"] == ["Proj.lean"]
    assert builds(tmp_path) and cli("goals").result["goals"] == []
