"""HTTP with a deadline, bounded retries, a size limit, and failures sorted by what the user must do."""

import base64
import json
import ssl
import time
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from urllib3 import exceptions

MAX_BODY_BYTES = 256 * 2**20
PROXY_REMEDY = "Give an http, https or socks5 URL, with any user and password percent-encoded."
_ATTEMPTS = 4
# A server that says when to come back is shedding load, and gets as many tries as from kubectl.
_INVITED_ATTEMPTS = 11
_FIRST_BACKOFF_SECONDS = 0.2
_RETRIED_STATUSES = frozenset({429, 500, 502, 503, 504})
_PROXY_FAILED = "the proxy cannot be reached or refuses"


class NetworkError(Exception):
    """No answer came. The text is a clause that quotes nothing from the request and never varies."""


class UntrustedTlsError(NetworkError):
    """The server's certificate did not verify."""


class RefusedCertificateError(NetworkError):
    """The server ended the handshake over our client certificate."""


class _DroppedError(NetworkError):
    """The connection broke, which is worth another try."""


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)

    def json(self) -> Any:
        """The body as JSON, or None if it is something else."""
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            return None


class Http:
    """A pool that threads may share. It follows no redirect, so credentials stay with their host."""

    def __init__(
        self, tls: ssl.SSLContext, *, proxy: str | None = None, server_name: str | None = None
    ) -> None:
        options: dict[str, Any] = {"ssl_context": tls, "cert_reqs": tls.verify_mode, "maxsize": 16}
        if tls.verify_mode == ssl.CERT_NONE:
            # The user has asked for this, and the warning would repeat for every request.
            warnings.filterwarnings("ignore", category=exceptions.InsecureRequestWarning)
        if server_name:
            options["server_hostname"] = server_name
        self._has_proxy = bool(proxy)
        self._pool = _proxied(proxy, options) if proxy else urllib3.PoolManager(**options)

    def request(
        self,
        method: str,
        url: str,
        *,
        seconds: float,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
    ) -> Response:
        """Send a request that is safe to repeat. `seconds` covers all of its attempts."""
        deadline = time.monotonic() + seconds
        for attempt in count(1):
            pause = _FIRST_BACKOFF_SECONDS * 2 ** (attempt - 1)
            try:
                response = self._attempt(method, url, headers, body, deadline)
            except _DroppedError:
                if attempt >= _ATTEMPTS or time.monotonic() + pause >= deadline:
                    raise
            else:
                attempts = _ATTEMPTS
                if (wanted := _retry_after(response)) is not None:
                    attempts, pause = _INVITED_ATTEMPTS, max(wanted, _FIRST_BACKOFF_SECONDS)
                out_of_tries = attempt >= attempts or time.monotonic() + pause >= deadline
                if response.status not in _RETRIED_STATUSES or out_of_tries:
                    break
            time.sleep(pause)
        return response

    def lines(self, url: str, *, seconds: float, headers: Mapping[str, str]) -> Iterator[bytes]:
        """The lines of a response as they arrive, whatever its status. `seconds` is the longest silence."""
        try:
            with self._open("GET", url, headers, None, seconds) as raw:
                yield from raw
        except (exceptions.HTTPError, OSError) as failure:
            raise _classify(failure, self._has_proxy) from None

    def _attempt(
        self, method: str, url: str, headers: Mapping[str, str] | None, body: bytes | None, deadline: float
    ) -> Response:
        content = bytearray()
        try:
            with self._open(method, url, headers, body, max(deadline - time.monotonic(), 0.01)) as raw:
                while chunk := raw.read1(2**20):
                    content += chunk
                    if len(content) > MAX_BODY_BYTES:
                        raise NetworkError(f"its answer is larger than {MAX_BODY_BYTES // 2**20} MiB")
                    if time.monotonic() > deadline:
                        raise TimeoutError
                return Response(raw.status, raw.headers, bytes(content))
        except (exceptions.HTTPError, OSError, ValueError) as failure:
            raise _classify(failure, self._has_proxy) from None

    def _open(
        self, method: str, url: str, headers: Mapping[str, str] | None, body: bytes | None, seconds: float
    ) -> urllib3.BaseHTTPResponse:
        return self._pool.request(
            method,
            url,
            headers=headers,
            body=body,
            timeout=urllib3.Timeout(total=seconds),
            retries=False,
            redirect=False,
            preload_content=False,
        )


def is_plain_url(url: str) -> bool:
    """Whether the host is beyond doubt. After a raw `/`, `?` or `#` in a password, it is not."""
    try:
        parts = urlsplit(url)
        return bool(parts.hostname) and parts.port != 0 and url.count("@") == parts.netloc.count("@")
    except ValueError:
        return False


def _proxied(proxy: str, options: dict[str, Any]) -> urllib3.PoolManager:
    if not is_plain_url(proxy):
        raise ValueError("the proxy's URL is not valid")
    parts = urlsplit(proxy)
    address = parts.netloc.rpartition("@")[2]
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    if parts.scheme in ("socks5", "socks5h"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # As in Go, the proxy resolves names, which may exist only behind it.
        return SOCKSProxyManager(f"socks5h://{address}", user or None, password or None, **options)
    login = base64.b64encode(f"{user}:{password}".encode()).decode()
    headers = {"Proxy-Authorization": f"Basic {login}"} if user or password else {}
    return urllib3.ProxyManager(f"{parts.scheme}://{address}", proxy_headers=headers, **options)


def _retry_after(response: Response) -> int | None:
    value = response.headers.get("Retry-After", "")
    return int(value) if value.isdecimal() and len(value) < 9 else None


def _classify(failure: Exception, has_proxy: bool) -> NetworkError:
    tls = next(
        (cause for cause in (failure, *failure.args) if isinstance(cause, Exception) and _is_tls(cause)), None
    )
    if tls:
        return _classify_tls(tls)
    # A failure to connect is a subclass of the timeout, so the order matters.
    for kinds, clause in (
        ((exceptions.ProxyError, exceptions.NewConnectionError) if has_proxy else (), _PROXY_FAILED),
        (exceptions.NameResolutionError, "its name does not resolve"),
        (exceptions.NewConnectionError, "it does not accept connections"),
        ((exceptions.TimeoutError, TimeoutError), "it did not answer in time"),
        (ValueError, "its address or a credential holds characters that HTTP cannot carry"),
    ):
        if isinstance(failure, kinds):
            return NetworkError(clause)
    return _DroppedError("it closed the connection before its answer was complete")


def _is_tls(cause: Exception) -> bool:
    is_cut_off = isinstance(cause, ssl.SSLEOFError)
    return not is_cut_off and isinstance(
        cause, ssl.SSLError | urllib3.util.ssl_match_hostname.CertificateError
    )


def _classify_tls(cause: Exception) -> NetworkError:
    if isinstance(cause, ssl.SSLCertVerificationError):
        return UntrustedTlsError(f"its certificate is not trusted ({cause.verify_message.rstrip('.')})")
    if not isinstance(cause, ssl.SSLError):
        return UntrustedTlsError("its certificate is for another host name")
    if any(word in (cause.reason or "") for word in ("CERTIFICATE", "UNKNOWN_CA")):
        return RefusedCertificateError("it refuses the client certificate")
    return NetworkError("the TLS handshake failed, so it may not speak HTTPS")
