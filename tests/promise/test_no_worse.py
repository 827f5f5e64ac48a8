"""A deployed credential gives way only to one that is no worse, whole or not at all, and with a true plan."""

import copy
import time
from contextlib import suppress

import jwt
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clearance.azure.model.kinds import CLUSTER, IDENTITY
from clearance.core.errors import ClearanceError
from clearance.core.findings import notable
from clearance.gcp.decide.federation import CHECKSUM_ANNOTATION, address_in
from clearance.kube.kinds import SECRET
from clearance.kube.memory import MemoryApi
from clearance.kube.metadata import secret_value
from clearance.sandbox import world
from clearance.spinnaker.read.accounts_file import AccountsFile
from tests.azure.scene import CLIENT, TENANT
from tests.gcp.support import CART, FLEET, TILL, workload
from tests.promise.machine import UnreliableApi, registry
from tests.promise.platform import DOMAINS, KINDS, Platform, mounting
from tests.promise.test_removal import CART_FILE, FILES, HOLD, plan, spinnaker
from tests.spinnaker.support import docker, kubeconfig, kubernetes, provider, service
from tests.support.access import limited_kubeconfig, rule
from tests.support.simulation import SimulatedStack
from tests.support.sites import checks

SERVER, DAY = "https://127.0.0.1:1", 86400
MEANT = {"check": "credential.worse", "until": "2999-01-01", "reason": "meant"}
CI = IDENTITY.ref("shop", "ci")


@pytest.fixture(scope="module")
def hub():
    with registry() as url:
        yield url


def token(seconds, subject="system:serviceaccount:shop:deployer"):
    return jwt.encode({"sub": subject, "exp": int(time.time() + seconds)}, "k" * 32)


def cluster_account(**user):
    return kubernetes("a", {"namespaces": ["shop"]}, kubeconfig=kubeconfig(SERVER, **user))


def entry(api):
    return AccountsFile.of(api.objects[FILES]).accounts["a"].entry


def identity(password="value-2", **keys):
    ids = {
        "name": "ci",
        "namespace": "shop",
        "type": "ServicePrincipal",
        "clientId": CLIENT,
        "tenantId": TENANT,
    }
    return {"identities": [ids | ({"clientSecret": password} if password else {}) | keys]}


def gcp(address=CART, pool=FLEET):
    declared = workload("shop", "cart") | {"serviceAccount": address}
    return {"pool": pool, "workloads": [{key: value for key, value in declared.items() if value is not None}]}


LASTING = cluster_account(token=token(50 * DAY)) | {"permissions": {"READ": ["dev"], "WRITE": ["dev"]}}
PLUGIN = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "aws"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (cluster_account(token=token(3600)), "it ends on"),
        (
            cluster_account(exec=PLUGIN | {"apiVersion": "client.authentication.k8s.io/v1alpha1"}),
            "kubernetes.outdated",
        ),
        (cluster_account(**{"auth-provider": {"name": "gcp"}}), "kubernetes.outdated"),
        (cluster_account(exec=PLUGIN | {"command": "/Users/ada/bin/aws"}), "kubernetes.command"),
        (cluster_account(token="${TOKEN}"), "has a placeholder"),
        ({"kubernetes": {"kubeconfigFile": "/Users/ada/.kube/config"}}, "kubernetes.kubeconfig"),
        ({"permissions": None}, "`permissions` is missing now"),
        ({"settings": {}}, "`namespaces` is missing now"),
    ],
    ids=[
        "one-hour",
        "v1alpha1",
        "auth-provider",
        "laptop",
        "placeholder",
        "laptop-file",
        "permissions",
        "namespaces",
    ],
)
def test_a_worse_account_is_held_until_it_is_waived(api, stack, change, reason):
    stack.up(spinnaker=spinnaker(accounts=[LASTING]))
    before, worse = entry(api), spinnaker(accounts=[LASTING | change])
    with pytest.raises(ClearanceError, match=f"credential.worse.*{reason}"):
        stack.up(spinnaker=worse)
    assert "[credential.worse]" in plan(stack.up(spinnaker=worse, cluster=HOLD))["account/a"]
    assert entry(api) == before
    stack.up(spinnaker=worse, waive=[MEANT | {"subject": "account/a"}])
    assert entry(api) != before


@pytest.mark.parametrize(
    "change",
    [cluster_account(token=token(40 * DAY)), {"permissions": {}}, {"settings": {"namespaces": []}}],
    ids=["renewal", "opened", "widened"],
)
def test_a_renewal_and_a_key_that_is_written_as_empty_land(api, stack, change):
    stack.up(spinnaker=spinnaker(accounts=[LASTING]))
    before = entry(api)
    lines = plan(stack.up(spinnaker=spinnaker(accounts=[LASTING | change])))
    assert (entry(api) != before, lines["Deployment/cd/spin-clouddriver"]) == (
        True,
        "~ restarts, to load the accounts",
    )


def test_a_first_delivery_is_compared_with_nothing(api, stack):
    stack.up(spinnaker=spinnaker(accounts=[cluster_account(token=token(3600))]), gcp=gcp("x@y.example"))
    assert (entry(api)["name"], CART_FILE in api.objects) == ("a", True)


def test_an_inline_account_of_a_service_is_compared_too(api, stack):
    def up(**keys):
        manifest = service(
            {"kubernetes": provider({"name": "a", "serviceAccount": True} | keys)}, namespace="cd"
        )
        stack.up(spinnaker={"service": manifest, "validation": {"offline": True}}, cluster={"adopt": True})

    up(permissions={"READ": ["dev"]})
    with pytest.raises(ClearanceError, match="`permissions` is missing now"):
        up()


def test_a_token_that_cannot_deploy_does_not_replace_one_that_can(admin, namespace):
    def up(text):
        account = kubernetes("a", {"namespaces": [namespace]}, kubeconfig=text)
        return stack.up(spinnaker={"namespace": namespace, "accounts": [account]}, cluster=HOLD)

    admin.apply(*world.operator_spinnaker(namespace))
    stack = SimulatedStack(admin.api)
    up(limited_kubeconfig(admin, namespace, rule("pods deployments", "*")))
    line = plan(up(limited_kubeconfig(admin, namespace, rule("pods"))))["account/a"]
    assert line.startswith(f"= held, not updated (identity system:serviceaccount:{namespace}:")
    assert line.endswith("worse than the deployed one [credential.worse]. The deployed one still works.")


def login(hub, password, **validation):
    account = docker("a", hub, username="u", password=password, repositories=["shop/cart"])
    return spinnaker(accounts=[account | {"validation": validation}], validation={})


def test_fail_on_error_false_keeps_the_run_green_and_lets_nothing_through(api, stack, hub):
    stack.up(spinnaker=login(hub, "value-1"))
    for section in (
        login(hub, "wrong", failOnError=False),
        login("http://127.0.0.1:1", "value-2", failOnError=False),
    ):
        stack.up(spinnaker=section)
        assert entry(api)["password"] == "value-1"


@pytest.mark.parametrize(("source", "mark"), [("value-1", "~"), ("dead", "="), ("deader", "=")])
def test_a_deployed_credential_that_is_broken_is_named_first(api, stack, hub, source, mark):
    stack.up(spinnaker=login(hub, "dead", enabled=False))
    report = stack.up(spinnaker=login(hub, source), cluster=HOLD)
    line = plan(report)["account/a"]
    assert (line.startswith(f"{mark} the deployed one is broken"), "deployed one still" in line) == (
        True,
        False,
    )
    assert next(f.check for f in notable(report.findings) if f.subject == "account/a") == "credential.broken"


def test_a_run_without_changes_tries_no_deployed_credential(api, stack, hub, monkeypatch):
    stack.up(spinnaker=login(hub, "value-1"))
    monkeypatch.setattr("clearance.spinnaker.decide.description.DeployedAccount", None)
    assert plan(stack.up(spinnaker=login(hub, "value-1"))) == {}


@pytest.mark.parametrize(
    "worse",
    [
        gcp(CART.replace("account", "acount")),
        gcp(pool=FLEET | {"workloadIdentityPool": "acme-fleet.svc.id.goo"}),
        gcp(pool=FLEET | {"workloadIdentityPool": "${PROJECT}.svc.id.goog"}),
        gcp(pool=FLEET | {"identityProvider": FLEET["identityProvider"] + "-${CLUSTER}"}),
        gcp(pool=FLEET | {"identityProvider": FLEET["identityProvider"].replace("apis", "api")}),
        gcp(None),
    ],
    ids=["address", "pool", "unfilled-pool", "unfilled-provider", "host", "cut"],
)
def test_a_worse_workload_is_held(api, stack, worse):
    stack.up(gcp=gcp())
    before = copy.deepcopy(api.objects[CART_FILE])
    assert checks(stack.up(gcp=worse, cluster=HOLD).findings) == ["credential.worse"]
    assert api.objects[CART_FILE] == before


def test_an_empty_service_account_means_direct_access_and_the_plan_names_what_restarts(api, stack):
    user = mounting("shop", "cart", CART_FILE.name)
    checksum = stack.up(gcp=gcp()).outputs["gcp"]["checksums"]["shop/cart"]
    user["spec"]["template"]["metadata"]["annotations"] = {CHECKSUM_ANNOTATION: checksum}
    api.put(user)
    assert (
        plan(stack.up(gcp=gcp("")))["shop/cart"]
        == f"~ impersonates {CART} -> nobody; restarts Deployment/shop/cart"
    )
    assert address_in(api.objects[CART_FILE]["data"]["config"]) is None


def test_the_plan_names_another_provider(stack):
    stack.up(gcp=gcp())
    other = FLEET["identityProvider"] + "-2"
    line = plan(stack.up(gcp=gcp(pool=FLEET | {"identityProvider": other})))["shop/cart"]
    assert line == f"~ signs in through another provider, {other}"


@pytest.mark.parametrize("unfilled", ["${AZURE_CLIENT_SECRET}", "Abc******************"])
def test_a_placeholder_does_not_replace_an_azure_password(api, stack, unfilled):
    stack.up(azure=identity())
    with pytest.raises(ClearanceError, match="its password is a placeholder"):
        stack.up(azure=identity(unfilled))


def test_a_new_client_id_with_the_old_password_is_described_so(stack):
    stack.up(azure=identity())
    assert plan(stack.up(azure=identity(clientId=TENANT)))[str(CI)].endswith("; the same password")


def test_a_cluster_does_not_move_to_a_worse_identity(api, stack):
    def section(used):
        both = [*identity()["identities"], *identity("${PASSWORD}", name="new")["identities"]]
        return {"identities": both, "clusters": [{"name": "blue", "namespace": "shop", "identity": used}]}

    api.put(
        world.manifest(CLUSTER.api_version, CLUSTER.name, "shop", "blue", spec={"subscriptionID": TENANT})
    )
    stack.up(azure=section("ci"))
    assert checks(stack.up(azure=section("new"), cluster=HOLD).findings) == ["credential.worse"]
    assert api.objects[CLUSTER.ref("shop", "blue")]["spec"]["identityRef"]["name"] == "ci"


def test_an_account_of_another_type_is_compared_too(stack, hub):
    stack.up(spinnaker=spinnaker(accounts=[LASTING]))
    with pytest.raises(ClearanceError, match=r"`permissions` is missing now.*`password` has a placeholder"):
        stack.up(spinnaker=login(hub, "${PASSWORD}", enabled=False))


def test_a_user_name_and_a_password_that_change_places_show_no_password(stack, hub):
    stack.up(spinnaker=login(hub, "value-1"))
    swapped = login(hub, "u")
    swapped["accounts"][0]["dockerRegistry"]["username"] = "value-1"
    report = stack.up(spinnaker=swapped, cluster=HOLD)
    assert ("-> [secret]" in plan(report)["account/a"], "value-1" in repr(report)) == (True, False)


def renamed(section):
    [entries] = (value for value in section.values() if isinstance(value, list))
    entries[0]["name"] = "renamed"
    return section


@pytest.mark.parametrize("case", ["workload", "identity", "placeholder", "rejected"])
def test_a_new_name_is_no_way_round_the_comparison(api, stack, hub, case):
    key, working, worse = {
        "workload": ("gcp", gcp(), gcp(CART.replace("account", "acount"))),
        "identity": ("azure", identity(), identity("${PASSWORD}")),
        "placeholder": ("spinnaker", login(hub, "value-1"), login(hub, "${PASSWORD}")),
        "rejected": ("spinnaker", login(hub, "value-1"), login(hub, "wrong", failOnError=False)),
    }[case]
    stack.up(**{key: working})
    before = copy.deepcopy({ref: live.get("data") for ref, live in api.objects.items()})
    for _ in range(2):
        assert checks(stack.up(**{key: renamed(worse)}, cluster=HOLD).findings) == ["cluster.replacement"]
        assert {ref: live.get("data") for ref, live in api.objects.items()} == before
    assert "-" in {line.mark for line in stack.up(**{key: renamed(working)}).lines}


def test_without_fail_on_error_a_doubtful_replacement_is_held_and_fails_no_run(api, stack, hub):
    stack.up(spinnaker=login(hub, "value-1"))
    report = stack.up(spinnaker=renamed(login(hub, "wrong", failOnError=False)))
    assert checks(report.findings) == ["cluster.replacement"]
    assert list(AccountsFile.of(api.objects[FILES]).accounts) == ["a"]


def test_a_waiver_lets_a_doubtful_replacement_through(api, stack, hub):
    stack.up(spinnaker=login(hub, "value-1"))
    waiver = MEANT | {"check": "cluster.replacement", "subject": "account/a"}
    stack.up(spinnaker=renamed(login(hub, "${PASSWORD}")), waive=[waiver])
    assert list(AccountsFile.of(api.objects[FILES]).accounts) == ["renamed"]


def test_a_missing_cluster_replaces_no_identity(api, stack):
    stack.up(azure=identity())
    gone = [{"name": "gone", "namespace": "shop", "identity": "other"}]
    stack.up(azure=identity(name="other") | {"clusters": gone}, cluster=HOLD)
    assert CI not in api.objects


def test_a_takeover_of_a_hand_made_identity_is_described_as_it_happens(api, stack):
    spec = {
        "type": "ServicePrincipal",
        "clientID": CLIENT,
        "tenantID": TENANT,
        "allowedNamespaces": {"list": ["shop"]},
    }
    spec["clientSecret"] = {"name": "original", "namespace": "shop"}
    api.put(world.manifest(IDENTITY.api_version, IDENTITY.name, "shop", "ci", spec=spec))
    api.put(world.secret("shop", "original", {"clientSecret": "value-2"}))
    report = stack.up(azure=identity(None, secretRef={"name": "original"}), cluster={"adopt": True})
    assert (plan(report), api.objects[CI]["spec"]) == ({str(CI): "~ adopted"}, spec)
    assert plan(stack.up(azure=identity())) == {
        str(CI): "~ reads Secret/shop/ci from now on, and no longer Secret/shop/original"
    }
    assert secret_value(api.objects[SECRET.ref("shop", "original")], "clientSecret") == b"value-2"


def test_a_password_in_the_field_of_an_id_is_not_shown(hub):
    platform = Platform(MemoryApi(kinds=KINDS), hub)
    stack = SimulatedStack(platform.api)
    platform.set("azure", "tenant-a", "value-2")
    stack.up(**platform.sections())
    data = platform.api.objects[SECRET.ref(platform.namespace, "credential-k7")]["data"]
    keys = [f"azure.azureoperator.{key}" for key in ("clientid", "clientsecret")]
    data[keys[0]], data[keys[1]] = data[keys[1]], data[keys[0]]
    report = stack.up(**platform.sections())
    assert ("azure.id-invalid" in checks(report.findings), "value-2" in repr(report)) == (True, False)


def role(name):
    return spinnaker(
        accounts=[
            {"name": "a", "type": "AWS", "aws": {"accountId": "123456789012", "assumeRole": f"role/{name}"}}
        ]
    )


@pytest.mark.parametrize("stays_secret", [True, False])
@pytest.mark.parametrize(
    ("key", "section", "old", "new"),
    [
        ("gcp", gcp, CART, TILL),
        ("spinnaker", role, "hush-one", "hush-two"),
        ("azure", lambda client: identity(clientId=client), CLIENT, CLIENT[:-1] + "f"),
    ],
)
def test_what_was_secret_stays_so(api, stack, key, section, old, new, stays_secret):
    stack.up(secrets=[old], **{key: section(old)})
    report = stack.up(secrets=[new] * stays_secret, **{key: section(new)})
    shown = repr([report.lines, notable(report.findings)])
    assert ("[secret] ->" in shown, old in shown) == (True, False)


@pytest.mark.parametrize("name", ["own-a", "tenant-a"])
@pytest.mark.parametrize("domain", DOMAINS)
def test_a_failure_at_any_write_leaves_the_old_credential_or_the_new_one(hub, domain, name):
    for writes in range(10):
        platform = Platform(MemoryApi(kinds=KINDS), hub)
        platform.manages_iam, stack = True, SimulatedStack(UnreliableApi(platform.api))
        platform.set(domain, name, "value-1")
        stack.up(**platform.sections())
        platform.set(domain, name, "value-2")
        stack.api.writes_left = writes
        with suppress(ClearanceError):
            stack.up(**platform.sections())
        assert platform.delivered()[domain, name] in ("value-1", "value-2")
        left, stack.api.writes_left = stack.api.writes_left, None
        stack.up(**platform.sections())
        assert platform.delivered()[domain, name] == "value-2"
        if left:
            return
    pytest.fail("the change never got to its end")


def leaves(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path] * bool(path) + [leaf for key, item in items for leaf in leaves(item, (*path, key))]


@given(st.data(), st.sampled_from(DOMAINS))
def test_after_any_slip_in_an_entry_it_still_works_or_the_plan_names_another_identity(hub, data, domain):
    namespaces = [world.manifest("v1", "Namespace", "", name) for name in ("cd", "shop")]
    api = MemoryApi([*namespaces, *world.operator_spinnaker("cd")], KINDS)
    section = {"azure": identity(), "gcp": gcp(), "spinnaker": login(hub, "value-1")}[domain]
    [declared] = section[{"azure": "identities", "gcp": "workloads", "spinnaker": "accounts"}[domain]]
    declared |= {"permissions": {"READ": ["dev"]}} if domain == "spinnaker" else {}
    (stack := SimulatedStack(api)).up(**{domain: section})

    def consumed():
        if domain == "gcp":
            return api.objects[CART_FILE]["data"]
        if domain == "spinnaker":
            return (
                entry(api)["address"].rstrip("/"),
                entry(api)["password"][:6],
                bool(entry(api).get("permissions")),
            )
        spec = api.objects[CI]["spec"]
        return (
            spec["clientID"],
            spec["tenantID"],
            api.objects[SECRET.ref("shop", spec["clientSecret"]["name"])]["data"],
        )

    before = copy.deepcopy(consumed())
    *parents, key = data.draw(
        st.sampled_from(
            [
                p
                for p in leaves(declared)
                if p[0] not in ("name", "namespace", "permissions") or p == ("permissions",)
            ]
        )
    )
    holder = declared
    for step in parents:
        holder = holder[step]
    value, slip = (
        holder[key],
        data.draw(st.sampled_from(["cut", "${VALUE}", "<fill me in>", "typo", "newline"])),
    )
    if slip == "cut" or not isinstance(value, str):
        del holder[key]
    elif slip == "typo" and key != "address":
        at = data.draw(st.integers(0, len(value) - 1))
        holder[key] = value[:at] + value[at + 1 :]
    else:
        holder[key] = {"newline": f"{value}\n", "typo": "http://127.0.0.1:1"}.get(slip, slip)
    lines = ""
    with suppress(ClearanceError):
        lines = " ".join(line.text for line in stack.up(**{domain: section}).lines)
    # Without `verify`, no check can tell a mistyped Azure password or Google account from a new one.
    is_named = slip == "typo" and ("new password" in lines or f"impersonates {CART} -> " in lines)
    assert consumed() == before or is_named
