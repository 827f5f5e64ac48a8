"""The check resource, on which every write depends."""

import asyncio
import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

import pulumi
from pulumi import dynamic

from clearance.cluster import sdk
from clearance.core import journal, wire
from clearance.core.check_resource import CheckProvider, Envelope
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Severity, notable
from clearance.core.probe import Order, Verdict, ask, weigh
from clearance.core.report import render_findings
from clearance.outputs import FindingRecord


class Check(dynamic.Resource, module="clearance", name="Check"):
    """Adds a probe's findings to those known already, and fails if one of them blocks."""

    memory: pulumi.Output[str]

    def __init__(self, name: str, envelope: Envelope, opts: pulumi.ResourceOptions) -> None:
        self._envelope = envelope
        sent = replace(envelope, order=_brief(envelope.order))
        props: dict[str, Any] = {
            "order": pulumi.Output.secret(wire.pack(Envelope, sent)),
            "findings": [],
            "result": "{}",
            "memory": pulumi.Output.secret(json.dumps(envelope.first_memory)),
        }
        super().__init__(CheckProvider(), name, props, opts)

    async def verdict(self, *, probes_under_mocks: bool = False) -> Verdict:
        """Waits until the check has passed, and shows what it found. The verdict is not redacted."""
        order = self._envelope.order
        with sdk.ending_quietly():
            memory = await self.memory.future()
        if (answer := wire.take_reply(self._envelope.reply, Verdict)) is None:
            # `--target` or `--exclude` has left the check out, and that must be no way round it.
            probe = None if sdk.is_mocked() and not probes_under_mocks else order.probe
            answer = await asyncio.to_thread(
                ask, probe, json.loads(memory) if memory else self._envelope.first_memory
            )
        verdict = weigh(order, answer)
        if any(finding.blocks for finding in verdict.findings):
            raise ClearanceError(*verdict.findings)
        show(order.secrets.redact(verdict.findings), self)
        return verdict


def _brief(order: Order) -> Order:
    """The provider needs the good news only for the journal of a run that it stops."""
    findings = [finding for finding in order.findings if finding.severity is not Severity.OK]
    return order if journal.is_kept() else replace(order, findings=findings, credentials=())


def show(findings: list[Finding], resource: pulumi.Resource) -> None:
    """Even an isolated error is logged as a warning, since a logged error fails the update."""
    if shown := notable(findings):
        is_quiet = all(finding.severity is Severity.SKIPPED for finding in shown)
        (pulumi.log.info if is_quiet else pulumi.log.warn)(render_findings(shown), resource)


def as_records(findings: Iterable[Finding]) -> list[FindingRecord]:
    return [cast(FindingRecord, finding.to_json()) for finding in notable(findings)]
