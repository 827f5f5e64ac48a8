import pytest

from clearance.sandbox import world
from tests.spinnaker.support import Namespace


@pytest.fixture
def empty(admin, namespace, site):
    """A namespace without Spinnaker."""
    return Namespace(admin, namespace, site)


@pytest.fixture
def operated(empty):
    """A namespace in which the operator has installed Spinnaker."""
    empty.admin.apply(*world.operator_spinnaker(empty.name))
    return empty
