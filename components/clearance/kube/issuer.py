"""The issuer of the cluster's tokens, and whether a cloud can fetch its keys. Each domain judges that."""

import socket
import ssl
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import certifi

from clearance.core.http import Http, NetworkError, UntrustedTlsError
from clearance.core.internet import http_for, proxy_for, server_of
from clearance.core.service import SealedError
from clearance.core.types import Json, dig
from clearance.kube.api import Api
from clearance.kube.jwt import read_jwt
from clearance.kube.kinds import SERVICE_ACCOUNT, Ref
from clearance.kube.tokens import Token, request_token

_DISCOVERY = "/.well-known/openid-configuration"
_PRIVATE_ENDINGS = (".svc", ".local", ".internal", ".localhost", ".default")
_MATERIAL = ("kid", "kty", "n", "e", "crv", "x", "y")
_CURVES = {"P-256": "ES256", "P-384": "ES384", "P-521": "ES512"}
_SECONDS = 10.0
_ANY_ACCOUNT = SERVICE_ACCOUNT.ref("default", "default")
_UNUSABLE_AUDIENCE = "clearance.invalid"


@dataclass(frozen=True)
class Issuer:
    url: str
    """The `iss` of the cluster's tokens. Empty if the API server names none."""
    keys: tuple[Json, ...]
    """The public keys, as JWKs."""
    keys_url: str = ""
    """Where the API server says that they are."""
    signing_key: str = ""
    """The `kid` of a fresh token, if one was asked for. The other keys only verify older tokens."""

    @property
    def possible_signers(self) -> tuple[Json, ...]:
        return tuple(key for key in self.keys if key.get("kid") == self.signing_key) or self.keys


PARTLY_REMEDY = (
    "Publish every key, or let the kubeconfig's user request a token of the ServiceAccount default/default."
)


class Reach(StrEnum):
    PUBLIC = "public"
    """Anyone can fetch the cluster's signing key from it."""
    PARTLY = "partly"
    """It has only some of the cluster's keys, and which of them signs is not known."""
    PRIVATE = "private"
    """No cloud can fetch from this address."""
    FAULTY = "faulty"
    """It answers, but not with what a cloud needs."""
    UNKNOWN = "unknown"
    """This machine could not tell. A cloud may fare better."""


@dataclass(frozen=True)
class Publication:
    reach: Reach
    reason: str = ""
    """A clause about the issuer that never varies, such as `it is not an https URL`."""


class _NotPublishedError(Exception):
    def __init__(self, reach: Reach, reason: str) -> None:
        self.publication = Publication(reach, reason)


def read_issuer(api: Api, subject: str) -> Issuer:
    """What the API server itself says. It may raise `ApiError`."""
    document = api.get(_DISCOVERY, subject)
    keys = _keys(api.get("/openid/v1/jwks", subject))
    return Issuer(_text(document, "issuer"), keys, _text(document, "jwks_uri"))


def with_signing_key(issuer: Issuer, api: Api, accounts: Iterable[Ref] = ()) -> Issuer:
    """The API server lists every key that it accepts, so only a fresh token shows which one signs."""
    for account in (*accounts, _ANY_ACCOUNT) if len(issuer.keys) > 1 else ():
        token = request_token(api, account, _UNUSABLE_AUDIENCE, "")
        if isinstance(token, Token) and (parsed := read_jwt(token.value)):
            return replace(issuer, signing_key=_text(parsed.header, "kid"))
    return issuer


def algorithm(key: Json) -> str:
    """What Kubernetes signs with such a key, such as `RS256`. Empty for a key of another type."""
    return {"RSA": "RS256", "EC": _CURVES.get(str(key.get("crv")), "")}.get(str(key.get("kty")), "")


def why_private(url: str) -> str | None:
    """Why no cloud can fetch from `url`, as far as the address alone tells."""
    try:
        scheme, host = urlsplit(url).scheme, (urlsplit(url).hostname or "").rstrip(".")
    except ValueError:
        scheme = host = ""
    if scheme != "https" or not host:
        return "it is not an https URL"
    try:
        is_private = not ip_address(host).is_global
    except ValueError:
        is_private = "." not in host or host.endswith(_PRIVATE_ENDINGS)
    return f"{host} exists only inside a private network" if is_private else None


def check_publication(issuer: Issuer) -> Publication:
    """Fetch the issuer's documents as a cloud does: anonymously, from the internet."""
    try:
        document = _fetch(issuer.url.removesuffix("/") + _DISCOVERY)
        if _text(document, "issuer") != issuer.url:
            return Publication(Reach.FAULTY, "its discovery document names another issuer")
        published = _keys(_fetch(_keys_url(issuer, document)))
    except _NotPublishedError as failure:
        return failure.publication
    except SealedError as seal:
        return Publication(Reach.UNKNOWN, seal.cause)
    wanted, served = set(map(_material, issuer.possible_signers)), set(map(_material, published))
    if served and wanted <= served:
        return Publication(Reach.PUBLIC)
    if wanted & served:
        return Publication(
            Reach.PARTLY, "it lacks some of the cluster's keys, and no token showed which one signs"
        )
    return Publication(Reach.FAULTY, "it does not publish the key with which the cluster signs")


def _keys_url(issuer: Issuer, document: Any) -> str:
    """The document is anyone's, so it leads us to no server that the cluster has not named itself."""
    url = _text(document, "jwks_uri")
    if reason := why_private(url):
        raise _NotPublishedError(Reach.FAULTY, f"its `jwks_uri` is of no use to a cloud: {reason}")
    if url != issuer.keys_url and server_of(url) != server_of(issuer.url):
        raise _NotPublishedError(Reach.UNKNOWN, "its keys are on a server that the cluster does not name")
    return url


def _fetch(url: str) -> Any:
    # A proxy resolves names itself, and may sign for every server with a CA of the company.
    is_proxied = not why_private(url) and proxy_for(url) is not None
    if reason := why_private(url) or (None if is_proxied else _why_unroutable(url)):
        raise _NotPublishedError(Reach.PRIVATE, reason)
    try:
        response = (http_for(url) if is_proxied else Http(_public_roots())).request(
            "GET", url, seconds=_SECONDS
        )
    except UntrustedTlsError as failure:
        raise _NotPublishedError(Reach.FAULTY, str(failure)) from None
    except NetworkError as failure:
        raise _NotPublishedError(Reach.UNKNOWN, str(failure)) from None
    if response.status == 429 or response.status >= 500:
        raise _NotPublishedError(Reach.UNKNOWN, "it is overloaded or out of order")
    if response.status != 200:
        raise _NotPublishedError(Reach.FAULTY, f"it answers {response.status} to an anonymous request")
    return response.json()


def _why_unroutable(url: str) -> str | None:
    host = urlsplit(url).hostname
    try:
        addresses = [ip_address(found[4][0]) for found in socket.getaddrinfo(host, None)]
    except (OSError, ValueError):
        return None
    return None if any(a.is_global for a in addresses) else f"{host} has only private addresses"


@cache
def _public_roots() -> ssl.SSLContext:
    return ssl.create_default_context(cafile=certifi.where())


def _keys(key_set: Any) -> tuple[Json, ...]:
    keys = dig(key_set, "keys")
    return tuple(key for key in keys if isinstance(key, dict)) if isinstance(keys, list) else ()


def _material(key: Json) -> tuple[str, ...]:
    return tuple(str(key.get(name)) for name in _MATERIAL)


def _text(document: Any, key: str) -> str:
    value = dig(document, key)
    return value if isinstance(value, str) else ""
