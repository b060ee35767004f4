import contextlib

import pytest
from support.verdicts import make_campaign

from leanevolve.kernel.evaluator import Evaluator


@pytest.fixture(scope="module")
def evaluator(tmp_path_factory):
    root = tmp_path_factory.mktemp("shop é")
    with contextlib.chdir(root):
        opened = Evaluator(make_campaign(root), workers=1)
    with opened:
        yield opened
