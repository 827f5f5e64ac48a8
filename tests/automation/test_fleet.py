import json
import os
import pty
import signal
import subprocess
import threading
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import pytest
import yaml
from click.testing import CliRunner

from clearance.automation import Change, Outcome, Result, run_fleet
from clearance.cli import fleet as fleet_command
from clearance.cli.fleet_report import FleetRun
from clearance.cli.main import main
from clearance.core.findings import error, skipped, warning
from clearance.core.planlines import Mark, PlanLine
from clearance.sandbox.control_plane import kubeconfig_text
from clearance.sandbox.world import manifest
from tests.support.access import gateway
from tests.support.servers import closed_port
from tests.support.stacks import credential_file, gcp, impersonated


def write_stack(project, name, **sections):
    path = project.stack_file.with_name(f"Pulumi.{name}.yaml")
    path.write_text(
        yaml.safe_dump({"config": {f"clearance:{key}": value for key, value in sections.items()}})
    )


def table(run):
    rows = run.stdout.rpartition("Stack ")[2].splitlines()[1:]
    return {row.split("  ")[0]: [cell.strip() for cell in row.split("  ") if cell.strip()][1] for row in rows}


def outcome(name, *, succeeded=True, changes=0, findings=()):
    made = [Change(f"n{index}", "a:b:Kind", "create", "urn") for index in range(changes)]
    fields = {"errors": [], "outputs": {}, "log": "", "footprint": None}
    return Outcome(
        name, Result(stack=name, succeeded=succeeded, changes=made, findings=list(findings), **fields)
    )


@pytest.mark.parametrize(
    ("outcomes", "plain", "strict"),
    [
        ([outcome("a")], 0, 0),
        ([outcome("a"), outcome("b", changes=1)], 0, 3),
        ([outcome("a", succeeded=False), outcome("b", changes=1)], 1, 1),
    ],
)
def test_exit_codes_tell_clean_changes_and_errors_apart(outcomes, plain, strict):
    run = FleetRun("preview", outcomes)
    assert (run.exit_status(expect_no_changes=False), run.exit_status(expect_no_changes=True)) == (
        plain,
        strict,
    )


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ([], 0),
        (["--fail-on", "error"], 0),
        (["--fail-on", "warning"], 1),
        (["--fail-on", "warning", "--expect-no-changes"], 1),
        (["--fail-on", "warning", "--ignore", "certificate.expiring"], 0),
        (["--fail-on", "skipped", "--ignore", "certificate.expiring"], 1),
    ],
)
def test_the_gate_fails_a_stack_whose_run_went_through(monkeypatch, flags, status):
    findings = [
        warning("certificate.expiring", "Secret/a/b", "Soon.", "Renew.", breaks=False),
        skipped("a.b", "s", "No."),
    ]
    result = outcome("a", changes=1, findings=findings).result
    stack = SimpleNamespace(name="a", preview=lambda **_: result)
    monkeypatch.setattr(fleet_command, "open_stacks", lambda *_, **__: [stack])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    done = CliRunner().invoke(main, ["fleet", "preview", "--format", "json", *flags])
    [record] = json.loads(done.stdout)["stacks"]
    assert (done.exit_code, record["status"]) == (status, "failed" if status else "changed")
    assert (record["succeeded"], record["findings"]) == (True, [f.to_json() for f in findings])


def test_a_canary_that_fails_the_gate_stops_the_rest():
    result = outcome("a", findings=[error("a.b", "s", "m", "r").isolate()]).result
    stacks = [SimpleNamespace(name=name, up=lambda **_: result) for name in "ab"]
    outcomes = run_fleet(stacks, "up", canaries=["a"], fails=lambda finding: True)
    assert [each.status for each in outcomes] == ["failed", "not run"]
    assert "The run went through, but --fail-on counts a.b." in FleetRun("up", outcomes).text()


def test_the_summary_has_the_plan_first_so_that_findings_cannot_crowd_it_out():
    findings = [warning("c", f"s{index}", "x" * 500, "r", breaks=False) for index in range(500)]
    plan = [PlanLine(Mark.REMOVED, "account/old", "it is no longer in the config")]
    result = replace(outcome("a", changes=1, findings=findings).result, plan=plan)
    assert "### a\n\n    - account/old " in FleetRun("preview", [Outcome("a", result)]).markdown()


def test_markdown_keeps_users_text_as_text_and_fits_a_comment():
    findings = [error("c", f"s{index}", "```\n# <img> @all " + "x" * 500, "r") for index in range(500)]
    markdown = FleetRun("preview", [outcome("a|<b>", changes=99, findings=findings)]).markdown()
    assert r"| a\|\<b\> | changed | no credential changes | 500 | 0 | 0 |" in markdown
    assert all(line.startswith("    ") for line in markdown.splitlines() if "<img>" in line)
    assert len(markdown) < 65_536


@pytest.fixture
def cluster_that_is_down():
    with closed_port() as port:
        yield kubeconfig_text({"server": f"https://127.0.0.1:{port}"}, {"token": "never-sent"})


@pytest.mark.trial
def test_three_clusters_with_one_down(project, sandbox, namespace, own_sandbox, cluster_that_is_down):
    boxes = {"prod-a": sandbox, "prod-c": own_sandbox(crds=False, demo_objects=False)}
    for name, box in boxes.items():
        box.admin().apply(manifest("v1", "Namespace", "", namespace))
        write_stack(project, name, cluster={"kubeconfig": str(box.kubeconfig)}, gcp=gcp(namespace, "cart"))
    write_stack(project, "prod-b", cluster={"kubeconfig": cluster_that_is_down}, gcp=gcp(namespace, "cart"))

    run = project.run("clearance", "fleet", "up", "prod-*", "--create", "--canary", "prod-b", fails=True)
    assert table(run) == {"prod-b": "failed", "prod-a": "not run", "prod-c": "not run"}

    run = project.run("clearance", "fleet", "up", "prod-*", "--create", "--summary", "summary.md", fails=True)
    assert (run.code, table(run)) == (1, {"prod-a": "changed", "prod-b": "failed", "prod-c": "changed"})
    assert "cluster.unreachable" in (project.folder / "summary.md").read_text()
    assert "\x1b" not in run.output
    assert [impersonated(boxes[name].admin(), namespace, "cart") for name in ("prod-a", "prod-c")] == [
        "cart-app"
    ] * 2

    sandbox.admin().delete(credential_file(namespace, "cart"))
    run = project.run("clearance", "fleet", "up", "prod-[ac]", "--refresh", "--expect-no-changes", fails=True)
    assert (run.code, table(run)) == (3, {"prod-a": "changed", "prod-c": "unchanged"})
    assert impersonated(sandbox.admin(), namespace, "cart") is None
    project.run("clearance", "fleet", "up", "prod-a", "--refresh")
    assert impersonated(sandbox.admin(), namespace, "cart") == "cart-app"


ONE_AFTER_THE_OTHER = """
import pulumi
from clearance import Cluster, GcpWorkloadIdentity

cluster, before = Cluster("cluster"), []
for name, section in {sections!r}.items():
    options = pulumi.ResourceOptions(depends_on=before)
    before = [GcpWorkloadIdentity(name, cluster=cluster, opts=options, **section)]
"""


@pytest.mark.trial
def test_ctrl_c_on_a_terminal_lets_the_engine_save_its_state(
    project, sandbox, admin, namespace, tmp_path, offline_plugin
):
    """The first write is held up until the engine has been interrupted, so that no speed decides."""
    names = ["first", "second"]
    project.write_program(ONE_AFTER_THE_OTHER.format(sections={name: gcp(namespace, name) for name in names}))
    is_writing, may_write = threading.Event(), threading.Event()

    def hold_up(request, forward):
        if request.method != "GET" and "configmaps" in request.path and "dryRun" not in request.query:
            is_writing.set()
            may_write.wait(300)
        return forward()

    screen, terminal = pty.openpty()
    with gateway(sandbox, hold_up) as server:
        (kubeconfig := tmp_path / "kubeconfig").write_text(server.kubeconfig)
        fleet = subprocess.Popen(
            ["clearance", "fleet", "up"],
            cwd=project.folder,
            env=project.env | {"TERM": "xterm", "KUBECONFIG": str(kubeconfig)},
            stdout=terminal,
            stderr=terminal,
            start_new_session=True,
        )
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while not (is_writing.is_set() and b", create " in shown):
                shown += os.read(screen, 4096)
            os.killpg(fleet.pid, signal.SIGINT)
            while chunk := os.read(screen, 4096):
                if b"Stopping" in (shown := shown + chunk):
                    may_write.set()
        os.close(screen)
    assert (fleet.wait(300), b"Stopping" in shown, b"Traceback" in shown) == (130, True, False), shown

    state = json.loads(project.pulumi("stack", "export").stdout)["deployment"]
    saved = [resource["id"] for resource in state["resources"] if resource["type"].endswith("ConfigMap")]
    # The official plugin abandons a write that is under way. The next run takes the object by its mark.
    assert saved == ([credential_file(namespace, "first").key] if offline_plugin else [])
    assert [name for name in names if impersonated(admin, namespace, name)] == ["first"]
    assert (state.get("pending_operations"), list(project.backend.rglob("locks/**/*.json"))) == (None, [])
    if not offline_plugin:
        project.up()
        assert all(impersonated(admin, namespace, name) for name in names)


def test_ten_changes_with_a_warning_each_fit_in_thirty_lines():
    plan = [PlanLine(Mark.ADDED, f"account/{'a' * n}", "open to everyone") for n in range(1, 11)]
    findings = [
        warning("a.b", line.name, f"It ends in {len(line.name)} days.", "Renew it.", breaks=False)
        for line in plan
    ]
    steps = [Change("lock", "a:b:Lock", "create", "urn")]
    done = replace(
        outcome("dev").result,
        plan=plan,
        changes=steps,
        findings=[*findings, skipped("c.d", "x", "Not tried.")],
    )
    run = FleetRun("preview", [Outcome("dev", done)])

    lines = run.text().splitlines()
    assert (len(lines), lines[-1]) == (24, "dev  changed  10 added  0 errors, 10 warnings, 1 skipped")
    assert len({line.index("It ends") for line in lines if "It ends" in line}) == 1
    assert [text in run.text(verbose=True) for text in ("create Lock lock", "Not tried.")] == [True, True]


def test_a_run_that_fails_without_a_finding_counts_an_error():
    failed = outcome("a", succeeded=False)
    failed = replace(failed, result=replace(failed.result, errors=["the stack is locked"]))
    assert FleetRun("up", [failed]).text().endswith("1 error, 0 warnings, 0 skipped")


@pytest.mark.trial
def test_a_slow_run_is_announced_before_its_writes_and_all_sections_count(project, namespace):
    deployers = [{"name": f"team-{index}", "namespaces": [namespace]} for index in range(6)]
    project.configure(
        deployers={"namespace": f"{namespace}-tokens", "accounts": deployers},
        gcp=gcp(namespace, *(f"workload-{index}" for index in range(90))),
    )
    progress = project.run("clearance", "fleet", "up", "test").output.partition("test: up started")[2]
    assert "writes at least 102 objects one by one" in progress.partition("test: changed after")[0]

    write_stack(project, "absent")
    assert (
        "Run `pulumi stack init absent`"
        in project.run("clearance", "fleet", "up", "absent", fails=True).stdout
    )


@pytest.mark.trial
def test_plain_pulumi_shows_a_finding_once_beside_the_stacks_outputs(project, namespace):
    section = gcp(namespace, "cart")
    del section["workloads"][0]["serviceAccount"]
    project.configure(gcp=section)
    for run in (project.preview, project.up, project.preview):
        assert run("--diff", "--suppress-outputs").output.count("this stack gives it no access") == 1
