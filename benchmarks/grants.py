"""`manageIam`, whose grants stay one resource each, against the loopback Google."""

import sys
import time

from clearance.core.report import render_table
from clearance.sandbox.sandbox import throwaway
from clearance.sandbox.world import manifest
from tests.cloud.google import Google
from tests.cloud.google_admin import Admin
from tests.cloud.google_plugin import gcp_plugin
from tests.cloud.server import loopback_cloud
from tests.gcp.support import CART
from tests.support.engine import Project
from tests.support.stacks import gcp

WORKLOADS = 300


def main() -> None:
    size = int(sys.argv[1]) if sys.argv[1:] else WORKLOADS
    rows = []
    with throwaway(crds=False, demo_objects=False) as sandbox, loopback_cloud(sandbox.folder) as cloud:
        google = Google(cloud)
        google.admin = Admin(google)
        google.accounts.add(CART)
        for namespace, manages_iam in (("plain", False), ("granted", True)):
            sandbox.admin().apply(manifest("v1", "Namespace", "", namespace))
            project = Project(sandbox, sandbox.folder / namespace)
            section = gcp(namespace, *(f"workload-{index}" for index in range(size)))
            project.configure(gcp=section | {"batch": True, "manageIam": manages_iam})
            project.env |= cloud.environment
            with gcp_plugin(cloud).installed(project):
                seconds = []
                for operation in (project.up, project.preview):
                    start = time.perf_counter()
                    operation()
                    seconds.append(time.perf_counter() - start)
            rows.append(seconds)
    table = [
        (name, f"{without:.1f}", f"{with_:.1f}", f"{with_ / without:.1f}")
        for name, without, with_ in zip(("first up", "preview"), *rows, strict=True)
    ]
    print(
        f"{size} workloads in a batch",
        render_table(("run", "without", "manageIam", "ratio"), table),
        sep="\n",
    )


if __name__ == "__main__":
    main()
