import pytest
from support.mathlib import make_mathlib
from support.projects import builds


@pytest.fixture(scope="package")
def home(tmp_path_factory):
    """A folder with a built `mathlib` in it, beside which projects can stand."""
    folder = tmp_path_factory.mktemp("beside mathlib")
    assert builds(make_mathlib(folder / "mathlib"))
    return folder
