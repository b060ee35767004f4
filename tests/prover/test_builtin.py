"""The built-in prover: one problem for each kind of move, and what it promises of every proof."""

import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.projects import make_project

from leanevolve.core.paths import bundled
from leanevolve.core.values import STANDARD_AXIOMS
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.lake import Project
from leanevolve.prover import engine as search
from leanevolve.prover.builtin import prove
from leanevolve.prover.rules import table
from leanevolve.prover.rules.rule import Rule, Stage
from leanevolve.syntax.names import qualified
from leanevolve.workers.pool import Pool

# Far more than any of these needs, so that a busy machine does not fail them.
SECONDS = 240
IMPORTED = """
def Commutes : Prop := ∀ a b : Nat, a + b = b + a
opaque weight : Nat → Nat
"""
DEFINITIONS = """import Proj
inductive Tree (α : Type) where
  | leaf
  | node (left : Tree α) (item : α) (right : Tree α)
def Tree.items {α} : Tree α → List α
  | .leaf => []
  | .node l x r => l.items ++ x :: r.items
def Tree.onto {α} : Tree α → List α → List α
  | .leaf, rest => rest
  | .node l x r, rest => l.onto (x :: r.onto rest)
def Tree.mirror {α} : Tree α → Tree α
  | .leaf => .leaf
  | .node l x r => .node r.mirror x l.mirror
def place (x : Nat) : List Nat → List Nat
  | [] => [x]
  | y :: ys => if x ≤ y then x :: y :: ys else y :: place x ys
def ordered : List Nat → List Nat
  | [] => []
  | x :: xs => place x (ordered xs)
def seek (l : List Nat) (t i : Nat) : Option Nat :=
  if i < l.length then if l[i]! = t then some i else seek l t (i + 1) else none
def doubled (a : Array Nat) (i : Nat) (out : Array Nat) : Array Nat :=
  if i < a.size then doubled a (i + 1) (out.push (2 * a[i]!)) else out
def backwards (a : Array Nat) : Array Nat := go a.size #[] where
  go : Nat → Array Nat → Array Nat
    | 0, out => out
    | n + 1, out => go n (out.push a[n]!)
def odds : Nat → Nat → Nat
  | 0, sum => sum
  | n + 1, sum => odds n (sum + 2 * n + 1)
def evens (a : Array Nat) : Array Nat := a.foldl (fun r x => if x % 2 = 0 then r.push x else r) #[]
def total (l : List Nat) : Nat := Id.run do
  let mut sum := 0
  for x in l do
    sum := sum + x
  return sum
def hasZero (l : List Nat) : Bool := Id.run do
  for x in l do
    if x = 0 then return true
  return false
def Close (a b : Nat) : Prop := ∃ c, weight c = a ∧ weight (c + 1) = b
"""
# A statement, and something that its proof must contain.
PROBLEMS = {
    "unfolding": (": Commutes", "Commutes"),
    "witness": ("(n : Nat) : Close (weight n) (weight (n + 1))", ""),
    "induction": ("{α} (t : Tree α) : t.mirror.mirror = t", "induction"),
    "closed_form": ("{α} (t : Tree α) : t.onto [] = t.items", "have onto_"),
    "sorting": ("(l : List Nat) : (ordered l).Pairwise (· ≤ ·)", "have mem_place"),
    "counting_down": ("(n : Nat) : odds n 0 = n * n", "have "),
    "search_loop": (
        "(l : List Nat) (t r : Nat) (h : seek l t 0 = some r) : ∀ j < r, l[j]! ≠ t",
        "have invariant",
    ),
    "filling_loop": (
        "(a : Array Nat) : (doubled a 0 #[]).size = a.size ∧"
        " ∀ j < a.size, (doubled a 0 #[])[j]! = 2 * a[j]!",
        "have invariant",
    ),
    "fuel": (
        "(a : Array Nat) : (backwards a).size = a.size ∧"
        " (List.range a.size).all fun j => (backwards a)[j]! = a[a.size - 1 - j]!",
        "have invariant",
    ),
    "fold": ("(a : Array Nat) : ∀ x, x ∈ evens a ↔ x ∈ a ∧ x % 2 = 0", ""),
    "for_loop": ("(l : List Nat) : total l = l.sum", ""),
    "early_return": ("(l : List Nat) : hasZero l = true ↔ 0 ∈ l", ""),
    "library_lemma": ("(a b : Int) (h : 0 < b) : a % b < b", "Int.emod_lt"),
    "bits": ("(x y : UInt8) : x ^^^ (y ^^^ x) = y", ""),
}
OPEN_LEMMAS = """
@[simp, grind =] theorem weight_zero : weight 0 = 7 := sorry
theorem weight_rises (n : Nat) : weight n < weight (n + 1) := sorry
theorem t_implicit : weight 0 + 1 = 8 := sorry
theorem t_explicit (n : Nat) : weight (n + 1) ≠ 0 := sorry
theorem t_no_move (p : Prop) : p := sorry
"""


def theorem(name, proof):
    return f"theorem t_{name} {PROBLEMS[name][0]} := by\n  " + proof.replace("\n", "\n  ") + "\n"


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("builtin"), {"Proj.lean": IMPORTED})
    with Pool(Project(root), 1) as pool:
        yield pool


def bench_of(pool, text):
    workbench = Workbench(pool, DEFINITIONS + text)
    assert not [message for message in workbench.errors if message.severity == "error"]
    return workbench


def goal_of(workbench, name):
    return next(found for found in workbench.declarations if found.name == f"t_{name}").goals[0]


@pytest.fixture(scope="module")
def workbench(pool):
    return bench_of(pool, "".join(theorem(name, "sorry") for name in PROBLEMS))


@pytest.fixture(scope="module")
def proofs(workbench):
    faults = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "report_fault", faults.append)
        found = {name: prove(workbench, goal_of(workbench, name), SECONDS) for name in PROBLEMS}
    assert not faults
    return found


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_judge_accepts_a_proof_by_each_kind_of_move(workbench, proofs, name):
    assert proofs[name]
    step = workbench.submit(goal_of(workbench, name), proofs[name], SECONDS).step
    assert step and not step.premises and not step.waits_on
    assert set(step.axioms) <= set(STANDARD_AXIOMS)
    assert PROBLEMS[name][1] in proofs[name].proof
    assert not re.search(r"✝|\w\? |first|native_decide|-verbose", proofs[name].proof)


def test_plain_lean_takes_every_proof_without_a_warning(pool, proofs, tmp_path):
    file = tmp_path / "Proved.lean"
    file.write_text(DEFINITIONS + "".join(theorem(n, found.proof) for n, found in proofs.items()))
    toolchain = pool.project.toolchain
    done = subprocess.run(
        [toolchain.program("lake"), "env", "lean", file],
        cwd=pool.project.root,
        env=toolchain.environment(),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, "")


def test_threads_find_the_same_proof_of_an_easy_goal(workbench, proofs):
    with ThreadPoolExecutor(3) as threads:
        runs = [
            threads.submit(prove, workbench, goal_of(workbench, "unfolding"), SECONDS)
            for _ in range(3)
        ]
    assert {run.result() for run in runs} == {proofs["unfolding"]}


def test_a_move_that_raises_is_logged_and_costs_only_itself(workbench, monkeypatch, workspace):
    faulty = Rule("faulty", lambda site: [][0], stages=Stage)
    monkeypatch.setattr(table, "FAMILIES", {"faulty": [faulty], **table.FAMILIES})
    monkeypatch.setattr(
        search, "write_log", lambda label, text: (workspace / label).write_bytes(text)
    )
    assert prove(workbench, goal_of(workbench, "search_loop"), SECONDS)
    assert "IndexError" in (workspace / "prover").read_text()


def test_no_time_gives_no_proof(workbench):
    assert prove(workbench, goal_of(workbench, "unfolding"), 0) is None


@pytest.fixture(scope="module")
def unfinished(pool):
    return bench_of(pool, OPEN_LEMMAS)


@pytest.mark.parametrize(
    ("name", "lemma"), [("implicit", "weight_zero"), ("explicit", "weight_rises")]
)
def test_an_open_lemma_is_used_only_when_it_is_named_usable(unfinished, name, lemma):
    goal, lemma = goal_of(unfinished, name), qualified(unfinished.module, lemma)
    found = prove(unfinished, goal, SECONDS, usable=[lemma])
    assert unfinished.submit(goal, found, SECONDS).step.waits_on == (lemma,)
    assert prove(unfinished, goal, 2) is None


def test_an_open_simp_lemma_is_not_named_where_it_plays_no_part(unfinished):
    text = """def open_end (n : Nat) := n
@[simp, grind =] theorem open_end_eq (n : Nat) : open_end n = n := sorry
theorem t_apart (xs ys : List Nat) : (xs ++ ys).reverse.length = ys.length + xs.length := sorry
"""
    workbench = Workbench(unfinished.pool, text)
    assert "open_end" not in prove(workbench, goal_of(workbench, "apart"), SECONDS).proof


def test_it_gives_up_when_no_move_is_left(unfinished):
    assert prove(unfinished, goal_of(unfinished, "no_move"), 10**6) is None


def test_it_proves_the_targets_of_the_demo(tmp_path):
    root = shutil.copytree(bundled("examples") / "demo/lean", tmp_path / "demo")
    targets = ("ZeroRightTarget", "AdditionCommutesTarget")
    text = "import Demo\n" + "".join(f"example : Demo.{name} := sorry\n" for name in targets)
    with Pool(Project(root), 1) as pool:
        workbench = Workbench(pool, text)
        goals = [declaration.goals[0] for declaration in workbench.declarations]
        attempts = [
            workbench.submit(goal, prove(workbench, goal, SECONDS), SECONDS) for goal in goals
        ]
    assert [attempt.closes for attempt in attempts] == [True, True]
