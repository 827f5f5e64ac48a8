"""How to reach the stack's own cluster, in a form that can be stored and sent to a dynamic provider."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.types import Json, dig
from clearance.core.yamlfile import load_mapping
from clearance.kube import kubeconfig
from clearance.kube.api import Api, ApiError, Cause
from clearance.kube.identity import KEY
from clearance.kube.kinds import NAMESPACE
from clearance.kube.kubeconfig import Access, KubeconfigError

_KUBE_SYSTEM = NAMESPACE.ref("", "kube-system")
_POD_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Connection:
    kubeconfig: str | None = field(default=None, repr=False)
    """The contents, a path from the working directory, or None for the ambient one."""
    context: str | None = None

    def open(self) -> Api:
        try:
            return Api(self.access())
        except KubeconfigError as problem:
            finding = error("cluster.kubeconfig", f"{KEY}.{problem.key}", problem.message, problem.remedy)
            raise ClearanceError(finding.at(problem.key)) from None

    def access(self) -> Access:
        if self.kubeconfig is None:
            return self._ambient_access()
        if kubeconfig.is_contents(self.kubeconfig):
            contents = load_mapping(self.kubeconfig, f"{KEY}.kubeconfig", last_wins=True)
            return kubeconfig.select(contents.value, self.context)
        path = Path(self.kubeconfig).expanduser()
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a value that is too long)
            # Not quoted: it may be a credential that was meant as the contents.
            raise KubeconfigError(
                "This is neither the path of a file nor the contents of a kubeconfig.",
                "Correct the path, which starts at the project folder, or give the YAML itself.",
            )
        return kubeconfig.select(kubeconfig.read_files([path]), self.context)

    def _ambient_access(self) -> Access:
        if files := kubeconfig.ambient_files():
            return kubeconfig.select(kubeconfig.read_files(files), self.context)
        if (host := os.environ.get("KUBERNETES_SERVICE_HOST")) and not self.context:
            address = f"[{host}]" if ":" in host else host
            server = f"https://{address}:{os.environ.get('KUBERNETES_SERVICE_PORT', '443')}"
            cluster = {"server": server, "certificate-authority": str(_POD_ACCOUNT / "ca.crt")}
            return Access(cluster, {"tokenFile": str(_POD_ACCOUNT / "token")})
        raise KubeconfigError(
            "No kubeconfig was found.", "Set this key or KUBECONFIG, or create ~/.kube/config."
        )

    def to_json(self) -> Json:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Json) -> "Connection":
        return cls(**data)


def read_uid(api: Api) -> str | None:
    """That of `kube-system`. None where RBAC hides it."""
    try:
        namespace = api.get(_KUBE_SYSTEM.path, KEY)
    except ApiError as failure:
        if failure.cause is Cause.FORBIDDEN:
            return None
        raise
    if not (uid := dig(namespace, "metadata", "uid")):
        raise ApiError(Cause.FAILED, KEY, f"{api.server} has no `kube-system`, so it is not an API server.")
    return str(uid)


def has_ambient_cluster() -> bool:
    return bool(kubeconfig.ambient_files() or os.environ.get("KUBERNETES_SERVICE_HOST"))


def locate_kubeconfig(value: str | None, project_dir: Path) -> str | None:
    """A relative path stays relative, so that state from one checkout works in another."""
    if value is None or kubeconfig.is_contents(value) or value.startswith("~") or Path(value).is_absolute():
        return value
    return os.path.relpath(project_dir / value)
