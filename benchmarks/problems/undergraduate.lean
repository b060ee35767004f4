import Mathlib
/-! Exercises of a first course in proof, written by a model before the prover's rules for Mathlib.
They need none of Mathlib's analysis. -/

/-! ## Equations and inequalities -/

theorem solve_fraction (x : ℝ) (hx : x ≠ 2) (h : (x + 4) / (x - 2) = 3) : x = 5 := sorry

theorem partial_fractions (x : ℚ) (h : 1 < x) :
    2 / (x ^ 2 - 1) = 1 / (x - 1) - 1 / (x + 1) := sorry

theorem quadratic_roots (x : ℝ) : x ^ 2 - x - 6 = 0 ↔ x = 3 ∨ x = -2 := sorry

theorem add_inv_ge_two (x : ℝ) (hx : 0 < x) : 2 ≤ x + 1 / x := sorry

theorem mediant_gt (a b c d : ℝ) (hb : 0 < b) (hd : 0 < d) (h : a / b < c / d) :
    a / b < (a + c) / (b + d) := sorry

theorem squash_mono (x y : ℝ) (hx : 0 ≤ x) (h : x ≤ y) : x / (1 + x) ≤ y / (1 + y) := sorry

theorem cube_add_lt (a b : ℝ) (ha : 0 ≤ a) (h : a < b) : a ^ 3 + 2 * a < b ^ 3 + 2 * b := sorry

theorem sq_sum_zero (a b : ℝ) (h : (a - 1) ^ 2 + (b + 2) ^ 2 = 0) : a + b = -1 := sorry

theorem pow_le_of_unit (x : ℝ) (n : ℕ) (h0 : 0 ≤ x) (h1 : x ≤ 1) : x ^ (n + 2) ≤ x := sorry

theorem le_of_small_gap (a b : ℝ) (h : ∀ ε > 0, a ≤ b + 3 * ε) : a ≤ b := sorry

theorem zero_of_abs_small (x : ℝ) (h : ∀ ε > 0, |x| < ε) : x = 0 := sorry

theorem complex_square (z : ℂ) (h : z = 2 + Complex.I) : z ^ 2 - 4 * z + 5 = 0 := sorry

theorem complex_real_part (z : ℂ) (h : z + (starRingEnd ℂ) z = 6) : z.re = 3 := sorry

/-! ## Absolute values, minima and maxima -/

theorem abs_window (x : ℝ) (h : |2 * x - 3| < 5) : -1 < x ∧ x < 4 := sorry

theorem abs_three_step (a b c d : ℝ) : |a - d| ≤ |a - b| + |b - c| + |c - d| := sorry

theorem abs_product_small (x y ε : ℝ) (h1 : ε ≤ 1) (hx : |x| < ε) (hy : |y| < ε) :
    |x * y| < ε := sorry

theorem max_by_abs (a b : ℝ) : max a b = (a + b + |a - b|) / 2 := sorry

theorem min_add_min_le (a b c d : ℝ) : min a b + min c d ≤ min (a + c) (b + d) := sorry

theorem abs_sq_near (x : ℝ) (h : |x - 3| < 1) : |x ^ 2 - 9| ≤ 7 * |x - 3| := sorry

/-! ## Witnesses and negations -/

theorem exists_third_between (a b : ℚ) (h : a < b) : ∃ c d, a < c ∧ c < d ∧ d < b := sorry

theorem exists_sq_above (t : ℝ) : ∃ x : ℝ, x ^ 2 > t := sorry

theorem exists_small_pos (a b : ℝ) (ha : 0 < a) (hb : 0 < b) :
    ∃ δ > 0, δ < a ∧ 2 * δ ≤ b := sorry

theorem exists_unique_solution : ∃! x : ℚ, 4 * x - 3 = 7 := sorry

theorem no_least_positive : ¬∃ x : ℝ, 0 < x ∧ ∀ y, 0 < y → x ≤ y := sorry

theorem not_all_sq_ge : ¬∀ x : ℝ, x ≤ x ^ 2 := sorry

theorem parabola_bounded_below : ∃ m : ℝ, ∀ x : ℝ, m ≤ x ^ 2 - 4 * x := sorry

theorem eventually_cubic : ∃ N : ℤ, ∀ n ≥ N, 5 * n ^ 2 + 7 ≤ n ^ 3 := sorry

theorem unbounded_of_exceeds (f : ℝ → ℝ) (h : ∀ a, ∃ x, a < f x) :
    ¬∃ b, ∀ x, 2 * f x ≤ b := sorry

/-! ## Divisibility, parity and primes -/

theorem dvd_combination (a b c : ℤ) (hb : a ∣ b) (hc : a ∣ c) : a ∣ b ^ 2 + 3 * c := sorry

theorem dvd_of_coprime_parts (n : ℤ) (h5 : 5 ∣ n) (h8 : 8 ∣ 3 * n) : 40 ∣ n := sorry

theorem odd_polynomial (m n : ℤ) (hm : Odd m) (hn : Even n) : Odd (m ^ 2 + m * n + 2) := sorry

theorem even_quadratic (n : ℕ) : Even (n ^ 2 + 3 * n + 4) := sorry

theorem odd_sq_mod_eight (n : ℤ) (h : Odd n) : 8 ∣ n ^ 2 - 1 := sorry

theorem three_dvd_of_sq (n : ℕ) (h : 3 ∣ n ^ 2) : 9 ∣ n ^ 2 := sorry

theorem six_dvd_pow_pred (n : ℕ) : (6 : ℤ) ∣ 7 ^ n - 1 := sorry

theorem prime_succ_even (p : ℕ) (hp : p.Prime) (h : 2 < p) : Even (p + 1) := sorry

theorem consecutive_primes (p : ℕ) (hp : p.Prime) (hq : (p + 1).Prime) : p = 2 := sorry

theorem product_not_prime (a b : ℕ) (ha : 2 ≤ a) (hb : 2 ≤ b) : ¬(a * b).Prime := sorry

theorem coprime_linear (n : ℕ) : Nat.Coprime (2 * n + 1) (3 * n + 1) := sorry

theorem small_prime_cases (p : ℕ) (hp : p.Prime) (h : p < 8) : p ∣ 210 := sorry

/-! ## Sums and induction -/

theorem sum_of_odds (n : ℕ) : ∑ i ∈ Finset.range n, (2 * i + 1) = n ^ 2 := sorry

theorem sum_of_squares (n : ℕ) :
    ∑ i ∈ Finset.range (n + 1), (i : ℚ) ^ 2 = n * (n + 1) * (2 * n + 1) / 6 := sorry

theorem sum_telescoping (n : ℕ) :
    ∑ i ∈ Finset.range n, (1 : ℝ) / ((i + 1) * (i + 2)) = n / (n + 1) := sorry

theorem sum_geometric (x : ℝ) (n : ℕ) : (1 - x) * ∑ i ∈ Finset.range n, x ^ i = 1 - x ^ n := sorry

theorem sum_from_one (n : ℕ) : 3 * ∑ i ∈ Finset.Icc 1 n, i * (i + 1) = n * (n + 1) * (n + 2) :=
  sorry

theorem sum_factorials (n : ℕ) :
    ∑ i ∈ Finset.range n, i * i.factorial + 1 = n.factorial := sorry

theorem product_telescoping (n : ℕ) : ∏ i ∈ Finset.range n, (1 + 1 / ((i : ℚ) + 1)) = n + 1 :=
  sorry

theorem bernoulli_inequality (x : ℝ) (hx : -1 ≤ x) (n : ℕ) : 1 + n * x ≤ (1 + x) ^ n := sorry

theorem two_pow_le_factorial (n : ℕ) (h : 4 ≤ n) : 2 ^ n < n.factorial := sorry

theorem recurrence_closed (a : ℕ → ℝ) (h0 : a 0 = 3) (h : ∀ n, a (n + 1) = 2 * a n - 1) (n : ℕ) :
    a n = 2 ^ (n + 1) + 1 := sorry

theorem sum_bounded (f : ℕ → ℝ) (n : ℕ) (h : ∀ i, f i ≤ 2) :
    ∑ i ∈ Finset.range n, f i ≤ 2 * n := sorry

/-! ## Sets -/

theorem diff_of_union {α : Type} (s t u : Set α) : (s ∪ t) \ (u ∩ s) = s \ u ∪ t \ s := sorry

theorem multiples_subset : {n : ℤ | 12 ∣ n} ⊆ {n | Even n} ∩ {n | 3 ∣ n} := sorry

theorem solution_interval : {x : ℝ | x ^ 2 < 4} = Set.Ioo (-2) 2 := sorry

theorem image_meet_preimage {α β : Type} (f : α → β) (s : Set α) (t u : Set β) :
    f '' (s ∩ f ⁻¹' t) \ u = f '' s ∩ (t \ u) := sorry

theorem subset_of_images {α β : Type} (f : α → β) (hf : Function.Injective f) (s t u : Set α)
    (h : f '' s ⊆ f '' t ∩ f '' u) : s ⊆ t := sorry

theorem union_of_meets {α ι : Type} (A B : ι → Set α) :
    (⋂ i, A i) ∩ (⋃ i, B i) ⊆ ⋃ i, A i ∩ B i := sorry

theorem shifted_interval : (fun x : ℝ ↦ 2 * x + 1) '' Set.Icc 0 1 = Set.Icc 1 3 := sorry

theorem evens_ne_multiples : {n : ℕ | 2 ∣ n} ≠ {n | 4 ∣ n} := sorry

/-! ## Functions -/

theorem affine_injective (a b : ℝ) (ha : a ≠ 0) : Function.Injective fun x ↦ a * x + b := sorry

theorem affine_bijective : Function.Bijective fun x : ℚ ↦ 5 - 3 * x := sorry

theorem parabola_not_injective : ¬Function.Injective fun x : ℝ ↦ x ^ 2 - 2 * x := sorry

theorem doubling_not_surjective : ¬Function.Surjective fun n : ℤ ↦ 2 * n := sorry

theorem surjective_shift (f : ℝ → ℝ) (hf : Function.Surjective f) :
    Function.Surjective fun x ↦ 2 * f x + 1 := sorry

theorem monotone_mix (f g : ℝ → ℝ) (hf : Monotone f) (hg : Antitone g) :
    Monotone fun x ↦ 3 * f x - g x := sorry

theorem bounded_sum (f g : ℝ → ℝ) (hf : ∃ a, ∀ x, f x ≤ a) (hg : ∃ b, ∀ x, g x ≤ b) :
    ∃ c, ∀ x, f x + g x ≤ c := sorry

theorem additive_is_odd (f : ℝ → ℝ) (h : ∀ x y, f (x + y) = f x + f y) (x : ℝ) :
    f (-x) = -f x := sorry

theorem reflection_equation (f : ℝ → ℝ) (h : ∀ x, f x + 2 * f (1 - x) = 3 * x) : f 2 = -4 := sorry

theorem surjective_of_triple {α : Type} (f : α → α) (h : ∀ x, f (f (f x)) = x) :
    Function.Bijective f := sorry

/-! ## Relations and quotients -/

theorem congruence_equivalence (m : ℤ) : Equivalence fun a b : ℤ ↦ m ∣ a - b := sorry

theorem euclidean_transitive {α : Type} (r : α → α → Prop) (hr : ∀ a, r a a)
    (he : ∀ a b c, r a b → r a c → r b c) : Equivalence r := sorry

theorem near_not_transitive :
    ¬∀ x y z : ℝ, |x - y| ≤ 1 → |y - z| ≤ 1 → |x - z| ≤ 1 := sorry

theorem quotient_functions_agree {α β : Type} (s : Setoid α) (f g : Quotient s → β)
    (h : ∀ a, f ⟦a⟧ = g ⟦a⟧) (q : Quotient s) : f q = g q := sorry

theorem quotient_map_involutive {α : Type} (s : Setoid α) (f : α → α)
    (hf : ∀ a b, a ≈ b → f a ≈ f b) (h : ∀ a, f (f a) ≈ a) (q : Quotient s) :
    Quotient.map f hf (Quotient.map f hf q) = q := sorry

/-! ## Groups, rings and lattices -/

theorem conjugate_product {G : Type} [Group G] (g a b : G) :
    g * a * g⁻¹ * (g * b⁻¹ * g⁻¹) = g * (b * a⁻¹)⁻¹ * g⁻¹ := sorry

theorem commute_of_squares {G : Type} [Group G] (a b : G) (h : (a * b) ^ 2 = a ^ 2 * b ^ 2) :
    a * b = b * a := sorry

theorem commute_of_involutions {G : Type} [Group G] (h : ∀ x : G, x * x = 1) (a b : G) :
    a * b = b * a := sorry

theorem solve_in_group {G : Type} [Group G] (a b c : G) : ∃ x, a * x * b = c := sorry

theorem idempotent_complement {R : Type} [Ring R] (e : R) (h : e * e = e) :
    (1 - e) * (1 - e) = 1 - e := sorry

theorem boolean_ring_char {R : Type} [Ring R] (h : ∀ x : R, x * x = x) (a : R) : a + a = 0 := sorry

theorem domain_idempotent {R : Type} [CommRing R] [IsDomain R] (x : R) (h : x ^ 2 = x) :
    x = 0 ∨ x = 1 := sorry

theorem lattice_half_modular {L : Type} [Lattice L] (a b c : L) (h : a ≤ c) :
    a ⊔ b ⊓ c ≤ (a ⊔ b) ⊓ c := sorry

theorem lattice_meet_swap {L : Type} [Lattice L] (a b c : L) :
    a ⊓ (b ⊓ (c ⊔ a)) = b ⊓ a := sorry

/-! ## Limits from the definition -/

def ConvergesTo (s : ℕ → ℝ) (a : ℝ) : Prop := ∀ ε > 0, ∃ N, ∀ n ≥ N, |s n - a| < ε

theorem converges_shift (s : ℕ → ℝ) (a c : ℝ) (h : ConvergesTo s a) :
    ConvergesTo (fun n ↦ c - s n) (c - a) := sorry

theorem converges_sum (s t : ℕ → ℝ) (a b : ℝ) (hs : ConvergesTo s a) (ht : ConvergesTo t b) :
    ConvergesTo (fun n ↦ s n + t n) (a + b) := sorry

theorem converges_triple (s : ℕ → ℝ) (a : ℝ) (h : ConvergesTo s a) :
    ConvergesTo (fun n ↦ 3 * s n) (3 * a) := sorry

theorem converges_squeeze (r s t : ℕ → ℝ) (a : ℝ) (hr : ConvergesTo r a) (ht : ConvergesTo t a)
    (h : ∀ n, r n ≤ s n ∧ s n ≤ t n) : ConvergesTo s a := sorry

theorem limit_le_bound (s : ℕ → ℝ) (a b : ℝ) (hs : ConvergesTo s a) (h : ∀ n, s n ≤ b) :
    a ≤ b := sorry

theorem eventually_positive (s : ℕ → ℝ) (a : ℝ) (hs : ConvergesTo s a) (ha : 0 < a) :
    ∃ N, ∀ n ≥ N, 0 < s n := sorry

theorem limit_is_unique (s : ℕ → ℝ) (a b : ℝ) (ha : ConvergesTo s a) (hb : ConvergesTo s b) :
    a = b := sorry

theorem affine_continuous_at (a : ℝ) :
    ∀ ε > 0, ∃ δ > 0, ∀ x, |x - a| < δ → |(4 * x + 1) - (4 * a + 1)| < ε := sorry
