"""The connections to one API server, with a credential that is renewed when it runs out."""

import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from clearance.core import clock
from clearance.core.http import PROXY_REMEDY, Http
from clearance.core.internet import proxy_for
from clearance.kube.kubeconfig import Access, KubeconfigError
from clearance.kube.login import authenticate

# A plugin may call an identity provider or open a browser, so a lasting refusal must not run it in a loop.
_PLUGIN_PAUSE_SECONDS = 10


@dataclass(frozen=True)
class Channel:
    """One login, and the pool that goes with its client certificate."""

    http: Http
    headers: dict[str, str] = field(repr=False)
    expires: datetime | None

    def conceal(self, text: str) -> str:
        """For what a server says, since it may repeat the request."""
        credential = self.headers.get("Authorization", "").partition(" ")[2]
        return text.replace(credential, "[secret]") if credential else text


class Transport:
    """Safe to share between threads. The constructor may raise `KubeconfigError`."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._channel = self._open()
        self._lock = threading.Lock()
        self._paused_until = -math.inf

    def current(self) -> Channel:
        channel = self._channel
        if channel.expires and channel.expires <= clock.now():
            return self.successor(channel) or channel
        return channel

    def successor(self, stale: Channel) -> Channel | None:
        """A later login than `stale`, if one is to be had now."""
        with self._lock:
            if self._channel is stale and self._may_renew():
                with suppress(KubeconfigError):
                    self._channel = self._open()
                if self._access.user.get("exec"):
                    self._paused_until = time.monotonic() + _PLUGIN_PAUSE_SECONDS
            return None if self._channel is stale else self._channel

    def note_success(self) -> None:
        """The next refusal is a new one, and deserves a renewal at once."""
        self._paused_until = -math.inf

    def _may_renew(self) -> bool:
        is_renewable = any(self._access.user.get(key) for key in ("exec", "tokenFile"))
        return is_renewable and self._access.has_tls and time.monotonic() >= self._paused_until

    def _open(self) -> Channel:
        login, cluster = authenticate(self._access), self._access.cluster
        try:
            proxy = str(cluster.get("proxy-url") or "") or proxy_for(str(cluster["server"]))
            http = Http(login.tls, proxy=proxy, server_name=str(cluster.get("tls-server-name") or ""))
        except ValueError:
            raise KubeconfigError(
                "The proxy for the kubeconfig's `server` cannot be used.", PROXY_REMEDY
            ) from None
        return Channel(http, login.headers, login.expires)
