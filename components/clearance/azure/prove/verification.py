"""`verify: true`: a new service principal obtains a token before it is written.

This is part of planning and not a probe, because its outcome decides what is written: a probe can only stop
the whole component, and a rejected password must hold its own clusters alone.
"""

from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import partial
from importlib.util import find_spec

from clearance.azure.decide.identity import Identity
from clearance.azure.model.config import KEY, AzureConfig
from clearance.azure.prove.entra import Authority, sign_in
from clearance.azure.read.observe import Observed
from clearance.core.concurrency import Task, run_tasks
from clearance.core.errors import ClearanceError
from clearance.core.findings import error, skipped
from clearance.core.unknown import is_unknown
from clearance.planning.run import Run

_AT_ONCE = 16


def verify(identities: Sequence[Identity], config: AzureConfig, seen: Observed, run: Run) -> list[Identity]:
    if not config.verify:
        return list(identities)
    authority = Authority.of(config)
    verified, due = {identity.ref: identity for identity in identities}, []
    for identity in identities:
        if identity.is_held or not identity.has_new_secret(seen):
            continue
        if reason := _obstacle(identity, authority, run):
            finding = skipped("azure.verified", str(identity.ref), f"No token was asked for, since {reason}.")
            verified[identity.ref] = identity.with_findings(finding)
        else:
            due.append(identity)
    if not due:
        return list(verified.values())
    _require_msal()
    http = authority.connect()
    # Namespaces that share a legacy Secret share one sign-in.
    credentials = list(dict.fromkeys(identity.credential for identity in due))
    stalled = partial(authority.unreachable, "", "it did not answer in time")
    tasks = [Task(partial(sign_in, authority, http, c, ""), authority.seconds, stalled) for c in credentials]
    outcomes = {credentials[index]: finding for index, finding in run_tasks(tasks, _AT_ONCE)}
    for identity in due:
        finding = replace(outcomes[identity.credential], subject=str(identity.source or identity.ref))
        verified[identity.ref] = identity.with_findings(finding)
    return list(verified.values())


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
