"""`verify: true`, with the real MSAL against a loopback authority."""

import pytest

from clearance.azure.model.config import AzureConfig
from clearance.azure.prove import verification
from clearance.azure.prove.entra import Authority
from clearance.core.errors import ClearanceError
from clearance.core.findings import Severity
from tests.azure.authority import authority, refusal
from tests.azure.scene import (
    CLIENT,
    OTHER_CLIENT,
    PASSWORD,
    ROTATED,
    TENANT,
    certificate_pem,
    key_pem,
    rsa_key,
)
from tests.support.servers import Reply, closed_port, serve, silent_port
from tests.support.sites import checks


@pytest.fixture
def entra(tmp_path, monkeypatch):
    """Its `applications` and `reply` may be changed."""
    with authority(tmp_path, {CLIENT: [PASSWORD]}) as server:
        monkeypatch.setenv("SSL_CERT_FILE", server.ca_file)
        monkeypatch.setenv("no_proxy", "*")
        server.config = {"verify": True, "authorityHost": server.url}
        yield server


def sign_ins(entra):
    return [request.form for request in entra.requests if request.method == "POST"]


def test_only_a_new_credential_signs_in_and_only_once(org, namespace, up, entra):
    org.credential()
    config = entra.config | {"clusters": [org.cluster(), org.cluster(namespace=namespace)]}
    assert checks(up(**config).findings, Severity.OK).count("azure.verified") == 2
    up(**config)
    (form,) = sign_ins(entra)
    assert (form["grant_type"], form["client_secret"]) == ("client_credentials", PASSWORD)
    assert all(request.path.startswith(f"/{TENANT}/") for request in entra.requests)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"clientsecret": ROTATED}, "the password is wrong (AADSTS7000215)"),
        ({"clientid": OTHER_CLIENT}, "no application with this client id (AADSTS700016)"),
        ({"tenantid": OTHER_CLIENT}, "the tenant does not exist in this cloud (AADSTS90002)"),
    ],
)
def test_a_rejected_rotation_holds_its_cluster_alone(org, new_organization, up, entra, values, words):
    org.credential()
    blue, other = org.cluster(), new_organization()
    up(**entra.config, clusters=[blue])
    before = org.identity(), org.secret()
    org.credential(**values)
    other.credential()
    outcome = up(**entra.config, clusters=[blue, other.cluster()])
    finding = outcome.only("azure.credential-rejected")
    assert (finding.subject, outcome.blocks) == (f"AzureCluster/{org.namespace}/blue", False)
    assert words in finding.message
    assert ((org.identity(), org.secret()), other.password()) == (before, PASSWORD)
    assert ROTATED not in repr(outcome)


def test_a_certificate_proves_itself_by_a_signature(org, up, entra, key):
    def run(signer):
        pem = key_pem(signer) + certificate_pem(signer)
        return up(
            **entra.config, identities=[org.declared(type="ServicePrincipalCertificate", certificate=pem)]
        )

    entra.applications[CLIENT] = [key.public_key()]
    assert run(key).errors == []
    good = org.password("ci")
    rejected = run(rsa_key())
    assert "not registered" in rejected.only("azure.credential-rejected").message
    assert (rejected.blocks, org.password("ci")) == (True, good)


def test_a_password_that_really_is_a_guid_can_prove_it(org, up, entra):
    entra.applications[CLIENT] = [OTHER_CLIENT]
    outcome = up(**entra.config, identities=[org.declared(clientSecret=OTHER_CLIENT)])
    assert (outcome.errors, outcome.warnings, org.password("ci")) == (
        [],
        ["azure.password-is-id"],
        OTHER_CLIENT,
    )


@pytest.mark.parametrize(
    ("environment", "host", "scope"),
    [
        ("AzurePublicCloud", "login.microsoftonline.com", "management.core.windows.net//.default"),
        ("AzureChinaCloud", "login.chinacloudapi.cn", "management.core.chinacloudapi.cn/.default"),
        ("AzureUSGovernmentCloud", "login.microsoftonline.us", "management.core.usgovcloudapi.net/.default"),
    ],
)
def test_the_config_alone_chooses_the_cloud(org, preview, entra, environment, host, scope):
    assert Authority.of(AzureConfig(environment=environment)).host == f"https://{host}"
    org.credential()
    preview(
        **entra.config, environment=environment, clusters=[org.cluster(azureEnvironment="AzureGermanCloud")]
    )
    assert [form["scope"] for form in sign_ins(entra)] == [f"https://{scope}"]


def test_a_tenant_id_that_is_no_guid_never_reaches_a_url(org, preview, entra):
    org.credential(tenantid="common/../other")
    assert preview(**entra.config, clusters=[org.cluster()]).errors == ["azure.id-invalid"]
    assert entra.requests == []


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (refusal(7000222), "the password has expired"),
        (refusal(123456), "error?code=123456"),
        (Reply(401, {"error": PASSWORD}), "gives no code"),
        (Reply(200, f"<html>{PASSWORD}".encode()), "not that of Entra ID"),
        (Reply(200, {"expires_in": [PASSWORD]}), "not that of Entra ID"),
        (Reply(503, {}, {"Retry-After": 60}), "it answered 503"),
    ],
)
def test_odd_answers_are_errors_that_repeat_nothing(org, up, entra, caplog, reply, words):
    entra.reply = reply
    outcome = up(**entra.config, identities=[org.declared()])
    assert (words in repr(outcome.findings), outcome.blocks, org.secret("ci")) == (True, True, None)
    assert PASSWORD not in repr(outcome) + caplog.text


def test_a_redirect_is_not_followed(org, preview, entra):
    with serve(lambda _: Reply()) as elsewhere:
        entra.reply = Reply(307, headers={"Location": elsewhere.url})
        assert preview(**entra.config, identities=[org.declared()]).errors == ["azure.authority-unreachable"]
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("listener", "words"), [(silent_port, "in time"), (closed_port, "accept connections")]
)
def test_an_authority_that_does_not_answer(org, up, entra, listener, words):
    with listener() as port:
        config = {"verify": True, "authorityHost": f"https://127.0.0.1:{port}", "timeoutSeconds": 0.5}
        outcome = up(**config, identities=[org.declared()])
    assert words in outcome.only("azure.authority-unreachable").message


def test_an_untrusted_authority_gets_no_password(org, preview, entra, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    outcome = preview(**entra.config, identities=[org.declared()])
    assert ("not trusted" in outcome.only("azure.authority-unreachable").message, entra.requests) == (
        True,
        [],
    )
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", entra.ca_file)
    assert preview(**entra.config, identities=[org.declared()]).errors == []


def test_the_proxy_is_used_for_all_but_loopback(org, preview, entra, monkeypatch):
    with closed_port() as port:
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("no_proxy", "")
        assert preview(**entra.config, identities=[org.declared()]).errors == []
        # Only the proxy would look this name up.
        outcome = preview(verify=True, authorityHost="https://login.invalid", identities=[org.declared()])
    assert "proxy" in outcome.only("azure.authority-unreachable").message


def test_offline_opens_no_connection(org, site, preview, entra):
    offline = site(kubeconfig=None, offline=True, deploying=False)
    outcome = preview(offline, **entra.config, identities=[org.declared()])
    assert (outcome.only("azure.verified").severity, entra.requests) == (Severity.SKIPPED, [])


def test_a_missing_library_names_the_extra(org, preview, entra, monkeypatch):
    monkeypatch.setattr(verification, "find_spec", lambda _: None)
    with pytest.raises(ClearanceError, match=r"pulumi-clearance\[azure\]"):
        preview(**entra.config, identities=[org.declared()])
