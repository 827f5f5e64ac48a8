"""Reaches third-party services as other tools on this machine do: with its roots and its proxy."""

import os
import ssl
from contextlib import suppress
from functools import cache
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import certifi

from clearance.core.http import Http


def http_for(url: str, *, verify: bool = True) -> Http:
    bundles = (os.environ.get(name) for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"))
    return Http(_trusting(*filter(None, bundles)) if verify else _trusting_anyone(), proxy=proxy_for(url))


def server_of(url: str) -> str:
    """The scheme, host and port, without any password in the URL."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def proxy_for(url: str) -> str | None:
    """By `HTTPS_PROXY` and `NO_PROXY`. As in Go, `NO_PROXY` may hold networks, and loopback is direct."""
    address = urlsplit(url)
    proxies = getproxies_environment()
    if (proxy := proxies.get(address.scheme)) is None or address.hostname == "localhost":
        return None
    exempt = ",".join([proxies.get("no", ""), "127.0.0.0/8", "::1"])
    if proxy_bypass_environment(address.netloc, proxies) or _is_in_networks(address.hostname or "", exempt):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_in_networks(host: str, networks: str) -> bool:
    for network in networks.split(","):
        with suppress(ValueError):
            if ip_address(host) in ip_network(network.strip(), strict=False):
                return True
    return False


@cache
def _trusting(*bundles: str) -> ssl.SSLContext:
    """Cached, since loading the public roots takes longer than most checks."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.load_default_certs()
    for bundle in filter(os.path.isfile, {certifi.where(), *bundles}):
        tls.load_verify_locations(bundle)
    return tls


def _trusting_anyone() -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    return tls
