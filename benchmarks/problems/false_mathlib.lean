import Mathlib
/-! False statements over Mathlib, for `benchmarks/refutation.py`. Model-written. -/

theorem sq_ge_self (x : ℝ) (h : 0 ≤ x) : x ≤ x ^ 2 := by sorry
theorem div_cancels (a b : ℝ) : a / b * b = a := by sorry
theorem abs_of_sum (a b : ℝ) : |a + b| = |a| + |b| := by sorry
theorem inv_reverses (a b : ℝ) (h : a < b) (ha : a ≠ 0) (hb : b ≠ 0) : 1 / b < 1 / a := by sorry
theorem strict_means (a b : ℝ) (ha : 0 < a) (hb : 0 < b) : 2 * a * b < a ^ 2 + b ^ 2 := by sorry
theorem max_scales (a b c : ℝ) : c * max a b = max (c * a) (c * b) := by sorry
theorem simplex (a b c : ℝ) (ha : 0 < a) (hb : 0 < b) (hc : 0 < c) (h : a + b + c = 1) :
    1 / 3 ≤ a * b + b * c + c * a := by sorry
theorem bernoulli_everywhere (x : ℝ) (n : ℕ) : 1 + n * x ≤ (1 + x) ^ n := by sorry
theorem real_system (x y : ℝ) (h : 3 * x + 7 * y = 41) (k : 5 * x - 2 * y = 13) : x = 4 := by sorry
theorem narrow_band (x : ℝ) (h : |17 * x - 230| < 1 / 2) : x < 13.5 := by sorry
theorem real_function (f : ℝ → ℝ) (h : ∀ x, f x = x ^ 2 - 3 * x + 2) (x : ℝ) : 0 ≤ f x := by sorry
theorem real_sequence (a : ℕ → ℝ) (h0 : a 0 = 2) (h : ∀ n, a (n + 1) = a n / 2 + 3) (n : ℕ) :
    a n < 5 := by sorry
theorem mediant (a b c d : ℚ) (hb : 0 < b) (hd : 0 < d) : a / b + c / d = (a + c) / (b + d) := by sorry
theorem rational_gap (p q : ℚ) (h : p < q) : p + 1 / 100 ≤ q := by sorry
theorem cast_quotient (m n : ℕ) (h : 0 < n) : ((m / n : ℕ) : ℝ) = m / n := by sorry
theorem geometric (r : ℝ) (n : ℕ) : ∑ i ∈ Finset.range n, r ^ i = (r ^ n - 1) / (r - 1) := by sorry
theorem field_square {K : Type} [Field K] [LinearOrder K] [IsStrictOrderedRing K] (a b : K)
    (h : a ^ 2 = b ^ 2) : a = b := by sorry
theorem real_root (c : ℝ) : ∃ x : ℝ, c * x = 1 := by sorry
