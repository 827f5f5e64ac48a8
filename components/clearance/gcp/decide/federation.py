"""What each type of pool means for a workload: its member in IAM, its credential file and its pod."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache

from clearance.core.types import Json, dig
from clearance.core.unknown import UNKNOWN, digest, is_unknown
from clearance.gcp.model.config import FLEET_TOKEN_SECONDS, Workload
from clearance.gcp.model.pool import Pool
from clearance.kube.kinds import Ref

FILE_KEY = "config"
GKE_ANNOTATION = "iam.gke.io/gcp-service-account"
CHECKSUM_ANNOTATION = "clearance/gcp-checksum"

_VOLUME = "gcp-ksa"
_FOLDER = f"/var/run/secrets/tokens/{_VOLUME}"
_FILE = "google-application-credentials.json"
_ACCOUNTS_URL = "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/"
_IMPERSONATION_URL = re.compile(rf"{re.escape(_ACCOUNTS_URL)}(.+):generateAccessToken")
# skiperator writes its file with Go, which escapes these.
_GO_ESCAPES = {ord(char): f"\\u{ord(char):04x}" for char in "<>&"}
# Workloads that share an account have the same file.
_per_file = lru_cache(maxsize=256)


def subject(account: Ref) -> str:
    """The `sub` of a ServiceAccount's tokens."""
    return f"system:serviceaccount:{account.namespace}:{account.name}"


def member(pool: Pool, account: Ref, *, direct: bool) -> str:
    """How an IAM policy names the pods that run as `account`."""
    if pool.type == "generic":
        return f"principal:{_resource_name(pool)}/subject/{subject(account)}"
    if direct and pool.project_number:
        return f"principal:{_resource_name(pool)}/subject/ns/{account.namespace}/sa/{account.name}"
    return f"serviceAccount:{pool.workload_identity_pool}[{account.key}]"


def token_audience(pool: Pool) -> str:
    """The `aud` that Google expects in a ServiceAccount's token."""
    if pool.type == "generic":
        return pool.audience or f"https:{_provider_audience(pool)}"
    return pool.workload_identity_pool


def credential_file(pool: Pool, workload: Workload) -> str:
    return _credential_file(_provider_audience(pool), workload.address, workload.access_token_seconds)


@_per_file
def _credential_file(audience: str, address: str | None, token_seconds: int | None) -> str:
    content: Json = {"type": "external_account", "audience": audience}
    if address:
        content["service_account_impersonation_url"] = f"{_ACCOUNTS_URL}{address}:generateAccessToken"
    content |= {
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": "https://sts.googleapis.com/v1/token",
        "credential_source": {"file": f"{_FOLDER}/token"},
    }
    if token_seconds:
        content["service_account_impersonation"] = {"token_lifetime_seconds": token_seconds}
    return json.dumps(content, separators=(",", ":")).translate(_GO_ESCAPES)


@_per_file
def address_in(file: str) -> str | None:
    """The account that a credential file impersonates."""
    match = _IMPERSONATION_URL.fullmatch(_field(file, "service_account_impersonation_url"))
    return match[1] if match else None


def project_number_in(file: str, pool: Pool) -> str | None:
    """That of the generic pool of this id, if the file is for it."""
    pattern = re.escape(_pool_audience(pool)).replace(re.escape(str(pool.project_number)), "([0-9]{1,19})", 1)
    match = re.match(pattern, _field(file, "audience"))
    return match[1] if match else None


@_per_file
def fleet_pool_in(file: str) -> Pool | None:
    """Not validated, since anyone may have written the file."""
    kind, _, rest = _field(file, "audience").partition(":")
    name, _, provider = rest.partition(":https:")
    settings: Json = {
        "type": "fleet",
        "workload_identity_pool": name,
        "identity_provider": f"https:{provider}",
    }
    return Pool.model_construct(**settings) if kind == "identitynamespace" else None


def is_for_another_pool(file: str, pool: Pool) -> bool:
    """The provider does not count, since no member names it."""
    audience, ours = _field(file, "audience"), _pool_audience(pool)
    return bool(audience) and not is_unknown(ours) and not audience.startswith(ours)


@_per_file
def _field(file: str, key: str) -> str:
    """Anyone may have written the file."""
    try:
        value = dig(json.loads(file), key)
    except (ValueError, RecursionError):
        return ""
    return value if isinstance(value, str) else ""


@_per_file
def checksum(credential: str) -> str:
    return UNKNOWN if is_unknown(credential) else digest(credential)[:16]


@dataclass(frozen=True)
class Wiring:
    """The parts of a pod spec that lead Google's libraries to the credential. GKE needs none."""

    pool: Pool
    token_seconds: int | None

    def volume(self, config_map: str) -> Json | None:
        if self.pool.type == "gke":
            return None
        seconds = self.token_seconds or (FLEET_TOKEN_SECONDS if self.pool.type == "fleet" else 3600)
        token = {"audience": token_audience(self.pool), "expirationSeconds": seconds, "path": "token"}
        file = {"name": config_map, "optional": False, "items": [{"key": FILE_KEY, "path": _FILE}]}
        sources = [{"serviceAccountToken": token}, {"configMap": file}]
        return {"name": _VOLUME, "projected": {"defaultMode": 0o644, "sources": sources}}

    def mount(self) -> Json | None:
        return None if self.pool.type == "gke" else {"name": _VOLUME, "mountPath": _FOLDER, "readOnly": True}

    def env(self, project: str | None = None) -> list[Json]:
        file = None if self.pool.type == "gke" else f"{_FOLDER}/{_FILE}"
        values = {"GOOGLE_APPLICATION_CREDENTIALS": file, "GOOGLE_CLOUD_PROJECT": project}
        return [{"name": name, "value": value} for name, value in values.items() if value]


def _resource_name(pool: Pool) -> str:
    pools = f"//iam.googleapis.com/projects/{pool.project_number}/locations/global/workloadIdentityPools"
    return f"{pools}/{pool.workload_identity_pool}"


def _pool_audience(pool: Pool) -> str:
    if pool.type == "fleet":
        return f"identitynamespace:{pool.workload_identity_pool}:"
    return f"{_resource_name(pool)}/providers/"


def _provider_audience(pool: Pool) -> str:
    """What the token service is told. The token itself carries another audience."""
    return f"{_pool_audience(pool)}{pool.identity_provider}"
