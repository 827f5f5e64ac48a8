"""One loopback cloud. Google's and Azure's services add their routes to it.

Its port speaks TLS, plain HTTP and CONNECT. As a proxy it leads only to itself, under the names in `hosts`,
so a client with `environment` can use real addresses and still never leaves this machine.
"""

import json
import re
import socket
import ssl
import threading
import time
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from clearance.sandbox import pki
from tests.support.servers import Reply, Request

ISSUER = "https://oidc.cloud.test"
"""A public-looking issuer, which `publish` serves."""

_TLS_HANDSHAKE = b"\x16"


class Cloud:
    def __init__(self, port, ca_file):
        self.url = f"https://{pki.LOOPBACK}:{port}"
        self.plain_url = f"http://{pki.LOOPBACK}:{port}"
        self.ca_file = str(ca_file)
        self.requests = []
        self.refused_hosts = []
        """What clients asked the proxy for in vain."""
        self.latency = 0.0
        """Seconds that each answer takes."""
        self.propagation = 0.0
        """Seconds until what is added to a `Spreading` counts."""
        self.interfere = lambda request: None
        """Returns a `Reply` to give in place of the service's, as in an outage."""
        self.published = {}
        """The JWKs that a service would fetch, by issuer."""
        self._routes = []

    @property
    def environment(self):
        proxying = {"https_proxy": self.plain_url, "no_proxy": f"{pki.LOOPBACK},localhost"}
        trust = {"SSL_CERT_FILE": self.ca_file, "REQUESTS_CA_BUNDLE": self.ca_file}
        return proxying | {name.upper(): value for name, value in proxying.items()} | trust

    def route(self, method, pattern, handler):
        """`handler` takes the `Request` and the pattern's groups, and returns a `Reply`. The last wins."""
        self._routes.insert(0, (method, re.compile(pattern), handler))

    def publish(self, keys, **document):
        """Serve these JWKs at `ISSUER`. `document` overrides fields of the discovery document."""
        document = {"issuer": ISSUER, "jwks_uri": f"{ISSUER}/keys"} | document
        self.published[document["issuer"]] = list(keys)
        self.route("GET", r"/\.well-known/openid-configuration", lambda _: Reply(body=document))
        self.route("GET", "/keys", lambda _: Reply(body={"keys": list(keys)}))

    def answer(self, request):
        self.requests.append(request)
        time.sleep(self.latency)
        return self.interfere(request) or self.dispatch(request)

    def dispatch(self, request):
        for method, pattern, handler in self._routes:
            if method == request.method and (match := pattern.fullmatch(unquote(request.path))):
                return handler(request, *match.groups())
        return Reply(
            404, {"error": {"code": 404, "message": f"No route for {request.method} {request.path}"}}
        )


class Spreading:
    """A set whose additions count only after the cloud's `propagation`. Removals count at once."""

    def __init__(self, cloud):
        self._cloud, self._effective_from = cloud, {}

    def add(self, entry, *, at_once=False):
        self._effective_from.setdefault(entry, time.monotonic() + (0 if at_once else self._cloud.propagation))

    def discard(self, entry):
        self._effective_from.pop(entry, None)

    def written(self):
        """What the management API shows."""
        return set(self._effective_from.copy())

    def effective(self):
        return {entry for entry in self.written() if self.is_effective(entry)}

    def is_effective(self, entry):
        return self._effective_from.get(entry, float("inf")) <= time.monotonic()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        if self.request.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE:
            self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        super().setup()

    def finish(self):
        super().finish()
        self.request.close()

    def do_CONNECT(self):
        host = self.path.rpartition(":")[0]
        if host not in self.server.hosts:
            self.server.cloud.refused_hosts.append(host)
            self.send_error(403)
            return
        self.send_response(200)
        self.end_headers()
        self.setup()
        self.close_connection = False

    def handle_any(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        reply = self.server.cloud.answer(Request(self.command, self.path, self.headers, body))
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(content)} | reply.headers
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any  # noqa: N815

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """Clients hang up without notice."""


@cache
def _certificates(*hosts):
    """Once in a process, since a client that meets a new CA file loads all public roots again."""
    authority = pki.issue("Loopback cloud CA")
    return authority, pki.issue("cloud", authority, hosts=[pki.LOOPBACK, "localhost", *hosts])


@contextmanager
def loopback_cloud(folder, hosts=()):
    """`hosts` are the real names under which it also answers, through its proxy."""
    hosts = [ISSUER.removeprefix("https://"), *hosts]
    authority, pair = _certificates(*hosts)
    (folder / "cloud-ca.pem").write_text(authority.certificate_pem)
    (folder / "cloud.pem").write_text(pair.certificate_pem + pair.key_pem)
    with _Server((pki.LOOPBACK, 0), _Handler) as server:
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(folder / "cloud.pem")
        server.hosts, server.cloud = hosts, Cloud(server.server_port, folder / "cloud-ca.pem")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.cloud
        finally:
            server.shutdown()
