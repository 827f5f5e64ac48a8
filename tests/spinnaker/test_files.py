"""The files that people have: either operator's objects, Halyard's config, and clouddriver's own."""

import pytest
import yaml

from clearance.core.findings import Severity
from tests.spinnaker.support import check_files, kubeconfig, only, passed, provider, service
from tests.support.sites import checks

SA = {"name": "a", "serviceAccount": True}
ARMORY = {"apiVersion": "spinnaker.armory.io/v1alpha2"}


@pytest.fixture
def checked(tmp_path):
    def check(name, *documents):
        (tmp_path / name).write_text(yaml.safe_dump_all(documents, sort_keys=False))
        return check_files(tmp_path / name)

    return check


def test_armorys_objects_get_the_same_checks(checked):
    account = ARMORY | {"kind": "SpinnakerAccount", "metadata": {"name": "b"}, "spec": {"type": "Kubernetes"}}
    findings = checked("all.yml", service({"kubernetes": provider(SA, primaryAccount="x")}) | ARMORY, account)
    assert checks(findings) == ["account.auth", "service.primary-account"]


def test_each_of_halyards_deployments_is_checked_as_halyard_would_pass_it_on(checked, tmp_path):
    (tmp_path / "kubeconfig").write_text(kubeconfig("https://127.0.0.1:1"))
    filled_in = {"providerVersion": "V2", "permissions": {}, "configureImagePullSecrets": True, "kinds": []}
    good = {
        "kubernetes": provider({"name": "a", "kubeconfigFile": "kubeconfig", **filled_in}),
        "dockerRegistry": provider({"name": "hub", "address": "index.docker.io"}),
        "aws": {"enabled": False, "accounts": [{"accountId": 1}]},
    }
    bad = {"kubernetes": provider({"name": "b", "kubeconfigFile": "kubeconfig", "context": "other"})}
    deployments = [
        {"name": n, "version": "1.30.1", "providers": p} for n, p in (("good", good), ("bad", bad))
    ]
    findings = checked("config", {"currentDeployment": "good", "deploymentConfigurations": deployments})
    assert (checks(findings), checks(findings, Severity.WARNING)) == (["kubernetes.kubeconfig"], [])
    line = only(findings, "kubernetes.kubeconfig").location.line
    assert (tmp_path / "config").read_text().splitlines()[line - 1].strip() == "- name: b"


def test_each_document_of_a_clouddriver_file_is_checked(checked):
    first = {"kubernetes": {"accounts": [SA], "primaryAccount": "in-another-file"}}
    second = {"docker-registry.accounts": [{"name": "hub", "address": "h"}]}
    findings = checked("accounts.yml", first, second)
    assert checks(findings) == ["docker.address"]
    assert "account/a" in {f.subject for f in findings if f.check == "account.valid"}


def test_a_clouddriver_file_without_accounts_is_understood(checked):
    findings = checked("clouddriver-local.yml", {"sql": {"enabled": True}})
    assert (passed(findings), len(findings)) == (["account.valid"], 1)


def test_what_is_filled_in_later_is_skipped(checked):
    profile = {"google": {"enabled": "${ON:false}", "accounts": [{"name": "${NAME:gce}", "project": "p"}]}}
    findings = checked("service.yml", service(name="${SERVICE}", profiles={"clouddriver": profile}))
    assert checks(findings) == []
    for check_id in ("account.name", "service.invalid"):
        assert "render" in only(findings, check_id).remedy


@pytest.mark.parametrize(
    "manifest",
    [
        service(name="Bad Name"),
        service(profiles={"deck": None}),
        service(files={"a": 1}),
        service(profiles=[]),
    ],
)
def test_a_service_that_the_api_server_would_refuse_is_an_error(checked, manifest):
    assert checks(checked("service.yml", manifest)) == ["service.invalid"]


def test_a_second_auth_is_a_warning_and_the_one_that_clouddriver_takes_is_checked(checked):
    findings = checked("service.yml", service({"kubernetes": provider(SA | {"kubeconfigContents": "junk"})}))
    assert (checks(findings), only(findings, "account.exclusive").severity) == ([], Severity.WARNING)


@pytest.mark.parametrize(
    "text",
    [
        "google.accounts[0].name: a\ngoogle.accounts[0].project: p\ngoogle.accounts[0].alpha-listed: maybe\n",
        "google:\n  accounts[0]: {name: a, project: p}\n  accounts[0].alphaListed: maybe\n",
        "google:\n  accounts:\n    0: {name: a, project: p, alphaListed: maybe}\n",
    ],
)
def test_a_list_that_is_written_by_index_is_checked_like_any_other(tmp_path, text):
    (file := tmp_path / "clouddriver.yml").write_text(text)
    findings = check_files(file)
    assert checks(findings) == ["account.invalid"]
    assert "`alphaListed`" in only(findings, "account.invalid").message
