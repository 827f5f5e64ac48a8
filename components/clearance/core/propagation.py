"""Runs proofs side by side, and waits for those whose refusal may only be a grant that has yet to spread."""

import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from clearance.core.concurrency import Task, run_tasks
from clearance.core.findings import Finding
from clearance.core.report import printable, some

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 10.0
_OUTAGES_IN_A_ROW = 3


@dataclass(frozen=True)
class Attempt:
    findings: Sequence[Finding]
    may_be_delay: bool = False
    """It was refused in a way that a new grant is, until it has spread."""

    @property
    def passes(self) -> bool:
        return not self.may_be_delay and not any(finding.blocks for finding in self.findings)

    @property
    def is_outage(self) -> bool:
        return any(finding.blocks and finding.check.endswith("unreachable") for finding in self.findings)


@dataclass(frozen=True)
class Proof:
    task: Task[Attempt]
    is_fresh: bool = False
    """This run has granted something that it needs. Any other proof is tried once."""


Progress = Callable[[Sequence[str], float], None]
"""Takes the subjects that are still refused, and the seconds that are left."""


def print_progress(waiting: Sequence[str], seconds_left: float) -> None:
    print(
        printable(f"Waiting up to {seconds_left:.0f} s for the grants of {some(waiting)}."),
        file=sys.stderr,
        flush=True,
    )


def prove(
    proofs: Mapping[str, Proof], *, seconds: float, successes: int = 1, progress: Progress = print_progress
) -> dict[str, Attempt]:
    """The last attempt of each proof, by subject.

    A fresh one is repeated until it has passed `successes` times in a row, since a cloud's servers learn of a
    grant one by one. It ends early on a refusal that is no delay, and on any refusal after `seconds`.
    A service that has answered may drop out briefly, or one hiccup would undo minutes of waiting.
    """
    deadline, pause = time.monotonic() + seconds, _FIRST_PAUSE_SECONDS
    last: dict[str, Attempt] = {}
    streaks, spare_outages = dict.fromkeys(proofs, 0), dict.fromkeys(proofs, 0)
    while streaks:
        subjects, is_last_chance = list(streaks), time.monotonic() >= deadline
        for index, attempt in run_tasks([proofs[subject].task for subject in subjects]):
            subject = subjects[index]
            last[subject] = attempt
            streaks[subject] = streaks[subject] + 1 if attempt.passes else 0
            spare_outages[subject] = spare_outages[subject] - 1 if attempt.is_outage else _OUTAGES_IN_A_ROW
            if attempt.passes:
                is_settled = streaks[subject] >= successes
            else:
                may_mend = attempt.may_be_delay or (attempt.is_outage and spare_outages[subject] > 0)
                is_settled = is_last_chance or not may_mend
            if is_settled or not proofs[subject].is_fresh:
                del streaks[subject]
        if refused := [subject for subject, streak in streaks.items() if not streak]:
            left = max(deadline - time.monotonic(), 0)
            progress(refused, left)
            time.sleep(min(pause, left))
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
        elif streaks:
            time.sleep(_FIRST_PAUSE_SECONDS)
    return {subject: last[subject] for subject in proofs}
