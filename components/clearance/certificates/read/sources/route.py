"""OpenShift's Route: a certificate inline, in a Secret or from the router, and the CA for re-encryption."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from clearance.certificates.read.router import INVALID, judge_extra, judge_pair
from clearance.certificates.read.sources.ingress_controller import (
    INGRESS_CONTROLLER,
    OPERATOR_NAMESPACE,
    default_of,
    domain_of,
)
from clearance.certificates.read.use import Loading, Source, Use
from clearance.core.findings import Finding, Severity, error, skipped, warning
from clearance.core.types import Json, dig
from clearance.graph.fields import hosts_in, items_at, text_at, texts_at
from clearance.graph.objects import Objects
from clearance.kube.kinds import SECRET, Kind, Ref
from clearance.x509 import pem
from clearance.x509.bundle import Bundle, Part
from clearance.x509.hosts import canonical

ROUTE = Kind("route.openshift.io/v1", "Route", "routes")

_DESTINATION_CA = "destinationCACertificate"
_POLICY = "insecureEdgeTerminationPolicy"
_REFUSED = ("Admitted", "False")
_NOT_ALLOWED = {
    "edge": (_DESTINATION_CA,),
    "reencrypt": (),
    "passthrough": ("certificate", "key", "caCertificate", "externalCertificate", _DESTINATION_CA),
}


def _uses(owner: Ref, manifest: Json, objects: Objects) -> Iterator[Use]:
    if not (tls := dig(manifest, "spec", "tls")):
        return
    conflicts, is_refused = list(_conflicts(owner, tls)), _is_refused_by_all(manifest)
    faults = (*conflicts, *_rejections(owner, manifest, is_refused))
    use = Use(owner=owner, place="`spec.tls`", path=("spec", "tls"), pool=ROUTE.name, findings=faults)
    admitting = (entry for entry in items_at(manifest, "status", "ingress") if _refusal(entry) is None)
    routers = frozenset(text_at(entry, "routerName") for entry in admitting)
    use = replace(use, is_served=not (conflicts or is_refused), routers=routers)
    termination = text_at(tls, "termination")
    if termination == "reencrypt":
        use = replace(use, backend_ca=_part(tls, _DESTINATION_CA))
    certificate, authority = _part(tls, "certificate"), _part(tls, "caCertificate")
    if termination == "passthrough" or (certificate and _is_copied_from_an_ingress(manifest, objects)):
        yield from [use] if faults or use.backend_ca else []
    elif certificate:
        # The router takes a key beside the certificate first, and serves `caCertificate` after it.
        key = certificate if pem.read(certificate.content).key else _key(tls)
        bundle = Bundle(subject=str(owner), chain=[certificate, *filter(None, [authority])], key=key)
        yield _with_hosts(replace(use, inline=bundle), manifest)
    elif name := text_at(tls, "externalCertificate", "name"):
        secret, loading = SECRET.ref(owner.namespace, name), Loading(appended=authority)
        yield _with_hosts(
            replace(use, secrets=(secret,), loading=loading, other_type=Severity.ERROR), manifest
        )
    else:
        yield from _on_default(use, manifest, objects)


def _part(tls: Any, key: str) -> Part | None:
    text = text_at(tls, key)
    return Part(f"`spec.tls.{key}`", text.encode(errors="replace")) if text else None


def _key(tls: Any) -> Part:
    return _part(tls, "key") or Part("`spec.tls.key`", b"")


def _is_copied_from_an_ingress(manifest: Json, objects: Objects) -> bool:
    """OpenShift makes a Route of each Ingress, whose Secret is checked, and waived, under its own name."""
    owners = items_at(manifest, "metadata", "ownerReferences")
    return not objects.given and any(text_at(owner, "kind") == "Ingress" for owner in owners)


def _hosts(manifest: Json) -> tuple[str, ...]:
    assigned = [dig(entry, "host") for entry in items_at(manifest, "status", "ingress")]
    hosts = hosts_in([dig(manifest, "spec", "host")]) or hosts_in(assigned)
    if text_at(manifest, "spec", "wildcardPolicy") == "Subdomain":
        return hosts_in(f"*.{host.partition('.')[2]}" for host in hosts)
    return hosts


def _with_hosts(use: Use, manifest: Json) -> Use:
    if hosts := _hosts(manifest):
        return replace(use, hosts=hosts)
    message = "It has no host yet, so the names in its certificate were not checked."
    finding = skipped("certificate.host", str(use.owner), message, "Set `spec.host`.")
    return replace(use, findings=(*use.findings, finding))


def _on_default(use: Use, manifest: Json, objects: Objects) -> Iterator[Use]:
    controllers = objects.within(INGRESS_CONTROLLER, OPERATOR_NAMESPACE).items
    routers = {ref.name: (ref, found) for ref, found in controllers.items()}
    named = [text_at(entry, "routerName") for entry in items_at(manifest, "status", "ingress")]
    if not (candidates := [routers[name] for name in named or routers if name in routers]):
        message = (
            "It is served with the router's default certificate, and no IngressController was read for it."
        )
        finding = skipped("certificate.no-reference", str(use.owner), message)
        yield replace(use, findings=(*use.findings, finding))
        return
    # Several routers may admit a Route. DNS leads to the one whose domain it is in.
    remedy = "Give the Route a certificate of its own, or a host directly under the router's domain."
    hosts = _hosts(manifest)
    inside = [c for c in candidates if any(h.endswith(f".{canonical(domain_of(c[1]))}") for h in hosts)]
    if not hosts:
        label = text_at(manifest, "spec", "subdomain") or f"{use.owner.name}-{use.owner.namespace}"
        hosts = hosts_in(f"{label}.{domain}" for _, found in candidates if (domain := domain_of(found)))
    through = tuple(default_of(ref, found) for ref, found in inside or candidates)
    yield replace(use, hosts=hosts, through=through, remedy=remedy)


def _conflicts(owner: Ref, tls: Any) -> Iterator[Finding]:
    termination = text_at(tls, "termination")
    if termination not in _NOT_ALLOWED:
        message = f"`spec.tls.termination` is `{termination}`, which OpenShift refuses."
        yield error(INVALID, str(owner), message, f"Write one of {', '.join(_NOT_ALLOWED)}.")
    for key in _NOT_ALLOWED.get(termination, ()):
        if dig(tls, key):
            message = f"OpenShift refuses `spec.tls.{key}` with the termination `{termination}`."
            yield error(INVALID, str(owner), message, "Remove it, or change the termination.")
    if dig(tls, "certificate") and text_at(tls, "externalCertificate", "name"):
        message = "OpenShift refuses `certificate` and `externalCertificate` together."
        yield error(INVALID, str(owner), message, "Remove one of the two.")
    policies = ("None", "Redirect", *["Allow"] * (termination != "passthrough"))
    if (policy := text_at(tls, _POLICY)) and policy not in policies:
        message = f"OpenShift refuses `{_POLICY}: {policy}` with the termination `{termination}`."
        yield error(INVALID, str(owner), message, f"Write one of {', '.join(policies)}.")
    certificate, authority = _part(tls, "certificate"), _part(tls, "caCertificate")
    for part in filter(None, (authority, _part(tls, _DESTINATION_CA), None if certificate else _key(tls))):
        yield from judge_extra(owner, part, needs_certificate=part is authority and not certificate)
    if certificate:
        yield from judge_pair(owner, certificate, _key(tls), authority)


def _refusal(router: Any) -> str | None:
    """The reason, if this entry of `status.ingress` is a refusal."""
    refusals = (c for c in items_at(router, "conditions") if texts_at(c, "type", "status") == _REFUSED)
    return next((text_at(condition, "reason") for condition in refusals), None)


def _is_refused_by_all(manifest: Json) -> bool:
    reasons = [_refusal(router) for router in items_at(manifest, "status", "ingress")]
    return bool(reasons) and None not in reasons


def _rejections(owner: Ref, manifest: Json, is_refused: bool) -> Iterator[Finding]:
    """The router knows more than the objects tell, such as whether it may read the Secret."""
    for router in items_at(manifest, "status", "ingress"):
        reason, remedy = _refusal(router) or "", "`oc describe route` shows why."
        message = f"The router `{text_at(router, 'routerName')}` has rejected it ({reason})."
        if reason.startswith(("ExtendedValidation", "ExternalCertificate")):
            yield error(INVALID, str(owner), message, remedy)
        elif is_refused:
            yield warning(INVALID, str(owner), message, remedy, breaks=True)


SOURCE = Source(ROUTE, _uses, older=("v1",))
