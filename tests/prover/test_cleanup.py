"""Proofs are shortened and laid out before they are shown."""

import random

import pytest

from leanevolve.prover.cleanup import hints, layout
from leanevolve.syntax.edits import apply_edits, filling


@pytest.mark.parametrize(
    ("found", "shown"),
    [
        ("rw [a]\nrw [← b]\nassumption", "rwa [a, ← b]"),
        ("· intro a\n  intro b\n  exact rfl", "· intro a b\n  rfl"),
        ("· rw [a]\nrw [b]", "· rw [a]\nrw [b]"),
        ("refine ⟨1, ?_⟩\nrefine ⟨(n), ?_⟩\nomega", "exact ⟨1, n, by omega⟩"),
        ("exact fun x h ↦ f ((g h))", "exact fun _ h => f (g h)"),
        ("have : (f (g a) b) = (h c) → p (q r) := by", "have : f (g a) b = h c → p (q r) := by"),
        ("intro m\nexact Iff.symm (f h m)", "intro m\nexact (f h m).symm"),
        ("intro m n\nexact f h m n", "exact f h"),
        ("intro m\nexact f m m", None),
        ("refine ⟨?_, ?_⟩\n· exact inferInstance", "constructor\n· infer_instance"),
        ("exact fun ⦃a b⦄ h ↦ f h", "exact fun _ _ h => f h"),
        ("exact f (Exists.intro a h.1) { mp := g, mpr := k }", "exact f ⟨a, h.1⟩ ⟨g, k⟩"),
        ("cases h with\n| nil =>\n  rfl\n| cons =>\n  skip\n  rfl", None),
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


def test_a_rewriting_step_is_offered_to_the_next():
    assert "grind [f, g]" in hints.merged("simp only [f] at h ⊢\ngrind [g]")
    twice = "simp_all only [a]\nsimp_all only [b]\nomega"
    assert list(hints.merged(twice)) == ["simp_all only [a, b]\nomega"]
    assert not list(hints.merged("intro h\ngrind")) + list(hints.merged("simp only [f]"))
