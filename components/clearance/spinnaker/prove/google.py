"""Whether a Google account's key is whole, where the rules could not see it."""

from collections.abc import Callable

from clearance.core.findings import Finding, skipped
from clearance.spinnaker.model.providers.google import key_faults
from clearance.spinnaker.prove.context import Context


def prepare(context: Context) -> Callable[[], list[Finding]]:
    path = context.job.entry.get("jsonPath")
    faults = list(key_faults(context.file("jsonPath"))) if path and path not in context.job.known else []
    untried = skipped("validation.no-live-check", "", "There is no live check for this account.")
    return lambda: faults or [untried]
