"""Brings a stack's state to the form from which a run migrates it by itself."""

import base64
import json
import pickle
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from clearance.cluster.ledger_resource import LedgerProvider
from clearance.cluster.upkeep import reconnect
from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.state import as_secret, export_state, import_state, name_of, revealed
from clearance.core.types import Json
from clearance.kube.reader import Reader
from clearance.planning.ledger import Record, decode_records, encode_records
from clearance.spinnaker.read.accounts_file import PURPOSE
from clearance.upgrade.first_release import DOMAIN_OF, records_from

_CLUSTER, _DYNAMIC = "clearance:index:Cluster", "pulumi-python:dynamic/clearance"


def upgrade_stack(stack: str, folder: Path) -> bool:
    """False if there was nothing to do. No object in the cluster is changed."""
    if (state := export_state(stack, folder)) is None:
        remedy = f"Make `pulumi stack export --show-secrets --stack {stack}` work in the project's folder."
        raise ClearanceError(
            error("cluster.upgrade", f"stack/{stack}", "Its state could not be read.", remedy)
        )
    resources: list[Json] = state["deployment"].get("resources") or []
    before = json.dumps(resources)
    for cluster in [resource for resource in resources if resource["type"] == _CLUSTER]:
        resources += _first_ledgers(cluster, {resource["urn"]: resource for resource in resources})
    _retain_objects(resources)
    if json.dumps(resources) == before:
        return False
    import_state(stack, folder, state)
    return True


def _first_ledgers(cluster: Json, by_urn: Mapping[str, Json]) -> Iterator[Json]:
    """As release 9f53d85 stored them: a child of the `Cluster` for each component, and two lists of those."""
    name = name_of(cluster)
    identity = by_urn.get(_child_urn(cluster, "Check", f"{name}-identity"))
    if identity is None or _child_urn(cluster, "Check", f"{name}/ledgers") in by_urn:
        return
    if json.loads(revealed(identity["inputs"]).get("memory") or "{}").get("format"):
        return
    stack, project = cluster["urn"].removeprefix("urn:pulumi:").split("::")[:2]
    owner, slots = f"{project}/{stack}", {}
    for component in by_urn.values():
        kind = component["type"].removeprefix("clearance:index:")
        children = (
            [each for each in by_urn.values() if each.get("parent") == component["urn"]]
            if kind in DOMAIN_OF
            else []
        )
        written = [child for child in children if name_of(child).startswith(f"{name}/")]
        if written and (address := _address(children)):
            slot, domain = f"{kind}/{name_of(component)}", DOMAIN_OF[kind]
            slots[slot] = domain
            records = records_from(written, by_urn, name, domain, owner, Reader(reconnect(revealed(address))))
            props = address | {"__provider": _pickled(LedgerProvider()), "domain": domain}
            props |= {
                "owner": json.dumps({"name": owner}),
                "records": as_secret(encode_records(map(_shared, records))),
            }
            yield _dynamic(cluster, identity, "Ledger", f"{name}/{slot}", props)
    for listing in ("ledgers", "late-ledgers"):
        memory = as_secret(json.dumps({"slots": slots}))
        props = {"__provider": identity["inputs"]["__provider"], "memory": memory}
        yield _dynamic(cluster, identity, "Check", f"{name}/{listing}", props)


def _address(children: Sequence[Json]) -> Json | None:
    """How the component's guard or patches reach the cluster."""
    for outputs in (child.get("outputs", {}) for child in children):
        if revealed(outputs.get("connection")):
            return {key: outputs.get(key, "") for key in ("connection", "clusterUid")}
    return None


def _retain_objects(resources: Sequence[Json]) -> None:
    """The engine would delete an object without a look at its mark. A protected one could not be dropped."""
    for resource in resources:
        is_ours = re.search(r"clearance:index:\w+\$kubernetes:[^$]+::", resource["urn"])
        if is_ours and not (resource.get("external") or resource.get("retainOnDelete")):
            resource["retainOnDelete"] = True
            if "SpinnakerAccounts$kubernetes:core/v1:Secret::" in resource["urn"]:
                resource.pop("protect", None)
        elif resource["type"] == f"{_DYNAMIC}:Ledger" and resource.get("protect"):
            for props in (resource["inputs"], resource["outputs"]):
                records = decode_records(revealed(props["records"]))
                if (shared := list(map(_shared, records))) != records:
                    props["records"] = as_secret(encode_records(shared))


def _shared(record: Record) -> Record:
    """The Secret with clouddriver's file was an object of one stack's own."""
    return replace(
        record,
        places=tuple(replace(p, purpose=p.purpose or PURPOSE) if p.shared else p for p in record.places),
    )


def _dynamic(cluster: Json, like: Json, kind: str, name: str, props: Json) -> Json:
    return {
        "urn": _child_urn(cluster, kind, name),
        "custom": True,
        "id": "guard",
        "type": f"{_DYNAMIC}:{kind}",
        "inputs": props,
        "outputs": props,
        "parent": cluster["urn"],
        "dependencies": [like["urn"]],
        "provider": like["provider"],
    }


def _child_urn(parent: Json, kind: str, name: str) -> str:
    return "::".join(parent["urn"].split("::", 3)[:3]) + f"${_DYNAMIC}:{kind}::{name}"


def _pickled(provider: object) -> str:
    """Pulumi stores a dynamic provider so, which for ours comes to its import path."""
    return base64.b64encode(pickle.dumps(provider)).decode()
