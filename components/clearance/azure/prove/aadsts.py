"""Entra ID's error codes in plain words. Its own text holds a trace id, and so never repeats."""

import re
from collections.abc import Mapping
from typing import Any

from clearance.core.findings import Finding, error

_NO_TENANT = ("the tenant does not exist in this cloud", "Check the tenant id, and `environment`.")
_MEANINGS = {
    "53003": (
        "a Conditional Access policy blocks the sign-in",
        "Run from an address that the policy admits. CAPZ itself may be admitted.",
    ),
    "90002": _NO_TENANT,
    "90038": _NO_TENANT,
    "900023": _NO_TENANT,
    "700016": (
        "the tenant has no application with this client id",
        "Check the tenant id, and that the client id is the application's and not its object id.",
    ),
    "700024": ("the signed request is outside its time of validity", "Set this machine's clock."),
    "700027": (
        "the certificate is not registered for the application, or has expired there",
        "Upload the certificate to the app registration.",
    ),
    "7000112": ("the application is disabled", "Enable its sign-in under Enterprise applications."),
    "7000215": (
        "the password is wrong",
        "Give the client secret's value, not its id. A new one can take some minutes to work.",
    ),
    "7000222": ("the password has expired", "Create a new client secret."),
    "7000229": (
        "the application has no service principal in this tenant",
        "Create one: `az ad sp create --id CLIENT_ID`.",
    ),
}


def explain(answer: Mapping[str, Any], subject: str) -> Finding:
    found = re.search(r"AADSTS([0-9]{1,9})", str(answer.get("error_description")))
    if found is None:
        message, remedy = (
            "Entra ID refuses the credential, and gives no code.",
            "See the tenant's sign-in logs.",
        )
    elif found[1] in _MEANINGS:
        meaning, remedy = _MEANINGS[found[1]]
        message = f"Entra ID refuses the credential: {meaning} ({found[0]})."
    else:
        message = f"Entra ID refuses the credential with {found[0]}."
        remedy = f"Look it up at https://login.microsoftonline.com/error?code={found[1]}."
    return error("azure.credential-rejected", subject, message, remedy)
