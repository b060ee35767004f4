"""Proofs are shortened and laid out before they are shown."""

import random

import pytest
from support.prover import judged_proof

from leanevolve.prover.cleanup import hints, layout, merging
from leanevolve.syntax.edits import apply_edits, filling


@pytest.mark.parametrize(
    ("found", "shown"),
    [
        ("rw [a]\nrw [← b]\nassumption", "rwa [a, ← b]"),
        ("· intro a\n  intro b\n  exact rfl", "· intro a b\n  rfl"),
        ("· rw [a]\nrw [b]", "· rw [a]\nrw [b]"),
        ("refine ⟨1, ?_⟩\nrefine ⟨(n), ?_⟩\nomega", "exact ⟨1, n, by omega⟩"),
        ("obtain ⟨a, h⟩ := h\nobtain ⟨b, h⟩ := h", "obtain ⟨a, b, h⟩ := h"),
        ("refine f ?_ ?_\n· rfl\n· rfl", "refine f ?_ ?_ <;> rfl"),
        ("refine f ?_ ?_ ?_\n· rfl\n· rfl\nexact h", None),
        ("refine ⟨r, ?_⟩\nsimp [a, b]", "exact ⟨r, by simp [a, b]⟩"),
        ("rw [a, ]\nrw [b]\nexact { out := ⟨_, (f a)⟩ }", "rw [a, b]\nexact { out := ⟨_, f a⟩ }"),
        ("exact { out := rfl }", "exact ⟨rfl⟩"),
        ("| a => intro b\n       skip\n       omega", "| a =>\n  intro b\n  omega"),
        ("exact fun x h ↦ f ((g h))", "exact fun _ h => f (g h)"),
        ("have : (f (g a) b) = (h c) → p (q r) := by", "have : f (g a) b = h c → p (q r) := by"),
        ("intro m\nexact Iff.symm (f h m)", "intro m\nexact (f h m).symm"),
        ("intro m n\nexact f h m n", "exact f h"),
        ("intro m\nexact f m m", None),
        ("refine ⟨?_, ?_⟩\n· exact inferInstance", "constructor\n· infer_instance"),
        ("exact fun ⦃a b⦄ h ↦ f h", "exact fun _ _ h => f h"),
        ("exact f (Exists.intro a h.1) { mp := g, mpr := k }", "exact f ⟨a, h.1⟩ ⟨g, k⟩"),
        ("cases h with\n| nil =>\n  rfl\n| cons =>\n  symm\n  rfl", None),
    ],
)
def test_steps_are_joined_and_idle_names_and_brackets_go(found, shown):
    shown = shown or found.replace("nil =>\n ", "nil =>")
    assert layout.idiomatic(found, "def f := fun x => x") == shown


@pytest.mark.parametrize("seed", range(20))
def test_wrapping_keeps_the_words_and_meets_the_limit(seed):
    draw = random.Random(seed)
    names = ["x" * draw.randint(1, 30) for _ in range(draw.randint(1, 40))]
    proof, margin = f"· simp only [{', '.join(names)}] at h", draw.randint(0, 20)
    lines = layout.wrapped(proof, margin).split("\n")
    assert " ".join(lines).split() == proof.split()
    assert all(len(line) + margin <= 100 and line == line.rstrip() for line in lines)
    assert all(line.startswith("    ") for line in lines[1:])


def test_hints_are_split_at_their_own_commas():
    script = "intro h\nlinarith [sq_nonneg (f ⟨a, b⟩), h [1, 2]] <;> simp +arith only []"
    first, second = hints.hint_lists(script)
    assert (first.hints, second.hints) == (["sq_nonneg (f ⟨a, b⟩)", "h [1, 2]"], [])
    assert first.written(first.hints) == second.written([]) == script
    assert first.written([]) == "intro h\nlinarith <;> simp +arith only []"


@pytest.mark.parametrize("hole", ["by sorry", "sorry"])
def test_a_proof_that_would_pass_the_limit_goes_below_its_statement(hole):
    statement = f"theorem {'t' * 75} : True :="
    text, proof = f"{statement} {hole}\n", "simp [and_comm]"
    position = "tactic" if "by" in hole else "term"
    edit = filling(text, text.index("sorry"), len(text) - 1, position, proof)
    assert apply_edits(text, [edit]) == f"{statement} by\n  {proof}\n"


def test_automatic_steps_are_offered_as_one_call():
    assert "grind [f, g]" in merging.merged("simp only [f] at h ⊢\ngrind [g]", False)
    twice = "simp_all only [a]\nsimp_all only [b]\nexact c"
    assert list(merging.merged(twice, False)) == ["simp_all only [a, b]\nexact c"]
    for proof in ("intro h\ngrind", "simp only [f]"):
        assert not list(merging.merged(proof, True))


def test_a_split_is_kept_before_the_one_call_only_on_request():
    proof = "intro h\nsimp only [a]\ncases h\n· omega\n· grind [=_ b]"
    assert "intro h\ncases h <;> simp_all [a, ← b]" in merging.merged(proof, True)
    assert not list(merging.merged(proof, False))


def test_simp_all_is_narrowed_to_the_places_that_it_changes():
    proof, before = "simp_all only [a]\nomega", "n : Nat\nh : f\n  n\nk : q\n⊢ p"
    narrow = merging.narrowed(proof, before, "n : Nat\nk : q\nh : f\n  0\n⊢ r")
    assert narrow == "simp only [a] at h ⊢\nomega"
    assert merging.narrowed(proof, before, before.replace("p", "r")) == "simp only [a]\nomega"
    assert not merging.narrowed(proof, "h✝ : f\n⊢ p", "h✝ : g\n⊢ p")


def test_a_proof_of_several_automatic_steps_is_shown_short(pool):
    text = """
def total : List Nat → Nat
  | [] => 0
  | x :: xs => x + total xs
theorem t (l : List Nat) : total (l.map (2 * ·)) = 2 * total l"""
    proof = judged_proof(pool, text, 5)
    assert proof and proof.count("\n") == 0, proof


@pytest.mark.parametrize(
    ("found", "offered"),
    [
        ("exact Prime.odd (Foo.prime hp) h", "exact Prime.odd (hp.prime) h"),
        ("exact Prime.odd hp.prime h", "exact hp.prime.odd h"),
        ("intro a h k\nobtain ⟨b, rfl⟩ := h\nrfl", "rintro a ⟨b, rfl⟩ k\nrfl"),
        ("intro a\nrw [b]\ngrind", "intro a\ngrind"),
        ("exact f <| by simpa [a] using g h", "exact f <| by simp [a]"),
        ("intro a h\nsubst h\nrfl", "rintro a rfl\nrfl"),
        ("rename_i h\nexact dual h", "exact dual ‹_›"),
    ],
)
def test_dot_notation_and_patterns_are_offered(found, offered):
    assert list(layout.refinements(found)) == [offered]
