"""Turns a kubeconfig's server and user into TLS settings and request headers."""

import base64
import ssl
from pathlib import Path
from tempfile import TemporaryDirectory

from clearance.core.concurrency import Task, run_tasks
from clearance.core.types import Json
from clearance.kube.kubeconfig import Access, KubeconfigError

_LOGIN_SECONDS = 120
_LOGIN_KEYS = ("auth-provider", "exec", "tokenFile", "username", "password")


def authenticate(access: Access) -> tuple[ssl.SSLContext, dict[str, str]]:
    """This runs the user's `exec` plugin and reads the files it names: vet an untrusted kubeconfig first."""
    try:
        tls = _server_trust(access.cluster)
        # Python loads a client key from a file only. It is gone again before the first request.
        with TemporaryDirectory(prefix="clearance-") as folder:
            authorization, pair = _login(access, Path(folder))
            pair = pair or _pem(access.user, "client-certificate") + b"\n" + _pem(access.user, "client-key")
            if pair.strip():
                (file := Path(folder, "client.pem")).write_bytes(pair)
                tls.load_cert_chain(file, password="")
    except (ssl.SSLError, ValueError, TypeError):
        message = "A certificate or key in the kubeconfig is malformed, or the key is not the certificate's."
        raise KubeconfigError(message, "The `-data` keys take base64 of unencrypted PEM.") from None
    except OSError as failure:
        message = f"The kubeconfig names {failure.filename}, which cannot be read."
        raise KubeconfigError(
            message, "Restore the file, or embed it with `kubectl config view --flatten`."
        ) from None
    headers = {"Authorization": authorization} if authorization else {}
    if access.user.get("as-groups") or access.user.get("as-user-extra"):
        raise KubeconfigError(
            "The kubeconfig impersonates groups.", "Use `as` alone, or that user's own credentials."
        )
    if access.user.get("as"):
        headers["Impersonate-User"] = str(access.user["as"])
    return tls, headers


def _server_trust(cluster: Json) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if cluster.get("insecure-skip-tls-verify") is True:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif authority := _pem(cluster, "certificate-authority"):
        # Go accepts any certificate in the bundle as the end of a chain.
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        tls.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
    else:
        tls.load_default_certs()
    return tls


def _pem(body: Json, key: str) -> bytes:
    if data := body.get(f"{key}-data"):
        return base64.b64decode(data)
    return Path(body[key]).read_bytes() if body.get(key) else b""


def _login(access: Access, folder: Path) -> tuple[str | None, bytes]:
    """The Authorization header, and the client certificate and key if a plugin issued them."""
    if token := access.user.get("token"):
        return f"Bearer {str(token).strip()}", b""
    login = {key: access.user[key] for key in _LOGIN_KEYS if access.user.get(key)}
    if not login:
        return None, b""
    task = Task(lambda: _official_login(access.cluster, login, folder), _LOGIN_SECONDS, lambda: (None, b""))
    [(_, (authorization, pair))] = run_tasks([task])
    if not authorization and not pair:
        raise KubeconfigError(
            "The kubeconfig yields no credential: its plugin failed or stalled, or its token file is gone.",
            "Run `kubectl version` with this kubeconfig to see why, and log in again.",
        )
    return authorization, pair


def _official_login(cluster: Json, login: Json, folder: Path) -> tuple[str | None, bytes]:
    # Importing the client takes a second, which a plain token or certificate need not pay.
    from kubernetes import client, config

    single = {
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": cluster}],
        "users": [{"name": "only", "user": login}],
    }
    loaded = client.Configuration()
    try:
        config.load_kube_config_from_dict(single, client_configuration=loaded, temp_file_path=str(folder))
    except Exception:
        # Its errors quote the kubeconfig.
        return None, b""
    pair = b"\n".join(Path(file).read_bytes() for file in (loaded.cert_file, loaded.key_file) if file)
    return loaded.api_key.get("BearerToken", "").strip() or None, pair
