import pytest

from leanevolve.project.lake import Project
from leanevolve.workers.pool import Pool


@pytest.fixture(scope="module")
def pool():
    with Pool(Project.around_or_bare(None), 1) as pool:
        yield pool
