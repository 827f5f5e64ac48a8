"""Deployers on the real engine, and `clearance rotate`."""

import sys

import pytest
import urllib3

from clearance.graph.kinds import ROLE_BINDING
from clearance.kube.api import ApiError
from clearance.kube.connection import Connection
from clearance.kube.kinds import CONFIG_MAP, NAMESPACE, SECRET, SERVICE_ACCOUNT
from clearance.kube.metadata import secret_value
from clearance.sandbox import world
from clearance.sandbox.admin import wait_for
from tests.automation.watching import Watch, running
from tests.support.engine import REPOSITORY, Project
from tests.support.servers import closed_port

pytestmark = pytest.mark.trial


def rotate(project, *arguments, fails=False):
    command = (sys.executable, "-m", "clearance", "rotate", *arguments, "--stack", project.stack)
    return project.run(*command, fails=fails).output


def list_pods(kubeconfig, namespace):
    return Connection(kubeconfig).open().get(f"/api/v1/namespaces/{namespace}/pods", "pods")["items"]


@pytest.mark.parametrize("batch", [False, True])
def test_issue_rotate_revoke_and_remove(team, project, batch):
    team.section, team.entry = {"batch": batch}, {"overlapHours": 0}
    project.configure(**team.sections())

    preview = project.preview().output
    for name in ("deployer/shop", "account/shop-eu", f"Secret/{team.cd}/cluster-shop"):
        assert f"+ {name}" in preview
    assert team.admin.get(NAMESPACE.ref("", team.home)) is None
    project.up()
    project.up_changes_nothing()
    [first] = team.tokens()

    assert "token rotated on request" in rotate(project, "shop")
    assert team.tokens() == [first, *team.delivered()]
    assert "deployer.old-token" in {finding["check"] for finding in project.outputs()["findings"]}
    project.up_changes_nothing()
    team.finish_the_rollout()
    assert "revokes the old token" in project.up().output
    project.up_changes_nothing()
    [second], leaked = team.tokens(), team.value("kubeconfig", "config")

    assert "is now refused" in rotate(project, "shop", "--revoke")
    with pytest.raises(ApiError, match="rejects"):
        list_pods(leaked, team.shop)
    assert list_pods(team.value("kubeconfig", "config"), team.shop) == []
    assert "Did you mean `shop`?" in rotate(project, "shpo", fails=True)
    project.assert_never_showed(first, second, *team.tokens())

    team.section["accounts"] = []
    project.configure(**team.sections(spinnaker={"namespace": team.cd, "accounts": []}))
    assert "its tokens and its rights" in project.up().output
    assert (team.tokens(), team.delivered()) == ([], set())
    project.up_changes_nothing()
    project.assert_state_is_valid()


def test_a_renamed_deployer_is_removed_after_the_rollout(team, project):
    project.configure(**team.sections())
    project.up()
    team.finish_the_rollout()
    old = team.spinnakers()["kubeconfigContents"]
    team.entry, team.account = {"name": "store"}, {"kubernetes": {"deployer": "store"}}
    project.configure(**team.sections())

    assert "deployer/store takes over from it" in project.preview().output
    project.up()
    project.up_changes_nothing()
    assert list_pods(old, team.shop) == []

    team.finish_the_rollout()
    assert "its tokens and its rights" in project.up().output
    assert team.admin.get(SERVICE_ACCOUNT.ref(team.home, "shop")) is None
    project.up_changes_nothing()


def test_after_lost_state_a_narrower_entry_still_ends_the_wider_rights(team, project):
    team.entry = {"namespaces": [team.shop, team.cd], "role": "admin"}
    project.configure(**team.sections())
    project.up()
    project.pulumi("stack", "rm", "--yes", "--force", "--preserve-config")
    project.pulumi("stack", "init")
    team.entry = {}
    project.configure(**team.sections())

    project.up()

    bindings = [
        b for n in (team.shop, team.cd) for b in team.admin.api.get(ROLE_BINDING.path(n), "")["items"]
    ]
    assert [(b["metadata"]["namespace"], b["roleRef"]["name"]) for b in bindings] == [(team.shop, "edit")]
    project.up_changes_nothing()


def test_an_old_token_outlives_a_run_that_fails_after_clearance_is_done(team, project):
    entry = {"name": "shop", "namespaces": [team.shop], "overlapHours": 0}
    program = (
        "import pulumi, clearance\n"
        f"made = clearance.Deployers('d', cluster=clearance.Cluster('c'), namespace={team.home!r},"
        f" accounts=[{entry!r}])\n"
    )
    project.write_program(program)
    project.up()
    project.write_program(
        program + "import asyncio\n"
        "async def consume(_):\n"
        "    await asyncio.sleep(4)\n"
        "    raise pulumi.RunError('The CI system is down.')\n"
        "made.kubeconfig('shop').apply(consume)\n"
    )

    assert "The CI system is down" in rotate(project, "shop", fails=True)
    project.up(fails=True)
    assert len(team.tokens()) == 2

    project.write_program(program)
    project.up()
    assert len(team.tokens()) == 1


def test_a_target_gets_the_account_and_the_stacks_own_cluster_the_secrets(team, project, own_sandbox):
    other = own_sandbox(demo_objects=False)
    team.entry = {"createNamespaces": True}
    team.section = {"target": {"kubeconfig": str(other.kubeconfig)}}
    project.configure(**team.sections())
    project.preview()
    project.up()
    project.up_changes_nothing()
    kubeconfig, account = team.value("kubeconfig", "config"), SERVICE_ACCOUNT.ref(team.home, "shop")
    assert other.admin().api.server in kubeconfig
    assert (bool(other.admin().get(account)), team.admin.get(account)) == (True, None)

    target = team.section.pop("target")
    project.configure(**team.sections())
    assert "Restore `target`" in project.up(fails=True).output
    with closed_port() as port:
        dead = other.kubeconfig.read_text().replace(other.admin().api.server, f"https://127.0.0.1:{port}")
        team.section = {"target": {"kubeconfig": dead}}
        project.configure(**team.sections())
        assert "clearance:deployers.target" in project.up(fails=True).output
    assert (team.value("kubeconfig", "config"), team.admin.get(account)) == (kubeconfig, None)

    team.section = {"target": target}
    project.configure(**team.sections())
    rotate(project, "shop")
    assert list_pods(team.value("kubeconfig", "config"), team.shop) == []
    project.destroy()
    assert other.admin().get(account) is None


def test_the_example_with_two_teams(own_sandbox, tmp_path):
    box = own_sandbox()
    project, source = (
        Project(box, tmp_path / "teams"),
        (REPOSITORY / "examples/teams/__main__.py").read_text(),
    )
    project.write_program(source)

    def accounts():
        secret = box.admin().get(SECRET.ref("spinnaker", world.CLOUDDRIVER_SECRET))
        return [
            name
            for name in ("books", "games")
            if name.encode() in secret_value(secret, "clouddriver-accounts.yml")
        ]

    assert "cluster.namespace-missing" not in project.preview().output
    project.up()
    project.up_changes_nothing()
    assert accounts() == ["books", "games"]
    assert box.admin().get(CONFIG_MAP.ref("games", "app-gcp-auth"))
    assert project.outputs()["booksKubeconfig"] == "[secret]"

    project.write_program(source.replace('"games", cluster)', '"games", cluster, is_active=False)'))
    project.up()
    project.write_program(source.replace('games = Team("games", cluster)', ""))
    project.up()
    assert accounts() == ["books"]
    assert box.admin().get(SERVICE_ACCOUNT.ref("deployers", "games")) is None


def test_watch_wakes_to_rotate_and_to_revoke_and_takes_an_inventory(team, project, tmp_path):
    team.entry = {"rotateDays": 45 / 86400, "overlapHours": 10 / 3600}
    project.configure(deployers=team.sections()["deployers"])
    team.admin.apply(world.secret(team.shop, "stray", {"config": team.admin.kubeconfig("unknown")}))
    command = ["clearance", "watch", "test", "--log-format=json", "--listen=127.0.0.1:0"]

    with running(command, tmp_path / "log", cwd=project.folder, env=project.env) as process:
        watch = Watch(process, tmp_path / "log")
        watch.run("start")
        [first] = team.tokens()
        watch.run("a credential has fallen due")
        assert first not in team.delivered()
        wait_for(lambda: first not in team.tokens(), "the old token to end", 120)
        assert (
            f'subject="Secret/{team.shop}/stray'
            in urllib3.request("GET", f"{watch.url}/metrics").data.decode()
        )
