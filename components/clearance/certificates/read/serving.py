"""Which use answers a client that asks for a host on a port."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from clearance.certificates.read.use import Demand, Use
from clearance.core.findings import warning

NOT_ATTACHED = "gateway.not-attached"
_ANY_HOST = "*"


def first_come(uses: Iterable[Use]) -> Iterator[Use]:
    """The uses of one proxy, in its order. It drops one whose host or whole port an earlier one has."""
    holders: dict[tuple[str, str], Use] = {}
    openers: dict[str, Use] = {}
    for use in uses:
        first = openers.setdefault(use.port, use)
        claims = [(use.port, host) for host in use.claims or use.hosts or [_ANY_HOST]]
        taken = next((claim for claim in claims if claim in holders), None)
        if use.is_plain:
            yield use
        elif first.is_plain:
            yield _dropped(
                use, first, f"uses port {use.port} without TLS", "Give one of the two another port."
            )
        elif taken:
            cause = f"has the host {taken[1]} on port {use.port} too"
            yield _dropped(use, holders[taken], cause, "Keep that host in only one of the two.")
        else:
            holders |= dict.fromkeys(claims, use)
            yield use


def _dropped(use: Use, first: Use, cause: str, remedy: str) -> Use:
    message = f"{use.place} is not served. {first.place} of {first.owner} comes first, and {cause}."
    finding = warning(NOT_ATTACHED, str(use.owner), message, remedy, breaks=True)
    return replace(use, is_served=False, findings=(*use.findings, finding))


class Sni:
    """Chooses as a server does: by the exact name, then the longest wildcard, then a listener for any."""

    def __init__(self, uses: Iterable[Use]) -> None:
        self._by_host: dict[str, list[Use]] = defaultdict(list)
        for use in uses:
            if use.is_served and (use.hosts or use.demand is Demand.PART):
                for host in use.hosts or [_ANY_HOST]:
                    self._by_host[host].append(use)

    def answering(self, host: str) -> list[Use]:
        labels = host.split(".")
        for depth in range(len(labels) + 1):
            name = ".".join([_ANY_HOST, *labels[depth:]]) if depth else host
            # Only a listener's wildcard stands for several labels.
            if found := [u for u in self._by_host.get(name, ()) if depth < 2 or u.demand is Demand.PART]:
                return found
        return []
