"""The rules for mathematics, on goals that Lean reads and that its own tactics can finish.

There is no Mathlib here. Of a rule that needs it, only the script that it offers is checked.
"""

import pytest

from leanevolve.kernel.workbench import Workbench
from leanevolve.project.lake import Project
from leanevolve.prover import engine
from leanevolve.prover.builtin import Prover
from leanevolve.prover.rules import table
from leanevolve.prover.rules.rule import Site
from leanevolve.workers.pool import Pool

SECONDS = 240
FAMILIES = ("algebra", "notions", "sums", "structures", "instances")
# Enough to state goals with. Nothing is known of these.
HEADER = """
def Finset := Nat deriving Inhabited
opaque Finset.range : Nat → Finset
opaque Finset.Icc : Nat → Nat → Finset
opaque Finset.sum : Finset → (Nat → Nat) → Nat
def parity : Setoid Nat := ⟨fun a b => a % 2 = b % 2, ⟨fun _ => rfl, Eq.symm, Eq.trans⟩⟩
"""
# A rule, a goal, and the start of the first script that the rule offers for it.
OFFERS = {
    "midpoint": (
        "reasoned witness",
        "(a b : Rat) (h : a < b) : ∃ c, a < c ∧ c < b",
        "refine ⟨(a + b) / 2, ?_⟩",
    ),
    "delta": (
        "reasoned witness",
        "(e : Rat) (h : 0 < e) : ∃ d, 0 < d ∧ ∀ x, x < d → 5 * x < e",
        "refine ⟨e / 5, ?_, fun x h₁ => ?_⟩",
    ),
    "solved": ("reasoned witness", "(y : Rat) : ∃ x, 7 - 3 * x = y", "refine ⟨(7 - y) / 3, ?_⟩"),
    "threshold": (
        "reasoned witness",
        "(p q : Nat → Prop) (M N : Nat) (h : ∀ n ≥ M, p n) (k : ∀ n ≥ N, q n) :"
        " ∃ K, ∀ n ≥ K, p n ∧ q n",
        "refine ⟨max M N, fun n h₁ => ?_⟩",
    ),
    "bounds": (
        "reasoned witness",
        "(f g : Int → Int) (a b : Int) (h : ∀ x, f x ≤ a) (k : ∀ x, g x ≤ b) :"
        " ∃ c, ∀ x, f x + 2 * g x ≤ c",
        "refine ⟨a + 2 * b, fun x => ?_⟩",
    ),
    "cofactor": ("cofactor", "(m k x y : Int) (h : x - y = m * k) : m ∣ y - x", "exact ⟨-k, "),
    "reflection": (
        "needed instances",
        "(f : Rat → Rat) (h : ∀ x, f x + 2 * f (7 - x) = x) : f 3 = 5 / 3",
        "have := h 3\nhave := h 4\ngrind",
    ),
    "formula": (
        "formula",
        "(f : Int → Int) (a : Int) (h : ∀ x, f x = 2 * x) (k : f a = 6) : f (a + 1) = 8",
        "simp only [h] at k ⊢",
    ),
    "choice": (
        "choice",
        "(f : Rat → Rat) (h : ∀ y, ∃ x, f x = y) (b : Rat) : ∃ x, 2 * f x + 1 = b",
        "obtain ⟨x₁, hx⟩ := h ((b - 1) / 2)",
    ),
    "injective": (
        "meaning",
        "(f : Int → Int) (h : Function.Injective f) : Function.Injective fun x => f (x + 1)",
        "simp only [Function.Injective] at h ⊢",
    ),
    "quotient": (
        "representatives",
        "(f : Quotient parity → Nat) (h : ∀ a, f (Quotient.mk parity a) < 2)"
        " (q : Quotient parity) : f q < 2",
        "induction q using Quotient.ind",
    ),
}
WITH_MATHLIB = {
    "limit": (
        "epsilon",
        "(s t : Nat → Rat) (hs : ∀ e > 0, ∃ N, ∀ n ≥ N, s n < e)"
        " (ht : ∀ e > 0, ∃ N, ∀ n ≥ N, t n < e) (e : Rat) (he : 0 < e) :"
        " ∃ N, ∀ n ≥ N, s n + t n < e",
        "obtain ⟨N₁, hN⟩ := hs (e / 2) (by positivity)\nobtain ⟨N₂, hN₁⟩ := ht (e / 2)",
    ),
    "base": (
        "induction on a bound",
        "(n : Nat) (h : 3 ≤ n) : n + 2 ≤ (Finset.Icc 1 n).sum fun i => i",
        "induction n, h using Nat.le_induction",
    ),
    "last": (
        "last term",
        "(n : Nat) (ih : (Finset.range n).sum (fun _ => 2) = 2 * n) :"
        " (Finset.range (n + 1)).sum (fun _ => 2) = 2 * (n + 1)",
        "rw [Finset.sum_range_succ _ n, ih]",
    ),
    "progression": (
        "progression",
        "(u : Nat → Rat) (h : ∀ n, u (n + 2) - u (n + 1) = u (n + 1) - u n) : u 90 = u 0",
        "obtain ⟨c, d, hu⟩ : ∃ c d, ∀ n : ℕ, u n = c + n * d",
    ),
    "cases": ("interval_cases", "(n : Nat) (h : n < 9) : n * n ≠ 50", "interval_cases n <;>"),
}
NOTHING = {
    "undetermined": (
        "needed instances",
        "(f : Rat → Rat) (h : ∀ x, f x + f (7 - x) = 1) : f 3 = 0",
    ),
    "no_witness": ("reasoned witness", "(a : Rat) : ∃ x, x < a ∧ a < x"),
    "geometric": ("progression", "(u : Nat → Rat) (h : ∀ n, u (n + 1) = 2 * u n) : u 90 = u 0"),
    "no_identity": ("ring", "(a b : Int) : (a + b) * (a + b) = a * a + b * b"),
}
PROGRAM = "(l : List Nat) (n : Nat) (h : ∀ x ∈ l, x * 2 ≤ n) : l.sum * 2 ≤ l.length * n"
GROUP = "(G : Type) [Mul G] [OfNat G 1] (a b : G) (h : ∀ x : G, x * x = 1) : a * b = b * a"


@pytest.fixture(scope="module")
def workbench():
    rows = OFFERS | WITH_MATHLIB | NOTHING | {"program": ("", PROGRAM), "group": ("", GROUP)}
    text = "".join(f"theorem {name}_goal {row[1]} := sorry\n" for name, row in rows.items())
    with Pool(Project.around_or_bare(None), 1) as pool:
        workbench = Workbench(pool, HEADER + text)
        assert not workbench.errors
        yield workbench


@pytest.fixture(autouse=True)
def no_rule_fails(monkeypatch):
    monkeypatch.setattr(engine, "report_fault", pytest.fail)


def prover_for(workbench, name):
    goal = next(found for found in workbench.declarations if found.name == f"{name}_goal").goals[0]
    return Prover(workbench, goal, SECONDS)


def site_of(workbench, name):
    """The goal as a rule would see it if the imports had every tactic."""
    prover = prover_for(workbench, name)
    site = Site(prover.engine, prover.root)
    site.has = lambda _: True
    return site


def offered(site, name):
    rule = next(rule for rules in table.FAMILIES.values() for rule in rules if rule.name == name)
    scripts = (getattr(found, "scripts", found) for found in rule.scripts(site))
    return [getattr(script, "script", script) for script in scripts]


@pytest.mark.parametrize("name", OFFERS | WITH_MATHLIB)
def test_the_first_script_is_the_one_that_a_person_would_write(workbench, name):
    rule, _, start = (OFFERS | WITH_MATHLIB)[name]
    assert offered(site_of(workbench, name), rule)[0].startswith(start)


@pytest.mark.parametrize("name", OFFERS)
def test_the_judge_accepts_the_proof(workbench, name):
    prover = prover_for(workbench, name)
    step = workbench.submit(prover.root.goal, prover.prove(work=5), SECONDS).step
    assert step and not step.premises


@pytest.mark.parametrize("name", NOTHING)
def test_a_guess_that_fails_its_test_is_not_offered(workbench, name):
    assert not offered(site_of(workbench, name), NOTHING[name][0])


def test_a_goal_about_a_program_gets_only_aesop(workbench):
    site = site_of(workbench, "program")
    rules = (rule for family in FAMILIES for rule in table.FAMILIES[family])
    assert [rule.name for rule in rules if rule.entries(site)] == ["aesop"]


def test_a_chain_in_a_group_uses_its_law_at_both_elements_and_their_product(workbench):
    (script,) = offered(site_of(workbench, "group"), "group")
    used = {line.partition("rw ")[2] for line in script.split("\n")} - {""}
    assert used - {"[h (a * b)]", "[h (b * a)]"} == {"[h a]", "[h b]"} and len(used) == 3
    assert script.startswith("calc a * b\n") and "_ = b * a :=" in script.split("\n")[-1]
