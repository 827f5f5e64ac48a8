"""The pure rules: names, namespaces, credentials and the config."""

import re
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import PrivateFormat
from hypothesis import given
from hypothesis import strategies as st

from clearance.azure.model import roles
from clearance.azure.model.access import Access
from clearance.azure.model.config import KEY, AzureConfig
from clearance.azure.model.kinds import IDENTITY
from clearance.azure.model.managed_identity import ManagedIdentityConfig
from clearance.azure.read.capz import IdentitySpec, read_cluster, read_spec
from clearance.azure.read.certificate import check_certificate
from clearance.azure.read.legacy import identity_name, organization_namespace
from clearance.core import clock
from clearance.core.config import parse
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Severity
from clearance.core.unknown import UNKNOWN
from tests.azure.scene import CLIENT, PASSWORD, SUBSCRIPTION, TENANT, certificate_pem, key_pem, rsa_key

SCOPE = f"/subscriptions/{SUBSCRIPTION}"
KEYS = st.sampled_from(
    ["identityRef", "subscriptionID", "allowedNamespaces", "list", "selector", "name", "type"]
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    ("organization", "namespace"),
    [
        ("Acme_Corp", "org-acme-corp"),
        ("", "org"),
        ("_a._b_", "org-a-b"),
        ("a--b", "org-a--b"),
        ("x" * 63, "org-" + "x" * 59),
    ],
)
def test_the_organizations_namespace(organization, namespace):
    assert organization_namespace(organization) == namespace


@given(st.text())
def test_any_organization_gives_a_harmless_name(organization):
    assert re.fullmatch(r"org(-[a-z0-9-]{0,59})?", organization_namespace(organization))


def test_one_prefix_is_dropped_from_a_legacy_name():
    names = ["credential-k7", "k7", "credential-credential-k7"]
    assert list(map(identity_name, names)) == ["org-credential-k7"] * 2 + ["org-credential-credential-k7"]


@given(ANYTHING)
def test_any_spec_is_read_or_reported(spec):
    manifest = {"metadata": {"name": "a", "namespace": "b"}, "spec": spec}
    for read in (read_cluster(manifest), read_spec(IdentitySpec, IDENTITY.ref("b", "a"), manifest)):
        assert not isinstance(read, Finding) or read.check == "azure.malformed"


def expression(operator, *values):
    return {"selector": {"matchExpressions": [{"key": "team", "operator": operator, "values": list(values)}]}}


@pytest.mark.parametrize(
    ("allowed", "admitted"),
    [
        (None, False),
        ({}, True),
        ({"list": None, "selector": None}, True),
        ({"list": []}, False),
        ({"selector": {}}, False),
        ({"list": ["here"]}, True),
        ({"list": ["there"], "selector": {"matchLabels": {"team": "a"}}}, True),
        ({"selector": {"matchLabels": {"team": "a", "tier": "1"}}}, False),
        (expression("In", "a", "b"), True),
        (expression("NotIn", "a"), False),
        (expression("NotIn", "b"), True),
        (expression("Exists"), True),
        (expression("DoesNotExist"), False),
    ],
)
def test_who_is_admitted(allowed, admitted):
    access = IdentitySpec.model_validate({"allowedNamespaces": allowed}).allowed_namespaces
    assert access.admits("here", {"team": "a"}) is admitted
    assert access.including("here").admits("here", {})
    assert access.including("here").is_everybody == access.is_everybody


def test_a_selector_needs_labels():
    assert Access.model_validate(expression("Exists")).admits("here", None) is None


def test_certificates(key):
    other, curve = rsa_key(), ec.generate_private_key(ec.SECP256R1())
    good = certificate_pem(key) + key_pem(key)
    cases = {
        good: "credential",
        good.replace("\n", "\r\n"): "credential",
        key_pem(key, form=PrivateFormat.TraditionalOpenSSL)
        + certificate_pem(other)
        + certificate_pem(key): "credential",
        certificate_pem(key) + key_pem(other): "certificate-key-mismatch",
        certificate_pem(key, starts=-9, ends=-1) + key_pem(key): "certificate-expired",
        certificate_pem(key, starts=2) + key_pem(key): "certificate-not-yet-valid",
        certificate_pem(key, ends=20) + key_pem(key): "certificate-expiring",
        certificate_pem(key): "certificate-invalid",
        key_pem(key): "certificate-invalid",
        good + key_pem(other): "certificate-invalid",
        good.replace("\n", " "): "certificate-invalid",
        certificate_pem(key) + key_pem(key, b"secret"): "certificate-invalid",
        certificate_pem(curve) + key_pem(curve): "certificate-invalid",
    }
    found = [check_certificate(pem, "subject", clock.now()).check for pem in cases]
    assert found == [f"azure.{check}" for check in cases.values()]


def test_a_certificates_finding_is_the_same_tomorrow(key):
    pem = certificate_pem(key, ends=20) + key_pem(key)
    today, tomorrow = (check_certificate(pem, "s", clock.now() + timedelta(days=days)) for days in (0, 1))
    assert today == tomorrow


@given(cut=st.integers(0, 900), noise=st.text(max_size=3))
def test_a_damaged_certificate_gives_a_finding(key, cut, noise):
    pem = certificate_pem(key)
    finding = check_certificate(pem[:cut] + noise + pem[cut + 8 :], "s", clock.now())
    assert finding.severity is Severity.ERROR


def identity(**keys):
    entry = {
        "name": "capz",
        "namespace": "org",
        "type": "WorkloadIdentity",
        "clientId": CLIENT,
        "tenantId": TENANT,
    }
    return {"identities": [entry | keys]}


def managed(**keys):
    keys = {"resourceGroup": "rg", "issuers": {"main": "https://issuer.example"}} | keys
    return identity(clientId=None, tenantId=None, managedIdentity=keys)


@pytest.mark.parametrize(
    ("config", "path", "words"),
    [
        (identity(clientId=PASSWORD), "identities[0].clientId", "not a GUID"),
        (identity(tenantId=f"{TENANT}\n"), "identities[0].tenantId", "not a GUID"),
        (identity(clientId=None, clientID=CLIENT), "identities[0].clientID", "Did you mean `clientId`?"),
        (identity(tenantId=None), "identities[0]", "needs `tenantId`"),
        (identity(type="ServicePrincipal"), "identities[0]", "needs `clientSecret`"),
        (identity(clientSecret=PASSWORD), "identities[0]", "takes no `clientSecret`"),
        (identity(type="ServicePrincipalCertificate"), "identities[0]", "needs `certificate`"),
        (identity(type="workloadidentity"), "identities[0].type", "'WorkloadIdentity'"),
        (identity(allowedNamespaces={}), "identities[0].allowedNamespaces", "`all: true`"),
        (identity(allowedNamespaces={"list": None}), "identities[0].allowedNamespaces", "`list: []`"),
        (identity(allowedNamespaces={"list": [], "all": True}), "identities[0].allowedNamespaces", "clearly"),
        (identity(allowedNamespaces={"selector": {"team": "a"}}), "selector.team", "matchLabels"),
        (identity(allowedNamespaces=expression("In")), "matchExpressions[0]", "Give `values`"),
        (identity(managedIdentity={"resourceGroup": "rg"}), "identities[0]", "takes no `clientId`"),
        (managed(issuers={}), "identities[0]", "Without an issuer"),
        (managed(name="a.b"), "identities[0]", "managedIdentity.name"),
        (managed(issuers={"main": "http://issuer.example"}), "issuers.main", "https URL"),
        (managed(issuers={"a": "https://i.example", "b": "https://i.example"}), "managedIdentity", "twice"),
        (managed(roles=[{"role": "Contributer", "scope": SCOPE}]), "roles[0].role", "`Contributor`?"),
        (managed(roles=[{"role": "Reader", "scope": SUBSCRIPTION}]), "roles[0].scope", "/subscriptions/GUID"),
        (managed(roles=[{"role": "Reader", "scope": UNKNOWN}]), "roles[0]", "Add `name`"),
        (
            managed(roles=[{"role": r, "scope": SCOPE} for r in ("reader", roles.BUILT_IN["Reader"])]),
            "managedIdentity",
            "twice",
        ),
        ({"identities": identity()["identities"] * 2}, KEY, "org/capz is listed twice"),
        (
            identity() | {"clusters": [{"name": "a", "namespace": "org", "identity": "capx"}]},
            KEY,
            "`org/capz`?",
        ),
        ({"authorityHost": "http://login.example"}, "authorityHost", "https address"),
    ],
)
def test_bad_config(config, path, words):
    with pytest.raises(ClearanceError) as refusal:
        parse(AzureConfig, config, KEY)
    (finding,) = refusal.value.findings
    assert finding.subject.endswith(path)
    assert words in f"{finding.message} {finding.remedy}"
    assert PASSWORD not in str(refusal.value)


@given(
    st.sets(
        st.text(st.characters(categories=["L", "N", "Pd"], include_characters=":."), min_size=1),
        min_size=1,
        max_size=20,
    )
)
def test_federated_credentials_get_valid_and_distinct_names(subjects):
    config = ManagedIdentityConfig(
        resource_group="rg", issuers={"m" * 40: "https://i.example"}, subjects=subjects
    )
    names = {federation.name for federation in config.federations()}
    assert len(names) == len(subjects)
    assert all(re.fullmatch(r"[a-zA-Z0-9][a-zA-Z0-9_-]{2,119}", name) for name in names)
