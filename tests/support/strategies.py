"""A theorem that needs a helper and a witness that no search guesses, and replies about it."""

DEFINITIONS = """\
def walk : Nat → Nat → Nat
  | 0, acc => acc
  | n + 1, acc => walk n (acc + 2 * n + 1)
"""
CLAIM = "∃ k, walk n 0 + 1974 * n + 974169 = k * k"
HEADING = f"theorem square (n : Nat) : {CLAIM}"
FILE = f"{DEFINITIONS}\n{HEADING} := by\n  sorry\n"

GENERAL = "∀ n acc : Nat, walk n acc = acc + n * n"
INDUCTION = "induction n generalizing acc with\n| zero => rfl\n| succ n ih => rw [walk, ih]; grind"
HELPER_HEADING = "theorem walk_eq (n acc : Nat) : walk n acc = acc + n * n"
HELPER = f"{HELPER_HEADING} := by\n  " + INDUCTION.replace("\n", "\n  ")
FINISH = "exact ⟨n + 987, by rw [walk_eq]; grind⟩"


def fenced(code, tag="lean"):
    return f"```{tag}\n{code}\n```"


RIGHT = fenced(f"{HELPER}\n\n{HEADING} := by\n  {FINISH}")
WRONG = fenced("by\n  exact Nat.add_com n n")
