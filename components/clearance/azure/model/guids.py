"""The form of every id in Azure."""

import re
from typing import Annotated

from clearance.core.config import rule

GUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
GUID_REMEDY = "Copy the id from Entra ID: 32 hex digits in groups of 8-4-4-4-12, with no braces or spaces."


def is_guid(text: str) -> bool:
    return re.fullmatch(GUID, text) is not None


def is_domain(text: str) -> bool:
    """Entra ID takes any of a tenant's domains in place of its id."""
    return re.fullmatch(r"(?:[a-zA-Z0-9][a-zA-Z0-9-]{0,62}\.){1,8}[a-zA-Z]{2,63}", text) is not None


Tenant = Annotated[str, rule(lambda t: is_guid(t) or is_domain(t), "This is not a GUID.", GUID_REMEDY)]
Guid = Annotated[str, rule(is_guid, "This is not a GUID.", GUID_REMEDY)]
