import pytest
import yaml

from clearance.kube.connection import Connection
from clearance.kube.issuer import read_issuer
from clearance.kube.kinds import SERVICE_ACCOUNT
from clearance.kube.tokens import Token, request_token
from clearance.sandbox.admin import wait_for
from clearance.sandbox.world import manifest
from tests.cloud.tokens import verify
from tests.support.access import gateway, limited_kubeconfig
from tests.support.servers import Reply


@pytest.fixture
def account(admin, namespace):
    admin.apply(manifest("v1", "ServiceAccount", namespace, "cart"))
    return SERVICE_ACCOUNT.ref(namespace, "cart")


def ask(kubeconfig, account):
    return request_token(Connection(str(kubeconfig)).open(), account, "a-cloud", "Workload/cart")


def test_a_token_is_the_accounts_own_and_lives_ten_minutes(sandbox, admin, account):
    token, issuer = ask(sandbox.kubeconfig, account), read_issuer(admin.api, "issuer")
    claims = verify(token.value, issuer=issuer.url, keys=issuer.keys, audiences=["a-cloud"])
    assert claims["sub"] == f"system:serviceaccount:{account.namespace}:cart"
    assert claims["exp"] - claims["iat"] == 600
    assert token.value not in repr(token)


def test_a_missing_account_is_skipped(sandbox, namespace):
    finding = ask(sandbox.kubeconfig, SERVICE_ACCOUNT.ref(namespace, "absent"))
    assert (finding.check, finding.severity) == ("token.no-account", "skipped")


def test_a_forbidden_request_is_skipped_with_a_rule_that_cures_it(admin, account):
    finding = ask(limited_kubeconfig(admin, account.namespace), account)
    assert (finding.check, finding.severity) == ("token.forbidden", "skipped")
    readable = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
    cured = limited_kubeconfig(
        admin, account.namespace, readable, yaml.safe_load(finding.remedy.splitlines()[1])
    )
    wait_for(lambda: isinstance(ask(cured, account), Token), "the rule to apply")


def test_an_outage_of_the_api_server_is_an_error(sandbox, account):
    with gateway(sandbox, lambda request, forward: Reply(503, headers={"Retry-After": 60})) as server:
        finding = ask(server.kubeconfig, account)
    assert (finding.check, finding.severity) == ("token.unreachable", "error")
