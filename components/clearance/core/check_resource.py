"""The check resource. Its work is done in the provider's `check`, which previews run too."""

import importlib
import json
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pulumi
from pulumi import dynamic

from clearance.cluster.inputs import Inputs
from clearance.core import clock, journal
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Severity, ordered
from clearance.core.probe import Probe, Verdict
from clearance.core.redaction import Secrets
from clearance.core.report import render_findings
from clearance.core.types import Json
from clearance.core.unknown import UNKNOWN
from clearance.core.waivers import Waiver, waive

# The exit status by which a program tells Pulumi's Python host to add no error of its own.
_ALREADY_REPORTED = 32


class CheckProvider(dynamic.ResourceProvider):
    """Stored in state by its import path, which therefore never changes."""

    serialize_as_secret_always = False

    def check(self, _olds: Json, news: Json) -> dynamic.CheckResult:
        program_marker = json.loads(news["order"])["unknown"]
        order = json.loads(news["order"].replace(program_marker, UNKNOWN))
        try:
            verdict = _probe(order, json.loads(_olds.get("memory") or "{}"))
        except ClearanceError as failure:
            verdict, fatal = Verdict(), list(failure.findings)
        else:
            fatal = []
        findings = [*map(Finding.from_record, order["findings"]), *verdict.findings]
        findings = waive(findings, map(Waiver.model_validate, order["waivers"]), clock.now().date())
        findings = ordered(Secrets(frozenset(order["secrets"])).redact([*findings, *fatal]))
        journal.record("finding", (finding.to_record() for finding in findings))

        notable = [finding for finding in findings if finding.severity is not Severity.OK]
        # `order` is left out, so that the credentials in it reach neither the plan nor the state.
        inputs = {
            "findings": [finding.to_record() for finding in notable],
            "result": json.dumps(verdict.result, sort_keys=True).replace(UNKNOWN, program_marker),
            "memory": json.dumps(verdict.memory, sort_keys=True),
        }
        if not any(finding.blocks for finding in notable):
            return dynamic.CheckResult(inputs, [])
        # The engine would print the value of a property that the failure names.
        return dynamic.CheckResult(inputs, [dynamic.CheckFailure("", _stopped(notable))])

    def diff(self, _id: str, _olds: Json, _news: Json) -> dynamic.DiffResult:
        return dynamic.DiffResult(
            changes=any(_olds.get(key) != _news.get(key) for key in ("findings", "result"))
        )

    def create(self, props: Json) -> dynamic.CreateResult:
        return dynamic.CreateResult("check", dict(props))

    def update(self, _id: str, _olds: Json, _news: Json) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(dict(_news))


def _probe(order: Json, memory: Json) -> Verdict:
    if not order["probe"]:
        return Verdict(memory=memory)
    module, function, request = order["probe"]
    verdict: Verdict = getattr(importlib.import_module(module), function)(request, memory)
    return verdict


class Check(dynamic.Resource, module="clearance", name="Check"):
    """Adds a probe's findings to those known already, and fails if one of them blocks."""

    findings: pulumi.Output[list[Json]]
    result: pulumi.Output[str]

    def __init__(
        self,
        name: str,
        *,
        findings: Sequence[Finding],
        probe: Probe | None,
        waivers: Sequence[Waiver],
        secrets: Secrets,
        opts: pulumi.ResourceOptions,
    ) -> None:
        # One JSON string, since the engine turns integers into floats and drops nulls.
        order = {
            "findings": [finding.to_record() for finding in findings],
            "probe": probe and [probe.function.__module__, probe.function.__name__, probe.request],
            "waivers": [waiver.model_dump(mode="json") for waiver in waivers],
            "secrets": sorted(secrets.values),
            "unknown": UNKNOWN,
        }
        # What the provider will replace. Under Pulumi's mocks no provider runs, and these stand.
        known = secrets.redact(waive(findings, waivers, clock.now().date()))
        self._known = [f.to_record() for f in ordered(known) if f.severity is not Severity.OK]
        props: dict[str, Any] = {
            "order": pulumi.Output.secret(json.dumps(order)),
            "findings": self._known,
            "result": "{}",
            "memory": pulumi.Output.secret("{}"),
        }
        _end_quietly_when_cancelled()
        super().__init__(CheckProvider(), name, props, opts)

    async def verdict(self) -> Verdict:
        """Wait until the check has passed, and show what it found."""
        records = await self.findings.future()
        findings = [Finding.from_record(record) for record in (self._known if records is None else records)]
        # With mocks, or with a `--target` that leaves the check out, the provider has not run.
        if blocking := [f for f in (*findings, *map(Finding.from_record, self._known)) if f.blocks]:
            raise ClearanceError(*blocking)
        if findings:
            # Even an isolated error is logged as a warning, since a logged error fails the update.
            is_quiet = all(finding.severity is Severity.SKIPPED for finding in findings)
            (pulumi.log.info if is_quiet else pulumi.log.warn)(render_findings(findings), self)
        return Verdict(findings, json.loads(await self.result.future() or "{}"))


@contextmanager
def as_run_error(inputs: Inputs) -> Iterator[None]:
    """Pulumi prints a `RunError` without a traceback."""
    try:
        yield
    except ClearanceError as failure:
        findings = inputs.secrets.redact(failure.findings)
        journal.record("finding", (finding.to_record() for finding in findings))
        raise pulumi.RunError(_stopped(findings)) from None


def _end_quietly_when_cancelled() -> None:
    """After a failed check, a current engine stops the program with SIGINT, which would print a traceback."""
    is_own_process = any(word.endswith("pulumi-language-python-exec") for word in sys.orig_argv)
    is_main_thread = threading.current_thread() is threading.main_thread()
    if is_own_process and is_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(_ALREADY_REPORTED))


def _stopped(findings: Sequence[Finding]) -> str:
    return f"Clearance stopped this run.\n{render_findings(findings)}"
