"""Gateway API's Gateway, and the ListenerSets that add listeners to it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from clearance.certificates.read import cert_manager
from clearance.certificates.read.gateway_api import GROUP, admits
from clearance.certificates.read.serving import NOT_ATTACHED, Sni, first_come
from clearance.certificates.read.use import Demand, Source, Use
from clearance.core.findings import Finding, error, skipped, warning
from clearance.core.types import Json, dig
from clearance.graph.fields import hosts_in, items_at, text_at, texts_at
from clearance.graph.objects import Objects
from clearance.kube.kinds import NAMESPACE, SECRET, Kind, Ref

GATEWAY = Kind(f"{GROUP}/v1", "Gateway", "gateways")
LISTENER_SETS = (
    Kind(f"{GROUP}/v1", "ListenerSet", "listenersets"),
    Kind("gateway.networking.x-k8s.io/v1alpha1", "XListenerSet", "xlistenersets"),
)


class Listener(NamedTuple):
    spec: Any
    use: Use


class Proxy:
    """The TLS listeners of a Gateway and its ListenerSets, which share its ports."""

    def __init__(self, members: Mapping[Ref, Json], *, is_served: bool = True) -> None:
        # Within one object no listener wins a conflict, so a plain one spoils the port wherever it stands.
        claims = [
            listener
            for owner, manifest in members.items()
            for listener in sorted(_listeners(owner, manifest), key=lambda each: not each.use.is_plain)
        ]
        self.listeners: dict[Ref, list[Listener]] = {owner: [] for owner in members}
        by_port = defaultdict(list)
        uses = first_come(replace(claim.use, is_served=is_served) for claim in claims)
        for claim, use in zip(claims, uses, strict=True):
            if not use.is_plain:
                self.listeners[use.owner].append(Listener(claim.spec, use))
                by_port[use.port].append(use)
        self.ports = {port: Sni(uses) for port, uses in by_port.items()}


def proxy_of(owner: Ref, manifest: Json, objects: Objects) -> Proxy:
    """A ListenerSet that is not known to be attached stands alone."""
    shared = objects.once(_proxy, _gateway_of(owner, manifest))
    if owner in shared.listeners:
        return shared
    return Proxy({owner: manifest}, is_served=not _detached(owner, manifest, objects))


def _gateway_of(owner: Ref, manifest: Json) -> Ref:
    namespace, name = texts_at(dig(manifest, "spec", "parentRef"), "namespace", "name")
    return owner if owner.kind == GATEWAY else GATEWAY.ref(namespace or owner.namespace, name)


def _proxy(objects: Objects, gateway: Ref) -> Proxy:
    if (manifest := _find(gateway, objects)) is None:
        return Proxy({})
    is_open = text_at(_allowed(manifest), "from") not in ("", "None")
    candidates = objects.once(_listener_sets)[gateway] if is_open else {}
    added = {r: m for r, m in candidates.items() if admits(_allowed(manifest), "None", gateway, r, objects)}
    return Proxy({gateway: manifest} | added)


def _find(gateway: Ref, objects: Objects) -> Json | None:
    return objects.given.get(gateway) or objects.within(GATEWAY, gateway.namespace).items.get(gateway)


def _allowed(gateway: Json | None) -> Any:
    return dig(gateway, "spec", "allowedListeners", "namespaces")


def _listener_sets(objects: Objects) -> dict[Ref, dict[Ref, Json]]:
    """By Gateway."""
    by_gateway: dict[Ref, dict[Ref, Json]] = defaultdict(dict)
    for ref, manifest in objects.oldest_first(*LISTENER_SETS):
        by_gateway[_gateway_of(ref, manifest)][ref] = manifest
    return by_gateway


def _listeners(owner: Ref, manifest: Json) -> Iterator[Listener]:
    for index, spec in enumerate(items_at(manifest, "spec", "listeners")):
        protocol = text_at(spec, "protocol")
        is_plain = not (dig(spec, "tls") or protocol in ("HTTPS", "TLS"))
        if is_plain and protocol not in ("HTTP", "TCP"):
            continue
        name, hosts = text_at(spec, "name"), hosts_in([dig(spec, "hostname")])
        use = Use(
            owner=owner,
            place=f"The listener `{name or index}`",
            path=("spec", "listeners", index),
            hosts=hosts,
            port=text_at(spec, "port"),
            is_plain=is_plain,
            demand=Demand.PART,
            is_listener=True,
        )
        if _ends_tls(spec) and not is_plain:
            secrets, findings = _references(owner, use.place, spec)
            asks = cert_manager.is_annotated(manifest) and not cert_manager.ignores(manifest, name)
            use = replace(
                use,
                secrets=tuple(secrets),
                asks_cert_manager=asks and bool(hosts),
                cert_manager_refuses="a listener without `hostname`" if asks and not hosts else "",
                findings=tuple(findings),
            )
        yield Listener(spec, use)


def _ends_tls(listener: Any) -> bool:
    return text_at(listener, "tls", "mode") != "Passthrough"


def _references(owner: Ref, place: str, listener: Any) -> tuple[list[Ref], list[Finding]]:
    secrets, findings = [], []
    for reference in items_at(listener, "tls", "certificateRefs"):
        group, kind, namespace, name = texts_at(reference, "group", "kind", "namespace", "name")
        if not group and kind in ("", SECRET.name):
            secrets.append(SECRET.ref(namespace or owner.namespace, name))
        else:
            what = f"`{name}` of the kind `{kind or SECRET.name}` in the group `{group}`"
            message = f"{place} refers to {what}, which is not a core Secret (InvalidCertificateRef)."
            remedy = "Remove `group` and `kind`, or waive this if your Gateway implementation knows them."
            findings.append(error("gateway.invalid-certificate-ref", str(owner), message, remedy))
    if not secrets and not findings:
        message = f"{place} has no `certificateRefs`, so its certificate comes from outside the cluster."
        findings.append(skipped("certificate.no-reference", str(owner), message))
    return secrets, findings


def _uses(owner: Ref, manifest: Json, objects: Objects) -> Iterator[Use]:
    uses = [use for spec, use in proxy_of(owner, manifest, objects).listeners[owner] if _ends_tls(spec)]
    if uses and (finding := _detached(owner, manifest, objects)):
        uses.append(
            Use(owner=owner, place="`spec.parentRef`", path=("spec", "parentRef"), findings=(finding,))
        )
    yield from uses


def _detached(owner: Ref, manifest: Json, objects: Objects) -> Finding | None:
    if (gateway := _gateway_of(owner, manifest)) == owner:
        return None
    found = _find(gateway, objects)
    if found is None and not objects.within(GATEWAY, gateway.namespace).unread:
        cause, remedy = "does not exist", "Create it, or correct `spec.parentRef`."
    elif found and not admits(_allowed(found), "None", gateway, owner, objects):
        cause = f"admits no ListenerSet from `{owner.namespace}`"
        remedy = "Allow this namespace in the Gateway's `spec.allowedListeners`."
    else:
        return None
    return warning(
        NOT_ATTACHED,
        str(owner),
        f"{gateway} {cause}, so these certificates are not served.",
        remedy,
        breaks=True,
    )


SOURCES = (
    Source(GATEWAY, _uses, older=(f"{GROUP}/v1beta1",), required=True),
    *(Source(kind, _uses, consults=(NAMESPACE,)) for kind in LISTENER_SETS),
)
