"""The decisions and live checks of a run, without the engine and without any write."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from clearance.cluster.model import ClusterConfig
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, ok, skipped
from clearance.core.probe import Table
from clearance.core.project import find_project_dir
from clearance.core.redaction import Secrets
from clearance.core.types import Json, KeyPath, dotted, follow
from clearance.core.unknown import UNKNOWN, is_unknown
from clearance.core.waivers import waive
from clearance.kube import identity
from clearance.kube.api import ApiError
from clearance.kube.connection import KEY, Connection, has_ambient_cluster, locate_kubeconfig
from clearance.kube.reader import Reader
from clearance.planning.domain import Files
from clearance.planning.ownership import Owner
from clearance.planning.plan import Plan
from clearance.planning.run import Run
from clearance.stack.config import DOMAINS, NAMESPACE, load_domain, parse_stack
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
    run = Run(
        owner=owner, project_dir=file.project.folder, waivers=config.waivers, previewing=True, offline=offline
    )
    run, connecting = _connect(run, config.cluster)
    audit.add(connecting, partial(file.locate, key=KEY))
    for domain, section_config in config.domains.items():
        key = f"{NAMESPACE}:{domain}"
        part = _run(partial(load_domain(domain).plan, section_config), run)
        if not part.fatal:
            part.findings.append(ok("config.valid", key, "This section is well formed."))
        audit.add(part, partial(file.locate, key=key))
    secrets = Secrets.of([follow(values, path) for path in ours])
    waived = waive(audit.findings, config.waivers, run.now.date())
    return Audit(secrets.redact(waived), secrets.redact(audit.fatal), audit.tables)


def audit_files(files: Files, *, offline: bool) -> Audit:
    run, audit = _anonymous_run(offline), Audit()
    if files.manifests and has_ambient_cluster():
        run, audit = _connect(run, ClusterConfig())
    connecting = len(audit.everything)
    for check_files in filter(None, (load_domain(domain).check_files for domain in DOMAINS)):
        audit.add(_run(partial(check_files, files), run))
    if len(audit.everything) == connecting:
        for file in dict.fromkeys(manifest.file for manifest in files.manifests):
            audit.findings.append(
                skipped("file.nothing-to-check", file, "Clearance has no check for what is in it.")
            )
    return audit


def audit_cluster(trust: list[str], *, offline: bool) -> Audit:
    """What needs no config at all: the ingress certificates of the current context."""
    run, audit = _connect(_anonymous_run(offline), ClusterConfig())
    config = parse_stack({f"{NAMESPACE}:certificates": {"trust": trust}}).domains["certificates"]
    if not audit.fatal:
        audit.add(_run(partial(load_domain("certificates").plan, config), run))
    return audit


def _anonymous_run(offline: bool) -> Run:
    return Run(owner=Owner(""), project_dir=find_project_dir(Path.cwd()), offline=offline)


def _connect(run: Run, config: ClusterConfig) -> tuple[Run, Audit]:
    if run.offline or is_unknown([config.kubeconfig, config.context]):
        reason = "`--offline` is set" if run.offline else "its kubeconfig is not decrypted"
        return run, Audit([skipped("cluster.not-read", KEY, f"The cluster was not read, since {reason}.")])
    connection = Connection(locate_kubeconfig(config.kubeconfig, run.project_dir), config.context)
    try:
        api = connection.open()
        identity.read_uid(api)
    except ClearanceError as failure:
        return run, Audit(fatal=list(failure.findings))
    answered = ok("cluster.reachable", KEY, f"The API server {api.server} accepts the credential.")
    return replace(run, connection=connection, reader=Reader(api)), Audit([answered])


def _run(planner: Callable[[Run], Plan | None], run: Run) -> Audit:
    audit = Audit()
    try:
        try:
            plan = planner(run)
        except ApiError as failure:
            # What may not be read is skipped, and the rules that need no cluster still apply.
            audit.findings.append(run.unreadable(failure))
            plan = planner(replace(run, reader=None, connection=None))
        if plan:
            audit.findings += run.settle(plan).findings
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
