"""Credentials as Prometheus metrics, under the same names in `watch` and in `inventory`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from clearance.core.credential import Credential
from clearance.core.findings import worst


class CredentialCollector(Collector):
    """`credentials` are redacted already. Every series gets `labels` too."""

    def __init__(self, credentials: Iterable[Credential], labels: Mapping[str, str] | None = None) -> None:
        self._labels = dict(labels or {})
        # Redaction can make two subjects one, and a series must not come twice.
        self._alike: dict[tuple[str, str], list[Credential]] = defaultdict(list)
        for credential in credentials:
            self._alike[credential.subject, credential.kind].append(credential)

    def collect(self) -> Iterator[Metric]:
        names = [*self._labels, "subject", "kind"]
        expiry = GaugeMetricFamily(
            "clearance_credential_expiry_timestamp_seconds",
            "When the credential expires. Absent if it has no known end.",
            labels=names,
        )
        verdict = GaugeMetricFamily(
            "clearance_credential_verdict",
            "1, with the credential's worst finding as the label: ok, skipped, warning or error.",
            labels=[*names, "verdict"],
        )
        for key, alike in sorted(self._alike.items()):
            values = [*self._labels.values(), *key]
            if ends := [credential.expires for credential in alike if credential.expires]:
                expiry.add_metric(values, min(ends).timestamp())
            verdict.add_metric([*values, worst(f for c in alike for f in c.findings).value], 1)
        yield from (expiry, verdict)


def exposition(*collectors: Collector) -> str:
    """Prometheus's text format, as the node exporter's textfile collector reads it."""
    registry = CollectorRegistry()
    for collector in collectors:
        registry.register(collector)
    return generate_latest(registry).decode()
