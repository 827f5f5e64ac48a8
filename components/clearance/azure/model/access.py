"""Which namespaces may use an identity, by CAPZ's rules."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from clearance.core.config import ForeignModel, invalid
from clearance.core.findings import Finding, error, ok, skipped
from clearance.kube.kinds import Ref

NOT_ALLOWED = "azure.namespace-not-allowed"


class Requirement(ForeignModel):
    """One condition on a namespace's labels."""

    model_config = ConfigDict(extra="forbid")

    key: str
    """The label."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How the label is compared."""
    values: tuple[str, ...] = ()
    """For `In` and `NotIn`."""

    @model_validator(mode="after")
    def _values_suit_operator(self) -> Self:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise invalid(
                "With these `values`, CAPZ would find the selector invalid and admit nobody by it.",
                "Give `values` with In and NotIn, and with no other operator.",
            )
        return self

    def matches(self, labels: Mapping[str, str]) -> bool:
        is_found = labels.get(self.key) in self.values if self.values else self.key in labels
        return is_found == (self.operator in ("In", "Exists"))


class Selector(ForeignModel):
    """A Kubernetes label selector. Unlike elsewhere, an empty one matches nothing."""

    model_config = ConfigDict(extra="forbid")

    match_labels: dict[str, str] = Field(default_factory=dict)
    """Labels that a namespace must have."""
    match_expressions: tuple[Requirement, ...] = ()
    """Further conditions, all of which must hold."""

    @property
    def is_empty(self) -> bool:
        return not (self.match_labels or self.match_expressions)

    def matches(self, labels: Mapping[str, str]) -> bool:
        has_labels = self.match_labels.items() <= labels.items()
        return not self.is_empty and has_labels and all(r.matches(labels) for r in self.match_expressions)


class Access(ForeignModel):
    """An identity's `allowedNamespaces`. With neither member it admits everybody."""

    list: tuple[str, ...] | None = None
    selector: Selector | None = None

    @property
    def is_everybody(self) -> bool:
        return self.list is None and self.selector is None

    def admits(self, namespace: str, labels: Mapping[str, str] | None) -> bool | None:
        """None if it depends on the namespace's `labels`, and those are not known."""
        if self.is_everybody or namespace in (self.list or ()):
            return True
        if self.selector is None or self.selector.is_empty:
            return False
        return None if labels is None else self.selector.matches(labels)

    def including(self, namespace: str) -> "Access":
        if self.admits(namespace, None):
            return self
        return Access(list=(*(self.list or ()), namespace), selector=self.selector)


NOBODY = Access(list=())


def check_access(cluster: Ref, identity: Ref, access: Access, labels: Mapping[str, str] | None) -> Finding:
    admitted, subject, namespace = access.admits(cluster.namespace, labels), str(cluster), cluster.namespace
    if admitted is None:
        message = f"{identity} selects namespaces by label, and the labels of {namespace} were not read."
        return skipped(NOT_ALLOWED, subject, message, f"Run with `get` on the namespace {namespace}.")
    if admitted:
        return ok(NOT_ALLOWED, subject, f"{identity} admits the namespace {namespace}.")
    return error(
        NOT_ALLOWED,
        subject,
        f"{identity} does not admit the namespace {namespace}, so CAPZ will not use it for this cluster.",
        f"Add {namespace} to the identity's `allowedNamespaces.list`, or use another identity.",
    )
