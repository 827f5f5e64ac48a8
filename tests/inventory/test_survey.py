"""What `clearance inventory` finds without config, on the real API server."""

import json
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from clearance.sandbox.world import manifest, secret
from tests.inventory.estate import CLIENTS, SUBSCRIPTION, address, by_subject, credential_file, deployment
from tests.support.access import gateway, limited_kubeconfig, rule
from tests.support.cli import clearance
from tests.support.servers import Reply, serve


@pytest.fixture(scope="module")
def rows(inherited):
    return inherited.inventory()


def checks(row):
    return {finding["check"] for finding in row["findings"]}


def days_left(row):
    return round((datetime.fromisoformat(row["expires"]) - datetime.now(UTC)) / timedelta(days=1))


def test_all_four_domains_are_listed_by_soonest_expiry(inherited, rows):
    shop, org = inherited.shop, inherited.org
    assert [(subject, row["identity"], row["expiry"], row["notes"]) for subject, row in rows.items()] == [
        ("account/eu", f"system:serviceaccount:{shop}:deployer", "dated", ["shared"]),
        (f"Secret/{shop}/web", "web.example.com", "dated", []),
        ("account/us", f"system:serviceaccount:{shop}:deployer", "dated", ["open", "shared"]),
        (f"Secret/{shop}/forgotten", "forgotten.example.com", "dated", ["unused"]),
        (f"AzureClusterIdentity/{org}/ci", CLIENTS[1], "unknown", ["open", "unused", "password"]),
        (f"Secret/{org}/credential-k7", CLIENTS[0], "unknown", ["password"]),
        (f"Application/{shop}/cart", address("cart"), "never", []),
        (f"Application/{shop}/drifted", address("former"), "never", []),
        (f"Workload/{shop}/batch", address("batch"), "never", []),
    ]
    assert [days_left(row) for row in rows.values() if row["expires"]] == [5, 12, 60, 200]


def test_a_row_says_where_it_is_kept_who_uses_it_and_what_it_reaches(inherited, rows):
    spin, shop, org = inherited.namespaces
    facts = {subject: (row["source"], row["users"], row["reach"]) for subject, row in rows.items()}
    clouddriver = f"Deployment/{spin}/spin-clouddriver"
    assert facts["account/eu"] == (f"SpinnakerService/{spin}/spinnaker", [clouddriver], [shop])
    assert facts[f"Secret/{shop}/web"][1:] == ([f"Ingress/{shop}/web"], ["web.example.com"])
    assert facts[f"Workload/{shop}/batch"][:2] == (
        f"ConfigMap/{shop}/batch-gcp-auth",
        [f"Deployment/{shop}/importer"],
    )
    assert facts[f"Secret/{org}/credential-k7"][1:] == (
        [f"AzureCluster/{org}/blue"],
        [f"subscription {SUBSCRIPTION}"],
    )
    assert (rows["account/eu"]["verdict"], rows["account/eu"]["sharedWith"]) == ("warning", ["account/us"])
    assert any("expir" in check for check in checks(rows["account/eu"]))
    assert "ok" not in {row["verdict"] for row in rows.values()}
    assert "gcp.differs" in checks(rows[f"Application/{shop}/drifted"])


def test_expiring_keeps_what_ends_by_then(inherited):
    assert list(inherited.inventory("--expiring=30")) == ["account/eu", f"Secret/{inherited.shop}/web"]


@pytest.mark.parametrize("style", ["text", "json", "csv", "html", "prometheus"])
def test_no_format_shows_a_secret(inherited, style):
    output = inherited.run("inventory", f"--format={style}").stdout
    assert "account/us" in output
    assert [text for text in inherited.secrets if text in output] == []


def test_it_only_reads_and_asks_nobody_else_unless_told_to_verify(estate, tmp_path):
    with serve(lambda _: Reply(401)) as registry, gateway(estate.box) as api:
        (kubeconfig := tmp_path / "kubeconfig").write_text(api.kubeconfig)
        login = {"name": "hub", "address": registry.url, "username": "ci", "password": "hunter2-hunter2"}
        estate.spinnaker(dockerRegistry=[login])
        estate.legacy_secret("k7", CLIENTS[0])
        estate.azure_cluster("blue")
        estate.application("cart")
        assert estate.inventory(KUBECONFIG=str(kubeconfig))["account/hub"]["verdict"] != "error"
        assert ({request.method for request in api.requests}, registry.requests) == ({"GET"}, [])

        only_spinnaker = ("inventory", "--verify", "--format=json", "-n", estate.spin)
        verified = by_subject(clearance(*only_spinnaker, env={"KUBECONFIG": str(kubeconfig)}))
    assert (verified["account/hub"]["verdict"], bool(registry.requests)) == ("error", True)


def test_what_rbac_forbids_is_not_seen_and_nothing_is_called_unused_for_it(inherited, tmp_path):
    limited = limited_kubeconfig(inherited.admin, inherited.shop, rule("secrets configmaps"))
    (kubeconfig := tmp_path / "kubeconfig").write_text(limited)
    result = clearance(
        "inventory", "--format=json", "-n", inherited.shop, env={"KUBECONFIG": str(kubeconfig)}
    )
    rows, unseen = by_subject(result), {each["subject"] for each in json.loads(result.stdout)["notSeen"]}
    assert {f"Secret/{inherited.shop}/web", f"Workload/{inherited.shop}/batch"} <= rows.keys()
    assert {f"{kind}/{inherited.shop}/*" for kind in ("Ingress", "SpinnakerAccount", "Deployment")} <= unseen
    assert [subject for subject, row in rows.items() if "unused" in row["notes"]] == []


def test_a_fleet_is_one_report_and_an_unreachable_cluster_is_a_row(inherited, tmp_path):
    config = yaml.safe_load(inherited.box.kubeconfig.read_text())
    context, cluster = config["contexts"][0]["context"], config["clusters"][0]["cluster"]
    with serve(lambda _: Reply(401), tls=True) as stranger:
        config["clusters"].append({"name": "down", "cluster": cluster | {"server": stranger.url}})
        contexts = {"a": context, "b": context, "down": context | {"cluster": "down"}}
        config["contexts"] = [{"name": name, "context": body} for name, body in contexts.items()]
        (kubeconfig := tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
        env = {"KUBECONFIG": str(kubeconfig)}
        fleet = inherited.run("inventory", "--all-contexts", "--expiring=6", "--format=json", **env)
        alone = inherited.run("inventory", "--context=down", **env)
    rows = json.loads(fleet.stdout)["credentials"]
    assert [(row["subject"], row["cluster"], row["verdict"]) for row in rows] == [
        ("cluster/down", "down", "error"),
        ("account/eu", "a", "warning"),
        ("account/eu", "b", "warning"),
    ]
    assert "account/eu on b" in rows[1]["sharedWith"]
    assert (fleet.exit_code, alone.exit_code, "could not be read" in alone.stdout) == (0, 1, True)


def test_accounts_in_clouddrivers_files_are_followed_to_their_mounted_kubeconfigs(estate):
    def file(*names):
        accounts = [{"name": name, "kubeconfigFile": "/mnt/kube/prod"} for name in names]
        return yaml.safe_dump({"kubernetes": {"enabled": True, "accounts": accounts}})

    files = {"clouddriver.yml": file("hidden"), "clouddriver-local.yml": file("prod")}
    files |= {"clouddriver-old.yml": file("inactive"), "clouddriver-broken.yml": "password: [hunter2"}
    mounts = [
        {"name": "config", "mountPath": "/opt/spinnaker/config"},
        {"name": "kube", "mountPath": "/mnt/kube"},
    ]
    volumes = [
        {"name": "config", "configMap": {"name": "config"}},
        {"name": "kube", "secret": {"secretName": "kube"}},
    ]
    estate.admin.apply(
        manifest("v1", "ConfigMap", estate.spin, "config", data=files),
        secret(estate.spin, "kube", {"prod": estate.kubeconfig(days=40)}),
        deployment(estate.spin, "clouddriver", {"volumeMounts": mounts}, volumes=volumes),
    )
    result = estate.run("inventory", "--format=json")
    rows = by_subject(result)
    assert {subject: ("unused" in row["notes"], days_left(row)) for subject, row in rows.items()} == {
        "account/prod": (False, 40),
        "account/hidden": (True, 40),
        "account/inactive": (True, 40),
    }
    assert rows["account/prod"]["source"] == f"ConfigMap/{estate.spin}/config/clouddriver-local.yml"
    assert "clouddriver-broken.yml" in json.loads(result.stdout)["notSeen"][0]["subject"]
    assert "hunter2" not in result.stdout


def test_a_spinnaker_account_is_described_as_clouddriver_has_it(estate):
    """The operator renders no permissions, and embeds the kubeconfig of its day."""
    estate.spinnaker(accounts_file=[{"name": "eu", "kubeconfigContents": estate.kubeconfig(days=3)}])
    estate.spinnaker_account("eu", estate.kubeconfig(days=90), permissions={"READ": ["dev"]})
    estate.spinnaker_account("off", estate.kubeconfig(account="other"), enabled=False)
    rows = estate.inventory()
    eu = rows["account/eu"]
    assert (days_left(eu), eu["notes"], eu["source"]) == (3, ["open"], f"SpinnakerAccount/{estate.spin}/eu")
    assert "unused" in rows["account/off"]["notes"]


def test_odd_and_broken_objects_are_rows_too(estate):
    shop, org = estate.shop, estate.org
    account = manifest("v1", "ServiceAccount", shop, "on-gke")
    account["metadata"]["annotations"] = {"iam.gke.io/gcp-service-account": address("gke")}
    files = {"key.json": credential_file("odd", audience=7), "other": '["external_account"]'}
    estate.admin.apply(
        account,
        manifest("v1", "ConfigMap", shop, "odd", data=files),
        secret(shop, "junk", {"tls.crt": "junk", "tls.key": "junk"}, type="kubernetes.io/tls"),
        secret(org, "credential-empty", {"a": "b"}, {"app": "credentiald"}),
    )
    estate.azure_identity("federated", CLIENTS[2])
    estate.azure_identity("swapped", "a-password-in-the-wrong-place")
    estate.azure_identity("bereft", CLIENTS[3], type="ServicePrincipal", clientSecret={"name": "gone"})
    estate.azure_cluster("green", identity="federated")
    rows = estate.inventory()
    assert {subject: (row["identity"], row["verdict"] == "error") for subject, row in rows.items()} == {
        f"Workload/{shop}/on-gke": (address("gke"), False),
        f"ConfigMap/{shop}/odd": (address("odd"), False),
        f"Secret/{shop}/junk": ("", True),
        f"Secret/{org}/credential-empty": ("", True),
        f"AzureClusterIdentity/{org}/federated": (CLIENTS[2], False),
        f"AzureClusterIdentity/{org}/swapped": ("", True),
        f"AzureClusterIdentity/{org}/bereft": (CLIENTS[3], True),
    }
    federated = rows[f"AzureClusterIdentity/{org}/federated"]
    assert (federated["expiry"], federated["users"]) == ("never", [f"AzureCluster/{org}/green"])


def test_with_a_stack_it_lists_that_stacks_and_verifies_only_on_request(inherited, tmp_path, monkeypatch):
    spin, shop, org = inherited.namespaces
    with serve(lambda _: Reply(401)) as registry:
        hub = {"name": "hub", "type": "DockerRegistry", "dockerRegistry": {"address": registry.url}}
        config = {
            "clearance:spinnaker": {"namespace": spin, "accounts": [hub]},
            "clearance:azure": {"clusters": [{"name": "blue", "namespace": org}]},
            "clearance:certificates": {
                "namespaces": [shop],
                "probes": [{"host": "web.example.com", "address": f"127.0.0.1:{registry.port}"}],
            },
        }
        (tmp_path / "Pulumi.yaml").write_text("name: platform\nruntime: python\n")
        (tmp_path / "Pulumi.dev.yaml").write_text(yaml.safe_dump({"config": config}))
        monkeypatch.chdir(tmp_path)
        env = {"KUBECONFIG": str(inherited.box.kubeconfig)}
        rows = by_subject(clearance("inventory", "--stack=dev", "--format=json", env=env))
    assert registry.requests == []
    assert {subject: row["stack"] for subject, row in rows.items() if "openshift" not in subject} == {
        "account/eu": None,
        "account/us": None,
        "account/hub": "platform/dev",
        f"Secret/{shop}/web": None,
        f"AzureClusterIdentity/{org}/org-credential-k7": "platform/dev",
    }
    assert (days_left(rows["account/eu"]), rows["account/hub"]["source"]) == (5, "Pulumi.dev.yaml")


@pytest.mark.parametrize(
    "arguments", ["--stack=a --context=b", "--context=a --all-contexts", "--expiring=-1", "-n a/b"]
)
def test_wrong_usage(arguments):
    assert clearance("inventory", *arguments.split()).exit_code == 2


def test_a_mistyped_namespace_does_not_pass_for_an_empty_one(estate, tmp_path):
    for command in (["inventory"], ["init", tmp_path, "--from-cluster"]):
        assert "Namespace/no-such-one" in estate.run(*command, "--namespace=no-such-one").stdout


def test_a_bad_trust_file_is_not_blamed_on_the_cluster(estate, tmp_path):
    (file := tmp_path / "roots.pem").write_text("no certificate")
    result = estate.run("inventory", f"--trust={file}")
    assert (result.exit_code, result.stdout, "no certificate in it" in result.stderr) == (1, "", True)


def test_the_totals_own_up_to_a_cluster_that_was_not_read():
    assert "There may be more" in clearance("inventory", "--context=none").stdout
