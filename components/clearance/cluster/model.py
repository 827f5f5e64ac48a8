"""The `clearance:cluster` section."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from clearance.core.config import ConfigModel


class ClusterConfig(ConfigModel):
    """The cluster that the stack reads and writes."""

    kubeconfig: str | None = Field(default=None, min_length=1, repr=False)
    """A path or the contents. Default: `KUBECONFIG`, then `~/.kube/config`, then the pod's own account."""
    context: str | None = Field(default=None, min_length=1)
    """The kubeconfig context. Default: the current one."""
    adopt: bool = False
    """Take over objects that someone else made."""
    retain: bool = False
    """Release objects in place of deleting them. Run one `up` with it before you remove anything."""
    on_error: Annotated[
        Literal["stop", "hold"], BeforeValidator(lambda v: v.lower() if isinstance(v, str) else v)
    ] = "stop"
    """`hold`: a declared credential with an error stays as it is in the cluster, and the others go on."""
    prune: bool = False
    """For one `up`: delete whatever has left the run, even without a reason or while it is in use."""
    report: bool = False
    """Tell tenants why their object is held, by Events and in its status. Only `up` writes these."""
    move_to: str | None = None
    """The UID of the `kube-system` namespace of another cluster, to which the stack may move."""


class Target(ConfigModel):
    """Another cluster than the stack's own."""

    kubeconfig: str | None = Field(default=None, min_length=1, repr=False)
    """A path or the contents. Default: the stack's own kubeconfig."""
    context: str | None = Field(default=None, min_length=1)
    """The context. Default: the current one of `kubeconfig` or, without that, the stack's own."""
    move_to: str | None = None
    """To leave an earlier cluster behind as it is: the UID of this one's `kube-system` namespace."""
