"""A managed identity's grants through whole runs, without the engine: grant, prove, switch, revoke."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from clearance.azure import cloud
from clearance.azure.model import kinds
from clearance.azure.prove import federation
from clearance.azure.read.granted import FEDERATION, GRANTED, IDENTITY, ROLE
from clearance.core import propagation
from clearance.core.errors import ClearanceError
from clearance.core.findings import Severity
from clearance.kube.connection import Connection
from clearance.kube.issuer import read_issuer
from clearance.planning.run import Stage
from tests.azure.scene import CLIENT, SCOPE, TENANT
from tests.cloud.azure import AUDIENCE
from tests.cloud.server import ISSUER
from tests.support.servers import Reply
from tests.support.simulation import MemoryExecutor, SimulatedStack
from tests.support.sites import checks

CONTRIBUTOR, OWNER, READER = ({"role": role, "scope": SCOPE} for role in ("Contributor", "Owner", "Reader"))
HOLD = {"cluster": {"onError": "hold"}}


class Scene:
    """The shared sandbox's issuer is private, so here it goes by a public name."""

    def __init__(self, sandbox, org, azure):
        self.org, self.azure, self.subjects, self.blue = org, azure, org.capz(), org.cluster()
        self.stack = SimulatedStack(org.admin.api, connection=Connection(str(sandbox.kubeconfig)))
        self.issuer = read_issuer(org.admin.api, "issuer")
        self.principal = azure.register(CLIENT).principal
        azure.issuers[self.issuer.url] = self.issuer.keys
        azure.cloud.publish(self.issuer.keys)

    def config(self, *roles, pointed=True, kind="WorkloadIdentity", verify=True, wait=0, **managed):
        managed = {"resourceGroup": "rg", "issuers": {"main": ISSUER}, "subjects": self.subjects} | managed
        identity = {"name": "capz", "namespace": self.org.namespace, "type": kind}
        return {
            "verify": verify,
            "propagationSeconds": wait,
            "identities": [identity | {"managedIdentity": managed | {"roles": roles}}],
            "clusters": [self.blue | {"identity": "capz"}] if pointed else [],
        }

    def up(self, *roles, others=None, **options):
        report = self.stack.up(azure=self.config(*roles, **options), **others or {})
        for entry in self.azure.assignments.written() - {*self.assignments()}:
            self.azure.assignments.discard(entry)
        return report

    def assignments(self):
        specs = (entry.spec for entry in self.stack.state.remote.values())
        return [(self.principal, spec["role"], spec["scope"]) for spec in specs if spec["type"] == ROLE]

    def roles(self):
        return [role for role, _ in self.azure.roles_of(CLIENT)]

    def grant(self, remote):
        for entry in self.assignments():
            self.azure.assignments.add(entry)
        for spec in (entry.spec for entry in remote if entry.spec["type"] == FEDERATION):
            self.azure.federations.add((CLIENT, self.issuer.url, spec["subject"], spec["audience"]))
        ids = {"client_id": CLIENT, "tenant_id": TENANT, "principal_id": self.principal}
        return {entry.key: ids for entry in remote if entry.spec["type"] == IDENTITY}


@pytest.fixture
def scene(sandbox, org, azure, monkeypatch):
    scene, declare = Scene(sandbox, org, azure), MemoryExecutor.provision

    async def provision(executor, remote, adopted):
        await declare(executor, remote, adopted)
        return scene.grant(remote)

    monkeypatch.setattr(MemoryExecutor, "provision", provision)
    monkeypatch.setattr(federation, "read_issuer", lambda *_: replace(scene.issuer, url=ISSUER))
    monkeypatch.setattr(propagation, "_FIRST_PAUSE_SECONDS", 0.01)
    return scene


def test_up_waits_for_its_grants_and_a_preview_skips_them(scene, org, site, preview):
    for stage in (Stage.CHECK, Stage.PREVIEW):
        outcome = preview(site(stage=stage), **scene.config())
        assert (outcome.errors, "will only be made by `up`" in outcome.only("azure.verified").message) == (
            [],
            True,
        )
    scene.azure.cloud.propagation = 0.3
    report = scene.up(CONTRIBUTOR, wait=60)
    assert (checks(report.findings), checks(report.findings, Severity.SKIPPED)) == ([], [])
    assert (org.identity_of(), org.identity("capz")["spec"]["clientID"]) == ("capz", CLIENT)
    assert scene.up(CONTRIBUTOR).lines == []


def test_a_grant_that_does_not_arrive_in_time_switches_nothing(scene, org):
    scene.azure.cloud.propagation = 600
    with pytest.raises(ClearanceError, match="AADSTS70025"):
        scene.up(CONTRIBUTOR, wait=0.05)
    assert (org.identity_of(), org.identity("capz")) == (None, None)


def test_a_role_that_someone_revoked_is_reported_and_stops_nothing(scene, org):
    scene.up(CONTRIBUTOR, READER)
    revoked = next(entry for entry in scene.assignments())
    scene.azure.assignments.discard(revoked)
    scene.azure.assignments.add = lambda entry: None
    report = scene.up(CONTRIBUTOR, READER, wait=600)
    assert checks(report.findings) == ["azure.access-denied", "azure.role-missing"]
    assert report.outputs["azure"]["identities"][f"{org.namespace}/capz"]["type"] == "WorkloadIdentity"


def test_a_role_is_revoked_only_if_the_rest_suffices(scene):
    scene.up(CONTRIBUTOR)
    with pytest.raises(ClearanceError, match="Once the removed roles are revoked"):
        scene.up(READER)
    for _ in range(2):
        assert checks(scene.up(READER, others=HOLD).findings) == ["azure.lockout"]
        assert scene.roles() == ["Contributor", "Reader"]
    scene.up(OWNER)
    assert scene.roles() == ["Owner"]


def test_a_role_for_machines_alone_does_not_replace_contributor(scene):
    scene.up(CONTRIBUTOR)
    machines = {"role": "Virtual Machine Contributor", "scope": SCOPE}
    with pytest.raises(ClearanceError, match=r"(?s)azure\.lockout.*loadBalancers/write"):
        scene.up(machines)
    scene.up(machines, {"role": "Network Contributor", "scope": SCOPE})
    assert scene.roles() == ["Network Contributor", "Virtual Machine Contributor"]


@pytest.mark.parametrize("below", ["", "/providers/Microsoft.Network/virtualNetworks/shared"])
def test_a_narrower_role_must_still_reach_a_network_in_another_group(scene, org, below):
    org.cluster(networkSpec={"vnet": {"name": "shared", "resourceGroup": "hub"}})
    scene.up(CONTRIBUTOR)
    narrow = {"role": "Contributor", "scope": f"{SCOPE}/resourceGroups/blue"}
    with pytest.raises(ClearanceError, match=r"(?s)azure\.lockout.*virtualNetworks/read"):
        scene.up(narrow)
    network = {"role": "Network Contributor", "scope": f"{SCOPE}/resourceGroups/hub{below}"}
    assert checks(scene.up(narrow, network).findings) == []
    assert [scope for _, scope in scene.azure.roles_of(CLIENT)] == [narrow["scope"], network["scope"]]


def test_an_issuer_need_not_publish_a_key_that_only_verifies(scene):
    scene.issuer = replace(scene.issuer, keys=({"kid": "legacy", "kty": "RSA"}, *scene.issuer.keys))
    findings = scene.up(verify=False).findings
    assert (checks(findings), checks(findings, Severity.WARNING)) == ([], [])


def test_a_hold_right_after_a_rotation_does_not_bring_the_revoked_role_back(scene):
    scene.up(CONTRIBUTOR)
    scene.up(OWNER)
    assert checks(scene.up(READER, others=HOLD).findings) == ["azure.lockout"]
    assert scene.roles() == ["Owner", "Reader"]


def test_an_outage_revokes_nothing_unless_it_is_waived(scene, org):
    scene.up(CONTRIBUTOR, OWNER)
    down = Reply(503, {}, {"Retry-After": 60})
    scene.azure.cloud.interfere = lambda request: down if "resourceGroups" in request.path else None
    assert checks(scene.up(CONTRIBUTOR, others=HOLD).findings) == ["azure.unreachable"]
    assert scene.roles() == ["Contributor", "Owner"]
    subject = f"AzureCluster/{org.namespace}/blue"
    waiver = {"check": "azure.unreachable", "subject": subject, "until": "2999-01-01", "reason": "outage"}
    scene.up(CONTRIBUTOR, others={"waive": [waiver]})
    assert scene.roles() == ["Contributor"]


def test_a_role_that_the_identity_cannot_see_is_skipped(scene):
    report = scene.up({"role": "AcrPull", "scope": SCOPE}, pointed=False, wait=600)
    assert (checks(report.findings), checks(report.findings, Severity.SKIPPED)) == ([], ["azure.access"])


def test_what_the_engine_could_not_take_back_stops_the_run(scene, org):
    scene.up(CONTRIBUTOR)
    before = dict(scene.stack.state.remote)
    with pytest.raises(ClearanceError, match="would replace the managed identity"):
        scene.up(CONTRIBUTOR, resourceGroup="other", others=HOLD)
    with pytest.raises(ClearanceError, match=r"(?s)(?=.*would overwrite a role)(?=.*not among `issuers`)"):
        scene.up(CONTRIBUTOR, issuers={"main": f"{ISSUER}/"}, others=HOLD)
    with pytest.raises(ClearanceError, match="would delete the Azure identity"):
        scene.stack.up(azure={"identities": [org.declared("capz", "WorkloadIdentity")]})
    assert scene.stack.state.remote == before


@pytest.mark.parametrize(
    ("managed", "check", "words"),
    [
        ({"issuers": {"main": f"{ISSUER}/"}}, "azure.issuer", "not among `issuers`"),
        ({"subjects": ["system:serviceaccount:NAMESPACE:typo"]}, "azure.federation-mismatch", "CAPZ runs as"),
        ({"audience": "api://other"}, "azure.federation-mismatch", "CAPZ's token is for"),
    ],
)
def test_no_cluster_is_pointed_at_a_federation_that_cannot_work(scene, org, managed, check, words):
    org.capz(AUDIENCE)
    if "subjects" in managed:
        managed = {"subjects": [s.replace("NAMESPACE", org.namespace) for s in managed["subjects"]]}
    with pytest.raises(ClearanceError, match=words):
        scene.up(verify=False, **managed)
    assert (org.identity_of(), scene.stack.state.remote) == (None, {})
    assert checks(scene.up(verify=False, pointed=False, **managed).findings, Severity.WARNING) == [check]


def test_an_issuer_must_be_public_and_serve_an_rsa_key_of_the_cluster(scene, monkeypatch):
    scene.azure.cloud.publish([{"kid": "old", "kty": "RSA"}])
    with pytest.raises(ClearanceError, match="does not publish the key"):
        scene.up(verify=False)
    private = scene.issuer
    scene.issuer = replace(private, keys=({"kty": "EC", "crv": "P-256"},))
    with pytest.raises(ClearanceError, match="only RS256"):
        scene.up(verify=False)
    monkeypatch.setattr(federation, "read_issuer", read_issuer)
    with pytest.raises(ClearanceError, match="only inside a private network"):
        scene.up(verify=False, issuers={"main": private.url})


def test_no_cluster_is_pointed_at_a_node_identity_until_it_is_attached(scene, org):
    with pytest.raises(ClearanceError, match=r"azure\.not-attached"):
        scene.up(kind="UserAssignedMSI", issuers={})
    scene.up(kind="UserAssignedMSI", issuers={}, attached=True)
    assert org.identity_of() == "capz"
    assert checks(scene.up(kind="UserAssignedMSI", issuers={}).findings) == []


def test_the_ledger_guards_the_roles_of_an_identity_whose_mark_was_removed(scene, org):
    scene.up(CONTRIBUTOR)
    ref = kinds.IDENTITY.ref(org.namespace, "capz")
    org.admin.api.merge_patch(ref.path, str(ref), {"metadata": {"annotations": {GRANTED: None}}})
    for _ in range(3):
        assert checks(scene.up(READER, others=HOLD).findings) == ["azure.lockout"]
        assert scene.roles() == ["Contributor", "Reader"]
    for _ in range(3):
        with pytest.raises(ClearanceError, match="would replace the managed identity"):
            scene.up(CONTRIBUTOR, resourceGroup="other")
    scene.up(OWNER)
    assert (scene.roles(), scene.up(OWNER).lines) == (["Owner"], [])


def test_a_changed_role_waits_beside_the_old_one_of_its_name(scene):
    def work(role):
        return role | {"name": "work"}

    scene.up(work(CONTRIBUTOR))
    for passing in (CONTRIBUTOR, OWNER, CONTRIBUTOR):
        before = scene.roles()
        assert checks(scene.up(work(READER), others=HOLD).findings) == ["azure.lockout"]
        assert scene.roles() == [*before, "Reader"]
        scene.up(work(passing))
        assert (scene.roles(), scene.up(work(passing)).lines) == ([passing["role"]], [])


def mistype_the_group_twice(scene, monkeypatch, **settings):
    async def refuse(*_):
        raise LookupError("ResourceGroupNotFound")

    with monkeypatch.context() as patch:
        patch.setattr(MemoryExecutor, "provision", refuse)
        for group in ("rgg", "gr"):
            with pytest.raises(LookupError):
                scene.up(CONTRIBUTOR, resourceGroup=group, **settings)


def test_a_managed_identity_that_azure_never_made_is_not_guarded(scene, org, monkeypatch):
    plain = {"identities": [org.declared("capz", "WorkloadIdentity") | {"clientId": TENANT}]}
    scene.stack.up(azure=plain | {"clusters": [scene.blue | {"identity": "capz"}]})
    mistype_the_group_twice(scene, monkeypatch)
    scene.up(CONTRIBUTOR)
    assert org.identity("capz")["spec"]["clientID"] == CLIENT


def test_a_mistyped_adoption_can_be_corrected(scene, org, monkeypatch):
    plain = {"identities": [org.declared("capz", "WorkloadIdentity")]}
    scene.stack.up(azure=plain | {"clusters": [scene.blue | {"identity": "capz"}]})
    mistype_the_group_twice(scene, monkeypatch, adopt=True)
    scene.up(CONTRIBUTOR, adopt=True)
    spec = scene.stack.state.remote["azure", f"{org.namespace}/capz"].spec
    assert spec["attempts"] == [["gr", "capz"], ["rgg", "capz"]]
    assert scene.up(CONTRIBUTOR, adopt=True).lines == []


def test_a_mistyped_group_that_may_not_be_read_holds_up_no_later_run(monkeypatch):
    def in_azure(resource_group_name, **_):
        asked.append(resource_group_name)
        if resource_group_name == "rgg":
            raise RuntimeError("AuthorizationFailed")
        return SimpleNamespace(client_id=TENANT)

    asked, spec = [], {"group": "rg", "owner": "capz", "displaces": CLIENT, "attempts": [["rgg", "capz"]]}
    monkeypatch.setattr(cloud.managedidentity, "get_user_assigned_identity", in_azure)
    cloud.refuse_a_replacement(SimpleNamespace(spec=spec), None)
    assert asked == ["rg", "rgg"]


def test_an_adopted_identity_whose_mark_was_removed_is_not_replaced(scene, org, monkeypatch):
    def in_azure(resource_group_name, **_):
        return SimpleNamespace(client_id=CLIENT if resource_group_name == "rg" else TENANT)

    async def provision(executor, remote, adopted):
        for entry in remote:
            cloud.refuse_a_replacement(entry, None)
        return await grant(executor, remote, adopted)

    grant = MemoryExecutor.provision
    monkeypatch.setattr(MemoryExecutor, "provision", provision)
    monkeypatch.setattr(cloud.managedidentity, "get_user_assigned_identity", in_azure)
    plain = {"identities": [org.declared("capz", "WorkloadIdentity")]}
    scene.stack.up(azure=plain | {"clusters": [scene.blue | {"identity": "capz"}]})
    scene.up(CONTRIBUTOR, adopt=True)
    ref = kinds.IDENTITY.ref(org.namespace, "capz")
    org.admin.api.merge_patch(ref.path, str(ref), {"metadata": {"annotations": {GRANTED: None}}})
    for adopt in (True, False):
        with pytest.raises(ClearanceError, match="would replace the managed identity"):
            scene.up(CONTRIBUTOR, resourceGroup="other", adopt=adopt)
    assert checks(scene.up(READER, adopt=True, others=HOLD).findings) == ["azure.lockout"]
    assert scene.roles() == ["Contributor", "Reader"]


def test_a_narrower_role_must_still_reach_a_peered_network(scene, org):
    peering = {"remoteVnetName": "shared", "resourceGroup": "hub"}
    org.cluster(networkSpec={"vnet": {"name": "own", "peerings": [peering]}})
    scene.up(CONTRIBUTOR)
    narrow = {"role": "Contributor", "scope": f"{SCOPE}/resourceGroups/blue"}
    with pytest.raises(ClearanceError, match=r"(?s)azure\.lockout.*virtualNetworkPeerings/write"):
        scene.up(narrow)
    hub = f"{SCOPE}/resourceGroups/hub/providers/Microsoft.Network/virtualNetworks/shared"
    assert checks(scene.up(narrow, {"role": "Network Contributor", "scope": hub}).findings) == []
