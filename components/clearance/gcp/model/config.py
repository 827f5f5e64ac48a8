"""The `clearance:gcp` section."""

from collections import Counter
from fnmatch import fnmatchcase
from typing import Annotated, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from clearance.core.config import ConfigModel, invalid, rule
from clearance.core.names import Known, Namespace, ObjectName, is_namespace
from clearance.core.unknown import is_unknown
from clearance.gcp.model import names
from clearance.gcp.model.endpoints import Endpoints
from clearance.gcp.model.pool import IdentityPoolConfig, Pool
from clearance.kube.kinds import CONFIG_MAP, SERVICE_ACCOUNT, Ref

KEY = "clearance:gcp"
CONFIG_MAP_SUFFIX = "-gcp-auth"
FLEET_TOKEN_SECONDS = 48 * 3600
_GENERIC_TOKEN_SECONDS = 24 * 3600
_LONGEST_NAME = 253 - len(CONFIG_MAP_SUFFIX)
_TARGETS = ("project", "bucket", "secret", "topic", "subscription")


def _seconds(most: int, what: str) -> AfterValidator:
    def validate(value: int) -> int:
        if not 600 <= value <= most:
            raise invalid(f"{what} lasts from 600 to {most} seconds.", "Choose a number in that range.")
        return value

    return AfterValidator(validate)


class Role(ConfigModel):
    """One role on one resource. It goes to the Google service account, or else to the workload itself."""

    role: names.RoleName
    """Such as `roles/storage.objectViewer`."""
    project: names.ProjectId | None = None
    """A project's id."""
    bucket: names.Bucket | None = None
    """A bucket's name."""
    secret: names.SecretName | None = None
    """`projects/PROJECT_ID/secrets/NAME`."""
    topic: names.TopicName | None = None
    """`projects/PROJECT_ID/topics/NAME`."""
    subscription: names.SubscriptionName | None = None
    """`projects/PROJECT_ID/subscriptions/NAME`."""

    @property
    def targets(self) -> dict[str, str]:
        return {kind: name for kind in _TARGETS if (name := getattr(self, kind))}

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if len(self.targets) != 1:
            raise invalid("A role is on exactly one resource.", f"Give one of: {', '.join(_TARGETS)}.")
        return self


class Workload(ConfigModel):
    """Pods that act as one identity in Google Cloud."""

    name: Annotated[
        ObjectName,
        rule(
            lambda name: len(name) <= _LONGEST_NAME,
            "With its suffix, this is too long for a ConfigMap's name.",
            f"Use up to {_LONGEST_NAME} characters.",
        ),
    ]
    """Its credential file is in the ConfigMap `NAME-gcp-auth`."""
    namespace: Namespace
    """Where its pods run."""
    service_account: names.AddressOrEmpty | None = None
    """The Google service account to impersonate. Without one, or with `""`, access is direct."""
    create_service_account: bool = False
    """Create that account. Without `serviceAccount`, it gets a stable address in `project`."""
    kubernetes_service_account: ObjectName | None = None
    """The ServiceAccount that its pods run as. Default: `name`."""
    create_kubernetes_service_account: bool = False
    """Create that ServiceAccount."""
    project: names.ProjectId | None = None
    """Given to the pods as `GOOGLE_CLOUD_PROJECT`, since a credential file names no project."""
    roles: tuple[Role, ...] = ()
    """What it may do."""
    access_token_seconds: Annotated[int, _seconds(12 * 3600, "An impersonated token")] | None = None
    """How long an impersonated token lasts: 600 to 43,200. Default: Google's, one hour. Not for GKE."""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def config_map(self) -> Ref:
        return CONFIG_MAP.ref(self.namespace, self.name + CONFIG_MAP_SUFFIX)

    @property
    def runs_as(self) -> Ref:
        return SERVICE_ACCOUNT.ref(self.namespace, self.kubernetes_service_account or self.name)

    @property
    def address(self) -> str | None:
        """Of its Google service account, whether given or derived."""
        if self.create_service_account and self.project and not self.service_account:
            return names.derive_address(self.namespace, self.name, self.project)
        return self.service_account or None

    @model_validator(mode="after")
    def _has_the_account_it_needs(self) -> Self:
        if self.access_token_seconds and not self.address:
            raise invalid("`accessTokenSeconds` is for impersonation.", "Remove it, or add `serviceAccount`.")
        if not self.create_service_account:
            return self
        if not self.address:
            raise invalid("The account to create has no project.", "Add `project` or `serviceAccount`.")
        if not is_unknown(self.address) and not names.split_address(self.address):
            raise invalid(
                "Google cannot create an account with this address.",
                "Write ID@PROJECT_ID.iam.gserviceaccount.com, where the id has 6 to 30 lower-case letters, "
                "digits and dashes, and starts with a letter.",
            )
        return self


_NamespaceOrAll = Annotated[
    Known,
    rule(
        lambda key: key == "*" or is_namespace(key),
        "A key here is not a namespace.",
        'Use the name of a namespace, or "*" for all.',
    ),
]


class WorkloadIdentityConfig(ConfigModel):
    """Google Cloud identities for the cluster's workloads."""

    pool: Pool | None = None
    """Default: the fleet pool in skiperator's settings in the cluster."""
    workloads: tuple[Workload, ...] = ()
    """The workloads that the stack declares."""
    workloads_file: Known | None = None
    """A YAML or JSON list of further workloads, for more than a stack file can hold (about 1,000)."""
    batch: bool = False
    """Write the objects side by side, without a Pulumi resource for each. Use it from about 50 workloads."""
    discover: bool = False
    """Also take every skiperator Application that has `spec.gcp.auth`."""
    namespaces: tuple[Namespace, ...] | None = None
    """Where to look for Applications. Default: everywhere."""
    allowed_service_accounts: dict[_NamespaceOrAll, tuple[Annotated[names.AddressPattern, Known], ...]] = {}  # noqa: RUF012
    """By namespace or `*`, the accounts that Applications may use. Patterns take `*` and `{namespace}`."""
    manage_iam: bool = False
    """Make the grants and accounts in Google Cloud. Otherwise the output lists them as `gcloud` commands."""
    retain_iam: bool = False
    """Never revoke a grant or delete an account. Run one `up` with it before you remove anything."""
    verify: bool = False
    """Prove each identity with its ServiceAccount's own token, and write no credential that fails."""
    propagation_seconds: Annotated[int, Field(ge=0, le=3600)] = 600
    """How long `up` waits for a grant that it has just made, before the proof counts as failed."""
    endpoints: Endpoints = Endpoints()
    """Where the proofs reach Google, such as through Private Service Connect."""
    token_seconds: Annotated[int, _seconds(FLEET_TOKEN_SECONDS, "A Kubernetes token for Google")] | None = (
        None
    )
    """How long a pod's Kubernetes token lasts. Default: 48 hours in a fleet, one hour in a generic pool."""

    def allows(self, namespace: str, address: str) -> bool:
        patterns = (
            *self.allowed_service_accounts.get(namespace, ()),
            *self.allowed_service_accounts.get("*", ()),
        )
        return any(
            fnmatchcase(address.lower(), p.replace("{namespace}", namespace).lower()) for p in patterns
        )

    @property
    def is_generic(self) -> bool:
        return self.pool is not None and self.pool.type == "generic"

    @field_validator("namespaces")
    @classmethod
    def _is_not_empty(cls, namespaces: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if namespaces == ():
            raise invalid(
                "With an empty list, no Application would be discovered.",
                "Name a namespace, or remove the key.",
            )
        return namespaces

    @field_validator("workloads")
    @classmethod
    def _are_distinct(cls, workloads: tuple[Workload, ...]) -> tuple[Workload, ...]:
        if repeated := [key for key, count in Counter(w.key for w in workloads).items() if count > 1]:
            raise invalid(f"Declared more than once: {', '.join(repeated)}.", "Keep one entry for each.")
        return workloads

    @model_validator(mode="after")
    def _suits_the_pool(self) -> Self:
        if self.is_generic and (self.token_seconds or 0) > _GENERIC_TOKEN_SECONDS:
            raise invalid(
                f"A generic pool takes tokens that last up to {_GENERIC_TOKEN_SECONDS} seconds.",
                "Lower `tokenSeconds`.",
            )
        if self.pool and self.pool.type == "gke":
            addresses: dict[Ref, str | None] = {}
            for workload in (w for w in self.workloads if not is_unknown(w.address)):
                if addresses.setdefault(workload.runs_as, workload.address) != workload.address:
                    raise invalid(
                        f"On GKE, {workload.runs_as} has one Google identity, but its workloads ask for two.",
                        "Give them the same `serviceAccount`, or each its own `kubernetesServiceAccount`.",
                    )
        return self


class GcpConfig(WorkloadIdentityConfig):
    """Google Cloud identities for the cluster's workloads, from the IAM grant to the pod."""

    identity_pool: IdentityPoolConfig | None = None
    """Create a generic pool for this cluster, and use it in place of `pool`. It needs `manageIam`."""

    @property
    def is_generic(self) -> bool:
        return self.identity_pool is not None or super().is_generic

    @model_validator(mode="after")
    def _has_one_pool(self) -> Self:
        if self.identity_pool and self.pool:
            raise invalid("`identityPool` creates a pool, and `pool` names another.", "Keep one of the two.")
        if self.identity_pool and not self.manage_iam:
            raise invalid("`identityPool` writes to Google Cloud.", "Set `manageIam: true`, or use `pool`.")
        return self
