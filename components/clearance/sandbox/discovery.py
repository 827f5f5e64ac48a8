"""Asks an API server where it serves a kind."""

from dataclasses import dataclass

from clearance.kube.api import Api
from clearance.kube.kinds import Kind


@dataclass(frozen=True)
class Served:
    kind: Kind
    namespaced: bool


class Discovery:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._served: dict[tuple[str, str], Served] = {}

    def find(self, api_version: str, name: str) -> Served | None:
        if (api_version, name) not in self._served:
            path = Kind(api_version, name, "").path().rstrip("/")
            for resource in (self._api.get(path, api_version) or {}).get("resources", []):
                if "/" not in resource["name"]:
                    kind = Kind(api_version, resource["kind"], resource["name"])
                    self._served[api_version, kind.name] = Served(kind, resource["namespaced"])
        return self._served.get((api_version, name))
