import json

import pytest

from clearance.core.errors import ClearanceError
from clearance.core.unknown import UNKNOWN
from clearance.stack.config import parse_stack
from clearance.stack.file import StackFile


def read(folder, text, project="name: platform\nruntime: python\n"):
    (folder / "Pulumi.yaml").write_text(project)
    (path := folder / "Pulumi.prod.yaml").write_text(text)
    return StackFile.read(path)


def test_secure_values_are_unknown_and_their_paths_are_known(tmp_path):
    file = read(
        tmp_path, "config:\n  clearance:azure:\n    identities:\n      - clientSecret: {secure: v1:abc}\n"
    )
    assert file.config() == {"clearance:azure": {"identities": [{"clientSecret": UNKNOWN}]}}
    assert file.secure_paths() == [("clearance:azure", "identities", 0, "clientSecret")]
    assert (file.name, file.project.name) == ("prod", "platform")


@pytest.mark.parametrize("key", ["clearance:gpc", "clearence:gcp", "Clearance:gcp", "clearance:GCP"])
def test_a_misspelt_section_is_an_error_since_an_absent_one_deletes(key):
    with pytest.raises(ClearanceError, match="Did you mean `clearance:gcp`"):
        parse_stack({key: {}})


def test_other_namespaces_are_left_alone():
    assert parse_stack({"gcp:project": "x", "kubernetes:cluster": "y", "platform:azure": 1}).domains == {}


def test_problems_in_several_sections_come_at_once_with_their_lines(tmp_path):
    file = read(
        tmp_path,
        "config:\n  clearance:cluster:\n    adopt: maybe\n  clearance:certificates:\n    warndays: 3\n",
    )
    with pytest.raises(ClearanceError) as caught:
        parse_stack(file.config(), file)
    assert [(f.subject, f.location.line) for f in caught.value.findings] == [
        ("clearance:cluster.adopt", 3),
        ("clearance:certificates.warndays", 5),
    ]


TRICKY = """\
config:
  bare: {a: 1}
  clearance:overridden: {own: 1}
  clearance:scalars:
    words: [no, On, TRUE, "true", 1.28.1, "1:30", 12e3456]
    numbers: [012345670123, 089, 1e3, 1_000, 0x1F, 0o17, -5, .5]
    anchored: &base {x: 1}
    merged: {<<: *base, y: 2}
"""


def test_the_file_reads_as_it_does_for_the_engine(project):
    manifest = project.folder / "Pulumi.yaml"
    defaults = (
        "config:\n  clearance:overridden: {value: {shared: 1}}\n  clearance:inherited: {value: {a: 1}}\n"
    )
    manifest.write_text(manifest.read_text() + defaults)
    project.stack_file.write_text(project.stack_file.read_text() + TRICKY)
    project.write_program("import os\nopen('seen.json', 'w').write(os.environ['PULUMI_CONFIG'])\n")
    project.preview()
    seen = json.loads((project.folder / "seen.json").read_text())
    assert StackFile.read(project.stack_file).config() == {
        key: json.loads(text) for key, text in seen.items()
    }


def test_keys_without_values_and_bare_dates_mean_to_the_engine_what_they_mean_to_check(project):
    config = """\
config:
  clearance:cluster:
    context:
    adopt:
  clearance:gcp:
    pool: {workloadIdentityPool: a.svc.id.goog, identityProvider: p}
    namespaces:
  clearance:waive:
    - {check: a, subject: b, until: 2027-01-15, reason: c}
"""
    project.stack_file.write_text(project.stack_file.read_text() + config)
    assert "gcp" in parse_stack(StackFile.read(project.stack_file).config()).domains
    assert "GcpWorkloadIdentity" in project.preview().output
