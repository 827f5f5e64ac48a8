import signal
import stat
import subprocess
import sys

import psutil
import pytest

from clearance.core.errors import ClearanceError
from clearance.sandbox import sandbox as sandbox_module
from clearance.sandbox import tools
from clearance.sandbox.admin import wait_for
from clearance.sandbox.sandbox import Sandbox
from tests.support.cli import clearance

COMMAND = [sys.executable, "-m", "clearance", "sandbox"]


def processes_of(folder):
    everyone = psutil.process_iter(["cmdline"])
    return [p for p in everyone if any(f"{folder}/" in word for word in p.info["cmdline"] or ())]


def test_up_exec_and_down(tmp_path):
    def run(verb, *arguments):
        return subprocess.run(
            [*COMMAND, verb, "--dir", tmp_path, *arguments], capture_output=True, text=True, check=False
        )

    (mine := tmp_path / "mine").write_text("kept")
    try:
        assert run("up", "--empty").returncode == 0
        assert run("exec", "--", "kubectl", "get", "crds", "-o", "name").stdout == ""
        assert "kube-system" in run("exec", "--", "kubectl", "get", "namespaces").stdout
        passed_on = run("exec", "--", "python", "-c", "import sys; print(sys.prefix); sys.exit(7)")
        assert (passed_on.returncode, passed_on.stdout.strip()) == (7, sys.prefix)
        assert "already running" in run("up").stderr
        files = [path for path in tmp_path.rglob("*") if path != mine and not path.is_symlink()]
        assert [path for path in files if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
        listening = [
            c.laddr.ip for p in processes_of(tmp_path) for c in p.net_connections() if c.status == "LISTEN"
        ]
        assert (len(processes_of(tmp_path)), set(listening)) == (3, {"127.0.0.1"})
    finally:
        assert run("down").returncode == 0
    assert (processes_of(tmp_path), list(tmp_path.iterdir())) == ([], [mine])
    assert "No sandbox is there" in run("exec", "--", "true").stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_start_leaves_nothing(tmp_path, number):
    tools.ensure_tools()
    with subprocess.Popen([*COMMAND, "up", "--dir", tmp_path], stderr=subprocess.PIPE, text=True) as starting:
        wait_for(lambda: processes_of(tmp_path), "etcd")
        starting.send_signal(number)
        assert (starting.wait(), starting.stderr.read()) == (130, "")
    assert (processes_of(tmp_path), list(tmp_path.iterdir())) == ([], [])


def test_a_failed_start_says_why_and_leaves_nothing(tmp_path, monkeypatch):
    (broken := tmp_path / "broken").mkdir()
    (broken / "etcd").symlink_to(tools.ensure_tools() / "etcd")
    (broken / "kube-apiserver").write_text("#!/bin/sh\necho no such flag >&2\n")
    (broken / "kube-apiserver").chmod(0o700)
    monkeypatch.setattr(sandbox_module, "ensure_tools", lambda: broken)
    with pytest.raises(ClearanceError, match=r"kube-apiserver did not start.*no such flag"):
        Sandbox(tmp_path / "box").up()
    assert processes_of(tmp_path / "box") == []


def test_someone_elses_files_are_never_taken_or_deleted(tmp_path):
    (tmp_path / "kubeconfig").write_text("precious")
    assert "already holds `kubeconfig`" in clearance("sandbox", "up", "--dir", tmp_path).stderr
    assert clearance("sandbox", "down", "--dir", tmp_path).stdout == "No sandbox is there.\n"
    assert (tmp_path / "kubeconfig").read_text() == "precious"


def test_a_platform_without_the_programs_is_pointed_to_an_existing_cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("CLEARANCE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(
        tools.subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], tools._NO_BUILD)
    )
    with pytest.raises(ClearanceError, match="Use an existing cluster"):
        tools.ensure_tools()
    assert list(tmp_path.iterdir()) == []
