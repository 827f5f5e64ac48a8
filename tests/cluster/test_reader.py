import pytest

from clearance.core import http
from clearance.kube import reader as reader_module
from clearance.kube.api import ApiError
from clearance.kube.connection import Connection
from clearance.kube.kinds import CONFIG_MAP, SECRET, Kind
from clearance.kube.reader import Reader
from clearance.sandbox.world import manifest, secret
from tests.support.access import gateway, limited_kubeconfig, rule
from tests.support.servers import Reply

NAMES = [f"map-{index}" for index in range(5)]


@pytest.fixture
def refs(admin, namespace, monkeypatch):
    monkeypatch.setattr(reader_module, "PAGE_SIZE", 2)
    monkeypatch.setattr(http, "_FIRST_BACKOFF_SECONDS", 0.001)
    admin.apply(*(manifest("v1", "ConfigMap", namespace, name, {"ours": "yes"}) for name in NAMES))
    return [CONFIG_MAP.ref(namespace, name) for name in NAMES]


def through(server):
    return Reader(Connection(server.kubeconfig).open())


def test_a_list_is_paged_and_then_answers_for_its_objects(sandbox, namespace, refs):
    with gateway(sandbox) as server:
        reader = through(server)
        assert [item["metadata"]["name"] for item in reader.list(CONFIG_MAP, namespace, "ours=yes")] == NAMES
        assert reader.get(refs[0])["kind"] == "ConfigMap"
    assert len(server.requests) == 3


def test_many_namespaces_take_one_list(sandbox):
    with gateway(sandbox) as server:
        assert through(server).find(CONFIG_MAP.ref(f"absent-{index}", "a") for index in range(50)) == {}
    assert {request.path for request in server.requests} == {"/api/v1/configmaps"}


def test_get_alone_is_enough_for_named_objects(admin, namespace, refs):
    reader = Reader(Connection(limited_kubeconfig(admin, namespace, rule("configmaps", "get"))).open())
    assert set(reader.find(refs)) == set(refs)


def test_a_hint_narrows_the_list_and_still_finds_the_rest(admin, site, namespace):
    admin.apply(secret(namespace, "a", {}, type="example/likely"), secret(namespace, "b", {}))
    wanted = [SECRET.ref(namespace, name) for name in "abc"]
    assert set(site().reader.find(wanted, mostly="type=example/likely")) == set(wanted[:2])


def test_a_missing_kind_differs_from_an_empty_list_and_an_impossible_name_is_absent(site, namespace):
    reader = site().reader
    assert reader.list(Kind("absent.example/v1", "Thing", "things"), namespace) is None
    assert reader.list(SECRET, namespace) == []
    assert reader.find(SECRET.ref(*key) for key in ((namespace, "../x"), (namespace, ""), ("a/b", "c"))) == {}


FAULTS = {
    "403": Reply(403),
    "404": Reply(404),
    "429": Reply(429),
    "500": Reply(500),
    "cut-off": Reply(body={"items": ["x" * 99]}, cut_off=True),
    "half-json": Reply(body=b'{"items": ['),
    "no-items": Reply(body={}),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_list_with_a_failed_page_is_never_taken_for_whole(sandbox, namespace, refs, fault):
    def interfere(request, forward):
        return FAULTS[fault] if "continue" in request.query else forward()

    with gateway(sandbox, interfere) as server, pytest.raises(ApiError):
        through(server).list(CONFIG_MAP, namespace)


@pytest.mark.parametrize("fault", ["403", "429", "500", "cut-off", "half-json"])
@pytest.mark.parametrize("count", [1, 5])
def test_a_failed_read_is_never_taken_for_absence(sandbox, refs, fault, count):
    with gateway(sandbox, lambda *_: FAULTS[fault]) as server, pytest.raises(ApiError):
        through(server).find(refs[:count])


@pytest.mark.parametrize("fault", [Reply(410), FAULTS["429"], FAULTS["500"], FAULTS["cut-off"]])
def test_a_page_that_fails_once_costs_nothing(sandbox, namespace, refs, fault):
    pending = [fault]

    def interfere(request, forward):
        return pending.pop() if "continue" in request.query and pending else forward()

    with gateway(sandbox, interfere) as server:
        assert len(through(server).list(CONFIG_MAP, namespace, "ours=yes")) == len(NAMES)
    assert not pending
