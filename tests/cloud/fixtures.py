"""Fixtures for a folder's conftest.py to import."""

import pytest

from clearance.kube.issuer import read_issuer
from clearance.sandbox import control_plane
from tests.cloud.server import ISSUER, loopback_cloud

_GOOGLE = ("sts", "iamcredentials", "cloudresourcemanager", "storage", "secretmanager", "pubsub")
HOSTS = (
    *(f"{service}.googleapis.com" for service in _GOOGLE),
    "login.microsoftonline.com",
    "management.azure.com",
    "graph.microsoft.com",
)


@pytest.fixture
def cloud(sandbox, tmp_path_factory, monkeypatch):
    """This process trusts it and uses its proxy. For the engine: `project.env |= cloud.environment`."""
    with loopback_cloud(tmp_path_factory.getbasetemp(), HOSTS) as running:
        for name, value in running.environment.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture
def public_sandbox(own_sandbox, cloud, monkeypatch):
    """A sandbox of its own whose tokens come from `ISSUER`, where the cloud publishes its keys."""
    monkeypatch.setattr(control_plane, "ISSUER", ISSUER)
    box = own_sandbox(demo_objects=False)
    cloud.publish(read_issuer(box.admin().api, "issuer").keys)
    return box
