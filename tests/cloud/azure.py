"""Entra ID, Resource Manager and Graph on the loopback cloud, with the refusals that Microsoft documents."""

import base64
import json
import re
import secrets
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

import jwt
from cryptography.hazmat.primitives import hashes

from clearance.azure.model.roles import BUILT_IN
from tests.cloud.server import Spreading
from tests.cloud.tokens import TokenRefusedError, unverified, verify
from tests.support.servers import Reply

AUDIENCE = "api://AzureADTokenExchange"
FAR = datetime(2099, 1, 1, tzinfo=UTC)

_AUTHORIZATION = "/providers/Microsoft.Authorization"
_LIST_ASSIGNMENTS = "Microsoft.Authorization/roleAssignments/read"
_DEFINITIONS = {
    BUILT_IN["Owner"]: {"actions": ["*"], "notActions": []},
    BUILT_IN["Contributor"]: {"actions": ["*"], "notActions": ["Microsoft.Authorization/*/Write"]},
    BUILT_IN["Reader"]: {"actions": ["*/read"], "notActions": []},
    BUILT_IN["Network Contributor"]: {"actions": ["Microsoft.Network/*", "Microsoft.Authorization/*/read"]},
    BUILT_IN["Virtual Machine Contributor"]: {
        "actions": [
            "Microsoft.Authorization/*/read",
            "Microsoft.Compute/virtualMachines/*",
            "Microsoft.Network/loadBalancers/read",
            "Microsoft.Network/networkInterfaces/*",
            "Microsoft.Network/virtualNetworks/read",
            "Microsoft.Network/virtualNetworks/subnets/join/action",
        ]
    },
    BUILT_IN["AcrPull"]: {"actions": ["Microsoft.ContainerRegistry/registries/pull/read"], "notActions": []},
}


def refusal(code, status=401, echo=""):
    description = f"AADSTS{code}: Something about {echo}. Trace ID: {uuid.uuid4()}"
    return Reply(status, {"error": "invalid_client", "error_description": description, "error_codes": [code]})


def failure(status, code):
    return Reply(status, {"error": {"code": code, "message": f"Request {uuid.uuid4()} failed."}})


@dataclass
class Application:
    principal: str = field(default_factory=lambda: str(uuid.uuid4()))
    passwords: dict = field(default_factory=dict)
    """When each one expires."""
    certificates: list = field(default_factory=list)
    may_read_graph: bool = False


class Azure:
    def __init__(self, cloud, tenant):
        self.cloud, self.tenant = cloud, tenant
        self.applications = {}
        """By client id."""
        self.issuers = {}
        """The JWKs that Entra ID finds at each issuer."""
        self.federations = Spreading(cloud)
        """`(client id, issuer, subject, audience)`"""
        self.assignments = Spreading(cloud)
        """`(principal, role GUID, scope)`"""
        self.definitions = dict(_DEFINITIONS)
        self.missing_groups = set()
        self.issued = []
        self._key = secrets.token_hex(32)
        cloud.route("GET", r"/([^/]+)/v2\.0/\.well-known/openid-configuration", self._discovery)
        cloud.route("POST", r"/([^/]+)/oauth2/v2\.0/token", self._token)
        cloud.route(
            "GET", rf"(.*){_AUTHORIZATION}/(permissions|roleAssignments|roleDefinitions/.+)", self._arm
        )
        cloud.route("GET", r"/v1\.0/applications\(appId='(.+)'\)", self._application)

    def register(self, client, *passwords, **roles):
        """An application whose roles count already, such as `Contributor=SCOPE`."""
        application = self.applications[client] = Application(passwords=dict.fromkeys(passwords, FAR))
        for role, scope in roles.items():
            self.assignments.add((application.principal, BUILT_IN[role], scope), at_once=True)
        return application

    def roles_of(self, client):
        names = {guid: name for name, guid in BUILT_IN.items()}
        mine = self.applications[client].principal
        return sorted((names[role], scope) for who, role, scope in self.assignments.written() if who == mine)

    def _discovery(self, request, tenant):
        base = f"https://{request.headers['Host']}/{tenant}"
        endpoints = {f"{name}_endpoint": f"{base}/oauth2/v2.0/{name}" for name in ("token", "authorization")}
        return Reply(body=endpoints | {"issuer": f"{base}/v2.0"})

    def _token(self, request, tenant):
        form = request.form
        if tenant != self.tenant:
            return refusal(90002, 400)
        if (application := self.applications.get(form["client_id"])) is None:
            return refusal(700016, 400)
        if "client_secret" in form:
            end = application.passwords.get(form["client_secret"])
            code = 7000215 if end is None else 7000222 if end < datetime.now(UTC) else None
        elif unverified(form["client_assertion"])["iss"] == form["client_id"]:
            endpoint = f"https://{request.headers['Host']}{request.path}"
            code = _certificate_fault(form["client_assertion"], application.certificates, endpoint)
        else:
            code = self._federation_fault(form["client_id"], form["client_assertion"])
        if code:
            return refusal(code, echo=form.get("client_secret") or form["client_assertion"])
        claims = {"oid": application.principal, "appid": form["client_id"], "jti": str(uuid.uuid4())}
        self.issued.append(token := jwt.encode(claims | {"scope": form["scope"]}, self._key))
        return Reply(body={"token_type": "Bearer", "expires_in": 3599, "access_token": token})

    def _federation_fault(self, client, assertion):
        claims = unverified(assertion)
        matching = _effective(self.federations, client)
        if not matching:
            return 70025
        for index, presented, code in (
            (1, [claims["iss"]], 700211),
            (2, [claims["sub"]], 700213),
            (3, claims["aud"], 700212),
        ):
            if not (matching := [entry for entry in matching if entry[index] in presented]):
                return code
        if (keys := self.issuers.get(claims["iss"])) is None:
            return 90061
        try:
            verify(assertion, issuer=claims["iss"], keys=keys, audiences=claims["aud"])
        except TokenRefusedError as refused:
            return {"unknown-key": 7000272, "expired": 700024}.get(refused.fault, 700027)
        return None

    def _caller(self, request, service):
        claims = jwt.decode(request.headers["Authorization"].removeprefix("Bearer "), self._key, ["HS256"])
        return claims if claims["scope"].startswith(f"https://{service}.") else None

    def _arm(self, request, scope, what):
        if not (caller := self._caller(request, "management")):
            return failure(401, "InvalidAuthenticationTokenAudience")
        mine = sorted((role, at) for _, role, at in _effective(self.assignments, caller["oid"]))
        if not any(_is_within(at, "/".join(scope.split("/")[:3])) for _, at in mine):
            return failure(404, "SubscriptionNotFound")
        if not (held := [self.definitions[role] for role, at in mine if _is_within(scope, at)]):
            return failure(403, "AuthorizationFailed")
        if scope.rpartition("/")[2] in self.missing_groups:
            return failure(404, "ResourceGroupNotFound")
        if what == "permissions":
            return _page(request, held)
        if not any(_matches(action, _LIST_ASSIGNMENTS) for entry in held for action in entry["actions"]):
            return failure(403, "AuthorizationFailed")
        if what != "roleAssignments":
            return Reply(body={"properties": {"permissions": [self.definitions[what.partition("/")[2]]]}})
        if request.query["$filter"] != f"assignedTo('{caller['oid']}')":
            return failure(400, "UnsupportedQuery")
        return _page(
            request,
            [
                {"properties": {"roleDefinitionId": f"{_AUTHORIZATION}/roleDefinitions/{role}", "scope": at}}
                for role, at in mine
                if _is_within(scope, at) or _is_within(at, scope)
            ],
        )

    def _application(self, request, client):
        caller = self._caller(request, "graph")
        if not (caller and self.applications[caller["appid"]].may_read_graph):
            return failure(403, "Authorization_RequestDenied")
        passwords = [
            {"hint": password[:3], "endDateTime": f"{end:%Y-%m-%dT%H:%M:%S}.1234567Z", "secretText": None}
            for password, end in self.applications[client].passwords.items()
        ]
        return Reply(body={"passwordCredentials": passwords})


def _effective(entries, owner):
    return [entry for entry in entries.written() if entry[0] == owner and entries.is_effective(entry)]


def _certificate_fault(assertion, certificates, endpoint):
    thumbprint = base64.urlsafe_b64decode(jwt.get_unverified_header(assertion)["x5t"] + "=")
    for certificate in certificates:
        if certificate.fingerprint(hashes.SHA1()) == thumbprint:
            jwt.decode(assertion, certificate.public_key(), ["RS256"], audience=endpoint, leeway=5)
            return None
    return 700027


def _page(request, entries):
    """One entry at a time, so that a client must follow `nextLink`.

    The link holds the rest of the list. With an offset, a deletion between pages would hide another entry.
    """
    if token := request.query.get("$skiptoken"):
        entries = json.loads(bytes.fromhex(token))
    rest = json.dumps(entries[1:]).encode().hex()
    link = f"https://{request.headers['Host']}{request.target.partition('&$skip')[0]}&$skiptoken={rest}"
    return Reply(body={"value": entries[:1], "nextLink": link if entries[1:] else None})


def _is_within(inner, outer):
    return f"{inner.lower()}/".startswith(f"{outer.lower()}/")


def _matches(pattern, action):
    return re.fullmatch(re.escape(pattern).replace(r"\*", ".*"), action, re.IGNORECASE)
