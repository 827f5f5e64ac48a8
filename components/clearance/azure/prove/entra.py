"""Asks Entra ID for a token through MSAL, Microsoft's own library. The token is thrown away."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from cryptography.hazmat.primitives import hashes, serialization

from clearance.azure.model.config import AzureConfig, Environment
from clearance.azure.prove import aadsts
from clearance.azure.read.certificate import Bundle, read_bundle
from clearance.azure.read.sign_in import CERTIFICATE, SignIn
from clearance.core.findings import Finding, error, ok
from clearance.core.http import Http, NetworkError, Response
from clearance.core.internet import http_for
from clearance.core.types import dig

_NOT_ENTRA = "its answer is not that of Entra ID"
_CLOUDS: dict[Environment, tuple[str, str]] = {
    "AzurePublicCloud": ("https://login.microsoftonline.com", "https://management.core.windows.net/"),
    "AzureChinaCloud": ("https://login.chinacloudapi.cn", "https://management.core.chinacloudapi.cn"),
    "AzureUSGovernmentCloud": (
        "https://login.microsoftonline.us",
        "https://management.core.usgovcloudapi.net",
    ),
}


@dataclass(frozen=True)
class Authority:
    """Made from the stack's config alone, so that nothing in the cluster can redirect a password."""

    host: str
    audience: str
    seconds: float

    @classmethod
    def of(cls, config: AzureConfig) -> "Authority":
        host, audience = _CLOUDS[config.environment]
        return cls((config.authority_host or host).rstrip("/"), audience, config.timeout_seconds)

    def connect(self) -> Http:
        return http_for(self.host)

    def unreachable(self, subject: str, cause: str) -> Finding:
        return error(
            "azure.authority-unreachable",
            subject,
            f"The credential could not be verified at {self.host}: {cause}.",
            "Check the network path, HTTPS_PROXY and SSL_CERT_FILE. `verify: false` writes it unverified.",
        )


def sign_in(authority: Authority, http: Http, credential: SignIn, subject: str) -> Finding:
    import msal  # type: ignore[import-untyped]

    try:
        application = msal.ConfidentialClientApplication(
            credential.client_id,
            _proof(credential),
            authority=f"{authority.host}/{credential.tenant_id}",
            http_client=_Transport(http, time.monotonic() + authority.seconds),
            instance_discovery=False,
            # Otherwise an environment variable could send MSAL to the metadata service for a region.
            azure_region=False,
        )
        answer = application.acquire_token_for_client([f"{authority.audience}/.default"])
    except _RejectedError as rejection:
        return aadsts.explain(rejection.answer, subject)
    except NetworkError as failure:
        return authority.unreachable(subject, str(failure))
    except (ValueError, LookupError, TypeError, AttributeError):
        # MSAL's own text quotes the answer, which may echo the request.
        answer = {}
    if not answer.get("access_token"):
        return authority.unreachable(subject, _NOT_ENTRA)
    return ok("azure.verified", subject, f"The credential obtained a token from {authority.host}.")


def _proof(credential: SignIn) -> str | dict[str, str] | None:
    if credential.type != CERTIFICATE:
        return credential.secret
    bundle = read_bundle(credential.secret or "", "")
    assert isinstance(bundle, Bundle), "an identity with a bad certificate is held before it is verified"
    key = bundle.key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return {"private_key": key.decode(), "thumbprint": bundle.leaf.fingerprint(hashes.SHA1()).hex()}


class _RejectedError(Exception):
    def __init__(self, answer: Mapping[str, Any]) -> None:
        super().__init__()
        self.answer = answer


@dataclass(frozen=True)
class _Reply:
    text: str
    headers: Mapping[str, str]
    status_code: int = 200


@dataclass(frozen=True)
class _Transport:
    """MSAL's HTTP client. Its default has no overall deadline, and repeats a password after a redirect."""

    http: Http
    deadline: float

    def get(self, url: str, **_options: Any) -> _Reply:
        return _reply(self.http.request("GET", url, seconds=self.deadline - time.monotonic()))

    def post(self, url: str, data: Mapping[str, str], headers: Mapping[str, str], **_options: Any) -> _Reply:
        headers = {**headers, "Content-Type": "application/x-www-form-urlencoded"}
        seconds, body = self.deadline - time.monotonic(), urlencode(data).encode()
        return _reply(self.http.request("POST", url, seconds=seconds, headers=headers, body=body))


def _reply(response: Response) -> _Reply:
    """Refusals are taken here, since MSAL drops the code of one that comes from the tenant's look-up."""
    answer = response.json()
    if response.status == 200 and isinstance(answer, dict):
        return _Reply(json.dumps(answer), response.headers)
    if response.status in (400, 401, 403) and dig(answer, "error"):
        raise _RejectedError(answer)
    raise NetworkError(_NOT_ENTRA if response.status == 200 else f"it answered {response.status}")
