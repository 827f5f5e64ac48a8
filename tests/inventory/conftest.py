import pytest

from tests.inventory.estate import Estate


@pytest.fixture
def estate(sandbox):
    """Empty."""
    return Estate(sandbox)


@pytest.fixture(scope="session")
def inherited(sandbox):
    """With all four domains. No test may change it."""
    return Estate(sandbox).whole()
