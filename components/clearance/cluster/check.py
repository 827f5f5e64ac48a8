"""The check resource, on which every write depends."""

import asyncio
import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

import pulumi
from pulumi import dynamic

from clearance.cluster import sdk
from clearance.core import wire
from clearance.core.check_resource import CheckProvider, Envelope
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Severity, notable
from clearance.core.probe import Verdict, judge
from clearance.core.report import render_findings
from clearance.outputs import FindingRecord


class Check(dynamic.Resource, module="clearance", name="Check"):
    """Adds a probe's findings to those known already, and fails if one of them blocks."""

    memory: pulumi.Output[str]

    def __init__(self, name: str, envelope: Envelope, opts: pulumi.ResourceOptions) -> None:
        self._envelope = envelope
        props: dict[str, Any] = {
            "order": pulumi.Output.secret(wire.pack(Envelope, envelope)),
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
        if (verdict := wire.take_reply(self._envelope.reply, Verdict)) is None:
            # `--target` or `--exclude` has left the check out, and that must be no way round it.
            if sdk.is_mocked() and not probes_under_mocks:
                order = replace(order, probe=None)
            verdict = await asyncio.to_thread(
                judge, order, json.loads(memory) if memory else self._envelope.first_memory
            )
        if any(finding.blocks for finding in verdict.findings):
            raise ClearanceError(*verdict.findings)
        show(order.secrets.redact(verdict.findings), self)
        return verdict


def show(findings: list[Finding], resource: pulumi.Resource) -> None:
    """Even an isolated error is logged as a warning, since a logged error fails the update."""
    if shown := notable(findings):
        is_quiet = all(finding.severity is Severity.SKIPPED for finding in shown)
        (pulumi.log.info if is_quiet else pulumi.log.warn)(render_findings(shown), resource)


def as_records(findings: Iterable[Finding]) -> list[FindingRecord]:
    return [cast(FindingRecord, finding.to_json()) for finding in notable(findings)]
