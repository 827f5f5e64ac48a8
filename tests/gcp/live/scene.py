"""What the tests against the loopback Google share."""

from tests.gcp.support import READER

ROLES = {
    "buckets/acme-photos": READER,
    "projects/acme-prod": {"role": "roles/bigquery.jobUser", "project": "acme-prod"},
    **{
        (name := f"projects/acme-prod/{kind}s/orders"): {"role": f"roles/{role}", kind: name}
        for kind, role in {
            "secret": "secretmanager.secretAccessor",
            "topic": "pubsub.publisher",
            "subscription": "pubsub.subscriber",
        }.items()
    },
}
"""One role on each kind of resource, by the resource's name in the loopback Google."""
