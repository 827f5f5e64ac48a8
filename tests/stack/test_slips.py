"""A stack file that nearly says something must never pass for one that says nothing."""

import json

import pytest

from clearance.core.errors import ClearanceError
from clearance.stack.config import parse_stack
from tests.stack.test_file import read

GOOD = """\
encryptionsalt: v1:abc
config:
  clearance:gcp:
    pool: {workloadIdentityPool: a.svc.id.goog, identityProvider: p}
    workloads:
      - {name: cart, namespace: shop, serviceAccount: cart-app@acme-prod.iam.gserviceaccount.com}
"""
HEAD, _, BODY = GOOD.partition("  clearance:gcp:\n")


def shifted(text, by):
    return "".join(" " * by + line if by > 0 else line[-by:] for line in text.splitlines(keepends=True))


def cut_after(word):
    return "".join(GOOD.partition(word)[:2])


SLIPS = [
    (GOOD.replace("config:", "confg:"), "confg", 2),
    (GOOD.replace("config:", "Config:"), "Config", 2),
    (GOOD.replace("config:", "settings:"), "settings.clearance:gcp", 3),
    ("enviroment: [prod]\n", "enviroment", 1),
    *(
        (GOOD.replace("clearance:gcp", key), key, 3)
        for key in ("gcp", "platform:gcp", "clearance.gcp", "clearance_gcp", "platform:clearance:gcp", "GCP")
    ),
    (GOOD.replace("clearance:gcp", "gcp").replace("pool:", "pol:"), "gcp", 3),
    (f"{HEAD}  clearance:\n    gcp:\n{shifted(BODY, 2)}", "clearance.gcp", 4),
    (f"{HEAD}  aws:tags:\n    clearance:gcp:\n{shifted(BODY, 2)}", "aws:tags.clearance:gcp", 4),
    (f"{HEAD}clearance:gcp:\n{BODY}", "clearance:gcp", 3),
    (f"{HEAD}clearance:gpc:\n{BODY}", "clearance:gpc", 3),
    (f"{HEAD}  clearance:gcp:\n{shifted(BODY, -2)}", "clearance:gcp", 3),
    (GOOD.replace("    workloads", "  workloads"), "workloads", 5),
    (GOOD.replace("    workloads", "workloads"), "workloads", 5),
    (cut_after("encryptionsalt:"), "encryptionsalt", 1),
    (cut_after("config:"), "config", 2),
    (cut_after("clearance:gcp:"), "clearance:gcp", 3),
    (cut_after("pool:"), "clearance:gcp.pool", 4),
    (cut_after("workloads:"), "clearance:gcp.workloads", 5),
    (cut_after("workloads:") + "\n  aws:region: eu-west-1\n", "clearance:gcp.workloads", 5),
    (cut_after("clearance:g"), "config", 2),
    (f"{HEAD}  clearance:spinnaker:\n    accounts:\n    discover: true\n", "clearance:spinnaker.accounts", 4),
    (f"{HEAD}  clearance:cluster:\n", "clearance:cluster", 3),
]


def parsed(folder, text, **options):
    file = read(folder, text, **options)
    return parse_stack(file.config(), file)


@pytest.mark.parametrize(("text", "key", "line"), SLIPS, ids=range(len(SLIPS)))
def test_a_slip_is_an_error_that_names_the_key(tmp_path, text, key, line):
    with pytest.raises(ClearanceError) as caught:
        parsed(tmp_path, text)
    first = min(caught.value.findings, key=lambda finding: finding.location.line)
    assert (first.subject, first.location.line) == (key, line)


@pytest.mark.parametrize(
    ("text", "domains"),
    [
        ("encryptionsalt: v1:abc\n", []),
        ("config: {}\n", []),
        ("environment: [prod]\n", []),
        (f"{HEAD}  clearance:certificates:\n", ["certificates"]),
        (cut_after("workloads:") + " []\n", ["gcp"]),
        (GOOD + "    namespaces: null\n", ["gcp"]),
        (GOOD + "  gcp:project: acme\n  kubernetes:cluster: prod\n  aws:profile:\n", ["gcp"]),
        (GOOD + "  region: north\n  platform:discover: true\n  pool: large\n", ["gcp"]),
        (f"{HEAD}  gcp: {{project: acme, region: north}}\n  platform:cluster: prod\n", []),
        (f"gcp: &shared\n{BODY}config:\n  clearance:gcp: *shared\n", ["gcp"]),
        (f"common: &shared\n  clearance:gcp:\n{BODY}config:\n  <<: *shared\n", ["gcp"]),
    ],
    ids=range(11),
)
def test_a_file_that_means_what_it_says_is_left_alone(tmp_path, text, domains):
    assert list(parsed(tmp_path, text).domains) == domains


def test_a_project_may_claim_a_key_that_looks_like_a_section(tmp_path):
    text = GOOD.replace("clearance:gcp", "gcp")
    assert parsed(tmp_path, text, project="name: platform\nconfig: {gcp: {type: object}}\n").domains == {}
    assert list(parsed(tmp_path, text, project="name: clearance\n").domains) == ["gcp"]


@pytest.mark.parametrize("depth", [101, 600, 100_000])
def test_a_section_in_json_text_has_the_nesting_limit_of_a_file(tmp_path, depth):
    section = '{"accounts": [{"settings": {"a": ' + "[" * depth + "]" * depth + "}}]}"
    with pytest.raises(ClearanceError, match=r"nested more than 100 deep.*Pulumi.prod.yaml:2"):
        parsed(tmp_path, f"config:\n  clearance:spinnaker: {json.dumps(section)}\n")
