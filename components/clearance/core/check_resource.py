"""The check's provider. Its work is done in `check`, which previews run too."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pulumi import dynamic

from clearance.core import journal, wire
from clearance.core.credential import Credential
from clearance.core.findings import Finding, notable
from clearance.core.planlines import PlanLine, render_plan
from clearance.core.probe import Order, Verdict, ask, weigh
from clearance.core.report import render_findings
from clearance.core.types import Json
from clearance.core.unknown import UNKNOWN


@dataclass(frozen=True)
class Envelope:
    order: Order
    waiting: Sequence[PlanLine] = ()
    """What a failure leaves undone."""
    first_memory: Json = field(default_factory=dict)
    """For a check that is not in the state yet."""
    reply: str = field(default_factory=wire.reply_address)


class CheckProvider(dynamic.ResourceProvider):
    """Stored in state by its import path, which therefore never changes."""

    serialize_as_secret_always = False

    def check(self, _olds: Json, news: Json) -> dynamic.CheckResult:
        envelope = wire.unpack(Envelope, news["order"])
        order = envelope.order
        memory = json.loads(_olds["memory"]) if _olds.get("memory") else envelope.first_memory
        verdict = weigh(order, answer := ask(order.probe, memory))
        shown = order.secrets.redact(verdict.findings)
        # `order` is left out, so that the credentials in it reach neither the plan nor the state.
        inputs = {
            "findings": [finding.to_record() for finding in notable(shown)],
            "result": json.dumps(verdict.result, sort_keys=True).replace(UNKNOWN, "[unknown]"),
            "memory": json.dumps(verdict.memory, sort_keys=True),
        }
        if not any(finding.blocks for finding in shown):
            wire.send_reply(envelope.reply, Verdict, replace(answer, memory={}))
            return dynamic.CheckResult(inputs, [])
        # The program is stopped before it could say any of this.
        note(shown, [c.redacted(order.secrets) for c in verdict.credentials], envelope.waiting)
        # The engine would print the value of a property that the failure names.
        return dynamic.CheckResult(inputs, [dynamic.CheckFailure("", stopped(shown, envelope.waiting))])

    def diff(self, _id: str, _olds: Json, _news: Json) -> dynamic.DiffResult:
        return dynamic.DiffResult(
            changes=any(_olds.get(key) != _news.get(key) for key in ("findings", "result"))
        )

    def create(self, props: Json) -> dynamic.CreateResult:
        return dynamic.CreateResult("check", dict(props))

    def update(self, _id: str, _olds: Json, _news: Json) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(dict(_news))


def note(
    findings: Sequence[Finding], credentials: Sequence[Credential] = (), lines: Sequence[PlanLine] = ()
) -> None:
    """For the script that started the run. All of it is redacted already."""
    journal.record("finding", (finding.to_record() for finding in findings))
    journal.record("credential", (wire.to_json(Credential, credential) for credential in credentials))
    journal.record("plan", (wire.to_json(PlanLine, line) for line in lines))


def stopped(findings: Sequence[Finding], waiting: Sequence[PlanLine] = ()) -> str:
    undone = f"\nNot done, because of this:\n{render_plan(waiting)}" if waiting else ""
    return f"Clearance stopped this run.\n{render_findings(notable(findings))}{undone}"
