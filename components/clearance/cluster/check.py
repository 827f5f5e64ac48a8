"""The check resource, on which every write depends."""

import asyncio
import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

import pulumi
from pulumi import dynamic

from clearance.cluster import sdk
from clearance.cluster.stored import Receipt
from clearance.core import journal, wire
from clearance.core.check_resource import CheckProvider
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Severity, notable
from clearance.core.outputs import FindingRecord
from clearance.core.probe import CheckRequest, Verdict, ask, weigh
from clearance.core.report import counted, render_together

FOREWARNING = "Before it starts:"
"""The heading of a diagnostic that must not wait for the end of the run."""


class Check(dynamic.Resource, module="clearance", name="Check"):
    """Adds a probe's findings to those known already, and fails if one of them blocks."""

    answer: pulumi.Output[str]
    memory: pulumi.Output[str]

    def __init__(self, name: str, request: CheckRequest, opts: pulumi.ResourceOptions) -> None:
        self._request, self._receipt = request, Receipt()
        props: dict[str, Any] = {
            "order": pulumi.Output.secret(wire.send(_brief(request))),
            "findings": "",
            "result": "{}",
            "memory": pulumi.Output.secret(json.dumps(request.first_memory)),
            "answer": pulumi.Output.secret(""),
        }
        super().__init__(CheckProvider(), name, props | self._receipt.as_input(), opts)

    async def verdict(self, *, probes_under_mocks: bool = False, is_cheap: bool = False) -> Verdict:
        """Waits until the check has passed, and shows what it found. The verdict is not redacted.

        Without a receipt, the engine has either found no change or left the check out, as `--target` does.
        That must be no way round it, so if anything waits to be written, the probe runs here.
        """
        request = self._request
        with sdk.ending_quietly():
            memory, stored = await self.memory.future(), await self.answer.future()
        verdict = None
        if stored and await self._receipt.came_back(self):
            verdict = weigh(request, wire.unpack(Verdict, stored))
        elif stored and request.probe and not is_cheap:
            earlier = wire.unpack(Verdict, stored)
            verdict = weigh(request, replace(earlier, findings=notable(earlier.findings), credentials=()))
            verdict = None if _lets_something_through(request, verdict) else verdict
        if verdict is None:
            probe = None if sdk.is_mocked() and not probes_under_mocks else request.probe
            answer = await asyncio.to_thread(
                ask, probe, json.loads(memory) if memory else request.first_memory
            )
            verdict = weigh(request, answer)
        if any(finding.blocks for finding in verdict.findings):
            raise ClearanceError(*verdict.findings)
        show(request.secrets.redact(verdict.findings), self)
        return verdict


def _lets_something_through(request: CheckRequest, verdict: Verdict) -> bool:
    failed = {
        request.secrets.mask(c.label or c.subject) for c in verdict.credentials if c.subject in verdict.failed
    }
    return any(line.name not in failed for line in request.waiting)


def _brief(request: CheckRequest) -> CheckRequest:
    """The provider needs the good news only for the journal."""
    findings = [finding for finding in request.findings if finding.severity is not Severity.OK]
    compared = [credential for credential in request.credentials if credential.deployed or request.probe]
    return request if journal.is_kept() else replace(request, findings=findings, credentials=compared)


def show(findings: list[Finding], resource: pulumi.Resource) -> None:
    """Even an isolated error is logged as a warning, since a logged error fails the update."""
    if shown := notable(findings):
        # The engine repeats a message's first line in its list of steps.
        heading = f"{counted(len(shown), 'finding')}:"
        is_quiet = all(finding.severity is Severity.SKIPPED for finding in shown)
        (pulumi.log.info if is_quiet else pulumi.log.warn)(f"{heading}\n{render_together(shown)}", resource)


def as_records(findings: Iterable[Finding]) -> list[FindingRecord]:
    return [cast(FindingRecord, finding.to_json()) for finding in notable(findings)]
