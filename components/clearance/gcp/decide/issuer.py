"""The plan of a generic pool: the cluster's own issuer and keys, in the form that Google takes."""

import json
import re
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, error, ok, skipped
from clearance.core.types import Json, dig
from clearance.core.unknown import UNKNOWN, is_unknown
from clearance.gcp.model.pool import IdentityPoolConfig, is_issuer
from clearance.kube.api import Api, ApiError
from clearance.planning.plan import Plan, Remote, Ruling, Writes
from clearance.planning.run import Run

_CHECK = "gcp.issuer"
_MAX_KEYS = 8
_KEY_FIELDS = ("kty", "alg", "use", "kid", "n", "e", "x", "y", "crv")


POOL, PROVIDER = "pool", "provider"
"""The keys of the remote entries."""


def pool_settings(config: IdentityPoolConfig, project_number: str) -> Json:
    """The `pool` of the workloads that use it."""
    return {
        "type": "generic",
        "workloadIdentityPool": config.pool_id,
        "identityProvider": config.provider_id,
        "projectNumber": project_number,
        "audience": next(iter(config.allowed_audiences), None),
    }


@dataclass(frozen=True)
class Trust:
    issuer: str
    jwks: str | None
    """None where Google fetches the keys itself."""
    finding: Finding


def plan_pool(config: IdentityPoolConfig, run: Run) -> Plan:
    trust = trust_of(config, run)
    return Plan(findings=[trust.finding], writes=partial(_writes, config, trust))


def trust_of(config: IdentityPoolConfig, run: Run) -> Trust:
    subject = f"pool/{config.pool_id}"
    issuer, jwks = config.issuer or UNKNOWN, UNKNOWN if config.upload_keys else None
    finding = skipped(_CHECK, subject, "The cluster was not read, so its issuer and keys are not known.")
    try:
        if run.reader:
            issuer = config.issuer or _read_issuer(run.reader.api, subject)
            jwks = jwks and upload_form(run.reader.api.get("/openid/v1/jwks", subject), subject)
            finding = _verdict(config, subject)
    except ApiError as failure:
        finding = run.unreadable(failure)
    if jwks is None and _is_private(issuer):
        _stop(subject, f"Google cannot fetch keys from {issuer}.", "Remove `uploadKeys: false`.")
    return Trust(issuer, jwks, finding)


def _writes(config: IdentityPoolConfig, trust: Trust, ruling: Ruling) -> Writes:
    spec = {"config": config.model_dump(mode="json"), "issuer": trust.issuer, "jwks": trust.jwks}
    remote = (
        [] if config.existing_pool or config.existing_provider else [Remote(POOL, spec, retain=config.retain)]
    )
    remote.append(Remote(PROVIDER, spec, outputs=("name",), retain=config.retain))
    path = dig(ruling.ids, PROVIDER, "name") or UNKNOWN
    return Writes(
        remote=remote, outputs=pool_settings(config, UNKNOWN if is_unknown(path) else path.split("/")[1])
    )


def upload_form(key_set: Json | None, subject: str) -> str:
    """Without the fields that Google refuses, and in the same order whichever server answered."""
    keys = dig(key_set, "keys")
    remedy = "Check the API server's --service-account-key-file."
    if not keys or not isinstance(keys, list):
        _stop(subject, "The API server publishes no keys at /openid/v1/jwks.", remedy)
    if any(dig(key, "kty") not in ("RSA", "EC") for key in keys):
        _stop(subject, "The cluster has a key that is neither RSA nor EC, which Google refuses.", remedy)
    trimmed = {json.dumps({name: key[name] for name in _KEY_FIELDS if name in key}) for key in keys}
    if len(trimmed) > _MAX_KEYS:
        message = f"The cluster has {len(trimmed)} keys, and Google takes {_MAX_KEYS}."
        _stop(subject, message, "Retire old keys, or set `uploadKeys: false` if the issuer is public.")
    return json.dumps({"keys": [json.loads(key) for key in sorted(trimmed)]}, separators=(",", ":"))


def _read_issuer(api: Api, subject: str) -> str:
    issuer = dig(api.get("/.well-known/openid-configuration", subject), "issuer")
    if not isinstance(issuer, str) or not is_issuer(issuer):
        message = "The API server names no https issuer, and Google takes no other."
        _stop(subject, message, "Start it with an https URL as its first --service-account-issuer.")
    return issuer


def _verdict(config: IdentityPoolConfig, subject: str) -> Finding:
    if config.upload_keys:
        return ok(_CHECK, subject, "The cluster's issuer and keys are of a form that Google takes.")
    return skipped(_CHECK, subject, "Whether Google can fetch the keys from the issuer was not checked.")


def _is_private(issuer: str) -> bool:
    host = re.split("[:/]", issuer.removeprefix("https://"))[0].lower()
    return host.endswith((".svc", ".local")) or host in ("kubernetes", "kubernetes.default")


def _stop(subject: str, message: str, remedy: str) -> NoReturn:
    """No waiver helps: a provider without the right keys would lock out every workload."""
    raise ClearanceError(error(_CHECK, subject, message, remedy))
