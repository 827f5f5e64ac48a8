"""An outside service that a live check asks, and the refusal that ends such a check."""

import json
import threading
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import urlencode

from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, error, skipped
from clearance.core.http import Http, NetworkError, Response, UntrustedTlsError
from clearance.core.internet import http_for, server_of
from clearance.core.propagation import Attempt
from clearance.core.types import Json

_TRUST_REMEDY = "Renew the server's certificate, or name a bundle with its CA in SSL_CERT_FILE."


class Refused(Exception):  # noqa: N818 (a skipped check ends this way too, and is no error)
    """Ends a live check early. Whoever catches it gives the finding its subject."""

    def __init__(self, finding: Finding, *, may_be_delay: bool = False) -> None:
        super().__init__(finding.message)
        self.finding, self.may_be_delay = finding, may_be_delay

    def about(self, subject: str) -> Finding:
        return replace(self.finding, subject=subject)

    def attempt(self, subject: str) -> Attempt:
        return Attempt([self.about(subject)], self.may_be_delay)


class SealedError(Refused, ClearanceError):
    """Skips a check, and stops anything else. It is no `OSError`, so nobody retries it as an outage."""

    # The address is left out, since it may be a secret value.
    cause = "the sandbox allows only loopback addresses"

    def __init__(self) -> None:
        check = "sandbox.sealed"
        remedy = "Run it with `clearance sandbox exec --online`, or outside the sandbox."
        self.finding, self.may_be_delay = skipped(check, "", f"Not checked: {self.cause}.", remedy), False
        message = f"A server is out of reach: {self.cause}."
        ClearanceError.__init__(self, error(check, "sandbox", message, remedy))


@dataclass(kw_only=True)
class Service:
    """Threads may share it. Its findings quote nothing of an answer, which may echo a credential."""

    url: str = ""
    """What each request's path is added to. Empty where each request gives a whole URL."""
    seconds: float = 0
    """For a request that states no time of its own."""
    unreachable: str
    """The check that an outage fails."""
    remedy: str
    untrusted: str = ""
    """The check that an untrusted certificate fails, if it is another."""
    _pools: dict[tuple[str, bool], Http] = field(default_factory=dict, init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def request(
        self,
        path: str,
        authorization: str = "",
        *,
        form: Mapping[str, str] | None = None,
        document: Json | None = None,
        seconds: float = 0,
        insecure: bool = False,
    ) -> Response:
        """POST the form or the JSON document, or else GET. Raises `Refused` if no answer comes."""
        url, headers, body = self.url + path, {"Authorization": authorization} if authorization else {}, None
        if form is not None or document is not None:
            body = (json.dumps(document) if form is None else urlencode(form)).encode()
            encoding = "json" if form is None else "x-www-form-urlencoded"
            headers |= {"Accept": "application/json", "Content-Type": f"application/{encoding}"}
        try:
            return self._pool(server_of(url), insecure).request(
                "GET" if body is None else "POST",
                url,
                seconds=seconds or self.seconds,
                headers=headers,
                body=body,
            )
        except NetworkError as failure:
            finding = self.outage(str(failure), url).finding
            if isinstance(failure, UntrustedTlsError):
                finding = replace(finding, check=self.untrusted or self.unreachable, remedy=_TRUST_REMEDY)
            raise Refused(finding) from None

    def outage(self, clause: str = "it did not answer in time", url: str = "") -> Refused:
        message = f"It could not be verified, since {server_of(url or self.url)} cannot be used: {clause}."
        return Refused(error(self.unreachable, "", message, self.remedy))

    def unexpected(self, response: Response, name: str) -> Refused:
        is_ok = response.status == 200
        return self.outage(f"its answer is not that of {name}" if is_ok else f"it answered {response.status}")

    def _pool(self, server: str, insecure: bool) -> Http:
        # Without the lock, every thread would load the trusted roots, which is slow.
        with self._lock:
            if (server, insecure) not in self._pools:
                self._pools[server, insecure] = http_for(server, verify=not insecure)
            return self._pools[server, insecure]


def basic(user: str, password: str) -> str:
    return f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"
