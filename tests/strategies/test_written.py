"""Whatever a person could write is audited and written as given, and feedback on it is true."""

import textwrap

import pytest
from support.model import ScriptedModel, in_turn
from support.projects import make_project
from support.strategies import fenced

from leanevolve.kernel.builds import building
from leanevolve.search.inputs import Input
from leanevolve.search.unaudited import rechecked
from leanevolve.workflows.audit_file import audit_file

ZERO = "theorem z (n : Nat) : 0 + n = n"
ALL = "/-- Not `unsafe`. -/\n@[simp] theorem z : ∀ n : Nat, 0 + n = n"
ARMS = "\n  | 0 => rfl\n  | n + 1 => congrArg Nat.succ (z n)"
HALF = """\
def half (n : Nat) : Nat := if n < 2 then 0 else half (n - 2) + 1
theorem half_le (n : Nat) : half n ≤ n"""
HALF_PROOF = """ := by
  unfold half
  split
  · omega
  · have := half_le (n - 2)
    omega
termination_by n
decreasing_by omega"""
ROSE = """\
inductive Rose | node (kids : List Rose)
mutual
def Rose.size : Rose → Nat | .node ks => sizes ks + 1
def sizes : List Rose → Nat | [] => 0 | k :: ks => k.size + sizes ks
end
mutual
def Rose.count : Rose → Nat | .node ks => 1 + counts ks
def counts : List Rose → Nat | [] => 0 | k :: ks => counts ks + k.count
end
"""
ONE = "theorem Rose.same (t : Rose) : t.size = t.count"
ONE_PROOF = (
    " := by\n  match t with\n  | .node ks => simp [Rose.size, Rose.count, all_same ks]; omega"
)
MANY = "theorem all_same : ∀ ks, sizes ks = counts ks"
MANY_PROOF = "\n  | [] => rfl\n  | k :: ks => by simp [sizes, counts, k.same, all_same ks]; omega"
BLOCK = f"mutual\n{ONE}{ONE_PROOF}\n\n{MANY}{MANY_PROOF}\nend"
PAIR = "theorem both : True ∧ 1 = 1"
TREE = """\
inductive T | leaf | one (t : T) | two (l r : T)
def T.n : T → Nat | leaf => 1 | one t => t.n | two l r => l.n + r.n
theorem pos : ∀ t : T, 0 < t.n
  | .leaf => by decide -- mine
  | .one t => {}
  | .two l r => by
    {}"""
LAWS = "structure Laws where\n  n : Nat\n  even : n % 2 = 0\n  big : 3 < n\ndef four : Laws where\n  n := 4\n  even := {}\n  big := {}"
SIZE = "def Nat.twice (n : Nat) := n + n"
BIG = "class Big : Prop where\nclass V where v : Nat\ninstance : V := ⟨0⟩\ninstance [Big] : V := ⟨1⟩\n"

# The file, the replies, and the file as it is written.
CASES = {
    "recursion": (
        f"{ZERO} := by\n  sorry",
        ["by\n  match n with\n  | 0 => rfl\n  | n + 1 => exact congrArg Nat.succ (z n)"],
        f"{ZERO} := by\n  match n with\n  | 0 => rfl\n  | n + 1 => exact congrArg Nat.succ (z n)",
    ),
    "bare alternatives": (f"{ALL} := sorry", [textwrap.dedent(ARMS)], ALL + ARMS),
    "restated alternatives, and the user's comment": (
        f"{ALL} := by\n  -- by cases\n  sorry",
        [ALL + ARMS],
        f"{ALL}\n  -- by cases{ARMS}",
    ),
    "indented": (
        f"namespace A\n{textwrap.indent(ALL, '  ')} := by sorry\nend A",
        [ALL + ARMS],
        f"namespace A\n{textwrap.indent(ALL + ARMS, '  ')}\nend A",
    ),
    "termination_by": (f"{HALF} := by\n  sorry", [HALF + HALF_PROOF], HALF + HALF_PROOF),
    "a term": (f"{PAIR} := by\n  sorry", ["⟨trivial, rfl⟩"], f"{PAIR} := ⟨trivial, rfl⟩"),
    "where": (
        f"{PAIR} := sorry",
        ["where\n  left := trivial\n  right := rfl"],
        f"{PAIR} where\n  left := trivial\n  right := rfl",
    ),
    "prefixes": (
        "@[irreducible] def k := 4\ntheorem t : k = 4 := by\n  -- see\n  sorry",
        ["open Nat in unseal k in theorem t : k = 4 := by\n  -- see k\n  rfl"],
        "@[irreducible] def k := 4\nopen Nat in\nunseal k in\ntheorem t : k = 4 := by\n  -- see\n  -- see k\n  rfl",
    ),
    "names that another namespace has": (
        "def size := 1\nnamespace A\ntheorem aux : 1 = 1 := rfl\nend A\ntheorem t : ∃ n, n = 1 := by sorry",
        ["def B.size := 1\ntheorem aux : 1 = 1 := rfl\nby exact ⟨B.size, aux⟩"],
        "def size := 1\nnamespace A\ntheorem aux : 1 = 1 := rfl\nend A\nprivate def B.size := 1\n\n"
        "private theorem aux_2 : 1 = 1 := rfl\n\ntheorem t : ∃ n, n = 1 := by exact ⟨B.size, aux_2⟩",
    ),
    "an example": (
        "example : True ∧ 1 = 1 := by sorry",
        ["example : True ∧ 1 = 1 where\n  left := trivial\n  right := rfl"],
        "example : True ∧ 1 = 1 := by\n  exact {\n      left := trivial\n      right := rfl }",
    ),
    "an option": (
        f"{PAIR} := by sorry",
        [f"set_option maxRecDepth 900 in\n{PAIR} := by simp"],
        f"set_option maxRecDepth 900 in\n{PAIR} := by simp",
    ),
    "the user's mutual block": (
        f"{ROSE}mutual\n{ONE} := sorry\n\n{MANY} := sorry\nend",
        [BLOCK],
        ROSE + BLOCK,
    ),
    "a new mutual block": (
        f"{ROSE}{ONE} := sorry",
        [BLOCK],
        ROSE + BLOCK.replace(MANY, f"private {MANY}"),
    ),
    "a mutual helper": (
        f"{ROSE}theorem t : sizes = counts := by sorry",
        [f"{BLOCK}\n\nby\n  exact funext all_same"],
        ROSE
        + BLOCK.replace("theorem", "private theorem")
        + "\n\ntheorem t : sizes = counts := by exact funext all_same",
    ),
    "recursion at two holes": (
        TREE.format("by sorry", "sorry"),
        ["by exact pos t", "by exact Nat.add_pos_left (pos l) _"],
        TREE.format("by exact pos t", "exact Nat.add_pos_left (pos l) _"),
    ),
    "a copy of a sketch": (
        LAWS.format("by sorry", "by sorry"),
        [LAWS.format("by decide", "by omega")],
        LAWS.format("by decide", "by omega"),
    ),
    "a term hole with implicit binders": (
        "theorem t : True ∧ ∀ {n : Nat}, n = n := ⟨trivial, sorry⟩",
        ["by\n  intro n\n  exact Eq.refl n"],
        "theorem t : True ∧ ∀ {n : Nat}, n = n := ⟨trivial, (by intro n\n"
        + " " * 55
        + "exact Eq.refl n)⟩",
    ),
    "a definition and a simp lemma": (
        "theorem Nat.t (n : Nat) : ∃ m, m = n + n := by sorry",
        [
            f"{SIZE}\n@[simp] theorem Nat.twice_eq (n : Nat) : n.twice = n + n := rfl\nby\n  exact ⟨n.twice, by simp⟩"
        ],
        f"private {SIZE}\n\n@[local simp] private theorem Nat.twice_eq (n : Nat) : n.twice = n + n := rfl\n\n"
        "theorem Nat.t (n : Nat) : ∃ m, m = n + n := by exact ⟨n.twice, by simp⟩",
    ),
    "a definition whose name is taken later": (
        "theorem t : ∃ m, m = 2 := by sorry\ndef two := 3",
        ["def two := 2\nby\n  exact ⟨two, two.eq_1⟩"],
        "private def two_2 := 2\n\ntheorem t : ∃ m, m = 2 := by exact ⟨two_2, two_2.eq_1⟩\ndef two := 3",
    ),
    "an instance": (
        "def P (n : Nat) := n < 5\ntheorem t : P 3 := by sorry",
        ["instance : Decidable (P n) := Nat.decLt n 5\nby decide"],
        "def P (n : Nat) := n < 5\nprivate local instance : Decidable (P n) := Nat.decLt n 5\n\ntheorem t : P 3 := by decide",
    ),
}


def audited(run, text):
    """Through the check of a record, as `apply` and a resume go."""
    workbench, declaration = run.search.workbench, run.search.workbench.declarations[-1]
    found = rechecked(workbench, declaration, run.found)
    others = [
        (d, found.model_copy(update={"fills": (), "complete": False}))
        for d in workbench.declarations[:-1]
    ]
    with building(workbench.pool) as builder:
        return audit_file(
            builder, Input("", text.encode()), workbench, [*others, (declaration, found)]
        )


@pytest.mark.parametrize("case", CASES)
def test_it_is_written_as_given(solve, case):
    text, replies, written = CASES[case]
    run = solve(in_turn(*map(fenced, replies)), text, preset="C1", sample={"attempts": 1})
    assert run.proved, run.result.reason
    file = audited(run, text)
    assert {result.status for result in file.results} == {"proved"}, file.results
    assert file.edited.decode() == written
    assert len(run.requests) == len(replies)


def test_the_theorems_of_a_mutual_block_may_be_answered_one_by_one(cli, tmp_path):
    make_project(tmp_path, {"Proj.lean": f"{ROSE}mutual\n{ONE} := sorry\n\n{MANY} := sorry\nend"})

    def script(request):
        return fenced(MANY + MANY_PROOF if "⊢ ∀ (ks" in request.last else ONE + ONE_PROOF)

    with ScriptedModel(script) as model:
        options = [
            "--model",
            "scripted",
            "--base-url",
            model.settings["base_url"],
            "--price",
            "1,1",
        ]
        reply = cli("prove", "--write", "--preset", "C1", "--attempts", 1, "--yes", *options)
    assert reply.result["solved"] == 2 and (tmp_path / "Proj.lean").read_text() == ROSE + BLOCK
    assert cli("replay", "--run-dir", reply.result["run_dir"]).result["rechecked"] == 2


def test_a_circular_proof_is_no_proof(solve):
    replies = [fenced("by exact z n"), fenced(f"{ZERO} := z n\ntermination_by n")]
    run = solve(in_turn(*replies), f"{ZERO} := by\n  sorry", preset="C1", sample={"attempts": 2})
    assert not run.proved and "termination" in run.of("attempt")[0]["messages"][0]["text"]


def test_a_proof_in_place_never_overwrites_an_edit(solve, workbench_for):
    run = solve(in_turn(fenced(ALL + ARMS)), f"{ALL} := by sorry", preset="C1")
    edited = workbench_for(f"{ALL} := by\n  -- begun\n  sorry")
    assert run.proved and not rechecked(edited, edited.declarations[0], run.found).found


def feedback(solve, text, reply, then="by sorry"):
    run = solve(
        in_turn(fenced(reply), fenced(then)), text, name="agent", agent={"turns": 2}, mend_seconds=0
    )
    return run, run.requests[1].last


def test_a_model_hears_that_the_file_would_fail_and_may_try_again(solve):
    text = f"{BIG}theorem t : 1 < 2 := by\n  sorry\ndef later := V.v"
    run, heard = feedback(solve, text, "instance : Big := ⟨⟩\nby decide", "by omega")
    assert "changes the meaning of 'later'" in heard
    assert run.proved and not run.found.fills[0].proposals[0].helpers


def test_a_model_hears_what_was_dropped_or_changed(solve):
    text = "def f := 1\ntheorem aux : True := trivial\ntheorem t : f + f = 2 := sorry"
    reply = (
        "import Mathlib\ndef f := 2\ntheorem aux : 1 = 1 := rfl\ntheorem t : f = 2 := by exact aux"
    )
    _, heard = feedback(solve, text, reply)
    for told in (
        "`import Mathlib` was left out",
        "`f` is declared already",
        "now `aux_2`",
        "not the problem's",
    ):
        assert told in heard


def test_a_model_is_not_blamed_for_our_text(solve):
    reply = "theorem one : missing = 1 := rfl\ntheorem two : 2 = 2 := rfl"
    _, heard = feedback(solve, f"set_option autoImplicit false\n{ZERO} := sorry", reply)
    assert "missing" in heard and "taken as helpers" in heard
    assert "assumption" not in heard and "have :=" not in heard


def test_a_lookup_finds_what_the_index_does_not_list(solve):
    script = in_turn("```lookup\nLean.Loop.forIn\nLean.Loop.absent\n```", fenced("by omega"))
    heard = solve(script, f"{ZERO} := sorry", name="agent").requests[1].last
    assert "def Lean.Loop.forIn" in heard and "There is no `Lean.Loop.absent`" in heard


def test_the_user_hears_of_a_lemma_that_stands_later(solve):
    text = f"{ZERO} := sorry\n\ntheorem later (n : Nat) : 0 + n = n := by omega"
    run, heard = feedback(solve, text, "by exact later n")
    assert "`later` stands later in the file" in heard
    assert "`later` was wanted, but stands later, at line 3" in run.result.reason
