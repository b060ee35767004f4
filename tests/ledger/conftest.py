import pytest

from leanevolve.ledger.store import Ledger

SETTINGS = '[ledger]\ndatabase = "book/ledger.sqlite"\nartifacts = "book/artifacts"\n'


@pytest.fixture
def ledger(workspace):
    (workspace / "leanevolve.toml").write_text(SETTINGS)
    with Ledger(workspace / "book/ledger.sqlite", workspace / "book/artifacts", True) as opened:
        yield opened


@pytest.fixture
def elsewhere(tmp_path_factory):
    """A folder with no ledger, in which runs go unrecorded."""
    return tmp_path_factory.mktemp("elsewhere")
