"""Runs a domain's decisions against the real API server, without the engine."""

import json
from dataclasses import replace

from clearance.core.findings import Severity
from clearance.kube import patching
from clearance.kube.connection import Connection
from clearance.kube.reader import Reader
from clearance.planning.ownership import OWNER, Action, Owner
from clearance.planning.run import Run

STACK = "clearance/test"


def site_for(kubeconfig, project_dir, *, adopt=False, **options):
    """Without a kubeconfig, the site has no cluster."""
    connection = Connection(str(kubeconfig)) if kubeconfig else None
    reader = Reader(connection.open()) if connection else None
    site = Run(
        owner=Owner(STACK, adopt),
        project_dir=project_dir,
        connection=connection,
        reader=reader,
        deploying=True,
    )
    return replace(site, **options)


def findings_of(plan, site, memory=None):
    """All that the check resource would report."""
    probed = (
        plan.probe.function(json.loads(json.dumps(plan.probe.request)), memory or {}).findings
        if plan.probe
        else []
    )
    return [*site.settle(plan).findings, *probed]


def checks(findings, severity=Severity.ERROR):
    return sorted(finding.check for finding in findings if finding.severity == severity)


def land(plan, site):
    """Put a plan's writes into the cluster, as the state of the world before the run under test."""
    settlement, api = site.settle(plan), site.reader.api
    for claim in settlement.claims:
        if claim.action is Action.APPLY:
            ref, body = claim.desired.ref, claim.desired.body
            metadata = body.get("metadata", {}) | {"name": ref.name, "namespace": ref.namespace}
            metadata["annotations"] = metadata.get("annotations", {}) | {OWNER: site.owner.name}
            manifest = body | {
                "apiVersion": ref.kind.api_version,
                "kind": ref.kind.name,
                "metadata": metadata,
            }
            assert api.apply(ref.path, str(ref), manifest, {"fieldManager": "clearance", "force": "true"})
    for patch in settlement.patches:
        assert patching.write(api, patch.ref, patch.fields)
