"""Which of a managed identity's entries in Azure a run declares, and which changes it refuses."""

from collections.abc import Sequence
from dataclasses import replace

from clearance.azure.decide.declared import Usage
from clearance.azure.decide.grants import Standing, entries_of
from clearance.azure.decide.identity import Identity
from clearance.azure.model import roles
from clearance.azure.model.config import IdentityConfig
from clearance.azure.model.managed_identity import ManagedIdentityConfig
from clearance.azure.read.granted import IDENTITY, ROLE, Granted
from clearance.azure.read.observe import Observed
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Severity, error
from clearance.core.unknown import is_unknown
from clearance.planning.plan import CloudResource, Decisions


def remote_entries(
    declared: IdentityConfig,
    identity: Identity,
    seen: Observed,
    usage: Usage,
    decisions: Decisions,
    *,
    retain: bool,
) -> list[CloudResource]:
    """What the config asks for and, while the identity is held, what it had before."""
    subject, is_used = str(identity.ref), usage.was_used(identity.ref)
    before = seen.in_force(identity.ref, decisions)
    earlier, delivered = decisions.granted_to(subject), seen.delivered(identity.ref, decisions)
    # Only Azure can tell whether an earlier adoption went through. `azure.cloud` asks it.
    doubtful = _doubtful(declared, seen.attempts(identity.ref, decisions)) if is_used and before else []
    compared = before
    if doubtful and before and identity.granted:
        compared = before.model_copy(update={"identity": identity.granted.identity})
    if is_used and (loss := _loss(identity, seen, compared, delivered, is_held=subject in decisions.held)):
        causes = (f for f in decisions.findings if subject in (f.subject, f.credential))
        raise ClearanceError(loss, *(cause for cause in causes if cause.severity is Severity.ERROR))
    entries = []
    if identity.managed and identity.granted:
        renamed = _renamed(declared.ref.key, identity.managed, earlier)
        standing = Standing(is_used, seen.unmarked_client(identity.ref))
        entries = [
            replace(e, retain=retain) for e in entries_of(declared, identity.managed, renamed, standing)
        ]
        if doubtful:
            entries[0] = replace(entries[0], spec=entries[0].spec | {"attempts": doubtful})
    taken = {key for entry in entries for key in (entry.key, *entry.spec.get("former", ()))}
    held = (entry for entry in earlier if subject in decisions.held and entry.key not in taken)
    return [*entries, *(entry for entry in held if not (before and _is_revoked(entry, before)))]


def _doubtful(declared: IdentityConfig, attempts: Sequence[CloudResource]) -> list[list[str]]:
    """The other groups and names that were tried. A secret one is not looked up, since errors repeat it."""
    if not (managed := declared.managed_identity) or any(entry.is_secret for entry in attempts):
        return []
    places = {(entry.spec["group"], entry.spec["owner"]) for entry in attempts}
    return sorted(map(list, places - {(managed.resource_group, declared.name_in_azure)}))


def _is_revoked(entry: CloudResource, granted: Granted) -> bool:
    name, kind = entry.key.removeprefix(f"{entry.spec['identity']}/"), entry.spec["type"]
    return kind != IDENTITY and name not in (granted.roles if kind == ROLE else granted.federations)


def _renamed(key: str, config: ManagedIdentityConfig, earlier: Sequence[CloudResource]) -> dict[str, str]:
    """The former name of each assignment that has a new one."""
    names = {role.key for role in config.roles}
    before = {
        entry.key.removeprefix(f"{key}/"): roles.grant(entry.spec["role"], entry.spec["scope"])
        for entry in earlier
        if entry.spec["type"] == ROLE
    }
    gone = {grant: name for name, grant in before.items() if name not in names}
    return {
        role.key: gone[role.grant] for role in config.roles if role.grant in gone and role.key not in before
    }


def _loss(
    identity: Identity,
    seen: Observed,
    before: Granted | None,
    delivered: Sequence[CloudResource],
    *,
    is_held: bool,
) -> Finding | None:
    """The engine would carry these out whatever is held, so they stop the run."""
    after = identity.granted
    if before and after and before.identity != after.identity and not is_unknown(after.identity):
        return replacement(str(identity.ref))
    if before and after and is_held and _overwrites(before, after):
        message = (
            "The identity is held, and the change would overwrite a role or federated credential in use."
        )
        remedy = "Undo the change, or give the new role or issuer a new name, so that the old one can stay."
    elif not (after or identity.has_new_ids(seen)) and any(
        entry.spec["type"] == IDENTITY and not entry.retain for entry in delivered
    ):
        message = "Removing `managedIdentity` would delete the Azure identity that its ids still name."
        remedy = "First run one `up` with `managedIdentity`, and with `retain: true` in clearance:cluster."
    else:
        return None
    return error("azure.lockout", str(identity.ref), message, remedy)


def replacement(subject: str) -> Finding:
    message = "A new `resourceGroup` or `name` would replace the managed identity, which is in use."
    remedy = "Declare a second identity, and point the clusters at that."
    return error("azure.lockout", subject, message, remedy)


def _overwrites(before: Granted, after: Granted) -> bool:
    pairs = ((before.roles, after.roles), (before.federations, after.federations))
    return any(
        old.get(key, new) != new for old, now in pairs for key, new in now.items() if not is_unknown(new)
    )
