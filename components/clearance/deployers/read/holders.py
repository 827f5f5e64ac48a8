"""Who holds a token: the Secrets that contain it, and the Deployments that have yet to load its successor."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from datetime import datetime
from typing import Self

from clearance.core.refs import Ref
from clearance.core.types import Json, dig
from clearance.deployers.read.tokens import TOKEN_TYPE, Token, moment
from clearance.graph.objects import HELM_RECORD
from clearance.graph.users import users_of
from clearance.kube.api import ApiError, Cause
from clearance.kube.kinds import DEPLOYMENT, SECRET
from clearance.kube.metadata import annotations
from clearance.kube.reader import Reader, list_all
from clearance.kube.rollout import LOADED_REVISION, rollout_fault

_JWT = re.compile(rb"eyJ[\w-]+\.[\w-]+\.[\w-]+")
_RESTARTED = "kubectl.kubernetes.io/restartedAt"


class Holders:
    def __init__(self, secrets: Iterable[Json], reader: Reader) -> None:
        self._reader = reader
        self._users: dict[Ref, list[Ref] | None] = {}
        self._by_token: dict[str, dict[Ref, Json]] = defaultdict(dict)
        for secret in (each for each in secrets if each.get("type") != TOKEN_TYPE):
            for value in (secret.get("data") or {}).values():
                for token in _JWT.findall(base64.b64decode(value)):
                    self._by_token[token.decode()][SECRET.ref_of(secret)] = secret

    @classmethod
    def read(cls, reader: Reader, namespaces: Set[str]) -> Self:
        """Of the whole cluster or, where RBAC forbids that, of `namespaces`."""

        def listed(namespace: str) -> list[Json]:
            # Not through the reader, or `watch` would wake for every Secret in the cluster.
            listing = list_all(reader.api, SECRET, namespace, {"fieldSelector": f"type!={HELM_RECORD}"})
            return listing.items if listing else []

        try:
            return cls(listed(""), reader)
        except ApiError as failure:
            if failure.cause is not Cause.FORBIDDEN:
                raise
        return cls((secret for namespace in sorted(namespaces) for secret in listed(namespace)), reader)

    def of(self, token: Token) -> list[Ref]:
        """The Spinnaker operator leaves earlier Secrets behind. Those that nothing mounts do not count."""
        found = self._by_token.get(token.value, {})
        users = self._loaders(found)
        return sorted(ref for ref in found if users.get(ref) != [])

    def still_loading(self, token: Token, since: datetime) -> Iterator[str]:
        """A clause for each Deployment whose pods may be older than the delivery of `token`."""
        found = self._by_token.get(token.value, {})
        for secret, users in self._loaders(found).items():
            if users is None:
                yield f"the Deployments in {secret.namespace} cannot be listed"
            for ref, live in self._reader.find(u for u in users or () if u.kind == DEPLOYMENT).items():
                template = annotations(dig(live, "spec", "template"))
                restarted = moment(template.get(_RESTARTED))
                is_current = template.get(LOADED_REVISION) == annotations(found[secret])[LOADED_REVISION]
                if not (is_current or (restarted and restarted >= since)):
                    yield f"{ref} has not been restarted since the new token was delivered"
                elif fault := rollout_fault(live):
                    yield f"the rollout of {ref} is not complete: {fault}"

    def _loaders(self, secrets: Mapping[Ref, Json]) -> dict[Ref, list[Ref] | None]:
        """The users of those that are read once, at the start. Every team's token is in the same few."""
        refs = [ref for ref, secret in secrets.items() if LOADED_REVISION in annotations(secret)]
        self._users |= users_of([ref for ref in refs if ref not in self._users], self._reader)
        return {ref: self._users[ref] for ref in refs}
