"""An identity's side in Azure. Importing this module loads the Azure SDK."""

from collections.abc import Callable
from typing import Any

import pulumi
from pulumi_azure_native import authorization, managedidentity

from clearance.azure.decide.remote import replacement
from clearance.azure.model.roles import assignment_guid, definition_id
from clearance.azure.read.granted import FEDERATION, IDENTITY
from clearance.cluster.executor import CloudScope
from clearance.core.errors import ClearanceError
from clearance.core.types import Json
from clearance.core.unknown import is_unknown
from clearance.planning.plan import CloudResource


def register(remote: CloudResource, scope: CloudScope) -> pulumi.CustomResource:
    spec, name, restore = remote.spec, scope.child_name(remote.key), scope.restore
    lookup = pulumi.InvokeOptions(parent=scope.component)
    refuse_a_replacement(remote, lookup)
    opts = scope.opts.merge(
        pulumi.ResourceOptions(
            parent=scope.component,
            import_=_existing(spec, lookup) if spec["adopt"] else None,
            # The provider would delete first whatever has a fixed name, and so lock its clusters out.
            delete_before_replace=False if spec.get("is_used", True) else None,
        )
    )
    if spec["type"] == IDENTITY:
        return managedidentity.UserAssignedIdentity(
            name,
            resource_group_name=restore(spec["group"]),
            resource_name_=restore(spec["owner"]),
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
    own = pulumi.ResourceOptions(
        aliases=[pulumi.Alias(name=scope.child_name(key)) for key in spec["former"]],
        # The provider would update the role in place, which Azure refuses.
        replace_on_changes=["roleDefinitionId"],
        # An assignment that the provider has named at random keeps that name, and the flag that says so.
        ignore_changes=["roleAssignmentName", "__createBeforeDelete"],
    )
    # Outputs, so that what is made from a secret scope is secret too.
    role, where = restore(spec["role"]), pulumi.Output.from_input(restore(spec["scope"]))
    derived = pulumi.Output.all(identity.principal_id, role, where).apply(lambda v: assignment_guid(*v))
    return authorization.RoleAssignment(
        name,
        role_assignment_name=restore(spec["guid"]) or derived,
        principal_id=identity.principal_id,
        # Without the type, Azure looks the new principal up before it has replicated.
        principal_type="ServicePrincipal",
        role_definition_id=pulumi.Output.all(role, where).apply(lambda v: definition_id(*v)),
        scope=where.apply(lambda text: text.rstrip("/")),
        opts=opts.merge(own),
    )


def refuse_a_replacement(remote: CloudResource, opts: pulumi.InvokeOptions) -> None:
    """Raises if one of the identities that earlier runs tried to adopt has the client id that is in use."""
    spec = remote.spec
    if "attempts" not in spec or is_unknown([spec["group"], spec["owner"]]):
        return

    def is_in_use(group: str, name: str) -> bool:
        get = managedidentity.get_user_assigned_identity
        try:
            found = _find(get, resource_group_name=group, resource_name=name, opts=opts)
        except Exception as failure:
            # The stack has adopted nothing that it may not even read.
            if "AuthorizationFailed" not in str(failure):
                raise
            return False
        return bool(found and found.client_id.lower() == spec["displaces"].lower())

    if not is_in_use(spec["group"], spec["owner"]) and any(is_in_use(*each) for each in spec["attempts"]):
        raise ClearanceError(replacement(remote.credentials[0]))


def _existing(spec: Json, opts: pulumi.InvokeOptions) -> str | None:
    """Its id as Azure spells it. The engine takes any other spelling for another resource."""
    if is_unknown(spec):
        return None
    owner = {"resource_group_name": spec["group"], "resource_name": spec["owner"], "opts": opts}
    if spec["type"] == FEDERATION:
        get = managedidentity.get_federated_identity_credential
        found = _find(get, federated_identity_credential_resource_name=spec["name"], **owner)
    elif (found := _find(managedidentity.get_user_assigned_identity, **owner)) and spec["type"] != IDENTITY:
        guid = spec["guid"] or assignment_guid(found.principal_id, spec["role"], spec["scope"])
        where = spec["scope"].rstrip("/")
        found = _find(authorization.get_role_assignment, role_assignment_name=guid, scope=where, opts=opts)
    return str(found.id) if found else None


def _find(get: Callable[..., Any], **arguments: Any) -> Any:
    try:
        return get(**arguments)
    except Exception as failure:
        # The SDK has no type for this. Each of Azure's codes for it ends alike.
        if "NotFound" in str(failure):
            return None
        raise
