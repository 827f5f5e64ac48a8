"""The token that CAPZ's pod really presents to Entra ID, as its Deployment shows it."""

from collections.abc import Iterable
from dataclasses import dataclass

from clearance.core.types import Json, dig
from clearance.kube.kinds import DEPLOYMENT, SERVICE_ACCOUNT, Ref
from clearance.kube.reader import Reader

_NAME, _NAMESPACE, _VOLUME = "capz-controller-manager", "capz-system", "azure-identity-token"
_PREFIX = "system:serviceaccount:"


@dataclass(frozen=True)
class Controller:
    subject: str
    audience: str


def account_of(subject: str) -> Ref | None:
    """None for a subject that is no ServiceAccount."""
    namespace, _, name = subject.removeprefix(_PREFIX).partition(":")
    return SERVICE_ACCOUNT.ref(namespace, name) if subject.startswith(_PREFIX) and name else None


def read_controller(reader: Reader, subjects: Iterable[str]) -> Controller | None:
    """Looked for beside the subjects, then where clusterctl installs it. It may raise `ApiError`."""
    namespaces = [account.namespace for account in map(account_of, subjects) if account]
    for namespace in dict.fromkeys([*namespaces, _NAMESPACE]):
        pod = dig(reader.get(DEPLOYMENT.ref(namespace, _NAME)), "spec", "template", "spec")
        if audience := pod and _audience(pod):
            return Controller(f"{_PREFIX}{namespace}:{pod.get('serviceAccountName') or 'default'}", audience)
    return None


def _audience(pod: Json) -> str | None:
    volumes = (volume for volume in pod.get("volumes") or () if volume["name"] == _VOLUME)
    sources = (source for volume in volumes for source in dig(volume, "projected", "sources") or ())
    return next(filter(None, (dig(source, "serviceAccountToken", "audience") for source in sources)), None)
