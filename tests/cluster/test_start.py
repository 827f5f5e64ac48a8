"""The program waits for the providers' process, so a run without changes must load little there."""

import subprocess
import sys
from datetime import UTC, datetime

from clearance.core import wire
from clearance.core.credential import Credential, Deployed
from clearance.core.findings import Location, error
from clearance.core.probe import CheckRequest, Probe, Verdict
from clearance.core.types import amended
from clearance.core.unknown import UNKNOWN
from clearance.kube import identity
from clearance.kube.kinds import SECRET

PROVIDERS = """
import sys
from clearance.cluster import batch_resource, directory, guard_resource, lock_resource, sweep_resource
from clearance.cluster.ledger_resource import LedgerProvider
from clearance.core.check_resource import CheckProvider
from clearance.core.seal import seal

assert not CheckProvider().check({}, {"order": sys.argv[1], "receipt": ""}).failures
ledger = {"records": "same", "clusterUid": "one"}
assert not LedgerProvider().diff("", ledger, LedgerProvider().check(ledger, ledger).inputs).changes
sweep_resource.SweepProvider().create({"isFirst": True, "doomed": "", "spared": ""})
print(*sorted({"pydantic", "urllib3", "cryptography"} & sys.modules.keys()))
"""


def test_a_run_without_changes_loads_no_large_library_there():
    order = wire.send(CheckRequest(probe=Probe(identity.compare, {"uid": "one", "moveTo": None})))
    assert subprocess.check_output([sys.executable, "-c", PROVIDERS, order], text=True) == "\n"


def test_an_unknown_value_is_unknown_to_the_receiver_too(monkeypatch):
    theirs = UNKNOWN[:-4] + "-it-"
    monkeypatch.setattr(wire, "UNKNOWN", theirs)
    sent = wire.send({f"key {theirs}": "x" * 100_000 + theirs})
    monkeypatch.undo()
    assert wire.receive(sent) == {f"key {UNKNOWN}": "x" * 100_000 + UNKNOWN}


def test_a_stored_answer_comes_back_whole():
    fault = amended(error("a.b", "s", "é", "r").at("list", 0), location=Location("f", 2))
    credential = Credential(
        subject="s",
        kind="k",
        expires=datetime(2030, 1, 2, tzinfo=UTC),
        source=SECRET.ref("n", "m"),
        deployed=Deployed(findings=(fault,)),
    )
    verdict = Verdict([fault], {"a": [1]}, credentials=[credential], failed=frozenset("st"))
    back = wire.unpack(Verdict, wire.pack(verdict))
    assert wire.to_json(Verdict, back) | {"failed": 0} == wire.to_json(Verdict, verdict) | {"failed": 0}
    assert back.failed == verdict.failed
