"""A running `clearance watch` as the example Deployment starts it, and a real Prometheus that scrapes it."""

import json
import re
import subprocess
import time
from contextlib import contextmanager

import psutil
import urllib3
import yaml

from clearance.core.yamlfile import read_documents
from clearance.sandbox.admin import wait_for
from clearance.sandbox.tools import ensure_tools
from tests.support.engine import REPOSITORY
from tests.support.processes import listening_port

EXAMPLE = REPOSITORY / "examples" / "watch"
PATIENCE = 300


def manifests(path):
    return [document.value for document in read_documents(path)]


def example_pod():
    return manifests(EXAMPLE / "deployment.yaml")[0]["spec"]["template"]


@contextmanager
def running(command, log, **options):
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, **options) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


class Watch:
    def __init__(self, process, log):
        self.process, self.log, self._read = process, log, 0
        self.url = self.next("notice", "Serving")["message"].split()[-1]

    def events(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]

    def unseen(self, event, text="", **fields):
        """Waits for such an event after the one that `next` last returned."""
        return self._find(event, text, fields)[1]

    def next(self, event, text=""):
        index, found = self._find(event, text, {})
        self._read = index + 1
        return found

    def _find(self, event, text, fields):
        def matches():
            assert self.process.poll() is None, self.log.read_text()
            numbered, wanted = list(enumerate(self.events()))[self._read :], fields | {"event": event}
            return [(n, e) for n, e in numbered if e.items() >= wanted.items() and text in e["message"]]

        wait_for(lambda: matches() or time.sleep(0.2), f"`{text or fields or event}` in {self.log}", PATIENCE)
        return matches()[0]

    def run(self, reason):
        """The events of the next run for this reason."""
        self.next("notice", reason)
        start = self._read
        self.next("notice", "The next run is in")
        return self.events()[start : self._read]

    def is_idle(self):
        return self.events()[-1]["message"].startswith("Watching")

    def rest(self):
        """Waits for several debounce periods without a run, and gives the events that `next` has not seen."""

        def stays_idle():
            before = self.events()
            time.sleep(3)
            return self.is_idle() and self.events() == before

        wait_for(stays_idle, "the watcher to come to rest", PATIENCE)
        unseen = self.events()[self._read :]
        self._read += len(unseen)
        return unseen

    def status(self, path):
        return urllib3.request("GET", self.url + path).status

    def memory(self):
        return psutil.Process(self.process.pid).memory_info().rss


@contextmanager
def watching(project, log, *flags):
    [container] = example_pod()["spec"]["containers"]
    command = ["clearance", *container["args"], "--listen=127.0.0.1:0", "--debounce=1", *flags]
    # Otherwise glibc adds arenas for new threads, up to eight a core, and memory depends on the machine.
    with running(command, log, cwd=project.folder, env=project.env | {"MALLOC_ARENA_MAX": "2"}) as process:
        yield Watch(process, log)


@contextmanager
def prometheus(folder, target):
    """Gives a function from a query to its series. The example's rules fire without their waiting times."""
    folder.mkdir()
    (folder / "alerts.yaml").write_text(
        re.sub(r"(?m)^ +for: .*\n", "", (EXAMPLE / "alerts.yaml").read_text())
    )
    job = {"job_name": "clearance", "static_configs": [{"targets": [target.removeprefix("http://")]}]}
    every = {"scrape_interval": "2s", "evaluation_interval": "2s"}
    config = {"global": every, "rule_files": ["alerts.yaml"], "scrape_configs": [job]}
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    command = [ensure_tools({"prometheus": ">=2.34"}) / "prometheus", "--web.listen-address=127.0.0.1:0"]
    with running(command, folder / "log", cwd=folder) as process:
        wait_for(lambda: "Server is ready" in (folder / "log").read_text(), "Prometheus", PATIENCE)
        port = listening_port(process)

        def query(expression):
            url = f"http://127.0.0.1:{port}/api/v1/query"
            answer = urllib3.request("GET", url, fields={"query": expression}, timeout=30).json()
            return [series["metric"] for series in answer["data"]["result"]]

        yield query
