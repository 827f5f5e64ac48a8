"""One table of clouddriver's keys, wherever an account is written."""

import json

import pytest
from jsonschema import Draft202012Validator

from clearance.core.findings import Severity
from clearance.core.unknown import b64
from clearance.spinnaker.model.providers import DOCKER, KUBERNETES
from clearance.stack.schema import schema
from tests.spinnaker.support import OFFLINE, check, docker, kubeconfig, kubernetes, only, provider, service
from tests.support.sites import checks

SA = {"name": "a", "serviceAccount": True}
KEY = json.dumps({"type": "service_account", "client_email": "gce@acme.example", "private_key": "key"})


def offline(*accounts, **section):
    return check(*accounts, validation=OFFLINE, **section)


def in_profile(prefix, entry, **profile):
    return offline(service=service(profiles={"clouddriver": {prefix: provider(entry), **profile}}))


def everywhere(settings):
    """The findings about one Kubernetes account: in a stack, in a service's config, and in its profile."""
    in_config = offline(service=service({"kubernetes": provider(SA | settings)}))
    return [offline(kubernetes("a", settings)), in_config, in_profile("kubernetes", SA | settings)]


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"cacheIntervalSeconds": "30s"}, "cacheIntervalSeconds"),
        ({"cache-interval-seconds": "30s"}, "cacheIntervalSeconds"),
        ({"CACHE_THREADS": 2**31}, "cacheThreads"),
        ({"metrics": "maybe"}, "metrics"),
        ({"customResources": ["Widget.example.com"]}, "customResources[0]"),
        ({"customResources": [{"kind": "Widget.example.com"}]}, "customResources[0]"),
        ({"custom-resources[0].versioned": "maybe"}, "customResources[0].versioned"),
        ({"permissions": {"DEPLOY": ["ops"]}}, "permissions.DEPLOY"),
        ({"permissions.DEPLOY[0]": "ops"}, "permissions.DEPLOY[0]"),
    ],
)
def test_what_would_stop_clouddriver_is_an_error_everywhere(settings, key):
    for findings in everywhere(settings):
        message = only(findings, "account.invalid").message
        assert (checks(findings), f"`{key}`" in message, "not start" in message) == (
            ["account.invalid"],
            True,
            True,
        )


def test_an_empty_value_stops_clouddriver_unless_halyard_or_we_drop_it():
    assert [checks(f) for f in everywhere({"cacheThreads": None})] == [[], [], ["account.invalid"]]
    refused = [bool(checks(f)) for f in everywhere({"rawResourcesEndpointConfig": {}})]
    assert refused == [True, False, True]


@pytest.mark.parametrize(
    "settings",
    [
        {"cacheThreads": "2", "kinds": [], "debug": "yes", "namespaces": "a, b", "providerVersion": "V2"},
        {"permissions": {"read": ["Ops"], "WRITE": "ops "}},
        {"customResources": [{"kubernetes-kind": "A.b", "deployPriority": 50}]},
        {"cacheThreads": "${THREADS:2}"},
    ],
)
def test_what_spring_converts_passes(settings):
    for findings in everywhere(settings):
        assert checks(findings) + checks(findings, Severity.WARNING) == []


@pytest.mark.parametrize(
    ("settings", "check_id", "words"),
    [
        ({"namespace": ["ci"]}, "account.unknown-key", "Did you mean `namespaces`"),
        ({"permission": {"READ": ["dev"]}}, "account.unknown-key", "Did you mean `permissions`"),
        ({"enabled": False}, "account.unknown-key", "drops `enabled`"),
        ({"cachingPolicies": [{"kubernetesKind": "pod", "max": 1}]}, "account.unknown-key", "[0].max"),
        ({"permissions": {"READ": [], "WRITE": []}}, "account.permissions", "open to everyone"),
        ({"permissions": {"READ": ["dev"], "WRITE": ["Dev", "ops"]}}, "account.permissions", "WRITE: ops."),
        ({"namingStrategy": "labels"}, "kubernetes.naming-strategy", "skips the account"),
        ({"cacheThreads": "${THREADS}"}, "account.placeholder", "a whole number"),
        ({"environment": "encrypted:vault!e:e!p:p!k:k"}, "reference.plugin", "no sign of the plugin"),
        ({"environment": "encrypted:s3!bucket"}, "reference.invalid", "as it stands"),
        ({"environment": "encrypted:noop!v:a!hush:c"}, "reference.invalid", "does not know"),
    ],
)
def test_what_clouddriver_would_drop_is_a_warning_everywhere(settings, check_id, words):
    for findings in everywhere(settings):
        assert (checks(findings), checks(findings, Severity.WARNING)) == ([], [check_id])
        assert (words in str(only(findings, check_id)), "hush" in str(findings)) == (True, False)


def test_a_known_key_is_written_in_one_spelling_and_an_unknown_one_as_it_came():
    entry = {"omit-kinds": ["a"], "omitKinds[1]": "b", "DEBUG": "off", "permissions.read": "a,b", "x-y.z": {}}
    assert KUBERNETES.respell(entry) == {
        "omitKinds": ["a", "b"],
        "debug": False,
        "permissions": {"READ": ["a", "b"]},
        "x-y.z": {},
    }


@pytest.mark.parametrize(
    "sign",
    [{"secrets.vault": {"enabled": True}}, {"spinnaker": {"extensibility": {"plugins": {"A.Vault": {}}}}}],
)
def test_a_sign_of_the_vault_plugin_ends_the_warning(sign):
    findings = in_profile("kubernetes", SA | {"environment": "encrypted:vault!e:e!p:p!k:k"}, **sign)
    assert checks(findings, Severity.WARNING) == []


def test_a_bare_address_gets_its_scheme_from_us_or_from_halyard_but_not_from_clouddriver():
    entry = {"name": "hub", "address": "registry.example.com"}
    assert DOCKER.complete(entry)["address"] == "https://registry.example.com"
    assert checks(offline(docker("hub", entry["address"]))) == []
    assert checks(offline(service=service({"dockerRegistry": provider(entry)}))) == []
    assert checks(in_profile("docker-registry", entry)) == ["docker.address"]


def test_settings_that_clouddriver_refuses_together():
    both = {"rawResourcesEndpointConfig": {"kindExpressions": ["a"], "omitKindExpressions": ["b"]}}
    regex = docker("hub", "h", repositories=["a"]) | {"settings": {"repositoriesRegex": "a.*"}}
    assert checks(offline(kubernetes("a", both), regex)) == ["account.exclusive"] * 2


def test_an_aws_account_needs_a_real_id_and_some_role():
    assert checks(in_profile("aws", {"name": "a", "accountId": "deploy-role"})) == ["account.invalid"]
    entry = {"name": "a", "accountId": "012345678901"}
    assert checks(in_profile("aws", entry), Severity.WARNING) == ["aws.assume-role"]
    assert checks(in_profile("aws", entry, **{"aws.defaultAssumeRole": "role/r"}), Severity.WARNING) == []


@pytest.mark.parametrize(("text", "errors"), [(KEY, []), (KEY[:-9], ["google.key"]), ("[]", ["google.key"])])
def test_a_google_key_must_be_whole(tmp_path, text, errors):
    (tmp_path / "key.json").write_text(text)
    account = {"name": "g", "type": "Google", "google": {"project": "p", "jsonPath": "key.json"}}
    assert checks(offline(account, folder=tmp_path)) == errors
    account["google"]["jsonPath"] = str(tmp_path / "key.json")
    assert checks(check(account)) == errors


def test_a_kubeconfig_is_read_without_a_network():
    findings = offline(
        kubernetes("context", {"context": "production"}, kubeconfig=kubeconfig("https://127.0.0.1:1")),
        kubernetes("junk", kubeconfig="not a kubeconfig"),
        kubernetes("home", kubeconfig=kubeconfig("https://127.0.0.1:1", tokenFile="/home/ann/token")),
        kubernetes("pod", kubeconfig=kubeconfig("https://127.0.0.1:1", tokenFile="/var/run/secrets/token")),
    )
    errors = {f.subject: f.check for f in findings if f.severity is Severity.ERROR}
    assert errors == {f"account/{name}": "kubernetes.kubeconfig" for name in ("context", "junk", "home")}


@pytest.mark.parametrize("password", ["hush/hush", "12/hush", "hush?x", "hush#x"])
def test_a_login_that_breaks_its_url_is_refused_and_not_shown(password):
    url = f"https://ci:{password}@127.0.0.1:1"
    findings = check(kubernetes("a", kubeconfig=kubeconfig(url)), docker("b", url))
    assert (checks(findings), "ci:" in str(findings)) == (["account.invalid", "kubernetes.kubeconfig"], False)


@pytest.mark.parametrize(
    "user",
    [
        {"exec": {"apiVersion": "client.authentication.k8s.io/v1alpha1", "command": "aws"}},
        {"auth-provider": {"name": "gcp"}},
    ],
)
def test_a_login_that_current_kubectl_refuses_is_a_warning(user):
    findings = offline(kubernetes("a", kubeconfig=kubeconfig("https://127.0.0.1:1", **user)))
    assert (checks(findings), checks(findings, Severity.WARNING)) == ([], ["kubernetes.outdated"])


def test_a_name_that_becomes_a_path_is_a_warning():
    findings = offline(
        kubernetes("prod/eu", kubeconfig=kubeconfig("https://127.0.0.1:1")), kubernetes("prod/us")
    )
    assert only(findings, "account.name").subject == "account/prod/eu"


def test_the_schema_knows_the_settings_of_each_type():
    def is_valid(settings):
        stack = {"config": {"clearance:spinnaker": {"accounts": [kubernetes("a", settings)]}}}
        return validator.is_valid(stack)

    validator = Draft202012Validator(schema())
    assert is_valid({"cacheIntervalSeconds": 30, "context": {"secure": "x"}, "ofAPlugin": 1})
    assert not is_valid({"cacheIntervalSeconds": "30s"})
    assert not is_valid({"customResources": ["text"]})


def test_made_up_keys_and_claims_do_not_flood_the_report():
    claims = b64(json.dumps({"sub": "\ud800"}))
    config = kubeconfig("https://127.0.0.1:1", token=f"a.{claims}.c")
    findings = offline(kubernetes("a", {f"key{n}": 1 for n in range(99)}, kubeconfig=config))
    assert (checks(findings), checks(findings, Severity.WARNING)) == ([], ["account.unknown-key"] * 20)
