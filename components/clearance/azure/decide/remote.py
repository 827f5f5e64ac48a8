"""A managed identity's side in Azure, as the plan's remote entries, which `azure.cloud` registers."""

from collections.abc import Iterator

from clearance.azure.model.config import IdentityConfig
from clearance.azure.model.roles import BUILT_IN
from clearance.core.unknown import is_unknown
from clearance.planning.plan import Remote

IDENTITY, FEDERATION, ROLE = "identity", "federation", "role"
_ROLE_NAMES = {guid: name for name, guid in BUILT_IN.items()}


def remote_entries(declared: IdentityConfig, *, retain: bool) -> Iterator[Remote]:
    """Each key is its resource's name after the cluster's, and so permanent."""
    if (config := declared.managed_identity) is None:
        return
    key, subjects, group = declared.ref.key, (str(declared.ref),), config.resource_group
    spec = {
        "type": IDENTITY,
        "group": group,
        "name": declared.name_in_azure,
        "location": config.location,
        "tags": config.tags,
    }
    yield Remote(key, spec, subjects, outputs=("client_id", "tenant_id", "principal_id"), retain=retain)
    previous = key
    for federation in config.federations():
        spec = {
            "type": FEDERATION,
            "identity": key,
            "group": group,
            "audience": config.audience,
            **vars(federation),
        }
        label = f"sign-in to {federation.subject} of {federation.issuer}"
        # Azure answers 409 to concurrent writes under one identity.
        yield Remote(f"{key}/{federation.name}", spec, subjects, label, after=(previous,), retain=retain)
        previous = f"{key}/{federation.name}"
    for role in config.roles:
        is_known = not is_unknown(role.grant)
        spec = {
            "type": ROLE,
            "identity": key,
            "role": role.role,
            "scope": role.scope,
            # It may have existed without a name, and Azure refuses to make the same assignment twice.
            "former": f"{key}/{role.grant}" if role.name and is_known else None,
        }
        label = f"{_ROLE_NAMES.get(role.role, role.role)} on {role.scope}"
        yield Remote(f"{key}/{role.key}", spec, subjects, label, retain=retain)
