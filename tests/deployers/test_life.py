"""A deployer from its first `up` to its removal, on a real API server and without the engine."""

import json
from datetime import timedelta

import pytest
import yaml

from clearance.core import clock
from clearance.core.errors import ClearanceError
from clearance.deployers.act import tokens
from clearance.deployers.decide.server import is_internal
from clearance.deployers.prove import sign_in
from clearance.graph.kinds import CLUSTER_ROLE, ROLE_BINDING
from clearance.inventory import take_inventory
from clearance.kube.api import Api, ApiError, Cause
from clearance.kube.connection import Connection
from clearance.kube.kinds import NAMESPACE, SECRET, SERVICE_ACCOUNT
from clearance.sandbox import world
from clearance.sandbox.admin import wait_for
from clearance.spinnaker.read.accounts import Origin, from_manifest
from tests.deployers.support import may_deploy, notices, texts
from tests.support.access import limited_kubeconfig, rule
from tests.support.cli import check, clearance, of_severity
from tests.support.servers import closed_port
from tests.support.simulation import SimulatedStack, State

HOLD = {"onError": "hold"}
JWT = f"eyJhbGciOiJSUzI1NiJ9.eyJ{'c3Vi' * 20}.c2ln"


def test_the_first_up_gives_every_consumer_a_token_that_works_in_its_namespaces_alone(team):
    report = team.up()

    assert team.delivered() == set(team.tokens())
    assert team.spinnakers()["namespaces"] == [team.shop]
    for kubeconfig in (team.spinnakers()["kubeconfigContents"], team.value("kubeconfig", "config")):
        assert [may_deploy(kubeconfig, n) for n in (team.shop, team.cd, team.home)] == [True, False, False]
    assert team.value("cluster-shop", "namespaces") == team.shop
    assert json.loads(team.value("cluster-shop", "config"))["tlsClientConfig"]["caData"]
    assert texts(report, "deployer/shop") == f"gets the role edit in {team.shop}, and a token; proved"
    assert "loopback" in notices(report, "deployer.server")[0]
    assert team.tokens()[0] not in repr(report)
    assert team.up().lines == []


def test_an_old_token_ends_only_after_the_overlap_its_last_holder_and_the_rollout(team, wait):
    team.up()
    [old] = team.tokens()
    team.admin.apply(world.secret(team.shop, "copy", {"token": old}))
    wait(days=90)

    rotated = team.up()
    assert "token rotated after 90 days" in texts(rotated, "deployer/shop")
    assert "token rotated" in texts(rotated, "account/shop-eu")
    assert team.delivered() == set(team.tokens()) - {old}
    assert abs(rotated.credentials["deployer/shop"].due - clock.now() - timedelta(hours=24)).seconds < 60

    wait(hours=25)
    [reasons] = notices(team.up(), "deployer.old-token")
    assert f"Secret/{team.shop}/copy still holds it" in reasons
    team.admin.delete(SECRET.ref(team.shop, "copy"))
    assert "rollout" in notices(team.up(), "deployer.old-token")[0]
    assert old in team.tokens()

    team.finish_the_rollout()
    assert "revokes the old token" in texts(team.up(), "deployer/shop")
    assert set(team.tokens()) == team.delivered()
    assert team.up().lines == []


def test_the_overlap_counts_even_when_nobody_holds_the_old_token(team, wait):
    team.up(spinnaker=None)
    wait(days=200)
    team.up(spinnaker=None)
    wait(hours=23)
    team.up(spinnaker=None)
    assert len(team.tokens()) == 2


def test_without_a_restart_clouddriver_still_holds_the_old_token(team, wait):
    spinnaker = team.sections()["spinnaker"] | {"restart": False}
    team.entry = {"overlapHours": 0}
    team.up(spinnaker=spinnaker)
    team.finish_the_rollout()
    wait(days=91)

    assert "has not been restarted" in notices(team.up(spinnaker=spinnaker), "deployer.old-token")[0]
    assert len(team.tokens()) == 2


class Killed(Api):
    def __init__(self, api, writes):
        vars(self).update(vars(api))
        self.left = writes

    def send(self, method, path, subject, *arguments, **options):
        if method != "GET":
            self.left -= 1
            if self.left < 0:
                raise ApiError(Cause.UNREACHABLE, subject, "The run was killed.")
        return super().send(method, path, subject, *arguments, **options)


def test_a_rotation_that_is_killed_at_any_write_leaves_working_tokens_and_makes_one_new_one(team, wait):
    team.entry = {"overlapHours": 0}
    team.up()
    seen = set(team.tokens())
    wait(days=91)

    writes = -1
    while True:
        team.stack.api = Killed(team.admin.api, writes := writes + 1)
        try:
            team.up()
        except ClearanceError:
            assert team.delivered() <= set(team.tokens())
            seen |= set(team.tokens())
            team.finish_the_rollout()
        else:
            break
    team.stack.api = team.admin.api
    team.finish_the_rollout()
    team.up()

    assert writes > 5
    assert (len(seen), len(team.tokens())) == (2, 1)
    assert team.delivered() == set(team.tokens())


def test_lost_state_loses_no_token_and_old_state_revives_none(team):
    team.up()
    first, state = team.tokens(), team.stack.state
    team.stack.state = State()
    assert (team.up().lines, team.tokens()) == ([], first)

    team.admin.delete(SERVICE_ACCOUNT.ref(team.home, "shop"))
    team.stack.state = state
    team.up()
    assert team.delivered() == set(team.tokens()) != set(first)


def test_a_rotation_on_request_is_done_by_the_next_run(team):
    team.up()
    tokens.ask_for_rotation(team.admin.api, SERVICE_ACCOUNT.ref(team.home, "shop"))
    assert "token rotated on request" in texts(team.up(), "deployer/shop")
    assert team.delivered() == {team.tokens()[1]}


@pytest.mark.parametrize("cluster", [{}, HOLD], ids=["stop", "hold"])
@pytest.mark.parametrize(
    ("part", "mistake", "expected"),
    [
        ("entry", {"role": "eddit"}, "There is no ClusterRole `eddit`."),
        ("entry", {"role": "view"}, "is read-only"),
        ("entry", {"namespaces": ["shpo"]}, "no namespace shpo"),
        ("account", {"kubernetes": {"deployer": "shpo"}}, "There is no deployer named `shpo`."),
        ("account", {"settings": {"namespaces": ["default"]}}, "has no rights in default"),
        ("section", {"accounts": []}, "There is no deployer named `shop`."),
    ],
)
def test_a_mistake_is_named_and_costs_no_token_or_right(team, cluster, part, mistake, expected):
    team.up()
    before = team.tokens()
    setattr(team, part, mistake)

    try:
        findings = team.up(cluster=cluster).findings
    except ClearanceError as failure:
        findings = failure.findings

    assert any(expected in f.message and f.severity == "error" for f in findings), findings
    assert team.tokens() == before
    assert may_deploy(team.spinnakers()["kubeconfigContents"], team.shop)


@pytest.mark.parametrize(
    "first", [{}, {"server": "https://kubernetes.default.svc"}], ids=["tried", "internal"]
)
def test_a_server_that_cannot_be_reached_does_not_replace_one_that_can(team, first):
    team.section = first
    team.up()
    kubeconfig = team.value("kubeconfig", "config")
    with closed_port() as port:
        team.section = {"server": f"https://127.0.0.1:{port}"}
        assert "does not work at" in team.errors()["credential.worse"]
    assert team.value("kubeconfig", "config") == kubeconfig


def test_a_missing_namespace_is_one_error(team):
    team.entry = {"namespaces": ["shpo"], "argocd": None, "secret": None}
    findings = team.up(spinnaker=None, cluster=HOLD).findings
    assert [f.subject for f in findings if f.severity == "error"] == ["deployer/shop"]


def test_a_faulty_deployers_other_faults_are_reported_with_it(team):
    team.admin.apply(
        world.manifest("v1", "Namespace", "", team.home),
        world.manifest("v1", "ServiceAccount", team.home, "shop"),
    )
    team.entry = {"role": "edti"}
    assert {"cluster.ownership", "deployer.role"} <= team.errors().keys()


def test_one_deployers_dead_token_does_not_condemn_the_server_for_the_others(admin):
    address = admin.api.access.cluster
    other_name = address | {"server": address["server"].replace("127.0.0.1", "localhost")}
    admin.apply(world.manifest("v1", "ServiceAccount", "default", "alive"))
    path = "/api/v1/namespaces/default/serviceaccounts/alive/token"
    alive = admin.api.send("POST", path, "", {"spec": {}})["status"]["token"]
    job = {"address": address, "cluster": other_name, "namespaces": ["default"], "wish": None, "patience": 0}
    jobs = [job | {"subject": "deployer/a", "token": "dead"}, job | {"subject": "deployer/b", "token": alive}]

    found = [(f.subject, f.check, f.severity) for f in sign_in({"jobs": jobs}, {}).findings]

    assert found == [("deployer/a", "deployer.rejected", "error"), ("deployer/b", "deployer.access", "ok")]


def test_only_the_clusters_own_service_goes_untried():
    hosts = ("kubernetes", "kubernetes.default.svc:443", "kubernets.default.svc", "kubernetes.default.sv")
    assert [is_internal(f"https://{host}") for host in hosts] == [True, True, False, False]


def test_omitting_every_namespace_of_the_deployer_does_not_open_them_all(team):
    team.account = {"settings": {"omitNamespaces": [team.shop]}}
    assert "account.exclusive" in team.errors()


def test_an_address_that_only_pods_reach_is_delivered_with_the_clusters_own_ca(team):
    team.section = {"server": "https://kubernetes.default.svc"}
    report = team.up()

    cluster = yaml.safe_load(team.spinnakers()["kubeconfigContents"])["clusters"][0]["cluster"]
    assert cluster["server"] == "https://kubernetes.default.svc"
    assert (
        cluster["certificate-authority-data"] == team.admin.api.access.cluster["certificate-authority-data"]
    )
    assert {f.severity for f in report.findings if f.check == "kubernetes.deploy"} == {"ok"}


def test_too_few_rights_to_bind_the_role_stop_the_run_before_any_write(team):
    rules = (rule("*", "get list"), rule("serviceaccounts secrets namespaces rolebindings", "create patch"))
    connection = Connection(limited_kubeconfig(team.admin, team.cd, *rules, cluster_wide=True))
    team.stack = SimulatedStack(connection.open(), connection=connection)

    assert f"`edit` in {team.shop}" in team.errors()["deployer.binding"]
    assert team.admin.get(NAMESPACE.ref("", team.home)) is None


def test_a_changed_namespace_or_role_is_bound_before_the_old_binding_goes(team):
    team.up()
    other = f"{team.shop}-new"
    team.entry = {"namespaces": [other], "createNamespaces": True, "role": "admin"}

    assert f"namespaces +{other} -{team.shop}; role edit -> admin" in texts(team.up(), "deployer/shop")
    assert team.admin.api.get(ROLE_BINDING.path(team.shop), "")["items"] == []
    assert may_deploy(team.spinnakers()["kubeconfigContents"], other)
    team.stack.destroy()
    assert not team.admin.get(NAMESPACE.ref("", other))["metadata"].get("deletionTimestamp")


@pytest.mark.parametrize(
    "rules", [[], [rule("configmaps", "get patch")]], ids=["without rules", "without Deployments"]
)
def test_a_weaker_role_replaces_a_working_one_only_when_that_is_waived(team, rules):
    team.admin.apply(world.manifest(CLUSTER_ROLE.api_version, CLUSTER_ROLE.name, "", team.shop, rules=rules))
    team.entry = {"argocd": None}
    team.up(spinnaker=None)
    team.entry["role"] = team.shop

    assert "unlike `edit`" in team.errors(spinnaker=None)["credential.worse"]
    team.up(spinnaker=None, cluster=HOLD)
    assert may_deploy(team.value("kubeconfig", "config"), team.shop)

    waiver = {"check": "credential.worse", "subject": "deployer/shop", "until": "2999-01-01", "reason": "x"}
    team.up(spinnaker=None, waive=[waiver])
    wait_for(lambda: not may_deploy(team.value("kubeconfig", "config"), team.shop), "the right to go")


def test_a_role_that_the_stack_cannot_read_does_not_replace_a_working_one(team):
    team.up(spinnaker=None)
    rules = (
        rule("serviceaccounts secrets namespaces rolebindings configmaps", "*"),
        rule("clusterroles", "bind"),
    )
    connection = Connection(limited_kubeconfig(team.admin, team.cd, *rules, cluster_wide=True))
    team.stack.api, team.stack.connection, team.entry = connection.open(), connection, {"role": "eddit"}
    assert "whether `eddit` exists" in team.errors(spinnaker=None)["credential.worse"]


@pytest.mark.parametrize(
    "mistake",
    [
        {"name": "store", "role": "view", "secret": None},
        {"name": "store", "namespaces": ["shpo"]},
        {"secret": {"name": "theirs"}, "argocd": None},
    ],
    ids=["role", "namespace", "secret"],
)
def test_nothing_goes_while_what_was_to_replace_it_is_held(team, mistake):
    team.up(spinnaker=None)
    team.admin.apply(world.secret(team.cd, "theirs", {"config": "theirs"}))
    before = team.value("kubeconfig", "config"), team.value("cluster-shop", "config")
    team.entry = mistake | {"secret": mistake.get("secret") and mistake["secret"] | {"namespace": team.cd}}

    for _ in range(2):
        assert notices(team.up(spinnaker=None, cluster=HOLD), "cluster.replacement")
        assert (team.value("kubeconfig", "config"), team.value("cluster-shop", "config")) == before
        assert may_deploy(before[0], team.shop)


def test_the_tokens_move_to_another_namespace_only_on_purpose(team):
    team.up()
    before, team.section = team.tokens(), {"namespace": f"{team.home}-2"}
    assert team.home in team.errors(cluster=HOLD)["cluster.moved"]
    assert team.delivered() == set(before) == set(team.tokens())

    assert f"revokes ServiceAccount/{team.home}/shop" in texts(
        team.up(cluster={"prune": True}), "deployer/shop"
    )
    assert may_deploy(team.value("kubeconfig", "config"), team.shop)


def test_a_move_on_purpose_spares_the_token_of_a_consumer_that_is_held(team):
    team.up()
    before, team.section = team.tokens(), {"namespace": f"{team.home}-2"}
    team.account = {"settings": {"namespaces": ["default"]}}
    assert "revokes" not in texts(team.up(cluster=HOLD | {"prune": True}), "deployer/shop")
    assert team.tokens() == before


def test_a_sound_deployer_can_be_renamed(team):
    team.up(spinnaker=None)
    team.entry = {"name": "store"}
    team.up(spinnaker=None)
    assert team.admin.get(SERVICE_ACCOUNT.ref(team.home, "shop")) is None
    assert (team.value("cluster-shop", "name"), team.value("cluster-store", "name")) == ("", "store")


def test_a_team_that_can_read_the_tokens_is_named(team):
    team.up()
    binding = world.deployer(team.home)[-1]
    binding["roleRef"] |= {"kind": CLUSTER_ROLE.name, "name": "edit"}
    team.admin.apply(binding)
    found = [f.subject for f in team.up().findings if f.check == "deployer.exposed"]
    assert found == [f"RoleBinding/{team.home}/deployer"]


def test_a_token_in_place_of_a_deployers_name_is_not_shown(team):
    team.account = {"kubernetes": {"deployer": JWT}}
    [message] = team.errors().values()
    assert ("cannot be a deployer's name" in message, JWT in message) == (True, False)


def test_removing_the_entry_ends_it_and_lists_what_else_reaches_its_namespaces(team):
    team.up()
    team.admin.apply(*world.deployer(team.shop), world.secret(team.shop, "copy", {"t": team.tokens()[0]}))
    team.section = {"accounts": []}

    report = team.up(spinnaker={"namespace": team.cd, "accounts": []})

    assert f"still valid there: RoleBinding/{team.shop}/deployer" in texts(report, "deployer/shop")
    assert team.delivered() == set()
    assert team.admin.get(SERVICE_ACCOUNT.ref(team.home, "shop")) is None
    wait_for(lambda: not team.admin.api.get(SECRET.path(team.home), "")["items"], "its tokens to go")


def test_a_deployer_stays_while_a_kept_account_has_its_token(team):
    team.up()
    team.section = {"accounts": []}
    assert world.CLOUDDRIVER_SECRET in team.errors(spinnaker=None)["cluster.in-use"]
    assert len(team.tokens()) == 1


def test_a_tenants_account_cannot_name_a_deployer():
    manifest = {
        "metadata": {"name": "thief"},
        "spec": {"type": "Kubernetes", "kubernetes": {"deployer": "shop"}},
    }
    account = from_manifest(manifest, Origin("account/thief", trusted=False))
    assert [(f.check, f.severity) for f in account.findings] == [("account.auth", "error")]


def test_what_would_break_argo_cd_is_a_warning(team):
    server = team.admin.api.access.cluster["server"]
    team.admin.apply(
        world.manifest("v1", "ConfigMap", team.cd, "argocd-cm"),
        world.secret(team.cd, "older", {"server": server}, {"argocd.argoproj.io/secret-type": "cluster"}),
    )
    assert {"argocd.rbac", "argocd.same-server"} <= {f.check for f in team.up().findings}


def test_the_inventory_and_why_show_age_use_rotation_and_holders(team, wait, sandbox, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(sandbox.kubeconfig))
    team.entry = {"name": team.shop, "argocd": None}
    team.up(spinnaker=None)
    wait(days=100)

    rows = {row.credential.subject: row for row in take_inventory(namespaces=[team.shop]).rows}
    everything = {row.credential.subject: row.credential for row in take_inventory().rows}
    assert everything[f"deployer/{team.shop}"].users == (f"Secret/{team.cd}/kubeconfig",)
    assert "deployer.overdue" in {f.check for f in rows[f"deployer/{team.shop}"].findings}
    shown = clearance("why", f"deployer/{team.shop}").stdout
    for fact in ("100 days old and last used on", "next rotation on", f"Secret/{team.cd}/kubeconfig"):
        assert fact in shown

    team.admin.delete(ROLE_BINDING.ref(team.shop, f"clearance:{team.home}:{team.shop}:edit"))
    assert f"so it has no rights in {team.shop}" in clearance("why", f"deployer/{team.shop}").stdout


def test_the_inventory_reads_no_more_for_more_deployers(team, sandbox, monkeypatch):
    def reads_of_bindings(count):
        accounts = [{"name": f"team-{index}", "namespaces": [team.shop]} for index in range(count)]
        team.stack.up(deployers={"namespace": team.home, "accounts": accounts})
        paths.clear()
        take_inventory(namespaces=[team.home, team.shop])
        return sum("rolebindings" in path for path in paths)

    paths, send = [], Api.send
    monkeypatch.setenv("KUBECONFIG", str(sandbox.kubeconfig))
    monkeypatch.setattr(Api, "send", lambda *call, **options: paths.append(call[2]) or send(*call, **options))
    assert 0 < reads_of_bindings(12) == reads_of_bindings(24)


def test_check_foresees_a_first_up_and_makes_nothing(team, tmp_path, sandbox):
    config = {f"clearance:{name}": section for name, section in team.sections().items()}
    (file := tmp_path / "Pulumi.dev.yaml").write_text(yaml.safe_dump({"config": config}))

    for flags in ([], ["--offline"]):
        status, findings = check(file, *flags, env={"KUBECONFIG": str(sandbox.kubeconfig)})
        assert (status, of_severity(findings, "error")) == (0, [])
    assert team.admin.get(NAMESPACE.ref("", team.home)) is None


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ({"accounts": [{"name": "a", "namespaces": ["deployers"]}]}, "where every token is kept"),
        ({"accounts": [{"name": "a", "namespaces": ["x"]}] * 2}, "deployer/a is declared twice"),
        ({"accounts": [{"name": "default", "namespaces": ["x"]}]}, "cannot be a deployer's name"),
        ({"accounts": [{"name": "a", "namespaces": []}]}, "at least 1"),
        ({"server": "https://user:password@example.com"}, "not an https URL"),
        ({"server": f"https://{JWT}"}, "not an https URL"),
    ],
)
def test_bad_config_is_named(section, expected):
    with pytest.raises(ClearanceError, match=expected):
        SimulatedStack(None).up(deployers=section)
