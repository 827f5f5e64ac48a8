"""The resources in Google Cloud. Importing this module imports pulumi_gcp."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

import pulumi
import pulumi_gcp as gcp

from clearance.core.types import Json
from clearance.core.unknown import is_unknown
from clearance.gcp.decide.iam import ACCOUNT, Account, Grant
from clearance.gcp.decide.identities import Identity
from clearance.gcp.decide.issuer import PoolPlan

Restore = Callable[[Any], Any]

# Members only: the Binding and Policy resources would erase what others have granted.
# Each is looked up on use, since pulumi_gcp loads a service's module only then.
_MEMBERS: dict[str, tuple[Callable[[], Callable[..., pulumi.CustomResource]], str]] = {
    ACCOUNT: (lambda: gcp.serviceaccount.IAMMember, "service_account_id"),
    "project": (lambda: gcp.projects.IAMMember, "project"),
    "bucket": (lambda: gcp.storage.BucketIAMMember, "bucket"),
    "secret": (lambda: gcp.secretmanager.SecretIamMember, "secret_id"),
    "topic": (lambda: gcp.pubsub.TopicIAMMember, "topic"),
    "subscription": (lambda: gcp.pubsub.SubscriptionIAMMember, "subscription"),
}


class Iam:
    """Registers each grant and account once in the whole program.

    Deleting a member resource revokes its grant, even if another resource has just made the same one. So
    each is named after its content alone and has no parent: whichever component asks, the URN is the same.
    """

    def __init__(
        self, component: pulumi.Resource, check: pulumi.Resource, restore: Restore, *, retain: bool
    ) -> None:
        self._provider = component.get_provider("gcp:index:Provider")
        self._check, self._restore, self._retain = check, restore, retain
        # On the stack's root, since one process may run several programs.
        root = vars(pulumi.runtime.get_root_resource())
        self._shared: dict[str, pulumi.Resource] = root.setdefault("_clearance_gcp_iam", {})
        self._numbers: Iterator[int] = root.setdefault("_clearance_gcp_numbers", count(1))

    def register(self, identities: Sequence[Identity], recalled: Json) -> list[list[pulumi.Resource]]:
        """The resources of each identity. `recalled` is the result of `recall.probe`."""
        named = [self._named(identity, recalled) for identity in identities]
        # Accounts come first, since one workload may use the account that another creates.
        accounts = [[self._account(name, e) for name, e in own if isinstance(e, Account)] for own in named]
        return [
            [*account, *(self._grant(name, e, account) for name, e in own if isinstance(e, Grant))]
            for own, account in zip(named, accounts, strict=True)
        ]

    def _named(self, identity: Identity, recalled: Json) -> list[tuple[str, Account | Grant]]:
        """What is both new and unknown has a provisional name, which only a preview sees."""
        entries = identity.in_google
        names = recalled.get(identity.workload.key) or [entry.name for entry in entries]
        return [
            (name or f"{entry.label}/new-{next(self._numbers)}", entry)
            for name, entry in zip(names, entries, strict=True)
        ]

    def _account(self, name: str, account: Account) -> pulumi.Resource:
        if name not in self._shared:
            account_id, project = self._restore(account.id_and_project)
            self._shared[name] = gcp.serviceaccount.Account(
                name, account_id=account_id, project=project, opts=self._options([])
            )
        return self._shared[name]

    def _grant(self, name: str, grant: Grant, own_account: list[pulumi.Resource]) -> pulumi.Resource:
        if name not in self._shared:
            member_class, keyword = _MEMBERS[grant.kind]
            target = f"projects/-/serviceAccounts/{grant.target}" if grant.kind == ACCOUNT else grant.target
            inputs = self._restore({keyword: target, "role": grant.role, "member": grant.member})
            account = self._shared.get(grant.account.name or "")
            after = [account] if account else own_account
            self._shared[name] = member_class()(name, **inputs, opts=self._options(after))
        return self._shared[name]

    def _options(self, after: list[pulumi.Resource]) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(
            provider=self._provider,
            depends_on=[self._check, *after],
            retain_on_delete=self._retain,
            # If a change of provider replaces it, deleting the old one last would revoke the new one.
            delete_before_replace=True,
        )


def register_pool(
    name: str, plan: PoolPlan, restore: Restore, opts: pulumi.ResourceOptions
) -> tuple[list[pulumi.Resource], pulumi.Output[str]]:
    """The resources, and the number of their project."""
    config, resources = plan.config, list[pulumi.Resource]()
    shared = restore(
        {"project": config.project, "display_name": config.display_name, "description": config.description}
    )
    pool_id = restore(config.pool_id)
    if config.existing_provider:
        pools = f"projects/{config.project}/locations/global/workloadIdentityPools"
        path = f"{pools}/{config.pool_id}/providers/{config.provider_id}"
        opts = opts.merge(pulumi.ResourceOptions(import_=None if is_unknown(path) else path))
    elif not config.existing_pool:
        pool = gcp.iam.WorkloadIdentityPool(name, workload_identity_pool_id=pool_id, **shared, opts=opts)
        resources.append(pool)
        # Not `pool.id`, which is the long path.
        pool_id = pool.workload_identity_pool_id
    provider = gcp.iam.WorkloadIdentityPoolProvider(
        name,
        workload_identity_pool_id=pool_id,
        workload_identity_pool_provider_id=restore(config.provider_id),
        attribute_mapping=restore(config.mapping),
        attribute_condition=restore(config.attribute_condition),
        oidc=gcp.iam.WorkloadIdentityPoolProviderOidcArgs(
            issuer_uri=restore(plan.issuer),
            jwks_json=restore(plan.jwks),
            allowed_audiences=restore(config.allowed_audiences) or None,
        ),
        **shared,
        opts=opts,
    )
    return [*resources, provider], provider.name.apply(lambda path: path.split("/")[1])
