"""The `clearance:spinnaker` section."""

import re
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from clearance.core.config import ConfigModel, invalid, rule, suggest
from clearance.core.names import Known, Namespace
from clearance.core.types import Json
from clearance.kube.kinds import Kind
from clearance.spinnaker.model.policy import AccountValidation, ValidationConfig
from clearance.spinnaker.model.providers import BY_TYPE, PROVIDERS
from clearance.spinnaker.model.providers.aws import ACCOUNT_ID
from clearance.spinnaker.model.providers.base import VERBS
from clearance.spinnaker.model.spring import REFERENCE_PREFIXES
from clearance.spinnaker.model.urls import ENCODE_LOGIN, host_of

KEY = "clearance:spinnaker"
DEFAULT_NAMESPACE = "spinnaker"
SPINNAKER_ACCOUNT = Kind("spinnaker.io/v1alpha2", "SpinnakerAccount", "spinnakeraccounts")
SPINNAKER_SERVICE = Kind("spinnaker.io/v1alpha2", "SpinnakerService", "spinnakerservices")
ARMORY_GROUP = "spinnaker.armory.io"


def in_every_group(kind: Kind) -> tuple[Kind, Kind]:
    """Armory's operator has the same kinds in a group of its own."""
    return kind, replace(kind, api_version=f"{ARMORY_GROUP}/v1alpha2")


def in_group_of(kind: Kind, manifest: Json) -> Kind:
    return in_every_group(kind)[str(manifest.get("apiVersion")).startswith(f"{ARMORY_GROUP}/")]


def _spelt_as(what: str, *words: str) -> AfterValidator:
    def validate(text: str) -> str:
        if word := next((word for word in words if word.lower() == text.lower()), None):
            return word
        raise invalid(f"This is not a known {what}.", suggest(text, list(words)))

    return AfterValidator(validate)


_HeaderName = Annotated[
    str,
    rule(re.compile(r"[-\w]+", re.ASCII).fullmatch, "This is no header's name.", "Use letters and dashes."),
]
_HeaderValue = Annotated[
    str, rule(re.compile(r"[ -~]*").fullmatch, "A header cannot carry this.", "Use one line of ASCII.")
]


def is_account_name(text: str) -> bool:
    """Spring would rewrite a placeholder or a reference, and the account would get another name."""
    is_rewritten = "${" in text or text.startswith(REFERENCE_PREFIXES)
    return 0 < len(text) <= 253 and text.isprintable() and text == text.strip() and not is_rewritten


class SecretKey(ConfigModel):
    """One key of a Secret in Spinnaker's namespace."""

    name: str = Field(min_length=1)
    """The Secret's name."""
    key: str = Field(min_length=1)
    """The key in its data."""


class KubernetesAuth(ConfigModel):
    """How clouddriver logs in to a cluster. Set exactly one key."""

    kubeconfig_file: str | None = Field(default=None, repr=False)
    """A secret reference, an absolute path in clouddriver's pod, or a project file to embed."""
    kubeconfig: Any = Field(default=None, repr=False)
    """The kubeconfig itself, as a mapping or as text."""
    kubeconfig_secret: SecretKey | None = None
    """The Secret that holds the kubeconfig."""
    use_service_account: bool = False
    """Use the ServiceAccount of clouddriver's own pod."""

    @field_validator("kubeconfig")
    @classmethod
    def _mapping_or_text(cls, value: Any) -> Any:
        if not isinstance(value, dict | str):
            raise invalid("Expected a mapping or text.", "Give the whole kubeconfig.")
        return value


class DockerRegistry(ConfigModel):
    """A registry that speaks the distribution API."""

    address: str = Field(min_length=1)
    """A URL, or a host, which gets `https://`."""
    username: str | None = None
    """Leave it out, with the password, for anonymous access."""
    password: str | None = Field(default=None, repr=False)
    """The password, or an `encrypted:` reference."""
    password_file: str | None = Field(default=None, repr=False)
    """A secret reference, an absolute path in clouddriver's pod, or a project file to embed."""
    password_command: str | None = Field(default=None, repr=False)
    """A command that prints the password. Clouddriver runs it with bash."""
    email: str | None = None
    """The address that goes into image pull secrets."""
    repositories: tuple[str, ...] | None = None
    """The repositories to index. Default: the registry's catalog."""
    insecure_registry: bool | None = None
    """Accept any TLS certificate."""


class AwsRegion(ConfigModel):
    """A region, which may also be written as its name alone."""

    name: str
    """Such as `eu-west-1`."""
    availability_zones: tuple[str, ...] | None = None
    """The zones to use. Default: all."""


_Region = Annotated[
    AwsRegion,
    BeforeValidator(
        lambda v: {"name": v} if isinstance(v, str) else v, json_schema_input_type=AwsRegion | str
    ),
]


class Aws(ConfigModel):
    """An AWS account, which clouddriver reaches by assuming a role."""

    account_id: Annotated[
        str,
        rule(ACCOUNT_ID.fullmatch, "An account id has 12 digits.", "Keep any leading zeros."),
    ]
    """Twelve digits, in quotes."""
    assume_role: str | None = None
    """Such as `role/spinnaker-managed`, or a whole ARN."""
    external_id: str | None = Field(default=None, repr=False)
    """The external id that the role's trust policy demands."""
    regions: tuple[_Region, ...] | None = None
    """Default: clouddriver's `aws.defaultRegions`."""
    default_key_pair: str | None = None
    """The EC2 key pair of new instances."""
    lifecycle_hooks: tuple[dict[str, Any], ...] | None = None
    """Auto Scaling lifecycle hooks, with clouddriver's own keys."""
    lambda_enabled: bool | None = None
    """Manage the account's Lambda functions."""


class Google(ConfigModel):
    """A Google Cloud project."""

    project: str = Field(min_length=1)
    """The project id."""
    json_path: str | None = Field(default=None, repr=False)
    """A service account key: a secret reference, an absolute path in the pod, or a project file."""
    regions: tuple[str, ...] | None = None
    """The regions to index."""
    image_projects: tuple[str, ...] | None = None
    """Other projects whose images may be deployed."""


class CloudFoundry(ConfigModel):
    """A Cloud Foundry foundation."""

    api: str = Field(min_length=1)
    """The API's host name, such as `api.sys.example.com`."""
    user: str = Field(min_length=1)
    """The user to log in as."""
    password: str = Field(min_length=1, repr=False)
    """The password, or an `encrypted:` reference."""
    apps_manager_uri: str | None = None
    """Where links to Apps Manager lead."""
    metrics_uri: str | None = None
    """Where links to metrics lead."""
    skip_ssl_validation: bool | None = None
    """Accept any TLS certificate."""


def _typed_settings(schema: Json) -> None:
    schema["allOf"] = [
        {
            "if": {"properties": {"type": {"const": provider.type}}},
            "then": {"properties": {"settings": provider.shape.schema()}},
        }
        for provider in PROVIDERS
    ]


class AccountConfig(ConfigModel):
    """A SpinnakerAccount's spec, plus its name."""

    model_config = ConfigDict(json_schema_extra=_typed_settings)

    name: Annotated[
        Known,
        rule(
            is_account_name,
            "This cannot be an account's name.",
            "Use up to 253 printable characters, with no `${` and no space at either end.",
        ),
    ]
    """Unique among all accounts, of whatever type."""
    type: Annotated[Known, _spelt_as("account type", *BY_TYPE)]
    """`Kubernetes`, `DockerRegistry`, `AWS`, `Google` or `CloudFoundry`."""
    enabled: bool = True
    """False leaves the account out."""
    kubernetes: KubernetesAuth | None = None
    """For the type `Kubernetes`."""
    docker_registry: DockerRegistry | None = None
    """For the type `DockerRegistry`."""
    aws: Aws | None = None
    """For the type `AWS`."""
    google: Google | None = None
    """For the type `Google`."""
    cloudfoundry: CloudFoundry | None = None
    """For the type `CloudFoundry`."""
    permissions: dict[Annotated[str, _spelt_as("permission", *VERBS)], tuple[str, ...]] = Field(
        default_factory=dict
    )
    """Roles by `READ`, `WRITE`, `EXECUTE` and `CREATE`. Without any, the account is open to all."""
    settings: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Any other keys of clouddriver's account. They cannot override the name or the auth."""
    validation: AccountValidation | None = None
    """Settings for this account alone."""

    @field_validator("permissions", mode="before")
    @classmethod
    def _each_once(cls, value: Any) -> Any:
        if isinstance(value, dict) and len({str(key).upper() for key in value}) < len(value):
            raise invalid("A permission is given twice, in different letter case.", "Merge the two lists.")
        return value


class Confirm(ConfigModel):
    """How `up` makes sure that clouddriver took a changed file. If it did not, the old file is put back."""

    url: Annotated[str, rule(host_of, "This is not an http or https URL.", ENCODE_LOGIN)] | None = None
    """Gate or clouddriver, whose live accounts are then compared with ours. Default: the rollout alone."""
    headers: dict[_HeaderName, _HeaderValue] = Field(default_factory=dict, repr=False)
    """Sent to `url`, such as `Authorization`."""
    timeout_seconds: float = Field(default=600, gt=0, le=3600)
    """The time that clouddriver may take to come up."""


class SpinnakerConfig(ConfigModel):
    """Spinnaker's accounts and its SpinnakerService, validated before they are written."""

    namespace: Namespace | None = None
    """Where Spinnaker runs. Default: the namespace in `service`, or else `spinnaker`."""
    service: Any = Field(default=None, repr=False)
    """A SpinnakerService to validate and apply: the path of its manifest, or the manifest as a mapping."""
    accounts: tuple[AccountConfig, ...] | None = None
    """The accounts of `clouddriver-accounts.yml`. Without this key and `discover`, no such file is kept."""
    discover: bool = False
    """Also take the namespace's SpinnakerAccount objects."""
    allow_shadowing: bool = False
    """Write the file even though it hides or erases accounts that are configured elsewhere."""
    restart: bool = True
    """Roll clouddriver when the file changes."""
    confirm: Confirm | None = None
    """Wait for clouddriver after a change, and go back if it fails. `{}` waits for the rollout alone."""
    validation: ValidationConfig = Field(default_factory=ValidationConfig)
    """What is checked, and what an error does."""

    @field_validator("service")
    @classmethod
    def _path_or_manifest(cls, value: Any) -> Any:
        if not value or not isinstance(value, dict | str):
            raise invalid("Expected a path or a mapping.", "Give the path of a SpinnakerService manifest.")
        return value

    @model_validator(mode="after")
    def _confirmable(self) -> Self:
        if self.confirm and not self.restart:
            raise invalid("`confirm` waits for a restart, which `restart: false` prevents.", "Remove one.")
        if self.confirm and not self.manages_accounts:
            raise invalid(
                "`confirm` is about the accounts' file, and there is none.", "Set `accounts` or `discover`."
            )
        return self

    @property
    def manages_accounts(self) -> bool:
        return self.accounts is not None or self.discover
