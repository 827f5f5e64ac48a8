"""The real kubectl and our client are given the same kubeconfig, and must do the same."""

import json
import subprocess
from base64 import b64decode
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from clearance.core import http
from clearance.core.errors import ClearanceError
from clearance.kube.connection import Connection
from clearance.sandbox import pki
from clearance.sandbox.control_plane import kubeconfig_text
from clearance.sandbox.tools import ensure_tools
from tests.cluster.kubeconfigs import cluster_of, jwt, tunnel
from tests.support.servers import Reply, closed_port, serve

V1 = "client.authentication.k8s.io/v1"
REVIEW = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
CURRENT = jwt(exp=2**32)


@dataclass
class Clients:
    file: Path

    def kubectl(self, *arguments):
        files = [f"--kubeconfig={self.file}", f"--cache-dir={self.file.parent / 'cache'}"]
        command = [ensure_tools() / "kubectl", *files, *arguments]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
        return None if done.returncode else json.loads(done.stdout)

    def ours(self, method, path, body=None):
        try:
            return Connection(str(self.file)).open().send(method, path, "subject", body)
        except ClearanceError as failure:
            self.complaint = str(failure)
            return None

    def get(self, path="/x"):
        """What each of the two got, or None where it failed."""
        return [self.kubectl("get", "--raw", path), self.ours("GET", path)]


@pytest.fixture
def clients(tmp_path):
    def given(cluster, user):
        (file := tmp_path / "kubeconfig").write_text(kubeconfig_text(cluster, user))
        return Clients(file)

    (tmp_path / "token").write_text("from-file\n")
    (tmp_path / "empty").touch()
    return given


def mirror(request):
    return Reply(body={name: request.headers[name] for name in ("Authorization", "Impersonate-User")})


def plugin(script, **settings):
    command = {"command": "sh", "args": ["-c", script]}
    return {"exec": {"apiVersion": V1, "interactiveMode": "IfAvailable", **command, **settings}}


def printing(version=V1, **status):
    return f"printf %s '{json.dumps({'apiVersion': version, 'kind': 'ExecCredential', 'status': status})}'"


def oidc(token, issuer="https://127.0.0.1:1"):
    config = {"id-token": token, "refresh-token": "once", "client-id": "a", "idp-issuer-url": issuer}
    return {"auth-provider": {"name": "oidc", "config": config}}


@pytest.mark.parametrize(
    ("user", "authorization"),
    [
        ({"token": "inline", "tokenFile": "token"}, "Bearer from-file"),
        ({"token": "inline", "tokenFile": "absent"}, "Bearer inline"),
        ({"token": "inline", "tokenFile": "empty"}, "Bearer inline"),
        ({"username": "me", "password": "pw"}, "Basic bWU6cHc="),
        (oidc(CURRENT), f"Bearer {CURRENT}"),
        (plugin(printing(token="issued")), "Bearer issued"),
        (plugin('eval "$S"', env=[{"name": "S", "value": printing(token="by-env")}]), "Bearer by-env"),
        (plugin("exit 1") | {"token": "inline"}, "Bearer inline"),
    ],
    ids=["file-wins", "no-file", "empty-file", "basic", "oidc", "exec", "exec-env", "token-before-exec"],
)
def test_both_send_the_same_credential(clients, user, authorization):
    with serve(mirror, tls=True) as server:
        answers = clients(cluster_of(server), user | {"as": "ada"}).get()
    assert answers == [{"Authorization": authorization, "Impersonate-User": "ada"}] * 2


@pytest.mark.parametrize(
    ("cluster", "user", "complaint"),
    [
        ({}, {"tokenFile": "absent"}, "cannot be read"),
        ({}, {"auth-provider": {"name": "gcp", "config": {"access-token": "a"}}}, "no longer supports"),
        ({}, {"token": "a", "username": "me", "password": "pw"}, "both `token` and `username`"),
        ({"insecure-skip-tls-verify": True}, {"token": "a"}, "which kubectl refuses"),
        ({}, plugin("exit 3"), "exited with status 3"),
        ({}, plugin(printing()), "neither a token nor"),
        ({}, plugin(printing(f"{V1}beta1", token="a")), "another version"),
        ({}, plugin(printing(token="a"), interactiveMode="Always"), "needs a terminal"),
        ({}, plugin("", command="./absent", installHint="Ask Ada."), "Ask Ada."),
        ({}, plugin("", command=["bin/a"]), "`exec` is malformed"),
        ({}, plugin(printing("v1", token="a"), apiVersion="v1"), "`exec` is malformed"),
        ({}, {"token": "a", "auth-provider": {"name": "gcp"}}, "no longer supports"),
        ({}, {"auth-provider": {"name": "oidc", "config": {"id-token": CURRENT}}}, "lacks `idp-issuer-url`"),
        ({}, {"token": "a\n"}, "has a line break"),
        ({"certificate-authority-data": "..."}, {"token": "a"}, "is malformed"),
    ],
    ids=range(15),
)
def test_both_refuse_and_neither_goes_on_anonymously(clients, cluster, user, complaint):
    with serve(mirror, tls=True) as server:
        both = clients(cluster_of(server) | cluster, user)
        assert (both.get(), server.requests) == ([None, None], [])
    assert complaint in both.complaint


@pytest.mark.parametrize("user", [{"token": "a"}, plugin(printing(token="a"))], ids=["token", "exec"])
def test_neither_sends_a_credential_without_tls(clients, user):
    with serve(lambda _: Reply(401)) as server:
        both = clients({"server": server.url}, user)
        both.get()
    assert [request.headers["Authorization"] for request in server.requests] == [None, None]
    assert "no credential is sent to a `server` that is not https" in both.complaint


def test_both_take_the_last_of_a_repeated_key(clients):
    with serve(mirror, tls=True) as server:
        both = clients(cluster_of(server), {"token": "first"})
        both.file.write_text(both.file.read_text() + "    token: last\n")
        assert [answer["Authorization"] for answer in both.get()] == ["Bearer last"] * 2


def test_both_refuse_a_name_twice_in_one_file(clients):
    with serve(mirror, tls=True) as server:
        both = clients(cluster_of(server), {"token": "a"})
        config = yaml.safe_load(both.file.read_text())
        both.file.write_text(yaml.safe_dump(config | {"users": config["users"] * 2}))
        assert (both.get(), "two `users` named" in both.complaint) == ([None, None], True)


def test_the_refresh_token_is_left_to_kubectl(clients):
    def provider(request):
        return Reply(
            body={"token_endpoint": f"{issuer.url}/token"}
            if request.method == "GET"
            else {"access_token": "a", "id_token": CURRENT, "refresh_token": "next"}
        )

    with serve(mirror, tls=True) as server, serve(provider) as issuer:
        both = clients(cluster_of(server), oidc(jwt(exp=1), issuer.url))
        assert (both.ours("GET", "/x"), issuer.requests) == (None, [])
        assert "Run any kubectl command once" in both.complaint
        assert [answer["Authorization"] for answer in both.get()] == [f"Bearer {CURRENT}"] * 2
    assert [request.form["refresh_token"] for request in issuer.requests if request.body] == ["once"]


def test_both_tell_a_plugin_the_same_and_show_its_prompt(clients, tmp_path, capfd):
    script = f'echo "$KUBERNETES_EXEC_INFO" >&2; {printing(token="a")}'
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "blue"}}
    with serve(mirror, tls=True) as server:
        (tmp_path / "ca.pem").write_text(server.ca_pem)
        cluster = {"server": server.url, "certificate-authority": "ca.pem", "extensions": [extension]}
        clients(cluster, plugin(script, provideClusterInfo=True)).get()
    theirs, ours = (json.loads(line) for line in capfd.readouterr().err.splitlines() if line.startswith("{"))
    assert ours == theirs
    assert ours["spec"]["cluster"] == cluster_of(server) | {"config": {"audience": "blue"}}


def test_both_log_in_to_the_api_server_with_a_certificate_from_a_plugin(clients, sandbox):
    access = Connection(str(sandbox.kubeconfig)).access()
    certificate, key = (
        b64decode(access.user[f"client-{part}-data"]).decode() for part in ("certificate", "key")
    )
    both = clients(access.cluster, plugin(printing(clientCertificateData=certificate, clientKeyData=key)))
    user = both.ours("POST", REVIEW, {})["status"]["userInfo"]
    assert user == both.kubectl("auth", "whoami", "--output=json")["status"]["userInfo"]
    assert "system:masters" in user["groups"]


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_both_give_a_proxy_the_decoded_login_and_the_unresolved_name(clients, scheme):
    with serve(mirror, tls=True) as server, tunnel(scheme, server.port) as (port, asked):
        proxied = {
            "server": f"https://localhost:{server.port}",
            "proxy-url": f"{scheme}://m%C3%A9:p%40ss%2F@{pki.LOOPBACK}:{port}",
        }
        answers = clients(cluster_of(server) | proxied, {"token": "a"}).get()
    assert [answer["Authorization"] for answer in answers] == ["Bearer a"] * 2
    assert asked == [("m\u00e9:p@ss/", "localhost")] * 2


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_proxy_that_is_down_is_blamed_and_not_bypassed(clients, scheme):
    with serve(mirror, tls=True) as server, closed_port() as port:
        both = clients(
            cluster_of(server) | {"proxy-url": f"{scheme}://{pki.LOOPBACK}:{port}"}, {"token": "a"}
        )
        assert (both.get(), server.requests) == ([None, None], [])
    assert "the proxy cannot be reached" in both.complaint


def test_both_come_back_ten_times_when_the_server_asks_them_to(clients, monkeypatch):
    monkeypatch.setattr(http, "_FIRST_BACKOFF_SECONDS", 0.001)
    with serve(lambda _: Reply(429, headers={"Retry-After": 0}), tls=True) as server:
        clients(cluster_of(server), {"token": "a"}).get()
    agents = [request.headers["User-Agent"].partition("/")[0] for request in server.requests]
    assert agents == ["kubectl"] * 11 + ["clearance"] * 11
