"""Istio's Gateway: each server that ends TLS. Its Secrets are in the namespace of the gateway's pods."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from clearance.certificates.read.serving import first_come
from clearance.certificates.read.use import Demand, Loading, Source, Use
from clearance.core.findings import Finding, error, skipped
from clearance.core.types import Json, dig
from clearance.graph.fields import hosts_in, items_at, mapping_at, text_at
from clearance.graph.objects import Objects
from clearance.kube.kinds import DEPLOYMENT, POD, SECRET, SERVICE_ACCOUNT, Kind, Ref

ISTIO_GATEWAY = Kind("networking.istio.io/v1", "Gateway", "gateways")

_ENDS_TLS = ("SIMPLE", "MUTUAL", "OPTIONAL_MUTUAL")
_WORD = r"[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?"
_LABEL = re.compile(rf"(?:[a-z0-9]+(?:[.-][a-z0-9]+){{0,20}}/)?{_WORD}=(?:{_WORD})?", re.ASCII)
_BY_GRANT = "kubernetes-gateway://"

Labels = tuple[tuple[str, str], ...]


@dataclass(frozen=True, order=True)
class _Pods:
    """The replicas of one gateway."""

    account: Ref
    labels: Labels
    is_running: bool


def _uses(owner: Ref, _manifest: Json, objects: Objects) -> Iterable[Use]:
    return objects.once(_merged)[owner]


def _merged(objects: Objects) -> dict[Ref, dict[Use, None]]:
    """Each gateway pod gets the servers of all the Gateways that select it. By Gateway."""
    by_pods: dict[Hashable, list[Use]] = defaultdict(list)
    gateways, checked = list(objects.oldest_first(ISTIO_GATEWAY)), set()
    servers = (server for _, manifest in gateways for server in items_at(manifest, "spec", "servers"))
    ports = {text_at(s, "port", "number") for s in servers if text_at(s, "tls", "mode") in _ENDS_TLS}
    for owner, manifest in gateways:
        selector = _labels(manifest, "spec", "selector")
        for index, server in enumerate(items_at(manifest, "spec", "servers")):
            use, bind = _server(owner, index, server), text_at(server, "bind")
            if text_at(server, "tls", "mode") in _ENDS_TLS and not use.is_plain:
                checked.add((owner, use.path))
                for pods, served in _on_pods(use, server, selector, objects):
                    by_pods[pods or selector, bind].append(served)
            elif use.port in ports:
                # It has no Secret to check, but takes its hosts or its port from later servers.
                selected: Sequence[Hashable] = objects.once(_selected, selector)
                for each in selected or [selector]:
                    by_pods[each, bind].append(use)
    merged: dict[Ref, dict[Use, None]] = defaultdict(dict)
    for use in chain.from_iterable(map(first_come, by_pods.values())):
        if (use.owner, use.path) in checked:
            merged[use.owner][use] = None
    return merged


def _server(owner: Ref, index: int, server: Any) -> Use:
    # A host may start with the namespace whose VirtualServices may use it.
    written = [host for host in items_at(server, "hosts") if isinstance(host, str)]
    hosts = [host.rpartition("/")[2] for host in written]
    place = f"Istio's server `{text_at(server, 'port', 'name') or index}`"
    return Use(
        owner=owner,
        place=place,
        path=("spec", "servers", index),
        hosts=hosts_in(host for host in hosts if host != "*"),
        claims=("*",) if "*/*" in written else hosts_in(hosts),
        port=text_at(server, "port", "number"),
        is_plain=_is_plain(server) or not isinstance(dig(server, "tls"), dict),
        demand=Demand.PART,
        loading=Loading(preferred_keys=("cert", "key")),
        other_type=None,
        findings=tuple(_unchecked(owner, place, hosts, text_at(server, "tls", "mode"))),
    )


def _on_pods(use: Use, server: Any, selector: Labels, objects: Objects) -> Iterator[tuple[_Pods | None, Use]]:
    given = [*items_at(server, "tls", "credentialName"), *items_at(server, "tls", "credentialNames")]
    references = (str(name).removeprefix("kubernetes://") for name in given)
    names = [name for name in references if "://" not in name.removeprefix(_BY_GRANT)]
    if not names:
        message = f"{use.place} names no Secret, so its certificate comes from a file or an agent."
        use = replace(use, findings=(skipped("certificate.no-reference", str(use.owner), message),))
    if not (selected := objects.once(_selected, selector)):
        yield None, _without_pods(use, [name.rpartition("/")[2] for name in names], objects) if names else use
    for pods in selected:
        served = use
        for name in names:
            served = _with_secret(served, name, pods, objects)
        yield pods, served


def _with_secret(use: Use, name: str, pods: _Pods, objects: Objects) -> Use:
    subject, home = str(use.owner), pods.account.namespace
    if name.endswith("-cacert"):
        message = f"{use.place} names `{name}`. Istio serves a name with that ending only as a CA."
        fault = error("gateway.invalid-certificate-ref", subject, message, "Rename the Secret.")
    elif name.startswith(_BY_GRANT) and use.owner.namespace != home:
        message = f"{use.place} names `{name}`, which only pods in `{use.owner.namespace}` get."
        remedy = f"Move the Gateway to `{home}`, or name a Secret of that namespace without the scheme."
        fault = error("gateway.ref-not-permitted", subject, message, remedy)
    elif name.startswith(_BY_GRANT):
        secret = SECRET.ref(*name.removeprefix(_BY_GRANT).partition("/")[::2])
        is_foreign = secret.namespace != home
        return replace(use, secrets=(*use.secrets, secret), is_listener=use.is_listener or is_foreign)
    else:
        # A name may start with the pods' namespace. Istio serves no Secret of another.
        secret = SECRET.ref(home, name.removeprefix(f"{home}/"))
        findings = dict.fromkeys([*use.findings, *_access(use, pods, objects)])
        return replace(use, secrets=(*use.secrets, secret), findings=tuple(findings))
    return replace(use, findings=(*use.findings, fault))


def _access(use: Use, pods: _Pods, objects: Objects) -> Iterator[Finding]:
    """Only for running pods, since the Role of those to come may be yet to come too."""
    allowed = objects.once(Objects.may_list_secrets, pods.account) if pods.is_running else True
    rule = f"Istio hands its pods a Secret only if {pods.account} may list the Secrets of its namespace"
    if allowed is None:
        remedy = "Let the kubeconfig's user create subjectaccessreviews."
        yield skipped("istio.no-access", str(use.owner), f"{rule}, which could not be asked.", remedy)
    elif not allowed:
        remedy = "Bind a Role with `get`, `list` and `watch` on secrets to that ServiceAccount by name."
        yield error("istio.no-access", str(use.owner), f"{rule}, and it may not.", remedy)


def _unchecked(owner: Ref, place: str, hosts: Sequence[str], mode: str) -> Iterator[Finding]:
    if "*" in hosts:
        message = f"{place} serves whatever hosts its VirtualServices name, and those are not read."
        yield skipped("certificate.host", str(owner), message, "List them in its `hosts`.")
    if mode != "SIMPLE":
        message = f"{place} also needs a CA for client certificates, which was not checked."
        yield skipped("certificate.unknown", str(owner), message)


def _is_plain(server: Any) -> bool:
    return text_at(server, "port", "protocol").upper() in ("HTTP", "HTTP2", "TCP")


def _selected(objects: Objects, selector: Labels) -> list[_Pods]:
    """The running pods, or else those that Deployments will make. Without a selector, every gateway's."""
    terms = [f"{key}={value}" for key, value in selector]
    if not all(map(_LABEL.fullmatch, terms)):
        return []

    def among(manifests: Mapping[Ref, Json], kind: Kind, *path: str) -> set[_Pods]:
        pods = ((ref, dig(found, *path)) for ref, found in manifests.items() if ref.kind == kind)
        return {
            _Pods(_account(ref, pod), labels, is_running=kind == POD and ref not in objects.given)
            for ref, pod in pods
            if set(selector) <= set(labels := _labels(pod, "metadata", "labels")) and _is_gateway(pod)
        }

    running = among(objects.everywhere(POD, ",".join(terms)), POD) if terms else set()
    deployments = objects.given if running else objects.everywhere(DEPLOYMENT)
    return sorted(running | among(deployments, DEPLOYMENT, "spec", "template"))


def _account(owner: Ref, pod: Any) -> Ref:
    return SERVICE_ACCOUNT.ref(owner.namespace, text_at(pod, "spec", "serviceAccountName") or "default")


def _labels(value: Any, *keys: str) -> Labels:
    return tuple(sorted(mapping_at(value, *keys).items()))


def _is_gateway(pod: Any) -> bool:
    """Otherwise a tenant's selector could point at any pod, and have its namespace's Secrets opened."""
    return (
        text_at(pod, "metadata", "labels", "istio") not in ("", "pilot", "istiod")
        or "gateway" in text_at(pod, "metadata", "annotations", "inject.istio.io/templates")
        or any(
            items_at(box, "args")[:2] == ["proxy", "router"] for box in items_at(pod, "spec", "containers")
        )
    )


def _without_pods(use: Use, names: Sequence[str], objects: Objects) -> Use:
    """Take Secrets of these names that are at hand: in the files, or else beside the Gateway."""
    beside = [SECRET.ref(use.owner.namespace, name) for name in names]
    given = [ref for ref in objects.given if ref.kind == SECRET and ref.name in names]
    secrets = [ref for ref in given if ref in beside] or given or beside
    message = (
        f"{use.place} takes `{names[0]}` from the namespace of the gateway's pods. "
        f"None was found for its selector, so {secrets[0]} is checked in its place, if it exists."
    )
    remedy = (
        "Check the selector. Add the pods' namespace to `namespaces`, or give their Deployment as a file."
    )
    finding = skipped("istio.no-pods", str(use.owner), message, remedy)
    return replace(use, secrets=tuple(secrets), is_guess=True, findings=(*use.findings, finding))


SOURCE = Source(
    ISTIO_GATEWAY,
    _uses,
    older=("networking.istio.io/v1beta1", "networking.istio.io/v1alpha3"),
    consults=(POD, DEPLOYMENT),
)
