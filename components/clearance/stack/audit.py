"""The decisions and live checks of a run, without the engine and without any write."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from clearance.cluster import identity
from clearance.cluster.api import ApiError
from clearance.cluster.connection import Connection, has_ambient_cluster, locate_kubeconfig
from clearance.cluster.model import SECTION, ClusterConfig
from clearance.cluster.ownership import Owner
from clearance.cluster.plan import Plan
from clearance.cluster.reader import Reader
from clearance.cluster.section import Given
from clearance.cluster.site import Site
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, ok, skipped
from clearance.core.probe import Table
from clearance.core.project import find_project_dir
from clearance.core.redaction import Secrets
from clearance.core.types import Json, KeyPath, dotted, follow
from clearance.core.unknown import UNKNOWN, is_unknown
from clearance.core.waivers import waive
from clearance.stack.config import DOMAINS, NAMESPACE, parse_stack, section_of
from clearance.stack.file import StackFile


@dataclass
class Audit:
    findings: list[Finding] = field(default_factory=list)
    fatal: list[Finding] = field(default_factory=list)
    """Those that no waiver can lift."""
    tables: list[Table] = field(default_factory=list)

    @property
    def everything(self) -> list[Finding]:
        return self.findings + self.fatal

    def add(self, other: "Audit", change: Callable[[Finding], Finding] = lambda finding: finding) -> None:
        self.findings += map(change, other.findings)
        self.fatal += map(change, other.fatal)
        self.tables += other.tables


def audit_stack(file: StackFile, decrypted: Json | None, *, offline: bool) -> Audit:
    """`decrypted` is the config from the Pulumi CLI. Without it, `secure:` values are unknown."""
    values = file.config() if decrypted is None else decrypted
    ours = [path for path in file.secure_paths() if str(path[0]).startswith(f"{NAMESPACE}:")]
    audit = Audit([] if decrypted is not None else _undecrypted(file, ours))
    # A section that is secret as a whole has no shape to check.
    config = parse_stack({key: value for key, value in values.items() if value != UNKNOWN}, file)
    owner = Owner(f"{file.project.name}/{file.name}", config.cluster.adopt)
    site = Site(
        owner=owner, project_dir=file.project.folder, waivers=config.waivers, previewing=True, offline=offline
    )
    site, connecting = _connect(site, config.cluster)
    audit.add(connecting, partial(file.locate, key=SECTION))
    for domain, section_config in config.domains.items():
        key = f"{NAMESPACE}:{domain}"
        part = _run(partial(section_of(domain).plan, section_config), site)
        if not part.fatal:
            part.findings.append(ok("config.valid", key, "This section is well formed."))
        audit.add(part, partial(file.locate, key=key))
    secrets = Secrets.of([follow(values, path) for path in ours])
    waived = waive(audit.findings, config.waivers, site.now.date())
    return Audit(secrets.redact(waived), secrets.redact(audit.fatal), audit.tables)


def audit_given(given: Given, *, offline: bool) -> Audit:
    site, audit = _anonymous_site(offline), Audit()
    if given.manifests and has_ambient_cluster():
        site, audit = _connect(site, ClusterConfig())
    connecting = len(audit.everything)
    for plan_given in filter(None, (section_of(domain).plan_given for domain in DOMAINS)):
        audit.add(_run(partial(plan_given, given), site))
    if len(audit.everything) == connecting:
        for file in dict.fromkeys(manifest.file for manifest in given.manifests):
            audit.findings.append(
                skipped("file.nothing-to-check", file, "Clearance has no check for what is in it.")
            )
    return audit


def audit_cluster(trust: list[str], *, offline: bool) -> Audit:
    """What needs no config at all: the ingress certificates of the current context."""
    site, audit = _connect(_anonymous_site(offline), ClusterConfig())
    config = parse_stack({f"{NAMESPACE}:certificates": {"trust": trust}}).domains["certificates"]
    if not audit.fatal:
        audit.add(_run(partial(section_of("certificates").plan, config), site))
    return audit


def _anonymous_site(offline: bool) -> Site:
    return Site(owner=Owner(""), project_dir=find_project_dir(Path.cwd()), offline=offline)


def _connect(site: Site, config: ClusterConfig) -> tuple[Site, Audit]:
    if site.offline or is_unknown([config.kubeconfig, config.context]):
        reason = "`--offline` is set" if site.offline else "its kubeconfig is not decrypted"
        return site, Audit(
            [skipped("cluster.not-read", SECTION, f"The cluster was not read, since {reason}.")]
        )
    connection = Connection(locate_kubeconfig(config.kubeconfig, site.project_dir), config.context)
    try:
        api = connection.open()
        identity.read_uid(api)
    except ClearanceError as failure:
        return site, Audit(fatal=list(failure.findings))
    answered = ok("cluster.reachable", SECTION, f"The API server {api.server} accepts the credential.")
    return replace(site, connection=connection, reader=Reader(api)), Audit([answered])


def _run(planner: Callable[[Site], Plan | None], site: Site) -> Audit:
    audit = Audit()
    try:
        try:
            plan = planner(site)
        except ApiError as failure:
            # What may not be read is skipped, and the rules that need no cluster still apply.
            audit.findings.append(site.unreadable(failure))
            plan = planner(replace(site, reader=None, connection=None))
        if plan:
            audit.findings += site.settle(plan).findings
        if plan and plan.probe:
            verdict = plan.probe.function(plan.probe.request, {})
            audit.add(Audit(list(verdict.findings), tables=[verdict.table] if verdict.table else []))
    except ClearanceError as failure:
        audit.fatal += failure.findings
    return audit


def _undecrypted(file: StackFile, paths: list[KeyPath]) -> list[Finding]:
    remedy = f"Run `clearance check --stack {file.name}` with access to the stack's secrets."
    findings = []
    for path in paths:
        finding = skipped(
            "config.secure", dotted(path), "What needs this `secure:` value was not checked.", remedy
        )
        findings.append(file.locate(finding.at(*path[1:]), str(path[0])))
    if file.imports_environment:
        message = "Config that comes from the stack's environments was not checked."
        finding = skipped("config.environment", "environment", message, remedy)
        findings.append(replace(finding, location=file.document.locate("environment")))
    return findings
