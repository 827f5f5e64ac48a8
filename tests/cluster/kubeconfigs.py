"""Parts of kubeconfigs, and the proxies that they may name."""

import base64
import json
import select
import socket
import socketserver
import threading
from contextlib import contextmanager
from http.client import parse_headers

from clearance.core.unknown import b64
from clearance.sandbox.pki import LOOPBACK


def cluster_of(server):
    return {"server": server.url, "certificate-authority-data": b64(server.ca_pem)}


def jwt(**claims):
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims, "unsigned"))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


@contextmanager
def tunnel(scheme, port):
    """An `http` or `socks5` proxy that leads to one loopback port, whatever it is asked for.

    Yields its own port, and the `(login, host)` of each connection.
    """
    asked = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            asked.append((_socks if scheme == "socks5" else _connect)(self.rfile, self.wfile))
            with socket.create_connection((LOOPBACK, port)) as upstream:
                other = {self.connection: upstream, upstream: self.connection}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(2**16):
                    other[ready].sendall(data)

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = True

        def handle_error(self, request, client_address):
            """Clients hang up when they have their answer."""

    with Server((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1], asked
        finally:
            server.shutdown()


def _connect(reader, writer):
    host = reader.readline().split()[1].decode().rpartition(":")[0]
    login = parse_headers(reader)["Proxy-Authorization"].removeprefix("Basic ")
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    return base64.b64decode(login).decode(), host


def _socks(reader, writer):
    def counted():
        return reader.read(reader.read(1)[0])

    reader.read(1), counted()
    writer.write(b"\x05\x02")
    reader.read(1)
    login = b":".join([counted(), counted()])
    writer.write(b"\x01\x00")
    host = counted().decode() if reader.read(4)[3] == 3 else socket.inet_ntoa(reader.read(4))
    reader.read(2)
    writer.write(b"\x05\x00\x00\x01" + bytes(6))
    return login.decode(), host
