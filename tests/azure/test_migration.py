"""azure-operator's look-up and decision table, against the real API server."""

import pytest

from clearance.azure.model.kinds import IDENTITY, MANAGED_BY, MOVE, MOVE_HIERARCHY, ORGANIZATION
from clearance.azure.read import legacy
from clearance.kube.kinds import SECRET
from clearance.kube.metadata import labels, secret_value
from clearance.planning.ownership import OWNER
from clearance.planning.plan import Mode
from clearance.sandbox.world import secret
from tests.azure.scene import (
    CLIENT,
    MIGRATED,
    OTHER_CLIENT,
    PASSWORD,
    ROTATED,
    SUBSCRIPTION,
    TENANT,
    legacy_secret,
    reference,
)

PLATFORM_PASSWORD = "the-platforms-own"


@pytest.fixture
def default_credential(admin, org):
    """The same in every test, so that parallel ones can share it."""
    admin.apply(
        legacy_secret("giantswarm", "credential-default", "giantswarm", clientsecret=PLATFORM_PASSWORD)
    )


@pytest.fixture
def migrated(org, up):
    """The config after whose first run blue is migrated."""
    org.credential()
    config = {"clusters": [org.cluster()]}
    up(**config)
    return config


def discovering(*namespaces):
    return {"discover": True, "namespaces": list(namespaces)}


def test_clusters_of_a_namespace_share_one_complete_identity(org, up):
    org.credential()
    org.cluster()
    org.cluster("green")
    outcome = up(**discovering(org.namespace))
    assert (outcome.errors, outcome.warnings) == ([], [])
    assert org.identity()["spec"] == {
        "type": "ServicePrincipal",
        "clientID": CLIENT,
        "tenantID": TENANT,
        "clientSecret": {"name": MIGRATED, "namespace": org.namespace},
        "allowedNamespaces": {"list": [org.namespace]},
    }
    shared = {MANAGED_BY: "clearance", ORGANIZATION: org.name}
    assert labels(org.identity()) == shared | {MOVE_HIERARCHY: "true"}
    assert labels(org.secret()) == shared | {MOVE: "true"}
    assert (list(org.secret()["data"]), org.password()) == (["clientSecret"], PASSWORD)
    assert org.spec()["identityRef"] == org.spec("green")["identityRef"] == reference(org.namespace, MIGRATED)
    assert all(thing.retain for thing in (*outcome.plan.objects, *outcome.plan.patches))
    assert outcome.plan.outputs["clusters"][f"{org.namespace}/green"] == f"{org.namespace}/{MIGRATED}"


def test_a_secret_in_giantswarm_is_found_and_not_moved(org, up, admin):
    source = org.credential(org.name, "giantswarm")
    before = admin.get(source)
    up(clusters=[org.cluster()])
    assert org.password(f"org-credential-{org.name}") == PASSWORD
    assert (admin.get(source), org.secret(org.name)) == (before, None)


def test_the_organizations_namespace_comes_first(org, up):
    org.credential(org.name, "giantswarm", clientsecret=ROTATED)
    org.credential()
    up(clusters=[org.cluster()])
    assert (org.identity_of(), org.password()) == (MIGRATED, PASSWORD)


def test_the_default_credential_must_be_allowed(org, up, default_credential):
    org.credential("credential-default")
    config = {"clusters": [org.cluster()]}
    refused = up(**config)
    assert "allowDefaultCredential" in refused.only("azure.credential-missing").remedy
    assert (refused.plan.objects, org.identity_of()) == ([], None)
    assert up(**config, allowDefaultCredential=True).errors == []
    assert org.password(org.identity_of()) == PLATFORM_PASSWORD
    assert labels(org.identity("org-credential-default"))[ORGANIZATION] == "giantswarm"


def test_a_deleted_legacy_secret_changes_nothing(org, up, admin, migrated, default_credential):
    admin.delete(SECRET.ref(org.namespace, "credential-k7"))
    outcome = up(**migrated, allowDefaultCredential=True)
    assert (outcome.errors, outcome.warnings) == ([], ["azure.legacy-gone"])
    assert [desired.mode for desired in outcome.plan.objects] == [Mode.HOLD, Mode.HOLD]
    assert [patch.purpose for patch in outcome.plan.patches] == ["identity"]
    assert (org.identity_of(), org.password()) == (MIGRATED, PASSWORD)

    admin.delete(SECRET.ref(org.namespace, MIGRATED))
    assert up(**migrated).errors == ["azure.secret-missing"]


@pytest.mark.parametrize(
    ("values", "check"),
    [
        ({"clientsecret": ""}, "azure.key-missing"),
        ({"tenantid": " \n"}, "azure.key-missing"),
        ({"clientid": ROTATED}, "azure.id-invalid"),
        ({"subscriptionid": "production"}, "azure.id-invalid"),
        ({"tenantid": "../elsewhere"}, "azure.id-invalid"),
        ({"clientsecret": OTHER_CLIENT}, "azure.password-is-id"),
        ({"clientsecret": f"{ROTATED}\n"}, "azure.password-whitespace"),
        ({"clientsecret": None}, "azure.key-missing"),
    ],
)
def test_a_bad_credential_holds_its_cluster_alone(org, new_organization, up, migrated, values, check):
    org.credential(**values)
    other = new_organization()
    other.credential()
    outcome = up(clusters=[*migrated["clusters"], other.cluster()])
    finding = outcome.only(check)
    assert (finding.subject, finding.path) == (f"AzureCluster/{org.namespace}/blue", ("clusters", 0))
    assert f"Secret/{org.namespace}/credential-k7" in finding.message
    assert (outcome.errors, outcome.blocks) == ([check], False)
    assert (org.password(), other.identity_of()) == (PASSWORD, MIGRATED)
    assert ROTATED not in repr(outcome)


def test_a_password_that_is_not_text_is_missing(org, up, admin):
    admin.patch(org.credential(), {"data": {"azure.azureoperator.clientsecret": "//4="}})
    assert up(clusters=[org.cluster()]).errors == ["azure.key-missing"]


def test_ids_lose_their_newline(org, up):
    org.credential(clientid=f"{CLIENT}\n", subscriptionid=f"{SUBSCRIPTION}\r\n")
    up(clusters=[org.cluster(subscriptionID=None)])
    assert (org.identity()["spec"]["clientID"], org.spec()["subscriptionID"]) == (CLIENT, SUBSCRIPTION)


def test_several_matches_replace_nothing(org, up, migrated):
    org.credential("credential-a1", clientsecret=ROTATED)
    outcome = up(**migrated)
    assert "credential-a1" in outcome.only("azure.credential-ambiguous").message
    assert (outcome.blocks, org.identity_of(), org.password()) == (False, MIGRATED, PASSWORD)


def test_another_legacy_secret_gives_a_new_identity_and_spares_the_old(org, up, admin, migrated):
    admin.delete(SECRET.ref(org.namespace, "credential-k7"))
    org.credential("credential-z9", clientsecret=ROTATED)
    assert up(**migrated).errors == []
    assert (org.password(org.identity_of()), org.password()) == (ROTATED, PASSWORD)


def test_a_label_alone_copies_no_password(org, up, namespace, admin):
    org.credential()
    outsider = org.cluster(namespace=namespace)
    outcome = up(**discovering(namespace))
    assert (outcome.warnings, outcome.plan.objects) == (["azure.outside-organization"], [])
    up(clusters=[outsider])
    copy = SECRET.ref(namespace, MIGRATED)
    assert secret_value(admin.get(copy), "clientSecret") == PASSWORD.encode()

    org.credential(clientsecret=ROTATED)
    assert up(**discovering(namespace)).warnings == ["azure.outside-organization"]
    assert secret_value(admin.get(copy), "clientSecret") == PASSWORD.encode()


def test_the_operators_objects_are_taken_over_with_their_repairs(org, up):
    org.credential()
    org.operators_pair(allowedNamespaces={"list": ["guests"]})
    assert up(clusters=[org.cluster(identityRef={"name": MIGRATED})]).errors == []
    assert org.identity()["spec"]["allowedNamespaces"] == {"list": ["guests", org.namespace]}
    assert (org.password(), secret_value(org.secret(), "other")) == (PASSWORD, b"kept")
    assert labels(org.identity())[MANAGED_BY] == labels(org.secret())[MANAGED_BY] == "clearance"
    assert org.spec()["identityRef"] == reference(org.namespace, MIGRATED)


def test_an_identity_of_another_type_is_not_overwritten(org, up):
    org.credential()
    org.operators_pair(type="WorkloadIdentity")
    assert up(clusters=[org.cluster()]).errors == ["azure.type-immutable"]
    assert (org.password(), org.identity_of()) == ("stale", None)


@pytest.mark.parametrize(("allowed", "errors"), [({}, []), (None, ["azure.namespace-not-allowed"])])
def test_someone_elses_identity_is_checked_and_left_alone(org, up, allowed, errors):
    org.credential()
    org.foreign_identity(MIGRATED, **({} if allowed is None else {"allowedNamespaces": allowed}))
    outcome = up(clusters=[org.cluster(identityRef={"name": MIGRATED}, subscriptionID=None)], adopt=True)
    assert (outcome.errors, outcome.blocks, outcome.plan.objects, outcome.plan.patches) == (
        errors,
        False,
        [],
        [],
    )


def test_another_stacks_identity_is_left_alone(org, up, admin, migrated):
    admin.patch(
        IDENTITY.ref(org.namespace, MIGRATED), {"metadata": {"annotations": {OWNER: "clearance/other"}}}
    )
    outcome = up(**migrated)
    assert (outcome.errors, outcome.plan.objects, outcome.plan.patches) == ([], [], [])
    assert "clearance/other, so this one does not rotate" in outcome.only("azure.migration").message


def test_a_visitor_neither_changes_nor_enters_an_identity(org, new_organization, up, migrated):
    visitor = new_organization()
    visitor.credential(clientsecret=ROTATED)
    visitor.cluster(identityRef=reference(org.namespace, MIGRATED))
    outcome = up(**discovering(org.namespace, visitor.namespace))
    assert outcome.only("azure.namespace-not-allowed").subject == f"AzureCluster/{visitor.namespace}/blue"
    assert (org.password(), visitor.secret()) == (PASSWORD, None)


@pytest.mark.parametrize("name", ["mistyped", "org-credential-k8", "a/b"])
def test_a_reference_to_a_missing_identity_is_never_replaced(org, up, name):
    org.credential()
    outcome = up(clusters=[org.cluster(identityRef={"name": name})])
    assert (outcome.errors, outcome.blocks) == (["azure.identity-missing"], False)
    assert (org.identity_of(), org.secret()) == (name, None)


def test_a_strangers_secret_holds_the_identity_and_the_patch(org, up, admin):
    org.credential()
    admin.apply(secret(org.namespace, MIGRATED, {"clientSecret": "theirs"}))
    config = {"clusters": [org.cluster()]}
    outcome = up(**config)
    assert (outcome.errors, outcome.blocks) == (["cluster.ownership"], False)
    assert (org.password(), org.identity(), org.identity_of()) == ("theirs", None, None)
    up(**config, adopt=True)
    assert (org.password(), org.identity_of()) == (PASSWORD, MIGRATED)


def test_two_legacy_names_cannot_share_an_identity(org, new_organization, up):
    guest = new_organization()
    org.credential()
    guest.credential("k7", clientsecret=ROTATED)
    blue, green = org.cluster(), guest.cluster("green", org.namespace)
    assert up(clusters=[blue, green]).errors == ["azure.name-collision"] * 2
    assert org.secret() is None

    up(clusters=[blue])
    assert up(clusters=[blue, green]).only("azure.name-collision").subject.endswith("/green")
    assert (org.password(), org.identity_of("green")) == (PASSWORD, None)


def test_a_declared_identity_is_not_overwritten_even_after_its_removal(org, up):
    org.credential()
    config = {"clusters": [org.cluster()]}
    assert up(**config, identities=[org.declared(MIGRATED, clientSecret=ROTATED)]).errors == [
        "azure.name-collision"
    ]
    assert up(**config).errors == ["azure.name-collision"]
    assert org.password() == ROTATED


def test_a_listed_cluster_that_does_not_exist_stops_the_run(org, up):
    outcome = up(clusters=[{"name": "bleu", "namespace": org.namespace}])
    assert (outcome.errors, outcome.blocks) == (["azure.cluster-missing"], True)


def test_the_default_is_not_read_unless_it_is_allowed(org, site, default_credential):
    assert legacy.find_secrets(site().reader, "giantswarm", allow_default=False) == []
