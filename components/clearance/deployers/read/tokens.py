"""A deployer as its cluster has it. All that a rotation needs is there, so lost state loses nothing."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property

from clearance.core.names import is_namespace
from clearance.core.refs import Ref
from clearance.core.types import Json, dig
from clearance.deployers.model import bindings_of, is_role
from clearance.graph.accounts import INVALID_SINCE
from clearance.graph.fields import items_at, text_at
from clearance.graph.forms.content import json_object
from clearance.kube.kinds import SECRET, SERVICE_ACCOUNT
from clearance.kube.metadata import annotations, labels, secret_value
from clearance.kube.reader import Reader
from clearance.planning.ownership import OwnerMark

LABEL = "clearance/deployer"
"""On the ServiceAccount, its bindings and its tokens: the deployer's name."""
SETTINGS = "clearance/settings"
"""On the ServiceAccount: the settings that last passed the checks, in JSON."""
SERIAL, ISSUED, DELIVERED, ROTATE = (
    f"clearance/{key}" for key in ("serial", "issued", "delivered", "rotate")
)
SERVES = "clearance/serves"
"""On a token: a digest for each Spinnaker account that had it when a run last ended well."""
TOKEN_TYPE = "kubernetes.io/service-account-token"
ACCOUNT_NAME, ACCOUNT_UID = "kubernetes.io/service-account.name", "kubernetes.io/service-account.uid"
_LAST_USED = "kubernetes.io/legacy-token-last-used"
_LONG_AGO = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Token:
    manifest: Json = field(repr=False)

    @property
    def ref(self) -> Ref:
        return SECRET.ref_of(self.manifest)

    @cached_property
    def value(self) -> str:
        """Empty until Kubernetes has filled it in."""
        return (secret_value(self.manifest, "token") or b"").decode(errors="replace")

    @property
    def authority(self) -> str:
        """The CA that the cluster gives its pods, in base64."""
        return dig(self.manifest, "data", "ca.crt") or ""

    @property
    def serial(self) -> int:
        text = annotations(self.manifest).get(SERIAL, "")
        return int(text) if text.isdecimal() else 0

    @property
    def issued(self) -> datetime:
        return moment(annotations(self.manifest).get(ISSUED)) or _LONG_AGO

    @property
    def delivered(self) -> datetime | None:
        return moment(annotations(self.manifest).get(DELIVERED))

    @property
    def serves(self) -> set[str]:
        return set(annotations(self.manifest).get(SERVES, "").split())

    @property
    def last_used(self) -> str | None:
        """A date, which the API server notes."""
        return labels(self.manifest).get(_LAST_USED)

    @property
    def is_condemned(self) -> bool:
        """Somebody has asked for its end: `clearance rotate`, an earlier run, or Kubernetes' cleaner."""
        mark = OwnerMark.on(self.manifest)
        is_asked = ROTATE in annotations(self.manifest) or INVALID_SINCE in labels(self.manifest)
        return is_asked or bool(mark and mark.is_retired)


@dataclass(frozen=True)
class LiveDeployer:
    account: Json = field(repr=False)
    tokens: Sequence[Token]
    """The oldest first."""

    @property
    def ref(self) -> Ref:
        return SERVICE_ACCOUNT.ref_of(self.account)

    @cached_property
    def settings(self) -> Json:
        return json_object(annotations(self.account).get(SETTINGS))

    @property
    def role(self) -> str:
        """Anyone can put our label on a ServiceAccount of their own, so the settings may be anything."""
        return role if is_role(role := text_at(self.settings, "role")) else ""

    @property
    def namespaces(self) -> tuple[str, ...]:
        return tuple(filter(is_namespace, map(str, items_at(self.settings, "namespaces"))))

    @property
    def bindings(self) -> list[Ref]:
        """Those that its settings imply."""
        return bindings_of(self.ref, self.role, self.namespaces) if self.role else []

    @property
    def current(self) -> Token | None:
        return self.tokens[-1] if self.tokens else None

    @property
    def last_delivered(self) -> Token | None:
        return next((token for token in reversed(self.tokens) if token.delivered), None)

    def overlap_end(self, old: Token, overlap: timedelta) -> datetime | None:
        """None until a later token has been delivered."""
        later = self.tokens[self.tokens.index(old) + 1 :]
        since = min((token.delivered for token in later if token.delivered), default=None)
        return since and since + overlap


def moment(text: str | None) -> datetime | None:
    try:
        found = datetime.fromisoformat(text or "").astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    # So that adding a period to it cannot overflow.
    return found if found.year < 9000 else None


def as_settings(settings: Json) -> str:
    return json.dumps(settings, sort_keys=True)


def deployers_in(namespace: str, reader: Reader) -> dict[Ref, LiveDeployer]:
    return joined(
        reader.list(SERVICE_ACCOUNT, namespace, LABEL) or (), reader.list(SECRET, namespace, LABEL) or ()
    )


def joined(accounts: Iterable[Json], secrets: Iterable[Json]) -> dict[Ref, LiveDeployer]:
    """By ServiceAccount. A token of an earlier ServiceAccount of the same name is dead, and left out."""
    by_uid = defaultdict(list)
    for secret in (each for each in secrets if each.get("type") == TOKEN_TYPE):
        by_uid[annotations(secret).get(ACCOUNT_UID)].append(Token(secret))
    return {
        SERVICE_ACCOUNT.ref_of(account): LiveDeployer(
            account, sorted(by_uid[account["metadata"]["uid"]], key=lambda token: (token.serial, token.ref))
        )
        for account in accounts
    }


def tokens_of(recorded: Set[Ref], reader: Reader) -> list[Ref]:
    """Those of the ServiceAccounts among `recorded`."""
    namespaces = {ref.namespace for ref in recorded if ref.kind == SERVICE_ACCOUNT}
    found = (item for namespace in sorted(namespaces) for item in deployers_in(namespace, reader).items())
    return [token.ref for ref, deployer in found if ref in recorded for token in deployer.tokens]
