"""Under another URN, a cloud resource would be made again and then deleted, which revokes it."""

import base64
import json
import re
import runpy

import pytest

from tests.support.released import RELEASES


@pytest.mark.parametrize("fixture", RELEASES, ids=lambda path: path.name)
def test_cloud_resources_keep_their_types_names_and_parents(sandbox, fixture):
    registered = runpy.run_path(fixture / "cloud.py")["cloud_resources"](sandbox.kubeconfig)
    assert registered == (fixture / "cloud.txt").read_text().splitlines()


def test_the_first_releases_state_has_every_component_and_provider():
    resources = json.loads((RELEASES[0] / "state.json").read_text())["deployment"]["resources"]
    components = {entry["type"] for entry in resources if entry["type"].startswith("clearance:index:")}
    pickles = {entry["inputs"]["__provider"] for entry in resources if "/clearance:" in entry["type"]}
    modules = {re.search(rb"clearance[a-z_.]+", base64.b64decode(text))[0].decode() for text in pickles}
    assert len(components) == 8
    assert modules == {
        "clearance.azure.usage_resource",
        "clearance.cluster.guard_resource",
        "clearance.cluster.patch_resource",
        "clearance.core.check_resource",
    }
