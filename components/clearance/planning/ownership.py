"""Whose an object is: the marks that we leave, and what we may write over."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from clearance.core.findings import Finding, error
from clearance.core.types import Json
from clearance.core.unknown import digest, is_unknown
from clearance.kube.kinds import SECRET
from clearance.kube.metadata import annotations
from clearance.planning.plan import DesiredObject, FieldPatch

OWNER = "clearance/owner"
"""The annotation that names the project and stack of an object."""
HOLDER = "clearance/holder"
"""The annotation with the rest of an object's `OwnerMark`."""
REVISION = "clearance/revision"
"""Changes when the cluster differs from the plan, so that a plain `up` repairs drift."""
ADOPT = "Set `adopt: true` in clearance:cluster for one `up` to take it over"

CREATED, ADOPTED = "created", "adopted"
_RETIRED, _SECRET = "retired", "secret:"


def patch_mark(purpose: str) -> str:
    """The annotation with the `OwnerMark` of some fields, or of one entry, in someone else's object."""
    return f"clearance/patch.{purpose}"


def entry_purpose(subject: str) -> str:
    """An entry in a shared object is marked like a patch. An annotation's key cannot hold just any name."""
    return f"entry-{digest(subject)[:12]}"


@dataclass(frozen=True)
class OwnerMark:
    """Who has written an object, some of its fields, or one of its entries."""

    stack: str
    holder: str = ""
    """The component. Releases before 0.2 left it out, and their marks count for any component."""
    origin: str = ""
    """`CREATED` or `ADOPTED`. Releases before 0.2 did not say."""
    is_retired: bool = False
    """It is to go at the end of a run that succeeds. Any write takes that back."""
    secret_keys: tuple[str, ...] = ()
    """The settings that were secret, so that no later plan shows their old values."""

    @classmethod
    def on(cls, live: Json | None, purpose: str = "") -> Self | None:
        marks = annotations(live)
        text = (
            marks.get(patch_mark(purpose), "")
            if purpose
            else f"{marks.get(OWNER, '')} {marks.get(HOLDER, '')}"
        )
        return cls._parsed(text)

    @classmethod
    @lru_cache(maxsize=256)
    def _parsed(cls, text: str) -> Self | None:
        """Thousands of objects have the same few marks."""
        stack, holder, *words = [*text.split(" "), ""]
        if not holder.startswith("#"):
            return cls(stack) if stack else None
        origin = next((word for word in (ADOPTED, CREATED) if word in words), "")
        secret = tuple(word.removeprefix(_SECRET) for word in words if word.startswith(_SECRET))
        return cls(stack, holder[1:], origin, _RETIRED in words, secret) if stack else None

    def as_annotations(self, purpose: str = "") -> dict[str, str]:
        words = [f"#{self.holder}", self.origin, _RETIRED * self.is_retired]
        rest = " ".join([*filter(None, words), *(_SECRET + key for key in self.secret_keys)])
        return {patch_mark(purpose): f"{self.stack} {rest}"} if purpose else {OWNER: self.stack, HOLDER: rest}


def secret_keys_on(live: Json | None, purpose: str = "") -> tuple[str, ...]:
    return mark.secret_keys if (mark := OwnerMark.on(live, purpose)) else ()


def marked_by(live: Json | None, purpose: str = "") -> str | None:
    """The stack whose mark the object carries or, with a `purpose`, whose mark those fields carry."""
    return mark.stack if (mark := OwnerMark.on(live, purpose)) else None


@dataclass(frozen=True)
class Owner:
    name: str
    """`project/stack`."""
    adopt: bool = False
    holder: str = ""
    """Stands for the component that writes."""

    def owns(self, live: Json | None) -> bool:
        return marked_by(live) == self.name

    def holds(self, mark: OwnerMark | None) -> bool:
        return mark is not None and mark.stack == self.name and mark.holder in ("", self.holder)

    def mark_over(
        self, former: OwnerMark | None, *, exists: bool, secret_keys: tuple[str, ...] | None = None
    ) -> OwnerMark:
        """For a write, or without `secret_keys` for a hold. What was created or taken over stays so."""
        origin = former.origin if former and former.stack == self.name else ADOPTED if exists else CREATED
        kept = former.secret_keys if former else ()
        return OwnerMark(
            self.name, self.holder, origin, secret_keys=kept if secret_keys is None else secret_keys
        )

    def refusal(self, desired: DesiredObject, live: Json | None) -> Finding | None:
        """Why `desired` may not be written over `live`, if it may not."""
        if live is None:
            return None
        other = marked_by(live)
        if not (self.adopt or other == self.name or (other is None and desired.inherited(live))):
            whose = f"belongs to the stack {other}" if other else "was made by someone else"
            message, remedy = f"This object exists and {whose}.", f"{ADOPT}, or rename one of the two."
            return error("cluster.ownership", str(desired.ref), message, remedy)
        if _is_frozen(desired, live):
            message = (
                "This object is immutable, or is a Secret of another type, so it cannot be updated in place."
            )
            return error("cluster.immutable", str(desired.ref), message, "Delete it, and run `up` again.")
        return None

    def patch_refusal(self, patch: FieldPatch, live: Json | None) -> Finding | None:
        other = marked_by(live, patch.purpose)
        if live is None or self.adopt or other == self.name:
            return None
        if other:
            message = f"The stack {other} already manages the {patch.purpose} of this object."
            return error("cluster.ownership", str(patch.ref), message, f"{ADOPT}, or use one stack for it.")
        if patch.contested(live) and not self.owns(live):
            message = f"Someone else has set the {patch.purpose} of this object."
            return error("cluster.ownership", str(patch.ref), message, f"{ADOPT}.")
        return None


def contains(live: Any, desired: Any, key: str = "") -> bool:
    """Whether applying `desired` would leave `live` as it is. What is not known yet counts as equal."""
    if live == desired:
        return True
    if isinstance(desired, dict):
        return isinstance(live, dict) and all(
            contains(live.get(k), value, k) for k, value in desired.items() if live.get(k) != value
        )
    if isinstance(desired, list | tuple):
        if not isinstance(live, list):
            return False
        if key == "ownerReferences":
            return all(any(contains(present, item) for present in live) for item in desired)
        return len(live) == len(desired) and all(map(contains, live, desired))
    return desired is None or is_unknown(desired)


def _is_frozen(desired: DesiredObject, live: Json) -> bool:
    if desired.ref.kind == SECRET and live.get("type", "Opaque") != desired.body.get("type", "Opaque"):
        return True
    return live.get("immutable") is True and not contains(live.get("data"), desired.body.get("data"))
