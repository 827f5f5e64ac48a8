"""A stand-in for pulumi-gcp. A trial holds its replacement rules to the plans of the provider inside that."""

import json

from tests.cloud.plugin import CloudError, Plugin, ResourceType
from tests.support.servers import Request


class _Type(ResourceType):
    terraform = ""

    def __init__(self, cloud):
        self._cloud = cloud

    def _call(self, method, target, body=None, *, forgiven=()):
        reply = self._cloud.dispatch(Request(method, target, {}, json.dumps(body).encode()))
        if reply.status in forgiven:
            return None
        if reply.status != 200:
            raise CloudError(f"googleapi: Error {reply.status}: {reply.body['error']['message']}")
        return reply.body


class _Member(_Type):
    def __init__(self, cloud, terraform, key, prefix=""):
        super().__init__(cloud)
        self.terraform, self._key, self._prefix = terraform, key, prefix
        self.replaces = tuple(
            {key, "role", "member", *(["project"] * (key in ("secretId", "topic", "subscription")))}
        )

    def create(self, inputs):
        policy = self._write(inputs, self._read(inputs) | {(inputs["role"], inputs["member"])})
        return f"{inputs[self._key]}/{inputs['role']}/{inputs['member']}", {"etag": policy["etag"]}

    def read(self, id_, state):
        return state if (state["role"], state["member"]) in (self._read(state, [404]) or ()) else None

    def delete(self, id_, state):
        if (entries := self._read(state, [404])) is not None:
            self._write(state, entries - {(state["role"], state["member"])})

    def _read(self, inputs, forgiven=()):
        name = inputs[self._key]
        path = (
            f"/storage/v1/b/{name}/iam" if self._key == "bucket" else f"/v1/{self._prefix}{name}:getIamPolicy"
        )
        policy = self._call("GET", path, forgiven=forgiven)
        return policy and {(b["role"], member) for b in policy["bindings"] for member in b["members"]}

    def _write(self, inputs, entries):
        name, policy = inputs[self._key], {"bindings": [{"role": r, "members": [m]} for r, m in entries]}
        if self._key == "bucket":
            return self._call("PUT", f"/storage/v1/b/{name}/iam", policy)
        return self._call("POST", f"/v1/{self._prefix}{name}:setIamPolicy", {"policy": policy})


class _Account(_Type):
    terraform = "google_service_account"
    replaces = ("accountId", "project")

    def create(self, inputs):
        accounts = f"projects/{inputs['project']}/serviceAccounts"
        self._call(
            "POST", f"/v1/{accounts}", inputs, forgiven=[409] * bool(inputs.get("createIgnoreAlreadyExists"))
        )
        return f"{accounts}/{inputs['accountId']}@{inputs['project']}.iam.gserviceaccount.com", {}

    def update(self, id_, state, inputs):
        return {}

    def read(self, id_, state):
        return self._call("GET", f"/v1/{id_}", forgiven=[404]) and state

    def delete(self, id_, state):
        self._call("DELETE", f"/v1/{id_}", forgiven=[404])


class _InPools(_Type):
    """A pool, or a provider in one."""

    def __init__(self, cloud, terraform, *ids):
        super().__init__(cloud)
        self.terraform, self._own_id, self.replaces = terraform, ids[-1], ("project", *ids)

    def create(self, inputs):
        parent = f"projects/{inputs['project']}/locations/global/workloadIdentityPools"
        if "oidc" in inputs:
            parent += f"/{inputs['workloadIdentityPoolId']}/providers"
        done = self._call("POST", f"/v1/{parent}?{self._own_id}={inputs[self._own_id]}", inputs)
        return f"{parent}/{inputs[self._own_id]}", {"name": done["response"]["name"]}

    def update(self, id_, state, inputs):
        return {"name": self._call("PATCH", f"/v1/{id_}", inputs)["response"]["name"]}

    def read(self, id_, state):
        return self._call("GET", f"/v1/{id_}", forgiven=[404])

    def inputs_of(self, state):
        return {key: value for key, value in state.items() if key not in ("name", "state")}

    def delete(self, id_, state):
        self._call("DELETE", f"/v1/{id_}")


def resource_types(cloud):
    pool, provider = "google_iam_workload_identity_pool", "google_iam_workload_identity_pool_provider"
    return {
        "gcp:serviceaccount/account:Account": _Account(cloud),
        "gcp:serviceaccount/iAMMember:IAMMember": _Member(
            cloud, "google_service_account_iam_member", "serviceAccountId"
        ),
        "gcp:projects/iAMMember:IAMMember": _Member(
            cloud, "google_project_iam_member", "project", "projects/"
        ),
        "gcp:storage/bucketIAMMember:BucketIAMMember": _Member(
            cloud, "google_storage_bucket_iam_member", "bucket"
        ),
        "gcp:secretmanager/secretIamMember:SecretIamMember": _Member(
            cloud, "google_secret_manager_secret_iam_member", "secretId"
        ),
        "gcp:pubsub/topicIAMMember:TopicIAMMember": _Member(cloud, "google_pubsub_topic_iam_member", "topic"),
        "gcp:pubsub/subscriptionIAMMember:SubscriptionIAMMember": _Member(
            cloud, "google_pubsub_subscription_iam_member", "subscription"
        ),
        "gcp:iam/workloadIdentityPool:WorkloadIdentityPool": _InPools(cloud, pool, "workloadIdentityPoolId"),
        "gcp:iam/workloadIdentityPoolProvider:WorkloadIdentityPoolProvider": _InPools(
            cloud, provider, "workloadIdentityPoolId", "workloadIdentityPoolProviderId"
        ),
    }


def gcp_plugin(cloud):
    return Plugin("gcp", resource_types(cloud))
