"""Which Secrets the cluster's edge refers to, and for which hosts. Objects may have any shape."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from clearance.certificates.model.hosts import canonical, covers
from clearance.core.findings import Finding, error, skipped
from clearance.core.types import Json, KeyPath, dig
from clearance.kube.kinds import SECRET, Kind, Ref

_GATEWAY_GROUP = "gateway.networking.k8s.io"
CERTIFICATE = Kind("cert-manager.io/v1", "Certificate", "certificates")
GATEWAY = Kind(f"{_GATEWAY_GROUP}/v1", "Gateway", "gateways")
REFERENCE_GRANT = Kind(f"{_GATEWAY_GROUP}/v1", "ReferenceGrant", "referencegrants")
INGRESS = Kind("networking.k8s.io/v1", "Ingress", "ingresses")
INGRESS_CONTROLLER = Kind("operator.openshift.io/v1", "IngressController", "ingresscontrollers")
OPERATOR_NAMESPACE = "openshift-ingress-operator"
ROUTER_NAMESPACE = "openshift-ingress"

_ISSUER_ANNOTATIONS = ("cert-manager.io/issuer", "cert-manager.io/cluster-issuer")


class Demand(Enum):
    """How firmly a use's hosts must be covered."""

    WHOLE = "whole"
    PART = "part"
    """A listener's wildcard only filters requests, so a certificate for some names below it may be meant."""
    IMPLIED = "implied"
    """The hosts are those of an Ingress's rules, some of which may be meant for plain HTTP."""


@dataclass(frozen=True, kw_only=True)
class Use:
    """One place that serves hosts from Secrets. Any one of the Secrets may cover a host."""

    owner: Ref
    place: str
    """Starts a sentence, such as "The listener `https`"."""
    path: KeyPath
    hosts: tuple[str, ...] = ()
    secrets: tuple[Ref, ...] = ()
    demand: Demand = Demand.WHOLE
    asks_cert_manager: bool = False
    findings: tuple[Finding, ...] = ()
    """What is wrong with the reference itself."""


def uses_of(owner: Ref, manifest: Json) -> list[Use]:
    read = {INGRESS.name: _of_ingress, GATEWAY.name: _of_gateway, INGRESS_CONTROLLER.name: _of_controller}
    notes = dig(manifest, "metadata", "annotations")
    asks = dig(notes, "kubernetes.io/tls-acme") == "true" or any(dig(notes, k) for k in _ISSUER_ANNOTATIONS)
    return [replace(use, asks_cert_manager=asks) for use in read[owner.kind.name](owner, manifest)]


def generated_secret(controller: Ref) -> Ref:
    """What OpenShift's ingress operator makes for a controller without a certificate of its own."""
    return SECRET.ref(ROUTER_NAMESPACE, f"router-certs-{controller.name}")


def is_granted(gateway: Ref, secret: Ref, grants: Iterable[Json]) -> bool:
    """`grants` are those in the Secret's namespace. One of them must match on both sides."""
    source = (_GATEWAY_GROUP, GATEWAY.name, gateway.namespace)
    targets = (("", SECRET.name, ""), ("", SECRET.name, secret.name))
    return any(
        any(_texts(entry, "group", "kind", "namespace") == source for entry in _items(grant, "spec", "from"))
        and any(_texts(entry, "group", "kind", "name") in targets for entry in _items(grant, "spec", "to"))
        for grant in grants
    )


def text_at(value: Any, *keys: str) -> str:
    found = dig(value, *keys)
    return "" if found is None or isinstance(found, dict | list) else str(found)


def _texts(value: Any, *keys: str) -> tuple[str, ...]:
    return tuple(text_at(value, key) for key in keys)


def _items(value: Any, *keys: str) -> list[Any]:
    """A lone value counts as a list of one, so that it is still checked."""
    found = dig(value, *keys)
    return found if isinstance(found, list) else [found] if found else []


def _hosts(values: Iterable[Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(canonical(value) for value in values if value and isinstance(value, str)))


def _of_controller(owner: Ref, manifest: Json) -> Iterator[Use]:
    domain = text_at(manifest, "status", "domain") or text_at(manifest, "spec", "domain")
    use = Use(owner=owner, place="The router", path=("spec",), hosts=_hosts([domain and f"*.{domain}"]))
    if not domain:
        message = "It has no domain yet, so the names in its certificate were not checked."
        use = replace(use, findings=(skipped("certificate.host", str(owner), message),))
    if dig(manifest, "spec", "defaultCertificate") is None:
        yield replace(use, secrets=(generated_secret(owner),))
    elif name := text_at(manifest, "spec", "defaultCertificate", "name"):
        yield replace(use, secrets=(SECRET.ref(ROUTER_NAMESPACE, name),))
    else:
        message, remedy = "Its `defaultCertificate` names no Secret.", "Set its `name`, or remove it."
        yield replace(use, findings=(error("certificate.secret-missing", str(owner), message, remedy),))


def _of_ingress(owner: Ref, manifest: Json) -> Iterator[Use]:
    entries = _items(manifest, "spec", "tls")
    hostless: dict[Ref, KeyPath] = {}
    for index, entry in enumerate(entries):
        path, hosts = ("spec", "tls", index), _hosts(_items(entry, "hosts"))
        use = Use(owner=owner, place=f"`spec.tls[{index}]`", path=path, hosts=hosts)
        if not (name := text_at(entry, "secretName")):
            message = f"{use.place} names no Secret, so the controller's default certificate is served."
            yield replace(use, findings=(skipped("certificate.no-reference", str(owner), message),))
        elif hosts:
            yield replace(use, secrets=(SECRET.ref(owner.namespace, name),))
        else:
            hostless[SECRET.ref(owner.namespace, name)] = path
    if hostless:
        listed = _hosts(host for entry in entries for host in _items(entry, "hosts"))
        routed = _hosts(dig(rule, "host") for rule in _items(manifest, "spec", "rules"))
        yield Use(
            owner=owner,
            place="`spec.tls`",
            path=min(hostless.values()),
            hosts=tuple(host for host in routed if not covers(listed, host)),
            secrets=tuple(hostless),
            demand=Demand.IMPLIED,
        )


def _of_gateway(owner: Ref, manifest: Json) -> Iterator[Use]:
    for index, listener in enumerate(_items(manifest, "spec", "listeners")):
        speaks_tls = dig(listener, "tls") or text_at(listener, "protocol") in ("HTTPS", "TLS")
        if not speaks_tls or text_at(listener, "tls", "mode") == "Passthrough":
            continue
        place = f"The listener `{text_at(listener, 'name') or index}`"
        secrets, findings = [], []
        for reference in _items(listener, "tls", "certificateRefs"):
            group, kind, namespace, name = _texts(reference, "group", "kind", "namespace", "name")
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
        yield Use(
            owner=owner,
            place=place,
            path=("spec", "listeners", index),
            hosts=_hosts([dig(listener, "hostname")]),
            secrets=tuple(secrets),
            demand=Demand.PART,
            findings=tuple(findings),
        )
