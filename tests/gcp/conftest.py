import pytest

from tests.support.sites import site_for


@pytest.fixture
def nowhere(tmp_path):
    """The site of `clearance check --offline`."""
    return site_for(None, tmp_path, deploying=False, offline=True)
