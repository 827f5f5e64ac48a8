"""Reaches third-party services as other tools on this machine do: with its roots and its proxy."""

import os
import ssl
from functools import cache
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import certifi

from clearance.core.http import Http


def http_for(url: str, *, verify: bool = True) -> Http:
    address = urlsplit(url)
    proxy = None if proxy_bypass_environment(address.netloc) else getproxies_environment().get(address.scheme)
    bundles = (os.environ.get(name) for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"))
    return Http(_trusting(*filter(None, bundles)) if verify else _trusting_anyone(), proxy=proxy)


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
