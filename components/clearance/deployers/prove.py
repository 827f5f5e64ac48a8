"""The live checks: whether the stack may make a change, and whether a token works."""

import time
from collections.abc import Callable, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from clearance.core import wire
from clearance.core.credential import Credential, Deployed
from clearance.core.findings import Finding, Severity, error, ok, skipped, warning
from clearance.core.probe import Probe, Verdict
from clearance.core.refs import Kind, Ref
from clearance.core.service import SealedError
from clearance.core.types import Json, dig
from clearance.deployers.decide import server
from clearance.deployers.decide.accounts import Account
from clearance.deployers.decide.rights import DEPLOYING
from clearance.graph.kinds import CLUSTER_ROLE, ROLE_BINDING
from clearance.kube import review
from clearance.kube.api import FIELD_MANAGER, Api, ApiError, Cause
from clearance.kube.connection import Connection
from clearance.kube.kinds import DEPLOYMENT
from clearance.kube.kubeconfig import Access
from clearance.planning.issued import Issued
from clearance.planning.run import Run, Stage

_AT_ONCE = 8
_SECONDS = 10
# An API server learns of a new binding through a cache.
_PROPAGATION_SECONDS = 15


def before_writing(accounts: Sequence[Account], run: Run) -> Probe | None:
    if run.connection is None or run.offline:
        return None
    bindings, moves = [], []
    for account in (each for each in accounts if not each.credential.is_held):
        for desired in (d for d in account.objects() if d.ref.kind == ROLE_BINDING):
            if desired.ref not in account.seen.bindings:
                bindings.append([account.entry.subject, desired.ref.to_json(), desired.body])
        if account.former_cluster and account.live and (token := account.live.last_delivered):
            old, new = (
                server.with_authority(c, token.authority) for c in (account.former_cluster, account.cluster)
            )
            moves.append(
                [wire.to_json(Credential, account.credential.with_findings(())), token.value, old, new]
            )
    return Probe(try_changes, {"connection": run.connection.to_json(), "bindings": bindings, "moves": moves})


def try_changes(request: Json, memory: Json) -> Verdict:
    """A new binding is tried as a dry run, and a new address with the token that consumers have."""
    api = Connection.from_json(request["connection"]).open()
    doubtful = [] if request["bindings"] and _may_bind_anywhere(api) else request["bindings"]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        refusals = list(pool.map(lambda each: _refusal_to_bind(api, *each), doubtful))
        setbacks = list(pool.map(lambda each: _setback(*each), request["moves"]))
    return Verdict(list(filter(None, refusals)), credentials=list(filter(None, setbacks)))


def _may_bind_anywhere(api: Api) -> bool:
    return review.allows(api, "bind", CLUSTER_ROLE, "") and review.allows(api, "create", ROLE_BINDING, "")


def _refusal_to_bind(api: Api, subject: str, target: Json, body: Json) -> Finding | None:
    ref = Ref.from_json(target)
    manifest = body | {
        "apiVersion": ref.kind.api_version,
        "kind": ref.kind.name,
        "metadata": {"name": ref.name},
    }
    try:
        api.apply(ref.path, str(ref), manifest, {"fieldManager": FIELD_MANAGER, "dryRun": "All"})
    except ApiError as failure:
        if failure.cause is not Cause.FORBIDDEN:
            raise
        role = body["roleRef"]["name"]
        message = f"The stack's own user may not bind the ClusterRole `{role}` in {ref.namespace}."
        remedy = (
            f"Grant it `create` and `patch` on rolebindings there, and `bind` on the ClusterRole `{role}`."
        )
        return error("deployer.binding", subject, message, remedy)
    return None


def _setback(described: Json, token: str, old: Json, new: Json) -> Credential | None:
    credential, fault = wire.from_json(Credential, described), _fault_at(new, token)
    if fault is None or not fault.breaks:
        return None
    if fault.check == "deployer.unreachable" and (was := _fault_at(old, token)) and was.check == fault.check:
        return None
    return replace(credential, deployed=Deployed(losses=(f"its token does not work at {new['server']}",)))


def of_tokens(
    accounts: Sequence[Account], issued: Mapping[str, Issued], held: Set[str], run: Run
) -> Probe | None:
    if run.connection is None or run.offline:
        return None
    jobs = [
        {
            "subject": account.entry.subject,
            "token": each.token,
            "address": each.reachable_at,
            "cluster": each.cluster,
            "namespaces": list(each.namespaces),
            "wish": _wish(account.seen.roles.get(account.entry.role)),
            "patience": _PROPAGATION_SECONDS * (run.stage is Stage.UP and not account.has_its_rights),
        }
        for account in accounts
        if account.entry.subject not in held
        for each in [issued[account.entry.name]]
    ]
    return Probe(sign_in, {"jobs": jobs})


def _wish(role: Json | None) -> list[str] | None:
    """A verb, a group and a resource that the role grants, to see that its binding counts."""
    rules = [r for r in dig(role, "rules") or () if r.get("resources") and not r.get("resourceNames")]
    wishes = [
        [v, g, r]
        for rule in rules
        for v in rule["verbs"]
        for g in rule["apiGroups"]
        for r in rule["resources"]
    ]
    return DEPLOYING if DEPLOYING in wishes else next((wish for wish in wishes if "/" not in wish[2]), None)


def sign_in(request: Json, memory: Json) -> Verdict:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        proofs = list(zip(request["jobs"], pool.map(_proof, request["jobs"]), strict=True))
    # One working token shows whether an address leads to this cluster, and a dead address costs one timeout.
    elsewhere: dict[str, Finding | None] = {}
    for job in (job for job, proof in proofs if proof.severity is Severity.OK):
        if (url := job["cluster"]["server"]) not in elsewhere and url != job["address"]["server"].rstrip("/"):
            elsewhere[url] = _fault_at(job["cluster"], job["token"])
    return Verdict(
        [
            replace(finding, subject=job["subject"])
            for job, proof in proofs
            for finding in filter(None, (proof, elsewhere.get(job["cluster"]["server"])))
        ]
    )


def signs_in(subject: str, token: str, address: Json) -> Finding:
    job = {"subject": subject, "token": token, "address": address, "namespaces": ["default"], "wish": None}
    return replace(_proof(job | {"patience": 0}), subject=subject)


def _proof(job: Json) -> Finding:
    if job["address"] is None:
        return skipped(
            "deployer.access", "", "It is proved during `up`, once it has its token and its rights."
        )
    api = Api(Access(job["address"], {"token": job["token"]}), _SECONDS)
    verb, group, resource = job["wish"] or ["get", "", "pods"]
    kind, deadline = (
        Kind(f"{group}/v1", resource, resource),
        time.monotonic() + job["patience"] * bool(job["wish"]),
    )
    try:
        refused = [
            n for n in job["namespaces"] if not _by(deadline, partial(review.allows, api, verb, kind, n))
        ]
    except ApiError as failure:
        if failure.cause is not Cause.REJECTED:
            return error("deployer.unreachable", "", failure.message, failure.remedy)
        remedy = f"Run `clearance rotate {job['subject'].partition('/')[2]}` to replace it."
        return error("deployer.rejected", "", f"The API server {api.server} rejects its token.", remedy)
    if job["wish"] and refused:
        message = f"Its token may not {verb} {resource} in {', '.join(refused)}, although its role says so."
        return error("deployer.access", "", message, "Check that the API server authorizes by RBAC.")
    rights = f", and may {verb} {resource} in {', '.join(job['namespaces'])}" * bool(job["wish"])
    return ok("deployer.access", "", f"Its token signs in at {api.server}{rights}.")


def _by(deadline: float, holds: Callable[[], bool]) -> bool:
    while not (answer := holds()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return answer


def _fault_at(cluster: Json, token: str) -> Finding | None:
    """At the address that consumers are given, which this machine need not reach."""
    if server.is_internal(url := cluster["server"]):
        return skipped("deployer.server", "", f"{url} was not tried, because only a pod can reach it.")
    try:
        review.allows(Api(Access(cluster, {"token": token}), _SECONDS), "get", DEPLOYMENT, "default")
    except SealedError as seal:
        return seal.finding
    except ApiError as failure:
        if failure.cause is Cause.UNREACHABLE:
            remedy = "Correct `server`, unless its consumers can reach it and this machine cannot."
            return warning("deployer.unreachable", "", failure.message, remedy, breaks=True)
        message = f"Its token does not work at `server`. {failure.message}"
        return error("deployer.server", "", message, "Set `server` to an address of the target cluster.")
    return None
