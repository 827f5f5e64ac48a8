import threading
from types import SimpleNamespace

import pytest

from clearance.core import propagation
from clearance.core.concurrency import Task
from clearance.core.findings import error, ok
from clearance.core.propagation import Attempt, Proof, prove

REFUSAL = [error("x.refused", "a", "No.", "Grant it.")]
ANSWERS = {
    "+": Attempt([ok("x.proof", "a", "Yes.")]),
    "?": Attempt(REFUSAL, may_be_delay=True),
    "-": Attempt(REFUSAL),
    "~": Attempt([error("x.unreachable", "a", "No answer.", "Try again.")]),
    "i": Attempt([REFUSAL[0].isolate()]),
}


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    slept = []
    monkeypatch.setattr(
        propagation, "time", SimpleNamespace(monotonic=lambda: sum(slept), sleep=slept.append)
    )
    return slept


def scripted(script, *, is_fresh=True):
    answers = iter(script)
    return Proof(Task(lambda: ANSWERS[next(answers)], 60, lambda: ANSWERS["-"]), is_fresh), answers


@pytest.mark.parametrize(
    ("script", "is_fresh", "seconds", "successes"),
    [
        ("?", False, 600, 3),
        ("+", False, 600, 3),
        ("??+", True, 600, 1),
        ("?+?+++", True, 600, 3),
        ("?-", True, 600, 3),
        ("?", True, 0, 1),
        ("+++", True, 0, 3),
        ("+?", True, 0, 3),
        ("~", True, 600, 3),
        ("?~~?~+~+++", True, 600, 3),
        ("?~~~", True, 600, 3),
        ("+~", True, 0, 3),
        ("i?iii", True, 600, 3),
    ],
)
def test_a_proof_ends_with_the_last_answer_of_its_script(script, is_fresh, seconds, successes):
    proof, left = scripted(script, is_fresh=is_fresh)
    assert prove({"a": proof}, seconds=seconds, successes=successes) == {"a": ANSWERS[script[-1]]}
    assert list(left) == []


def test_all_proofs_share_one_deadline_and_progress_names_those_that_wait(pauses):
    proofs = {"a": scripted("?" * 99)[0], "b": scripted("?+")[0], "c": scripted("?" * 99)[0]}
    shown = []
    prove(proofs, seconds=60, progress=lambda *report: shown.append(report))
    assert sum(pauses) == 60
    assert shown[:2] == [(["a", "b", "c"], 60), (["a", "c"], 59.5)]


def test_proofs_run_side_by_side():
    meeting = threading.Barrier(20, timeout=60)
    task = Task(lambda: (meeting.wait(), ANSWERS["+"])[1], 60, lambda: ANSWERS["-"])
    assert list(prove({str(n): Proof(task) for n in range(20)}, seconds=0).values()) == [ANSWERS["+"]] * 20
