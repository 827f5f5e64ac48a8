"""What an account's entry in the file holds."""

import json

import pytest
import yaml

from clearance.core.findings import Severity
from clearance.kube.kinds import SECRET
from clearance.spinnaker.read.springfile import CONFIG_FOLDER, dump
from tests.spinnaker.support import (
    FROM_SECRET,
    docker,
    kubeconfig,
    kubernetes,
    only,
    provider,
)
from tests.support.sites import checks

SERVER = "https://127.0.0.1:1"


def test_each_account_has_its_own_auth_and_any_order_gives_the_same_bytes(operated):
    inline = yaml.safe_load(kubeconfig(SERVER, token="no"))
    operated.secret("kc", config=kubeconfig(SERVER))
    accounts = [
        kubernetes("a", **FROM_SECRET) | {"permissions": {"read": ["dev"], "WRITE": ["ops"]}},
        kubernetes("b", kubeconfig=inline),
        kubernetes("c", {"namespaces": ["shop"], "customResources": [{"kubernetesKind": "A.b"}]}),
        kubernetes("d") | {"enabled": False},
        kubernetes("e", kubeconfigFile="/in/the/pod"),
    ]
    assert checks(operated.up(*accounts)) == []
    first = operated.content()
    assert list(operated.accounts().values()) == [
        {
            "name": "a",
            "kubeconfigContents": kubeconfig(SERVER),
            "permissions": {"READ": ["dev"], "WRITE": ["ops"]},
        },
        {"name": "b", "kubeconfigContents": dump(inline)},
        {
            "name": "c",
            "serviceAccount": True,
            "namespaces": ["shop"],
            "customResources": [{"kubernetesKind": "A.b"}],
        },
        {"name": "e", "kubeconfigFile": "/in/the/pod"},
    ]
    operated.up(*reversed(accounts))
    assert operated.content() == first
    assert operated.content(key="clouddriver.yml")


def test_every_type_is_rendered_under_its_own_enabled_provider(operated):
    foundry = {"api": "api.sys.example.com", "user": "u", "password": "encrypted:gcs!b:b!f:f!k:cf"}
    operated.up(
        docker("hub", "registry.example.com", repositories=["a/b"]),
        {"name": "prod", "type": "aws", "aws": {"accountId": "012345678901", "regions": ["eu-west-1"]}},
        {"name": "gce", "type": "Google", "settings": {"project": "acme"}},
        {"name": "cf", "type": "CloudFoundry", "cloudfoundry": foundry},
    )
    assert yaml.safe_load(operated.content()) == {
        "dockerRegistry": provider(
            {"name": "hub", "address": "https://registry.example.com", "repositories": ["a/b"]}
        ),
        "aws": provider({"name": "prod", "accountId": "012345678901", "regions": [{"name": "eu-west-1"}]}),
        "google": provider({"name": "gce", "project": "acme"}),
        "cloudfoundry": provider({"name": "cf", **foundry}),
    }


@pytest.mark.parametrize(
    "key",
    ["name", "NAME", "[name]", "kubeconfigFile", "kubeconfig-file", "service_account", "permissions.READ[0]"],
)
def test_settings_override_neither_name_nor_auth_in_any_spelling(operated, key):
    findings = operated.up(kubernetes("a", {key: "other"}) | {"permissions": {"READ": ["dev"]}})
    assert checks(findings, Severity.WARNING) == ["account.ignored-setting"]
    assert operated.accounts() == {
        "a": {"name": "a", "serviceAccount": True, "permissions": {"READ": ["dev"]}}
    }


def test_k8s_references_are_resolved_and_follow_a_rotation(operated):
    accounts = [
        kubernetes("a", kubeconfigFile="encryptedFile:k8s!k:config!n:kc"),
        docker("file", "h", username="u", passwordFile="encrypted:k8s!n:kc!k:config"),
        {
            "name": "g",
            "type": "Google",
            "google": {"project": "p", "jsonPath": "encryptedFile:k8s!n:kc!k:config"},
        },
    ]
    for token in ("old", "new"):
        # It passes for a kubeconfig and for a Google credential.
        value = json.dumps(yaml.safe_load(kubeconfig(SERVER, token=token)) | {"type": "external_account"})
        operated.secret("kc", config=f"{value}\n")
        assert checks(operated.up(*accounts)) == []
        assert operated.accounts()["a"] == {"name": "a", "kubeconfigContents": f"{value}\n"}
        assert operated.accounts("dockerRegistry")["file"]["password"] == value
        key = operated.accounts("google")["g"]["jsonPath"].removeprefix(f"{CONFIG_FOLDER}/")
        assert operated.content(key=key) == f"{value}\n".encode()
        assert b"encrypted" not in operated.content()


def test_a_project_file_is_embedded(operated, tmp_path):
    (tmp_path / "kc.yml").write_text(kubeconfig(SERVER))
    operated.up(kubernetes("a", kubeconfigFile="kc.yml"))
    assert operated.accounts()["a"]["kubeconfigContents"] == kubeconfig(SERVER)


def test_a_password_file_of_several_lines_is_embedded_whole(operated):
    key = '{\n  "type": "service_account"\n}'
    operated.secret("gcr", key=f"{key}\n")
    operated.up(docker("gcr", "h", username="_json_key", passwordFile="encryptedFile:k8s!n:gcr!k:key"))
    assert operated.accounts("dockerRegistry")["gcr"]["password"] == key


def test_an_emptied_secret_never_replaces_a_kubeconfig(operated):
    for value, errors in ((kubeconfig(SERVER), []), ("\n", ["reference.missing"])):
        operated.secret("kc", config=value)
        assert checks(operated.up(kubernetes("a", **FROM_SECRET))) == errors
        assert operated.accounts()["a"]["kubeconfigContents"] == kubeconfig(SERVER)


def test_a_missing_key_is_reported_with_both_names(operated):
    operated.secret("kc", other="x")
    message = only(operated.up(kubernetes("a", **FROM_SECRET)), "reference.missing").message
    assert f"`config` of Secret/{operated.name}/kc" in message


@pytest.mark.parametrize("validation", [{}, {"failOnError": False}, {"enabled": False}])
def test_an_account_that_cannot_be_rendered_keeps_its_entry_and_its_files(operated, validation):
    google = {
        "name": "g",
        "type": "Google",
        "google": {"project": "p", "jsonPath": "encrypted:k8s!n:kc!k:config"},
    }
    operated.secret("kc", config="works")
    operated.up(kubernetes("a", **FROM_SECRET), google)
    before = operated.plan(kubernetes("a", **FROM_SECRET), google).patches
    operated.admin.delete(SECRET.ref(operated.name, "kc"))
    made = operated.plan(kubernetes("a", **FROM_SECRET), google, validation=validation)
    assert made.patches == before
    severity = Severity.WARNING if "failOnError" in validation else Severity.ERROR
    assert checks(made.findings, severity) == ["reference.missing"] * 2


@pytest.mark.parametrize("value", ["pa${ss:w}ord", "encrypted:s3!r:r!b:b!f:f"])
def test_a_secret_that_spring_would_rewrite_is_an_error(operated, value):
    operated.secret("hub", password=value)
    findings = operated.up(docker("hub", "h", username="u", password="encrypted:k8s!n:hub!k:password"))
    assert checks(findings) == ["account.placeholder"]
    assert value not in str(findings)


def test_a_setting_from_a_secret_is_in_neither_the_plan_nor_a_finding(operated):
    reference = "encrypted:k8s!n:kc!k:value"
    settings = {"context": reference, "namespaces": [reference], "permissions": {"READ": [reference]}}
    for value in ("hush-old", "hush-new"):
        operated.secret("kc", config=kubeconfig(SERVER), value=value)
        made = operated.plan(kubernetes("a", settings, **FROM_SECRET), kubernetes("b", settings))
        assert checks(made.findings) == ["kubernetes.kubeconfig"]
        assert "hush" not in repr([made.findings, made.credentials])
        made.land()
    assert made.credentials["account/b"].changes == (
        "context changed",
        "namespaces changed",
        "permissions changed",
    )
