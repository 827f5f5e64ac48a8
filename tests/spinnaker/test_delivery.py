"""What reaches clouddriver in an operator's install, on the real API server."""

import json
from functools import reduce

import pytest
import yaml

from clearance.core.errors import ClearanceError
from clearance.core.findings import Severity
from clearance.core.unknown import UNKNOWN, is_unknown
from clearance.kube.api import ApiError
from clearance.kube.kinds import DEPLOYMENT, SECRET
from clearance.sandbox import world
from clearance.spinnaker.read.springfile import CONFIG_FOLDER, FILE, dump
from tests.spinnaker.support import (
    FROM_SECRET,
    MAIN,
    OFFLINE,
    clouddriver,
    docker,
    kubeconfig,
    kubernetes,
    only,
    planned,
    provider,
)
from tests.support.access import limited_kubeconfig, rule
from tests.support.sites import checks


def sent(made):
    return [(patch.key, patch.fields) for patch in made.patches]


SERVER = "https://127.0.0.1:1"


def listing(*names, prefix="kubernetes"):
    return yaml.safe_dump({prefix: {"accounts": [{"name": name} for name in names]}})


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


def test_each_change_rolls_clouddriver_and_an_unchanged_run_does_not(operated):
    seen = []
    for names in ("a", "ab", "ab", "b", ""):
        operated.up(*map(kubernetes, names))
        assert list(operated.accounts()) == list(names)
        seen.append(operated.revision())
    assert seen[1] == seen[2]
    assert len(set(seen)) == 4
    assert yaml.safe_load(operated.content()) == {}


def test_the_revision_says_nothing_about_the_contents(operated):
    plans = [operated.plan(docker("hub", "h", username="u", password=guess)) for guess in ("one", "two")]
    assert plans[0].patches[0].fields != plans[1].patches[0].fields
    assert plans[0].patches[1].fields == plans[1].patches[1].fields


def test_restoring_an_overwritten_file_rolls_clouddriver(operated):
    operated.up(kubernetes("a"))
    before = operated.revision()
    operated.put_file(FILE, "{}\n")
    operated.up(kubernetes("a"))
    assert (list(operated.accounts()), operated.revision() != before) == (["a"], True)


def test_restart_false_never_touches_the_pod_template(operated):
    operated.up(kubernetes("a"), restart=False)
    assert operated.revision() is None
    operated.up(kubernetes("a"))
    before = operated.revision()
    operated.up(kubernetes("b"), restart=False)
    assert (list(operated.accounts()), operated.revision()) == (["b"], before)
    assert [patch.purpose for patch in operated.plan(restart=False).patches] == ["accounts", "restart"]


def test_high_availability_deployments_all_get_the_accounts(operated):
    operated.admin.delete(DEPLOYMENT.ref(operated.name, MAIN))
    secrets = {"ro": "files-ro", "ro-deck": "files-ro", "rw": "files-rw", "caching": "files-caching"}
    for role, secret in secrets.items():
        operated.secret(secret, other="kept")
        operated.admin.apply(clouddriver(operated.name, f"{MAIN}-{role}", secret))
    assert checks(operated.up(kubernetes("a"))) == []
    for role, secret in secrets.items():
        assert list(operated.accounts(secret=secret)) == ["a"]
        assert operated.revision(f"{MAIN}-{role}")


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


def test_an_unknown_value_makes_the_file_and_the_revision_unknown(operated):
    made = operated.plan(docker("hub", "h", username="u", password=UNKNOWN), validation={})
    assert [is_unknown(patch.fields) for patch in made.patches] == [True, True]
    assert "validation.unresolved" in checks(made.findings, Severity.SKIPPED)


@pytest.mark.parametrize("switch", ["enabled", "dynamic"])
def test_with_accounts_off_nothing_is_written_and_nothing_is_taken_away(operated, switch):
    operated.edit_service(accounts={switch: False})
    made = operated.plan(kubernetes("a"))
    assert (made.patches, made.objects) == ([], [])
    assert f"spec.accounts.{switch}: true" in only(made.findings, "spinnaker.accounts-off").remedy

    operated.edit_service(accounts={switch: True})
    written = operated.plan(kubernetes("a"))
    written.land()
    operated.edit_service(accounts={switch: False})
    assert sent(operated.plan(kubernetes("b"))) == sent(written)


def test_without_spinnaker_it_warns_and_succeeds(empty):
    made = empty.plan(kubernetes("a"))
    assert (checks(made.findings), checks(made.findings, Severity.WARNING)) == (
        [],
        ["spinnaker.not-installed"],
    )
    assert (made.patches, made.objects) == ([], [])


def test_our_file_is_kept_while_the_deployment_is_gone(operated):
    written = operated.plan(kubernetes("a"))
    written.land()
    operated.admin.delete(DEPLOYMENT.ref(operated.name, MAIN))
    assert sent(operated.plan(kubernetes("b"))) == sent(written)[:1]


def test_a_deployment_whose_secret_is_missing_is_an_error(operated):
    operated.admin.delete(SECRET.ref(operated.name, world.CLOUDDRIVER_SECRET))
    made = operated.plan(kubernetes("a"))
    assert (checks(made.findings), made.patches) == (["spinnaker.config-secret"], [])


def test_an_inactive_profile_is_a_warning(operated):
    operated.admin.apply(clouddriver(operated.name, profiles="local"))
    assert checks(operated.up(kubernetes("a")), Severity.WARNING) == ["spinnaker.not-wired"]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("clouddriver.yml", listing("old", prefix="docker-registry")),
        ("clouddriver-local.yml", "a: 1\n---\ndockerRegistry.accounts: [{name: old}]\n"),
        ("spinnaker.yaml", listing("old", prefix="dockerRegistry")),
        ("clouddriver.yml", "dockerRegistry:\n  accounts[0].name: old\n"),
        ("clouddriver.yml", "dockerRegistry:\n  accounts:\n    0: {name: old}\n"),
        (
            "clouddriver.yml",
            listing("old", prefix="dockerRegistry")
            + "---\nspring.config.activate.on-profile: test\ndockerRegistry.accounts: []\n",
        ),
    ],
)
def test_accounts_in_other_files_are_not_hidden(operated, file, text):
    operated.put_file(file, text)
    assert "old" in only(operated.up(docker("new", "h")), "spinnaker.hidden").message
    assert operated.content() is None
    assert checks(operated.up(kubernetes("of-another-provider"))) == []
    assert checks(operated.up(docker("new", "h"), docker("old", "h"))) == []
    allowed = operated.up(docker("new", "h"), allowShadowing=True)
    assert checks(allowed, Severity.WARNING) == ["spinnaker.hidden"]
    assert list(operated.accounts("dockerRegistry")) == ["new"]


def test_accounts_in_the_service_are_not_hidden(operated):
    providers = {"kubernetes": provider({"name": "old", "serviceAccount": True}, primaryAccount="old")}
    operated.edit_service(spinnakerConfig={"config": {"providers": providers}})
    assert checks(operated.up(kubernetes("new"))) == ["spinnaker.hidden"]
    assert checks(operated.up(kubernetes("new"), kubernetes("old"))) == []


def test_a_later_profile_that_would_hide_ours_is_an_error(operated):
    operated.put_file("clouddriver-local.yml", listing())
    operated.admin.apply(clouddriver(operated.name, profiles="accounts, local"))
    assert checks(operated.up(kubernetes("a"))) == ["spinnaker.overridden"]


def test_the_operators_own_file_is_not_erased(operated):
    operated.put_file(FILE, listing("theirs"))
    assert "theirs" in only(operated.up(docker("hub", "h")), "spinnaker.erased").message
    assert list(operated.accounts()) == ["theirs"]
    assert checks(operated.plan(kubernetes("theirs")).findings) == []
    first = operated.up(kubernetes("a"), allowShadowing=True)
    assert list(operated.accounts()) == ["a"]
    assert operated.up(kubernetes("a"), allowShadowing=True) == first


@pytest.mark.parametrize(("ours", "theirs"), [(1_100_000, 0), (600_000, 600_000)])
def test_a_secret_past_the_limit_is_refused(operated, ours, theirs):
    operated.put_file("big.bin", "x" * theirs)
    made = operated.plan(kubernetes("a", kubeconfig=kubeconfig(SERVER, token="x" * ours)))
    assert (checks(made.findings), made.patches) == (["spinnaker.too-large"], [])


def test_discovered_accounts_are_rendered_and_a_bad_one_blocks_nobody(operated):
    operated.discoverable("good", kubernetes={"useServiceAccount": True}, permissions={"READ": ["dev"]})
    operated.discoverable("hub", type="DockerRegistry", settings={"address": "h"})
    operated.discoverable("off", enabled=False)
    operated.discoverable("no-auth")
    operated.discoverable("odd", type="Mainframe")
    operated.discoverable("shape", kubernetes={"useServiceAccount": True}, settings={"namespaces": {"a": 1}})
    operated.discoverable("mine", kubernetes={"kubeconfigFile": "/theirs"})
    findings = operated.up(kubernetes("mine"), discover=True)
    assert checks(findings) == ["account.auth", "account.duplicate", "account.invalid", "account.invalid"]
    assert not any(finding.blocks for finding in findings)
    assert operated.accounts() == {
        "good": {"name": "good", "serviceAccount": True, "permissions": {"READ": ["dev"]}},
        "mine": {"name": "mine", "serviceAccount": True},
    }
    assert list(operated.accounts("dockerRegistry")) == ["hub"]


def test_an_oversized_discovered_account_blocks_nobody(operated):
    operated.discoverable("big", kubernetes={"useServiceAccount": True}, settings={"note": "x" * 1_100_000})
    assert not only(operated.up(kubernetes("a"), discover=True), "spinnaker.too-large").blocks
    assert list(operated.accounts()) == ["a"]


def test_an_object_that_is_nested_without_end_gives_no_traceback(operated):
    deep = reduce(lambda inner, _: {"a": inner}, range(400), {})
    operated.discoverable("deep", kubernetes={"useServiceAccount": True}, settings=deep)
    assert checks(operated.up(kubernetes("a"), discover=True)) == ["account.invalid"]
    assert list(operated.accounts()) == ["a"]
    operated.edit_service(spinnakerConfig={"config": deep})
    with pytest.raises(ClearanceError, match="nested"):
        operated.plan()


def test_without_access_to_secrets_check_skips_and_up_stops(operated, site):
    readable = rule("deployments spinnakerservices spinnakeraccounts configmaps")
    limited = limited_kubeconfig(operated.admin, operated.name, readable)
    accounts = [kubernetes("a", **FROM_SECRET), docker("Bad_Name", "h")]
    section = {"namespace": operated.name, "accounts": accounts, "validation": OFFLINE}
    checking = site(kubeconfig=limited, deploying=False)
    findings = planned(checking, **section).findings
    assert checks(findings) == ["account.name"]
    assert "reference.not-read" in checks(findings, Severity.SKIPPED)
    with pytest.raises(ApiError):
        planned(site(kubeconfig=limited), **section)


def test_an_unknown_kubeconfig_cannot_decide_where_to_write(site):
    with pytest.raises(ClearanceError, match="stack of its own"):
        planned(site(kubeconfig=None), accounts=[])
