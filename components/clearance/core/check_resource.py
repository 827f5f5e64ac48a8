"""The check's provider. Its work is done in `check`, which previews run too."""

import json
from collections.abc import Sequence
from dataclasses import replace

from pulumi import dynamic

from clearance.core import journal, wire
from clearance.core.credential import Credential
from clearance.core.findings import Finding, notable
from clearance.core.planlines import PlanLine, render_plan
from clearance.core.probe import CheckRequest, ask, weigh
from clearance.core.report import render_findings
from clearance.core.types import Json
from clearance.core.unknown import UNKNOWN, digest


class CheckProvider(dynamic.ResourceProvider):
    """Stored in state by its import path, which therefore never changes."""

    serialize_as_secret_always = False

    def check(self, _olds: Json, news: Json) -> dynamic.CheckResult:
        request: CheckRequest = wire.receive(news["order"])
        memory = json.loads(_olds["memory"]) if _olds.get("memory") else request.first_memory
        verdict = weigh(request, answer := ask(request.probe, memory))
        shown = request.secrets.redact(verdict.findings)
        credentials = [credential.redacted(request.secrets) for credential in verdict.credentials]
        # The request is left out, so that the credentials in it reach neither the plan nor the state.
        inputs: Json = {
            # Only their digest, or `--diff` would repeat what the program shows.
            "findings": digest(json.dumps([[f.to_json(), f.isolated] for f in notable(shown)]))[:16],
            "result": json.dumps(verdict.result, sort_keys=True).replace(UNKNOWN, "[unknown]"),
            "memory": json.dumps(verdict.memory, sort_keys=True),
        }
        if any(finding.blocks for finding in shown):
            shown += request.secrets.redact(verdict.notices)
            # The program is stopped before it could say any of this.
            note(shown, credentials, request.waiting)
            # The engine would print the value of a property that the failure names.
            return dynamic.CheckResult(inputs, [dynamic.CheckFailure("", stopped(shown, request.waiting))])
        if request.probe:
            # After a run without changes, the program has only the last answer's errors and warnings.
            note(shown, credentials)
            waiting = sorted({digest(line.name)[:8] for line in request.waiting})
            is_new = not set(waiting) <= set(_olds.get("waiting", "").split())
            inputs |= {"waiting": " ".join(waiting), "round": _olds.get("round", 0) + is_new}
        inputs |= {"receipt": news["receipt"], "answer": wire.pack(replace(answer, memory={}))}
        return dynamic.CheckResult(inputs, [])

    def diff(self, _id: str, _olds: Json, _news: Json) -> dynamic.DiffResult:
        """A new change that waits for it is a change of its own, so that the program gets a fresh answer."""
        is_changed = any(_olds.get(key) != _news.get(key) for key in ("findings", "result", "round"))
        return dynamic.DiffResult(changes=is_changed or "answer" not in _olds)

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
