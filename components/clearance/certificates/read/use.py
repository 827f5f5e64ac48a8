"""What every source is read into: the places that serve hosts, and where their certificates are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum

from clearance.core.findings import Finding, Severity
from clearance.core.types import Json, KeyPath
from clearance.graph.objects import Objects
from clearance.kube.kinds import Kind, Ref
from clearance.x509.bundle import Bundle, Part

TLS_TYPE = "kubernetes.io/tls"


class Demand(Enum):
    """How firmly a use's hosts must be covered."""

    WHOLE = "whole"
    PART = "part"
    """A listener's wildcard only filters requests, so a certificate for some names below it may be meant."""
    IMPLIED = "implied"
    """The hosts are merely routed, and some may be meant for plain HTTP."""


@dataclass(frozen=True)
class Loading:
    """How a controller gets a chain and a key out of a Secret."""

    preferred_keys: tuple[str, str] | None = None
    """Those of the chain and the key, taken in place of `tls.crt` and `tls.key` if both have a value."""
    appended: Part | None = None
    """Certificates that are served after the Secret's."""


@dataclass(frozen=True, kw_only=True)
class Use:
    """One place that serves hosts. Any one of its certificates may cover a host."""

    owner: Ref
    place: str
    """Starts a sentence, such as "The listener `https`"."""
    path: KeyPath
    hosts: tuple[str, ...] = ()
    claims: tuple[str, ...] = ()
    """What it takes on its port, if not just `hosts`. `*` is every host that no other use names."""
    port: str = ""
    """Where the source lets the user choose one."""
    is_plain: bool = False
    """It has no TLS, and only matters because it takes the port."""
    is_served: bool = True
    """False if the controller drops it, so that no client gets its certificate."""
    demand: Demand = Demand.WHOLE
    remedy: str = ""
    """For a host that is not covered, where a new certificate is not the only one."""

    secrets: tuple[Ref, ...] = ()
    inline: Bundle | None = field(default=None, hash=False)
    """A certificate in the object itself."""
    through: tuple["Use", ...] = ()
    """Other uses whose certificates serve these hosts, such as a controller's default."""
    pool: str = ""
    """In one pool, a use that has a certificate for a host serves it for those that have none."""
    routers: frozenset[str] = frozenset()
    """OpenShift's routers that have admitted it. Empty if that is not known."""
    backend_ca: Part | None = None
    """What the controller verifies the backend with."""

    loading: Loading = Loading()
    other_type: Severity | None = Severity.WARNING
    """What a Secret gets that is not of the type `kubernetes.io/tls`."""
    is_guess: bool = False
    """The Secrets may really be elsewhere, so a missing one is no fault."""
    is_listener: bool = False
    """Gateway API's rules apply: a Secret in another namespace needs a ReferenceGrant."""
    asks_cert_manager: bool = False
    cert_manager_refuses: str = ""
    """Why cert-manager passes over it, although it is annotated."""
    findings: tuple[Finding, ...] = ()
    """What is wrong with the object itself."""

    @property
    def certificates(self) -> list[str]:
        """The subjects of its own certificates."""
        return [*map(str, self.secrets), *([self.inline.subject] if self.inline else [])]

    @property
    def only_routes(self) -> bool:
        """It relies on other uses. Otherwise it has a certificate, if perhaps one outside the cluster."""
        return not (self.secrets or self.inline) and (bool(self.through) or self.demand is Demand.IMPLIED)

    def closure(self) -> Iterator["Use"]:
        """Itself, and all that it is served through."""
        yield self
        for other in self.through:
            yield from other.closure()

    def needs_grant(self, secret: Ref) -> bool:
        return self.is_listener and secret.namespace != self.owner.namespace


@dataclass(frozen=True)
class Source:
    """A kind of object that serves or routes hosts."""

    kind: Kind
    uses: Callable[[Ref, Json, Objects], Iterable[Use]]
    older: tuple[str, ...] = ()
    """Earlier values of `apiVersion`, newest first."""
    consults: tuple[Kind, ...] = ()
    """Further kinds that `uses` looks up, so that given files may supply them."""
    labels: tuple[str, ...] = ()
    """Selectors of which one must match, where few objects of the kind have to do with certificates."""
    required: bool = False
    """A refused read is an error in a stack. Leave it off in a new source: users' roles do not know it."""
