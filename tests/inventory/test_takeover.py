"""`clearance init --from-cluster`."""

import json
import re
import subprocess

import pytest
import yaml

from clearance.core.yamlfile import load_mapping
from clearance.core.yamlscalars import Dialect
from clearance.gcp import export as gcp_export
from clearance.gcp import survey as gcp_survey
from clearance.gcp.model.config import GcpConfig
from clearance.inventory.clusters import InventoryScope
from clearance.inventory.stack_text import stack_text
from clearance.kube.connection import Connection
from clearance.kube.issuer import Issuer
from clearance.kube.memory import MemoryApi
from clearance.kube.reader import Reader
from clearance.planning.export import Export
from clearance.planning.ownership import Owner
from clearance.planning.run import Run
from clearance.sandbox.world import CLOUDDRIVER_SECRET, manifest, secret
from clearance.spinnaker.decide.translation import translated, unsealed
from clearance.spinnaker.model.config import SPINNAKER_SERVICE, AccountConfig
from clearance.spinnaker.model.providers import AWS, CLOUD_FOUNDRY, DOCKER, GOOGLE, KUBERNETES
from clearance.spinnaker.read.accounts import Origin, declared
from clearance.spinnaker.read.install import OWN_SECRET
from clearance.spinnaker.read.springfile import FILE
from tests.inventory.estate import CLIENTS, Estate, address
from tests.spinnaker.support import clouddriver
from tests.support.access import limited_kubeconfig, rule
from tests.support.cli import clearance
from tests.support.engine import spellings
from tests.support.simulation import SimulatedStack

NO_PASSPHRASE = {"PULUMI_CONFIG_PASSPHRASE": None, "PULUMI_CONFIG_PASSPHRASE_FILE": None}
OPERATORS = {"giantswarm.io/managed-by": "azure-operator"}


def take_over(estate, folder, **env):
    """The sections by their short names, and why each subject was left out."""
    result = estate.run("init", folder, "--from-cluster", **NO_PASSPHRASE | env)
    assert result.exit_code == 0, result.output
    text = (folder / "stacks/Pulumi.dev.yaml").read_text()
    assert [form for each in estate.secrets for form in spellings(each) if form in text + result.output] == []
    sections = {key.partition(":")[2]: value for key, value in yaml.safe_load(text)["config"].items()}
    groups = re.findall(r"(?m)^(\S.*)\n +warning \[init.left-out\] (.*)", result.stdout)
    return sections, {subject: why for subjects, why in groups for subject in subjects.split(", ")}


def stack_on(estate):
    return SimulatedStack(estate.admin.api, connection=Connection(str(estate.box.kubeconfig)))


def identities(rows):
    return {row["identity"] for row in rows}


def test_without_a_passphrase_what_needs_a_secret_is_left_out_with_all_that_it_would_hide(
    inherited, tmp_path
):
    sections, left_out = take_over(inherited, tmp_path)
    assert list(sections) == ["cluster", "gcp", "azure", "certificates"]
    assert "passphrase" in left_out.pop("account/us")
    assert [set(entry) & {"secretRef", "clientSecret"} for entry in sections["azure"]["identities"]] == [
        {"secretRef"}
    ]
    assert "account/us" in left_out.pop("account/eu")
    assert address("former") in left_out.pop(f"Application/{inherited.shop}/drifted")
    assert left_out == {}
    assert [(w["name"], w.get("kubernetesServiceAccount")) for w in sections["gcp"]["workloads"]] == [
        ("batch", "jobs"),
        ("cart", None),
    ]


def test_what_the_operators_made_is_followed_without_adoption_and_is_not_taken_twice(estate, tmp_path):
    estate.spinnaker()
    estate.spinnaker_account("eu", estate.kubeconfig())
    estate.application("cart")
    estate.legacy_secret("k7", CLIENTS[0])
    estate.azure_cluster("blue")
    sections, left_out = take_over(estate, tmp_path / "first")
    assert ([sections[name]["discover"] for name in ("spinnaker", "gcp", "azure")], left_out) == (
        [True] * 3,
        {},
    )
    assert "adopt" not in sections["cluster"]

    before, stack = estate.inventory(), stack_on(estate)
    assert len(stack.up(**sections).lines) == 5
    assert stack.up(**sections).lines == []
    after = estate.inventory()
    assert identities(after.values()) == identities(before.values())
    assert {subject for subject, row in after.items() if row["stack"] != "clearance/test"} == {
        f"Secret/{estate.org}/credential-k7"
    }
    assert [subject for subject, row in after.items() if "shared" in row["notes"]] == []

    sections, left_out = take_over(estate, tmp_path / "second")
    assert list(sections) == ["cluster", "certificates"]
    assert "clearance/test" in left_out["account/eu"]


def test_whatever_would_sign_in_differently_or_has_another_writer_is_left_out(estate, tmp_path):
    shop, org = estate.shop, estate.org
    estate.spinnaker(accounts_file=[{"name": "eu", "kubeconfigContents": estate.kubeconfig()}])
    estate.spinnaker_account("eu", estate.kubeconfig(account="someone-else"))
    estate.config_map("elsewhere", credential_source={"file": "/var/run/token"})
    estate.config_map("charted", labels={"app.kubernetes.io/managed-by": "Helm"})
    estate.legacy_secret("k7", CLIENTS[0])
    estate.azure_identity("org-credential-k7", CLIENTS[0], "rotated-by-hand", labels=OPERATORS)
    estate.azure_cluster("blue", identity="org-credential-k7")
    sections, left_out = take_over(estate, tmp_path, PULUMI_CONFIG_PASSPHRASE="open sesame")
    assert list(sections) == ["cluster", "certificates"]
    for subject, words in {
        "account/eu": "has another login",
        f"Workload/{shop}/elsewhere": "other settings",
        f"Workload/{shop}/charted": "Helm manages",
        f"AzureCluster/{org}/blue": "login differs",
    }.items():
        assert words in left_out[subject]


def test_hidden_broken_and_untrusted_accounts_stay_as_they_are(estate, tmp_path):
    revoked = estate.kubeconfig(account="gone")
    estate.admin.delete(estate.admin.kind("v1", "ServiceAccount").ref(estate.shop, "gone"))
    estate.admin.apply(secret(estate.spin, "kube", {"good": estate.kubeconfig(), "revoked": revoked}))
    estate.spinnaker(
        kubernetes=[{"name": "hidden", "serviceAccount": True}],
        accounts_file=[
            *(
                {"name": k, "kubeconfigFile": f"encryptedFile:k8s!n:kube!k:{k}", "namespaces": [estate.shop]}
                for k in ("good", "revoked")
            ),
            {"name": "mounted", "kubeconfigFile": "/mnt/kube/config"},
        ],
    )
    sections, _ = take_over(estate, tmp_path)
    assert {a["name"]: a.get("validation", a.get("enabled")) for a in sections["spinnaker"]["accounts"]} == {
        "good": None,
        "hidden": False,
        "mounted": {"enabled": False},
        "revoked": None,
    }
    assert stack_on(estate).up(**sections).outputs["spinnaker"]["accounts"] == ["good", "mounted", "revoked"]


def test_inline_accounts_are_named_as_adopted_and_a_failing_one_blocks_no_other(estate, tmp_path):
    estate.admin.apply(
        secret(estate.spin, "kube", {"good": estate.kubeconfig(), "bad": estate.admin.kubeconfig("x")})
    )
    limits = {"namespaces": [estate.shop], "providerVersion": "V2", "kinds": []}
    estate.spinnaker(
        kubernetes=[
            {"name": k, "kubeconfigFile": f"encryptedFile:k8s!n:kube!k:{k}", **limits}
            for k in ("good", "bad")
        ]
    )
    sections, stack = take_over(estate, tmp_path)[0], stack_on(estate)
    report, adopted = stack.up(**sections), f"adopted from SpinnakerService/{estate.spin}/spinnaker"
    assert [str(line) for line in report.lines] == [
        f"= account/bad   the deployed one is broken; held, not updated ({adopted}). "
        "The server rejects the credential [kubernetes.rejected].",
        f"~ account/good   {adopted}; proved",
        f"~ Deployment/{estate.spin}/spin-clouddriver   restarts, to load the accounts",
    ]
    assert report.outputs["spinnaker"]["accounts"] == ["bad", "good"]
    assert [line.mark for line in stack.up(**sections).lines] == ["="]


def test_an_account_that_a_profile_hides_is_not_brought_to_life(estate, tmp_path):
    estate.spinnaker(kubernetes=[{"name": "old", "serviceAccount": True}])
    profiles = {"clouddriver": {"kubernetes": {"accounts": [{"name": "new", "serviceAccount": True}]}}}
    estate.admin.patch(
        SPINNAKER_SERVICE.ref(estate.spin, "spinnaker"), {"spec": {"spinnakerConfig": {"profiles": profiles}}}
    )
    accounts = take_over(estate, tmp_path)[0]["spinnaker"]["accounts"]
    assert {account["name"]: account.get("enabled", True) for account in accounts} == {
        "new": True,
        "old": False,
    }


def test_the_account_that_spring_would_choose_is_the_one_taken(estate, tmp_path):
    def document(context, condition=None):
        spring = {"spring.config.activate.on-profile": condition} if condition else {}
        return spring | {
            "kubernetes": {"accounts": [{"name": "eu", "serviceAccount": True, "context": context}]}
        }

    own = [document("first"), document("right", "staging, !test"), document("inactive", "test")]
    files = {"clouddriver.yml": yaml.dump_all(own), "spinnaker.yml": yaml.dump(document("shared"))}
    estate.spinnaker()
    estate.admin.apply(secret(estate.spin, CLOUDDRIVER_SECRET, files))
    [account] = take_over(estate, tmp_path)[0]["spinnaker"]["accounts"]
    assert account["settings"] == {"context": "right"}


def test_an_account_of_another_provider_is_listed_and_named_as_left_out(estate, tmp_path):
    estate.secrets.append("an-azure-app-key")
    estate.spinnaker(
        kubernetes=[{"name": "eu", "serviceAccount": True}],
        azure=[{"name": "az", "appKey": estate.secrets[-1]}],
    )
    row = estate.inventory()["account/az"]
    assert (row["verdict"], row["expiry"], estate.secrets[-1] in str(row)) == ("skipped", "unknown", False)
    sections, left_out = take_over(estate, tmp_path)
    assert ([a["name"] for a in sections["spinnaker"]["accounts"]], list(left_out)) == (
        ["eu"],
        ["account/az"],
    )


def test_a_provider_that_is_turned_off_stays_off(estate, tmp_path):
    def section(is_on, name, **keys):
        return {"enabled": is_on, "accounts": [{"name": name, **keys}]}

    base = {
        "google": section(False, "off", project="p"),
        "kubernetes": section(False, "on", serviceAccount=True),
    }
    files = {"clouddriver.yml": yaml.dump(base), "clouddriver-local.yml": "kubernetes.enabled: true"}
    estate.spinnaker()
    estate.admin.apply(secret(estate.spin, CLOUDDRIVER_SECRET, files))
    accounts = take_over(estate, tmp_path)[0]["spinnaker"]["accounts"]
    assert {account["name"]: account.get("enabled", True) for account in accounts} == {
        "off": False,
        "on": True,
    }


@pytest.mark.parametrize(
    ("labels", "more", "obstacle"),
    [
        ({}, {}, ""),
        ({"app.kubernetes.io/managed-by": "Helm"}, {}, "Helm manages"),
        ({}, {"ecs": {"accounts": [{"name": "theirs"}]}}, "would erase"),
    ],
)
def test_a_kustomize_installs_own_file_is_adopted_if_nothing_is_lost(
    estate, tmp_path, labels, more, obstacle
):
    text = yaml.dump({"kubernetes": {"accounts": [{"name": "eu", "serviceAccount": True}]}} | more)
    estate.admin.apply(
        clouddriver(estate.spin, "clouddriver", OWN_SECRET),
        secret(estate.spin, OWN_SECRET, {FILE: text}, labels),
    )
    sections, left_out = take_over(estate, tmp_path)
    if obstacle:
        assert ("spinnaker" in sections, obstacle in left_out["account/eu"]) == (False, True)
    else:
        assert [line.mark for line in stack_on(estate).up(**sections).lines] == ["~", "~"]


def test_an_account_whose_file_is_on_halyards_disk_is_left_out(estate, tmp_path):
    estate.spinnaker(kubernetes=[{"name": "eu", "kubeconfigFile": "/home/spinnaker/.kube/config"}])
    sections, left_out = take_over(estate, tmp_path)
    assert ("spinnaker" in sections, "`kubeconfigFile`" in left_out["account/eu"]) == (False, True)


def test_a_spinnaker_that_halyard_deployed_is_not_said_to_be_taken_over(estate, tmp_path):
    estate.spinnaker(accounts_file=[{"name": "eu", "serviceAccount": True}])
    estate.admin.delete(SPINNAKER_SERVICE.ref(estate.spin, "spinnaker"))
    output = estate.run("init", tmp_path, "--from-cluster").stdout
    assert ("delivers only to" in output, "takes over 0 credentials" in output) == (True, True)


@pytest.mark.parametrize(("count", "is_batched"), [(49, False), (50, True)])
def test_gke_annotations_get_the_issuers_pool_and_many_get_a_batch(count, is_batched, monkeypatch, tmp_path):
    issuer = "https://container.googleapis.com/v1/projects/acme-prod/locations/europe-north1/clusters/oslo"
    monkeypatch.setattr(gcp_survey, "read_issuer", lambda *_: Issuer(issuer, ()))
    accounts = [manifest("v1", "ServiceAccount", "shop", f"app-{index}") for index in range(count)]
    for account in accounts:
        account["metadata"]["annotations"] = {"iam.gke.io/gcp-service-account": address("cart")}
    api = MemoryApi(accounts)
    export = gcp_export.export(
        InventoryScope().search(Run(owner=Owner(""), project_dir=tmp_path, reader=Reader(api))),
        can_seal=False,
    )
    config = GcpConfig.model_validate(export.section)
    assert (config.pool.type, config.pool.workload_identity_pool) == ("gke", "acme-prod.svc.id.goog")
    assert (len(config.workloads), config.batch, export.adopts) == (count, is_batched, True)


def test_no_section_is_written_from_a_partial_view(estate, tmp_path):
    estate.application("cart")
    limited = limited_kubeconfig(estate.admin, estate.shop, rule("applications serviceaccounts"))
    (kubeconfig := tmp_path / "kubeconfig").write_text(limited)
    sections, left_out = take_over(estate, tmp_path / "project", KUBECONFIG=str(kubeconfig))
    assert ("gcp" in sections, f"ConfigMap/{estate.shop}/*" in left_out["clearance:gcp"]) == (False, True)


def test_nothing_is_written_without_a_cluster_or_over_a_users_file(inherited, tmp_path):
    assert clearance("init", tmp_path / "new", "--from-cluster").exit_code == 1
    (tmp_path / "Pulumi.yaml").symlink_to(tmp_path / "elsewhere")
    assert "already holds Pulumi.yaml" in inherited.run("init", tmp_path, "--from-cluster").stderr
    assert [path.name for path in tmp_path.iterdir()] == ["Pulumi.yaml"]


@pytest.mark.parametrize(
    ("provider", "entry"),
    [
        (KUBERNETES, {"kubeconfigContents": "SECRET", "context": "a", "plugin": {"token": ["SECRET"]}}),
        (KUBERNETES, {"serviceAccount": True, "requiredGroupMembership": ["ops"], "cacheThreads": 2}),
        (DOCKER, {"address": "https://ci:SECRET@hub.example.com", "password": "${PASSWORD:SECRET}"}),
        (DOCKER, {"address": "https://hub.example.com", "passwordCommand": "echo SECRET", "skip": ["a"]}),
        (DOCKER, {"address": "https://hub.example.com", "password": "encrypted:noop!v:SECRET"}),
        (AWS, {"accountId": "012345678901", "externalId": "SECRET", "regions": [{"name": "eu-west-1"}]}),
        (GOOGLE, {"project": "acme", "jsonPath": "encryptedFile:gcs!b:keys!f:a.json"}),
        (CLOUD_FOUNDRY, {"api": "api.example.com", "user": "ci", "password": "SECRET", "resultsPerPage": 5}),
    ],
)
def test_a_translated_account_is_the_same_to_clouddriver_and_shows_no_secret(provider, entry):
    entry = {"name": "a", "permissions": {"READ": ["dev"]}, **entry}
    account = translated("a", provider, entry, {})
    assert "SECRET" not in repr(account)
    assert declared(AccountConfig.model_validate(unsealed(account)), Origin("", True)).entry == entry


def test_text_stays_text_in_the_stack_file():
    texts = [
        "1e3",
        "0o7",
        "012",
        "y",
        "no",
        "null",
        "~",
        "2030-01-01",
        "a: b",
        "# c",
        "two\nlines",
        " x",
        "\u00e5",
    ]
    section = {"list": texts, "items": [{text: text} for text in texts], "one": "on"}
    text = stack_text({"clearance:a": Export(section, {("list",): "a\nb: c"})}, None)
    assert load_mapping(text, "stack", Dialect.PULUMI).value == {"config": {"clearance:a": section}}


@pytest.mark.trial
def test_three_commands_lead_from_nothing_to_a_settled_stack(own_sandbox, tmp_path):
    box = own_sandbox(demo_objects=False)
    estate, project = Estate(box).whole(), tmp_path / "platform"
    estate.spinnaker_account("asia", estate.kubeconfig())
    settings = {"workloadIdentityPool": "other.svc.id.goog", "identityProvider": "https://other.example.com"}
    estate.admin.apply(
        manifest("v1", "Namespace", "", "skiperator-system"),
        manifest("v1", "ConfigMap", "skiperator-system", "gcp-identity-config", data=settings),
    )
    transcript = []

    def run(command, folder=project):
        done = subprocess.run(
            command.split(), cwd=folder, env=box.environment(), capture_output=True, text=True, check=False
        )
        transcript.append(done.stdout + done.stderr)
        assert done.returncode == 0, transcript[-1]
        return done.stdout

    def inventory(flags=""):
        listed = json.loads(run(f"clearance inventory --format=json {flags}", project if flags else tmp_path))
        return {row["subject"]: row for row in listed["credentials"]}

    before = inventory()
    steps = run("clearance init platform --from-cluster", tmp_path).splitlines()
    run(steps[-2])
    preview = run(steps[-1])
    run("pulumi up --yes --skip-preview")
    run("pulumi up --yes --skip-preview --expect-no-changes")

    shop, org = estate.shop, estate.org
    plan = dict(re.findall(r"(?m)^ +[+~] (\S+/\S+) {3,}(.*)", preview))
    adopted = {f"{shop}/batch", f"{shop}/cart", f"AzureClusterIdentity/{org}/ci"}
    assert {name for name, text in plan.items() if text.partition(";")[0] == "adopted"} == adopted
    assert [name for name in adopted if "->" in plan[name]] == []
    assert plan["account/eu"] == f"adopted from SpinnakerService/{estate.spin}/spinnaker"
    assert {"account/asia", "account/us", f"AzureCluster/{org}/blue"} <= plan.keys()

    after = inventory()
    assert {s: (after[s]["identity"], after[s]["expires"]) for s in before} == {
        s: (row["identity"], row["expires"]) for s, row in before.items()
    }
    assert estate.impersonated("drifted") == address("former")
    assert {subject for subject, row in after.items() if row["stack"] != "platform/dev"} == {
        f"Application/{shop}/drifted",
        "ConfigMap/kube-system/extension-apiserver-authentication",
        f"Secret/{org}/credential-k7",
        f"Secret/{shop}/forgotten",
        f"Secret/{shop}/web",
    }
    assert inventory("--stack=dev")["account/us"]["expires"] == before["account/us"]["expires"]
    files = [*project.glob("stacks/*.yaml"), *box.folder.rglob("dev.json*")]
    written = "".join([*transcript, *(file.read_text() for file in files)])
    assert len(files) > 1
    assert [form for each in estate.secrets for form in spellings(each) if form in written] == []
