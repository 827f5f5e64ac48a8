#!/usr/bin/env python3
"""A kubeconfig `exec` plugin that asks GitHub Actions for an OIDC token. Its argument is the audience."""

import base64
import json
import os
import sys
import time
from urllib.parse import urlencode
from urllib.request import Request, urlopen

# So that no request is under way when the token runs out.
MARGIN_SECONDS = 60

if "ACTIONS_ID_TOKEN_REQUEST_URL" not in os.environ:
    sys.exit("The job needs the permission `id-token: write`, which a pull request from a fork never gets.")

url = f"{os.environ['ACTIONS_ID_TOKEN_REQUEST_URL']}&{urlencode({'audience': sys.argv[1]})}"
request = Request(url, headers={"Authorization": f"Bearer {os.environ['ACTIONS_ID_TOKEN_REQUEST_TOKEN']}"})
try:
    with urlopen(request, timeout=30) as response:
        token = json.load(response)["value"]
except OSError as failure:
    sys.exit(f"GitHub issued no token: {failure}")

claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
until = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(claims["exp"] - MARGIN_SECONDS))
status = {"token": token, "expirationTimestamp": until}
print(
    json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status})
)
