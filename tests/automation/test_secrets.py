"""An automated run puts no credential on disk or in a result, and leaves no file behind."""

import os
import queue
import tempfile
import threading
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

import pytest
from pydantic import SecretStr

from clearance.automation import Stack, Watcher
from clearance.core import journal, sealing
from clearance.kube import read_set
from clearance.kube.kinds import SECRET
from clearance.kube.kubeconfig import Access
from clearance.kube.metadata import secret_value
from tests.azure.scene import CLIENT, TENANT
from tests.support.access import limited_kubeconfig, rule
from tests.support.engine import spellings
from tests.support.stacks import credential_file, gcp

PASSWORD = "marker-0d6c4be17a52"


def test_the_journal_gives_the_access_only_to_whoever_has_the_runs_key(tmp_path, monkeypatch):
    notes, key = tmp_path / "journal", sealing.new_key()
    monkeypatch.setenv(journal.VARIABLE, str(notes))
    monkeypatch.setenv(sealing.VARIABLE, key)
    cluster = {"server": f"https://ada:{PASSWORD}@prod.example.com", "proxy-url": f"http://ada:{PASSWORD}@p"}
    read_set.note_access(access := Access(cluster, {"token": PASSWORD}))
    assert not any(form in notes.read_text() for form in spellings(PASSWORD))
    assert asdict(read_set.ReadSet.replay(notes).access) == {
        "cluster": {"server": "https://prod.example.com"},
        "user": {},
    }
    assert read_set.replay_access(notes, key) == access


@contextmanager
def all_that_was_in(folder):
    """The content of each file that is seen below `folder` meanwhile."""
    seen, done = set(), threading.Event()

    def look():
        while not done.wait(0.05):
            for parent, _, names in os.walk(folder):
                # The official plugin's own copy of the kubeconfig is beyond us while it runs.
                for name in (name for name in names if not name.startswith("kubeconfig")):
                    with suppress(OSError):
                        seen.add(Path(parent, name).read_text(errors="replace"))

    (thread := threading.Thread(target=look)).start()
    try:
        yield seen
    finally:
        done.set()
        thread.join()


@pytest.fixture
def temporary(project, tmp_path, monkeypatch):
    """Where this process and the engine keep their temporary files."""
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    project.env["TMPDIR"] = str(folder)
    return folder


def token_of(kubeconfig):
    return kubeconfig.split("token: ")[1].strip()[-40:]


@pytest.mark.trial
def test_a_secret_from_memory_is_deployed_as_it_is_and_shown_nowhere(project, admin, namespace, temporary):
    kubeconfig = limited_kubeconfig(admin, namespace, rule("*", "*"), cluster_wide=True)
    identity = {"name": "ci", "namespace": namespace, "type": "ServicePrincipal", "tenantId": TENANT}
    # Only its type can tell Clearance that the client id is secret.
    identity |= {"clientId": SecretStr(CLIENT), "clientSecret": SecretStr(PASSWORD)}
    azure = {"namespaces": [namespace], "identities": [identity]}
    stack = Stack.from_config("memory", cluster={"kubeconfig": kubeconfig}, azure=azure, env=project.env)
    with all_that_was_in(temporary) as files:
        result = stack.up()
    assert result.succeeded, result.log
    assert secret_value(admin.get(SECRET.ref(namespace, "ci")), "clientSecret") == PASSWORD.encode()
    assert any('"access"' in content for content in files)
    assert list(temporary.rglob("kubeconfig*")) == []
    shown = asdict(replace(result, footprint=None)), asdict(result.footprint.access)
    project.transcript += [*files, str(shown)]
    project.assert_never_showed(PASSWORD, CLIENT, token_of(kubeconfig))


@pytest.mark.trial
def test_watch_reaches_the_cluster_with_a_secure_kubeconfig(project, admin, namespace, temporary):
    kubeconfig = limited_kubeconfig(admin, namespace, rule("*", "*"), cluster_wide=True)
    project.configure(gcp=gcp(namespace, "cart"))
    project.set_secret("cluster.kubeconfig", kubeconfig)
    notices = queue.SimpleQueue()

    def hear(notice):
        notices.put(notice)
        if "was deleted" in notice:
            watcher.stop()

    stack = Stack.from_project("test", project.folder, env=project.env | {"KUBECONFIG": os.devnull})
    watcher = Watcher(stack, debounce=0.1, on_notice=hear)
    (thread := threading.Thread(target=watcher.run)).start()
    try:
        with all_that_was_in(temporary) as files:
            assert [notices.get(timeout=300).split()[0] for _ in range(2)] == ["Reconciling:", "Watching."]
        admin.delete(file := credential_file(namespace, "cart"))
        assert notices.get(timeout=60) == f"Reconciling: {file} was deleted."
    finally:
        watcher.stop()
        thread.join()
    assert any('"access"' in content for content in files)
    assert list(temporary.rglob("kubeconfig*")) == []
    project.transcript += files
    project.assert_never_showed(token_of(kubeconfig))
