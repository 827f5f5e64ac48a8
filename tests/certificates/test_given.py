"""Files and manifests given to `clearance check`, and the section's own config."""

import json
from itertools import permutations
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from hypothesis import given
from hypothesis import strategies as st

from clearance.certificates.files import check_files
from clearance.certificates.model.config import CertificatesConfig
from clearance.cli.main import main
from clearance.core.config import parse
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding
from clearance.core.unknown import UNKNOWN
from clearance.core.yamlfile import load_documents
from clearance.planning.domain import Files
from clearance.sandbox import world
from tests.certificates.factory import (
    HOST,
    LEAF,
    MIDDLE,
    ROOT,
    day,
    entry,
    gateway,
    grant,
    ingress,
    issue,
    notable,
    only,
    tls_secret,
    verdict_of,
)
from tests.support.engine import REPOSITORY
from tests.support.sites import site_for

EXPIRED = issue(MIDDLE, days=(-100, -2))
NO_CLUSTER = site_for(None, Path(), deploying=False)
PAIR = {"name": "web", "certificate": LEAF.pem + MIDDLE.pem, "key": LEAF.key_pem, "hosts": [HOST]}


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Runs the command on files with these contents, in this order."""
    monkeypatch.chdir(tmp_path)
    Path("root.pem").write_text(ROOT.pem)

    def run(files, *flags):
        for name, content in files.items():
            Path(name).write_text(content)
        arguments = ["check", *files, "--trust", "root.pem", *flags]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    return run


def reported(result):
    return [Finding.from_record(record) for record in json.loads(result.stdout)["findings"]]


def of_manifests(*manifests, site=NO_CLUSTER):
    documents = load_documents(yaml.safe_dump_all(manifests), "edge.yaml")
    return check_files(Files(documents, trust=[ROOT.pem]), site).findings


@pytest.mark.parametrize("order", list(permutations(["cert.pem", "chain.pem", "privkey.pem"])))
def test_files_in_any_order(check, order):
    contents = {"cert.pem": LEAF.pem, "chain.pem": MIDDLE.pem, "privkey.pem": LEAF.key_pem}
    result = check({name: contents[name] for name in order}, "--host", HOST)
    assert result.exit_code == 0
    assert "0 errors, 0 warnings, 0 skipped, 3 ok" in result.stdout
    assert day(300) in result.stdout


def test_each_leaf_finds_its_own_key(check):
    plain = issue(None, constraints=x509.BasicConstraints(True, None))
    files = {
        "a.crt": LEAF.pem + MIDDLE.pem,
        "b.pem": EXPIRED.key_pem + EXPIRED.pem + MIDDLE.pem,
        "c.crt": plain.pem,
        "x.key": plain.key_pem,
        "y.key": LEAF.key_pem,
    }
    result = check(files, "--host", HOST, "--format", "json")
    assert result.exit_code == 1
    assert [(f.subject, f.check) for f in reported(result) if f.severity != "ok"] == [
        ("b.pem", "certificate.expired"),
        ("c.crt", "certificate.private-root"),
    ]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.crt": PAIR["certificate"], "a.key": EXPIRED.key_pem}, "error certificate.key-mismatch"),
        ({"a.crt": PAIR["certificate"]}, "skipped certificate.key"),
        ({"a.key": LEAF.key_pem}, "error certificate.pem"),
        ({"a.pem": PAIR["certificate"] + LEAF.key_pem, "b.crt": "junk"}, "error certificate.pem"),
    ],
)
def test_files_that_do_not_pair_up(check, files, expected):
    assert notable(reported(check(files, "--host", HOST, "--format", "json"))) == [expected]


@pytest.mark.parametrize(("host", "code"), [(HOST, 0), ("other.example.com", 1)])
def test_a_secret_manifest_must_cover_the_given_host(check, host, code):
    files = {"secret.yaml": yaml.safe_dump(tls_secret("shop", "web"))}
    assert check(files, "--offline", "--host", host).exit_code == code


def test_a_url_is_no_host(check):
    result = check({"a.crt": LEAF.pem}, "--host", f"https://{HOST}")
    assert result.exit_code == 1
    assert "without a scheme" in result.stdout


def test_findings_on_manifests_have_their_line():
    manifests = [
        ingress("shop", "web", entry("web"), entry("web", "other.example.com")),
        tls_secret("shop", "web"),
    ]
    (finding,) = (finding for finding in of_manifests(*manifests) if finding.severity != "ok")
    lines = yaml.safe_dump_all(manifests).splitlines()
    assert lines[finding.location.line].strip() == "- other.example.com"


def test_secrets_come_from_the_files_and_then_from_the_cluster(admin, namespace, site):
    admin.apply(tls_secret(namespace, "web", EXPIRED))
    web = ingress(namespace, "web", entry("web"))
    assert notable(of_manifests(web)) == ["skipped cluster.not-read"]
    assert notable(of_manifests(web, site=site())) == ["error certificate.expired"]
    assert notable(of_manifests(web, tls_secret(namespace, "web"), site=site())) == []


def test_a_grant_may_be_in_the_files():
    edge = [gateway("edge", "edge", {"name": "web", "namespace": "shop"}), tls_secret("shop", "web")]
    assert notable(of_manifests(*edge)) == ["skipped gateway.ref-not-permitted"]
    assert notable(of_manifests(*edge, grant("shop", "edge"))) == []


def test_passthrough_has_no_certificate_to_check():
    edge = gateway("edge", "edge", {"name": "absent"})
    edge["spec"]["listeners"][0]["tls"]["mode"] = "Passthrough"
    assert notable(of_manifests(edge)) == ["skipped certificate.none"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"stringData": {"tls.crt": PAIR["certificate"], "tls.key": LEAF.key_pem}}, []),
        ({"data": {"tls.crt": PAIR["certificate"], "tls.key": LEAF.key_pem}}, ["error certificate.pem"]),
        ({"data": {"tls.crt": "ENC[AES256_GCM,data:x]"}, "sops": {}}, ["skipped certificate.unknown"]),
    ],
)
def test_secret_manifests(body, expected):
    assert (
        notable(of_manifests(world.manifest("v1", "Secret", "", "web", type="kubernetes.io/tls", **body)))
        == expected
    )


def test_a_manifest_that_a_later_one_replaces_is_not_passed_in_silence():
    findings = of_manifests(tls_secret("shop", "web", EXPIRED), tls_secret("shop", "web"))
    assert notable(findings) == ["skipped certificate.superseded"]


FIELDS = "spec tls hosts secretName rules host listeners certificateRefs name namespace hostname from to data"
shapes = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from([*FIELDS.split(), "defaultCertificate", "tls.crt", "annotations"]), inner
        )
    ),
)


@given(shapes, shapes)
def test_objects_of_any_shape_hide_no_other(spec, metadata):
    odd = [
        manifest | {"metadata": metadata, "spec": spec, "data": spec}
        for manifest in (
            ingress("", ""),
            gateway("", ""),
            grant("", ""),
            tls_secret("", ""),
            world.manifest("operator.openshift.io/v1", "IngressController", "", ""),
        )
    ]
    assert only(of_manifests(*odd, tls_secret("storefront", "web", EXPIRED)), "certificate.expired")


@pytest.mark.parametrize(
    "content",
    [ROOT.pem.encode("utf-8-sig"), ROOT.pem.encode("utf-16"), ROOT.certificate.public_bytes(Encoding.DER)],
    ids=["bom", "utf-16", "der"],
)
def test_paths_start_at_the_project_and_roots_take_any_form(tmp_path, content):
    (tmp_path / "root.cer").write_bytes(content)
    (tmp_path / "web.key").write_text(LEAF.key_pem)
    config = {"discover": False, "trust": ["root.cer"], "pairs": [PAIR | {"key": "web.key"}]}
    assert notable(verdict_of(site_for(None, tmp_path), **config).findings) == []


@pytest.mark.parametrize(
    ("config", "subject"),
    [
        ({"trust": ["absent.pem"]}, "trust[0]"),
        ({"trust": [ROOT.pem, LEAF.key_pem]}, "trust[1]"),
        ({"pairs": [PAIR | {"key": "hunter2"}]}, "pairs[0].key"),
    ],
)
def test_a_value_that_cannot_be_read_is_located_and_not_quoted(config, subject):
    with pytest.raises(ClearanceError) as failure:
        verdict_of(NO_CLUSTER, **config)
    assert failure.value.findings[0].subject == f"clearance:certificates.{subject}"
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"pairs": [PAIR | {"certificate": UNKNOWN}]}, "certificate.unknown"),
        ({"pairs": [PAIR | {"hosts": [HOST, UNKNOWN]}]}, "certificate.unknown"),
        ({"pairs": [PAIR | {"key": UNKNOWN}]}, "certificate.key"),
        ({"pairs": [PAIR], "trust": [UNKNOWN]}, "certificate.trust-unknown"),
    ],
)
def test_what_needs_an_unknown_value_is_skipped(config, expected):
    assert notable(verdict_of(NO_CLUSTER, discover=False, **config).findings) == [f"skipped {expected}"]


@pytest.mark.parametrize(
    "config",
    [
        {"warnDays": -1},
        {"pairs": [PAIR, PAIR]},
        {"pairs": [PAIR | {"hosts": [f"{HOST}:443"]}]},
        {"probes": [{"host": "*.example.com"}]},
        {"probes": [{"host": HOST, "address": f"{HOST}:99999"}]},
        {"discover": False, "writeCondition": True},
    ],
)
def test_bad_config(config):
    with pytest.raises(ClearanceError, match=r"config\.invalid"):
        parse(CertificatesConfig, config, "clearance:certificates")


def test_the_example_passes_offline():
    example = REPOSITORY / "stacks" / "Pulumi.example-certificates.yaml"
    result = CliRunner().invoke(main, ["check", "--offline", str(example)])
    assert result.exit_code == 0, result.output
