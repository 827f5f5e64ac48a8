"""An identity's side in Azure. Importing this module loads the Azure SDK."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pulumi
from pulumi_azure_native import authorization, managedidentity

from clearance.azure.model.managed_identity import ManagedIdentityConfig, RoleConfig
from clearance.azure.model.roles import definition_id
from clearance.core.unknown import is_unknown


@dataclass(frozen=True)
class CloudIdentity:
    client_id: pulumi.Output[str]
    tenant_id: pulumi.Output[str]
    principal_id: pulumi.Output[str]
    resources: list[pulumi.Resource]


def register_identity(
    name: str,
    name_in_azure: str,
    config: ManagedIdentityConfig,
    restore: Callable[[Any], Any],
    opts: pulumi.ResourceOptions,
) -> CloudIdentity:
    group = restore(config.resource_group)
    identity = managedidentity.UserAssignedIdentity(
        name,
        resource_group_name=group,
        resource_name_=restore(name_in_azure),
        location=restore(config.location),
        tags=restore(config.tags or None),
        opts=opts,
    )
    resources: list[pulumi.Resource] = [identity]
    for federation in config.federations():
        resources.append(
            managedidentity.FederatedIdentityCredential(
                f"{name}/{federation.name}",
                resource_group_name=group,
                resource_name_=identity.name,
                federated_identity_credential_resource_name=federation.name,
                issuer=restore(federation.issuer),
                subject=federation.subject,
                audiences=[restore(config.audience)],
                # Azure answers 409 to concurrent writes under one identity.
                opts=opts.merge(pulumi.ResourceOptions(depends_on=[resources[-1]])),
            )
        )
    resources += [_assign(name, role, identity.principal_id, restore, opts) for role in config.roles]
    return CloudIdentity(identity.client_id, identity.tenant_id, identity.principal_id, resources)


def _assign(
    name: str,
    role: RoleConfig,
    principal_id: pulumi.Output[str],
    restore: Callable[[Any], Any],
    opts: pulumi.ResourceOptions,
) -> pulumi.Resource:
    if role.name and not is_unknown(role.grant):
        # It may have existed without a name, and Azure refuses to make the same assignment twice.
        opts = opts.merge(pulumi.ResourceOptions(aliases=[pulumi.Alias(name=f"{name}/{role.grant}")]))
    # An Output, so that what is cut from a secret scope is secret too.
    scope = pulumi.Output.from_input(restore(role.scope))
    return authorization.RoleAssignment(
        f"{name}/{role.key}",
        principal_id=principal_id,
        # Without the type, Azure looks the new principal up before it has replicated.
        principal_type="ServicePrincipal",
        role_definition_id=pulumi.Output.all(restore(role.role), scope).apply(lambda v: definition_id(*v)),
        scope=scope.apply(lambda text: text.rstrip("/")),
        opts=opts,
    )
