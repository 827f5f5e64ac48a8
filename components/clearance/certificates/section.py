"""The `certificates` section. Its plan only packs a request; the probe observes and decides."""

from clearance.certificates import probe
from clearance.certificates.contents import read_trust, read_value
from clearance.certificates.given import plan_given
from clearance.certificates.model import CertificatesConfig
from clearance.cluster.plan import Plan
from clearance.cluster.section import Section
from clearance.cluster.site import Site
from clearance.core.probe import Probe


def plan(config: CertificatesConfig, site: Site) -> Plan:
    def read(value: str | None, index: int, key: str) -> bytes | None:
        return None if value is None else read_value(value, site.project_dir, "pairs", index, key)

    request = probe.Request(
        config=config,
        roots=read_trust(config.trust, site.project_dir),
        pairs=[
            (read(pair.certificate, index, "certificate"), read(pair.key, index, "key"))
            for index, pair in enumerate(config.pairs)
        ],
        connection=site.connection.to_json() if site.connection else None,
        deploying=site.deploying,
        now=site.now,
    )
    return Plan(probe=Probe(probe.run, request.model_dump(mode="json")))


SECTION = Section(CertificatesConfig, plan, plan_given)
