"""What a prompt shows of the project, of the built-in prover's work, and of tactics and tools."""

import re

import pytest
from support.model import in_turn
from support.projects import make_project
from support.strategies import CLAIM, DEFINITIONS, HEADING, HELPER, RIGHT, WRONG, fenced

from leanevolve.kernel.workbench import Workbench
from leanevolve.library.store import Store
from leanevolve.project.lake import Project
from leanevolve.prover.available import available_tactics
from leanevolve.search.goal_search import GoalSearch, Tools
from leanevolve.search.settings import StrategySettings
from leanevolve.strategies.common.prompt_context import PromptContext
from leanevolve.workers.pool import KernelSettings, Pool

BASE = """\
namespace Lang
mutual
def isEven : Nat → Bool | 0 => true | n + 1 => isOdd n
def isOdd : Nat → Bool | 0 => false | n + 1 => isEven n
end
end Lang
namespace Other
inductive Tree | leaf | node (left right : Tree)
def isEven (_ : Nat) := false
def Tree.twice (t : Tree) := Tree.node t t
end Other
structure Vec where
  x : Int
def scale := 3
instance : Add Vec := ⟨fun a b => ⟨a.x + b.x⟩⟩
def Vec.twice (v : Vec) := v + v
class Weight (α : Type) where
  weight : α → Nat
export Weight (weight)
instance : Weight Vec := ⟨fun v => v.x.natAbs * scale⟩
instance : Weight Other.Tree := ⟨fun _ => 99⟩
def dot (a b : Vec) : Int := a.x * b.x
infixl:70 " ⬝ " => dot
instance : Mul String := ⟨String.append⟩
def doubled (n : Nat) := toString n * toString n
"""
SUMS = """\
import Proj.Base
def Odd (v : Vec) := Lang.isOdd (weight v.twice) ∧ 0 < v ⬝ v ∧ doubled 1 = "11"
def sumFrom : List Nat → Nat → Nat
  | [], acc => acc
  | x :: xs, acc => sumFrom xs (acc + x)
theorem sumFrom_eq (xs : List Nat) (acc : Nat) : sumFrom xs acc = acc + xs.sum := by
  induction xs generalizing acc <;> simp_all [sumFrom, Nat.add_assoc]
theorem or_swap (p q : Prop) (h : p ∨ q) : q ∨ p := h.symm
"""
PRODUCTS = """\
import Proj
def prodFrom : List Nat → Nat → Nat
  | [], acc => acc
  | x :: xs, acc => prodFrom xs (acc * x)
theorem unproved (xs : List Nat) : prodFrom xs 0 = 0 := sorry
theorem resting (xs : List Nat) : 0 = prodFrom xs 0 := (unproved xs).symm
theorem prodFrom_eq (xs : List Nat) (acc : Nat) : prodFrom xs acc = acc * prodFrom xs 1 := sorry
"""


@pytest.fixture(scope="module")
def context_for(tmp_path_factory):
    files = {"Proj.lean": "import Proj.Sums\n", "Proj/Base.lean": BASE, "Proj/Sums.lean": SUMS}
    with Pool(Project(make_project(tmp_path_factory.mktemp("prompts"), files)), 1) as pool:

        def context(text, **settings):
            workbench = Workbench(pool, text)
            last = workbench.declarations[-1]
            search = GoalSearch(workbench, last.name, Tools(StrategySettings(**settings)))
            return PromptContext(search, last.goals[0])

        yield context


def test_a_hypothesis_reaches_definitions_through_instances_and_notation(context_for):
    text = "import Proj\ntheorem t (v : Vec) (h : Odd v) : False := sorry"
    shown = context_for(text).background["file"]
    reached = ["def isOdd", "isOdd n", "def Vec.twice", "Add Vec", "Weight Vec", "def scale"]
    assert all(part in shown for part in [*reached, "def dot", "infixl", "Mul String"])
    assert "namespace Lang" in shown and shown.index("def dot") < shown.index("def Odd")
    assert not re.search("Other|Tree|sumFrom|or_swap", shown)


def test_the_proof_of_the_same_fact_about_another_function_is_shown(context_for):
    shown = context_for(PRODUCTS).background["file"]
    assert "simp_all [sumFrom, Nat.add_assoc]" in shown and "sumFrom xs (acc + x)" in shown
    assert "unproved" not in shown and "or_swap" not in shown


def test_a_long_file_is_cut_to_what_the_goal_reaches(context_for):
    filler = "".join(f"def filler{n} := {n}\n" for n in range(150))
    text = f"import Proj\ndef base := 1\ndef wanted := base\n{filler}example : wanted = 2 := sorry"
    shown = context_for(text, context_characters=1000).background["file"]
    assert len(shown) <= 1000 and "filler149" in shown
    assert "def base := 1\n\ndef wanted" in shown and "filler50" not in shown


def test_the_provers_partial_proof_can_be_finished_as_it_is_shown(solve):
    def finish(request):
        partial = re.search(r"automation got\n.*\n```lean\n([^`]*)```", request.last)[1]
        left = request.last.partition("It leaves:")[2]
        assert left.count("⊢") == 1 and "974169" in left
        return fenced(partial.replace("sorry", "exact ⟨n + 987, by grind⟩"))

    hard = "∃ k, n * n + 1974 * n + 974169 = k * k"
    text = f"theorem both (n : Nat) : ({hard}) ∧ (n * n) % 2 < 2 := sorry"
    run = solve(finish, text, name="agent", prepass=True, prepass_seconds=1.5)
    assert run.proved and len(run.requests) == 1


@pytest.mark.parametrize("origin", ["walk_eq", "its_old_name"])
def test_a_schema_that_repeats_a_theorem_of_the_user_is_not_shown(solve, workspace, origin):
    library = Store(workspace / "library.sqlite")
    general = "∀ (n acc : Nat), walk n acc = acc + n * n"
    copy = library.add(general, "intro n\ninduction n <;> grind [walk]", origin=origin)
    other = library.add("0 < walk 1 0", "decide", constants=["walk"], origin="elsewhere")
    text = f"{DEFINITIONS}\n{HELPER}\n\ntheorem square (n : Nat) : {CLAIM} := sorry"
    prompt = solve(in_turn(RIGHT), text, library, name="agent", mend_seconds=5).requests[0].text
    assert copy.name not in prompt and other.name in prompt
    assert prompt.count(HELPER) == 1 and HEADING in prompt


@pytest.mark.parametrize("tools", [True, False])
def test_nothing_absent_is_advised(solve, monkeypatch, tools):
    monkeypatch.setenv("LEANEVOLVE_MODEL__TOOLS", str(tools))
    request = solve(in_turn(WRONG), name="agent", agent={"turns": 1}, mend_seconds=0).requests[0]
    assert len(request.body.get("tools", [])) == tools
    assert not re.search("search|lookup|tool|linarith|by_contra|aesop", request.text)
    assert "refused: `bv_decide`, `native_decide`" in request.text and "`grind`" in request.text


def test_tactics_are_offered_as_the_file_and_the_settings_provide_them(context_for):
    text = 'import Proj\nmacro "ring" : tactic => `(tactic| grind)\nexample : False := sorry'
    context = context_for(text)
    allowed = KernelSettings(allow_bv_decide=True, allow_native_decide=True)
    found = available_tactics(context.workbench, context.root, allowed)
    assert (found.imported, found.compiled, found.refused) == (["ring"], ["native_decide"], [])
