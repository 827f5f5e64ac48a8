"""The types of account. Each is one module here, and one item of `PROVIDERS`."""

from clearance.spinnaker.model.providers.aws import AWS
from clearance.spinnaker.model.providers.base import Description, Provider, Values
from clearance.spinnaker.model.providers.cloudfoundry import CLOUD_FOUNDRY
from clearance.spinnaker.model.providers.docker import DOCKER
from clearance.spinnaker.model.providers.google import GOOGLE
from clearance.spinnaker.model.providers.kubernetes import KUBERNETES

PROVIDERS = (KUBERNETES, DOCKER, AWS, GOOGLE, CLOUD_FOUNDRY)
BY_TYPE = {provider.type: provider for provider in PROVIDERS}
OTHER_PROVIDERS = ("appengine", "azure", "cloudrun", "dcos", "ecs", "oracle")
"""The prefixes of those that clouddriver has too, and whose accounts are only listed."""

__all__ = [
    "AWS",
    "BY_TYPE",
    "CLOUD_FOUNDRY",
    "DOCKER",
    "GOOGLE",
    "KUBERNETES",
    "OTHER_PROVIDERS",
    "PROVIDERS",
    "Description",
    "Provider",
    "Values",
]
