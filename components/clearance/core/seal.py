"""Keeps a process of the sandbox on loopback. It guards Python's sockets, which every client and SDK uses.

It prevents accidents, and is no defence: a program that a check runs has sockets of its own.
"""

import socket
from collections.abc import Callable
from ipaddress import ip_address
from typing import Any


def seal() -> None:
    """From now on, another host raises `SealedError` before it is looked up or contacted."""
    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex"):
        setattr(socket, name, _guarded_lookup(getattr(socket, name)))
    for name in ("connect", "connect_ex"):
        setattr(socket.socket, name, _guarded_connect(getattr(socket.socket, name)))


def _guarded_lookup(lookup: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(host: str | bytes | None, *arguments: Any, **keywords: Any) -> Any:
        _require_loopback(host)
        return lookup(host, *arguments, **keywords)

    return guarded


def _guarded_connect(connect: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(self: socket.socket, address: Any) -> Any:
        if self.family in (socket.AF_INET, socket.AF_INET6):
            _require_loopback(address[0])
        return connect(self, address)

    return guarded


def _require_loopback(host: str | bytes | None) -> None:
    name = host.decode(errors="replace") if isinstance(host, bytes) else host or "localhost"
    try:
        is_loopback = ip_address(name).is_loopback
    except ValueError:
        is_loopback = name.lower() == "localhost"
    if not is_loopback:
        from clearance.core.service import SealedError

        raise SealedError
