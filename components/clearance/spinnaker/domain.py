"""From the section, or from given manifests, to a plan."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from functools import partial

from clearance.core.credential import Credential
from clearance.core.findings import Finding
from clearance.core.types import Json, dig
from clearance.core.yamlfile import Document
from clearance.planning.domain import Domain, Files
from clearance.planning.plan import DesiredObject, Mode, Plan, Ruling, Writes
from clearance.planning.run import Run
from clearance.spinnaker.decide import remembered
from clearance.spinnaker.decide.delivery.file import Delivery
from clearance.spinnaker.decide.description import described
from clearance.spinnaker.decide.review import Review
from clearance.spinnaker.model.config import (
    DEFAULT_NAMESPACE,
    KEY,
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


def plan(config: SpinnakerConfig, run: Run, *, writes: bool = True) -> Plan:
    own = read_service(config.service, config.namespace, run.project_dir) if config.service else None
    namespace = own.namespace if own else config.namespace or DEFAULT_NAMESPACE
    observer, delivers = Observer(run, namespace), writes and config.manages_accounts
    if delivers or config.discover:
        run.require_cluster(KEY, "Spinnaker and its accounts")
    live = observer.live_services()
    service = own or (live[0] if live else None)
    objects = observer.accounts() if config.discover else []
    clouddrivers = observer.clouddrivers()

    ours = list(_accounts(config, objects, is_source=writes))
    review = _review(
        observer,
        config.validation,
        service,
        ours,
        clouddrivers,
        with_commands=own is not None,
        holds=run.holds and writes,
    )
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

    def build(ruling: Ruling) -> Writes:
        part = Writes(outputs={"accounts": sorted(account.name for account in ours)})
        if delivery:
            # While our manifest is held, the live one says what the file would hide.
            stays = own and live and own.origin.subject in ruling.held
            part = (replace(delivery, service=live[0]) if stays and live else delivery).writes(ruling)
        outputs = {"namespace": namespace, "service": service.name if service else "", **part.outputs}
        return replace(part, objects=[*applied, *part.objects], outputs=outputs)

    credentials = list(_account_credentials(review, ours, delivery))
    if service:
        credentials += _service_credentials(service, live or (), applied, {c.subject for c in credentials})
    probe = probe_for(review.jobs, run, stopped=review.fails_fast)
    return Plan(
        findings=review.findings,
        credentials=credentials,
        probe=probe,
        writes=build,
        namespace=namespace,
        is_gate=not writes,
    )


def _account_credentials(
    review: Review, ours: Sequence[Account], delivery: Delivery | None
) -> Iterator[Credential]:
    rendered = {item.account.origin.subject: item.rendered for item in review.writable}
    displaced = {account.source for account in review.displaced}
    for account in (account for account in ours if account.source not in displaced):
        live = delivery.live_entries.get(account.name) if delivery else None
        credential = described(account, rendered.get(account.origin.subject), live)
        yield replace(credential, is_managed=delivery is not None)
    for account in review.displaced:
        yield described(account, None, None)


def _service_credentials(
    service: Service, live: Sequence[Service], applied: Sequence[DesiredObject], taken: Set[str]
) -> list[Credential]:
    """Its accounts land with it, so it is held while one of them is."""
    running = {account.name for other in live for account in other.accounts}
    inline = [
        Credential(
            subject=account.origin.subject, kind="account", is_managed=False, is_live=account.name in running
        )
        for account in service.accounts
        if account.origin.subject not in taken
    ]
    whole = Credential(
        subject=service.origin.subject,
        kind="service",
        is_managed=bool(applied),
        is_live=any(other.name == service.name for other in live),
        is_held=any(desired.mode is Mode.HOLD for desired in applied),
        needs=tuple(account.subject for account in inline),
    )
    return [*inline, whole]


def _applied(own: Service, live: Sequence[Service], run: Run) -> list[DesiredObject]:
    """After a rename, the service that we applied before is held, since deleting it deletes Spinnaker."""
    rivals = [other for other in live if other.name != own.name]
    services = [own, *(other for other in rivals if run.owner.owns(other.manifest))]
    mode = Mode.HOLD if rivals else Mode.WRITE
    return [
        DesiredObject(
            SPINNAKER_SERVICE.ref(own.namespace, each.name),
            each.body(),
            mode,
            confidential=True,
            credentials=(each.origin.subject,),
        )
        for each in services
    ]


def _accounts(config: SpinnakerConfig, objects: Sequence[Json], *, is_source: bool) -> Iterator[Account]:
    for index, account in enumerate(config.accounts or ()):
        if account.enabled:
            origin = Origin(subject_of(account.name), trusted=True, path=("accounts", index))
            yield accounts.declared(account, origin)
    for manifest in objects:
        if not accounts.is_disabled(manifest):
            subject = subject_of(object_name(manifest))
            found = accounts.from_manifest(manifest, Origin(subject, False, ("discover",)))
            yield replace(found, source=SPINNAKER_ACCOUNT.ref_of(manifest)) if is_source else found


def _review(
    observer: Observer,
    validation: ValidationConfig,
    service: Service | None,
    ours: Sequence[Account],
    clouddrivers: Sequence[Clouddriver] | None,
    *,
    with_commands: bool,
    holds: bool = False,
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
        Settings(validation, inherited, run.offline, holds),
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
        findings += review.findings
        reviews.append(review)
    jobs = [job for review in reviews for job in review.jobs]
    stopped = any(review.fails_fast for review in reviews)
    return Plan(findings=findings, probe=probe_for(jobs, run, stopped=stopped))


def _namespace(document: Document) -> str:
    return str(dig(document.value, "metadata", "namespace") or "")


def _is_authored(document: Document) -> bool:
    """What `kubectl get` printed is as untrusted as the cluster that it came from."""
    return not any(dig(document.value, "metadata", key) for key in ("uid", "resourceVersion"))


DOMAIN = Domain(
    name="spinnaker",
    key=KEY,
    model=SpinnakerConfig,
    plan=plan,
    check_files=check_files,
    delivers=True,
    asks=remembered.asks,
    entries=remembered.entries,
    inherit=remembered.inherit,
)
VALIDATION = replace(DOMAIN, plan=partial(plan, writes=False), delivers=False)
