"""What else of a team stays valid when its deployer goes."""

from collections.abc import Iterator, Sequence, Set
from operator import methodcaller

from clearance.core.credential import Credential
from clearance.core.refs import Ref
from clearance.core.report import some
from clearance.deployers.read.tokens import TOKEN_TYPE
from clearance.graph.kinds import ROLE_BINDING
from clearance.kube.kinds import SECRET
from clearance.planning.run import Run

_MOST_NAMED = 12


def what_stays(own: Sequence[Ref], going: Set[Ref], credentials: Sequence[Credential], run: Run) -> str:
    """`own` are the deployer's objects, and `going` those of all deployers that go."""
    namespaces = sorted({ref.namespace for ref in own if ref.kind == ROLE_BINDING})
    ours = (c.label or c.subject for c in credentials if c.is_managed and _reaches(c, namespaces))
    theirs = (name for namespace in namespaces for name in _ways_into(namespace, going, run))
    names = [*sorted(ours), *theirs]
    rest = f"still valid there: {some(names, _MOST_NAMED)}" if names else "no other access was found"
    return f"its tokens and its rights in {', '.join(namespaces) or 'its namespaces'} end; {rest}"


def _reaches(credential: Credential, namespaces: Sequence[str]) -> bool:
    return not {*credential.reach, *credential.subject.split("/")[1:-1]}.isdisjoint(namespaces)


def _ways_into(namespace: str, going: Set[Ref], run: Run) -> Iterator[str]:
    for kind, fields in ((ROLE_BINDING, ""), (SECRET, f"type={TOKEN_TYPE}")):
        listed = run.read_if_allowed(methodcaller("list", kind, namespace, fields=fields))
        if listed is None:
            yield f"any {kind.name} in {namespace} (not read)"
        yield from (str(ref) for ref in map(kind.ref_of, listed or ()) if ref not in going)
