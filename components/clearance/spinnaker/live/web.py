"""HTTP to the servers that accounts name."""

import ssl
import threading
from base64 import b64encode
from collections.abc import Mapping
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import certifi

from clearance.core.findings import Finding, error
from clearance.core.http import Http, NetworkError, Response, UntrustedTlsError
from clearance.spinnaker.live.job import StopError


class Web:
    """One pool for each way to connect, since loading the trusted roots is slow."""

    def __init__(self) -> None:
        self._pools: dict[tuple[bool, str | None], Http] = {}
        self._proxies = getproxies()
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
        try:
            pool = self._pool(url, insecure)
            return pool.request(method, url, seconds=seconds, headers=headers, body=body)
        except UntrustedTlsError as failure:
            remedy = "Renew the server's certificate, or add its CA to the bundle in SSL_CERT_FILE."
            finding = error(f"{kind}.untrusted", "", f"{server} cannot be used: {failure}.", remedy)
        except NetworkError as failure:
            finding = unreachable(kind, f"{server} cannot be used: {failure}.")
        raise StopError(finding)

    def _pool(self, url: str, insecure: bool) -> Http:
        parts = urlsplit(url)
        proxy = self._proxies.get(parts.scheme)
        proxy = proxy if proxy and not proxy_bypass(parts.hostname or "") else None
        with self._lock:
            if (insecure, proxy) not in self._pools:
                self._pools[insecure, proxy] = Http(_tls(insecure), proxy=proxy)
            return self._pools[insecure, proxy]


def _tls(insecure: bool) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if insecure:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    else:
        tls.load_default_certs()
        # Some builds of Python find no roots of the system's.
        tls.load_verify_locations(certifi.where())
    return tls


def unreachable(kind: str, message: str) -> Finding:
    return error(f"{kind}.unreachable", "", message, "Check the address, and the network path to it.")


def server_of(url: str) -> str:
    """The scheme, host and port, without any password in the URL."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def basic(user: str, password: str) -> str:
    return f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"
