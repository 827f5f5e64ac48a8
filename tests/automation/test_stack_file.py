"""A stack file that someone saves while a script runs its stack."""

import os
import shlex
import shutil

import pytest
import yaml

from clearance.automation import Stack
from tests.support.stacks import gcp, impersonated

pytestmark = pytest.mark.trial


def during_a_save(project, folder):
    """The environment of a run whose engine always finds the file as a save has just left it: empty."""
    folder.mkdir()
    real, file = shutil.which("pulumi", path=project.env["PATH"]), project.stack_file
    (folder / "pulumi").write_text(
        f'#!/bin/sh\n[ "$2" = version ] || : > {shlex.quote(str(file))}\nexec {shlex.quote(real)} "$@"\n'
    )
    (folder / "pulumi").chmod(0o755)
    return project.env | {"PATH": f"{folder}{os.pathsep}{project.env['PATH']}"}


def test_a_run_keeps_to_the_file_that_it_began_with_and_never_writes_it(project, admin, namespace, tmp_path):
    project.configure(gcp=gcp(namespace, "cart"))
    project.set_secret("gcp.workloads[0].serviceAccount", "hidden-app@acme-prod.iam.gserviceaccount.com")
    saved = project.stack_file.read_text()
    stack = Stack.from_project("test", project.folder, env=during_a_save(project, tmp_path / "bin"))

    for operation, delivered in (
        ("preview", None),
        ("up", "hidden-app"),
        ("refresh", "hidden-app"),
        ("destroy", None),
    ):
        project.stack_file.write_text(saved)
        result = getattr(stack, operation)()
        assert (operation, project.stack_file.read_text(), result.errors) == (operation, "", [])
        assert impersonated(admin, namespace, "cart") == delivered
        assert "hidden-app" not in f"{result.log} {result.outputs} {result.plan}"


def test_a_file_without_a_salt_runs_again_and_again_and_keeps_its_lines(project, namespace):
    config = {"clearance:gcp": gcp(namespace, "cart")}
    project.stack_file.write_text(text := "\n\n# No salt\n\n\n" + yaml.safe_dump({"config": config}))
    stack = Stack.from_project("test", project.folder, env=project.env)
    assert [(r.succeeded, bool(r.changes)) for r in (stack.up(), stack.up())] == [(True, True), (True, False)]
    assert project.stack_file.read_text() == text

    project.stack_file.write_text(text := text.replace("workloads:", "worklods:"))
    [mistake] = stack.preview().findings
    line = text.splitlines().index("    worklods:") + 1
    assert str(mistake.location) == f"stacks/Pulumi.test.yaml:{line}"


def test_a_typo_fails_the_run_with_its_line_but_keeps_no_watcher_from_starting(project):
    project.stack_file.write_text("config:\n  clearance:gcp: {}\n discover: true\n")
    stack = Stack.from_project("test", project.folder, env=project.env)
    stack.verify()
    result = stack.up()
    assert (result.succeeded, [finding.location.line for finding in result.findings]) == (False, [3])
