"""The steps of the GCP domain, in their order."""

from dataclasses import replace
from functools import partial

from clearance.core.probe import Probe
from clearance.core.redaction import Secrets
from clearance.core.unknown import UNKNOWN
from clearance.gcp.decide import issuer, remembered
from clearance.gcp.decide.federation import CHECKSUM_ANNOTATION
from clearance.gcp.decide.identities import WorkloadWrites, decide
from clearance.gcp.model.config import KEY, GcpConfig, WorkloadIdentityConfig
from clearance.gcp.model.names import respellings
from clearance.gcp.model.pool import IdentityPoolConfig, Pool
from clearance.gcp.objects import from_objects
from clearance.gcp.prove import proof, publication
from clearance.gcp.read.observe import Observed, followers, observe
from clearance.gcp.read.skiperator import APPLICATION
from clearance.gcp.read.workloads_file import WorkloadsFile
from clearance.kube.issuer import read_issuer, with_signing_key
from clearance.planning.domain import Declare, Domain, Exporter, Register, Survey
from clearance.planning.plan import Decisions, Plan
from clearance.planning.run import Run
from clearance.planning.source import checking


def plan(config: WorkloadIdentityConfig, run: Run) -> Plan:
    file = WorkloadsFile(config, run.project_dir)
    has_list = "workloads" in config.model_fields_set or config.workloads_file is not None
    if not (
        file.config.workloads or config.discover or config.pool or getattr(config, "identity_pool", None)
    ):
        return Plan(has_list=has_list, writes=lambda _: WorkloadWrites(outputs={"checksums": {}}))
    planned = _plan(config.model_copy(update={"workloads": file.config.workloads}), run, file)
    return replace(planned, is_batched=config.batch, has_list=has_list)


def _plan(config: WorkloadIdentityConfig, run: Run, file: WorkloadsFile) -> Plan:
    if not (isinstance(config, GcpConfig) and config.identity_pool):
        return _plan_workloads(config, observe(config, run), run, file)
    # For `clearance check`. Under the engine the two are components of their own.
    pool, settings = plan_pool(config.identity_pool, run), issuer.pool_settings(config.identity_pool, UNKNOWN)
    config = config.model_copy(update={"pool": Pool.model_validate(settings)})
    seen = issuer.with_project_number(observe(config, run), run.owner)
    workloads = _plan_workloads(config, seen, run, file)
    findings = [finding.at("identityPool", *finding.path) for finding in pool.findings]
    return replace(workloads, findings=[*findings, *workloads.findings], probe=pool.probe)


def plan_pool(config: IdentityPoolConfig, run: Run) -> Plan:
    # A provider that is told the issuer and fetches the keys itself needs nothing from the cluster.
    read = run.read_if_allowed if config.issuer and config.upload_keys is False else run.read
    cluster = read(lambda reader: read_issuer(reader.api, issuer.pool_subject(config)))
    if cluster and run.reader and config.upload_keys is False:
        cluster = with_signing_key(cluster, run.reader.api)
    trust = issuer.decide_trust(config, cluster)
    return Plan(
        findings=trust.findings,
        probe=None if run.offline else publication.probe(config, trust),
        writes=partial(issuer.pool_writes, config, trust),
    )


def _plan_workloads(config: WorkloadIdentityConfig, seen: Observed, run: Run, file: WorkloadsFile) -> Plan:
    declared = file.requests()

    def decided(decisions: Decisions) -> WorkloadWrites:
        return decide(config, declared, seen, run, decisions)

    def writes(decisions: Decisions) -> WorkloadWrites:
        proof.stop_a_failed_swap(decisions)
        return decided(decisions) if config.manage_iam or decisions.held else first

    def probe(decisions: Decisions) -> Probe | None:
        return proof.probe(config, run, writes(decisions), decisions, file)

    first = decided(Decisions())
    if changing := {i.workload.namespace for i in first.identities.values() if i.credential.deployed}:
        seen = replace(seen, followers=followers(changing, run, CHECKSUM_ANNOTATION))
        first = decided(Decisions())
    return Plan(
        findings=seen.findings,
        credentials=[identity.credential for identity in first.identities.values()],
        proof=probe if config.verify else None,
        writes=writes,
        secrets=Secrets.of(first.old_secrets),
    )


def _component() -> Declare:
    from clearance.gcp.component import declare

    return declare


def _cloud() -> Register:
    from clearance.gcp.cloud import register

    return register


def _survey() -> Survey:
    from clearance.gcp.survey import survey

    return survey


def _export() -> Exporter:
    from clearance.gcp.export import export

    return export


WORKLOADS = Domain(
    name="gcp",
    key=KEY,
    model=WorkloadIdentityConfig,
    plan=plan,
    check_files=checking(from_objects),
    respell=respellings,
    component=_component,
    cloud=_cloud,
    survey=_survey,
    export=_export,
    crds=(APPLICATION,),
    removal=remembered.RULES,
)
DOMAIN = replace(WORKLOADS, model=GcpConfig)
IDENTITY_POOL = Domain(
    name="gcp", key=f"{KEY}.identityPool", model=IdentityPoolConfig, plan=plan_pool, cloud=_cloud
)
