"""Google Cloud projects."""

import json
from collections.abc import Iterator

from clearance.core.findings import Finding, error
from clearance.core.types import Json
from clearance.spinnaker.model.names import shown_name
from clearance.spinnaker.model.providers.base import Description, Provider, Values
from clearance.spinnaker.model.shapes import EXACT, FLAG, NAMES, TEXT, TEXTS, Integer, Keys

_AUTH = ("project", "jsonPath")
_CONSUL = {"enabled": FLAG, "agentEndpoint": TEXT, "datacenters": TEXTS, "agentPort": Integer(optional=True)}


def key_faults(text: str) -> Iterator[Finding]:
    key = _parsed(text)
    needed = ("client_email", "private_key") if key.get("type") == "service_account" else ("type",)
    if not all(map(key.get, needed)):
        message = "What `jsonPath` refers to is not a whole Google credential file. It may be cut off."
        yield error("google.key", "", message, "Store the JSON exactly as Google issued it.")


def _parsed(text: str | None) -> Json:
    try:
        key = json.loads((text or "").removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return {}
    return key if isinstance(key, dict) else {}


def _rules(values: Values) -> Iterator[Finding]:
    if (text := values.file("jsonPath")) is not None:
        yield from key_faults(text)


def _describe(values: Values) -> Description:
    email = _parsed(values.file("jsonPath")).get("client_email")
    return Description(shown_name(email), [*filter(None, [values.literal("project")])])


GOOGLE = Provider(
    type="Google",
    prefix="google",
    validator="google",
    keys={
        **dict.fromkeys(_AUTH, EXACT),
        **dict.fromkeys(("accountType", "serviceAccountId", "serviceAccountProject"), TEXT),
        **dict.fromkeys(("userDataFile", "namingStrategy"), TEXT),
        **dict.fromkeys(("regions", "imageProjects"), NAMES),
        **dict.fromkeys(("alphaListed", "required"), FLAG),
        "requiredGroupMembership": TEXTS,
        "consul": Keys(_CONSUL),
    },
    auth=_AUTH,
    required=("project",),
    rules=_rules,
    describe=_describe,
)
