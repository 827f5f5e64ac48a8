"""Kubernetes' rules for names. Names decide which resources exist, so they must be known."""

import re
from typing import Annotated

from pydantic import AfterValidator

from clearance.core.config import UNKNOWN_STRUCTURE, invalid
from clearance.core.unknown import is_unknown

_LABEL = re.compile(r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?")
_SUBDOMAIN = re.compile(rf"{_LABEL.pattern}(?:\.{_LABEL.pattern})*")


def is_namespace(text: str) -> bool:
    return len(text) <= 63 and _LABEL.fullmatch(text) is not None


def is_object_name(text: str) -> bool:
    return len(text) <= 253 and _SUBDOMAIN.fullmatch(text) is not None


def _known(text: str) -> str:
    if is_unknown(text):
        raise invalid(*UNKNOWN_STRUCTURE)
    return text


def _namespace(text: str) -> str:
    if not is_namespace(text):
        raise invalid(
            "This is not a valid namespace.",
            "Use up to 63 lower-case letters, digits and dashes, with no dash at either end.",
        )
    return text


def _object_name(text: str) -> str:
    if not is_object_name(text):
        raise invalid(
            "This is not a valid Kubernetes name.",
            "Use up to 253 lower-case letters, digits, dashes and dots, with a letter or digit at each end.",
        )
    return text


Known = Annotated[str, AfterValidator(_known)]
Namespace = Annotated[Known, AfterValidator(_namespace)]
ObjectName = Annotated[Known, AfterValidator(_object_name)]


def shown_name(value: object) -> str:
    """A name out of a credential, which a tenant may have made up. Empty unless it is fit to show."""
    return value if isinstance(value, str) and value.isprintable() and len(value) <= 253 else ""
