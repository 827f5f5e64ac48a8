"""Accounts as `Credential`s: what a reviewer must know of a change, and no secret."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from clearance.core.credential import Credential, differences
from clearance.core.findings import Finding, error
from clearance.core.planlines import Mark, PlanLine
from clearance.core.redaction import Secrets
from clearance.core.types import Json
from clearance.core.unknown import UNKNOWN, is_unknown
from clearance.planning.ownership import Owner
from clearance.planning.plan import DesiredObject, Mode
from clearance.spinnaker.decide.deployed import DeployedAccount, placeholders_in
from clearance.spinnaker.decide.job import Job
from clearance.spinnaker.decide.review import Review, Writable
from clearance.spinnaker.model.config import SpinnakerConfig
from clearance.spinnaker.model.kubeconfig import what_changed
from clearance.spinnaker.model.providers import Description
from clearance.spinnaker.read.accounts import Account, subject_of
from clearance.spinnaker.read.accounts_file import LiveAccount
from clearance.spinnaker.read.resolve import relative_paths, service_file
from clearance.spinnaker.read.service import Service
from clearance.spinnaker.read.springfile import CONFIG_FOLDER

# Any key may hold a secret, since `settings` pass through. So only these are shown with their values.
_SHOWN = {
    *("accountId", "assumeRole", "context", "environment", "project", "serviceAccount"),
    *("imageProjects", "kinds", "namespaces", "omitKinds", "omitNamespaces", "repositories"),
    *("insecureRegistry", "permissions", "requiredGroupMembership", "skipSslValidation"),
}
# These are shown as the account's identity, or in its findings.
_NAMED = {"address", "api", "user", "username"}


@dataclass
class Comparison:
    """Gathers what the pipeline needs to compare the accounts that change with the deployed ones."""

    review: Review
    secrets: Secrets
    jobs: list[Job] = field(default_factory=list)
    old_secrets: list[object] = field(default_factory=list)

    def of(self, credential: Credential, deployed: DeployedAccount, successor: Json | None) -> Credential:
        self.jobs += filter(None, [deployed.job()])
        old, new = deployed.description.identity, credential.identity
        is_another = successor is not None and bool(old and new) and old != new
        changes = (*[f"identity {old} -> {new}"] * is_another, *credential.changes)
        if self.secrets.found_in(new):
            self.old_secrets.append(old)
        # As when a user name and a password have changed places.
        shown = [(successor or {}).get(key) for key in _SHOWN | _NAMED]
        hidden = (deployed.entry.get(key) for key in {*deployed.provider.auth} - _SHOWN - _NAMED)
        self.old_secrets += [value for value in hidden if value in shown]
        return replace(credential, changes=changes, deployed=deployed.compared_with(successor))


def secret_keys(wanted: Writable, secrets: Secrets) -> tuple[str, ...]:
    """Those that a plan would show, were their values not secret."""
    entry = wanted.rendered.entry
    hidden = (key for key in entry.keys() & (_SHOWN | _NAMED) if secrets.found_in(json.dumps(entry[key])))
    return tuple(sorted({*hidden, *(_SHOWN | _NAMED) & wanted.rendered.secret_keys}))


def account_credentials(
    comparison: Comparison, ours: Sequence[Account], live: Mapping[str, LiveAccount] | None
) -> Iterator[Credential]:
    """`live` is None if the stack keeps no file."""
    review = comparison.review
    writable = {item.account.origin.subject: item for item in review.writable}
    displaced = {account.source for account in review.displaced}
    for account in (account for account in ours if account.source not in displaced):
        wanted, old = writable.get(account.origin.subject), (live or {}).get(account.name)
        credential = _with_description(
            replace(_described(account, wanted, old), is_managed=live is not None), account, review
        )
        if old and (wanted is None or credential.changes):
            new = wanted.rendered.entry if wanted else {}
            keys = {*old.secret_keys, *(secret_keys(wanted, comparison.secrets) if wanted else ())}
            comparison.old_secrets += [
                old.entry.get(key) for key in keys if old.entry.get(key) != new.get(key)
            ]
            files = {f"{CONFIG_FOLDER}/{key}": content for key, content in old.attachments.items()}
            deployed = DeployedAccount(review, account, old.provider, old.entry, files)
            credential = comparison.of(credential, deployed, new or None)
        yield credential
    for account in review.displaced:
        yield _described(
            account, None, (live or {}).get(account.name) if account.name in review.held else None
        )


def service_credentials(
    comparison: Comparison,
    service: Service,
    live: Sequence[Service],
    applied: Sequence[DesiredObject],
    ours: Sequence[Credential],
) -> list[Credential]:
    """Its accounts land with it, so it is held while one of them is."""
    review = comparison.review
    running = {account.name: (account, other) for other in live for account in other.accounts}
    taken = {credential.subject for credential in ours}
    # The file's entry of such a name is still the tenant's, and only the tenant's object can end it.
    sources = {account.name: account.source for account in review.displaced}
    inline = []
    for account in (account for account in service.accounts if account.origin.subject not in taken):
        credential = Credential(
            subject=account.origin.subject,
            kind="account",
            source=sources.get(account.name),
            is_managed=False,
            is_live=account.name in running,
        )
        inline.append(_with_description(credential, account, review))
        if applied and account.name in running and (old := running[account.name][0]).provider:
            files = _files_of(*running[account.name])
            if (old.entry, files) != (account.entry, _files_of(account, service)):
                deployed = DeployedAccount(review, account, old.provider, old.entry, files)
                inline[-1] = comparison.of(inline[-1], deployed, account.entry)
    whole = Credential(
        subject=service.subject,
        kind="service",
        is_managed=bool(applied),
        is_live=any(other.ref == service.ref for other in live),
        is_held=any(desired.mode is Mode.HOLD for desired in applied),
        needs=tuple(account.subject for account in inline),
    )
    return [*inline, whole]


def _files_of(account: Account, service: Service) -> dict[str, bytes]:
    found = {path: service_file(service.files, path) for path in relative_paths(account.entry).values()}
    return {path: content for path, content in found.items() if content is not None}


def dropped_accounts(
    own: Service, live: Sequence[Service], ours: Sequence[Account], config: SpinnakerConfig, owner: Owner
) -> tuple[list[Finding], list[PlanLine]]:
    """The running service's accounts that our manifest lacks. At its adoption, that is most likely a slip."""
    staying = {account.name for account in (*own.accounts, *ours)}
    running = next((other for other in live if other.ref == own.ref), None)
    if running is None or not (lost := sorted({account.name for account in running.accounts} - staying)):
        return [], []
    lines = [PlanLine(Mark.REMOVED, subject_of(name), f"it is no longer in {own.subject}") for name in lost]
    if owner.owns(running.manifest) or config.allow_shadowing:
        return [], lines
    message = f"The running service has accounts that `service` lacks, and would lose: {', '.join(lost)}."
    remedy = "Add them to the manifest. You can remove them once the stack has taken it over."
    return [error("spinnaker.erased", own.subject, message, remedy).at("service")], lines


def _with_description(credential: Credential, account: Account, review: Review) -> Credential:
    found = review.descriptions.get(credential.subject, Description())
    return replace(
        credential,
        identity=found.identity,
        reach=tuple(found.reach),
        expires=found.expires,
        is_lenient=not review.policy_of(account).fail_on_error,
    )


def _described(account: Account, wanted: Writable | None, live: LiveAccount | None) -> Credential:
    """`wanted` is None if it cannot be written."""
    changes: Iterable[str] = ()
    if wanted:
        changes = _changes(live, wanted) if live else _grants(wanted)
    return Credential(
        subject=account.origin.subject,
        kind="account",
        discovered=account.source is not None,
        source=account.source,
        is_live=live is not None,
        is_held=wanted is None,
        has_placeholder=bool(wanted and not live and placeholders_in(wanted.rendered.entry, wanted.provider)),
        needs=account.needs,
        changes=tuple(changes),
    )


def _grants(wanted: Writable) -> list[str]:
    entry, shown = wanted.rendered.entry, _SHOWN - wanted.rendered.secret_keys
    if wanted.provider.is_open(entry):
        return ["open to everyone"]
    return [
        f"{key} {', '.join(map(str, roles))}"
        for key, roles in sorted(_flat(entry, shown).items())
        if key.startswith(("permissions.", "requiredGroupMembership")) and roles and isinstance(roles, list)
    ]


def _changes(live: LiveAccount, wanted: Writable) -> Iterator[str]:
    before, after = (
        live.provider.essentials(live.provider.respell(live.entry)),
        wanted.provider.essentials(wanted.rendered.entry),
    )
    shown = _SHOWN - wanted.rendered.secret_keys
    if live.source:
        yield f"adopted from {live.source}"
    if any(live.attachments.get(key, new) != new for key, new in wanted.rendered.attachments.items()):
        yield "a file of it changed"
    for key in sorted((before.keys() | after.keys()) - shown):
        if before.get(key) != after.get(key):
            verb = "may change" if is_unknown(after.get(key)) else "changed" if key in after else "removed"
            is_kubeconfig = key == "kubeconfigContents" and after.get(key, UNKNOWN) != UNKNOWN
            yield (
                what_changed(str(before.get(key, "")), str(after[key])) if is_kubeconfig else f"{key} {verb}"
            )
    yield from differences(_flat(before, shown), _flat(after, shown))
    if wanted.provider.is_open(after) and not live.provider.is_open(before):
        yield "now open to everyone"


def _flat(entry: Json, keys: Set[str]) -> Json:
    flat = {key: value for key, value in entry.items() if key in keys}
    permissions = flat.pop("permissions", None)
    pairs = permissions.items() if isinstance(permissions, dict) else ()
    return flat | {f"permissions.{verb}": roles for verb, roles in pairs if isinstance(roles, list)}
