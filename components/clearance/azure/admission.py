"""Asks the API server, by dry runs, whether it would take our changes to an AzureCluster."""

from dataclasses import replace

from clearance.azure.link import Link, identity_fields, subscription_fields
from clearance.cluster.api import Api, ApiError
from clearance.cluster.kinds import Ref
from clearance.cluster.site import Site
from clearance.core.findings import Finding, error, skipped, warning
from clearance.core.types import Json

# A webhook chooses its own status. One that is down gives 500, which says nothing about the change.
_REFUSALS = (400, 403, 422)


def rehearse(link: Link, site: Site) -> Link:
    """`link` without what would fail, so that one cluster cannot fail the update of all."""
    if site.reader is None or link.live is None or link.target is None:
        return link
    api, subject, spec = site.reader.api, str(link.ref), identity_fields(link.target)
    failure = None if link.refers_to(link.target) else _try(api, link.ref, spec)
    if failure and not failure.by_rbac:
        message = f"`identityRef` cannot be set. {failure.message}"
        return link.held(error("azure.patch-refused", subject, message, "Correct what the server names."))
    # A preview needs no right to write. An update without it fails at the patch.
    untried = [_untried("azure.patch-refused", subject, failure)] if failure else []

    # With the reference, since CAPZ refuses any change to a cluster that has none.
    spec |= subscription_fields(link.subscription_id)
    if link.subscription_id and not link.live.spec.subscription_id and (failure := _try(api, link.ref, spec)):
        link = replace(link, subscription_id="").noting(_unfilled(subject, failure, site))
    return link.noting(*untried)


def _try(api: Api, cluster: Ref, spec: Json) -> ApiError | None:
    try:
        api.merge_patch(cluster.path, str(cluster), {"spec": spec}, dry_run=True)
    except ApiError as failure:
        if failure.status not in (*_REFUSALS, 500):
            raise
        return failure
    return None


def _unfilled(subject: str, failure: ApiError, site: Site) -> Finding:
    if failure.by_rbac:
        return site.unreadable(failure)
    if failure.status not in _REFUSALS:
        return _untried("azure.subscription-empty", subject, failure)
    return warning(
        "azure.subscription-empty",
        subject,
        f"`subscriptionID` is empty and cannot be filled. {failure.message}",
        "CAPZ then uses its own AZURE_SUBSCRIPTION_ID. Make sure that is this cluster's subscription.",
    )


def _untried(check: str, subject: str, failure: ApiError) -> Finding:
    return skipped(check, subject, f"The change could not be tried. {failure.message}", failure.remedy)
