import ssl
import threading

import pytest

from clearance.core import http
from clearance.core.concurrency import Task, run_tasks
from clearance.core.errors import ClearanceError
from clearance.core.http import Http, NetworkError, UntrustedTlsError
from clearance.core.internet import http_for, proxy_for, server_of
from tests.support.servers import Reply, closed_port, serve, silent_port


@pytest.fixture(autouse=True)
def _short_backoff(monkeypatch):
    monkeypatch.setattr(http, "_FIRST_BACKOFF_SECONDS", 0.001)


def get(url, seconds=10, ca=None, **options):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca:
        tls.load_verify_locations(cadata=ca)
    return Http(tls, **options).request("GET", url, seconds=seconds)


@pytest.mark.parametrize(
    "fault", [Reply(429), Reply(500), Reply(503), Reply(body={"a": "b" * 99}, cut_off=True)]
)
def test_a_passing_fault_is_retried(fault):
    replies = iter([fault, fault, Reply(body={"fine": True})])
    with serve(lambda _: next(replies)) as server:
        assert get(server.url).json() == {"fine": True}


@pytest.mark.parametrize(
    ("reply", "attempts"),
    [
        (Reply(500), 4),
        (Reply(403), 1),
        (Reply(429), 4),
        (Reply(429, headers={"Retry-After": 0}), 11),
        (Reply(429, headers={"Retry-After": 3600}), 1),
        (Reply(302, headers={"Location": "/x"}), 1),
    ],
)
def test_retries_are_bounded_and_redirects_are_not_followed(reply, attempts):
    with serve(lambda _: reply) as server:
        assert (get(server.url).status, len(server.requests)) == (reply.status, attempts)


def test_an_answer_that_stays_cut_off_is_no_answer():
    with (
        serve(lambda _: Reply(body=b"x" * 99, cut_off=True)) as server,
        pytest.raises(NetworkError, match="complete"),
    ):
        get(server.url)


def test_an_oversized_answer_is_refused(monkeypatch):
    monkeypatch.setattr(http, "MAX_BODY_BYTES", 10)
    with serve(lambda _: Reply(body=b"x" * 99)) as server, pytest.raises(NetworkError, match="larger than"):
        get(server.url)


def test_refusal_and_silence_are_told_apart():
    with closed_port() as port, pytest.raises(NetworkError, match="does not accept"):
        get(f"http://127.0.0.1:{port}")
    with silent_port() as port, pytest.raises(NetworkError, match="in time"):
        get(f"https://127.0.0.1:{port}", seconds=0.2)


def test_tls_is_verified_against_the_given_name():
    with serve(lambda _: Reply(), tls=True) as server:
        assert get(server.url, ca=server.ca_pem, server_name="localhost").status == 200
        with pytest.raises(UntrustedTlsError):
            get(server.url)
        with pytest.raises(UntrustedTlsError):
            get(server.url, ca=server.ca_pem, server_name="other.test")


def test_a_proxy_gets_the_request_with_its_own_login():
    with serve(lambda _: Reply()) as proxy, closed_port() as port:
        get(f"http://127.0.0.1:{port}/x", proxy=proxy.url.replace("//", "//me:pw@"))
    [request] = proxy.requests
    assert (request.target, request.headers["Proxy-Authorization"]) == (
        f"http://127.0.0.1:{port}/x",
        "Basic bWU6cHc=",
    )


def test_tasks_run_side_by_side_and_a_stalled_one_is_given_up():
    together, never = threading.Barrier(3), threading.Event()
    tasks = [Task(never.wait, 0.05, lambda: "stalled"), *[Task(lambda: together.wait(30) >= 0, 60, bool)] * 3]
    assert dict(run_tasks(tasks, width=3)) == {0: "stalled", 1: True, 2: True, 3: True}
    never.set()


def test_a_tasks_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(run_tasks([Task(lambda: 1 / 0, 60, int)]))


@pytest.mark.parametrize(
    ("no_proxy", "url", "is_proxied"),
    [
        ("", "https://api.example.test", True),
        ("", "https://127.0.0.1:1", False),
        ("", "https://[::1]:1", False),
        ("", "http://api.example.test", False),
        (".inside.test, 10.0.0.0/8", "https://api.inside.test:6443", False),
        (".inside.test, 10.0.0.0/8", "https://10.1.2.3", False),
        (".inside.test, 10.0.0.0/8", "https://11.1.2.3", True),
        (".inside.test", "https://inside.test", True),
        ("*.Corp", "https://me:pw@API.corp", False),
        ("*.corp", "https://corp", True),
        ("corp", "https://corp", False),
        ("corp", "https://api.corp", False),
        ("corp,", "https://megacorp.", True),
        ("a.test, *", "https://b.test", False),
        ("a.test:443", "https://a.test", False),
        ("a.test:443", "https://a.test:6443", True),
        ("[fd00::1]:6443", "https://[fd00::1]:6443", False),
        ("fd00::/8", "https://[fd00::1]", False),
    ],
)
def test_the_environments_proxy_is_chosen_as_go_does(monkeypatch, no_proxy, url, is_proxied):
    for name, value in {"https_proxy": "proxy.test:3128", "http_proxy": "", "no_proxy": no_proxy}.items():
        monkeypatch.setenv(name, value)
    assert proxy_for(url) == ("http://proxy.test:3128" if is_proxied else None)


def test_a_malformed_proxy_variable_is_named_but_never_quoted(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://me:hunter2/@proxy.test")
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(ClearanceError, match="HTTPS_PROXY") as caught:
        http_for("https://a.test")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "url",
    [
        "https://a.test:8443/v2/image@other.test",
        *(f"https://me:pass{sign}word@a.test:8443/path" for sign in "/?#@:"),
    ],
)
def test_a_server_is_named_without_the_login_in_its_url(url):
    assert server_of(url) == "https://a.test:8443"
