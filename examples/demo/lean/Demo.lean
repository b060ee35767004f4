/-! The two statements that the demo campaign is scored on. -/

namespace Demo

def ZeroRightTarget : Prop := ∀ n : Nat, n + 0 = n

def AdditionCommutesTarget : Prop := ∀ a b : Nat, a + b = b + a

end Demo
