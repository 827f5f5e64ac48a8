"""Accounts as `Credential`s: what a reviewer must know of a change, and no secret."""

from collections.abc import Iterator, Mapping

from clearance.core.credential import Credential, differences
from clearance.core.types import Json
from clearance.core.unknown import is_unknown
from clearance.spinnaker.decide.entry import Rendered
from clearance.spinnaker.read.accounts import Account

# Any key may hold a secret, since `settings` pass through. So only these are shown with their values.
_SHOWN = {
    *("accountId", "assumeRole", "context", "environment", "project", "serviceAccount"),
    *("imageProjects", "kinds", "namespaces", "omitKinds", "omitNamespaces", "repositories"),
    *("insecureRegistry", "requiredGroupMembership", "skipSslValidation"),
}
_ROTATED = {"kubeconfigContents": "kubeconfig changed", "password": "password changed"}


def described(
    account: Account, rendered: Rendered | None, live: tuple[Json, Mapping[str, bytes]] | None
) -> Credential:
    """`rendered` is None if it cannot be written. `live` is its entry in the file, with attachments."""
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
            yield _ROTATED[key] if verb == "changed" and key in _ROTATED else f"{key} {verb}"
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
