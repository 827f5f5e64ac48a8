"""The decisions and live checks of a run, without the engine and without any write."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from clearance.cluster.model import ClusterConfig
from clearance.cluster.target import reach
from clearance.core.config import ConfigModel
from clearance.core.credential import Credential
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, ok, skipped
from clearance.core.planlines import PlanLine
from clearance.core.redaction import Secrets
from clearance.core.types import Json, KeyPath, dotted, follow
from clearance.core.unknown import UNKNOWN, is_unknown
from clearance.kube.api import ApiError
from clearance.kube.connection import Connection, locate_kubeconfig, read_uid
from clearance.kube.identity import KEY
from clearance.kube.kinds import NAMESPACE as NAMESPACE_KIND
from clearance.kube.reader import Reader
from clearance.planning.domain import Domain, load_domain
from clearance.planning.evaluate import Outcome, at_once, evaluate
from clearance.planning.executor import DryExecutor
from clearance.planning.ledger import Record
from clearance.planning.ownership import Owner
from clearance.planning.run import Run
from clearance.stack.config import NAMESPACE, StackConfig, parse_stack
from clearance.stack.file import StackFile
from clearance.stack.sections import DOMAINS
from clearance.stack.size import too_large

Ledgers = Mapping[str, Sequence[Record]]
"""By component, what the stack has delivered. Without them, no removal can be foreseen."""


@dataclass
class Audit:
    findings: list[Finding] = field(default_factory=list)
    fatal: list[Finding] = field(default_factory=list)
    """Those that no waiver can lift."""
    credentials: list[Credential] = field(default_factory=list)
    plan: list[PlanLine] = field(default_factory=list)
    passed_over: set[str] = field(default_factory=set)
    """The files of a folder that had nothing to check."""
    outcome: Outcome | None = None
    """Set if it is the audit of one component."""

    @property
    def everything(self) -> list[Finding]:
        return self.findings + self.fatal

    def add(self, other: "Audit", change: Callable[[Finding], Finding] = lambda finding: finding) -> None:
        self.findings += map(change, other.findings)
        self.fatal += map(change, other.fatal)
        self.credentials += other.credentials
        self.plan += other.plan
        self.passed_over |= other.passed_over


def audit_stack(
    file: StackFile, decrypted: Json | None, *, offline: bool, ledgers: Ledgers | None = None
) -> Audit:
    """`decrypted` is the config from the Pulumi CLI. Without it, `secure:` values are unknown."""
    config, run, audit = open_stack(file, decrypted, offline=offline)
    for name, part in audit_sections(config.domains, run, ledgers or {}).items():
        key = load_domain(name).key
        if name in config.domains and not part.fatal:
            part.findings.append(ok("config.valid", key, "This section is well formed."))
        audit.add(part, partial(file.locate, key=key) if name in config.domains else lambda finding: finding)
    return replace(audit, fatal=run.secrets.redact(audit.fatal))


def audit_sections(sections: Mapping[str, ConfigModel], run: Run, ledgers: Ledgers) -> dict[str, Audit]:
    """By domain, in the order of a run. A section that has left the config is there if it has a ledger."""
    audits = {name: Audit() for name in DOMAINS if name in sections or name in ledgers}
    outcomes: list[tuple[Audit, Outcome]] = []
    for name, audit in audits.items():
        domain = load_domain(name) if name in sections else load_domain(name).without_a_plan()
        for component, part in domain.parts.items():
            issued = {k: v for _, outcome in outcomes for k, v in outcome.writes.issued.items()}
            # Without this, a consumer would report that what it wants does not exist.
            if part.wants(sections.get(name)) and any(each.fatal for each in audits.values()) and not issued:
                continue
            found = _on_its_cluster(
                part, sections.get(name), replace(run, issued=issued), ledgers.get(component, ())
            )
            audit.add(found)
            outcomes += [(audit, found.outcome)] if found.outcome else []
            if found.outcome and not part.target(sections.get(name)):
                to_come = {NAMESPACE_KIND.ref("", each) for each in found.outcome.writes.namespaces}
                run = replace(run, pending=run.pending | to_come)
    for audit, outcome in outcomes:
        if outcome.settle:
            end = at_once(outcome.settle([each for _, each in outcomes], run.reader))
            audit.add(Audit(list(end.notices), plan=list(end.lines)))
    return audits


def _on_its_cluster(domain: Domain[Any], config: Any, run: Run, remembered: Sequence[Record]) -> Audit:
    if target := domain.target(config):
        try:
            connection, api, _ = reach(target, run.connection, run.project_dir, domain.key)
        except ClearanceError as failure:
            return Audit(fatal=run.secrets.redact(failure.findings))
        run = replace(run, connection=connection, reader=Reader(api) if api else None)
    return audit_domain(domain, config, run, remembered)


def open_stack(file: StackFile, decrypted: Json | None, *, offline: bool) -> tuple[StackConfig, Run, Audit]:
    """The stack's config, a run on its cluster, and what came up on the way."""
    values = file.config() if decrypted is None else decrypted
    ours = [path for path in file.secure_paths() if str(path[0]).startswith(f"{NAMESPACE}:")]
    audit = Audit([] if decrypted is not None else _undecrypted(file, ours))
    # A section that is secret as a whole has no shape to check.
    config = parse_stack({key: value for key, value in values.items() if value != UNKNOWN}, file)
    audit.findings += [file.locate(finding, key) for key, finding in too_large(values)]
    owner = Owner(f"{file.project.name}/{file.name}", config.cluster.adopt)
    run = Run(
        owner=owner,
        project_dir=file.project.folder,
        offline=offline,
        holds=config.cluster.on_error == "hold",
        prune=config.cluster.prune,
        retain=config.cluster.retain,
        waivers=config.waivers,
        secrets=Secrets.of([follow(values, path) for path in ours]),
    )
    run, connecting = connect(run, config.cluster)
    audit.add(connecting, partial(file.locate, key=KEY))
    return config, run, audit


def connect(run: Run, config: ClusterConfig) -> tuple[Run, Audit]:
    if run.offline or is_unknown([config.kubeconfig, config.context]):
        reason = "`--offline` is set" if run.offline else "its kubeconfig is not decrypted"
        return run, Audit([skipped("cluster.not-read", KEY, f"The cluster was not read, since {reason}.")])
    connection = Connection(locate_kubeconfig(config.kubeconfig, run.project_dir), config.context)
    try:
        api = connection.open()
        read_uid(api)
    except ClearanceError as failure:
        return run, Audit(fatal=list(failure.findings))
    answered = ok("cluster.reachable", KEY, f"The API server {api.server} accepts the credential.")
    if not api.access.sends_credential:
        message = f"The API server {api.server} answers, but was sent no credential."
        remedy = "Unless a proxy logs in for you, give the context a user with one, and an https `server`."
        answered = skipped(answered.check, KEY, message, remedy)
    return replace(run, connection=connection, reader=Reader(api)), Audit([answered])


def audit_domain(domain: Domain[Any], config: Any, run: Run, remembered: Sequence[Record] = ()) -> Audit:
    owner = replace(run.owner, holder=next((record.holder for record in remembered), ""))
    run, unread = replace(run, owner=owner, secrets=domain.with_respellings(run.secrets)), []
    executor = DryExecutor(remembered)
    try:
        try:
            outcome = at_once(evaluate(domain, config, run, executor))
        except ApiError as failure:
            # What may not be read is skipped, and the rules that need no cluster still apply.
            unread.append(run.unreadable(failure))
            outcome = at_once(
                evaluate(domain, config, replace(run, reader=None, connection=None), DryExecutor())
            )
    except ClearanceError as failure:
        return Audit(fatal=run.secrets.redact(failure.findings))
    findings = [
        *run.secrets.redact(unread),
        *outcome.verdict.findings,
        *outcome.notices,
        *executor.forewarned,
    ]
    return Audit(findings, [], list(outcome.verdict.credentials), list(outcome.lines), outcome=outcome)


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
