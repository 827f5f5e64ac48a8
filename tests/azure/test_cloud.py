"""The Azure resources under Pulumi's mocks. The cluster is the real sandbox."""

import subprocess
import sys

import pulumi
import pytest
from pulumi.runtime import rpc

from clearance import AzureClusterIdentity, Cluster
from clearance.azure.model import roles
from tests.azure.scene import CLIENT, OTHER_CLIENT, SCOPE, SUBSCRIPTION, TENANT
from tests.support.mocks import run_mocked

DEFINITIONS = "/providers/Microsoft.Authorization/roleDefinitions/"
ISSUER = "https://issuer.example/a/"
PRINCIPAL = OTHER_CLIENT


def azure(args):
    if not args.typ.endswith(":UserAssignedIdentity"):
        return {}
    return {
        "name": args.inputs["resourceName"],
        "clientId": CLIENT,
        "tenantId": TENANT,
        "principalId": PRINCIPAL,
    }


@pytest.fixture
def deploy(sandbox, org):
    def run(managed=dict, *, kind="WorkloadIdentity", retain=False, summaries=None, **options):
        def program():
            cluster = Cluster("c", kubeconfig=sandbox.kubeconfig, retain=retain)
            identity = {
                "name": "capz",
                "namespace": org.namespace,
                "type": kind,
                "managed_identity": {"resource_group": "rg", "issuers": {"main": ISSUER}} | managed(),
            }
            clusters = [org.cluster() | {"identity": "capz"}]
            subject = f"AzureClusterIdentity/{org.namespace}/capz"
            private = {
                "check": "azure.issuer",
                "subject": subject,
                "until": "2999-01-01",
                "reason": "sandbox",
            }
            component = AzureClusterIdentity(
                "azure", cluster=cluster, identities=[identity], clusters=clusters, waive=[private]
            )
            if summaries is not None:
                component.summary.apply(summaries.append)

        return run_mocked(program, outputs=azure, **options)

    return run


def of_type(registered, name):
    return [resource for resource in registered if resource.type.endswith(f":{name}")]


def test_the_defaults_serve_capz_and_aso(deploy, org):
    summaries = []
    registered = deploy(summaries=summaries)
    (identity,) = of_type(registered, "UserAssignedIdentity")
    assert identity.inputs == {"resourceGroupName": "rg", "resourceName": "capz"}
    assert "azure-check" in identity.depends_on
    credentials = [credential.inputs for credential in of_type(registered, "FederatedIdentityCredential")]
    assert {credential["subject"] for credential in credentials} == {
        "system:serviceaccount:capz-system:capz-manager",
        "system:serviceaccount:capz-system:azureserviceoperator-default",
    }
    for credential in credentials:
        assert (credential["resourceName"], credential["audiences"]) == (
            "capz",
            ["api://AzureADTokenExchange"],
        )
    assert of_type(registered, "RoleAssignment") == []
    assert summaries[0]["identities"][f"{org.namespace}/capz"] == {
        "type": "WorkloadIdentity",
        "clientId": CLIENT,
        "tenantId": TENANT,
        "principalId": PRINCIPAL,
    }


def test_the_client_id_flows_in_and_the_cluster_waits_for_everything(deploy):
    registered = deploy(lambda: {"roles": [{"role": "Contributor", "scope": SCOPE}]})
    cloud = {resource.name for resource in registered if resource.type.startswith("azure-native:")}
    (written,) = [r for r in of_type(registered, "AzureClusterIdentity") if r.type.startswith("kubernetes:")]
    assert (written.inputs["spec"]["clientID"], written.inputs["spec"]["tenantID"]) == (CLIENT, TENANT)
    (patch,), (guard,) = of_type(registered, "Patch"), of_type(registered, "AzureUsageGuard")
    assert len(cloud) == 4
    assert cloud | {written.name} <= set(patch.depends_on) & set(guard.depends_on)
    # Neither is retained, so the guard is asked before any of it is deleted.
    assert not any(r.retain_on_delete for r in registered if r is guard or r.type.startswith("azure-"))


def test_retain_covers_azure_too(deploy):
    registered = deploy(retain=True)
    assert {r.retain_on_delete for r in registered if r.type.startswith("azure-native:")} == {True}


def test_each_credential_waits_for_the_one_before(deploy):
    first, second, third = of_type(
        deploy(lambda: {"subjects": ["c", "a", "b"]}), "FederatedIdentityCredential"
    )
    assert first.name in second.depends_on
    assert second.name in third.depends_on


def test_21_credentials_fail_before_anything_is_registered(deploy):
    registered = []
    with pytest.raises(pulumi.RunError, match="21 federated credentials"):
        deploy(lambda: {"subjects": [f"s{number}" for number in range(21)]}, registered=registered)
    assert not [r for r in registered if r.type.startswith("azure-native:") or r.name.startswith("azure")]


def test_issuers_pass_through_unchanged(deploy):
    issuers = {"slash": ISSUER, "bare": "https://issuer.example/a", "upper": "https://Issuer.example/A"}
    credentials = of_type(
        deploy(lambda: {"issuers": issuers, "subjects": ["s"]}), "FederatedIdentityCredential"
    )
    assert {credential.inputs["issuer"] for credential in credentials} == set(issuers.values())


def test_roles_by_name_and_by_id(deploy):
    group = "/providers/Microsoft.Management/managementGroups/all"
    wanted = [
        {"role": "contributor", "scope": f"{SCOPE}/"},
        {"role": CLIENT.upper(), "scope": f"{SCOPE}/resourceGroups/DNS"},
        {"role": f"{SCOPE}{DEFINITIONS}{TENANT}", "scope": group},
    ]
    registered = deploy(lambda: {"roles": wanted, "issuers": {}, "attached": True}, kind="UserAssignedMSI")
    assignments = [assignment.inputs for assignment in of_type(registered, "RoleAssignment")]
    assert {(a["principalId"], a["principalType"]) for a in assignments} == {(PRINCIPAL, "ServicePrincipal")}
    assert {a["scope"]: a["roleDefinitionId"] for a in assignments} == {
        SCOPE: f"{SCOPE}{DEFINITIONS}{roles.BUILT_IN['Contributor']}",
        f"{SCOPE}/resourceGroups/DNS": f"{SCOPE}{DEFINITIONS}{CLIENT}",
        group: f"{DEFINITIONS}{TENANT}",
    }


def test_a_secret_scope_stays_secret(deploy):
    scope = f"{SCOPE}/resourceGroups/DNS/"
    registered = deploy(lambda: {"roles": [{"role": "Reader", "scope": pulumi.Output.secret(scope)}]})
    (assignment,) = of_type(registered, "RoleAssignment")
    assert rpc.is_rpc_secret(assignment.inputs["scope"])
    assert rpc.is_rpc_secret(assignment.inputs["roleDefinitionId"])
    assert SUBSCRIPTION not in assignment.name


def test_naming_an_assignment_keeps_it(deploy):
    role, aliases = {"role": "Reader", "scope": SCOPE}, []

    def note(args):
        if args.type_.endswith(":RoleAssignment"):
            aliases.extend(alias.name for alias in args.opts.aliases)

    def named():
        pulumi.runtime.register_stack_transformation(note)
        return {"roles": [role | {"name": "read"}]}

    (unnamed,) = of_type(deploy(lambda: {"roles": [role]}), "RoleAssignment")
    deploy(named)
    assert unnamed.name in aliases


def test_unknown_outputs_preview_the_same_resources(deploy):
    def names(value, **options):
        def managed():
            role = {"role": "Reader", "scope": value(SCOPE), "name": "read"}
            return {"resource_group": value("rg"), "issuers": {"main": value(ISSUER)}, "roles": [role]}

        return sorted((resource.type, resource.name) for resource in deploy(managed, **options))

    unknown = names(lambda _: pulumi.Output.from_input(pulumi.UNKNOWN), preview=True)
    assert unknown == names(pulumi.Output.from_input)


def test_the_sdks_are_not_loaded_unless_they_are_used():
    code = "import sys, clearance.azure.component; print({'pulumi_azure_native', 'msal'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
