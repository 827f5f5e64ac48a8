"""Tells a deployer that another takes over from one that is off-boarded, whose tokens must end at once."""

from collections.abc import Iterable, Sequence

from clearance.core.credential import Credential
from clearance.core.findings import has_error
from clearance.core.refs import Ref
from clearance.deployers.decide.accounts import Account, identity_of
from clearance.graph.kinds import ROLE_BINDING
from clearance.kube.kinds import SERVICE_ACCOUNT


def handed_over(
    going: Iterable[Sequence[Ref]], staying: Sequence[Account], consumers: Sequence[Credential]
) -> set[Ref]:
    """The ServiceAccounts among `going` that a Spinnaker account has just given up for another deployer."""
    accounts = [c for c in consumers if c.kind == "account" and c.is_live and not has_error(c.findings)]
    former = {account.former_identity for account in accounts}
    # After a run that wrote the account and then failed, the only sign is a token that has no stamp.
    written = {subject for account in accounts if not account.changes for subject in account.needs}
    unstamped = (a for a in staying if a.entry.subject in written and not (a.live and a.live.last_delivered))
    taken = {namespace for each in unstamped for namespace in each.entry.namespaces}
    return {
        ref
        for refs in going
        for ref in refs
        if ref.kind == SERVICE_ACCOUNT
        if identity_of(ref.namespace, ref.name) in former
        or any(each.kind == ROLE_BINDING and each.namespace in taken for each in refs)
    }
