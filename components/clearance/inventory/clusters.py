"""Reads clusters side by side, each with every domain's survey."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from clearance.certificates.read.contents import read_trust
from clearance.core import progress
from clearance.core.concurrency import Task, run_tasks
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Severity, error, ordered
from clearance.graph import kinds
from clearance.graph.examine import deploying_to, examine
from clearance.graph.map import CredentialMap
from clearance.graph.objects import HELM_RECORD, Objects
from clearance.graph.webhooks import WEBHOOK_KINDS
from clearance.inventory.found import is_no_credential, spoken_for, with_the_map
from clearance.inventory.rows import ClusterView
from clearance.kube import kubeconfig
from clearance.kube.connection import Connection, read_uid
from clearance.kube.identity import KEY
from clearance.kube.kinds import SECRET, Ref
from clearance.kube.reader import Reader
from clearance.planning.domain import load_domain
from clearance.planning.ownership import Owner
from clearance.planning.run import Run
from clearance.planning.survey import InventoryEntry, InventoryReader
from clearance.stack.sections import DOMAINS
from clearance.x509.chain import Standard
from clearance.x509.trust import Trust

_AT_ONCE = 16
_SECONDS_FOR_A_CLUSTER = 900


@dataclass(frozen=True, kw_only=True)
class InventoryScope:
    namespaces: Sequence[str] = ()
    verify: bool = False
    trust: Sequence[str] = ()

    only: Set[str] | None = None
    """The subjects that matter, if not all do."""
    focus: Set[Ref] = frozenset()
    """Cluster-scoped objects to examine, whichever namespace they concern."""
    is_narrow: bool = False
    """For one subject: it reads nothing that grows with the cluster, such as every CRD."""

    def search(self, run: Run) -> InventoryReader:
        objects = Objects(run.reader, {}, kinds.OLDER, deploying=False)
        objects.namespaces, objects.how_to_narrow = sorted(set(self.namespaces)), "Or pass `--namespace`."
        graph = CredentialMap(objects, focus=self.focus)
        looks_outside = bool(self.namespaces) and not self.is_narrow
        run = replace(run, offline=not self.verify)
        return InventoryReader(run, graph, objects.namespaces, self.trust, self.only, looks_outside)

    def missing(self, run: Run) -> list[Finding]:
        """A mistyped namespace must not pass for one without credentials."""
        return list(run.missing_namespaces(self.namespaces, "nothing was found in it", "Correct its name."))


def all_contexts() -> list[str]:
    config = kubeconfig.read_files(kubeconfig.ambient_files())
    if names := sorted({entry["name"] for entry in config["contexts"]}):
        return names
    remedy = "Set KUBECONFIG, or create ~/.kube/config."
    raise ClearanceError(error("cluster.kubeconfig", KEY, "No kubeconfig with a context was found.", remedy))


def current_context() -> str | None:
    """None in a pod, which has no kubeconfig."""
    name = kubeconfig.read_files(kubeconfig.ambient_files()).get("current-context")
    return str(name) if name else None


def connect(context: str | None) -> Run:
    connection = Connection(None, context)
    api = connection.open()
    read_uid(api)
    return Run(owner=Owner(""), project_dir=Path.cwd(), connection=connection, reader=Reader(api))


def view_clusters(contexts: Sequence[str | None], scope: InventoryScope) -> list[ClusterView]:
    def task(context: str | None) -> Task[ClusterView]:
        message = f"It was not read within {_SECONDS_FOR_A_CLUSTER} seconds."
        late = error("cluster.unreachable", KEY, message, "Try fewer namespaces at a time.")
        name = context or "in-cluster"
        stalled = partial(ClusterView, name, failure=[late])
        return Task(partial(_view, name, context, scope), _SECONDS_FOR_A_CLUSTER, stalled)

    ended = run_tasks([task(context) for context in contexts], _AT_ONCE)
    views = dict(progress.through(ended, len(contexts), "Clusters read"))
    return [views[index] for index in sorted(views)]


def survey(domain: str, search: InventoryReader) -> list[InventoryEntry]:
    load = load_domain(domain).survey
    return list(load()(search)) if load else []


def once_each(unseen: Sequence[Finding]) -> list[Finding]:
    """Several domains may miss the same objects."""
    return list({finding.subject: finding for finding in reversed(ordered(unseen))}.values())[::-1]


def view(name: str, run: Run, scope: InventoryScope) -> ClusterView:
    """It raises `ClearanceError` if the cluster cannot be read."""
    search = scope.search(run)
    # First, so that the domains find the Secrets that they ask for in what has been read.
    search.graph.searched(SECRET)
    searches = {domain: replace(search) for domain in DOMAINS}
    entries = [each for domain, own in searches.items() for each in survey(domain, own)]
    standard = Standard(Trust.of(read_trust(scope.trust, run.project_dir)), run.now, None)
    reads_crds = not scope.is_narrow or any(ref.kind == kinds.CRD for ref in scope.focus)
    webhook_kinds = [kind for kind in WEBHOOK_KINDS if kind != kinds.CRD or reads_crds]
    seen = examine(search.graph, standard, spoken_for=spoken_for(entries), webhook_kinds=webhook_kinds)
    if search.looks_outside:
        seen.found += deploying_to(search.graph, standard)
    entries = with_the_map(entries, seen, search)
    if not scope.is_narrow:
        entries = [entry for entry in entries if not is_no_credential(entry)]
    objects = search.graph.objects
    unseen = [*scope.missing(run), *(finding for own in searches.values() for finding in own.unseen)]
    unseen += (replace(finding, severity=Severity.SKIPPED) for finding in objects.findings)
    unexamined = sorted(map(str, {*seen.unrecognised, *objects.refs(SECRET, f"type={HELM_RECORD}")}))
    return ClusterView(name, search.reader.api.server, entries, once_each(unseen), not_examined=unexamined)


def _view(name: str, context: str | None, scope: InventoryScope) -> ClusterView:
    try:
        return view(name, connect(context), scope)
    except ClearanceError as failure:
        return ClusterView(name, failure=failure.findings)
