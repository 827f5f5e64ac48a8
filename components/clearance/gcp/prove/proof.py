"""The proof of all workloads: which can be tried yet, which are waited for, and what a refusal stops."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

from clearance.core import propagation
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Severity, error, has_error, skipped
from clearance.core.probe import Probe, Verdict
from clearance.core.propagation import Attempt, Proof
from clearance.core.types import Json, dig
from clearance.core.unknown import digest, is_unknown
from clearance.gcp.decide.identities import Identity, WorkloadWrites
from clearance.gcp.model.config import WorkloadIdentityConfig
from clearance.gcp.prove.services import Services
from clearance.gcp.prove.sign_in import SignIn
from clearance.kube.connection import Connection
from clearance.planning.plan import Ruling
from clearance.planning.run import Run, Stage

# Google's servers learn of a grant one by one.
_SUCCESSES = 3
_CURED_BY_GRANTS = ("gcp.impersonation", "gcp.permission")
_REFUSALS = ("gcp.exchange", *_CURED_BY_GRANTS)


@dataclass(frozen=True, kw_only=True)
class _Standing:
    """What this run does to one workload."""

    is_live: bool
    is_rewritten: bool
    """Its pods get another file or annotation."""
    grants: list[str]
    """The keys of what the stack makes for it in Google."""
    proved: list[str]
    """The same for the last time that it passed, or else for earlier runs."""
    awaits_grants: bool
    awaits_account: bool
    version: str | None
    """In `up`, it changes whenever one of `grants` is made, or made again."""
    waited_for: str | None = None
    """The `version` of the last `up`."""

    @property
    def is_changed(self) -> bool:
        return self.is_rewritten or not set(self.grants) <= set(self.proved)

    @property
    def is_fresh(self) -> bool:
        return self.version not in (None, self.waited_for) and bool(self.waited_for or self.is_changed)

    @property
    def swaps_grants(self) -> bool:
        return self.is_changed and not self.is_rewritten and not set(self.proved) <= set(self.grants)


def probe(config: WorkloadIdentityConfig, run: Run, writes: WorkloadWrites, ruling: Ruling) -> Probe | None:
    if writes.wiring is None:
        return None
    keys = writes.remote_keys()
    workloads = [
        [
            asdict(SignIn.of(identity.credential.subject, writes.wiring.pool, identity.workload)),
            asdict(_standing(identity, keys[identity.credential.subject], run, ruling)),
        ]
        for identity in writes.identities.values()
        if identity.delivered.is_written
    ]
    request = {
        "connection": run.connection.to_json() if run.connection and not run.offline else None,
        "endpoints": config.endpoints.by_service(),
        "seconds": config.propagation_seconds,
        "workloads": workloads,
    }
    return Probe(prove_workloads, request)


def _standing(identity: Identity, keys: list[str], run: Run, ruling: Ruling) -> _Standing:
    ids, is_up = [ruling.ids.get(key) for key in keys], run.stage is Stage.UP
    if run.deploying:
        earlier = [entry.key for entry in (ruling.granted or {}).get(identity.credential.subject, ())]
        awaits_grants = any(is_unknown(dig(each, "id")) for each in ids)
    else:
        # Without the state, only a credential that differs from the live one shows that grants are to come.
        earlier, awaits_grants = keys, bool(keys) and identity.is_rewritten
    return _Standing(
        is_live=identity.credential.is_live,
        is_rewritten=identity.is_rewritten,
        grants=keys,
        proved=earlier,
        awaits_grants=awaits_grants and not is_up,
        awaits_account=identity.workload.create_kubernetes_service_account and not is_up,
        version=digest(repr([keys, ids]))[:16] if keys and is_up else None,
    )


def prove_workloads(request: Json, memory: Json) -> Verdict:
    """`memory` has the `proved` and the `waited_for` of each subject."""
    sign_ins = {each["subject"]: SignIn(**each) for each, _ in request["workloads"]}
    standings = {
        each["subject"]: _Standing(**standing | memory.get(each["subject"], {}))
        for each, standing in request["workloads"]
    }
    attempts = _attempts(request, sign_ins, standings)
    found = {subject: list(_judged(attempts[subject], each)) for subject, each in standings.items()}
    refused = [subject for subject, findings in found.items() if any(map(_is_refusal, findings))]
    findings = [finding for each in found.values() for finding in each]
    _stop_if_grants_would_be_lost(
        [subject for subject in refused if standings[subject].swaps_grants], findings
    )
    return Verdict(
        findings,
        memory={
            subject: {
                "proved": each.proved if has_error(found[subject]) else each.grants,
                "waited_for": each.version or each.waited_for,
            }
            for subject, each in standings.items()
        },
        # A waiver lets an outage pass, but never puts a refused credential in place of one that is there.
        failed=frozenset(subject for subject in refused if standings[subject].is_live),
    )


def _attempts(
    request: Json, sign_ins: Mapping[str, SignIn], standings: Mapping[str, _Standing]
) -> dict[str, Attempt]:
    if request["connection"] is None:
        return {subject: _untried(subject, "the cluster was not asked for its token") for subject in sign_ins}
    unknown = {s for s, each in sign_ins.items() if is_unknown([asdict(each), request["endpoints"]])}
    api, google = Connection.from_json(request["connection"]).open(), Services(request["endpoints"])
    proofs = {
        subject: Proof(each.task(api, google), standings[subject].is_fresh)
        for subject, each in sign_ins.items()
        if subject not in unknown
    }
    attempts = propagation.prove(proofs, seconds=request["seconds"], successes=_SUCCESSES)
    return attempts | {subject: _untried(subject, "a part of it is not known yet") for subject in unknown}


def _untried(subject: str, reason: str) -> Attempt:
    return Attempt([skipped("gcp.proof", subject, f"It was not proved, since {reason}.")])


def _judged(attempt: Attempt, standing: _Standing) -> Iterator[Finding]:
    for finding in attempt.findings:
        if standing.awaits_account and finding.check == "token.no-account":
            yield from _untried(finding.subject, "`up` has yet to create its ServiceAccount").findings
        elif standing.awaits_grants and attempt.may_be_delay and finding.check in _CURED_BY_GRANTS:
            yield from _untried(finding.subject, "`up` has yet to make its grants").findings
        elif finding.severity is Severity.ERROR and not standing.is_changed:
            # Stopping the run would not mend a credential that the run leaves as it is.
            yield finding.isolate()
        else:
            yield finding


def _is_refusal(finding: Finding) -> bool:
    return finding.severity is Severity.ERROR and finding.check in _REFUSALS


def _stop_if_grants_would_be_lost(subjects: Sequence[str], findings: Sequence[Finding]) -> None:
    """No object shows that such a workload still has its old grants, so a later run could not hold them."""
    message = "Its new grants fail their proof, and going on would revoke the old ones."
    remedy = "Correct the new ones, or go back to the old ones."
    if subjects:
        raise ClearanceError(*findings, *(error("gcp.grant-in-use", s, message, remedy) for s in subjects))
