import Compiler.Source

/-! A stack machine, and two compilers for it. -/

namespace Compiler

inductive Instr where
  | push (value : Nat)
  | load (index : Nat)
  | add
  | mul
  /-- Move the top of the stack into a new innermost variable. -/
  | enter
  /-- Forget the innermost variable. -/
  | leave

structure State where
  env : List Nat
  stack : List Nat

/-- `none` when the machine is stuck. -/
def step : Instr → State → Option State
  | .push n, ⟨env, stack⟩ => some ⟨env, n :: stack⟩
  | .load i, ⟨env, stack⟩ => some ⟨env, env.getD i 0 :: stack⟩
  | .add, ⟨env, b :: a :: stack⟩ => some ⟨env, (a + b) :: stack⟩
  | .mul, ⟨env, b :: a :: stack⟩ => some ⟨env, (a * b) :: stack⟩
  | .enter, ⟨env, v :: stack⟩ => some ⟨v :: env, stack⟩
  | .leave, ⟨_ :: env, stack⟩ => some ⟨env, stack⟩
  | _, _ => none

def run : List Instr → State → Option State
  | [], s => some s
  | i :: rest, s => (step i s).bind (run rest)

def compile : Expr → List Instr
  | .num n => [.push n]
  | .var i => [.load i]
  | .add a b => compile a ++ compile b ++ [.add]
  | .mul a b => compile a ++ compile b ++ [.mul]
  | .bind v b => compile v ++ [.enter] ++ compile b ++ [.leave]

/-- Compiles in linear time, by putting each instruction in front of the code that follows. -/
def compileOnto : Expr → List Instr → List Instr
  | .num n, rest => .push n :: rest
  | .var i, rest => .load i :: rest
  | .add a b, rest => compileOnto a (compileOnto b (.add :: rest))
  | .mul a b, rest => compileOnto a (compileOnto b (.mul :: rest))
  | .bind v b, rest => compileOnto v (.enter :: compileOnto b (.leave :: rest))

def build (e : Expr) : List Instr := compileOnto e.fold []

end Compiler
