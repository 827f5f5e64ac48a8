"""Whether what an object refers to is there, or will be, with the keys that it asks for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from difflib import get_close_matches
from functools import cached_property

from clearance.core.findings import Finding, error, fault, ok, skipped, warning
from clearance.core.report import some
from clearance.core.types import Json, dig
from clearance.graph import kinds
from clearance.graph.fields import mapping_at
from clearance.graph.links import USER_KINDS, Link, Purpose
from clearance.graph.makers import Maker
from clearance.graph.map import CredentialMap
from clearance.graph.objects import Unread
from clearance.graph.recognise import is_controllers
from clearance.graph.values import is_unfinished, keys_of
from clearance.kube.kinds import Ref

MISSING, MISSING_KEY, UNKNOWN = "reference.missing", "reference.missing-key", "reference.unknown"
_OTHER_SCOPE = {
    kinds.ISSUER: kinds.CLUSTER_ISSUER,
    kinds.CLUSTER_ISSUER: kinds.ISSUER,
    kinds.SECRET_STORE: kinds.CLUSTER_SECRET_STORE,
    kinds.CLUSTER_SECRET_STORE: kinds.SECRET_STORE,
}
# What these install is not among the files.
_INSTALLERS = ("HelmRelease", "HelmChart", "Application", "ApplicationSet", "Subscription")
# An annotation can have a controller fill a Secret or a ConfigMap.
_FILLERS = ("generat", "reflect", "replicat", "inject", "service-account.name")
_MOST_KEYS = 8


class References:
    def __init__(self, graph: CredentialMap) -> None:
        self._graph = graph

    def check(self) -> Iterator[Finding]:
        links = [link for link in self._graph.links if _is_checked(link)]
        self._graph.objects.prefetch(link.target for link in links if self._graph.of_files)
        for link in links:
            yield self._judge(link).at(*link.path).about(str(link.target))
        for secret, makers in self._graph.makers.items():
            yield from (finding.about(str(secret)) for finding in _judge_makers(secret, makers))

    def _judge(self, link: Link) -> Finding:
        graph, target = self._graph, link.target
        makers = graph.makers.get(target, [])
        # The files say what is going to be, and the cluster only what was.
        if graph.of_files and makers:
            given = keys_of(graph.objects.given.get(target, {}))
            is_known = all(maker.keys is not None for maker in makers)
            keys = given.union(*(maker.keys or () for maker in makers)) if is_known else None
            return self._with_keys(link, keys, f"{makers[0].ref} provides")
        found = graph.look_up(target)
        if isinstance(found, dict):
            is_open = target in graph.objects.given and _is_filled_later(found)
            return self._with_keys(link, None if is_open else keys_of(found), f"That {target.kind.name} has")
        if wrong_kind := self._of_the_wrong_kind(link, is_certain=found is None):
            return wrong_kind
        if isinstance(found, Unread):
            where = f"No file makes it, and {found.reason}" if graph.of_files else found.reason
            return skipped(UNKNOWN, str(link.user), f"{_uses(link)}. {where.rstrip('.')}.")
        return self._absent(link, makers)

    def _with_keys(self, link: Link, keys: Set[str] | None, has: str) -> Finding:
        subject, wanted = str(link.user), link.keys[0] if link.keys else ""
        if keys is None and wanted:
            return skipped(UNKNOWN, subject, f"{_uses(link)}, whose keys are not known before it is made.")
        if keys is None or not wanted or not keys.isdisjoint(link.keys):
            return ok("reference.found", subject, f"{_uses(link)}.")
        listed = f"only: {some(sorted(keys), _MOST_KEYS)}" if keys else "no keys"
        message = f"It needs the key `{wanted}` of {link.target}. {has} {listed}."
        by_lower = {key.lower(): key for key in keys}
        close = get_close_matches(wanted.lower(), by_lower, n=1)
        remedy = f"Did you mean `{by_lower[close[0]]}`? " if close else ""
        return self._fault(MISSING_KEY, link, message, f"{remedy}Correct the key's name, or add the key.")

    def _absent(self, link: Link, makers: Sequence[Maker]) -> Finding:
        subject, graph = str(link.user), self._graph
        if makers and makers[0].ref.kind == kinds.PROVIDER_CLASS:
            message = f"{_uses(link)}, which is made only while a pod mounts {makers[0].ref}."
            return skipped(UNKNOWN, subject, message)
        if makers:
            reason = f" It reports: {makers[0].failure}." * bool(makers[0].failure)
            message = f"{_uses(link)}, which {makers[0].ref} has not made.{reason}"
            return fault(
                MISSING, subject, message, f"Look at the events of {makers[0].ref}.", is_error=bool(reason)
            )
        if link.is_guess:
            return skipped(UNKNOWN, subject, f"It names {link.target}, which does not exist.")
        if graph.of_files and self._may_be_made(link):
            message = f"{_uses(link)}, which does not exist yet. Something in the files may make it."
            return skipped(UNKNOWN, subject, message)
        names = [
            ref.name for ref in graph.searched(link.target.kind) if ref.namespace == link.target.namespace
        ]
        guess = "".join(
            f"Did you mean `{name}`? " for name in get_close_matches(link.target.name, names, 1, 0.8)
        )
        message = f"{_uses(link)}, which {'is in no file and ' * graph.of_files}does not exist."
        return self._fault(MISSING, link, message, f"{guess}Create it, or correct the name.")

    def _fault(self, check: str, link: Link, message: str, remedy: str) -> Finding:
        workload = self._graph.workloads.get(link.user)
        # The kubelet goes on without a pull Secret, so one that runs may not need it.
        is_spared = workload and (workload.is_idle or (link.purpose is Purpose.PULLS and workload.is_running))
        return fault(check, str(link.user), message, remedy, is_error=not is_spared)

    def _of_the_wrong_kind(self, link: Link, *, is_certain: bool) -> Finding | None:
        if not (other := _OTHER_SCOPE.get(link.target.kind)):
            return None
        meant = other.ref("" if other in kinds.CLUSTER_SCOPED else link.user.namespace, link.target.name)
        if not self._graph.known(meant):
            return None
        absence = "does not exist" if is_certain else "is in no file"
        message, remedy = (
            f"{_uses(link)}, which {absence}. {meant} has that name.",
            f"Set `kind: {other.name}`.",
        )
        return fault("reference.wrong-kind", str(link.user), message, remedy, is_error=is_certain)

    def _may_be_made(self, link: Link) -> bool:
        """By a chart, or by an operator that names it, or names it after an object of its own."""
        name = link.target.name
        if any(ref.kind.name in _INSTALLERS and ref != link.user for ref in self._graph.objects.given):
            return True
        return any(
            ref != link.user and (name in text or (_is_custom(ref) and ref.name in name))
            for ref, text in self._possible_makers[link.target.namespace]
        )

    @cached_property
    def _possible_makers(self) -> dict[str, list[tuple[Ref, str]]]:
        found = defaultdict(list)
        for ref, manifest in self._graph.objects.given.items():
            if _is_custom(ref) or ref.kind in (kinds.INGRESS, kinds.GATEWAY, kinds.JOB):
                found[ref.namespace].append((ref, str(manifest)))
            elif ref.kind not in USER_KINDS:
                found[ref.namespace].append((ref, str(dig(manifest, "metadata", "annotations"))))
        return found


def _is_checked(link: Link) -> bool:
    names = (link.target.name, link.target.namespace, *link.keys)
    return not (link.optional or is_controllers(link.target) or any(map(is_unfinished, names)))


def _is_custom(ref: Ref) -> bool:
    group = kinds.group_of(ref.kind.api_version)
    return not ref.kind.plural and "." in group and not group.endswith(".k8s.io")


def _is_filled_later(manifest: Json) -> bool:
    notes = mapping_at(manifest, "metadata", "annotations")
    return not keys_of(manifest) or any(word in key for key in notes for word in _FILLERS)


def _uses(link: Link) -> str:
    return f"It {link.purpose} {link.target}"


def _judge_makers(secret: Ref, makers: Sequence[Maker]) -> Iterator[Finding]:
    certificates = [maker for maker in makers if maker.ref.kind == kinds.CERTIFICATE]
    for maker in certificates if len(certificates) > 1 and not is_unfinished(secret.name) else ():
        rival = next(other.ref for other in certificates if other is not maker)
        message = f"{rival} writes {secret} too, so the two keep overwriting each other."
        remedy = "Give each its own `secretName`, or merge them into one Certificate."
        yield error("maker.conflict", str(maker.ref), message, remedy).at(*maker.path)
    for maker in (maker for maker in makers if maker.failure):
        message = f"It cannot keep {secret} current: {maker.failure}."
        yield warning(
            "maker.failing", str(maker.ref), message, "Correct what its status reports.", breaks=False
        )
