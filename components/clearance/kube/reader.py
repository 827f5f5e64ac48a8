"""Reads a cluster, each thing once, with few requests. A failed or partial read raises `ApiError`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from clearance.core.names import is_namespace
from clearance.core.types import Json, dig
from clearance.kube import read_set
from clearance.kube.api import Api, ApiError, Cause
from clearance.kube.kinds import Kind, Ref

PAGE_SIZE = 500
_LIST_RESTARTS = 3
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json"
# Past this many namespaces, one cluster-wide list is cheaper than a request for each.
_MANY_NAMESPACES = 20


@dataclass(frozen=True)
class Listing:
    objects: dict[Ref, Json]
    resource_version: str

    @property
    def items(self) -> list[Json]:
        return list(self.objects.values())


class Reader:
    """What it returns is shared between callers, and must not be changed."""

    def __init__(self, api: Api, stand_ins: Mapping[Ref, Json] | None = None) -> None:
        """`stand_ins` are found in place of what the cluster has under their names."""
        self.api = api
        self._stand_ins: dict[Ref, Json | None] = dict(stand_ins or {})
        self._objects: dict[Ref, Json | None] = dict(self._stand_ins)
        self._lists: dict[tuple[Kind, str, str, str], list[Json] | None] = {}

    def get(self, ref: Ref) -> Json | None:
        """None if the object, or its whole kind, does not exist."""
        return self.find([ref]).get(ref)

    def list(self, kind: Kind, namespace: str = "", labels: str = "", fields: str = "") -> list[Json] | None:
        """All objects in one namespace or in all, by selectors. None if the kind is not served."""
        key = (kind, namespace, labels, fields)
        if key not in self._lists:
            selectors = {"labelSelector": labels, "fieldSelector": fields}
            listing = list_all(
                self.api, kind, namespace, {name: text for name, text in selectors.items() if text}
            )
            self._lists[key] = listing.items if listing else None
            read_set.note_read(read_set.ReadScope(kind, namespace, labels), self._lists[key] or ())
            self._objects |= (listing.objects if listing else {}) | self._stand_ins
        return self._lists[key]

    def find(self, refs: Iterable[Ref], *, mostly: str = "") -> dict[Ref, Json]:
        """Those of `refs` that exist, with a list for each kind and namespace at most.

        `mostly` is a field selector that most of them match. It is tried first, to keep large lists small.
        """
        refs = set(refs)
        if mostly:
            self._fetch_missing(refs, {"fieldSelector": mostly})
        self._fetch_missing(refs, {})
        return {ref: found for ref in refs if (found := self._objects.get(ref)) is not None}

    def _fetch_missing(self, refs: set[Ref], selectors: Mapping[str, str]) -> None:
        wanted: dict[Kind, list[Ref]] = defaultdict(list)
        for ref in filter(_could_exist, refs.difference(self._objects)):
            wanted[ref.kind].append(ref)
        for kind in sorted(wanted):
            self._fetch(kind, wanted[kind], selectors)

    def _fetch(self, kind: Kind, refs: Sequence[Ref], selectors: Mapping[str, str]) -> None:
        by_namespace = defaultdict(list)
        for ref in refs:
            by_namespace[ref.namespace].append(ref)
        if len(by_namespace) > _MANY_NAMESPACES and self._try_list(kind, "", refs, selectors):
            return
        for namespace, wanted in sorted(by_namespace.items()):
            # A role that grants `get` on named objects only is enough too.
            if len(wanted) == 1 or not self._try_list(kind, namespace, wanted, selectors):
                for ref in sorted(wanted):
                    found = self._objects[ref] = _trimmed(self.api.get(ref.path, str(ref)))
                    read_set.note_read(
                        read_set.ReadScope.of(kind, namespace, [ref]), [found] if found else []
                    )

    def _try_list(
        self, kind: Kind, namespace: str, refs: Sequence[Ref], selectors: Mapping[str, str]
    ) -> bool:
        absent: dict[Ref, Json | None] = dict.fromkeys(refs)
        try:
            listing = list_all(self.api, kind, namespace, selectors, keep=absent.__contains__)
        except ApiError as failure:
            if failure.cause is not Cause.FORBIDDEN:
                raise
            return False
        found = listing.objects if listing else {}
        read_set.note_read(read_set.ReadScope.of(kind, namespace, refs), found.values())
        # Only a list without a selector proves that an object is absent.
        self._objects |= found if selectors else absent | found
        return True


def list_all(
    api: Api,
    kind: Kind,
    namespace: str,
    selectors: Mapping[str, str],
    keep: Callable[[Ref], bool] | None = None,
) -> Listing | None:
    """Every page of a list. None if the kind is not served."""
    restarts = _LIST_RESTARTS
    while True:
        objects, version = {}, None
        try:
            for page in _pages(api, kind, namespace, selectors):
                version = dig(page, "metadata", "resourceVersion") or ""
                for item in page["items"] or ():
                    ref = kind.ref_of(item)
                    if keep is None or keep(ref):
                        objects[ref] = {"apiVersion": kind.api_version, "kind": kind.name} | (
                            _trimmed(item) or {}
                        )
        except ApiError as failure:
            # 410: the snapshot that the pages came from has expired.
            if failure.status != 410 or not restarts:
                raise
            restarts -= 1
        else:
            return None if version is None else Listing(objects, version)


def list_refs(api: Api, kind: Kind, namespace: str, fields: str) -> list[Ref]:
    """By a field selector, without the objects' contents."""
    pages = _pages(api, kind, namespace, {"fieldSelector": fields}, accept=_METADATA_ONLY)
    return [kind.ref_of(item) for page in pages for item in page["items"] or ()]


def _pages(
    api: Api, kind: Kind, namespace: str, selectors: Mapping[str, str], **options: Any
) -> Iterator[Json]:
    subject = f"{kind.name}/{namespace or '*'}/*"
    query: dict[str, str | int] = {**selectors, "limit": PAGE_SIZE}
    while True:
        page = api.send("GET", kind.path(namespace), subject, query=query, **options)
        if page is None and "continue" not in query:
            return
        if page is None or "items" not in page:
            raise ApiError(
                Cause.FAILED, subject, f"The list from {api.server} broke off before its last page."
            )
        yield page
        if not (token := dig(page, "metadata", "continue")):
            return
        query["continue"] = token


def _could_exist(ref: Ref) -> bool:
    """Tenants write references, and the API server answers 400, not 404, to a name such as `a/b`."""
    name = ref.name
    is_segment = name not in ("", ".", "..") and "/" not in name and "%" not in name and len(name) <= 253
    return is_segment and (not ref.namespace or is_namespace(ref.namespace))


def _trimmed(manifest: Json | None) -> Json | None:
    if manifest:
        manifest.get("metadata", {}).pop("managedFields", None)
    return manifest
