"""`batch` and `workloadsFile`."""

import json
from pathlib import Path

import pytest
import yaml

from clearance.core.errors import ClearanceError
from clearance.gcp.domain import DOMAIN
from clearance.kube.kinds import CONFIG_MAP
from clearance.kube.memory import MemoryApi
from clearance.kube.metadata import labels
from clearance.kube.reader import Reader
from clearance.planning.ownership import Owner
from clearance.planning.run import Run
from clearance.sandbox.world import manifest
from clearance.stack.audit import audit_domain
from tests.gcp.support import CART, FLEET, application, plan, workload
from tests.support.cli import check, of_severity
from tests.support.simulation import SimulatedStack
from tests.support.stacks import credential_file, gcp, impersonated

ENTRY = f"- name: till\n  namespace: shop\n  serviceAccount: {CART}\n"


@pytest.mark.parametrize(
    "content",
    [ENTRY, "\ufeff---\n" + ENTRY.replace("\n", "\r\n") + "---\n", json.dumps(yaml.safe_load(ENTRY))],
)
def test_a_files_workloads_are_added(nowhere, tmp_path, content):
    (tmp_path / "more.yaml").write_bytes(content.encode())
    assert list(plan(nowhere, workloads=[workload()], workloadsFile="more.yaml").identities) == [
        "shop/cart",
        "shop/till",
    ]


@pytest.mark.parametrize(
    ("content", "subject", "where", "words"),
    [
        (
            ENTRY + "- name: b\n  namespce: shop\n  namespace: shop\n",
            "more.yaml[1].namespce",
            "more.yaml:5",
            "`namespace`",
        ),
        (ENTRY + ENTRY.replace("till", "cart"), "clearance:gcp.workloads", "more.yaml:4", "shop/cart"),
        (ENTRY.partition(CART)[0], "more.yaml[0].serviceAccount", "more.yaml:3", "cut short"),
        (ENTRY.replace("till", "null"), "more.yaml[0].name", "more.yaml:1", "required"),
        (ENTRY.replace(CART, "till@example.com"), "Workload/shop/till", "more.yaml:1", "no grant"),
        ("", "clearance:gcp.workloadsFile", "None", "`[]`"),
        ("workloads: []", "clearance:gcp.workloadsFile", "None", "not one list"),
        (None, "clearance:gcp.workloadsFile", "None", "cannot be read"),
    ],
)
def test_a_fault_in_the_file_is_named_with_its_line(nowhere, tmp_path, content, subject, where, words):
    if content is not None:
        (tmp_path / "more.yaml").write_text(content)
    with pytest.raises(ClearanceError) as raised:
        plan(nowhere, workloads=[workload()], workloadsFile="more.yaml", manageIam=True)
    [finding] = raised.value.findings
    assert (finding.subject, str(finding.location), words in finding.message + finding.remedy) == (
        subject,
        where,
        True,
    )


def test_a_finding_on_a_files_workload_has_its_line(nowhere, tmp_path):
    (tmp_path / "more.yaml").write_text(ENTRY + "- {name: idle, namespace: shop}\n")
    findings = plan(nowhere, workloadsFile="more.yaml", verify=True).findings
    assert {f.check: str(f.location) for f in findings if f.subject == "Workload/shop/idle"} == {
        "gcp.no-access": "more.yaml:4",
        "gcp.proof": "more.yaml:4",
    }


@pytest.mark.parametrize(
    ("count", "warned", "refused"),
    [(300, [], []), (900, ["config.size", "gcp.batch"], []), (1200, ["gcp.batch"], ["config.size"])],
)
def test_a_large_stack_is_told_what_to_do(tmp_path, count, warned, refused):
    section = gcp("shop", *(f"workload-{index}" for index in range(count)))
    (path := tmp_path / "Pulumi.big.yaml").write_text(json.dumps({"config": {"clearance:gcp": section}}))
    _, findings = check(path, "--offline")
    assert [[id_ for id_, _ in of_severity(findings, severity)] for severity in ("warning", "error")] == [
        warned,
        refused,
    ]


def test_only_a_run_that_would_write_many_objects_one_by_one_is_warned():
    def is_warned(**settings):
        run = Run(owner=Owner(stack.name, holder="gcp"), project_dir=Path(), reader=Reader(stack.api))
        remembered = stack.state.ledgers.get("gcp", ())
        audit = audit_domain(DOMAIN, DOMAIN.model.model_validate(section | settings), run, remembered)
        return "gcp.batch" in {finding.check for finding in audit.findings}

    stack = SimulatedStack(MemoryApi([manifest("v1", "Namespace", "", "shop")]))
    section = gcp("shop", *(f"workload-{index}" for index in range(101)))
    assert (is_warned(), is_warned(batch=True)) == (True, False)
    stack.up(gcp=section | {"batch": True})
    assert (is_warned(), is_warned(batch=True)) == (True, False)
    stack = SimulatedStack(MemoryApi([manifest("v1", "Namespace", "", "shop")]))
    stack.up(gcp=section)
    assert not is_warned()


def test_a_batch_writes_only_what_differs():
    api = MemoryApi(
        [
            manifest("v1", "Namespace", "", "shop"),
            application("shop", "a", labels={"team": "x"}),
            application("shop", "b"),
        ]
    )
    stack, section = SimulatedStack(api), {"pool": FLEET, "discover": True, "batch": True}
    stack.up(gcp=section)
    api.put(application("shop", "a"))
    applied, send = [], api.send
    api.send = lambda method, path, *rest, **keys: (
        applied.extend([path] * (method != "GET")) or send(method, path, *rest, **keys)
    )
    stack.up(gcp=section)
    assert (applied, "team" in labels(api.objects[credential_file("shop", "a")])) == (
        [credential_file("shop", "a").path],
        False,
    )


def uids(admin, namespace):
    listed = admin.api.get(CONFIG_MAP.path(namespace), namespace)["items"]
    return {
        m["metadata"]["name"]: m["metadata"]["uid"]
        for m in listed
        if m["metadata"]["name"].endswith("-gcp-auth")
    }


def own_resources(project):
    state = json.loads(project.pulumi("stack", "export").stdout)["deployment"]["resources"]
    return [r for r in state if r["type"].endswith(":ConfigMap") and not r.get("external")]


@pytest.mark.trial
def test_a_batch_through_its_whole_life(project, admin, namespace):
    admin.apply(application(namespace, "tenant"))

    def configure(*names, account="cart-app", discover=True, **keys):
        (project.folder / "workloads.json").write_text(
            json.dumps(gcp(namespace, *names, account=account)["workloads"])
        )
        found = {"discover": discover, "namespaces": [namespace]}
        project.configure(
            gcp={"pool": FLEET, "workloadsFile": "workloads.json", "batch": True} | found | keys
        )

    configure("a", "b", "c")
    assert "offline plugin" not in project.up().output
    first = uids(admin, namespace)
    assert (len(first), own_resources(project)) == (4, [])

    # Drift, a change, a removal and a slip at once. A run that leaves the batch out writes nothing.
    admin.patch(credential_file(namespace, "a"), {"data": {"config": "{}"}})
    configure("a", "b", account="second", discover=False)
    assert "cluster.incomplete" in project.up("--target=**::gcp-check", fails=True).output
    assert uids(admin, namespace) == first
    project.up()
    project.up_changes_nothing()
    assert [impersonated(admin, namespace, n) for n in ("a", "b", "c", "tenant")] == [
        "second",
        "second",
        None,
        "cart-app",
    ]

    del first["c-gcp-auth"]
    for is_batched, resources in ((False, 2), (True, 0)):
        configure("a", "b", account="second", discover=False, batch=is_batched)
        project.up()
        assert (uids(admin, namespace), len(own_resources(project))) == (first, resources)
    project.up_changes_nothing()
    project.destroy()
    assert uids(admin, namespace) == {}


@pytest.mark.trial
def test_a_switch_from_the_releases_state_keeps_every_object_also_if_that_state_comes_back(released):
    project, before = (
        released.project,
        {subject: live["metadata"]["uid"] for subject, live in released.objects().items()},
    )
    released.upgrade()
    project.pulumi("stack", "export", f"--file={(old := project.folder / 'old.json')}")
    section = released.sections["gcp"] | {"batch": True}

    released.configure(gcp=section)
    for is_restored in (False, True):
        if is_restored:
            project.pulumi("stack", "import", f"--file={old}")
        project.up()
        assert {subject: live["metadata"]["uid"] for subject, live in released.objects().items()} == before
        assert own_resources(project) == []
    project.up_changes_nothing()
