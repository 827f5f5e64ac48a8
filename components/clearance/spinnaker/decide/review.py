"""Decides, for a config and a set of accounts, what is wrong, what can be written and what to try live."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from clearance.core.findings import Finding, error, has_error, ok, skipped
from clearance.core.types import Json
from clearance.core.waivers import Waiver
from clearance.spinnaker.decide import rules
from clearance.spinnaker.decide.entry import Rendered
from clearance.spinnaker.decide.job import Job
from clearance.spinnaker.model.policy import LAMBDA, Policy, Settings
from clearance.spinnaker.model.providers import AWS, KUBERNETES, Description, Provider, Values
from clearance.spinnaker.read.accounts import Account, Origin
from clearance.spinnaker.read.configs import Config, HalyardConfig
from clearance.spinnaker.read.observe import AccountSources
from clearance.spinnaker.read.resolve import Resolution, relative_paths, resolve, service_file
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
    account_sources: AccountSources
    config: Config | None = None
    """A SpinnakerService, or another file with accounts of its own."""
    waivers: Sequence[Waiver] = ()

    findings: list[Finding] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    writable: list[Writable] = field(default_factory=list)
    held: set[str] = field(default_factory=set)
    """The names of our accounts that cannot be rendered."""
    displaced: list[Account] = field(default_factory=list)
    """Discovered accounts whose name is taken."""
    descriptions: dict[str, Description] = field(default_factory=dict)
    """By subject."""
    fails_fast: bool = False
    """An error has been found already that `failFast` applies to."""

    @classmethod
    def of(
        cls,
        ours: Sequence[Account],
        config: Config | None,
        settings: Settings,
        account_sources: AccountSources,
        waivers: Sequence[Waiver],
        *,
        with_commands: bool,
    ) -> "Review":
        """`ours` are the accounts for our file. A service's own validation settings join `settings`."""
        problems: list[Finding] = []
        if isinstance(config, Service):
            inherited, problems = config.validation(with_commands=with_commands)
            settings = replace(settings, service=inherited)
        review = cls(settings, account_sources, config, waivers)
        review._examine(ours)
        if config:
            review.report_on(config, problems)
        return review

    def report_on(
        self, config: Config, findings: Iterable[Finding], *validators: str, always: bool = False
    ) -> None:
        """`always` is for what has an effect even with validation off."""
        if (policy := self.settings.policy(*validators)).enabled or always:
            self._report(config.origin, policy, findings)

    def _examine(self, ours: Sequence[Account]) -> None:
        """One of ours replaces its namesake in the config."""
        replaced = {(account.provider, account.name) for account in ours}
        in_config = self.config.accounts if self.config else []
        theirs = [account for account in in_config if (account.provider, account.name) not in replaced]
        # A tenant's object must not take the name of an account that someone else relies on.
        established = [account for account in (*ours, *theirs) if not account.source]
        taken, repeated = {account.name for account in established}, rules.repeated_names(established)
        for account in ours:
            if account.source and account.name in taken:
                self._displace(account)
            else:
                taken.add(account.name)
                self._our_account(account, is_repeated=account.name in repeated)
        # Where the newcomer is the config's account, the tenant's keeps the entry that it has.
        self.held |= {a.name for a in self.displaced} - {item.account.name for item in self.writable}
        if self.config:
            # While the service takes no accounts from us, clouddriver uses the namesakes after all.
            takes_ours = isinstance(self.config, Service) and self.config.takes_accounts
            for account in theirs if takes_ours else in_config:
                self._their_account(account, is_repeated=account.name in repeated)
            self._config(self.config, ours)

    def _displace(self, account: Account) -> None:
        origin = replace(account.origin, subject=str(account.source))
        self._report(origin, self.policy_of(account), [rules.duplicate("")])
        self.displaced.append(replace(account, origin=origin))

    def _our_account(self, account: Account, *, is_repeated: bool) -> None:
        policy, resolution = self.policy_of(account), resolve(account.entry, self.account_sources.sources)
        if account.origin.trusted:
            self._add_files(account, resolution, self.account_sources.project_files, "a file in the project")
        rendered = Rendered(account.entry, resolution.known, account.provider)
        defects = self._defects(account, resolution, is_repeated)
        for key in rendered.binary:
            message = f"What `{key}` refers to is not UTF-8 text."
            defects.append(error("reference.invalid", "", message, "Store it as text."))
        if account.source and rendered.size > _LARGEST_DISCOVERED:
            message = "A discovered account may take up 256 KiB of clouddriver's Secret, and this takes more."
            remedy = "Leave only the context that it uses in its kubeconfig, or declare it in the stack."
            defects.append(error("spinnaker.too-large", "", message, remedy))
        self._report(account.origin, policy, defects)
        if has_error(defects) or account.provider is None:
            self.held.add(account.name)
            return
        self.writable.append(Writable(account, account.provider, rendered))
        self._report(account.origin, policy, map(_rewritten, rendered.rewritten))
        self._validate(account, account.provider, policy, resolution)

    def _their_account(self, account: Account, *, is_repeated: bool) -> None:
        assert account.provider
        policy, resolution = self.policy_of(account), Resolution()
        if policy.enabled:
            resolution = resolve(account.entry, self.account_sources.sources)
            if isinstance(self.config, Service):
                paths, listed = relative_paths(account.entry).values(), self.config.files
                files = {path: found for path in paths if (found := service_file(listed, path)) is not None}
                self._add_files(account, resolution, files, "a key of `spec.spinnakerConfig.files`")
            else:
                resolution.known |= self.account_sources.project_files
            defects = self._defects(account, resolution, is_repeated)
            self._report(account.origin, policy, defects)
            if has_error(defects):
                return
        self._validate(account, account.provider, policy, resolution, in_service=True)

    def _defects(self, account: Account, resolution: Resolution, is_repeated: bool) -> list[Finding]:
        findings = [*account.findings, *[rules.duplicate("")] * is_repeated]
        if account.provider:
            values = self._values(account, resolution)
            self.descriptions.setdefault(account.origin.subject, account.provider.describe(values))
            findings += rules.defects(account.provider, values)
        return [*findings, *resolution.findings]

    def _values(self, account: Account, resolution: Resolution) -> Values:
        return Values(account.entry, resolution.known, account.is_object, self.account_sources.configs)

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
            self._report(account.origin, policy, [_disabled()])
            return
        broken = list(rules.account_rules(provider, self._values(account, resolution)))
        self._report(account.origin, policy, broken or [ok("account.valid", "", "Its settings are valid.")])
        if has_error(broken):
            return
        kind, entry = provider.validator, account.entry | account.tried_with
        job = Job.of(account.origin, kind, policy, entry, resolution)
        job = replace(job, in_service=in_service, files_travel=isinstance(self.config, HalyardConfig))
        if provider is KUBERNETES:
            job = replace(
                job,
                namespace=self.account_sources.sources.namespace,
                service_accounts=self.account_sources.service_accounts,
            )
        if provider is AWS and self._uses_lambda(account, in_service):
            policy = self.policy_of(account, LAMBDA)
            broken = list(rules.lambda_rules(account, self.config)) if policy.enabled else [_disabled()]
            self._report(account.origin, policy, broken)
            if not broken:
                job = self._lambda_job(account, policy, in_service)
        self.jobs.append(job)

    def _uses_lambda(self, account: Account, in_service: bool) -> bool:
        is_on = not in_service or (self.config and self.config.setting("aws.features.lambda.enabled"))
        return account.entry.get("lambdaEnabled") is True and bool(is_on)

    def _lambda_job(self, account: Account, policy: Policy, in_service: bool) -> Job:
        keys: Json = dict.fromkeys(("accessKeyId", "secretAccessKey"))
        if self.config and (in_service or (account.origin.trusted and self.config.trusted)):
            keys = {key: self.config.setting(f"aws.{key}") for key in keys}
        entry = account.entry | keys | {"region": rules.lambda_region(account.entry, self.config)}
        return Job.of(account.origin, LAMBDA, policy, entry, resolve(entry, self.account_sources.sources))

    def _config(self, config: Config, ours: Sequence[Account]) -> None:
        origin, policy = config.origin, self.settings.policy()
        for provider in rules.providers_in_use(config):
            self.report_on(config, rules.provider_rules(config, provider, ours), provider.validator)
        if config.uses(AWS):
            self.report_on(config, rules.aws_key_rules(config), AWS.validator, LAMBDA)
        if not policy.enabled:
            self._report(origin, policy, [_disabled()])
            return
        resolution = resolve(config.without_accounts, self.account_sources.sources)
        references = [replace(f, location=config.locate(*f.path)) for f in resolution.findings]
        self._report(origin, policy, [*references, *_whole(config)])
        if resolution.remote:
            self.jobs.append(Job.of(origin, "", policy, {}, Resolution(remote=resolution.remote)))

    def policy_of(self, account: Account, *finer: str) -> Policy:
        validators = [account.provider.validator] if account.provider else []
        policy = self.settings.policy(*validators, *finer, account=account.validation)
        return replace(policy, fail_fast=False) if account.source else policy

    def _report(self, origin: Origin, policy: Policy, findings: Iterable[Finding]) -> None:
        stamped = origin.stamp(policy.judge(findings))
        self.fails_fast |= policy.stops_at(stamped, self.waivers)
        self.findings += stamped


def _whole(config: Config) -> list[Finding]:
    if config.halyard_root is None:
        return [ok("account.valid", "", f"Its accounts were checked: {len(config.accounts)}.")]
    version = list(rules.version_rules(config, config.halyard_root))
    halyard = skipped(
        "service.halyard",
        "",
        "Halyard's checks were not run: that the version exists, and those of storage, security, "
        "canary, pub/sub and the other providers.",
    )
    return [*(version or [ok("service.version", "", "A version is set.")]), halyard]


def _disabled() -> Finding:
    return skipped("validation.disabled", "", "Its validation is turned off by `enabled: false`.")


def _rewritten(key: str) -> Finding:
    message = (
        f"The value of `{key}` has `${{...}}` in it or starts with `encrypted:`, so Spring may alter it."
    )
    return error("account.placeholder", "", message, "Choose a value without that, or mount it as a file.")
