"""Decides, for a service and a set of accounts, what is wrong, what can be written and what to try live."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from clearance.core.findings import Finding, error, has_error, ok, skipped
from clearance.core.types import Json, KeyPath
from clearance.core.waivers import Waiver
from clearance.spinnaker.decide import rules
from clearance.spinnaker.decide.entry import Rendered
from clearance.spinnaker.decide.job import Job
from clearance.spinnaker.model.policy import LAMBDA, Policy, Settings
from clearance.spinnaker.model.providers import AWS, KUBERNETES, Provider
from clearance.spinnaker.read.accounts import Account, Origin
from clearance.spinnaker.read.resolve import Resolution, Sources, relative_paths, resolve, service_file
from clearance.spinnaker.read.service import Service

# All accounts share one Secret of 1 MiB, and a full one blocks everyone.
_LARGEST_DISCOVERED = 2**18


@dataclass(frozen=True)
class Writable:
    account: Account
    provider: Provider
    rendered: Rendered


@dataclass
class Review:
    settings: Settings
    sources: Sources
    service: Service | None = None
    project_files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    service_accounts: Sequence[str] = ()
    """Those that clouddriver's pods run as."""
    waivers: Sequence[Waiver] = ()

    findings: list[Finding] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    writable: list[Writable] = field(default_factory=list)
    held: set[str] = field(default_factory=set)
    """The names of our accounts that cannot be rendered."""
    displaced: list[Account] = field(default_factory=list)
    """Discovered accounts whose name is taken."""
    fails_fast: bool = False
    """An error has been found already that `failFast` applies to."""

    def examine(self, ours: Sequence[Account]) -> None:
        """`ours` are the accounts for our file. One of them replaces its namesake in the service."""
        replaced = {(account.provider, account.name) for account in ours}
        in_service = self.service.accounts if self.service else []
        theirs = [account for account in in_service if (account.provider, account.name) not in replaced]
        # A tenant's object must not take the name of an account that someone else relies on.
        established = [account for account in (*ours, *theirs) if not account.source]
        taken, repeated = {account.name for account in established}, rules.repeated_names(established)
        for account in ours:
            if account.source and account.name in taken:
                origin = replace(
                    account.origin, subject=f"SpinnakerAccount/{self.sources.namespace}/{account.name}"
                )
                self.report(origin, self._policy(account), [rules.duplicate("")])
                self.displaced.append(replace(account, origin=origin))
            else:
                self._our_account(account, is_repeated=account.name in repeated)
        if self.service:
            # While the service takes no accounts from us, clouddriver uses the namesakes after all.
            for account in theirs if self.service.takes_accounts else in_service:
                self._service_account(account, self.service, is_repeated=account.name in repeated)
            self._service(self.service, ours)

    def report_on(self, service: Service, findings: Iterable[Finding], *validators: str) -> None:
        if (policy := self.settings.policy(*validators)).enabled:
            self.report(service.origin, policy, findings)

    def _our_account(self, account: Account, *, is_repeated: bool) -> None:
        policy, resolution = self._policy(account), resolve(account.entry, self.sources)
        if account.origin.trusted:
            self._add_files(account, resolution, self.project_files, "a file in the project")
        rendered = Rendered(account.entry, resolution.known)
        defects = self._defects(account, resolution, is_repeated)
        for key in rendered.binary:
            message = f"What `{key}` refers to is not UTF-8 text."
            defects.append(error("reference.invalid", "", message, "Store it as text."))
        if account.source and rendered.size > _LARGEST_DISCOVERED:
            message = "A discovered account may take up 256 KiB of clouddriver's Secret, and this takes more."
            remedy = "Leave only the context that it uses in its kubeconfig, or declare it in the stack."
            defects.append(error("spinnaker.too-large", "", message, remedy))
        self.report(account.origin, policy, defects)
        if has_error(defects) or account.provider is None:
            self.held.add(account.name)
            return
        self.writable.append(Writable(account, account.provider, rendered))
        self.report(account.origin, policy, map(_rewritten, rendered.rewritten))
        self._validate(account, account.provider, policy, resolution)

    def _service_account(self, account: Account, service: Service, *, is_repeated: bool) -> None:
        assert account.provider
        policy, resolution = self._policy(account), Resolution()
        if policy.enabled:
            resolution = resolve(account.entry, self.sources)
            paths = relative_paths(account.entry).values()
            files = {
                path: found for path in paths if (found := service_file(service.files, path)) is not None
            }
            self._add_files(account, resolution, files, "a key of `spec.spinnakerConfig.files`")
            defects = self._defects(account, resolution, is_repeated)
            self.report(account.origin, policy, defects)
            if has_error(defects):
                return
        self._validate(account, account.provider, policy, resolution, in_service=True)

    def _defects(self, account: Account, resolution: Resolution, is_repeated: bool) -> list[Finding]:
        repeats = [rules.duplicate("")] * is_repeated
        return [*account.findings, *repeats, *rules.defects(account, resolution.known), *resolution.findings]

    def _add_files(self, account: Account, into: Resolution, files: Mapping[str, bytes], what: str) -> None:
        for key, path in relative_paths(account.entry).items():
            if path in files:
                into.known[path] = files[path]
            else:
                # Not quoted: it may be a credential that was meant as the contents.
                message = f"`{key}` is a relative path, but not {what}."
                remedy = "Add the file, or give a secret reference or an absolute path in clouddriver's pod."
                into.findings.append(error("reference.missing", "", message, remedy))

    def _validate(
        self,
        account: Account,
        provider: Provider,
        policy: Policy,
        resolution: Resolution,
        *,
        in_service: bool = False,
    ) -> None:
        if not policy.enabled:
            self.report(account.origin, policy, [_disabled()])
            return
        broken = list(rules.account_rules(account))
        self.report(account.origin, policy, broken or [ok("account.valid", "", "It keeps every rule.")])
        if has_error(broken):
            return
        kind, entry = provider.validator, account.entry
        job = replace(Job.of(account.origin, kind, policy, entry, resolution), in_service=in_service)
        if provider is KUBERNETES:
            job = replace(job, namespace=self.sources.namespace, service_accounts=self.service_accounts)
        if provider is AWS and self._uses_lambda(account, in_service):
            policy = self._policy(account, LAMBDA)
            broken = list(rules.lambda_rules(account, self.service)) if policy.enabled else [_disabled()]
            self.report(account.origin, policy, broken)
            if not broken:
                job = self._lambda_job(account, policy, in_service)
        self.jobs.append(job)

    def _uses_lambda(self, account: Account, in_service: bool) -> bool:
        is_on = not in_service or (self.service and self.service.setting("aws.features.lambda.enabled"))
        return account.entry.get("lambdaEnabled") is True and bool(is_on)

    def _lambda_job(self, account: Account, policy: Policy, in_service: bool) -> Job:
        keys: Json = dict.fromkeys(("accessKeyId", "secretAccessKey"))
        if self.service and (in_service or (account.origin.trusted and self.service.trusted)):
            keys = {key: self.service.setting(f"aws.{key}") for key in keys}
        entry = account.entry | keys | {"region": rules.lambda_region(account.entry, self.service)}
        return Job.of(account.origin, LAMBDA, policy, entry, resolve(entry, self.sources))

    def _service(self, service: Service, ours: Sequence[Account]) -> None:
        origin, policy = service.origin, self.settings.policy()
        for provider in rules.providers_in_use(service):
            self.report_on(service, rules.provider_rules(service, provider, ours), provider.validator)
        if service.uses(AWS):
            self.report_on(service, rules.aws_key_rules(service), AWS.validator, LAMBDA)
        if not policy.enabled:
            self.report(origin, policy, [_disabled()])
            return
        resolution = resolve(service.without_accounts, self.sources)
        references = [_located(finding, service, finding.path) for finding in resolution.findings]
        version = list(rules.version_rules(service)) or [ok("service.version", "", "A version is set.")]
        halyard = skipped(
            "service.halyard",
            "",
            "Halyard's checks were not run: that the version exists, and those of storage, security, "
            "canary, pub/sub and the other providers.",
        )
        self.report(origin, policy, [*references, *version, halyard])
        if resolution.remote:
            self.jobs.append(Job.of(origin, "", policy, {}, Resolution(remote=resolution.remote)))

    def _policy(self, account: Account, *finer: str) -> Policy:
        validators = [account.provider.validator] if account.provider else []
        policy = self.settings.policy(*validators, *finer, account=account.validation)
        return replace(policy, fail_fast=False) if account.source else policy

    def report(self, origin: Origin, policy: Policy, findings: Iterable[Finding]) -> None:
        stamped = origin.stamp(policy.judge(findings))
        self.fails_fast |= policy.stops_at(stamped, self.waivers)
        self.findings += stamped


def _located(finding: Finding, service: Service, path: KeyPath) -> Finding:
    return replace(finding, location=service.locate(*path))


def _disabled() -> Finding:
    return skipped("validation.disabled", "", "Its validation is turned off by `enabled: false`.")


def _rewritten(key: str) -> Finding:
    message = (
        f"The value of `{key}` has `${{...}}` in it or starts with `encrypted:`, so Spring may alter it."
    )
    return error("account.placeholder", "", message, "Choose a value without that, or mount it as a file.")
