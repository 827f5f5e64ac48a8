"""Accounts as `Credential`s: what a reviewer must know of a change, and no secret."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from clearance.core.credential import Credential, differences
from clearance.core.types import Json
from clearance.core.unknown import is_unknown
from clearance.planning.plan import DesiredObject, Mode
from clearance.spinnaker.decide.entry import Rendered
from clearance.spinnaker.decide.review import Review
from clearance.spinnaker.model.kubeconfig import what_changed
from clearance.spinnaker.model.providers import Description
from clearance.spinnaker.read.accounts import Account
from clearance.spinnaker.read.service import Service

Live = tuple[Json, Mapping[str, bytes]]
"""An account's entry in the file, with its attachments."""

# Any key may hold a secret, since `settings` pass through. So only these are shown with their values.
_SHOWN = {
    *("accountId", "assumeRole", "context", "environment", "project", "serviceAccount"),
    *("imageProjects", "kinds", "namespaces", "omitKinds", "omitNamespaces", "repositories"),
    *("insecureRegistry", "requiredGroupMembership", "skipSslValidation"),
}


def account_credentials(
    review: Review, ours: Sequence[Account], live: Mapping[str, Live] | None
) -> Iterator[Credential]:
    """`live` is None if the stack keeps no file."""
    rendered = {item.account.origin.subject: item.rendered for item in review.writable}
    displaced = {account.source for account in review.displaced}
    for account in (account for account in ours if account.source not in displaced):
        credential = _described(account, rendered.get(account.origin.subject), (live or {}).get(account.name))
        yield _with_description(replace(credential, is_managed=live is not None), review)
    for account in review.displaced:
        yield _described(
            account, None, (live or {}).get(account.name) if account.name in review.held else None
        )


def service_credentials(
    review: Review,
    service: Service,
    live: Sequence[Service],
    applied: Sequence[DesiredObject],
    ours: Sequence[Credential],
) -> list[Credential]:
    """Its accounts land with it, so it is held while one of them is."""
    running = {account.name for other in live for account in other.accounts}
    taken = {credential.subject for credential in ours}
    # The file's entry of such a name is still the tenant's, and only the tenant's object can end it.
    sources = {account.name: account.source for account in review.displaced}
    inline = [
        Credential(
            subject=account.origin.subject,
            kind="account",
            source=sources.get(account.name),
            is_managed=False,
            is_live=account.name in running,
        )
        for account in service.accounts
        if account.origin.subject not in taken
    ]
    whole = Credential(
        subject=service.subject,
        kind="service",
        is_managed=bool(applied),
        is_live=any(other.ref == service.ref for other in live),
        is_held=any(desired.mode is Mode.HOLD for desired in applied),
        needs=tuple(account.subject for account in inline),
    )
    return [*(_with_description(credential, review) for credential in inline), whole]


def _with_description(credential: Credential, review: Review) -> Credential:
    found = review.descriptions.get(credential.subject, Description())
    return replace(credential, identity=found.identity, reach=tuple(found.reach), expires=found.expires)


def _described(account: Account, rendered: Rendered | None, live: Live | None) -> Credential:
    """`rendered` is None if it cannot be written."""
    changes: list[str] = []
    if rendered and live:
        changes += _changes(live[0], rendered.entry)
        if rendered.attachments.items() - live[1].items() and not changes:
            changes.append("a file of it changed")
    elif rendered:
        roles = _shown(rendered.entry)
        changes += [
            f"{k} {', '.join(map(str, v))}"
            for k, v in sorted(roles.items())
            if k.startswith("permissions.") and v
        ]
        changes = changes or ["open to everyone"]
    return Credential(
        subject=account.origin.subject,
        kind="account",
        discovered=account.source is not None,
        source=account.source,
        is_live=live is not None,
        is_held=rendered is None,
        changes=tuple(changes),
    )


def _changes(before: Json, after: Json) -> Iterator[str]:
    for key in sorted((before.keys() | after.keys()) - _SHOWN - {"permissions"}):
        if before.get(key) != after.get(key):
            verb = "may change" if is_unknown(after.get(key)) else "changed" if key in after else "removed"
            is_kubeconfig = verb == "changed" and key == "kubeconfigContents"
            yield (
                what_changed(str(before.get(key, "")), str(after[key])) if is_kubeconfig else f"{key} {verb}"
            )
    yield from differences(_shown(before), _shown(after))
    if _is_restricted(before) and not _is_restricted(after):
        yield "now open to everyone"


def _shown(entry: Json) -> Json:
    permissions = entry["permissions"] if isinstance(entry.get("permissions"), dict) else {}
    return {key: value for key, value in entry.items() if key in _SHOWN} | {
        f"permissions.{verb}": roles for verb, roles in permissions.items() if isinstance(roles, list)
    }


def _is_restricted(entry: Json) -> bool:
    return any(value for key, value in _shown(entry).items() if key.startswith("permissions."))
