"""`clearance init`: a project that works at once. Its first stack only reads, or takes a cluster over."""

import json
import os
import re
import shlex
import sys
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path

import yaml

from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.report import counted, printable, render_together
from clearance.stack.schema import schema_text

_REVIEW = "clearance fleet preview dev"
_MOST_NAMED = 10
_DISTRIBUTION = "pulumi-clearance"
_FILES = (
    "Pulumi.yaml",
    "__main__.py",
    "requirements.txt",
    "stacks/Pulumi.dev.yaml",
    "stacks/clearance.schema.json",
)
# Ours would hide these from Pulumi.
_OTHER_SPELLINGS = ("Pulumi.yml", "stacks/Pulumi.dev.yml")
_STACK = """\
# yaml-language-server: $schema=clearance.schema.json
config:
  clearance:cluster:
    # The cluster is the current kubeconfig context, unless you name one:
    # context: dev
    # A credential with an error stays as it is, and the others go on. `stop` would write none.
    onError: hold

  # This section only reads. It reports on every ingress certificate.
  clearance:certificates: {}

  # Add clearance:deployers, :spinnaker, :gcp or :azure to write credentials, for example:
  # clearance:gcp:
  #   pool:
  #     workloadIdentityPool: acme-fleet.svc.id.goog
  #     identityProvider: https://gkehub.googleapis.com/projects/acme-fleet/locations/global/memberships/oslo
  #   workloads:
  #     - {name: cart, namespace: shop, serviceAccount: cart-app@acme-prod.iam.gserviceaccount.com}
"""


def write_project(folder: Path) -> str:
    """Returns the next steps."""
    name = _write_project(folder, _STACK)
    return _next_steps(name, folder, "clearance check --stack dev", "pulumi stack init dev", _REVIEW)


def write_project_from_cluster(folder: Path, context: str | None, namespaces: Sequence[str]) -> str:
    """Returns what was left out, and the next steps."""
    from clearance.inventory.clusters import InventoryScope
    from clearance.inventory.takeover import take_over

    _refuse_to_overwrite(folder)
    takeover = take_over(context, InventoryScope(namespaces=namespaces))
    name, count = _write_project(folder, takeover.stack_file), len(takeover.taken)
    parts = [f"Left out:\n{render_together(takeover.left_out)}"] * bool(takeover.left_out)
    named = [*takeover.taken[:_MOST_NAMED], *[f"and {count - _MOST_NAMED} more"] * (count > _MOST_NAMED)]
    parts.append(
        "\n  ".join([f"The stack dev takes over {counted(count, 'credential')}.", *map(printable, named)])
    )
    create = "pulumi stack init dev" + " --secrets-provider passphrase" * takeover.is_encrypted
    return "\n\n".join(parts) + "\n" + _next_steps(name, folder, create, _REVIEW)


def _next_steps(name: str, folder: Path, *commands: str) -> str:
    return "\n  ".join([f"Wrote the project {name}. Next:", f"cd {shlex.quote(str(folder))}", *commands])


def _write_project(folder: Path, stack: str) -> str:
    """Returns its name."""
    in_virtualenv = sys.prefix != sys.base_prefix
    runtime = {"name": "python", "options": {"virtualenv": ".venv"}} if in_virtualenv else "python"
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.resolve().name).strip("-")[:100] or "platform"
    contents = (
        yaml.safe_dump({"name": name, "runtime": runtime, "stackConfigDir": "stacks"}, sort_keys=False),
        "from clearance.program import main\n\nmain()\n",
        f"{_requirement()}\n",
        stack,
        schema_text(),
    )
    _refuse_to_overwrite(folder)
    try:
        _write(folder, dict(zip(_FILES, contents, strict=True)), link_virtualenv=in_virtualenv)
    except OSError as failure:
        message = f"It cannot be written: {failure.strerror}."
        raise ClearanceError(error("init.failed", str(folder), message, "Choose another folder.")) from None
    return name


def _refuse_to_overwrite(folder: Path) -> None:
    """A link counts even if it leads nowhere, since writing would follow it."""
    if taken := [path for path in (*_FILES, *_OTHER_SPELLINGS) if os.path.lexists(folder / path)]:
        message = f"It already holds {', '.join(taken)}. Nothing was written."
        raise ClearanceError(error("init.exists", str(folder), message, "Choose a new folder."))


def _write(folder: Path, files: dict[str, str], *, link_virtualenv: bool) -> None:
    (folder / "stacks").mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        (folder / path).write_text(content, encoding="utf-8")
    if not os.path.lexists(folder / ".gitignore"):
        (folder / ".gitignore").write_text(".venv\n__pycache__/\n")
    # In another checkout there is no link, and Pulumi builds the environment from requirements.txt.
    if link_virtualenv and not os.path.lexists(folder / ".venv"):
        (folder / ".venv").symlink_to(sys.prefix, target_is_directory=True)


def _requirement() -> str:
    """The source that this package was installed from, since its name alone may be someone else's."""
    installed = distribution(_DISTRIBUTION)
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"{_DISTRIBUTION} @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"{_DISTRIBUTION} @ {origin['url']}" if origin else f"{_DISTRIBUTION}=={installed.version}"
