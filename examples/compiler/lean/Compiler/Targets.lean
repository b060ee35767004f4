import Compiler.Machine

/-! What the campaign is asked to prove. -/

namespace Compiler

def MkAddTarget : Prop :=
  ∀ (env : List Nat) (a b : Expr), (mkAdd a b).eval env = a.eval env + b.eval env

def MkMulTarget : Prop :=
  ∀ (env : List Nat) (a b : Expr), (mkMul a b).eval env = a.eval env * b.eval env

def FoldCorrectTarget : Prop := ∀ (env : List Nat) (e : Expr), e.fold.eval env = e.eval env

def RunAppendTarget : Prop :=
  ∀ (p q : List Instr) (s : State), run (p ++ q) s = (run p s).bind (run q)

/-- Only for an empty stack, so an induction needs a more general lemma. -/
def CompileCorrectTarget : Prop :=
  ∀ (env : List Nat) (e : Expr), run (compile e) ⟨env, []⟩ = some ⟨env, [e.eval env]⟩

def CompilersAgreeTarget : Prop := ∀ e : Expr, compileOnto e [] = compile e

def BuildCorrectTarget : Prop :=
  ∀ (env : List Nat) (e : Expr), run (build e) ⟨env, []⟩ = some ⟨env, [e.eval env]⟩

def BuildShortTarget : Prop := ∀ e : Expr, (build e).length < 2 * e.size

end Compiler
