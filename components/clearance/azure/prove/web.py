"""Requests to one of Azure's services. Nothing of an answer is quoted, since it may echo a credential."""

from collections.abc import Mapping
from urllib.parse import urlencode

from clearance.core.findings import Finding, error
from clearance.core.http import NetworkError, Response
from clearance.core.internet import http_for
from clearance.core.propagation import Attempt


class RefusedError(Exception):
    """A step of a proof has failed."""

    def __init__(self, check: str, message: str, remedy: str, *, may_be_delay: bool = False) -> None:
        super().__init__(message)
        self.check, self.remedy, self.may_be_delay = check, remedy, may_be_delay

    def finding(self, subject: str) -> Finding:
        return error(self.check, subject, str(self), self.remedy)

    def attempt(self, subject: str) -> Attempt:
        return Attempt([self.finding(subject)], self.may_be_delay)


class Host:
    """Safe to share between threads."""

    def __init__(self, url: str, seconds: float, unreachable: str) -> None:
        """`unreachable` is the check that an outage fails."""
        self.url, self.seconds, self._unreachable = url, seconds, unreachable
        self._http = http_for(url)

    def get(self, path: str, token: str) -> Response:
        return self._request("GET", path, {"Authorization": f"Bearer {token}"}, None)

    def post(self, path: str, form: Mapping[str, str]) -> Response:
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        return self._request("POST", path, headers, urlencode(form).encode())

    def outage(self, cause: str = "it did not answer in time") -> RefusedError:
        return RefusedError(
            self._unreachable,
            f"The credential could not be verified at {self.url}: {cause}.",
            "Check the network path, HTTPS_PROXY and SSL_CERT_FILE. `verify: false` writes it unverified.",
        )

    def unexpected(self, response: Response, service: str) -> RefusedError:
        is_ok = response.status == 200
        return self.outage(
            f"its answer is not that of {service}" if is_ok else f"it answered {response.status}"
        )

    def _request(self, method: str, path: str, headers: Mapping[str, str], body: bytes | None) -> Response:
        try:
            return self._http.request(
                method, self.url + path, seconds=self.seconds, headers=headers, body=body
            )
        except NetworkError as failure:
            raise self.outage(str(failure)) from None
