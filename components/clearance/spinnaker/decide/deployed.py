"""The account that clouddriver has, checked like the one that would replace it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from clearance.core.comparison import is_placeholder, vanished
from clearance.core.credential import Deployed
from clearance.core.findings import has_error
from clearance.core.types import Json
from clearance.core.unknown import is_unknown
from clearance.spinnaker.decide import rules
from clearance.spinnaker.decide.job import Job
from clearance.spinnaker.decide.review import Review
from clearance.spinnaker.model.providers import Description, Provider, Values
from clearance.spinnaker.model.spring import REFERENCE_PREFIXES
from clearance.spinnaker.read.accounts import Account
from clearance.spinnaker.read.references import texts_in
from clearance.spinnaker.read.resolve import Resolution


@dataclass(frozen=True)
class DeployedAccount:
    review: Review
    account: Account
    """Its successor."""
    provider: Provider
    entry: Json = field(repr=False)
    files: Mapping[str, bytes] = field(repr=False)
    """By the path that its entry names."""

    @property
    def description(self) -> Description:
        return self.provider.describe(self._values)

    def compared_with(self, successor: Json | None) -> Deployed:
        """`successor` is the new entry, if it could be rendered."""
        findings = list(rules.defects(self.provider, self._values))
        findings += () if findings else rules.account_rules(self.provider, self._values)
        return Deployed(
            findings=tuple(findings),
            expires=self.description.expires,
            losses=tuple(self._losses(successor)) if successor else (),
        )

    def job(self) -> Job | None:
        """It comes from the cluster, so it gets no command, local file or store, whoever declared it."""
        policy, sources = self.review.policy_of(self.account), self.review.account_sources
        if not policy.enabled or has_error(self.compared_with(None).findings):
            return None
        origin, resolution = replace(self.account.origin, trusted=False), Resolution(known=dict(self.files))
        job = Job.of(origin, self.provider.validator, policy, self.entry, resolution)
        has_references = any(text.startswith(REFERENCE_PREFIXES) for _, text in texts_in(self.entry))
        return replace(
            job,
            policy=replace(policy, offline=policy.offline or has_references),
            namespace=sources.sources.namespace,
            service_accounts=sources.service_accounts,
            is_of_deployed=True,
        )

    @property
    def _values(self) -> Values:
        entry = self.provider.respell(self.entry)
        return Values(entry, self.files, config=self.review.account_sources.configs)

    def _losses(self, new: Json) -> Iterator[str]:
        old, stated = self._values.entry, new.keys() if self.account.stated is None else self.account.stated
        provider = self.account.provider or self.provider
        if provider.is_open(new) and not self.provider.is_open(old) and "permissions" not in stated:
            yield vanished("permissions", "the account would be open to everyone", "{}")
        for key, effect in provider.limits.items():
            if old.get(key) and not new.get(key) and key not in stated:
                yield vanished(key, effect, "[]" if isinstance(old[key], list) else '""')
        for key in sorted(placeholders_in(new, provider) - placeholders_in(old, self.provider)):
            yield f"`{key}` has a placeholder in place of a value"


def placeholders_in(entry: Json, provider: Provider) -> set[str]:
    texts = {key: str(entry.get(key, "")) for key in provider.auth}
    return {key for key, text in texts.items() if is_placeholder(text) and not is_unknown(text)}
