import Std
/-! Textbook programs with loops, each with its specification. Written for `benchmarks/rules.py`. -/

def triangle (n : Nat) : Nat := Id.run do
  let mut i := 0
  let mut s := 0
  while i < n do
    i := i + 1
    s := s + i
  return s

theorem triangle_spec (n : Nat) : 2 * triangle n = n * (n + 1) := by
  sorry

def double (n : Nat) : Nat := Id.run do
  let mut left := n
  let mut total := 0
  while left > 0 do
    left := left - 1
    total := total + 2
  return total

theorem double_spec (n : Nat) : double n = 2 * n := by
  sorry

def euclid (a b : Nat) : Nat := Id.run do
  let mut x := a
  let mut y := b
  while x ≠ 0 do
    (x, y) := (y % x, x)
  return y

theorem euclid_spec (a b : Nat) : euclid a b = Nat.gcd a b := by
  sorry

def divMod (a b : Nat) : Nat × Nat := Id.run do
  let mut q := 0
  let mut r := a
  while b ≤ r do
    r := r - b
    q := q + 1
  return (q, r)

theorem divMod_spec (a b : Nat) (h : 0 < b) :
    (divMod a b).1 * b + (divMod a b).2 = a ∧ (divMod a b).2 < b := by
  sorry

def root (n : Nat) : Nat := Id.run do
  let mut r := 0
  while (r + 1) * (r + 1) ≤ n do
    r := r + 1
  return r

theorem root_spec (n : Nat) : root n * root n ≤ n ∧ n < (root n + 1) * (root n + 1) := by
  sorry

def power (b e : Nat) : Nat := Id.run do
  let mut r := 1
  let mut k := e
  while 0 < k do
    r := r * b
    k := k - 1
  return r

theorem power_spec (b e : Nat) : power b e = b ^ e := by
  sorry

def firstAt (a : Array Int) (x : Int) : Nat := Id.run do
  let mut i := 0
  while i < a.size ∧ a[i]! ≠ x do
    i := i + 1
  return i

theorem firstAt_spec (a : Array Int) (x : Int) :
    (∀ k < firstAt a x, a[k]! ≠ x) ∧ (firstAt a x < a.size → a[firstAt a x]! = x) := by
  sorry

def lowerBound (a : Array Int) (x : Int) : Nat := Id.run do
  let mut lo := 0
  let mut hi := a.size
  while lo < hi do
    let mid := (lo + hi) / 2
    if a[mid]! < x then lo := mid + 1 else hi := mid
  return lo

theorem lowerBound_spec (a : Array Int) (x : Int)
    (h : ∀ i j, i ≤ j → j < a.size → a[i]! ≤ a[j]!) : ∀ k < lowerBound a x, a[k]! < x := by
  sorry

def area (m n : Nat) : Nat := Id.run do
  let mut c := 0
  for i in [0:m] do
    for j in [0:n] do
      if i + j < m + n then c := c + 1
  return c

theorem area_spec (m n : Nat) : area m n = m * n := by
  sorry

def hasTwins (a : Array Int) : Bool := Id.run do
  for i in [0:a.size] do
    for j in [0:i] do
      if a[i]! = a[j]! then return true
  return false

theorem hasTwins_spec (a : Array Int) :
    hasTwins a = true ↔ ∃ i j, i < a.size ∧ j < i ∧ a[i]! = a[j]! := by
  sorry

def widest (a : Array Nat) : Nat := Id.run do
  let mut best := 0
  for i in [0:a.size] do
    for j in [0:a.size] do
      best := max best (a[i]! - a[j]!)
  return best

theorem widest_spec (a : Array Nat) :
    ∀ i j, i < a.size → j < a.size → a[i]! - a[j]! ≤ widest a := by
  sorry

def total (rows : List (List Nat)) : Nat := Id.run do
  let mut s := 0
  for row in rows do
    for x in row do
      s := s + x
  return s

theorem total_spec (rows : List (List Nat)) : total rows = (rows.map List.sum).sum := by
  sorry

def argMax (a : Array Int) : Nat := Id.run do
  let mut m := 0
  for i in [1:a.size] do
    if a[m]! < a[i]! then m := i
  return m

theorem argMax_spec (a : Array Int) (h : 0 < a.size) :
    argMax a < a.size ∧ ∀ k < a.size, a[k]! ≤ a[argMax a]! := by
  sorry

def fib : Nat → Nat
  | 0 => 0
  | 1 => 1
  | n + 2 => fib n + fib (n + 1)

def fibLoop (n : Nat) : Nat := Id.run do
  let mut a := 0
  let mut b := 1
  for _ in [0:n] do
    (a, b) := (b, a + b)
  return a

theorem fibLoop_spec (n : Nat) : fibLoop n = fib n := by
  sorry

def lastIndex (a : Array Nat) (x : Nat) : Option Nat := Id.run do
  let mut found := none
  for i in [0:a.size] do
    if a[i]! = x then found := some i
  return found

theorem lastIndex_spec (a : Array Nat) (x : Nat) :
    (lastIndex a x = none → ∀ k < a.size, a[k]! ≠ x) ∧
      ∀ i, lastIndex a x = some i → a[i]! = x := by
  sorry

def tally (l : List Nat) : Std.HashMap Nat Nat :=
  l.foldl (fun m x => m.insert x (m.getD x 0 + 1)) {}

theorem tally_spec (l : List Nat) (x : Nat) : (tally l).getD x 0 = l.count x := by
  sorry

def allDistinct (l : List Nat) : Bool := Id.run do
  let mut met : Std.HashSet Nat := {}
  for x in l do
    if met.contains x then return false
    met := met.insert x
  return true

theorem allDistinct_spec (l : List Nat) : allDistinct l = true ↔ l.Nodup := by
  sorry

def prefixSums (a : Array Nat) : Array Nat := Id.run do
  let mut out := #[]
  let mut s := 0
  for x in a do
    s := s + x
    out := out.push s
  return out

theorem prefixSums_spec (a : Array Nat) :
    (prefixSums a).size = a.size ∧
      ∀ k < a.size, (prefixSums a)[k]! = (a.toList.take (k + 1)).sum := by
  sorry

def clamp (a : Array Int) (top : Int) : Array Int := Id.run do
  let mut b := a
  for i in [0:a.size] do
    if top < b[i]! then b := b.set! i top
  return b

theorem clamp_spec (a : Array Int) (top : Int) :
    (clamp a top).size = a.size ∧ ∀ k < a.size, (clamp a top)[k]! = min a[k]! top := by
  sorry

def mirrored (a : Array Nat) : Bool := Id.run do
  for i in [0:a.size / 2] do
    if a[i]! ≠ a[a.size - 1 - i]! then return false
  return true

theorem mirrored_spec (a : Array Nat) :
    mirrored a = true ↔ ∀ k < a.size, a[k]! = a[a.size - 1 - k]! := by
  sorry

def occurrences (x : Int) (l : List Int) : Nat :=
  l.foldl (fun n y => if y = x then n + 1 else n) 0

def repeated (l : List Int) : List Int := l.filter fun x => 1 < occurrences x l

theorem repeated_spec (l : List Int) (x : Int) : x ∈ repeated l ↔ 1 < l.count x := by
  sorry

def heaviest (l : List (Nat × Nat)) : Nat := l.foldl (fun m p => max m (p.1 * p.2)) 0

theorem heaviest_spec (l : List (Nat × Nat)) (h : l ≠ []) :
    (∀ p ∈ l, p.1 * p.2 ≤ heaviest l) ∧ ∃ p ∈ l, p.1 * p.2 = heaviest l := by
  sorry

def separate (l : List Nat) : List Nat × List Nat :=
  l.foldl (fun (e, o) x => if x % 2 = 0 then (e ++ [x], o) else (e, o ++ [x])) ([], [])

theorem separate_spec (l : List Nat) :
    (∀ x ∈ (separate l).1, x % 2 = 0) ∧ ((separate l).1 ++ (separate l).2).Perm l := by
  sorry

def ascending (a : Array Int) : Bool := go 0 where
  go (i : Nat) : Bool :=
    if i + 1 < a.size then (if a[i]! ≤ a[i + 1]! then go (i + 1) else false) else true

theorem ascending_spec (a : Array Int) :
    ascending a = true ↔ ∀ k, k + 1 < a.size → a[k]! ≤ a[k + 1]! := by
  sorry

def quickPower (b e : Nat) : Nat := go b e 1 where
  go (b e r : Nat) : Nat :=
    if e = 0 then r else go (b * b) (e / 2) (if e % 2 = 1 then r * b else r)

theorem quickPower_spec (b e : Nat) : quickPower b e = b ^ e := by
  sorry

def compress : List Nat → List Nat
  | x :: y :: rest => if x = y then compress (y :: rest) else x :: compress (y :: rest)
  | l => l

theorem compress_spec (l : List Nat) (h : l.Pairwise (· ≤ ·)) :
    (compress l).Pairwise (· < ·) ∧ ∀ x, x ∈ compress l ↔ x ∈ l := by
  sorry

def position (x : Nat) : List Nat → Option Nat
  | [] => none
  | y :: rest => if x = y then some 0 else (position x rest).map (· + 1)

def removeFirst (x : Nat) (l : List Nat) : List Nat :=
  match position x l with
  | some i => l.eraseIdx i
  | none => l

theorem removeFirst_spec (x : Nat) (l : List Nat) : removeFirst x l = l.erase x := by
  sorry

def spread (a : Array Int) : Int := Id.run do
  let mut lo := a[0]!
  let mut hi := a[0]!
  for x in a do
    lo := min lo x
    hi := max hi x
  return hi - lo

theorem spread_spec (a : Array Int) : ∀ x ∈ a, ∀ y ∈ a, x - y ≤ spread a := by
  sorry

def backwards (a : Array Nat) : Array Nat := Id.run do
  let mut out := #[]
  let mut i := a.size
  while 0 < i do
    i := i - 1
    out := out.push a[i]!
  return out

theorem backwards_spec (a : Array Nat) :
    (backwards a).size = a.size ∧ ∀ k < a.size, (backwards a)[k]! = a[a.size - 1 - k]! := by
  sorry

def vowels (s : String) : Nat := Id.run do
  let mut n := 0
  for c in s.toList do
    if c ∈ ['a', 'e', 'i', 'o', 'u'] then n := n + 1
  return n

theorem vowels_spec (s : String) :
    vowels s = (s.toList.filter (· ∈ ['a', 'e', 'i', 'o', 'u'])).length := by
  sorry
