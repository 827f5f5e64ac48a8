"""Finds and reads the credential that azure-operator would use. Unlike the operator, it moves nothing."""

import re
from dataclasses import dataclass

from clearance.azure.model.kinds import ORGANIZATION
from clearance.azure.read.sign_in import PASSWORD, SignIn
from clearance.core.findings import Finding, error
from clearance.core.names import is_namespace
from clearance.core.types import Json
from clearance.kube.kinds import SECRET, Ref
from clearance.kube.metadata import labels, secret_value
from clearance.kube.reader import Reader

DEFAULT = SECRET.ref("giantswarm", "credential-default")
SELECTOR = "app=credentiald"
IDENTITY_PREFIX = "org-credential-"
_KEY_PREFIX = "azure.azureoperator."


@dataclass(frozen=True)
class Legacy:
    credential: SignIn
    subscription_id: str


def organization_namespace(organization: str) -> str:
    name = "org-"
    for character in organization.lower():
        if re.fullmatch(r"[a-z0-9-]", character):
            name += character
        elif not name.endswith("-"):
            name += "-"
    return name.strip("-")[:63]


def identity_name(secret_name: str) -> str:
    return IDENTITY_PREFIX + secret_name.removeprefix("credential-")


def find_secrets(reader: Reader, organization: str, *, allow_default: bool) -> list[Json]:
    """The matches in the first place that has any."""
    for namespace in filter(is_namespace, (organization_namespace(organization), DEFAULT.namespace)):
        # The organization is compared here, so that one list serves them all.
        listed = reader.list(SECRET, namespace, SELECTOR) or []
        matches = [secret for secret in listed if labels(secret).get(ORGANIZATION) == organization]
        if [secret["metadata"]["name"] for secret in matches] not in ([], [DEFAULT.name]):
            return matches
    default = reader.get(DEFAULT) if allow_default else None
    return [default] if default else []


def read_secret(secret: Json, subject: Ref) -> Legacy | Finding:
    values = {key: _text(secret, key) for key in ("clientid", "clientsecret", "subscriptionid", "tenantid")}
    if missing := [_KEY_PREFIX + key for key, value in values.items() if not value.strip()]:
        message = f"{SECRET.ref_of(secret)} has no text under {', '.join(missing)}."
        return error("azure.key-missing", str(subject), message, "Put the value into that Secret.")
    # An id is the same id without the newline that `echo` adds. Of a password we cannot know that.
    credential = SignIn(
        PASSWORD, values["clientid"].strip(), values["tenantid"].strip(), values["clientsecret"]
    )
    return Legacy(credential, values["subscriptionid"].strip())


def _text(secret: Json, key: str) -> str:
    try:
        return (secret_value(secret, _KEY_PREFIX + key) or b"").decode()
    except UnicodeDecodeError:
        return ""
