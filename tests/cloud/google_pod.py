"""A pod that signs in with the real google-auth library, from the file in its ConfigMap."""

import json

import requests
from google.auth import identity_pool
from google.auth.transport.requests import Request

from clearance.kube.kinds import CONFIG_MAP

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


class Pod:
    """`wiring` has the `volume`, `mount` and `env` of its template. It needs the cloud's `environment`."""

    def __init__(self, admin, namespace, runs_as, wiring, root):
        self._admin, self._namespace, self._runs_as = admin, namespace, runs_as
        self._wiring, self._root = wiring, root
        self._session = requests.Session()

    def sign_in(self):
        """The access token."""
        self._mount()
        info = json.loads((self._root / self._wiring["env"][0]["value"].lstrip("/")).read_text())
        info["credential_source"]["file"] = f"{self._root}{info['credential_source']['file']}"
        credentials = identity_pool.Credentials.from_info(info, scopes=_SCOPES)
        credentials.refresh(Request(self._session))
        return credentials.token

    def may_read(self, token, bucket):
        url = f"https://storage.googleapis.com/storage/v1/b/{bucket}/iam/testPermissions"
        query, headers = {"permissions": "storage.objects.get"}, {"Authorization": f"Bearer {token}"}
        return "permissions" in self._session.get(url, params=query, headers=headers, timeout=60).json()

    def _mount(self):
        """The kubelet's part, with the pod's root in a folder of ours."""
        projected, file = self._wiring["volume"]["projected"]["sources"]
        wanted, (item,) = projected["serviceAccountToken"], file["configMap"]["items"]
        mount = self._root / self._wiring["mount"]["mountPath"].lstrip("/")
        mount.mkdir(parents=True, exist_ok=True)
        options = {"seconds": wanted["expirationSeconds"], "audience": wanted["audience"]}
        (mount / wanted["path"]).write_text(self._admin.token(self._namespace, self._runs_as, **options))
        live = self._admin.get(
            CONFIG_MAP.ref(self._namespace, file["configMap"]["name"].replace("NAME", self._runs_as))
        )
        (mount / item["path"]).write_text(live["data"][item["key"]])
