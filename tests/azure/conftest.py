from dataclasses import dataclass

import pytest

from clearance.azure.domain import DOMAIN
from clearance.azure.model.config import KEY, AzureConfig
from clearance.core.config import parse
from clearance.core.findings import Severity, ordered
from tests.azure.scene import CLIENT, PASSWORD, SCOPE, TENANT, Organization, rsa_key
from tests.cloud.azure import Azure
from tests.cloud.fixtures import HOSTS, public_sandbox
from tests.cloud.server import loopback_cloud
from tests.support.sites import Evaluated, checks

__all__ = ["public_sandbox"]


@dataclass
class Outcome:
    plan: Evaluated
    findings: list

    @property
    def errors(self):
        return checks(self.findings)

    @property
    def warnings(self):
        return checks(self.findings, Severity.WARNING)

    @property
    def blocks(self):
        return any(finding.blocks for finding in self.findings)

    @property
    def stored(self):
        """What reaches the state, and so must be the same on the next run."""
        notable = [finding for finding in self.findings if finding.severity is not Severity.OK]
        return notable, self.plan.objects, self.plan.patches, self.plan.outputs

    def only(self, check):
        (finding,) = [f for f in self.findings if f.check == check and f.severity is not Severity.OK]
        return finding


@pytest.fixture
def new_organization(admin):
    return lambda: Organization(admin)


@pytest.fixture
def org(new_organization):
    return new_organization()


@pytest.fixture
def preview(site):
    def run(where=None, **config):
        where = where or site()
        planned = Evaluated(DOMAIN, parse(AzureConfig, config, KEY), where)
        return Outcome(planned, ordered(planned.findings))

    return run


@pytest.fixture
def up(site, preview):
    """Lands the plan as if every error were waived, and shows that the next run would plan the same."""

    def run(adopt=False, **config):
        outcome = preview(site(adopt=adopt), **config)
        outcome.plan.land()
        assert preview(site(adopt=adopt), **config).stored == outcome.stored
        return outcome

    return run


@pytest.fixture(scope="session")
def shared_cloud(tmp_path_factory):
    """One for all tests, since trusting a new CA takes longer than most of them."""
    with loopback_cloud(tmp_path_factory.mktemp("cloud"), HOSTS) as running:
        yield running


@pytest.fixture
def cloud(sandbox, shared_cloud, monkeypatch):
    for name, value in shared_cloud.environment.items():
        monkeypatch.setenv(name, value)
    for name, value in vars(shared_cloud).items():
        monkeypatch.setattr(shared_cloud, name, [] if isinstance(value, list) else value)
    return shared_cloud


@pytest.fixture
def azure(cloud):
    """Under Azure's real host names, with one service principal that may manage the subscription."""
    running = Azure(cloud, TENANT)
    running.register(CLIENT, PASSWORD, Contributor=SCOPE)
    return running


@pytest.fixture(scope="session")
def key():
    return rsa_key()
