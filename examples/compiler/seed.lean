import Compiler

open Compiler

namespace Evolved

-- EVOLVE-BLOCK-START

theorem mkAdd_eval : ∀ (env : List Nat) (a b : Expr),
    (mkAdd a b).eval env = a.eval env + b.eval env := by
  intro env a b
  unfold mkAdd
  split <;> simp [Expr.eval]

-- EVOLVE-BLOCK-END

end Evolved
