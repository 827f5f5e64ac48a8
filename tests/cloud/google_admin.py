"""The management APIs of the loopback Google, as far as Terraform's provider and our test plugin use them."""

import json
from base64 import b64encode
from collections import Counter

from tests.cloud.google import POOLS, failure
from tests.support.servers import Reply

_POOLS = "/v1/projects/[^/]+/locations/global/workloadIdentityPools"


class Admin:
    def __init__(self, google):
        self.google = google
        self.pools = {}
        """Pools by id, and providers by `POOL/providers/ID`."""
        self._writes = Counter()
        route = google.cloud.route
        for method in ("GET", "POST"):
            route(method, "/v1/(projects/.+):getIamPolicy", self._get_policy)
        route("POST", "/v1/(projects/.+):setIamPolicy", self._set_policy)
        route("GET", "/storage/v1/(b/[^/]+)/iam", self._get_policy)
        route("PUT", "/storage/v1/(b/[^/]+)/iam", self._set_policy)
        route("POST", "/v1/projects/([^/]+)/serviceAccounts", self._create_account)
        route("GET", "/v1/projects/([^/]+)/serviceAccounts/([^/:]+)", self._get_account)
        route("DELETE", "/v1/projects/([^/]+)/serviceAccounts/([^/:]+)", self._delete_account)
        route("POST", f"{_POOLS}(?:/([^/]+)/providers)?", self._create_in_pools)
        route("GET", f"{_POOLS}/(.+)", self._get_in_pools)
        route("PATCH", f"{_POOLS}/(.+)", self._put_in_pools)
        route("DELETE", f"{_POOLS}/(.+)", self._delete_in_pools)

    def _resource(self, path):
        """Its name in the policy, and the refusal if it is an account that does not exist."""
        if path.startswith("b/"):
            return f"buckets/{path[2:]}", None
        if "/serviceAccounts/" not in path:
            return path, None
        _, project, _, address = path.split("/")
        return f"accounts/{address}", self._missing(project, address)

    def _missing(self, project, address):
        if address in self.google.accounts:
            return None
        # Without a project to check the caller's rights in, Google does not admit that the account is gone.
        if project == "-":
            return failure(403, "PERMISSION_DENIED", "Permission denied on resource (or it may not exist).")
        return failure(404, "NOT_FOUND", "Unknown service account")

    def _entries(self, resource):
        return {entry for entry in self.google.policy.written() if entry[0] == resource}

    def _get_policy(self, _request, path):
        resource, refusal = self._resource(path)
        bindings = {}
        for _, role, member in sorted(self._entries(resource)):
            bindings.setdefault(role, []).append(member)
        policy = {
            "etag": b64encode(b"%d" % self._writes[resource]).decode(),
            "bindings": [{"role": r, "members": m} for r, m in bindings.items()],
        }
        return refusal or Reply(body=policy)

    def _set_policy(self, request, path):
        resource, refusal = self._resource(path)
        if refusal:
            return refusal
        body = json.loads(request.body)
        bindings = body.get("policy", body).get("bindings") or []
        wanted = {(resource, b["role"], member) for b in bindings for member in b.get("members", ())}
        for entry in self._entries(resource) - wanted:
            self.google.policy.discard(entry)
        self._writes[resource] += 1
        for entry in wanted:
            self.google.policy.add(entry)
        return self._get_policy(request, path)

    def _create_account(self, request, project):
        address = f"{json.loads(request.body)['accountId']}@{project}.iam.gserviceaccount.com"
        if address in self.google.accounts:
            return failure(409, "ALREADY_EXISTS", f"Service account {address} already exists.")
        self.google.accounts.add(address)
        return self._get_account(request, project, address)

    def _get_account(self, _request, project, address):
        name = f"projects/{project}/serviceAccounts/{address}"
        account = {"name": name, "email": address, "projectId": project, "uniqueId": "1" * 21}
        return self._missing(project, address) or Reply(body=account)

    def _delete_account(self, _request, project, address):
        refusal = self._missing(project, address)
        self.google.delete_account(address)
        return refusal or Reply()

    def _create_in_pools(self, request, pool):
        query = request.query
        key = (
            f"{pool}/providers/{query['workloadIdentityPoolProviderId']}"
            if pool
            else query["workloadIdentityPoolId"]
        )
        if key in self.pools:
            return failure(409, "ALREADY_EXISTS", "Requested entity already exists")
        return self._put_in_pools(request, key)

    def _put_in_pools(self, request, key):
        stored = self.pools[key] = json.loads(request.body) | {"name": f"{POOLS}/{key}", "state": "ACTIVE"}
        if oidc := stored.get("oidc"):
            pool, _, provider = key.split("/")
            keys = json.loads(oidc.get("jwksJson") or "{}").get("keys") or self._published(oidc["issuerUri"])
            self.google.trust_generic(
                pool, provider, oidc["issuerUri"], keys, oidc.get("allowedAudiences") or ()
            )
        return Reply(body={"name": f"{POOLS}/{key}/operations/1", "done": True, "response": stored})

    def _published(self, issuer):
        return self.google.cloud.published.get(issuer, [])

    def _get_in_pools(self, _request, key):
        if key.endswith(":listAttestationRules"):
            return Reply()
        return Reply(body=self.pools[key]) if key in self.pools else failure(404, "NOT_FOUND", "Not found")

    def _delete_in_pools(self, _request, key):
        self.pools.pop(key, None)
        self.google.trusts.pop(f"//iam.googleapis.com/{POOLS}/{key}", None)
        return Reply(body={"name": f"{POOLS}/{key}/operations/2", "done": True})
