"""A stack and its cluster as a release left them. `tests/support/record_release.py` makes the fixtures."""

import json
import sys
from contextlib import contextmanager
from unittest.mock import patch

import yaml

from clearance.core.types import dig
from clearance.kube.connection import read_uid
from clearance.sandbox import control_plane
from tests.support import echo_plugin
from tests.support.engine import REPOSITORY, Project
from tests.support.servers import closed_port

RELEASES = sorted(REPOSITORY.glob("tests/fixtures/release-*"))
_SET_BY_THE_SERVER = ("creationTimestamp", "generation", "managedFields", "resourceVersion", "uid")


@contextmanager
def with_the_releases_issuer():
    """For sandboxes that start meanwhile. Its variables send requests for the keys to a dead end."""
    with patch.object(control_plane, "ISSUER", "https://issuer.example.com/oslo"), closed_port() as port:
        proxy = dict.fromkeys(("HTTPS_PROXY", "https_proxy"), f"http://127.0.0.1:{port}")
        yield proxy | dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1,localhost")


class Released:
    """The release's program and config, in a sandbox that has the CRDs and nothing else.

    `restore` makes the next engine run the first one after an upgrade.
    """

    def __init__(self, box, folder, fixture=RELEASES[0]):
        self.box, self.admin, self.fixture = box, box.admin(), fixture
        self.project = Project(box, folder, "released")
        self.project.write_program((fixture / "program.py").read_text())
        self.sections = yaml.safe_load((fixture / "sections.yaml").read_text())
        self.refs = []
        """Of the objects that were restored: the release's own, and those that it read or patched."""
        self.configure()
        echo_plugin.install(self.project)
        self.azure = echo_plugin.install(self.project, "azure-native")

    def configure(self, **sections):
        """Replaces these sections. None removes one."""
        self.project.configure(**{k: v for k, v in (self.sections | sections).items() if v is not None})

    def restore(self):
        """The server picks UIDs, so the new ones are written into the state and the owner references."""
        cluster = json.loads((self.fixture / "cluster.json").read_text())
        uids = {cluster["uid"]: read_uid(self.admin.api)}
        for manifest in cluster["objects"]:
            uids[manifest["metadata"]["uid"]] = self._create(json.loads(_with(uids, json.dumps(manifest))))
        state = _with(uids, (self.fixture / "state.json").read_text())
        (path := self.project.folder / "released.json").write_text(state)
        self.project.pulumi("stack", "import", f"--file={path}")
        path.unlink()
        return self

    def upgrade(self):
        return self.project.run(sys.executable, "-m", "clearance", "upgrade").output

    def objects(self):
        """By subject, those of `refs` that are in the cluster now."""
        return {str(ref): live for ref in self.refs if (live := self.admin.get(ref))}

    def resources(self):
        """By URN, the id of each resource in the state."""
        state = json.loads(self.project.pulumi("stack", "export").stdout)
        return {entry["urn"]: entry.get("id") for entry in dig(state, "deployment", "resources") or ()}

    def _create(self, manifest):
        ref = self.admin.kind(manifest["apiVersion"], manifest["kind"]).ref_of(manifest)
        metadata = {k: v for k, v in manifest["metadata"].items() if k not in _SET_BY_THE_SERVER}
        made = self.admin.api.send(
            "POST", ref.kind.path(ref.namespace), str(ref), manifest | {"metadata": metadata}
        )
        # Who set a field decides what a later apply may remove.
        self.admin.patch(ref, {"metadata": {"managedFields": dig(manifest, "metadata", "managedFields")}})
        self.refs.append(ref)
        return made["metadata"]["uid"]


def _with(uids, text):
    for old, new in uids.items():
        text = text.replace(old, new)
    return text
