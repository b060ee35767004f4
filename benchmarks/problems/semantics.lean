/-! More facts about inductive predicates, in other styles than `inductive.lean`, with class laws and
monadic code. All are true. The statements are model-written. -/

namespace Machines

inductive Multi {σ : Type} (R : σ → σ → Prop) : σ → σ → Prop
  | refl : ∀ x, Multi R x x
  | step : ∀ x y z, R x y → Multi R y z → Multi R x z

inductive Term | c (n : Nat) | p (a b : Term)

def Term.value : Term → Nat
  | c n => n
  | p a b => a.value + b.value

inductive Eval : Term → Nat → Prop
  | const : ∀ n, Eval (.c n) n
  | plus : ∀ a b m n, Eval a m → Eval b n → Eval (.p a b) (m + n)

inductive Next : Term → Term → Prop
  | both : ∀ m n, Next (.p (.c m) (.c n)) (.c (m + n))
  | left : ∀ a a' b, Next a a' → Next (.p a b) (.p a' b)
  | right : ∀ m b b', Next b b' → Next (.p (.c m) b) (.p (.c m) b')

infix:40 " ⟶ " => Next
infix:40 " ⟶* " => Multi Next

def Deterministic (R : α → α → Prop) := ∀ x y z, R x y → R x z → y = z

theorem eval_iff_value : ∀ t n, Eval t n ↔ t.value = n := by sorry
theorem next_deterministic : Deterministic Next := by sorry
theorem strong_progress : ∀ t, (∃ n, t = Term.c n) ∨ ∃ u, t ⟶ u := by sorry
theorem sample_run : .p (.p (.c 1) (.c 2)) (.p (.c 3) (.c 4)) ⟶* .c 10 := by sorry
theorem multi_left : ∀ a a' b, a ⟶* a' → .p a b ⟶* .p a' b := by sorry
theorem eval_multi : ∀ t n, Eval t n → t ⟶* .c n := by sorry
theorem multi_value : ∀ t u, t ⟶* u → t.value = u.value := by sorry

inductive Instr | push (n : Nat) | add

inductive Exec : List Instr → List Nat → List Nat → Prop
  | done : Exec [] s s
  | push : Exec is (n :: s) t → Exec (.push n :: is) s t
  | add : Exec is ((m + n) :: s) t → Exec (.add :: is) (n :: m :: s) t

def Term.code : Term → List Instr
  | c n => [.push n]
  | p a b => a.code ++ b.code ++ [.add]

theorem exec_append (h₁ : Exec p s t) (h₂ : Exec q t u) : Exec (p ++ q) s u := by sorry
theorem exec_code (t : Term) (s) : Exec t.code s (t.value :: s) := by sorry
theorem exec_split (h : Exec (p ++ q) s u) : ∃ t, Exec p s t ∧ Exec q t u := by sorry

end Machines

namespace Relations

inductive Fact : Nat → Nat → Prop
  | zero : Fact 0 1
  | succ : Fact n m → Fact (n + 1) ((n + 1) * m)

inductive Even : Nat → Prop
  | zero : Even 0
  | add_two : ∀ k, Even k → Even (k + 2)

inductive Mem (x : α) : List α → Prop
  | head : Mem x (x :: l)
  | tail : Mem x l → Mem x (y :: l)

inductive Distinct : List α → Prop
  | nil : Distinct []
  | cons : x ∉ l → Distinct l → Distinct (x :: l)

inductive Merge : List α → List α → List α → Prop
  | nil : Merge [] [] []
  | left : Merge a b c → Merge (x :: a) b (x :: c)
  | right : Merge a b c → Merge a (x :: b) (x :: c)

inductive Reverses : List α → List α → Prop
  | nil : Reverses [] []
  | cons : Reverses a b → Reverses (x :: a) (b ++ [x])

inductive Path (edge : α → α → Prop) : α → List α → α → Prop
  | stay : Path edge a [] a
  | go : edge a b → Path edge b l c → Path edge a (b :: l) c

inductive Conv (r : α → α → Prop) : α → α → Prop
  | base : r a b → Conv r a b
  | refl : Conv r a a
  | symm : Conv r a b → Conv r b a
  | trans : Conv r a b → Conv r b c → Conv r a c

theorem fact_positive (h : Fact n m) : 0 < m := by sorry
theorem fact_total (n) : ∃ m, Fact n m := by sorry
theorem odd_not_even (n) : ¬ Even (2 * n + 1) := by sorry
theorem even_mul (h : Even m) (n) : Even (m * n) := by sorry
theorem even_of_mod : ∀ n, n % 2 = 0 → Even n := by sorry
theorem even_not_succ : Even n → ¬ Even (n + 1) := by sorry
theorem mem_append {a b : List α} : Mem x (a ++ b) ↔ Mem x a ∨ Mem x b := by sorry
theorem mem_split {l : List α} (h : Mem x l) : ∃ a b, l = a ++ x :: b := by sorry
theorem distinct_filter {l : List α} (p) (h : Distinct l) : Distinct (l.filter p) := by sorry
theorem distinct_left {a b : List α} (h : Distinct (a ++ b)) : Distinct a := by sorry
theorem merge_append (a b : List α) : Merge a b (a ++ b) := by sorry
theorem merge_nil {a c : List α} (h : Merge a [] c) : a = c := by sorry
theorem reverses_symm {a b : List α} (h : Reverses a b) : Reverses b a := by sorry
theorem path_split (h : Path e a (l ++ m) c) : ∃ b, Path e a l b ∧ Path e b m c := by sorry
theorem conv_equivalence (r : α → α → Prop) : Equivalence (Conv r) := by sorry
theorem conv_least {r s : α → α → Prop} (hs : Equivalence s) (h : ∀ a b, r a b → s a b) :
    Conv r a b → s a b := by sorry
theorem transGen_lt {r : Nat → Nat → Prop} (h : ∀ a b, r a b → a < b) :
    Relation.TransGen r a b → a < b := by sorry

end Relations

namespace Laws

class Mon (α : Type) where
  one : α
  mul : α → α → α

class LawfulMon (α : Type) [Mon α] : Prop where
  one_mul (a : α) : Mon.mul Mon.one a = a
  mul_assoc (a b c : α) : Mon.mul (Mon.mul a b) c = Mon.mul a (Mon.mul b c)

instance : Mon (List α) := ⟨[], (· ++ ·)⟩
instance [Mon α] [Mon β] : Mon (α × β) :=
  ⟨(Mon.one, Mon.one), fun a b => (Mon.mul a.1 b.1, Mon.mul a.2 b.2)⟩

theorem lawful_list : LawfulMon (List α) := by sorry
theorem lawful_pair [Mon α] [Mon β] [LawfulMon α] [LawfulMon β] : LawfulMon (α × β) := by sorry

inductive Result (α : Type) | fail (why : String) | ok (a : α)

def Result.bind : Result α → (α → Result β) → Result β
  | fail why, _ => fail why
  | ok a, f => f a

instance : Monad Result where
  pure := .ok
  bind := .bind

theorem lawful_result : LawfulMonad Result := by sorry

def tick : StateM Nat Nat := do
  let n ← get
  set (n + 1)
  return n

def count : List α → StateM Nat Unit
  | [] => pure ()
  | _ :: l => do modify (· + 1); count l

def divide (a b : Nat) : Except String Nat := do
  if b = 0 then throw "zero"
  return a / b

def firstTwo (l : List Nat) : Option Nat := do
  return (← l[0]?) + (← l[1]?)

theorem tick_twice (n) : (do let _ ← tick; tick).run n = (n + 1, n + 2) := by sorry
theorem count_run (l : List α) (n) : ((count l).run n).2 = n + l.length := by sorry
theorem divide_ok (h : divide a b = .ok c) : b ≠ 0 ∧ c = a / b := by sorry
theorem firstTwo_length (h : firstTwo l = some n) : 2 ≤ l.length := by sorry

end Laws
