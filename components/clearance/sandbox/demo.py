"""`clearance demo`: the repository's own program and demo stack, told as a short story."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import click
import yaml

from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.types import Json, dig
from clearance.kube.kinds import CONFIG_MAP, SECRET, Kind, Ref
from clearance.kube.metadata import secret_value
from clearance.sandbox import world
from clearance.sandbox.admin import Admin
from clearance.sandbox.sandbox import Sandbox, throwaway

_PROJECT_FILES = ("Pulumi.yaml", "__main__.py", "stacks/Pulumi.demo.yaml")
_CAPZ = "infrastructure.cluster.x-k8s.io/v1beta1"
_CLOUDDRIVER = SECRET.ref("spinnaker", world.CLOUDDRIVER_SECRET)
_CREDENTIAL_FILE = CONFIG_MAP.ref("shop", "cart-gcp-auth")
_AZURE_CLUSTER = Kind(_CAPZ, "AzureCluster", "azureclusters").ref("org-acme", "blue")
_AZURE_IDENTITY = Kind(_CAPZ, "AzureClusterIdentity", "azureclusteridentities")
_ACCOUNTS_KEY = "clouddriver-accounts.yml"
# The lines of Pulumi's output that carry the story.
_ERROR = re.compile(r"^( {6}error \[.*\n +fix: .*)", re.MULTILINE)
_PLAN_LINE = re.compile(r"^ {4}([-+~=] \S+/\S+ {3}.*)", re.MULTILINE)
_TOTALS = re.compile(r"^Resources:\n((?: +.*\n)+)", re.MULTILINE)


def run_demo(*, offline_plugin: bool) -> None:
    _say("Starting a real Kubernetes API server, with Spinnaker, Azure and ARO objects in it.")
    with throwaway(offline_plugin=offline_plugin) as sandbox:
        if offline_plugin:
            _show("The Pulumi engine is real too. Its Kubernetes plugin is the sandbox's offline stand-in.")
        _Story(sandbox, copy_project(sandbox.folder / "project")).tell()
    _say("The sandbox is gone. `clearance sandbox up` starts one that stays.")


def copy_project(folder: Path) -> Path:
    """From the wheel, or from the checkout that this file is in."""
    packaged = Path(__file__).with_name("project")
    source = packaged if packaged.is_dir() else Path(__file__).parents[3]
    (folder / "stacks").mkdir(parents=True, exist_ok=True)
    for name in _PROJECT_FILES:
        shutil.copyfile(source / name, folder / name)
    return folder


class _Story:
    def __init__(self, sandbox: Sandbox, project: Path) -> None:
        self._environment, self._project = sandbox.environment(), project
        self._admin: Admin = sandbox.admin()

    def tell(self) -> None:
        self._pulumi("stack init demo", quiet=True)

        _say("1. This is what the cluster holds.")
        world.neglect(self._admin)
        listing = self._run("clearance inventory", [sys.executable, "-m", "clearance", "inventory"])
        _show("\n".join(listing.split("\n\n")[1:3]))

        _say("2. Someone has revoked the token of the Spinnaker account shop-eu.")
        world.revoke_account_token(self._admin)
        before = self._versions()
        _show(_excerpt(_ERROR, self._pulumi("preview", fails=True)))
        _expect(self._versions() == before, "The failed preview changed the cluster.")
        _show("The preview failed, and nothing was written.")

        _say("3. A new token goes into the account's Secret.")
        world.issue_account_token(self._admin)
        output = self._pulumi("up --yes --skip-preview")
        _expect(bool(plan := _PLAN_LINE.findall(output)), "The update printed no plan.")
        _show("\n".join([*plan, _excerpt(_TOTALS, output)]))

        _say("4. This is now in the cluster.")
        self._read_back()

        _say("5. A second run changes nothing.")
        _show(_excerpt(_TOTALS, self._pulumi("up --yes --skip-preview --expect-no-changes")))

    def _read_back(self) -> None:
        secret = self._get(_CLOUDDRIVER)
        accounts = dig(yaml.safe_load(secret_value(secret, _ACCOUNTS_KEY) or b""), "kubernetes", "accounts")
        _expect(bool(accounts), "Clouddriver's Secret has no accounts.")
        _show(f"{_CLOUDDRIVER}, keys {', '.join(secret['data'])}")
        for account in accounts:
            _show(f"  account {_flow({key: account[key] for key in ('name', 'namespaces', 'permissions')})}")

        file = json.loads(self._get(_CREDENTIAL_FILE)["data"]["config"])
        impersonated = file["service_account_impersonation_url"].rpartition("/")[2].partition(":")[0]
        _show(f"{_CREDENTIAL_FILE}\n  {file['type']}, impersonating {impersonated}")

        reference = self._get(_AZURE_CLUSTER)["spec"]["identityRef"]
        identity = _AZURE_IDENTITY.ref(reference["namespace"], reference["name"])
        spec = self._get(identity)["spec"]
        password = SECRET.ref(spec["clientSecret"]["namespace"], spec["clientSecret"]["name"])
        _show(f"{_AZURE_CLUSTER} refers to {identity}")
        _show(f"  {spec['type']}, with {', '.join(self._get(password)['data'])} in {password}")

        condition = json.loads(self._pulumi("stack output --json", quiet=True))["ingressCertificateCondition"]
        _show(f"The stack's output {condition['type']}\n  {condition['status']}: {condition['message']}")

    def _versions(self) -> list[object]:
        refs = (_CLOUDDRIVER, _CREDENTIAL_FILE, _AZURE_CLUSTER)
        return [dig(self._admin.get(ref), "metadata", "resourceVersion") for ref in refs]

    def _get(self, ref: Ref) -> Json:
        found = self._admin.get(ref)
        _expect(found is not None, f"{ref} is not in the cluster.")
        return found or {}

    def _pulumi(self, arguments: str, *, fails: bool = False, quiet: bool = False) -> str:
        command = ["pulumi", "--non-interactive", "--color=never", *shlex.split(arguments)]
        return self._run(f"pulumi {arguments}", command, fails=fails, quiet=quiet)

    def _run(self, typed: str, command: list[str], *, fails: bool = False, quiet: bool = False) -> str:
        if not quiet:
            click.secho(f"   $ {typed}", dim=True)
        done = subprocess.run(
            command, cwd=self._project, env=self._environment, capture_output=True, text=True, check=False
        )
        if bool(done.returncode) != fails:
            click.echo(done.stdout + done.stderr, err=True)
        _expect(bool(done.returncode) == fails, f"`{typed}` exited with {done.returncode}.")
        return done.stdout


def _expect(holds: bool, message: str) -> None:
    if not holds:
        raise ClearanceError(
            error("demo.failed", "demo", message, "Please report this, with the output above.")
        )


def _excerpt(pattern: re.Pattern[str], output: str) -> str:
    found = pattern.search(output)
    return re.sub(r"(?m)^ {4}", "", found[1]).rstrip() if found else output


def _flow(value: object) -> str:
    return yaml.safe_dump(value, default_flow_style=True, width=200).strip()


def _say(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _show(text: str) -> None:
    click.echo(textwrap.indent(text, "   "))
