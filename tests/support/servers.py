"""Loopback servers that stand for third-party APIs and for faults."""

import json
import socket
import ssl
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from clearance.sandbox import pki


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))


@dataclass
class Reply:
    status: int = 200
    body: object = field(default_factory=dict)
    """Bytes, or anything that JSON can hold."""
    headers: dict = field(default_factory=dict)
    cut_off: bool = False


@dataclass
class Server:
    url: str
    port: int
    requests: list
    ca_pem: str | None


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""


@contextmanager
def serve(answer, *, tls=False):
    """`answer` takes a `Request` and returns a `Reply`. With `tls`, a fresh CA signs for loopback."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            request = Request(
                self.command,
                self.path,
                self.headers,
                self.rfile.read(int(self.headers["Content-Length"] or 0)),
            )
            requests.append(request)
            reply = answer(request)
            body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            self.send_response(reply.status)
            for name, value in (
                {"Content-Type": "application/json", "Content-Length": len(body)} | reply.headers
            ).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if reply.cut_off else body)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = handle_any  # noqa: N815

        def log_message(self, *_):
            pass

    with _Server((pki.LOOPBACK, 0), Handler) as server:
        authority = pki.issue("Test CA") if tls else None
        if authority:
            context = _server_context(pki.issue("server", authority, hosts=[pki.LOOPBACK, "localhost"]))
            server.socket = context.wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http{'s' * tls}://{pki.LOOPBACK}:{server.server_port}"
        try:
            yield Server(url, server.server_port, requests, authority and authority.certificate_pem)
        finally:
            server.shutdown()


@contextmanager
def silent_port():
    """Accepts connections, and never answers."""
    with socket.create_server((pki.LOOPBACK, 0), backlog=256) as listener:
        yield listener.getsockname()[1]


@contextmanager
def closed_port():
    """Refuses connections, and stays ours meanwhile."""
    with socket.socket() as bound:
        bound.bind((pki.LOOPBACK, 0))
        yield bound.getsockname()[1]


def _server_context(pair):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(pair.certificate_pem + pair.key_pem)
        file.flush()
        context.load_cert_chain(file.name)
    return context
