"""Reaches the cluster that a section names as its `target`."""

from dataclasses import replace
from pathlib import Path

from clearance.cluster.model import Target
from clearance.core.errors import ClearanceError
from clearance.core.unknown import is_unknown
from clearance.kube.api import Api
from clearance.kube.connection import Connection, locate_kubeconfig, read_uid


def reach(
    target: Target, home: Connection | None, project_dir: Path, key: str
) -> tuple[Connection | None, Api | None, str | None]:
    """The connection, the API and the cluster's UID. All are None while a kubeconfig is unknown."""
    if home is None or is_unknown([target.kubeconfig, target.context]):
        return None, None, None
    connection = Connection(locate_kubeconfig(target.kubeconfig, project_dir), target.context)
    if target.kubeconfig is None:
        connection = Connection(home.kubeconfig, target.context or home.context)
    try:
        return connection, (api := connection.open()), read_uid(api)
    except ClearanceError as failure:
        renamed = (replace(f, subject=f"{key}.target").at("target", *f.path) for f in failure.findings)
        raise ClearanceError(*renamed) from None
