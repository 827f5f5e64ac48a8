"""The calls of a proof: those that Google's libraries make with a credential file, and the role test."""

import json
from collections.abc import Mapping, Sequence
from urllib.parse import quote, urlencode, urlsplit

from clearance.core.http import NetworkError, Response
from clearance.core.internet import http_for, server_of
from clearance.core.types import Json, dig
from clearance.gcp.prove import refusals
from clearance.kube.tokens import TOKEN_SECONDS, Token

CALL_SECONDS = 15.0
_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_HOUR = 3600
_TESTERS = {
    "project": "cloudresourcemanager",
    "bucket": "storage",
    "secret": "secretmanager",
    "topic": "pubsub",
    "subscription": "pubsub",
}


class Services:
    """Threads may share it. A call may raise `RefusedError`, and goes only to one of `endpoints`."""

    def __init__(self, endpoints: Mapping[str, str]) -> None:
        self._endpoints = {service: (url, http_for(url)) for service, url in endpoints.items()}

    def exchange(self, file: Json, token: Token) -> Token:
        form = {
            "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
            "audience": file["audience"],
            "scope": _SCOPE,
            "requested_token_type": "urn:ietf:params:oauth:token-type:access_token",
            "subject_token": token.value,
            "subject_token_type": file["subject_token_type"],
        }
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        response = self._call("sts", urlsplit(file["token_url"]).path, headers, urlencode(form))
        if response.status != 200:
            raise refusals.of_exchange(response)
        return self._token("sts", response, "access_token")

    def impersonate(self, file: Json, token: Token, address: str, member: str) -> Token:
        wanted = dig(file, "service_account_impersonation", "token_lifetime_seconds") or _HOUR
        # Anything above an hour needs the same organization policy, so one second more proves it.
        body = {"scope": [_SCOPE], "lifetime": f"{_HOUR + 1 if wanted > _HOUR else TOKEN_SECONDS}s"}
        path = urlsplit(file["service_account_impersonation_url"]).path
        response = self._call("iamcredentials", path, _bearing(token), json.dumps(body))
        if response.status != 200:
            raise refusals.of_impersonation(response, address, member)
        return self._token("iamcredentials", response, "accessToken")

    def held(self, token: Token, kind: str, target: str, permissions: Sequence[str]) -> list[str]:
        """Those of `permissions` that the token has on the resource."""
        service, name = _TESTERS[kind], quote(target, safe="/:")
        if kind == "bucket":
            query = urlencode({"permissions": permissions}, doseq=True)
            response = self._call(
                service, f"/storage/v1/b/{name}/iam/testPermissions?{query}", _bearing(token)
            )
        else:
            path = f"/v1/{'projects/' * (kind == 'project')}{name}:testIamPermissions"
            response = self._call(service, path, _bearing(token), json.dumps({"permissions": permissions}))
        if response.status != 200:
            raise refusals.of_test(response, service, f"the {kind} {target}")
        held = dig(response.json(), "permissions")
        return held if isinstance(held, list) else []

    def _call(self, service: str, path: str, headers: Mapping[str, str], body: str | None = None) -> Response:
        url, http = self._endpoints[service]
        method, content = ("GET", None) if body is None else ("POST", body.encode())
        try:
            response = http.request(method, url + path, seconds=CALL_SECONDS, headers=headers, body=content)
        except NetworkError as failure:
            raise refusals.unreachable(server_of(url), str(failure)) from None
        if clause := refusals.outage(response, service):
            raise refusals.unreachable(server_of(url), clause)
        return response

    def _token(self, service: str, response: Response, key: str) -> Token:
        if not (value := dig(response.json(), key)) or not isinstance(value, str):
            raise refusals.unreachable(server_of(self._endpoints[service][0]), "its answer holds no token")
        return Token(value)


def _bearing(token: Token) -> dict[str, str]:
    return {"Authorization": f"Bearer {token.value}", "Content-Type": "application/json"}
