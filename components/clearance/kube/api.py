"""Requests to one Kubernetes API server."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from urllib.parse import urlencode

from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.http import NetworkError, RefusedCertificateError, Response, UntrustedTlsError
from clearance.core.internet import server_of
from clearance.core.types import Json, dig
from clearance.kube.kubeconfig import Access
from clearance.kube.transport import Channel, Transport

FIELD_MANAGER = "clearance"
DEFAULT_SECONDS = 30.0
_LONGEST_DETAIL = 500
# From U+007F to U+FFFF. Written as that range, it takes far longer to compile.
_NEEDS_ESCAPE = re.compile(r"[^\x00-\x7e\U00010000-\U0010ffff]")
_JSON = "application/json"
_ANYTHING = f"{_JSON}, */*"
_HEADERS = {"Accept": _ANYTHING, "User-Agent": FIELD_MANAGER}
_NO_TLS = "As in kubectl, no credential is sent to a `server` that is not https."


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
        self.server = server_of(self._base)
        self._transport = Transport(access)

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
        content_type: str = _JSON,
        accept: str = _ANYTHING,
    ) -> Json | None:
        url, content = self._url(path, query), None if body is None else _encoded(body)

        def send_over(channel: Channel) -> Response:
            headers = _HEADERS | channel.headers | {"Content-Type": content_type, "Accept": accept}
            headers["Accept-Encoding"] = "gzip"
            try:
                return channel.http.request(method, url, seconds=self._seconds, headers=headers, body=content)
            except NetworkError as failure:
                raise self._no_answer(failure, subject) from None

        response = send_over(channel := self._transport.current())
        if response.status == 401 and (renewed := self._transport.successor(channel)):
            response = send_over(channel := renewed)
        if response.status != 401:
            self._transport.note_success()
        if response.status == 404:
            return None
        answer = response.json()
        if response.status >= 300 or not isinstance(answer, dict):
            raise self._refusal(response.status, answer, subject, channel)
        return answer

    def events(self, path: str, subject: str, query: Mapping[str, str], seconds: int) -> Iterator[Json]:
        """The events of a watch, which the server ends after `seconds`."""
        url, channel = self._url(path, {**query, "timeoutSeconds": seconds}), self._transport.current()
        headers = _HEADERS | channel.headers
        try:
            for line in channel.http.lines(url, seconds=seconds + self._seconds, headers=headers):
                if dig(event := Response(200, {}, line).json(), "type") is None:
                    status = code if isinstance(code := dig(event, "code"), int) else 200
                    raise self._refusal(status, event, subject, channel)
                yield event
        except NetworkError as failure:
            raise self._no_answer(failure, subject) from None

    def _url(self, path: str, query: Mapping[str, str | int] | None) -> str:
        return f"{self._base}{path}?{urlencode(query)}" if query else self._base + path

    def _no_answer(self, failure: NetworkError, subject: str) -> ApiError:
        causes = {UntrustedTlsError: Cause.UNTRUSTED, RefusedCertificateError: Cause.REJECTED}
        cause = causes.get(type(failure), Cause.UNREACHABLE)
        return ApiError(cause, subject, f"The API server {self.server} cannot be used: {failure}.")

    def _refusal(self, status: int, answer: object, subject: str, channel: Channel) -> ApiError:
        if status < 300:
            message = f"The answer of {self.server} is cut off, or is not from a Kubernetes API server."
        elif status == 401:
            message = f"The API server {self.server} rejects the credential."
        else:
            detail = channel.conceal(str(dig(answer, "message") or "no reason given"))
            message = (
                f"The API server {self.server} answered {status}: {detail[:_LONGEST_DETAIL].rstrip('. ')}."
            )
        cause = {401: Cause.REJECTED, 403: Cause.FORBIDDEN}.get(status, Cause.FAILED)
        if cause is not Cause.FAILED and not self.access.has_tls:
            message = f"{message} {_NO_TLS}"
        return ApiError(cause, subject, message, status)


def _encoded(body: Json) -> bytes:
    """An apply patch is parsed as YAML, which refuses surrogate pairs, and raw control characters too."""
    text = json.dumps(body, ensure_ascii=False)
    return _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode()


@contextmanager
def unless_abandoned() -> Iterator[None]:
    """Honours the Kubernetes provider's switch for a cluster that is gone for good."""
    try:
        yield
    except ApiError as failure:
        is_abandoned = os.environ.get("PULUMI_K8S_DELETE_UNREACHABLE", "").lower() == "true"
        if failure.cause is not Cause.UNREACHABLE or not is_abandoned:
            raise
