"""Has a release write its fixture: `python -m tests.support.record_release CHECKOUT FIXTURE`.

CHECKOUT is the release's. FIXTURE is a new folder in `tests/fixtures`, with the files that say what
to run: program.py, sections.yaml, world.yaml and, for a `release-N`, cloud.py.
"""

import json
import sys
from pathlib import Path

import yaml

from clearance.kube.connection import read_uid
from clearance.sandbox.sandbox import throwaway
from tests.support.engine import REPOSITORY
from tests.support.released import Released, with_the_releases_issuer

NAMESPACES = ("org-acme", "shop", "spinnaker", "staging")
# Owners come before what they own.
KINDS = (
    "applications,spinnakerservices,spinnakeraccounts,azureclusters,azureclusteridentities,"
    "deployments,serviceaccounts,configmaps,secrets"
)
MADE_BY_KUBERNETES = ("default", "kube-root-ca.crt")


def record(checkout, fixture):
    with with_the_releases_issuer() as variables, throwaway() as box:
        released = Released(box, box.folder / "project", fixture)
        project = released.project
        project.env |= variables
        released.admin.apply(*yaml.safe_load_all((fixture / "world.yaml").read_text()))
        project.env["PYTHONPATH"] = f"{checkout / 'components'}:{REPOSITORY}"
        loaded = project.run(sys.executable, "-c", "import clearance; print(clearance.__file__)").stdout
        assert loaded.startswith(str(checkout)), loaded

        if (fixture / "cloud.py").exists():
            cloud = project.run(sys.executable, fixture / "cloud.py", box.kubeconfig).stdout
            (fixture / "cloud.txt").write_text(cloud)
        project.up()
        state = json.loads(project.pulumi("stack", "export", "--show-secrets").stdout)
        for resource in state["deployment"]["resources"]:
            for path_on_this_machine in ("sourcePosition", "stackTrace"):
                resource.pop(path_on_this_machine, None)
        cluster = {"uid": read_uid(released.admin.api), "objects": objects(project)}
        for name, content in {"state.json": state, "cluster.json": cluster}.items():
            (fixture / name).write_text(json.dumps(content, indent=1) + "\n")


def objects(project):
    def get(*words):
        listed = project.run("kubectl", "get", *words, "--output=json", "--show-managed-fields").stdout
        return json.loads(listed)["items"]

    return get("namespaces", *NAMESPACES) + [
        item
        for item in get(KINDS, "--all-namespaces")
        if item["metadata"]["namespace"] in NAMESPACES and item["metadata"]["name"] not in MADE_BY_KUBERNETES
    ]


if __name__ == "__main__":
    record(*(Path(argument).resolve() for argument in sys.argv[1:]))
