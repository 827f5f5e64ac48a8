import base64
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import yaml

from clearance.core.errors import ClearanceError
from clearance.core.unknown import b64
from clearance.kube import connection as connection_module
from clearance.kube import transport
from clearance.kube.api import ApiError, Cause
from clearance.kube.connection import Connection, locate_kubeconfig, read_uid
from clearance.kube.identity import compare
from clearance.sandbox import pki
from clearance.sandbox.control_plane import kubeconfig_text
from tests.cluster.kubeconfigs import cluster_of
from tests.support.access import limited_kubeconfig
from tests.support.servers import Reply, serve


def whoami(connection):
    path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    return connection.open().send("POST", path, "me", {})["status"]["userInfo"]["username"]


@pytest.fixture
def token(admin, namespace):
    return yaml.safe_load(limited_kubeconfig(admin, namespace))["users"][0]["user"]["token"]


def test_the_first_of_several_files_wins_and_paths_start_at_their_own_file(
    admin, token, tmp_path, monkeypatch
):
    (folder := tmp_path / "second").mkdir()
    (folder / "ca.pem").write_bytes(base64.b64decode(admin.cluster["certificate-authority-data"]))
    (folder / "token").write_text(token + "\n")
    cluster = {"server": admin.api.server, "certificate-authority": "ca.pem"}
    second = kubeconfig_text(cluster, {"tokenFile": "token"}).replace(
        "current-context: sandbox", "current-context: other"
    )
    (folder / "config").write_bytes(b"\xef\xbb\xbf" + second.replace("\n", "\r\n").encode())
    (tmp_path / "first").write_text("current-context: sandbox\n")
    (tmp_path / "empty").touch()
    monkeypatch.setenv(
        "KUBECONFIG", ":".join(str(tmp_path / name) for name in ("absent", "empty", "first", "second/config"))
    )
    assert whoami(Connection()).startswith("system:serviceaccount:")


def test_a_pods_own_account_is_the_last_resort(admin, token, tmp_path, monkeypatch):
    with pytest.raises(ClearanceError, match="No kubeconfig was found"):
        Connection().open()
    (tmp_path / "ca.crt").write_bytes(base64.b64decode(admin.cluster["certificate-authority-data"]))
    (tmp_path / "token").write_text(token)
    monkeypatch.setattr(connection_module, "_POD_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", admin.api.server.rpartition(":")[2])
    assert whoami(Connection()).startswith("system:serviceaccount:")


@pytest.mark.parametrize("is_linux", [True, False])
def test_impersonation_is_honoured_and_no_key_stays_on_disk(sandbox, tmp_path, monkeypatch, is_linux):
    if not is_linux:
        monkeypatch.delattr("os.memfd_create", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    access = Connection(str(sandbox.kubeconfig)).access()
    assert whoami(Connection(kubeconfig_text(access.cluster, access.user | {"as": "ada"}))) == "ada"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("cluster", "cause"),
    [
        ({}, Cause.REJECTED),
        ({"tls-server-name": "other.test"}, Cause.UNTRUSTED),
        ({"certificate-authority-data": b64(pki.issue("Other").certificate_pem)}, Cause.UNTRUSTED),
        ({"certificate-authority-data": "", "insecure-skip-tls-verify": True}, Cause.REJECTED),
    ],
)
def test_failures_are_told_apart(admin, cluster, cause):
    with pytest.raises(ApiError) as caught:
        read_uid(Connection(kubeconfig_text(admin.cluster | cluster, {"token": "revoked"})).open())
    assert caught.value.cause is cause


@pytest.mark.parametrize("reply", [Reply(body=b"<html>"), Reply(404), Reply(body={"hello": 1})])
def test_a_server_that_is_not_kubernetes_is_not_an_empty_cluster(reply):
    with serve(lambda _: reply) as server, pytest.raises(ApiError, match="API server"):
        read_uid(Connection(kubeconfig_text({"server": server.url}, {})).open())


@pytest.mark.parametrize(
    "kubeconfig",
    [
        "hunter2" * 999,
        "clusters: hunter2\ncontexts: hunter2\n",
        "users: [hunter2\n",
        kubeconfig_text({"server": "hunter2"}, {}),
        kubeconfig_text({"server": "https://127.0.0.1:1"}, {"client-key-data": b64("hunter2")}),
        kubeconfig_text({"server": "https://127.0.0.1:1", "certificate-authority-data": "hunter2"}, {}),
        kubeconfig_text({"server": "https://[hunter2"}, {}),
        kubeconfig_text({"server": "https://me:hunter2/x@127.0.0.1:1"}, {}),
        kubeconfig_text({"server": "https://hunter2:12/x@127.0.0.1:1"}, {}),
        kubeconfig_text({"server": "https://127.0.0.1:1", "proxy-url": "http://me:hunter2#@127.0.0.1:1"}, {}),
        *(
            kubeconfig_text({"server": "https://127.0.0.1:1"}, {"exec": plugin})
            for plugin in (
                "hunter2",
                {"apiVersion": "v1", "command": "echo", "args": "hunter2"},
                {"apiVersion": "v1", "command": "echo", "env": ["hunter2"]},
                {"apiVersion": "v1", "command": "echo", "args": ["hunter2\0"]},
                {"apiVersion": "v1", "command": "echo", "args": ["hunter2"]},
                {"apiVersion": "v1", "command": "echo", "args": ["status: {expirationTimestamp: hunter2}"]},
            )
        ),
        kubeconfig_text({"server": "https://127.0.0.1:1", "proxy-url": "hunter2://x"}, {}),
    ],
    ids=range(17),
)
def test_a_broken_kubeconfig_is_named_but_never_quoted(kubeconfig):
    with pytest.raises(ClearanceError, match=r"clearance:cluster\.kubeconfig") as caught:
        Connection(kubeconfig).open()
    assert "hunter2" not in str(caught.value)


def test_a_relative_kubeconfig_starts_at_the_project_and_stays_relative(tmp_path, monkeypatch):
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")
    assert [locate_kubeconfig(value, tmp_path) for value in ("kube/prod", "~/k", "/k")] == [
        "../kube/prod",
        "~/k",
        "/k",
    ]


def test_a_stack_keeps_its_cluster_unless_told_to_move_to_that_very_one():
    assert compare({"uid": "a", "moveTo": None}, {}).memory == {"uid": "a"}
    assert compare({"uid": None, "moveTo": None}, {"uid": "a"}).memory == {"uid": "a"}
    assert compare({"uid": "b", "moveTo": "b"}, {"uid": "a"}).memory == {"uid": "b"}
    with pytest.raises(ClearanceError, match='moveTo: "c"'):
        compare({"uid": "c", "moveTo": "b"}, {"uid": "b"})


@contextmanager
def accepting(valid):
    """A server that takes the tokens which are in the set `valid` at the time, and its `clusters` entry."""

    def answer(request):
        return Reply(200 if request.headers["Authorization"].removeprefix("Bearer ") in valid else 401)

    with serve(answer, tls=True) as server:
        yield server, cluster_of(server)


def test_a_token_file_is_read_again_however_often_it_was_stale(tmp_path):
    (file := tmp_path / "token").write_text("first")
    with accepting(valid := {"first"}) as (server, cluster):
        api = Connection(kubeconfig_text(cluster, {"tokenFile": str(file)})).open()
        api.get("/", "a")
        valid ^= {"first", "second"}
        for _ in range(2):
            with pytest.raises(ApiError, match="rejects the credential"):
                api.get("/", "a")
        file.write_text("second")
        assert api.get("/", "a") == {}
    assert len(server.requests) == 1 + 3 * 2


def counting_plugin(folder, until="2999-01-01T00:00:00Z"):
    """Issues the tokens `x`, `xx`, `xxx` and so on."""
    version = {"apiVersion": "client.authentication.k8s.io/v1beta1"}
    answer = version | {"status": {"token": "%s", "expirationTimestamp": until}}
    script = f'printf x >> "$0"; printf \'{json.dumps(answer)}\' $(cat "$0")'
    return {"exec": version | {"command": "sh", "args": ["-c", script, str(folder / "runs")]}}


def test_a_plugin_is_asked_again_after_a_refusal_but_not_in_a_loop(tmp_path, monkeypatch):
    monkeypatch.setattr(transport, "_PLUGIN_PAUSE_SECONDS", 3600)
    with accepting(valid := {"xx"}) as (_, cluster):
        api = Connection(kubeconfig_text(cluster, counting_plugin(tmp_path))).open()
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(lambda _: api.get("/", "a"), range(8))) == [{}] * 8
        valid.clear()
        for _ in range(5):
            with pytest.raises(ApiError, match="rejects the credential"):
                api.get("/", "a")
    assert (tmp_path / "runs").read_text() == "xxx"


def test_a_credential_is_not_sent_after_the_expiry_that_its_plugin_gave(tmp_path):
    with accepting({"xx"}) as (server, cluster):
        Connection(kubeconfig_text(cluster, counting_plugin(tmp_path, "2001-01-01T00:00:00Z"))).open().get(
            "/", "a"
        )
    assert [request.headers["Authorization"] for request in server.requests] == ["Bearer xx"]


@pytest.mark.parametrize("user", [{"token": "hunter2" * 99}, {"username": "me", "password": "hunter2"}])
def test_a_credential_that_the_server_repeats_is_hidden(user):
    def echo(request):
        return Reply(400, {"code": 400, "message": f"bad header {request.headers['Authorization']}"})

    with serve(echo, tls=True) as server:
        api = Connection(kubeconfig_text(cluster_of(server), user)).open()
        for ask in (lambda: api.get("/", "a"), lambda: list(api.events("/", "a", {}, 1))):
            with pytest.raises(ApiError, match=r"400: bad header (Bearer|Basic) \[secret\]\."):
                ask()


def test_a_password_in_the_servers_address_is_not_shown():
    assert Connection(kubeconfig_text({"server": "https://me:pw@127.0.0.1:1/x"}, {})).open().server == (
        "https://127.0.0.1:1"
    )
