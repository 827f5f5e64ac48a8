"""HTTP to the servers that accounts name."""

import threading
from base64 import b64encode
from collections.abc import Mapping

from clearance.core.findings import Finding, error
from clearance.core.http import Http, NetworkError, Response, UntrustedTlsError
from clearance.core.internet import http_for, server_of
from clearance.spinnaker.decide.job import StopError


class Web:
    """Keeps one pool for each server, which the accounts on that server share."""

    def __init__(self) -> None:
        self._pools: dict[tuple[str, bool], Http] = {}
        # Or every thread would load the trusted roots, which is slow.
        self._lock = threading.Lock()

    def request(
        self,
        kind: str,
        url: str,
        *,
        insecure: bool,
        seconds: float,
        headers: Mapping[str, str],
        body: bytes | None = None,
    ) -> Response:
        """`kind` starts the id of the finding, should no answer come."""
        method, server = "GET" if body is None else "POST", server_of(url)
        with self._lock:
            if (server, insecure) not in self._pools:
                self._pools[server, insecure] = http_for(server, verify=not insecure)
        try:
            return self._pools[server, insecure].request(
                method, url, seconds=seconds, headers=headers, body=body
            )
        except UntrustedTlsError as failure:
            remedy = "Renew the server's certificate, or name a bundle with its CA in SSL_CERT_FILE."
            finding = error(f"{kind}.untrusted", "", f"{server} cannot be used: {failure}.", remedy)
        except NetworkError as failure:
            finding = unreachable(kind, f"{server} cannot be used: {failure}.")
        raise StopError(finding)


def unreachable(kind: str, message: str) -> Finding:
    return error(f"{kind}.unreachable", "", message, "Check the address, and the network path to it.")


def basic(user: str, password: str) -> str:
    return f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"
