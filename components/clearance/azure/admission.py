"""Asks the API server, by dry runs, whether it would take our changes to an AzureCluster."""

from dataclasses import replace

from clearance.azure.link import Link, identity_fields, subscription_fields
from clearance.cluster.api import Api, ApiError
from clearance.cluster.site import Site
from clearance.core.findings import error, skipped, warning
from clearance.core.types import Json

# A webhook chooses its own status. One that is down gives 500, which says nothing about the change.
_REFUSALS = (400, 403, 422)


def rehearse(link: Link, site: Site) -> Link:
    """`link` without what would be refused, so that one cluster cannot fail the update of all."""
    live = link.live
    if site.reader is None or live is None or link.target is None:
        return link
    api, subject, fields = site.reader.api, str(link.ref), identity_fields(link.target)
    try:
        refusal = None if link.refers_to(link.target) else _refusal(api, link, fields)
    except ApiError as failure:
        if not failure.by_rbac:
            raise
        # A preview needs no right to write. An update without it fails at the patch.
        link = link.noting(
            skipped("azure.patch-refused", subject, f"Not tried. {failure.message}", failure.remedy)
        )
    else:
        if refusal:
            message = f"`identityRef` cannot be set. {refusal}"
            return link.held(error("azure.patch-refused", subject, message, "Correct what the server names."))
    if not link.subscription_id or live.spec.subscription_id:
        return link
    return _rehearse_subscription(link, fields, api, site)


def _rehearse_subscription(link: Link, reference: Json, api: Api, site: Site) -> Link:
    try:
        # With the reference, since CAPZ refuses any change to a cluster that has none.
        refusal = _refusal(api, link, reference | subscription_fields(link.subscription_id))
    except ApiError as failure:
        return replace(link, subscription_id="").noting(site.unreadable(failure))
    if refusal is None:
        return link
    finding = warning(
        "azure.subscription-empty",
        str(link.ref),
        f"`subscriptionID` is empty and cannot be filled. {refusal}",
        "CAPZ then uses its own AZURE_SUBSCRIPTION_ID. Make sure that is this cluster's subscription.",
    )
    return replace(link, subscription_id="").noting(finding)


def _refusal(api: Api, link: Link, spec: Json) -> str | None:
    try:
        answer = api.merge_patch(link.ref.path, str(link.ref), {"spec": spec}, dry_run=True)
    except ApiError as failure:
        if failure.by_rbac or failure.status not in _REFUSALS:
            raise
        return failure.message
    return None if answer else "The cluster has just been deleted."
