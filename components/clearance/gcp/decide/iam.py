"""Grants and service accounts as plain values, and as `gcloud` commands."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import ClassVar

from clearance.core.unknown import UNKNOWN, digest, is_unknown
from clearance.gcp.decide import federation
from clearance.gcp.model.config import Workload
from clearance.gcp.model.names import split_address
from clearance.gcp.model.pool import Pool
from clearance.kube.kinds import Ref

ACCOUNT = "account"
_GCLOUD_GROUPS = {
    ACCOUNT: "iam service-accounts",
    "project": "projects",
    "bucket": "storage buckets",
    "secret": "secrets",
    "topic": "pubsub topics",
    "subscription": "pubsub subscriptions",
}


@dataclass(frozen=True, order=True)
class Grant:
    """One member in one role on one resource. Equal grants are the same entry in Google's policy."""

    kind: str
    target: str
    role: str
    member: str
    holder: str = ""
    """`namespace/name` of the ServiceAccount that `member` stands for, if it stands for one."""

    @property
    def content(self) -> str:
        return f"{self.kind} {self.target} {self.role} {self.member}"

    @property
    def label(self) -> str:
        role = "role" if is_unknown(self.role) else self.role.rpartition("/")[2]
        return f"{self.holder}/{role}".removeprefix("/")

    @property
    def name(self) -> str | None:
        return _resource_name(self)

    @property
    def account(self) -> "Account":
        """The one that it is on or for, should the stack create it."""
        return Account(self.target if self.kind == ACCOUNT else self.member.removeprefix("serviceAccount:"))

    def command(self) -> str:
        group = _GCLOUD_GROUPS[self.kind]
        target = f"gs://{self.target}" if self.kind == "bucket" else self.target
        given = shlex.join([target, f"--member={self.member}", f"--role={self.role}"])
        # Without it, gcloud stops to ask wherever the policy has a condition. Pub/Sub has none.
        condition = "" if group.startswith("pubsub") else " --condition=None"
        return f"gcloud {group} add-iam-policy-binding {given}{condition}"


@dataclass(frozen=True, order=True)
class Account:
    """A Google service account to create."""

    address: str
    label: ClassVar[str] = "account"

    @property
    def content(self) -> str:
        return self.address

    @property
    def name(self) -> str | None:
        return _resource_name(self)

    @property
    def id_and_project(self) -> tuple[str, str]:
        return split_address(self.address) or (UNKNOWN, UNKNOWN)

    def command(self) -> str:
        account_id, project = self.id_and_project
        return f"gcloud {_GCLOUD_GROUPS[ACCOUNT]} create {shlex.join([account_id, f'--project={project}'])}"


def _resource_name(entry: Grant | Account) -> str | None:
    """Permanent. The content may be secret, so it is hashed. None while a part of it is unknown."""
    return None if is_unknown(entry.content) else f"{entry.label}/{digest(entry.content)[:16]}"


def commands(grants: Iterable[Grant]) -> list[str]:
    return [grant.command() for grant in sorted(grants, key=attrgetter("kind", "target", "role", "member"))]


def impersonation(pool: Pool, runs_as: Ref, address: str) -> Grant:
    member = federation.member(pool, runs_as, direct=False)
    return Grant(ACCOUNT, address.lower(), "roles/iam.workloadIdentityUser", member, runs_as.key)


def principal(pool: Pool, workload: Workload) -> str:
    """The member that Google's APIs see when the workload calls them."""
    if address := workload.address:
        return f"serviceAccount:{address.lower()}"
    return federation.member(pool, workload.runs_as, direct=True)


def role_grants(pool: Pool, workload: Workload) -> list[Grant]:
    return [
        Grant(
            kind,
            target,
            role.role,
            principal(pool, workload),
            "" if workload.address else workload.runs_as.key,
        )
        for role in workload.roles
        for kind, target in role.targets.items()
    ]
