import Demo

namespace Evolved

-- EVOLVE-BLOCK-START

theorem zero_right : Demo.ZeroRightTarget := by
  intro n
  rfl

-- EVOLVE-BLOCK-END

end Evolved
