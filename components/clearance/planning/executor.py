"""What carries a plan out, and the executor that writes nothing."""

from collections.abc import Callable, Mapping, Sequence, Set
from typing import Protocol, TypeVar

from clearance.core.findings import Finding
from clearance.core.probe import CheckRequest, Verdict, judge
from clearance.core.types import Json
from clearance.planning.claims import ClaimedWrites
from clearance.planning.ledger import Record
from clearance.planning.plan import CloudResource, Plan

Value = TypeVar("Value")


class Executor(Protocol):
    """Carries a plan out: through Pulumi, or not at all, or in a test."""

    stops: bool
    """An error that blocks ends the run."""

    async def offload(self, work: Callable[[], Value]) -> Value:
        """For what blocks."""

    def announce(self, keys: Set[str]) -> None:
        """Tells the program's other components which places and grants this one has in its plan."""

    async def elsewhere(self) -> Set[str]:
        """What the others have announced."""

    def count_steps(self, count: int) -> int:
        """Adds to the objects that the whole run writes one by one, and returns how many there were."""

    def forewarn(self, notices: Sequence[Finding]) -> None:
        """Shows them before anything is written."""

    async def check(self, name: str, request: CheckRequest) -> Verdict: ...

    async def remember(self, records: Sequence[Record], plan: Plan) -> Sequence[Record]:
        """Stores them before anything is written, and returns those of earlier runs."""

    async def provision(self, remote: Sequence[CloudResource], adopted: Set[str]) -> Mapping[str, Json]:
        """Declares those that it has not seen yet, and returns their `outputs` by key.

        `destroy` is to leave those of the credentials in `adopted`, which stay too.
        """

    async def write(self, claimed: ClaimedWrites) -> None:
        """Returns once the writes are done."""

    async def sweep(self, doomed: Sequence[Record], spared: Sequence[Record]) -> None:
        """Has `doomed` removed if the whole run succeeds, and gives `spared` this component's plain mark."""


class DryExecutor:
    """For `clearance check`: it runs the checks, goes on after an error, and writes nothing."""

    stops = False

    def __init__(self, remembered: Sequence[Record] = ()) -> None:
        self._remembered = remembered
        self.forewarned: list[Finding] = []

    def count_steps(self, count: int) -> int:
        return 0

    def forewarn(self, notices: Sequence[Finding]) -> None:
        self.forewarned += notices

    async def offload(self, work: Callable[[], Value]) -> Value:
        return work()

    def announce(self, keys: Set[str]) -> None:
        return None

    async def elsewhere(self) -> Set[str]:
        return frozenset()

    async def check(self, name: str, request: CheckRequest) -> Verdict:
        return judge(request, {})

    async def remember(self, records: Sequence[Record], plan: Plan) -> Sequence[Record]:
        return self._remembered

    async def provision(self, remote: Sequence[CloudResource], adopted: Set[str]) -> Mapping[str, Json]:
        return {}

    async def write(self, claimed: ClaimedWrites) -> None:
        return None

    async def sweep(self, doomed: Sequence[Record], spared: Sequence[Record]) -> None:
        return None
