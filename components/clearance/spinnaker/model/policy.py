"""Validation settings: where they may be written, and which of them holds for one account."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from clearance.core import clock
from clearance.core.config import ConfigModel, invalid, suggest
from clearance.core.findings import Finding, Severity
from clearance.core.waivers import Waiver
from clearance.core.waiving import waive
from clearance.spinnaker.model.providers import OTHER_PROVIDERS, PROVIDERS

LAMBDA = "lambda"


def _one_of(*keys: str) -> AfterValidator:
    def validate(key: str) -> str:
        if key.lower() not in keys:
            raise invalid(f"There is no validator `{key}`.", suggest(key, sorted(keys)))
        return key.lower()

    return AfterValidator(validate)


class AccountValidation(ConfigModel):
    """How one account is validated. What is left out is inherited."""

    enabled: bool | None = None
    """False skips the rules and the live checks. Default: true."""
    fail_on_error: bool | None = None
    """False turns errors into warnings, so that the run goes on. Default: true."""
    frequency_seconds: int | None = Field(default=None, ge=0)
    """A live check that passed this recently, with nothing changed, is not repeated. Default: 30."""


class ProviderValidation(AccountValidation):
    """How the accounts of one provider are validated. What is left out is inherited."""

    fail_fast: bool | None = None
    """Stop the remaining live checks at the first error. Default: false."""
    timeout_seconds: float | None = Field(default=None, gt=0, le=600)
    """The time that one account's live check may take. Default: 10."""
    offline: bool | None = None
    """Contact no account's server and no secret store. Default: false."""
    allow_commands: tuple[str, ...] | None = None
    """Programs that a `passwordCommand` or kubeconfig `exec` in the stack's own config may run."""


_ProviderKey = Annotated[str, _one_of(*(p.validator for p in PROVIDERS), LAMBDA, *OTHER_PROVIDERS)]


class ValidationConfig(ProviderValidation):
    """How accounts and the SpinnakerService are validated. It wins over the service's `spec.validation`."""

    providers: dict[_ProviderKey, ProviderValidation] = Field(default_factory=dict)
    """Settings for `kubernetes`, `docker`, `cloudfoundry`, `aws`, `lambda` or `google` alone."""


class ServiceValidation(ValidationConfig):
    """A SpinnakerService's `spec.validation`. The maps below switch Halyard's checks, which never run."""

    persistent_storage: dict[Annotated[str, _one_of("azs", "gcs", "oracle", "s3")], Any] | None = None
    canary: dict[Annotated[str, _one_of("aws", "google", "prometheus")], Any] | None = None
    pubsub: dict[Annotated[str, _one_of("google")], Any] | None = None
    ci: Any = None
    metric_stores: Any = None
    notifications: Any = None


@dataclass(frozen=True)
class Policy:
    enabled: bool = True
    fail_on_error: bool = True
    frequency_seconds: int = 30
    fail_fast: bool = False
    timeout_seconds: float = 10
    offline: bool = False
    allow_commands: Sequence[str] = ()

    def overlaid(self, layer: AccountValidation | None) -> "Policy":
        values = {key: getattr(layer, key, None) for key in vars(self)}
        changes: dict[str, Any] = {key: value for key, value in values.items() if value is not None}
        return replace(self, **changes)

    def stops_at(self, findings: Iterable[Finding], waivers: Iterable[Waiver]) -> bool:
        """Only an error that ends the run may do so, or accounts would land unchecked."""
        return self.fail_fast and any(f.blocks for f in waive(findings, waivers, clock.now().date()))

    def judge(self, findings: Iterable[Finding]) -> list[Finding]:
        return [
            replace(f, severity=Severity.WARNING)
            if f.severity is Severity.ERROR and not self.fail_on_error
            else f
            for f in findings
        ]


@dataclass(frozen=True)
class Settings:
    stack: ValidationConfig
    service: ValidationConfig
    offline: bool
    """`clearance check --offline`, which nothing overrides."""
    holds: bool = False
    """`onError: hold`. No error stops the run, so `failFast` would let accounts land unchecked."""

    def policy(self, *validators: str, account: AccountValidation | None = None) -> Policy:
        """Later `validators` refine earlier ones."""
        policy = Policy()
        for source in (self.service, self.stack):
            policy = policy.overlaid(source)
            for validator in validators:
                policy = policy.overlaid(source.providers.get(validator))
        # The CRD makes every account state `enabled`, so that must not undo a wider switch.
        enabled = policy.enabled and not (account and account.enabled is False)
        return replace(
            policy.overlaid(account),
            enabled=enabled,
            offline=policy.offline or self.offline,
            fail_fast=policy.fail_fast and not self.holds,
        )
