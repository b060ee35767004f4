/-! False statements in core Lean, for `benchmarks/refutation.py`. Model-written. -/

namespace Data
structure Account where
  owner : String
  balance : Nat
def Account.deposit (a : Account) (n : Nat) : Account := { a with balance := a.balance + n }
def Account.withdraw (a : Account) (n : Nat) : Account := { a with balance := a.balance - n }

inductive Tree (α : Type) where
  | leaf
  | node (l : Tree α) (x : α) (r : Tree α)
def Tree.insert (t : Tree Nat) (y : Nat) : Tree Nat :=
  match t with
  | .leaf => .node .leaf y .leaf
  | .node l x r => if y < x then .node (l.insert y) x r else .node l x (r.insert y)
def Tree.mirror : Tree α → Tree α
  | .leaf => .leaf
  | .node l x r => .node r.mirror x l.mirror

structure Zipper (α : Type) where
  before : List α
  after : List α
def Zipper.right : Zipper α → Zipper α
  | ⟨b, x :: a⟩ => ⟨x :: b, a⟩
  | z => z
def Zipper.left : Zipper α → Zipper α
  | ⟨x :: b, a⟩ => ⟨b, x :: a⟩
  | z => z

inductive Rose where
  | node (label : Nat) (children : List Rose)
def Rose.top : Rose → List Rose
  | .node _ children => children

def update (s : Nat → Nat) (k v : Nat) : Nat → Nat := fun j => if j = k then v else s j
def parse (n : Nat) : Except String Account := if n = 0 then .error "empty" else .ok ⟨"", n⟩

theorem withdraw_deposit (a : Account) (n : Nat) : (a.withdraw n).deposit n = a := by sorry
theorem insert_comm (t : Tree Nat) (a b : Nat) : (t.insert a).insert b = (t.insert b).insert a := by sorry
theorem mirror_fixed {α : Type} (t : Tree α) (h : t.mirror = t) : t = .leaf := by sorry
theorem left_right {α : Type} (z : Zipper α) : z.right.left = z := by sorry
theorem top_inj (r s : Rose) (h : r.top = s.top) : r = s := by sorry
theorem update_comm (s : Nat → Nat) (j k v w : Nat) :
    update (update s j v) k w = update (update s k w) j v := by sorry
theorem parse_ok (n : Nat) : parse n = .ok ⟨"", n⟩ := by sorry
theorem deposit_mem (l : List Account) (a : Account) (h : a ∈ l) : a.deposit 1 ∉ l := by sorry
end Data

namespace Predicates
inductive Even : Nat → Prop where
  | zero : Even 0
  | step {n} : Even n → Even (n + 2)

inductive Sub : List α → List α → Prop where
  | nil : Sub [] []
  | skip : Sub a b → Sub a (x :: b)
  | keep : Sub a b → Sub (x :: a) (x :: b)

inductive Sorted : List Nat → Prop where
  | nil : Sorted []
  | one : Sorted [x]
  | cons : x ≤ y → Sorted (y :: l) → Sorted (x :: y :: l)

inductive Palindrome : List α → Prop where
  | nil : Palindrome []
  | one (x) : Palindrome [x]
  | wrap (x) : Palindrome l → Palindrome (x :: l ++ [x])

inductive Star (r : α → α → Prop) : α → α → Prop where
  | refl : Star r a a
  | step : r a b → Star r b c → Star r a c

inductive Edge : Nat → Nat → Prop where
  | double (n) : Edge n (2 * n)
  | next (n) : Edge n (n + 3)

theorem even_half (n : Nat) (h : Even n) : n % 4 = 0 := by sorry
theorem even_of_add (m n : Nat) (h : Even (m + n)) : Even m := by sorry
theorem even_triple (n : Nat) : Even (3 * n) := by sorry
theorem sub_shorter {α : Type} (a b : List α) (h : Sub a b) : a.length < b.length := by sorry
theorem sub_symm (a b : List Nat) (h : Sub a b) : Sub b a := by sorry
theorem sorted_append (a b : List Nat) (ha : Sorted a) (hb : Sorted b) : Sorted (a ++ b) := by sorry
theorem palindrome_even (l : List Nat) (h : Palindrome l) (k : 1 < l.length) : l.length % 2 = 0 := by sorry
theorem star_symm {α : Type} (r : α → α → Prop) (a b : α) (h : Star r a b) : Star r b a := by sorry
theorem star_edge (a b : Nat) (h : Star Edge a b) : b ≤ 2 * a + 3 := by sorry
theorem perm_head (a b : List Nat) (x y : Nat) (h : (x :: a).Perm (y :: b)) : a.Perm b := by sorry
end Predicates

namespace Semantics
abbrev State := String → Nat
def State.set (s : State) (x : String) (v : Nat) : State := fun y => if y = x then v else s y

inductive Exp where
  | num (n : Nat)
  | var (x : String)
  | add (a b : Exp)
def Exp.eval (s : State) : Exp → Nat
  | .num n => n
  | .var x => s x
  | .add a b => a.eval s + b.eval s

inductive Com where
  | skip
  | assign (x : String) (a : Exp)
  | seq (c d : Com)
  | loop (b : Exp) (c : Com)

inductive Big : Com → State → State → Prop where
  | skip : Big .skip s s
  | assign : Big (.assign x a) s (s.set x (a.eval s))
  | seq : Big c s t → Big d t u → Big (.seq c d) s u
  | again : b.eval s ≠ 0 → Big c s t → Big (.loop b c) t u → Big (.loop b c) s u
  | done : b.eval s = 0 → Big (.loop b c) s s

inductive Ty where | nat | bool
inductive Tm where
  | num (n : Nat)
  | lit (b : Bool)
  | add (a b : Tm)
  | ite (c a b : Tm)
inductive Value : Tm → Prop where
  | num : Value (.num n)
  | lit : Value (.lit b)
inductive HasTy : Tm → Ty → Prop where
  | num : HasTy (.num n) .nat
  | lit : HasTy (.lit b) .bool
  | add : HasTy a .nat → HasTy b .nat → HasTy (.add a b) .nat
  | ite : HasTy c .bool → HasTy a τ → HasTy b τ → HasTy (.ite c a b) τ
inductive Step : Tm → Tm → Prop where
  | left : Step a a' → Step (.add a b) (.add a' b)
  | right : Step b b' → Step (.add a b) (.add a b')
  | add : Step (.add (.num m) (.num n)) (.num (m + n))
  | yes : Step (.ite (.lit true) a b) a
  | no : Step (.ite (.lit false) a b) b

theorem big_grows (h : Big c s t) (x : String) : s x ≤ t x := by sorry
theorem big_seq_swap (h : Big (.seq c d) s t) : Big (.seq d c) s t := by sorry
theorem big_loop_test (h : Big (.loop b c) s t) : b.eval s = 0 := by sorry
theorem step_deterministic (h : Step e a) (k : Step e b) : a = b := by sorry
theorem expansion (h : Step e e') (k : HasTy e' τ) : HasTy e τ := by sorry
theorem progress_untyped (e : Tm) : Value e ∨ ∃ e', Step e e' := by sorry
theorem step_value (h : Step e e') : Value e' := by sorry
end Semantics

namespace Defined
theorem affine_additive (f : Nat → Nat) (h : ∀ x, f x = 2 * x + 1) (a b : Nat) :
    f (a + b) = f a + f b := by sorry
theorem composed (f g : Int → Int) (hf : ∀ x, f x = 3 * x - 2) (hg : ∀ x, g x = x * x + 1) :
    f (g 2) = 17 := by sorry
theorem binary_comm (op : Int → Int → Int) (h : ∀ a b, op a b = a * b + 2 * a + b) (x y : Int) :
    op x y = op y x := by sorry
theorem hanoi (a : Nat → Nat) (h0 : a 0 = 0) (h : ∀ n, a (n + 1) = 2 * a n + 1) (n : Nat) :
    a n = 2 ^ n := by sorry
theorem fibonacci (F : Nat → Nat) (h0 : F 0 = 0) (h1 : F 1 = 1)
    (h : ∀ n, F (n + 2) = F (n + 1) + F n) (n : Nat) : F n ≤ n := by sorry
theorem triangular (s : Nat → Nat) (h1 : s 1 = 1) (h : ∀ n, 1 ≤ n → s (n + 1) = s n + n + 1) :
    s 6 = 20 := by sorry
theorem piecewise (f : Nat → Nat) (he : ∀ n, n % 2 = 0 → f n = n / 2)
    (ho : ∀ n, n % 2 = 1 → f n = 3 * n + 1) (n : Nat) : f (f n) ≤ 2 * n := by sorry
end Defined

namespace Rare
def fee (amount : Nat) : Nat := if amount * 3 + 17 = 370388 then 0 else 1 + amount / 100
def InWindow (t : Int) : Prop := 7 * t > 60000 ∧ 9 * t < 77200

theorem two_equations (x y : Nat) (h : x + y = 1000) (k : 3 * x = y + 136) : x > 300 := by sorry
theorem coins (a b c : Nat) (h : a + b + c = 100) (k : 5 * a + 10 * b + 25 * c = 1235) : c < 30 := by sorry
theorem residues (n : Nat) (h : n % 97 = 13) (k : n % 101 = 57) : n > 10000 := by sorry
theorem fee_positive (amount : Nat) : 0 < fee amount := by sorry
theorem window_even (t : Int) (h : InWindow t) : t % 2 = 0 := by sorry
theorem overflow (a b : Nat) (ha : a < 40000) (hb : b < 25600) (h : a % 8 = 3) :
    (a + b) % 65536 ≥ a := by sorry
theorem clamp (x y : Int) (h : 5 * x - 3 * y = 4001) (k : max x y < 700) : min x y < -200 := by sorry
end Rare
