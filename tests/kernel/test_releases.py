"""Lean releases that lack something which the checks need."""

import pytest

from leanevolve.core.errors import MissingToolError
from leanevolve.project.toolchain import Toolchain
from leanevolve.workers.program import worker_program


def test_a_release_without_leanchecker_is_refused_before_any_work(tmp_path):
    with pytest.raises(MissingToolError, match=r"4\.27\.0 has no `leanchecker`") as refusal:
        worker_program(Toolchain(tmp_path, "4.27.0", ""), progress=pytest.fail)
    assert refusal.value.exit_class == 3
    assert "4.28.0" in refusal.value.recovery
