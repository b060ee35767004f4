import pytest
from support.projects import make_project

DEFS = "def double (n : Nat) : Nat := n + n\n"
GOALS = """\
import Proj.Defs

theorem double_zero : double 0 = 0 := rfl

theorem double_eq (n : Nat) : double n = 2 * n := by
  sorry

theorem both (p q : Prop) (hp : p) (hq : q) : p ∧ q := by
  sorry

theorem double_even (n : Nat) : double n % 2 = 0 := by
  sorry

theorem two_holes : 1 = 1 ∧ 2 = 2 := ⟨sorry, sorry⟩

theorem wrong (n : Nat) : double n = n := by
  sorry

theorem double_later : double 1 = 2 := rfl
"""
FILES = {"Proj.lean": "import Proj.Goals\n", "Proj/Defs.lean": DEFS, "Proj/Goals.lean": GOALS}


@pytest.fixture
def project(tmp_path):
    """With a file outside it, and a module that is only a link to that file."""
    root = make_project(tmp_path / "my projé", FILES)
    (tmp_path / "Outside.lean").write_text("theorem outside : True := by\n  sorry\n")
    (root / "Proj/Link.lean").symlink_to(tmp_path / "Outside.lean")
    return root


@pytest.fixture
def anyio_backend():
    return "asyncio"
