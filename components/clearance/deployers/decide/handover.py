"""Which Spinnaker accounts use which deployer.

Each token records its accounts. So when a deployer leaves, its token tells a rename, in which those accounts
stay, from off-boarding, which must end it at once.
"""

from collections import defaultdict
from collections.abc import Iterable

from clearance.core.credential import Credential
from clearance.core.unknown import digest


def accounts_by_deployer(consumers: Iterable[Credential]) -> defaultdict[str, set[str]]:
    """Other consumers read their Secret anew, and need no time to change over."""
    found = defaultdict(set)
    for account in (each for each in consumers if each.kind == "account"):
        for deployer in account.needs:
            found[deployer].add(digest(account.subject)[:12])
    return found
