"""What clouddriver reads for each type of account."""

import re
from dataclasses import dataclass

from clearance.core.types import Json


@dataclass(frozen=True)
class Provider:
    type: str
    """A SpinnakerAccount's `type`."""
    prefix: str
    """The top-level key in clouddriver's config, which is also the key of an account's typed block."""
    validator: str
    """The key under `validation.providers`."""
    auth: tuple[str, ...]
    """The keys that say where the account leads, and as whom."""
    required: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    lists: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    exclusive: tuple[tuple[str, ...], ...] = ()

    def respell(self, entry: Json) -> Json:
        """`entry` without nulls, and with each key that we read in the one spelling that we look for."""
        known = ("name", "permissions", *self.texts, *self.lists, *self.flags, *self.others)
        spellings = {relaxed(key): key for key in known}
        return {spellings.get(relaxed(k), k): value for k, value in entry.items() if value is not None}


def relaxed(key: str) -> str:
    """Spring binds `kubeconfig-file`, `kubeconfig_file` and `kubeconfigFile` to the same property."""
    return re.sub(r"[^a-z0-9.\[]", "", key.lower())


KUBERNETES = Provider(
    "Kubernetes",
    "kubernetes",
    "kubernetes",
    auth=("kubeconfigFile", "kubeconfigContents", "serviceAccount"),
    texts=("kubeconfigFile", "kubeconfigContents", "context", "oAuthServiceAccount"),
    lists=("namespaces", "omitNamespaces", "kinds", "omitKinds", "oAuthScopes"),
    flags=("serviceAccount",),
    exclusive=(
        ("kubeconfigFile", "kubeconfigContents", "serviceAccount"),
        ("namespaces", "omitNamespaces"),
        ("kinds", "omitKinds"),
    ),
)
DOCKER_PASSWORDS = ("password", "passwordFile", "passwordCommand")
_DOCKER_AUTH = ("address", "username", *DOCKER_PASSWORDS, "dockerconfigFile")
DOCKER = Provider(
    "DockerRegistry",
    "dockerRegistry",
    "docker",
    auth=_DOCKER_AUTH,
    required=("address",),
    texts=_DOCKER_AUTH,
    lists=("repositories",),
    flags=("insecureRegistry",),
    exclusive=(DOCKER_PASSWORDS,),
)
_AWS_AUTH = ("accountId", "assumeRole", "externalId")
AWS = Provider(
    "AWS",
    "aws",
    "aws",
    auth=_AWS_AUTH,
    texts=_AWS_AUTH,
    flags=("lambdaEnabled",),
    others=("regions", "lifecycleHooks"),
)
GOOGLE = Provider(
    "Google",
    "google",
    "google",
    auth=("project", "jsonPath"),
    required=("project",),
    texts=("project", "jsonPath"),
    lists=("regions", "imageProjects"),
)
_CLOUD_FOUNDRY_AUTH = ("api", "user", "password")
CLOUD_FOUNDRY = Provider(
    "CloudFoundry",
    "cloudfoundry",
    "cloudfoundry",
    auth=_CLOUD_FOUNDRY_AUTH,
    required=_CLOUD_FOUNDRY_AUTH,
    texts=_CLOUD_FOUNDRY_AUTH,
    flags=("skipSslValidation",),
)

PROVIDERS = (KUBERNETES, DOCKER, AWS, GOOGLE, CLOUD_FOUNDRY)
BY_TYPE = {provider.type: provider for provider in PROVIDERS}
