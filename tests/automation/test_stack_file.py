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
    assert (result.succeeded, [str(f.location) for f in result.findings]) == (
        False,
        ["stacks/Pulumi.test.yaml:3"],
    )


def test_a_first_config_is_not_undone_either(project, tmp_path):
    project.configure()
    result = Stack.from_project(
        "test", project.folder, env=during_a_save(project, tmp_path / "bin")
    ).preview()
    assert (result.succeeded, project.stack_file.read_text()) == (True, "")


def test_a_check_decrypts_the_file_that_it_read(project, namespace, tmp_path):
    project.configure(gcp=gcp(namespace, "cart"))
    project.set_secret("gcp.workloads[0].serviceAccount", "not an address")
    project.env = during_a_save(project, tmp_path / "bin")
    assert "This address is empty" in project.run("clearance", "check", "--stack", "test", fails=True).output


@pytest.mark.parametrize(("setting", "ending"), [("stackConfigDir", ".yml"), ("config", ".yaml")])
def test_a_run_takes_the_file_that_the_engine_would(project, tmp_path, setting, ending):
    (project.folder / "Pulumi.yaml").unlink()
    (project.folder / f"Pulumi{ending}").write_text(
        f"{{name: clearance, runtime: python, {setting}: ../cfg}}"
    )
    project.write_program("import pulumi\npulumi.export('file', pulumi.Config('own').get('file'))")
    (link := tmp_path / "links" / "current").parent.mkdir()
    link.symlink_to(project.folder)
    for folder in (project.folder, project.folder.parent / "cfg", link.parent / "cfg"):
        folder.mkdir(exist_ok=True)
        for path in (folder / "Pulumi.test.yaml", folder / "Pulumi.test.yml"):
            path.write_text(yaml.safe_dump({"config": {"own:file": str(path)}}))

    ours = Stack.from_project("test", link, env=project.env).up().outputs["file"]
    engines = project.pulumi("config", "get", "own:file").stdout.strip()
    assert ours == engines == str(project.folder.parent / "cfg" / f"Pulumi.test{ending}")
