"""`verify: true`: a new service principal obtains a token before it is written."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, replace
from functools import partial
from importlib.util import find_spec

from clearance.azure.decide.assembly import about_cluster
from clearance.azure.decide.cluster_change import ClusterChange
from clearance.azure.decide.identity import Identity
from clearance.azure.model.config import KEY, AzureConfig
from clearance.azure.prove.entra import Authority, sign_in
from clearance.azure.read.observe import Observed
from clearance.azure.read.sign_in import SignIn
from clearance.core.concurrency import Task, run_tasks
from clearance.core.errors import ClearanceError
from clearance.core.findings import Severity, error, skipped
from clearance.core.probe import Probe, Verdict
from clearance.core.types import Json
from clearance.core.unknown import is_unknown
from clearance.kube.kinds import Ref
from clearance.planning.run import Run

_AT_ONCE = 16


def verification(
    identities: Mapping[Ref, Identity],
    changes: Sequence[ClusterChange],
    config: AzureConfig,
    seen: Observed,
    run: Run,
) -> Probe | None:
    authority = Authority.of(config)
    due = [
        {
            "subject": str(ref),
            "signIn": asdict(identity.credential),
            "obstacle": _obstacle(identity, authority, run),
            "source": identity.source and str(identity.source),
            "clusters": [change.ref.to_json() for change in changes if change.target == ref],
        }
        for ref, identity in identities.items()
        if config.verify and not identity.is_held and identity.has_new_secret(seen)
    ]
    if any(not job["obstacle"] for job in due):
        _require_msal()
    return Probe(verify, {"authority": asdict(authority), "due": due}) if due else None


def verify(request: Json, _memory: Json) -> Verdict:
    """What it refuses is never written, whatever is waived."""
    authority = Authority(**request["authority"])
    # Namespaces that share a legacy Secret share one sign-in.
    tried = list(dict.fromkeys(SignIn(**job["signIn"]) for job in request["due"] if not job["obstacle"]))
    stalled = partial(authority.unreachable, "", "it did not answer in time")
    http = authority.connect() if tried else None
    tasks = [
        Task(partial(sign_in, authority, http, c, ""), authority.seconds, stalled) for c in tried if http
    ]
    outcomes = {tried[index]: finding for index, finding in run_tasks(tasks, _AT_ONCE)}
    findings, failed = [], set()
    for job in request["due"]:
        if job["obstacle"]:
            finding = skipped(
                "azure.verified", job["subject"], f"No token was asked for, since {job['obstacle']}."
            )
        else:
            finding = replace(outcomes[SignIn(**job["signIn"])], subject=job["source"] or job["subject"])
        if finding.severity is Severity.ERROR:
            failed.add(job["subject"])
        clusters = map(Ref.from_json, job["clusters"])
        findings += [about_cluster(cluster, finding) for cluster in clusters] if job["source"] else [finding]
    return Verdict(findings, failed=frozenset(failed))


def _obstacle(identity: Identity, authority: Authority, run: Run) -> str | None:
    if run.offline:
        return "`--offline` is set"
    if is_unknown([*astuple(identity.credential), authority.host]) or (run.deploying and run.reader is None):
        return "a value is not known here"
    return None


def _require_msal() -> None:
    if find_spec("msal") is None:
        message, remedy = "`verify` needs Microsoft's MSAL.", "Run `pip install 'pulumi-clearance[azure]'`."
        raise ClearanceError(error("azure.library-missing", KEY, message, remedy).at("verify"))
