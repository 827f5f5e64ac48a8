"""Every read that the demo stack makes fails in turn, in every way."""

import pytest

from clearance.core import http
from clearance.core.errors import ClearanceError
from clearance.kube.kinds import CONFIG_MAP
from clearance.planning.domain import load_domain
from clearance.stack.config import parse_stack
from tests.support.access import gateway
from tests.support.servers import Reply
from tests.support.sites import Evaluated, site_for

pytestmark = pytest.mark.trial

FAULTS = [Reply(403), Reply(429), Reply(500), Reply(body={"items": ["x" * 99]}, cut_off=True)]


def test_a_failed_read_stops_the_run_or_is_reported_and_never_shrinks_the_plan(demo, tmp_path, monkeypatch):
    monkeypatch.setattr(http, "_FIRST_BACKOFF_SECONDS", 0.001)
    sections = demo.sections | {
        name: demo.sections[name] | {"discover": True} for name in ("spinnaker", "gcp", "azure")
    }
    domains = parse_stack({f"clearance:{name}": value for name, value in sections.items()}).domains
    failing = {}

    def interfere(request, forward):
        return failing.get(request.path) or forward()

    def run(domain, server):
        site = site_for(server.kubeconfig, tmp_path)
        plan = Evaluated(load_domain(domain), domains[domain], site)
        findings = {finding for finding in plan.findings if finding.severity != "ok"}
        return plan, {item.ref for item in (*plan.objects, *plan.patches)}, findings

    tried = set()
    for domain in domains:
        with gateway(demo.box, interfere) as server:
            failing.clear()
            run(domain, server)[0].land()
            server.requests.clear()
            *_, healthy_refs, healthy_findings = run(domain, server)
            for path in sorted({request.path for request in server.requests}):
                if domain == "certificates" and demo.admin.api.get(path, path) is None:
                    # The cluster lacks this kind, so nothing is missed.
                    continue
                for fault in FAULTS:
                    failing.clear()
                    failing[path] = fault
                    tried.add(path)
                    try:
                        *_, refs, findings = run(domain, server)
                    except ClearanceError:
                        assert domain != "certificates", "a certificate check must not block"
                        continue
                    assert refs == healthy_refs, (path, fault)
                    # A forbidden list is made up for by gets.
                    is_made_up_for = fault.status == 403 and any(
                        other.startswith(f"{path}/") for other in (r.path for r in server.requests)
                    )
                    assert findings != healthy_findings or is_made_up_for, (path, fault)
    assert f"{CONFIG_MAP.path('shop')}/cart-gcp-auth" in tried
    assert len(tried) > 15
