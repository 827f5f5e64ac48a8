"""The `certificates` section. Its plan only packs a request; the probe observes and decides."""

from clearance.certificates.files import check_files
from clearance.certificates.model.config import CertificatesConfig
from clearance.certificates.prove import probe
from clearance.certificates.read.contents import read_trust, read_value
from clearance.core.probe import Probe
from clearance.planning.domain import Domain
from clearance.planning.plan import Plan
from clearance.planning.run import Run


def plan(config: CertificatesConfig, run: Run) -> Plan:
    def read(value: str | None, index: int, key: str) -> bytes | None:
        return None if value is None else read_value(value, run.project_dir, "pairs", index, key)

    request = probe.Request(
        config=config,
        roots=read_trust(config.trust, run.project_dir),
        pairs=[
            (read(pair.certificate, index, "certificate"), read(pair.key, index, "key"))
            for index, pair in enumerate(config.pairs)
        ],
        connection=run.connection.to_json() if run.connection else None,
        deploying=run.deploying,
        now=run.now,
    )
    return Plan(probe=Probe(probe.run, request.model_dump(mode="json")))


DOMAIN = Domain(CertificatesConfig, plan, check_files)
