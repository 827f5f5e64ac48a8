import yaml

from clearance.automation import Severity, check_stack
from clearance.sandbox.world import manifest
from tests.support.stacks import gcp, impersonated


def folder_with(tmp_path, **sections):
    (tmp_path / "Pulumi.yaml").write_text("name: platform\nruntime: python\n")
    config = {f"clearance:{name}": section for name, section in sections.items()}
    (tmp_path / "Pulumi.prod.yaml").write_text(yaml.safe_dump({"config": config}))
    return tmp_path


def errors(findings):
    return [(finding.check, finding.subject) for finding in findings if finding.severity is Severity.ERROR]


def test_it_reads_the_cluster_and_writes_nothing(tmp_path, sandbox, admin, namespace):
    admin.apply(manifest("v1", "ConfigMap", namespace, "taken-gcp-auth"))
    cluster = {"kubeconfig": str(sandbox.kubeconfig)}
    folder = folder_with(tmp_path, cluster=cluster, gcp=gcp(namespace, "cart", "taken"))
    assert errors(check_stack("prod", folder)) == [
        ("cluster.ownership", f"ConfigMap/{namespace}/taken-gcp-auth")
    ]
    assert impersonated(admin, namespace, "cart") is None

    offline = check_stack("prod", str(folder), offline=True)
    assert (errors(offline), "cluster.not-read" in [finding.check for finding in offline]) == ([], True)


def test_bad_config_and_a_wrong_name_are_findings_too(tmp_path):
    folder = folder_with(tmp_path, gcp={"discovr": True})
    assert errors(check_stack("prod", folder)) == [("config.unknown-key", "clearance:gcp.discovr")]
    assert errors(check_stack("prd", folder)) == [("config.unknown-stack", "stack/prd")]
