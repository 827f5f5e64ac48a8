"""Where a proof reaches Google's services."""

import re
from typing import Annotated

from pydantic import AfterValidator

from clearance.core.config import ConfigModel, rule

_HTTPS = r"https://(?:[-A-Za-z0-9.]+|\[[0-9A-Fa-f:]+\])"
_LOOPBACK = r"http://(?:localhost|127(?:\.[0-9]{1,3}){3}|\[::1\])"

_Endpoint = Annotated[
    str,
    rule(
        re.compile(rf"(?:{_HTTPS}|{_LOOPBACK})(?::[0-9]{{1,5}})?(?:/[-A-Za-z0-9._~/]*)?").fullmatch,
        "Tokens are sent here, so this must be an https URL without a password or a query.",
        "Write it as https://HOST. Plain http is for loopback only.",
    ),
    AfterValidator(lambda url: url.rstrip("/")),
]


class Endpoints(ConfigModel):
    """By service, the address to use in place of `https://NAME.googleapis.com`. No credential file has it."""

    sts: _Endpoint | None = None
    """Exchanges the Kubernetes token."""
    iamcredentials: _Endpoint | None = None
    """Impersonates an account."""
    cloudresourcemanager: _Endpoint | None = None
    """Tests a role on a project."""
    storage: _Endpoint | None = None
    """Tests a role on a bucket."""
    secretmanager: _Endpoint | None = None
    """Tests a role on a secret."""
    pubsub: _Endpoint | None = None
    """Tests a role on a topic or a subscription."""

    def by_service(self) -> dict[str, str]:
        return {name: url or f"https://{name}.googleapis.com" for name, url in self}
