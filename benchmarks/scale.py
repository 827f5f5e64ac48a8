"""Clearance beside OpenTofu, kubectl and an empty Pulumi program, all writing the same ConfigMaps.

python -m benchmarks.scale [WORKLOADS...]. The default is 1,000; give 10000 for the long run.
"""

import json
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import psutil

from clearance.core.report import render_table
from clearance.core.types import Json
from clearance.gcp.domain import plan
from clearance.gcp.model.config import GcpConfig
from clearance.planning.plan import Decisions
from clearance.sandbox.sandbox import Sandbox, throwaway
from clearance.sandbox.tools import ensure_tools
from clearance.sandbox.world import manifest
from tests.gcp.support import CART, workload
from tests.support.engine import Project
from tests.support.sites import site_for
from tests.support.stacks import POOL

SIZES = (1000,)
SHORT_RUNS = 3
# The ratio of two short runs is noisy, so the previews take turns, and each is a median.
PREVIEWS = 9
# The default layout is quadratic, so it is measured at the size up to which we advise it.
UNBATCHED = 300
# A Google account's policy takes 1,500 members.
ACCOUNTS, DOMAIN = 20, CART.partition("@")[2]
TOFU = {"opentofu": ">=1.9", "terraform-provider-kubernetes": ">=3"}
UP, PREVIEW = "pulumi up --yes --skip-preview", "pulumi preview --expect-no-changes"
COMPARISONS = (
    ("batch: first up", ["OpenTofu: apply"]),
    ("batch: preview", ["OpenTofu: plan"]),
    ("batch: first up", ["kubectl apply", "empty program: first up"]),
    ("batch: preview", ["empty program: preview"]),
    ("batch: check", ["OpenTofu: plan"]),
)


class Race:
    """One size, in one sandbox. Each contender writes to a namespace of its own."""

    def __init__(self, sandbox: Sandbox, size: int) -> None:
        self._sandbox, self._size = sandbox, size
        self._runs = SHORT_RUNS if size <= SIZES[0] else 1
        self.seconds: dict[str, float] = {}
        self.python_megabytes: dict[str, float] = {}
        self._projects: dict[str, Project] = {}

    def kubectl(self) -> None:
        folder = self._place("kubectl")
        (folder / "objects.json").write_text(json.dumps(self._objects("kubectl")))
        self._time("kubectl apply", "kubectl apply --server-side --filename=objects.json", folder)

    def opentofu(self) -> None:
        tools, folder = ensure_tools(TOFU), self._place("opentofu")
        resources = {
            item["metadata"]["name"]: {"metadata": item["metadata"], "data": item["data"]}
            for item in self._objects("opentofu")["items"]
        }
        source = {"source": "registry.terraform.io/hashicorp/kubernetes"}
        module = {
            "terraform": {"required_providers": {"kubernetes": source}},
            "provider": {"kubernetes": {"config_path": str(self._sandbox.kubeconfig)}},
            "resource": {"kubernetes_config_map_v1": resources},
        }
        (folder / "main.tf.json").write_text(json.dumps(module))
        tofu = tools / "tofu"
        subprocess.run(
            [tofu, "init", f"-plugin-dir={tools.parent / 'plugins'}"],
            cwd=folder,
            check=True,
            capture_output=True,
        )
        self._time("OpenTofu: apply", f"{tofu} apply -auto-approve", folder)
        self._time(
            "OpenTofu: plan", f"{tofu} plan -refresh=false -detailed-exitcode", folder, runs=self._runs
        )

    def empty_program(self) -> None:
        project = Project(self._sandbox, self._place("empty"))
        project.write_program("import pulumi\n")
        self._pulumi("empty program", project)

    def batch(self) -> None:
        project = Project(self._sandbox, self._place("batch"))
        (project.folder / "workloads.json").write_text(json.dumps(self._workloads("batch")))
        project.configure(gcp={"pool": POOL, "batch": True, "workloadsFile": "workloads.json"})
        self._pulumi("batch", project)
        self._time("batch: check", "clearance check --stack=test", project.folder, project.env, self._runs)

    def unbatched(self) -> None:
        if self._size <= SIZES[0]:
            project = Project(self._sandbox, self._place("unbatched"))
            project.configure(gcp={"pool": POOL, "workloads": self._workloads("unbatched")[:UNBATCHED]})
            self._pulumi(f"{UNBATCHED} without a batch", project)

    def previews(self) -> None:
        projects = self._projects.values()
        rounds = [[measure(PREVIEW, each.folder, each.env) for each in projects] for _ in range(PREVIEWS)]
        for who, samples in zip(self._projects, zip(*rounds, strict=True), strict=True):
            self._record(f"{who}: preview", samples)

    def _pulumi(self, who: str, project: Project) -> None:
        self._time(f"{who}: first up", UP, project.folder, project.env)
        self._projects[who] = project

    def _workloads(self, namespace: str) -> list[Json]:
        return [
            workload(namespace, f"workload-{index}", serviceAccount=f"account-{index % ACCOUNTS}@{DOMAIN}")
            for index in range(self._size)
        ]

    def _place(self, namespace: str) -> Path:
        self._sandbox.admin().apply(manifest("v1", "Namespace", "", namespace))
        (folder := self._sandbox.folder / namespace).mkdir()
        return folder

    def _objects(self, namespace: str) -> Json:
        config = GcpConfig.model_validate({"pool": POOL, "workloads": self._workloads(namespace)})
        wanted = plan(config, site_for(None, self._sandbox.folder)).writes(Decisions()).objects
        items = [
            manifest("v1", "ConfigMap", namespace, item.ref.name, data=item.body["data"]) for item in wanted
        ]
        return {"apiVersion": "v1", "kind": "List", "items": items}

    def _time(
        self, name: str, command: str, folder: Path, env: Mapping[str, str] | None = None, runs: int = 1
    ) -> None:
        self._record(
            name, [measure(command, folder, env or self._sandbox.environment()) for _ in range(runs)]
        )

    def _record(self, name: str, samples: Sequence[tuple[float, float]]) -> None:
        self.seconds[name] = statistics.median(seconds for seconds, _ in samples)
        self.python_megabytes[name] = max(megabytes for _, megabytes in samples)
        print(f"{name}: {self.seconds[name]:.2f} s", file=sys.stderr)


def measure(command: str, folder: Path, env: Mapping[str, str]) -> tuple[float, float]:
    """The seconds, and the sampled peak of all Python processes together, in MB."""
    peak, ended = [0], threading.Event()

    def sample(root: psutil.Process) -> None:
        while not ended.wait(0.25):
            with suppress(psutil.Error):
                family = (root, *root.children(recursive=True))
                peak.append(
                    sum(
                        process.memory_info().rss
                        for process in family
                        if "python" in Path(process.exe()).name
                    )
                )

    with TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = psutil.Popen(
            command.split(), cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        threading.Thread(target=sample, args=(process,), daemon=True).start()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        seconds = time.perf_counter() - start
        ended.set()
        output.seek(0)
        assert process.wait() == 0, output.read()
    return seconds, max(peak) / 1e6


def main() -> None:
    for size in [int(word) for word in sys.argv[1:]] or SIZES:
        offline_plugin = os.environ.get("CLEARANCE_PLUGIN", "offline") == "offline"
        with throwaway(crds=False, demo_objects=False, offline_plugin=offline_plugin) as sandbox:
            race = Race(sandbox, size)
            for contender in (race.kubectl, race.empty_program, race.batch, race.unbatched, race.opentofu):
                contender()
            race.previews()
        times = [
            (name, f"{seconds:.2f}", f"{race.python_megabytes[name]:.0f}")
            for name, seconds in race.seconds.items()
        ]
        ratios = [
            (ours, " + ".join(theirs), f"{race.seconds[ours] / sum(race.seconds[t] for t in theirs):.2f}")
            for ours, theirs in COMPARISONS
        ]
        print(f"\n{size:,} workloads", render_table(("run", "seconds", "Python MB"), times), sep="\n")
        print(render_table(("run", "against", "ratio"), ratios), flush=True)


if __name__ == "__main__":
    main()
