"""Cloud Foundry foundations."""

import re
from collections.abc import Iterator

from clearance.core.findings import Finding, error
from clearance.spinnaker.model.providers.base import Description, Provider, Values, strict_name
from clearance.spinnaker.model.shapes import EXACT, FLAG, TEXT, TEXTS, Integer, MapOf

_AUTH = ("api", "user", "password")
_HOST = re.compile(r"[-a-z0-9]+(?:\.[-a-z0-9]+)+(?::[0-9]{1,5})?")


def _rules(values: Values) -> Iterator[Finding]:
    yield from strict_name(values)
    if (api := values.literal("api")) and not _HOST.fullmatch(api):
        remedy = "Write it in lower case, with no scheme or path: api.sys.example.com."
        yield error("cloudfoundry.api", "", "`api` is not a bare host name.", remedy)


def _describe(values: Values) -> Description:
    api = values.literal("api")
    return Description(values.literal("user"), [api] if _HOST.fullmatch(api) else [])


CLOUD_FOUNDRY = Provider(
    type="CloudFoundry",
    prefix="cloudfoundry",
    validator="cloudfoundry",
    keys={
        **dict.fromkeys(_AUTH, EXACT),
        **dict.fromkeys(("appsManagerUri", "metricsUri"), TEXT),
        **dict.fromkeys(("resultsPerPage", "maxCapiConnectionsForCache"), Integer(optional=True)),
        **dict.fromkeys(("skipSslValidation", "onlySpinnakerManaged"), FLAG),
        "spaceFilter": MapOf(TEXTS),
    },
    auth=_AUTH,
    required=_AUTH,
    rules=_rules,
    describe=_describe,
)
