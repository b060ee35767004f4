/-! Arithmetic expressions with local bindings, their meaning, and a constant folder. -/

namespace Compiler

/-- Variables are de Bruijn indices: `var 0` is the nearest enclosing `bind`. -/
inductive Expr where
  | num (value : Nat)
  | var (index : Nat)
  | add (left right : Expr)
  | mul (left right : Expr)
  | bind (value body : Expr)

/-- An unbound variable reads as zero. -/
def Expr.eval (env : List Nat) : Expr → Nat
  | num n => n
  | var i => env.getD i 0
  | add a b => a.eval env + b.eval env
  | mul a b => a.eval env * b.eval env
  | bind v b => b.eval (v.eval env :: env)

def Expr.size : Expr → Nat
  | num _ | var _ => 1
  | add a b | mul a b | bind a b => a.size + b.size + 1

def mkAdd : Expr → Expr → Expr
  | .num m, .num n => .num (m + n)
  | .num 0, e | e, .num 0 => e
  | a, b => .add a b

def mkMul : Expr → Expr → Expr
  | .num m, .num n => .num (m * n)
  | .num 0, _ | _, .num 0 => .num 0
  | .num 1, e | e, .num 1 => e
  | a, b => .mul a b

def Expr.fold : Expr → Expr
  | add a b => mkAdd a.fold b.fold
  | mul a b => mkMul a.fold b.fold
  | bind v b => bind v.fold b.fold
  | e => e

end Compiler
