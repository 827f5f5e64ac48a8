"""Gives workloads a Google Cloud identity from a script, with no Pulumi project on disk.

python examples/automation.py NAMESPACE WORKLOAD...
"""

import sys

from clearance.automation import Mark, Severity, Stack
from clearance.gcp.model.config import GcpConfig, Workload
from clearance.gcp.model.pool import Pool

namespace, *names = sys.argv[1:]
config = GcpConfig(
    pool=Pool(
        workload_identity_pool="acme-fleet.svc.id.goog",
        identity_provider="https://gkehub.googleapis.com/projects/acme-fleet/locations/global/memberships/oslo",
    ),
    workloads=[
        Workload(
            name=name, namespace=namespace, service_account=f"{name}-app@acme-prod.iam.gserviceaccount.com"
        )
        for name in names
    ],
)
stack = Stack.from_config(f"tenant-{namespace}", gcp=config)

preview = stack.preview()
for finding in preview.findings:
    if finding.severity is not Severity.OK:
        print(f"{finding.severity}: {finding.subject}: {finding.message}")
if not preview.succeeded:
    sys.exit("\n".join(preview.errors))
if removals := [line.name for line in preview.plan if line.mark is Mark.REMOVED]:
    sys.exit(f"This would remove {', '.join(removals)}, so nothing was changed.")

result = stack.up()
if not result.succeeded:
    sys.exit("\n".join(result.errors))
print(f"{result.change_summary()}. Still to be run:", *result.outputs["gcp"]["gcloud"], sep="\n")
