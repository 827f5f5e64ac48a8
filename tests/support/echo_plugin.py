"""A Google provider that keeps what it is given, so that cloud resources can be in a real engine's state."""

import weakref
from collections import defaultdict
from contextlib import ExitStack

from tests.cloud.plugin import Plugin, ResourceType

# What Google adds, as far as Clearance reads it.
_OUTPUTS = {"name": "projects/123456789012/locations/global/workloadIdentityPools/clusters/providers/oslo"}


class _Echo(ResourceType):
    def create(self, inputs):
        return "id", _OUTPUTS

    def update(self, id_, state, inputs):
        return _OUTPUTS

    def read(self, id_, state):
        return state

    def delete(self, id_, state):
        pass


def install(project):
    """For as long as the project lives."""
    running = ExitStack()
    weakref.finalize(project, running.close)
    return running.enter_context(Plugin("gcp", defaultdict(_Echo)).installed(weakref.proxy(project)))
