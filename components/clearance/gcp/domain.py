"""The steps of the GCP domain, in their order."""

from dataclasses import replace
from functools import partial

from clearance.core.unknown import UNKNOWN
from clearance.gcp.decide import remembered
from clearance.gcp.decide.identities import decide
from clearance.gcp.decide.issuer import plan_pool, pool_settings
from clearance.gcp.files import check_files
from clearance.gcp.model.config import KEY, GcpConfig, WorkloadIdentityConfig
from clearance.gcp.model.names import respellings
from clearance.gcp.model.pool import IdentityPoolConfig, Pool
from clearance.gcp.prove import recall
from clearance.gcp.read.observe import observe
from clearance.planning.domain import Domain
from clearance.planning.plan import Plan, Ruling
from clearance.planning.run import Run


def plan(config: WorkloadIdentityConfig, run: Run) -> Plan:
    findings = []
    if isinstance(config, GcpConfig) and config.identity_pool:
        findings = [finding.at("identityPool") for finding in plan_pool(config.identity_pool, run).findings]
        # Only Google can tell the project's number.
        settings = Pool.model_validate(pool_settings(config.identity_pool, UNKNOWN))
        config = config.model_copy(update={"pool": settings})
    seen = observe(config, run)
    writes = partial(decide, config, seen, run)
    identities = writes(Ruling()).identities
    return Plan(
        findings=[*findings, *seen.findings],
        credentials=[identity.credential for identity in identities.values()],
        probe=recall.probe({key: i.in_google for key, i in identities.items()})
        if config.manage_iam
        else None,
        writes=writes,
    )


WORKLOADS = Domain(
    name="gcp",
    key=KEY,
    model=WorkloadIdentityConfig,
    plan=plan,
    check_files=check_files,
    respell=respellings,
    delivers=True,
    asks=remembered.asks,
    inherit=remembered.inherit,
)
DOMAIN = replace(WORKLOADS, model=GcpConfig)
IDENTITY_POOL = Domain(name="gcp", key=f"{KEY}.identityPool", model=IdentityPoolConfig, plan=plan_pool)
