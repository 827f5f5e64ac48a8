"""`clearance inventory` on 1,000 credentials, beside `kubectl get` of the same objects."""

import json
import statistics
import sys

from benchmarks.certificates import RUNS, measure
from clearance.core.report import render_table
from clearance.sandbox.sandbox import Sandbox, throwaway
from tests.certificates import factory
from tests.inventory.estate import Estate

ACCOUNTS, WORKLOADS, AZURE_IDENTITIES, CERTIFICATES = 100, 400, 100, 400
CREDENTIALS = ACCOUNTS + WORKLOADS + AZURE_IDENTITIES + CERTIFICATES
KINDS = (
    "spinnakerservices,spinnakeraccounts,deployments,applications,configmaps,serviceaccounts,"
    "azureclusteridentities,azureclusters,ingresses,secrets"
)


def populate(estate: Estate, issuer: factory.Issued) -> None:
    estate.spinnaker()
    for index in range(ACCOUNTS):
        estate.spinnaker_account(f"cluster-{index}", estate.kubeconfig(account=f"deployer-{index}"))
    for index in range(WORKLOADS):
        estate.application(f"app-{index}")
    for index in range(AZURE_IDENTITIES):
        estate.azure_identity(
            f"identity-{index}", f"3f2504e0-4f89-41d3-9a0c-{index:012}", f"password-{index}"
        )
        estate.azure_cluster(f"cluster-{index}", identity=f"identity-{index}")
    key = factory.rsa_key()
    for index in range(CERTIFICATES):
        name, host = f"web-{index}", f"web-{index}.example.com"
        estate.admin.apply(
            factory.tls_secret(estate.shop, name, factory.issue(issuer, [host], key=key), issuer.pem),
            factory.ingress(estate.shop, name, factory.entry(name, host), rules=[host]),
        )


def compare(box: Sandbox) -> None:
    root = factory.authority("Root", key=factory.rsa_key(4096))
    (trust := box.folder / "root.pem").write_text(root.pem)
    populate(Estate(box), factory.authority("Intermediate", root, key=factory.rsa_key()))
    inventory = [sys.executable, "-m", "clearance", "inventory", "--format=json", f"--trust={trust}"]
    commands = {
        "kubectl get": ["kubectl", "get", KINDS, "--all-namespaces", "--output=json"],
        "clearance inventory": inventory,
    }
    # In turns, so that a busy moment slows both.
    rounds = [
        {name: measure(command, box.environment()) for name, command in commands.items()} for _ in range(RUNS)
    ]
    rows = json.loads(rounds[0]["clearance inventory"].output)["credentials"]
    assert sum(bool(row["identity"]) and row["verdict"] != "error" for row in rows) == CREDENTIALS

    seconds = {name: statistics.median(samples[name].seconds for samples in rounds) for name in commands}
    table = [(name, f"{each:.2f}", f"{each / seconds['kubectl get']:.2f}x") for name, each in seconds.items()]
    print(f"{CREDENTIALS:,} credentials; median of {RUNS} runs")
    print(render_table(("command", "seconds", "ratio"), table))


if __name__ == "__main__":
    with throwaway(demo_objects=False) as sandbox:
        compare(sandbox)
