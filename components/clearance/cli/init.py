"""`clearance init`: a project that works at once, and whose first stack only reads."""

import json
import re
import shlex
import sys
from importlib.metadata import distribution
from pathlib import Path

import yaml

from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.stack.schema import schema_text

_DISTRIBUTION = "pulumi-clearance"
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

  # Add clearance:spinnaker, clearance:gcp or clearance:azure to write credentials, for example:
  # clearance:gcp:
  #   pool:
  #     workloadIdentityPool: acme-fleet.svc.id.goog
  #     identityProvider: https://gkehub.googleapis.com/projects/acme-fleet/locations/global/memberships/oslo
  #   workloads:
  #     - {name: cart, namespace: shop, serviceAccount: cart-app@acme-prod.iam.gserviceaccount.com}
"""


def write_project(folder: Path) -> str:
    """Returns the next steps."""
    in_virtualenv = sys.prefix != sys.base_prefix
    runtime = {"name": "python", "options": {"virtualenv": ".venv"}} if in_virtualenv else "python"
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.resolve().name).strip("-")[:100] or "platform"
    files = {
        "Pulumi.yaml": yaml.safe_dump(
            {"name": name, "runtime": runtime, "stackConfigDir": "stacks"}, sort_keys=False
        ),
        "__main__.py": "from clearance.program import main\n\nmain()\n",
        "requirements.txt": f"{_requirement()}\n",
        "stacks/Pulumi.dev.yaml": _STACK,
        "stacks/clearance.schema.json": schema_text(),
    }
    if taken := [path for path in files if (folder / path).exists()]:
        message = f"It already holds {', '.join(taken)}. Nothing was written."
        raise ClearanceError(error("init.exists", str(folder), message, "Choose a new folder."))
    try:
        _write(folder, files, link_virtualenv=in_virtualenv)
    except OSError as failure:
        message = f"It cannot be written: {failure.strerror}."
        raise ClearanceError(error("init.failed", str(folder), message, "Choose another folder.")) from None
    return (
        f"Wrote the project {name}. Next:\n"
        f"  cd {shlex.quote(str(folder))}\n"
        "  clearance check --stack dev\n"
        "  pulumi stack init dev\n"
        "  pulumi preview"
    )


def _write(folder: Path, files: dict[str, str], *, link_virtualenv: bool) -> None:
    (folder / "stacks").mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        (folder / path).write_text(content, encoding="utf-8")
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text(".venv\n__pycache__/\n")
    # In another checkout there is no link, and Pulumi builds the environment from requirements.txt.
    if link_virtualenv and not (folder / ".venv").exists():
        (folder / ".venv").symlink_to(sys.prefix, target_is_directory=True)


def _requirement() -> str:
    """The source that this package was installed from, since its name alone may be someone else's."""
    installed = distribution(_DISTRIBUTION)
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"{_DISTRIBUTION} @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"{_DISTRIBUTION} @ {origin['url']}" if origin else f"{_DISTRIBUTION}=={installed.version}"
