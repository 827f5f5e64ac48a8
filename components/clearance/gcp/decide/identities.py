"""From the config and what was observed to the objects, the grants and the findings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from clearance.core.credential import Credential
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, has_error
from clearance.core.redaction import Secrets
from clearance.core.types import Json, amended
from clearance.core.unknown import is_unknown
from clearance.gcp.decide import federation, iam, rules
from clearance.gcp.decide.delivery import Delivered, Delivery
from clearance.gcp.decide.description import described
from clearance.gcp.decide.federation import Wiring
from clearance.gcp.decide.iam import Account, Grant
from clearance.gcp.decide.remote import remote_entries, serves, with_options
from clearance.gcp.model.config import CONFIG_MAP_SUFFIX, KEY, Workload, WorkloadIdentityConfig
from clearance.gcp.model.names import is_grantable
from clearance.gcp.model.pool import Pool
from clearance.gcp.read.observe import Observed
from clearance.gcp.read.request import WorkloadRequest
from clearance.kube.kinds import Ref
from clearance.planning.claims import SomeWrite
from clearance.planning.plan import CloudResource, Decisions, Mode, Writes
from clearance.planning.run import Run


@dataclass(frozen=True)
class Identity:
    """All that is decided for one workload."""

    credential: Credential
    workload: Workload
    delivered: Delivered
    grants: Sequence[Grant]
    unvetted: Sequence[Grant]
    """On accounts that only the cluster names, and that the stack does not allow. They are never made."""
    is_rewritten: bool
    """Its pods get another credential than they have now."""
    still_granted: Sequence[CloudResource] = ()
    """What earlier runs granted, and a held credential goes on using."""
    late: Sequence[Finding] = ()
    notices: Sequence[Finding] = ()

    @property
    def checksum(self) -> str:
        return federation.checksum(self.delivered.credential)

    @property
    def account(self) -> Account | None:
        """The one to create."""
        address = self.workload.address
        return Account(address.lower()) if address and self.workload.create_service_account else None

    @property
    def in_google(self) -> list[Account | Grant]:
        return [self.account, *self.grants] if self.account else [*self.grants]


@dataclass(frozen=True, kw_only=True)
class WorkloadWrites(Writes):
    identities: Mapping[str, Identity] = field(default_factory=dict)
    """By `namespace/name`."""
    wiring: Wiring | None = None
    """None while the pool's settings are faulty."""
    old_secrets: Sequence[str] = ()
    """The accounts that pods impersonate now, where they or their successors are secret."""

    def remote_keys(self) -> dict[str, list[str]]:
        return _keys_by_subject(self.remote)


def decide(
    config: WorkloadIdentityConfig,
    declared: Sequence[WorkloadRequest],
    seen: Observed,
    run: Run,
    decisions: Decisions,
) -> WorkloadWrites:
    _stop_if_grants_would_be_lost(config, seen, [] if run.holds else declared)
    created = frozenset(w.runs_as for w in config.workloads if w.create_kubernetes_service_account)
    theirs = (a.workload.key for a in seen.applications if seen.skiperator_runs and not a.is_dormant)
    delivery = Delivery(seen.pool, run.owner, seen.live, created, frozenset(theirs), seen.followers)
    tenants, shadowed = _tenants(config, seen, delivery)
    identities = [
        _identity(request, config, delivery, decisions, hold_all=seen.pool_fault is not None)
        for request in sorted([*declared, *tenants], key=lambda request: request.workload.key)
    ]
    wiring = None if seen.pool_fault else Wiring(seen.pool, config.token_seconds)
    remote = _remote(identities, config, run, decisions) if config.manage_iam else []
    return WorkloadWrites(
        findings=[
            (seen.pool_fault or rules.check_pool(seen.pool, KEY)).at("pool"),
            *shadowed,
            *(rules.check_beside_skiperator(seen.pool, KEY) if delivery.skiperators else ()),
            *(finding for identity in identities for finding in identity.late),
            *rules.check_policies((g for i in identities for g in i.grants), manage_iam=config.manage_iam),
        ],
        notices=[finding for identity in identities for finding in identity.notices],
        objects=_joined(
            [(i, write) for i in identities for write in i.delivered.objects], remote, run.secrets
        ),
        patches=_joined(
            [(i, write) for i in identities for write in i.delivered.patches], remote, run.secrets
        ),
        remote=remote,
        outputs=_outputs(config, identities, wiring),
        identities={identity.workload.key: identity for identity in identities},
        wiring=wiring,
        old_secrets=[
            delivery.address_in(delivery.in_use(workload)) or ""
            for workload in (identity.workload for identity in identities if identity.credential.deployed)
            if delivery.was_secret(workload) or run.secrets.found_in(workload.address or "")
        ],
    )


def _stop_if_grants_would_be_lost(
    config: WorkloadIdentityConfig, seen: Observed, declared: Sequence[WorkloadRequest]
) -> None:
    """What keeps us from naming a grant cannot be waived."""
    fatal = [
        request.located(finding) for request in declared if (finding := rules.check_grant(request, config))
    ]
    if seen.pool_fault and config.manage_iam:
        fatal.append(seen.pool_fault)
    if fatal:
        raise ClearanceError(*fatal)


def _remote(
    identities: Sequence[Identity], config: WorkloadIdentityConfig, run: Run, decisions: Decisions
) -> list[CloudResource]:
    """Accounts come first, since one workload may use the account that another creates."""
    # A credential that is left in place is of no use without its grants.
    options = {"retain": config.retain_iam or run.retain, "adopt": run.owner.adopt, "verify": config.verify}
    entries = [
        replace(with_options(entry, **options), credentials=(identity.credential.subject,))
        for identity in identities
        for entry in (
            *remote_entries(
                identity.workload.key, identity.in_google, decisions.granted_to(identity.credential.subject)
            ),
            *identity.still_granted,
        )
    ]
    return sorted(entries, key=lambda entry: "role" in entry.spec)


def _keys_by_subject(remote: Sequence[CloudResource]) -> dict[str, list[str]]:
    keys = defaultdict(list)
    for entry in remote:
        keys[entry.credentials[0]].append(entry.key)
    return keys


def _joined(
    writes: Sequence[tuple[Identity, SomeWrite]], remote: Sequence[CloudResource], secrets: Secrets
) -> list[SomeWrite]:
    """Workloads may share a ServiceAccount. Each write waits for its own grants, and for no others."""
    keys: dict[str, list[str]] = _keys_by_subject(remote)
    joined: dict[Ref, SomeWrite] = {}
    for identity, write in writes:
        subject: str = identity.credential.subject
        other: SomeWrite = joined.get(write.ref, write)
        chosen = other if write.mode is Mode.HOLD else write
        after = [*other.after, *keys[subject]]
        hidden = ("serviceAccount",) * secrets.found_in(identity.workload.address or "")
        joined[write.ref] = amended(
            chosen, credentials=(*other.credentials, subject), after=after, secret_keys=hidden
        )
    return list(joined.values())


def _tenants(
    config: WorkloadIdentityConfig, seen: Observed, delivery: Delivery
) -> tuple[list[WorkloadRequest], list[Finding]]:
    """The Applications that count, and findings for those that a declared workload overrules."""
    by_key = {workload.key: workload for workload in config.workloads}
    by_account = {w.runs_as: w for w in config.workloads} if seen.pool.type == "gke" else {}
    tenants, shadowed = [], []
    for application in seen.applications:
        asked = application.workload
        if rival := by_key.get(asked.key) or by_account.get(asked.runs_as):
            if asked.address and asked.address != rival.address and not is_unknown(rival.address):
                shadowed.append(rules.overruled(application, rival, is_restored=seen.skiperator_runs))
        elif not application.is_dormant or delivery.must_stay(application):
            tenants.append(application)
    return tenants, shadowed


def _identity(
    request: WorkloadRequest,
    config: WorkloadIdentityConfig,
    delivery: Delivery,
    decisions: Decisions,
    *,
    hold_all: bool,
) -> Identity:
    workload, pool = request.workload, delivery.pool
    findings = [*request.findings, *rules.check_workload(request, pool, verify=config.verify)]
    if refusal := rules.check_grant(request, config):
        findings.append(refusal)
    is_failed = has_error(findings) or request.subject in decisions.held
    delivered = delivery.deliver(
        request, hold=hold_all or request.is_paused or request.is_dormant or is_failed
    )
    grants, unvetted = _grants(request, delivered, config, pool)
    still_granted, late = list[CloudResource](), list[Finding]()
    if config.manage_iam and not delivered.is_written and decisions.granted is not None:
        # Taking a tenant's account off `allowedServiceAccounts` revokes its grant, held or not.
        may_stay = not request.is_tenant or config.allows(workload.namespace, delivered.address or "")
        earlier = decisions.granted_to(request.subject) if may_stay else ()
        still_granted = [entry for entry in earlier if serves(entry, delivered.address)]
        late += () if still_granted else rules.check_in_use(request, delivered, pool)
    in_use = delivery.in_use(workload)
    credential, notices = described(request, delivered, delivery, in_use, findings)
    return Identity(
        credential,
        workload,
        delivered,
        grants,
        unvetted,
        in_use != delivered.credential,
        still_granted,
        [request.located(finding).about(request.subject) for finding in late],
        notices,
    )


def _grants(
    request: WorkloadRequest, delivered: Delivered, config: WorkloadIdentityConfig, pool: Pool
) -> tuple[list[Grant], list[Grant]]:
    """For the account asked for and the one in use. What the cluster names counts only if allowed."""
    workload = request.workload
    grants, unvetted = iam.role_grants(pool, workload), list[Grant]()
    if not rules.fits_subject(pool, workload):
        return grants, []
    for address in dict.fromkeys(filter(None, (*request.addresses, delivered.address))):
        if is_unknown(address) or is_grantable(address):
            is_declared = not request.is_tenant and address == workload.address
            is_vetted = is_declared or config.allows(workload.namespace, address)
            (grants if is_vetted else unvetted).append(iam.impersonation(pool, workload.runs_as, address))
    return grants, unvetted


def _outputs(config: WorkloadIdentityConfig, identities: list[Identity], wiring: Wiring | None) -> Json:
    """Kept in state, so what all workloads share stands once."""
    outputs: Json = {"checksums": {identity.workload.key: identity.checksum for identity in identities}}
    if wiring is None:
        return outputs
    outputs["pool"] = wiring.pool.model_dump(exclude_none=True, exclude={"revision"})
    if volume := wiring.volume("NAME" + CONFIG_MAP_SUFFIX):
        outputs["pod"] = {"volume": volume, "mount": wiring.mount(), "env": wiring.env()}
    if not config.manage_iam:
        accounts = sorted({identity.account for identity in identities if identity.account})
        grants = {grant for identity in identities for grant in identity.grants}
        unvetted = {grant for identity in identities for grant in identity.unvetted} - grants
        outputs["gcloud"] = [a.command() for a in accounts] + iam.commands(grants)
        outputs["gcloudToReview"] = iam.commands(unvetted)
    return outputs
