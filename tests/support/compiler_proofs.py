"""What a scripted model answers for each open goal of `examples/compiler`."""

PROOFS = {
    "mkMul_eval": """
theorem mkMul_eval (env : List Nat) (a b : Expr) :
    (mkMul a b).eval env = a.eval env * b.eval env := by
  unfold mkMul
  split <;> simp [Expr.eval]
""",
    "fold_correct": """
theorem fold_correct (env : List Nat) (e : Expr) : e.fold.eval env = e.eval env := by
  induction e generalizing env <;> simp [Expr.fold, Expr.eval, mkAdd_eval, mkMul_eval, *]
""",
    "run_append": """
theorem run_append (p q : List Instr) (s : State) :
    run (p ++ q) s = (run p s).bind (run q) := by
  induction p generalizing s with
  | nil => rfl
  | cons i p ih => cases h : step i s <;> simp [run, h, ih]
""",
    "compile_correct": """
theorem run_compile (e : Expr) (env stack : List Nat) :
    run (compile e) ⟨env, stack⟩ = some ⟨env, e.eval env :: stack⟩ := by
  induction e generalizing env stack <;> simp [compile, run_append, run, step, Expr.eval, *]

theorem compile_correct : CompileCorrectTarget := fun env e => run_compile e env []
""",
    "compilers_agree": """
theorem compileOnto_eq (e : Expr) (rest : List Instr) :
    compileOnto e rest = compile e ++ rest := by
  induction e generalizing rest <;> simp [compileOnto, compile, *]

theorem compilers_agree (e : Expr) : compileOnto e [] = compile e := by
  simp [compileOnto_eq]
""",
    "build_correct": """
theorem build_correct : BuildCorrectTarget := by
  intro env e
  rw [build, compilers_agree, compile_correct, fold_correct]
""",
    "build_short": """
theorem size_mkAdd (a b : Expr) : (mkAdd a b).size ≤ a.size + b.size + 1 := by
  unfold mkAdd
  split <;> simp [Expr.size] <;> omega

theorem size_mkMul (a b : Expr) : (mkMul a b).size ≤ a.size + b.size + 1 := by
  unfold mkMul
  split <;> simp [Expr.size] <;> omega

theorem size_fold (e : Expr) : e.fold.size ≤ e.size := by
  induction e with
  | add a b => have := size_mkAdd a.fold b.fold; simp only [Expr.fold, Expr.size]; omega
  | mul a b => have := size_mkMul a.fold b.fold; simp only [Expr.fold, Expr.size]; omega
  | _ => simp only [Expr.fold, Expr.size]; omega

theorem length_compile (e : Expr) : (compile e).length < 2 * e.size := by
  induction e <;> simp [compile, Expr.size] <;> omega

theorem build_short : BuildShortTarget := by
  intro e
  have := size_fold e
  have := length_compile e.fold
  rw [build, compilers_agree]
  omega
""",
}
