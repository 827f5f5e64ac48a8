"""From the section, or from given manifests, to a plan."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace

from clearance.core.findings import Finding
from clearance.core.types import Json, dig
from clearance.core.yamlfile import Document
from clearance.planning.domain import Domain, Files
from clearance.planning.plan import DesiredObject, Mode, Plan
from clearance.planning.run import Run, Settlement
from clearance.spinnaker.decide.delivery.file import Delivery
from clearance.spinnaker.decide.review import Review
from clearance.spinnaker.model.config import (
    DEFAULT_NAMESPACE,
    SPINNAKER_ACCOUNT,
    SPINNAKER_SERVICE,
    SpinnakerConfig,
)
from clearance.spinnaker.model.policy import Settings, ValidationConfig
from clearance.spinnaker.prove.probe import probe_for
from clearance.spinnaker.read import accounts
from clearance.spinnaker.read.accounts import Account, Origin, object_name, subject_of
from clearance.spinnaker.read.install import Clouddriver
from clearance.spinnaker.read.observe import Observer, read_project_files, read_service
from clearance.spinnaker.read.resolve import Sources, relative_paths, wanted_secrets
from clearance.spinnaker.read.service import Service


@dataclass(frozen=True, kw_only=True)
class SpinnakerPlan(Plan):
    holding: Callable[[Set[str]], tuple[Json, Settlement]] | None = field(default=None, repr=False)
    """The outputs and writes if the accounts with these subjects fail, and so stay as they are."""


def plan(config: SpinnakerConfig, run: Run) -> SpinnakerPlan:
    return _plan(config, run, writes=True)


def plan_validation(config: SpinnakerConfig, run: Run) -> SpinnakerPlan:
    return _plan(config, run, writes=False)


def _plan(config: SpinnakerConfig, run: Run, *, writes: bool) -> SpinnakerPlan:
    own = read_service(config.service, config.namespace, run.project_dir) if config.service else None
    namespace = own.namespace if own else config.namespace or DEFAULT_NAMESPACE
    observer, delivers = Observer(run, namespace), writes and config.manages_accounts
    if delivers or config.discover:
        observer.need_cluster("Spinnaker and its accounts")
    live = observer.live_services()
    service = own or (live[0] if live else None)
    objects = (observer.all(SPINNAKER_ACCOUNT) or []) if config.discover else []
    clouddrivers = observer.clouddrivers()

    ours = list(_accounts(config, objects, isolated=writes))
    review = _review(observer, config.validation, service, ours, clouddrivers, with_commands=own is not None)
    rivals = list(_rivals(service, live or ()))
    applied = []
    if own and writes:
        applied = _applied(own, live or (), run)
        # This keeps the manifest from being applied, so it is said even with validation off.
        review.report(own.origin, review.settings.policy(), rivals)
    elif service:
        review.report_on(service, rivals)

    delivery = None
    if delivers:
        is_read = live is not None and clouddrivers is not None
        delivery = Delivery(
            config=config,
            namespace=namespace,
            owner=run.owner.name,
            service=service,
            install=observer.install(clouddrivers or (), has_service=bool(live)) if is_read else None,
            writable=review.writable,
            held=review.held,
            disabled_objects={object_name(item) for item in objects if accounts.is_disabled(item)},
        )

    def build(failed: Set[str]) -> SpinnakerPlan:
        part = delivery.plan(failed) if delivery else Plan(outputs={"accounts": sorted(a.name for a in ours)})
        return SpinnakerPlan(
            findings=[*observer.findings, *review.findings, *part.findings],
            objects=[*applied, *part.objects],
            patches=part.patches,
            outputs={"namespace": namespace, "service": service.name if service else "", **part.outputs},
        )

    def holding(failed: Set[str]) -> tuple[Json, Settlement]:
        rest = build(failed)
        return rest.outputs, run.settle(rest)

    probe = probe_for(review.jobs, run, stopped=review.fails_fast)
    return replace(build(frozenset()), probe=probe, holding=holding)


def _applied(own: Service, live: Sequence[Service], run: Run) -> list[DesiredObject]:
    """After a rename, the service that we applied before is held, since deleting it deletes Spinnaker."""
    rivals = [other for other in live if other.name != own.name]
    services = [own, *(other for other in rivals if run.owner.owns(other.manifest))]
    mode = Mode.HOLD if rivals else Mode.WRITE
    return [
        DesiredObject(SPINNAKER_SERVICE.ref(own.namespace, each.name), each.body(), mode, confidential=True)
        for each in services
    ]


def _accounts(config: SpinnakerConfig, objects: Sequence[Json], *, isolated: bool) -> Iterator[Account]:
    for index, account in enumerate(config.accounts or ()):
        if account.enabled:
            origin = Origin(subject_of(account.name), trusted=True, path=("accounts", index))
            yield accounts.declared(account, origin)
    for manifest in objects:
        if not accounts.is_disabled(manifest):
            subject = subject_of(object_name(manifest))
            yield accounts.from_manifest(manifest, Origin(subject, False, isolated, ("discover",)))


def _review(
    observer: Observer,
    validation: ValidationConfig,
    service: Service | None,
    ours: Sequence[Account],
    clouddrivers: Sequence[Clouddriver] | None,
    *,
    with_commands: bool,
) -> Review:
    run, namespace = observer.run, observer.namespace
    values = [account.entry for account in ours]
    inherited: ValidationConfig = ValidationConfig()
    problems: list[Finding] = []
    pods_run_as = {name for c in clouddrivers or () if (name := c.pod.get("serviceAccountName"))}
    if service:
        values += [service.without_accounts, *(account.entry for account in service.accounts)]
        inherited, problems = service.validation(with_commands=with_commands)
        pods_run_as = {service.service_account} if service.service_account else pods_run_as
    paths = {path for a in ours if a.origin.trusted for path in relative_paths(a.entry).values()}
    secrets = observer.find(ref for value in values for ref in wanted_secrets(value, namespace))
    review = Review(
        Settings(validation, inherited, run.offline),
        Sources(namespace, secrets),
        service,
        read_project_files(paths, run.project_dir),
        sorted(pods_run_as),
        run.waivers,
    )
    review.examine(ours)
    if service:
        review.report_on(service, problems)
    return review


def _rivals(service: Service | None, others: Sequence[Service]) -> Iterator[Finding]:
    if service and (names := sorted({other.name for other in others} - {service.name})):
        message = (
            f"A namespace holds one SpinnakerService, and {service.namespace} has {', '.join(names)} too."
        )
        remedy = "Use that name to update it, or another namespace."
        yield service.error("service.duplicate", ("metadata", "name"), message, remedy)


def check_files(files: Files, run: Run) -> Plan | None:
    """Each SpinnakerService is checked on its own, and the SpinnakerAccounts by namespace."""
    services = [
        Service(document.value, _namespace(document), _is_authored(document), document)
        for document in files.of_kind(SPINNAKER_SERVICE)
    ]
    by_namespace: dict[str, list[Account]] = defaultdict(list)
    for document in files.of_kind(SPINNAKER_ACCOUNT):
        if not accounts.is_disabled(document.value):
            # Once applied it is a discovered account, so it gets what one of those would get.
            origin = Origin(subject_of(object_name(document.value)), False, location=document.locate())
            by_namespace[_namespace(document)].append(accounts.from_manifest(document.value, origin))
    groups: list[tuple[str, Service | None, list[Account]]] = [
        (service.namespace, service, by_namespace.pop(service.namespace, [])) for service in services
    ]
    groups += [(namespace, None, listed) for namespace, listed in by_namespace.items()]
    if not groups:
        return None

    findings, reviews = [], []
    for namespace, service, ours in groups:
        observer = Observer(run, namespace)
        review = _review(
            observer, ValidationConfig(), service, ours, observer.clouddrivers(), with_commands=False
        )
        if service and namespace:
            neighbours = [other for other in services if other.namespace == namespace]
            review.report_on(service, _rivals(service, [*neighbours, *(observer.live_services() or ())]))
        findings += [*observer.findings, *review.findings]
        reviews.append(review)
    jobs = [job for review in reviews for job in review.jobs]
    stopped = any(review.fails_fast for review in reviews)
    return Plan(findings=findings, probe=probe_for(jobs, run, stopped=stopped))


def _namespace(document: Document) -> str:
    return str(dig(document.value, "metadata", "namespace") or "")


def _is_authored(document: Document) -> bool:
    """What `kubectl get` printed is as untrusted as the cluster that it came from."""
    return not any(dig(document.value, "metadata", key) for key in ("uid", "resourceVersion"))


DOMAIN = Domain(SpinnakerConfig, plan, check_files)
