"""The proof of all workloads: which can be tried yet, which are waited for, and what a refusal stops."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from clearance.core import clock, propagation, wire
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Location, Severity, error, has_error, skipped
from clearance.core.probe import Probe, Verdict
from clearance.core.propagation import Attempt, Proof
from clearance.core.types import Json, KeyPath, dig
from clearance.core.unknown import digest, is_unknown
from clearance.core.waivers import Waiver
from clearance.core.waiving import waive
from clearance.gcp.decide.identities import Identity, WorkloadWrites
from clearance.gcp.model.config import WorkloadIdentityConfig
from clearance.gcp.model.pool import Pool
from clearance.gcp.prove.google import GoogleApis
from clearance.gcp.prove.sign_in import SignIn
from clearance.gcp.read.workloads_file import WorkloadsFile
from clearance.kube.connection import Connection
from clearance.planning.plan import Decisions
from clearance.planning.run import Run, Stage

# Google's servers learn of a grant one by one.
_SUCCESSES = 3
_CURED_BY_GRANTS = ("gcp.impersonation", "gcp.permission")
_REFUSALS = ("gcp.exchange", *_CURED_BY_GRANTS)
_SWAP = "gcp.grant-swap"


@dataclass(frozen=True, kw_only=True)
class _GrantHistory:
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
    path: KeyPath = ()
    location: Location | None = None

    @property
    def is_changed(self) -> bool:
        return self.is_rewritten or not set(self.grants) <= set(self.proved)

    @property
    def is_fresh(self) -> bool:
        return self.version not in (None, self.waited_for) and bool(self.waited_for or self.is_changed)

    @property
    def swaps_grants(self) -> bool:
        return self.is_changed and not self.is_rewritten and not set(self.proved) <= set(self.grants)


@dataclass(frozen=True)
class _Request:
    connection: Connection | None
    endpoints: dict[str, str]
    seconds: int
    waivers: Sequence[Waiver]
    workloads: list[tuple[SignIn, _GrantHistory]]
    held: dict[str, list[str]]
    """The grants that stay for each declared workload that is held before its proof."""


def probe(
    config: WorkloadIdentityConfig,
    run: Run,
    writes: WorkloadWrites,
    decisions: Decisions,
    file: WorkloadsFile,
) -> Probe | None:
    if writes.wiring is None:
        return None
    pool, keys, workloads, held = writes.wiring.pool, writes.remote_keys(), [], {}
    paths = {workload.key: ("workloads", index) for index, workload in enumerate(config.workloads)}
    for key, identity in writes.identities.items():
        subject, path = identity.credential.subject, paths.get(key, ())
        if identity.delivered.is_written:
            history = _history(identity, pool, keys[subject], run, decisions)
            placed = replace(history, path=path, location=file.location(path))
            workloads.append((SignIn.of(subject, pool, identity.workload), placed))
        elif path and config.manage_iam and identity.credential.is_live:
            held[subject] = keys[subject]
    connection, endpoints = None if run.offline else run.connection, config.endpoints.by_service()
    request = _Request(connection, endpoints, config.propagation_seconds, run.waivers, workloads, held)
    return Probe(prove_workloads, wire.to_json(_Request, request))


def _history(
    identity: Identity, pool: Pool, keys: list[str], run: Run, decisions: Decisions
) -> _GrantHistory:
    ids, is_up = [decisions.ids.get(key) for key in keys], run.stage is Stage.UP
    granted = (decisions.granted or {}).get(identity.credential.subject)
    earlier = [entry.key for entry in granted or ()]
    if run.deploying:
        awaits_grants = any(is_unknown(dig(each, "id")) for each in ids)
    elif granted is not None:
        awaits_grants = not set(keys) <= set(earlier)
    else:
        # Without the state, only a credential that differs from the live one shows that grants are to come.
        earlier, awaits_grants = keys, bool(keys) and identity.is_rewritten
    # The stack may have made a generic pool's provider too.
    made = [keys, ids, pool if pool.type == "generic" else None]
    return _GrantHistory(
        is_live=identity.credential.is_live,
        is_rewritten=identity.is_rewritten,
        grants=keys,
        proved=earlier,
        awaits_grants=awaits_grants and not is_up,
        awaits_account=identity.workload.create_kubernetes_service_account and not is_up,
        version=digest(repr(made))[:16] if (keys or pool.revision) and is_up else None,
    )


def prove_workloads(data: Json, memory: Json) -> Verdict:
    """`memory` has the `proved` and the `waited_for` of each subject."""
    request, today = wire.from_json(_Request, data), clock.now().date()
    histories = {s.subject: replace(each, **memory.get(s.subject, {})) for s, each in request.workloads}
    attempts, findings, failed, remembered = _attempts(request, histories), list[Finding](), set(), {}
    for subject, history in histories.items():
        found = list(_judged(attempts[subject], history))
        # A waiver lets an outage pass, but never puts a refused credential in place of one that is there.
        if history.is_live and any(map(_is_refusal, found)):
            failed.add(subject)
        is_held = subject in failed or has_error(waive(found, request.waivers, today))
        if is_held and history.swaps_grants:
            # The check passes, so that it remembers the old grants. `stop_a_failed_swap` ends the run.
            found = [finding.isolate() for finding in (*found, _failed_swap(subject))]
        findings += [replace(f, path=history.path, location=history.location) for f in found]
        remembered[subject] = {
            "proved": history.proved if is_held else history.grants,
            "waited_for": history.version or history.waited_for,
        }
    for subject in request.held.keys() & memory.keys():
        remembered[subject] = memory[subject]
        if not set(memory[subject]["proved"]) <= set(request.held[subject]):
            findings.append(_failed_swap(subject).isolate())
    return Verdict(findings, memory=remembered, failed=frozenset(failed))


def stop_a_failed_swap(decisions: Decisions) -> None:
    """No object shows that such a workload still has its old grants, so a later run could not hold them."""
    if subjects := {finding.subject for finding in decisions.findings if finding.check == _SWAP}:
        causes = (f for f in decisions.findings if f.subject in subjects and f.check != _SWAP)
        errors = (replace(f, isolated=False) for f in causes if f.severity is Severity.ERROR)
        raise ClearanceError(*errors, *map(_failed_swap, sorted(subjects)))


def _failed_swap(subject: str) -> Finding:
    message = "Its new grants do not work yet, so the run stops before it revokes the old ones."
    return error(_SWAP, subject, message, "Correct the new ones, or go back to the old ones.")


def _attempts(request: _Request, histories: Mapping[str, _GrantHistory]) -> dict[str, Attempt]:
    if request.connection is None:
        return {
            subject: _untried(subject, "the cluster was not asked for its token") for subject in histories
        }
    api, google = request.connection.open(), GoogleApis(request.endpoints)
    proofs = {
        sign_in.subject: Proof(sign_in.task(api, google), histories[sign_in.subject].is_fresh)
        for sign_in, _ in request.workloads
        if not is_unknown([vars(sign_in), request.endpoints])
    }
    unknown = {s: _untried(s, "a part of it is not known yet") for s in histories.keys() - proofs.keys()}
    return propagation.prove(proofs, seconds=request.seconds, successes=_SUCCESSES) | unknown


def _untried(subject: str, reason: str) -> Attempt:
    return Attempt([skipped("gcp.proof", subject, f"It was not proved, since {reason}.")])


def _judged(attempt: Attempt, history: _GrantHistory) -> Iterator[Finding]:
    for finding in attempt.findings:
        if history.awaits_account and finding.check == "token.no-account":
            yield from _untried(finding.subject, "its ServiceAccount will only be created by `up`").findings
        elif history.awaits_grants and attempt.may_be_delay and finding.check in _CURED_BY_GRANTS:
            yield from _untried(finding.subject, "its grants will only be made by `up`").findings
        elif finding.severity is Severity.ERROR and not history.is_changed:
            # Stopping the run would not mend a credential that the run leaves as it is.
            yield finding.isolate()
        else:
            yield finding


def _is_refusal(finding: Finding) -> bool:
    return finding.severity is Severity.ERROR and finding.check in _REFUSALS
