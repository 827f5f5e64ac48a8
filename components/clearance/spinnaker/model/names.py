"""Names that come out of a credential, which a tenant may have made up."""

from typing import Any

_LONGEST = 253


def shown_name(value: Any) -> str:
    """Empty unless it is fit for a report."""
    return value if isinstance(value, str) and value.isprintable() and len(value) <= _LONGEST else ""
