/-! Textbook facts about inductive predicates, for `benchmarks/rules.py`. All are true. The
statements are model-written, after exercises that courses on semantics have in common. -/

namespace Parity

inductive Ev : Nat → Prop where
  | zero : Ev 0
  | step {n} : Ev n → Ev (n + 2)

theorem ev_eight : Ev 8 := by sorry
theorem not_ev_five : ¬ Ev 5 := by sorry
theorem ev_add {m n} (hm : Ev m) (hn : Ev n) : Ev (m + n) := by sorry
theorem ev_cancel {m n} (h : Ev (m + n)) (hm : Ev m) : Ev n := by sorry
theorem ev_iff_double (n : Nat) : Ev n ↔ ∃ k, n = 2 * k := by sorry

mutual
inductive IsEven : Nat → Prop where
  | zero : IsEven 0
  | succ : IsOdd n → IsEven (n + 1)
inductive IsOdd : Nat → Prop where
  | succ : IsEven n → IsOdd (n + 1)
end

theorem even_or_odd (n : Nat) : IsEven n ∨ IsOdd n := by sorry
theorem not_even_and_odd (n : Nat) : IsEven n → IsOdd n → False := by sorry
theorem even_mod {n} (h : IsEven n) : n % 2 = 0 := by sorry

inductive Leq : Nat → Nat → Prop where
  | refl (n) : Leq n n
  | step (m n) : Leq m n → Leq m (n + 1)

theorem leq_trans : ∀ a b c, Leq a b → Leq b c → Leq a c := by sorry
theorem leq_of_succ_leq_succ (a b) (h : Leq (a + 1) (b + 1)) : Leq a b := by sorry
theorem leq_iff (a b) : Leq a b ↔ a ≤ b := by sorry

end Parity

namespace Closure

inductive Star (r : α → α → Prop) : α → α → Prop where
  | refl (a) : Star r a a
  | head {a b c} : r a b → Star r b c → Star r a c

inductive Snoc (r : α → α → Prop) : α → α → Prop where
  | refl (a) : Snoc r a a
  | tail {a b c} : Snoc r a b → r b c → Snoc r a c

inductive Iter (r : α → α → Prop) : Nat → α → α → Prop where
  | zero : Iter r 0 a a
  | succ : r a b → Iter r n b c → Iter r (n + 1) a c

variable {α : Type} {r s : α → α → Prop}

theorem snoc_of_star (h : Star r a b) : Snoc r a b := by sorry
theorem star_trans (h₁ : Star r a b) (h₂ : Star r b c) : Star r a c := by sorry
theorem star_mono (hrs : ∀ a b, r a b → s a b) (h : Star r a b) : Star s a b := by sorry
theorem star_idem : Star (Star r) a b ↔ Star r a b := by sorry
theorem star_symm (hr : ∀ a b, r a b → r b a) (h : Star r a b) : Star r b a := by sorry
theorem star_iff_iter : Star r a b ↔ ∃ n, Iter r n a b := by sorry
theorem iter_add (h₁ : Iter r m a b) (h₂ : Iter r n b c) : Iter r (m + n) a c := by sorry

def Diamond (r : α → α → Prop) := ∀ a b c, r a b → r a c → ∃ d, r b d ∧ r c d
def Normal (r : α → α → Prop) (a : α) := ¬ ∃ b, r a b

theorem strip (hd : Diamond r) (h₁ : r a b) (h₂ : Star r a c) : ∃ d, Star r b d ∧ r c d := by sorry
theorem diamond_star (hd : Diamond r) : Diamond (Star r) := by sorry
theorem normal_unique (hr : ∀ a b c, r a b → r a c → b = c) (h₁ : Star r a b) (h₂ : Star r a c)
    (hb : Normal r b) (hc : Normal r c) : b = c := by sorry

end Closure

namespace Lists

inductive Subseq : List α → List α → Prop where
  | nil : Subseq [] l
  | take : Subseq s l → Subseq (x :: s) (x :: l)
  | skip : Subseq s l → Subseq s (x :: l)

theorem subseq_refl (l : List α) : Subseq l l := by sorry
theorem subseq_append {s l : List α} (h : Subseq s l) (m) : Subseq s (l ++ m) := by sorry
theorem subseq_length {s l : List α} (h : Subseq s l) : s.length ≤ l.length := by sorry
theorem subseq_trans {a b c : List α} (h₁ : Subseq a b) (h₂ : Subseq b c) : Subseq a c := by sorry
theorem subseq_filter (p : α → Bool) (l : List α) : Subseq (l.filter p) l := by sorry

inductive Shuffle : List α → List α → Prop where
  | nil : Shuffle [] []
  | cons (x) : Shuffle a b → Shuffle (x :: a) (x :: b)
  | swap (x y l) : Shuffle (x :: y :: l) (y :: x :: l)
  | trans : Shuffle a b → Shuffle b c → Shuffle a c

theorem shuffle_symm {a b : List α} (h : Shuffle a b) : Shuffle b a := by sorry
theorem shuffle_mem {a b : List α} (h : Shuffle a b) (x) : x ∈ a ↔ x ∈ b := by sorry
theorem shuffle_nil {l : List α} (h : Shuffle [] l) : l = [] := by sorry
theorem shuffle_append {a b : List α} (h : Shuffle a b) (c) : Shuffle (a ++ c) (b ++ c) := by sorry

inductive Pal : List α → Prop where
  | nil : Pal []
  | one (x) : Pal [x]
  | wrap (x) {l} : Pal l → Pal ([x] ++ l ++ [x])

theorem pal_reverse_eq {l : List α} (h : Pal l) : l.reverse = l := by sorry
theorem pal_append_reverse (l : List α) : Pal (l ++ l.reverse) := by sorry
theorem pal_map (f : α → β) {l} (h : Pal l) : Pal (l.map f) := by sorry

inductive Sorted : List Nat → Prop where
  | nil : Sorted []
  | one (x) : Sorted [x]
  | cons {x y l} : x ≤ y → Sorted (y :: l) → Sorted (x :: y :: l)

def place (x : Nat) : List Nat → List Nat
  | [] => [x]
  | y :: l => if x ≤ y then x :: y :: l else y :: place x l

def isort : List Nat → List Nat
  | [] => []
  | x :: l => place x (isort l)

theorem sorted_head_le (h : Sorted (x :: l)) : ∀ y ∈ l, x ≤ y := by sorry
theorem sorted_isort (l) : Sorted (isort l) := by sorry
theorem sorted_iff_pairwise (l) : Sorted l ↔ l.Pairwise (· ≤ ·) := by sorry

end Lists

namespace Words

inductive Re where
  | none | eps | char (c : Char) | cat (a b : Re) | alt (a b : Re) | star (a : Re)

inductive Matches : Re → List Char → Prop where
  | eps : Matches .eps []
  | char (c) : Matches (.char c) [c]
  | cat : Matches a u → Matches b v → Matches (.cat a b) (u ++ v)
  | left : Matches a u → Matches (.alt a b) u
  | right : Matches b u → Matches (.alt a b) u
  | stop : Matches (.star a) []
  | more : Matches a u → Matches (.star a) v → Matches (.star a) (u ++ v)

def Re.chars : Re → List Char
  | .char c => [c]
  | .cat a b | .alt a b => a.chars ++ b.chars
  | .star a => a.chars
  | _ => []

def Re.nullable : Re → Bool
  | .eps | .star _ => true
  | .cat a b => a.nullable && b.nullable
  | .alt a b => a.nullable || b.nullable
  | _ => false

theorem star_one (h : Matches a u) : Matches (.star a) u := by sorry
theorem mem_chars (h : Matches a u) (hc : c ∈ u) : c ∈ a.chars := by sorry
theorem star_append (h₁ : Matches (.star a) u) (h₂ : Matches (.star a) v) :
    Matches (.star a) (u ++ v) := by sorry
theorem nullable_iff (a : Re) : a.nullable = true ↔ Matches a [] := by sorry
theorem cat_assoc (h : Matches (.cat (.cat a b) c) u) : Matches (.cat a (.cat b c)) u := by sorry
theorem star_flatten (us : List (List Char)) (h : ∀ u ∈ us, Matches a u) :
    Matches (.star a) us.flatten := by sorry

inductive Sym where | l | r deriving DecidableEq

inductive S : List Sym → Prop where
  | empty : S []
  | nest : S w → S (.l :: w ++ [.r])
  | join : S v → S w → S (v ++ w)

inductive T : List Sym → Prop where
  | empty : T []
  | next : T v → T w → T (v ++ .l :: w ++ [.r])

theorem balanced_count (h : S w) : w.count .l = w.count .r := by sorry
theorem s_of_t (h : T w) : S w := by sorry
theorem t_append (hv : T v) (hw : T w) : T (v ++ w) := by sorry
theorem t_of_s (h : S w) : T w := by sorry

end Words

namespace While

abbrev Store := String → Nat

def Store.put (s : Store) (x : String) (v : Nat) : Store := fun y => if y = x then v else s y

inductive Stmt where
  | skip
  | set (x : String) (e : Store → Nat)
  | seq (p q : Stmt)
  | cond (b : Store → Bool) (p q : Stmt)
  | loop (b : Store → Bool) (p : Stmt)

inductive Runs : Stmt × Store → Store → Prop where
  | skip (s) : Runs (.skip, s) s
  | set (x e s) : Runs (.set x e, s) (s.put x (e s))
  | seq (hp : Runs (p, s) t) (hq : Runs (q, t) u) : Runs (.seq p q, s) u
  | yes (hb : b s = true) (hp : Runs (p, s) t) : Runs (.cond b p q, s) t
  | no (hb : b s = false) (hq : Runs (q, s) t) : Runs (.cond b p q, s) t
  | again (hb : b s = true) (hp : Runs (p, s) t) (hl : Runs (.loop b p, t) u) :
      Runs (.loop b p, s) u
  | done (hb : b s = false) : Runs (.loop b p, s) s

infix:50 " ⇓ " => Runs

inductive Step : Stmt → Store → Stmt → Store → Prop where
  | set : Step (.set x e) s .skip (s.put x (e s))
  | seq : Step p s p' s' → Step (.seq p q) s (.seq p' q) s'
  | next : Step (.seq .skip q) s q s
  | yes : b s = true → Step (.cond b p q) s p s
  | no : b s = false → Step (.cond b p q) s q s
  | loop : Step (.loop b p) s (.cond b (.seq p (.loop b p)) .skip) s

inductive Steps : Stmt → Store → Stmt → Store → Prop where
  | refl : Steps p s p s
  | head : Step p s q t → Steps q t r u → Steps p s r u

def Stmt.writes : Stmt → List String
  | .skip => []
  | .set x _ => [x]
  | .seq p q | .cond _ p q => p.writes ++ q.writes
  | .loop _ p => p.writes

def Stmt.loopFree : Stmt → Bool
  | .seq p q | .cond _ p q => p.loopFree && q.loopFree
  | .loop _ _ => false
  | _ => true

def run : Nat → Stmt → Store → Option Store
  | 0, _, _ => none
  | _ + 1, .skip, s => some s
  | _ + 1, .set x e, s => some (s.put x (e s))
  | n + 1, .seq p q, s => do run n q (← run n p s)
  | n + 1, .cond b p q, s => if b s then run n p s else run n q s
  | n + 1, .loop b p, s => if b s then do run n (.loop b p) (← run n p s) else some s

def Triple (P : Store → Prop) (p : Stmt) (Q : Store → Prop) := ∀ s t, P s → (p, s) ⇓ t → Q t

inductive Derives : (Store → Prop) → Stmt → (Store → Prop) → Prop where
  | skip : Derives P .skip P
  | set : Derives (fun s => Q (s.put x (e s))) (.set x e) Q
  | seq : Derives P p Q → Derives Q q R → Derives P (.seq p q) R
  | cond : Derives (fun s => P s ∧ b s = true) p Q → Derives (fun s => P s ∧ b s = false) q Q →
      Derives P (.cond b p q) Q
  | loop : Derives (fun s => P s ∧ b s = true) p P →
      Derives P (.loop b p) (fun s => P s ∧ b s = false)
  | weaken : (∀ s, P' s → P s) → Derives P p Q → (∀ s, Q s → Q' s) → Derives P' p Q'

theorem runs_unique (h₁ : (p, s) ⇓ t) (h₂ : (p, s) ⇓ u) : t = u := by sorry
theorem loop_unfold : (.loop b p, s) ⇓ t ↔ (.cond b (.seq p (.loop b p)) .skip, s) ⇓ t := by sorry
theorem loop_exit (h : (.loop b p, s) ⇓ t) : b t = false := by sorry
theorem loop_congr (h : ∀ s t, (p, s) ⇓ t → (q, s) ⇓ t) (hl : (.loop b p, s) ⇓ t) :
    (.loop b q, s) ⇓ t := by sorry
theorem untouched (h : (p, s) ⇓ t) (hx : x ∉ p.writes) : t x = s x := by sorry
theorem terminates (p : Stmt) (h : p.loopFree = true) (s) : ∃ t, (p, s) ⇓ t := by sorry
theorem run_sound (h : run n p s = some t) : (p, s) ⇓ t := by sorry
theorem step_unique (h₁ : Step p s q t) (h₂ : Step p s r u) : q = r ∧ t = u := by sorry
theorem skip_or_step (p s) : p = .skip ∨ ∃ q t, Step p s q t := by sorry
theorem steps_trans (h₁ : Steps p s q t) (h₂ : Steps q t r u) : Steps p s r u := by sorry
theorem steps_seq (h : Steps p s p' t) : Steps (.seq p q) s (.seq p' q) t := by sorry
theorem steps_of_runs (h : (p, s) ⇓ t) : Steps p s .skip t := by sorry
theorem runs_of_step (h : Step p s q t) (hq : (q, t) ⇓ u) : (p, s) ⇓ u := by sorry
theorem runs_of_steps (h : Steps p s .skip t) : (p, s) ⇓ t := by sorry
theorem triple_set : Triple (fun s => Q (s.put x (e s))) (.set x e) Q := by sorry
theorem triple_loop (h : Triple (fun s => P s ∧ b s = true) p P) :
    Triple P (.loop b p) (fun s => P s ∧ b s = false) := by sorry
theorem derives_sound (h : Derives P p Q) : Triple P p Q := by sorry
theorem derives_true (p) : Derives (fun _ => True) p (fun _ => True) := by sorry

end While

namespace Arith

inductive Tm where
  | tt | ff | zero | succ (t : Tm) | pred (t : Tm) | isZero (t : Tm) | ite (c a b : Tm)

inductive Ty where | bool | nat

inductive Numeral : Tm → Prop where
  | zero : Numeral .zero
  | succ : Numeral t → Numeral (.succ t)

def Value (t : Tm) : Prop := t = .tt ∨ t = .ff ∨ Numeral t

inductive Red : Tm → Tm → Prop where
  | ifT : Red (.ite .tt a b) a
  | ifF : Red (.ite .ff a b) b
  | ite : Red c c' → Red (.ite c a b) (.ite c' a b)
  | succ : Red t t' → Red (.succ t) (.succ t')
  | predZ : Red (.pred .zero) .zero
  | predS : Numeral v → Red (.pred (.succ v)) v
  | pred : Red t t' → Red (.pred t) (.pred t')
  | zeroZ : Red (.isZero .zero) .tt
  | zeroS : Numeral v → Red (.isZero (.succ v)) .ff
  | isZero : Red t t' → Red (.isZero t) (.isZero t')

inductive Typed : Tm → Ty → Prop where
  | tt : Typed .tt .bool
  | ff : Typed .ff .bool
  | zero : Typed .zero .nat
  | succ : Typed t .nat → Typed (.succ t) .nat
  | pred : Typed t .nat → Typed (.pred t) .nat
  | isZero : Typed t .nat → Typed (.isZero t) .bool
  | ite : Typed c .bool → Typed a τ → Typed b τ → Typed (.ite c a b) τ

def Tm.size : Tm → Nat
  | .succ t | .pred t | .isZero t => t.size + 1
  | .ite c a b => c.size + a.size + b.size + 1
  | _ => 1

def infer : Tm → Option Ty
  | .tt | .ff => some .bool
  | .zero => some .nat
  | .succ t | .pred t => match infer t with | some .nat => some .nat | _ => none
  | .isZero t => match infer t with | some .nat => some .bool | _ => none
  | .ite c a b =>
    match infer c, infer a, infer b with
    | some .bool, some .nat, some .nat => some .nat
    | some .bool, some .bool, some .bool => some .bool
    | _, _, _ => none

theorem red_unique (h₁ : Red t a) (h₂ : Red t b) : a = b := by sorry
theorem value_normal (h : Value t) : ¬ ∃ u, Red t u := by sorry
theorem red_size (h : Red t u) : u.size < t.size := by sorry
theorem arith_progress (h : Typed t τ) : Value t ∨ ∃ u, Red t u := by sorry
theorem arith_preservation (h : Typed t τ) (hr : Red t u) : Typed u τ := by sorry
theorem no_expansion : ∃ t u τ, Red t u ∧ Typed u τ ∧ ¬ Typed t τ := by sorry
theorem infer_iff : infer t = some τ ↔ Typed t τ := by sorry

end Arith

namespace Lambda

inductive Ty where | unit | fn (a b : Ty)

inductive Tm where
  | unit | var (x : String) | lam (x : String) (a : Ty) (b : Tm) | app (f a : Tm)

abbrev Ctx := String → Option Ty

def Ctx.add (Γ : Ctx) (x : String) (a : Ty) : Ctx := fun y => if y = x then some a else Γ y

inductive Has : Ctx → Tm → Ty → Prop where
  | unit : Has Γ .unit .unit
  | var : Γ x = some a → Has Γ (.var x) a
  | lam : Has (Ctx.add Γ x a) t b → Has Γ (.lam x a t) (.fn a b)
  | app : Has Γ f (.fn a b) → Has Γ t a → Has Γ (.app f t) b

inductive Val : Tm → Prop where
  | unit : Val .unit
  | lam : Val (.lam x a t)

inductive Free (x : String) : Tm → Prop where
  | var : Free x (.var x)
  | lam : x ≠ y → Free x t → Free x (.lam y a t)
  | left : Free x f → Free x (.app f t)
  | right : Free x t → Free x (.app f t)

def subst (x : String) (v : Tm) : Tm → Tm
  | .unit => .unit
  | .var y => if y = x then v else .var y
  | .lam y a t => if y = x then .lam y a t else .lam y a (subst x v t)
  | .app f t => .app (subst x v f) (subst x v t)

inductive Beta : Tm → Tm → Prop where
  | beta : Val v → Beta (.app (.lam x a t) v) (subst x v t)
  | left : Beta f f' → Beta (.app f t) (.app f' t)
  | right : Val f → Beta t t' → Beta (.app f t) (.app f t')

inductive Sub : Ty → Ty → Prop where
  | unit : Sub .unit .unit
  | fn : Sub a' a → Sub b b' → Sub (.fn a b) (.fn a' b')

theorem identity_typed : Has Γ (.lam "x" a (.var "x")) (.fn a a) := by sorry
theorem type_unique (h₁ : Has Γ t a) (h₂ : Has Γ t b) : a = b := by sorry
theorem no_self_application : ¬ ∃ Γ a, Has Γ (.app (.var x) (.var x)) a := by sorry
theorem weakening (h : Has Γ t a) (hΔ : ∀ x b, Γ x = some b → Δ x = some b) : Has Δ t a := by sorry
theorem free_bound (hf : Free x t) (h : Has Γ t a) : ∃ b, Γ x = some b := by sorry
theorem subst_fresh (h : ¬ Free x t) : subst x v t = t := by sorry
theorem lambda_progress (h : Has (fun _ => none) t a) : Val t ∨ ∃ u, Beta t u := by sorry
theorem substitution (h : Has (Ctx.add Γ x a) t b) (hv : Has (fun _ => none) v a) :
    Has Γ (subst x v t) b := by sorry
theorem lambda_preservation (h : Has (fun _ => none) t a) (hb : Beta t u) :
    Has (fun _ => none) u a := by sorry
theorem sub_trans (h₁ : Sub a b) (h₂ : Sub b c) : Sub a c := by sorry

end Lambda

namespace Trees

inductive Tree where | leaf | node (l : Tree) (k : Nat) (r : Tree)

def Tree.mirror : Tree → Tree
  | leaf => leaf
  | node l k r => node r.mirror k l.mirror

def Tree.size : Tree → Nat
  | leaf => 0
  | node l _ r => l.size + 1 + r.size

def Tree.add (x : Nat) : Tree → Tree
  | leaf => node leaf x leaf
  | node l k r => if x < k then node (l.add x) k r else if k < x then node l k (r.add x) else node l k r

def Tree.has (x : Nat) : Tree → Bool
  | leaf => false
  | node l k r => if x < k then l.has x else if k < x then r.has x else true

inductive In (x : Nat) : Tree → Prop where
  | here : In x (.node l x r)
  | left : In x l → In x (.node l k r)
  | right : In x r → In x (.node l k r)

inductive Every (p : Nat → Prop) : Tree → Prop where
  | leaf : Every p .leaf
  | node : Every p l → p k → Every p r → Every p (.node l k r)

inductive Search : Tree → Prop where
  | leaf : Search .leaf
  | node : Every (· < k) l → Every (k < ·) r → Search l → Search r → Search (.node l k r)

inductive Heap : Nat → Tree → Prop where
  | leaf : Heap b .leaf
  | node : b ≤ k → Heap k l → Heap k r → Heap b (.node l k r)

inductive Perfect : Tree → Nat → Prop where
  | leaf : Perfect .leaf 0
  | node : Perfect l n → Perfect r n → Perfect (.node l k r) (n + 1)

theorem search_add (h : Search t) : Search (t.add x) := by sorry
theorem in_add : In y (Tree.add x t) ↔ y = x ∨ In y t := by sorry
theorem has_iff (h : Search t) : t.has x = true ↔ In x t := by sorry
theorem heap_least (h : Heap b t) (hx : In x t) : b ≤ x := by sorry
theorem perfect_size (h : Perfect t n) : t.size + 1 = 2 ^ n := by sorry
theorem perfect_mirror : Perfect t.mirror n ↔ Perfect t n := by sorry
theorem perfect_exists (n) : ∃ t, Perfect t n := by sorry

inductive Rose where | node (v : Nat) (kids : List Rose)

def Rose.map (f : Nat → Nat) : Rose → Rose
  | node v kids => node (f v) (kids.map (Rose.map f))

inductive Bounded (b : Nat) : Rose → Prop where
  | node : v ≤ b → (∀ t ∈ kids, Bounded b t) → Bounded b (.node v kids)

mutual
def Rose.total : Rose → Nat
  | .node v kids => v + totals kids
def totals : List Rose → Nat
  | [] => 0
  | t :: ts => t.total + totals ts
end

mutual
def Rose.labels : Rose → List Nat
  | .node v kids => v :: allLabels kids
def allLabels : List Rose → List Nat
  | [] => []
  | t :: ts => t.labels ++ allLabels ts
end

theorem rose_map_id (t : Rose) : t.map id = t := by sorry
theorem bounded_map (h : Bounded b t) : Bounded (b + 1) (t.map (· + 1)) := by sorry
theorem sum_labels (t : Rose) : t.labels.sum = t.total := by sorry

end Trees

namespace Systems

inductive Reach : Nat × Nat → Prop where
  | start : Reach (0, 0)
  | up : Reach (x, y) → Reach (x + 2, y + 1)
  | down : Reach (x + 1, y + 2) → Reach (x, y)

theorem reach_sum (h : Reach (x, y)) : (x + y) % 3 = 0 := by sorry
theorem reach_example : Reach (3, 0) := by sorry

inductive Pc where | idle | waiting | critical

structure Mutex where
  a : Pc
  b : Pc
  locked : Bool

inductive Move : Mutex → Mutex → Prop where
  | askA : Move ⟨.idle, b, l⟩ ⟨.waiting, b, l⟩
  | askB : Move ⟨a, .idle, l⟩ ⟨a, .waiting, l⟩
  | enterA : Move ⟨.waiting, b, false⟩ ⟨.critical, b, true⟩
  | enterB : Move ⟨a, .waiting, false⟩ ⟨a, .critical, true⟩
  | leaveA : Move ⟨.critical, b, l⟩ ⟨.idle, b, false⟩
  | leaveB : Move ⟨a, .critical, l⟩ ⟨a, .idle, false⟩

inductive Reachable : Mutex → Prop where
  | init : Reachable ⟨.idle, .idle, false⟩
  | step : Reachable s → Move s t → Reachable t

def Safe (s : Mutex) : Prop :=
  (s.locked = false → s.a ≠ .critical ∧ s.b ≠ .critical) ∧ ¬ (s.a = .critical ∧ s.b = .critical)

theorem reachable_safe (h : Reachable s) : Safe s := by sorry
theorem exclusion (h : Reachable s) : s.a = .critical → s.b ≠ .critical := by sorry

inductive Form where | atom (n : Nat) | bot | imp (p q : Form)

inductive Proves : List Form → Form → Prop where
  | hyp : p ∈ Γ → Proves Γ p
  | k : Proves Γ (.imp p (.imp q p))
  | s : Proves Γ (.imp (.imp p (.imp q r)) (.imp (.imp p q) (.imp p r)))
  | mp : Proves Γ (.imp p q) → Proves Γ p → Proves Γ q

def Form.holds (v : Nat → Prop) : Form → Prop
  | atom n => v n
  | bot => False
  | imp p q => p.holds v → q.holds v

theorem proves_self : Proves Γ (.imp p p) := by sorry
theorem proves_sound (h : Proves Γ p) (v) (hΓ : ∀ q ∈ Γ, q.holds v) : p.holds v := by sorry
theorem deduction (h : Proves (p :: Γ) q) : Proves Γ (.imp p q) := by sorry
theorem consistent : ¬ Proves [] .bot := by sorry

end Systems
