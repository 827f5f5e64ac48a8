"""An identity's side in Azure. Importing this module loads the Azure SDK."""

import pulumi
from pulumi_azure_native import authorization, managedidentity

from clearance.azure.decide.remote import FEDERATION, IDENTITY
from clearance.azure.model.roles import definition_id
from clearance.cluster.executor import Scope
from clearance.planning.plan import Remote


def register(remote: Remote, scope: Scope) -> pulumi.CustomResource:
    spec, name, restore = remote.spec, scope.child_name(remote.key), scope.restore
    opts = scope.opts.merge(pulumi.ResourceOptions(parent=scope.component))
    if spec["type"] == IDENTITY:
        return managedidentity.UserAssignedIdentity(
            name,
            resource_group_name=restore(spec["group"]),
            resource_name_=restore(spec["name"]),
            location=restore(spec["location"]),
            tags=restore(spec["tags"] or None),
            opts=opts,
        )
    identity = scope.registered[spec["identity"]]
    assert isinstance(identity, managedidentity.UserAssignedIdentity)
    if spec["type"] == FEDERATION:
        return managedidentity.FederatedIdentityCredential(
            name,
            resource_group_name=restore(spec["group"]),
            resource_name_=identity.name,
            federated_identity_credential_resource_name=spec["name"],
            issuer=restore(spec["issuer"]),
            subject=spec["subject"],
            audiences=[restore(spec["audience"])],
            opts=opts,
        )
    if spec["former"]:
        opts = opts.merge(
            pulumi.ResourceOptions(aliases=[pulumi.Alias(name=scope.child_name(spec["former"]))])
        )
    # An Output, so that what is cut from a secret scope is secret too.
    where = pulumi.Output.from_input(restore(spec["scope"]))
    return authorization.RoleAssignment(
        name,
        principal_id=identity.principal_id,
        # Without the type, Azure looks the new principal up before it has replicated.
        principal_type="ServicePrincipal",
        role_definition_id=pulumi.Output.all(restore(spec["role"]), where).apply(lambda v: definition_id(*v)),
        scope=where.apply(lambda text: text.rstrip("/")),
        opts=opts,
    )
