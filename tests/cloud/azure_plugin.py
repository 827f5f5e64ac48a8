"""A test plugin for the three azure-native resources that Clearance uses.

Its rules follow the provider's source: a role assignment is replaced only for a new principal or scope, what
exists cannot be created, and a replacement deletes first unless the provider chose the name.
"""

import uuid

from tests.cloud.plugin import CloudError, Plugin, ResourceType

_IDENTITY = "azure-native:managedidentity:UserAssignedIdentity"
_FEDERATION = "azure-native:managedidentity:FederatedIdentityCredential"
_ASSIGNMENT = "azure-native:authorization:RoleAssignment"
_AUTONAMED = "__createBeforeDelete"


class _Resource(ResourceType):
    def __init__(self, azure, subscription, existing):
        self.azure, self.subscription, self.existing = azure, subscription, existing

    def create(self, inputs):
        if (id_ := self.id_of(inputs)) in self.existing:
            raise CloudError(f"cannot create already existing resource '{id_}'")
        outputs = self.add(inputs)
        self.existing[id_] = inputs, outputs
        return id_, outputs

    def read(self, id_, state):
        return self.existing[id_][0] | self.existing[id_][1] if id_ in self.existing else None

    def inputs_of(self, state):
        return self.existing[self.id_of(state)][0]

    def update(self, id_, state, inputs):
        outputs = self.change(state, inputs, self.existing[id_][1])
        self.existing[id_] = inputs, outputs
        return outputs

    def delete(self, id_, state):
        if self.existing.pop(id_, None):
            self.remove(state)

    def get(self, arguments):
        if (state := self.read(id_ := self.id_of(arguments), {})) is None:
            raise CloudError(f'Status=404 Code="{self.not_found}"')
        return state | {"id": id_}

    def identity_id(self, inputs):
        group = f"/subscriptions/{self.subscription}/resourcegroups/{inputs['resourceGroupName']}"
        return f"{group}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/{inputs['resourceName']}"


class _Identity(_Resource):
    replaces = ("resourceGroupName", "resourceName", "location")
    not_found = "ResourceNotFound"
    id_of = _Resource.identity_id

    def add(self, inputs):
        principal = self.azure.register(client := str(uuid.uuid4())).principal
        ids = {"clientId": client, "principalId": principal, "tenantId": self.azure.tenant}
        return ids | {"name": inputs["resourceName"]}

    def change(self, state, inputs, outputs):
        return outputs

    def remove(self, state):
        del self.azure.applications[state["clientId"]]


class _Federation(_Resource):
    replaces = ("resourceGroupName", "resourceName", "federatedIdentityCredentialResourceName")
    not_found = "NotFound"

    def id_of(self, inputs):
        name = inputs["federatedIdentityCredentialResourceName"]
        return f"{self.identity_id(inputs)}/federatedIdentityCredentials/{name}"

    def add(self, inputs):
        if any(entry[:3] == self._entry(inputs)[:3] for entry in self.azure.federations.written()):
            raise CloudError(
                'Status=409 Code="Conflict" Message="Issuer and subject combination already exists"'
            )
        self.azure.federations.add(self._entry(inputs))
        return {}

    def change(self, state, inputs, outputs):
        self.remove(state)
        return self.add(inputs)

    def remove(self, state):
        self.azure.federations.discard(self._entry(state))

    def _entry(self, inputs):
        client = self.existing[self.identity_id(inputs)][1]["clientId"]
        return client, inputs["issuer"], inputs["subject"], *inputs["audiences"]


class _Assignment(_Resource):
    replaces = ("principalId", "scope", "roleAssignmentName")
    not_found = "RoleAssignmentNotFound"

    def id_of(self, inputs):
        name = inputs["roleAssignmentName"]
        return f"{inputs['scope']}/providers/Microsoft.Authorization/roleAssignments/{name}"

    def add(self, inputs):
        if self._entry(inputs) in self.azure.assignments.written():
            raise CloudError('Status=409 Code="RoleAssignmentExists"')
        self.azure.assignments.add(self._entry(inputs))
        return {}

    def change(self, state, inputs, outputs):
        if self._entry(state) != self._entry(inputs):
            raise CloudError('Status=400 Code="RoleAssignmentUpdateNotPermitted"')
        return outputs

    def remove(self, state):
        self.azure.assignments.discard(self._entry(state))

    def _entry(self, inputs):
        return inputs["principalId"], inputs["roleDefinitionId"].rpartition("/")[2], inputs["scope"]


class AzureNative(Plugin):
    def __init__(self, azure, subscription):
        self.existing = {}
        """The inputs and outputs of each resource, by its id."""
        kinds = {_IDENTITY: _Identity, _FEDERATION: _Federation, _ASSIGNMENT: _Assignment}
        types = {token: kind(azure, subscription, self.existing) for token, kind in kinds.items()}
        getters = {":get".join(token.rsplit(":", 1)): kind.get for token, kind in types.items()}
        super().__init__("azure-native", types, getters)

    def Check(self, request, context):  # noqa: N802
        response = super().Check(request, context)
        if self._type(request) is self._types[_ASSIGNMENT] and "roleAssignmentName" not in response.inputs:
            old = dict(request.olds.items())
            response.inputs["roleAssignmentName"] = old.get("roleAssignmentName", str(uuid.uuid4()))
            response.inputs[_AUTONAMED] = old.get(_AUTONAMED, not old)
        return response

    def Diff(self, request, context):  # noqa: N802
        response = super().Diff(request, context)
        is_autonamed = dict(request.old_inputs.items()).get(_AUTONAMED, False)
        response.deleteBeforeReplace = bool(response.replaces) and not is_autonamed
        return response
