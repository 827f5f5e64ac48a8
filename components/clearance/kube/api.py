"""Requests to one Kubernetes API server."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import StrEnum
from urllib.parse import urlencode

from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.http import Http, NetworkError, RefusedCertificateError, Response, UntrustedTlsError
from clearance.core.internet import proxy_for, server_of
from clearance.core.types import Json, dig
from clearance.kube.kubeconfig import Access, KubeconfigError
from clearance.kube.login import authenticate

FIELD_MANAGER = "clearance"
DEFAULT_SECONDS = 30.0
_LONGEST_DETAIL = 500
_RENEWABLE = ("auth-provider", "exec", "tokenFile")


class Cause(StrEnum):
    UNREACHABLE = "unreachable"
    UNTRUSTED = "untrusted"
    REJECTED = "rejected"
    """The credential is not accepted (401)."""
    FORBIDDEN = "forbidden"
    """403: from RBAC, or from an admission rule. See `ApiError.by_rbac`."""
    FAILED = "failed"


_REMEDIES = {
    Cause.UNREACHABLE: "Check the server address in the kubeconfig, and the network path to it.",
    Cause.UNTRUSTED: "Put the cluster's current CA in the kubeconfig, or set `tls-server-name`.",
    Cause.REJECTED: "Log in again, or put a current credential in the kubeconfig.",
    Cause.FORBIDDEN: "Grant this access to the kubeconfig's user.",
    Cause.FAILED: "Correct what the server names, or try again when it is healthy.",
}


class ApiError(ClearanceError):
    def __init__(self, cause: Cause, subject: str, message: str, status: int = 0) -> None:
        self.cause, self.message, self.status = cause, message, status
        self.remedy = _REMEDIES[cause]
        super().__init__(error(f"cluster.{cause}", subject, message, self.remedy))

    @property
    def by_rbac(self) -> bool:
        """Admission rules can answer 403 too, but only the authorizer says `User ... cannot`."""
        return self.cause is Cause.FORBIDDEN and 'forbidden: User "' in self.message


class Api:
    """Safe to share between threads. The constructor may raise `KubeconfigError`."""

    server: str
    """The address without any password or path, for messages."""

    def __init__(self, access: Access, seconds: float = DEFAULT_SECONDS) -> None:
        self.access = access
        self._base = str(access.cluster["server"]).rstrip("/")
        self._seconds = seconds
        self._log_in()

    def get(self, path: str, subject: str, query: Mapping[str, str | int] | None = None) -> Json | None:
        """None on 404. `subject` names what is asked for, should it fail."""
        return self.send("GET", path, subject, query=query)

    def merge_patch(self, path: str, subject: str, patch: Json, *, dry_run: bool = False) -> Json | None:
        """None on 404: a merge patch never creates its target."""
        query = {"fieldManager": FIELD_MANAGER} | ({"dryRun": "All"} if dry_run else {})
        return self.send(
            "PATCH", path, subject, patch, query=query, content_type="application/merge-patch+json"
        )

    def apply(self, path: str, subject: str, manifest: Json, query: Mapping[str, str]) -> Json | None:
        """Server-side apply. None if the kind or the namespace does not exist."""
        return self.send(
            "PATCH", path, subject, manifest, query=query, content_type="application/apply-patch+yaml"
        )

    def send(
        self,
        method: str,
        path: str,
        subject: str,
        body: Json | None = None,
        *,
        query: Mapping[str, str | int] | None = None,
        content_type: str = "application/json",
    ) -> Json | None:
        try:
            response = self._http.request(
                method,
                self._url(path, query),
                seconds=self._seconds,
                headers=self._headers | {"Content-Type": content_type},
                body=None if body is None else json.dumps(body).encode(),
            )
        except NetworkError as failure:
            raise self._no_answer(failure, subject) from None
        if response.status == 401 and self._renewed():
            return self.send(method, path, subject, body, query=query, content_type=content_type)
        self._has_worked |= response.status != 401
        if response.status == 404:
            return None
        answer = response.json()
        if response.status >= 300 or not isinstance(answer, dict):
            raise self._refusal(response, subject)
        return answer

    def events(self, path: str, subject: str, query: Mapping[str, str], seconds: int) -> Iterator[Json]:
        """The events of a watch, which the server ends after `seconds`."""
        url = self._url(path, {**query, "timeoutSeconds": seconds})
        try:
            for line in self._http.lines(url, seconds=seconds + self._seconds, headers=self._headers):
                part = Response(200, {}, line)
                if dig(event := part.json(), "type") is None:
                    raise self._refusal(replace(part, status=dig(event, "code") or 200), subject)
                yield event
        except NetworkError as failure:
            raise self._no_answer(failure, subject) from None

    def _log_in(self) -> None:
        tls, headers = authenticate(self.access)
        proxy, server_name = (
            str(self.access.cluster.get(key) or "") for key in ("proxy-url", "tls-server-name")
        )
        try:
            self.server = server_of(self._base)
            self._http = Http(tls, proxy=proxy or proxy_for(self._base), server_name=server_name)
        except (ValueError, ImportError):
            remedy = "Correct the URL. A SOCKS proxy needs the package PySocks."
            raise KubeconfigError("The kubeconfig's `server` or its proxy cannot be used.", remedy) from None
        self._headers = headers | {"Accept": "application/json, */*", "User-Agent": FIELD_MANAGER}
        self._has_worked = False

    def _renewed(self) -> bool:
        """A token from a plugin or a file can expire in the middle of a long run."""
        if not self._has_worked or not any(self.access.user.get(key) for key in _RENEWABLE):
            return False
        try:
            self._log_in()
        except KubeconfigError:
            return False
        return True

    def _url(self, path: str, query: Mapping[str, str | int] | None) -> str:
        return f"{self._base}{path}?{urlencode(query)}" if query else self._base + path

    def _no_answer(self, failure: NetworkError, subject: str) -> ApiError:
        causes = {UntrustedTlsError: Cause.UNTRUSTED, RefusedCertificateError: Cause.REJECTED}
        cause = causes.get(type(failure), Cause.UNREACHABLE)
        return ApiError(cause, subject, f"The API server {self.server} cannot be used: {failure}.")

    def _refusal(self, response: Response, subject: str) -> ApiError:
        status = response.status
        if status == 401:
            return ApiError(
                Cause.REJECTED, subject, f"The API server {self.server} rejects the credential.", status
            )
        if status < 300:
            message = f"The answer of {self.server} is cut off, or is not from a Kubernetes API server."
            return ApiError(Cause.FAILED, subject, message, status)
        detail = str(dig(response.json(), "message") or "no reason given")[:_LONGEST_DETAIL].rstrip(". ")
        cause = Cause.FORBIDDEN if status == 403 else Cause.FAILED
        return ApiError(cause, subject, f"The API server {self.server} answered {status}: {detail}.", status)
