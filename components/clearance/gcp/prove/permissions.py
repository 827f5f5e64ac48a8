"""Google tests permissions, not roles. These are permissions that tell a role from the weaker ones."""

_SAMPLES = {
    "aiplatform.user": "aiplatform.endpoints.predict aiplatform.customJobs.create",
    "artifactregistry.reader": "artifactregistry.repositories.downloadArtifacts",
    "artifactregistry.writer": "artifactregistry.repositories.uploadArtifacts",
    "bigquery.dataEditor": "bigquery.tables.updateData",
    "bigquery.dataViewer": "bigquery.tables.getData",
    "bigquery.jobUser": "bigquery.jobs.create",
    "bigquery.user": "bigquery.datasets.create bigquery.jobs.create",
    "browser": "resourcemanager.projects.get",
    "cloudkms.cryptoKeyEncrypterDecrypter": (
        "cloudkms.cryptoKeyVersions.useToDecrypt cloudkms.cryptoKeyVersions.useToEncrypt"
    ),
    "cloudsql.client": "cloudsql.instances.connect",
    "cloudsql.instanceUser": "cloudsql.instances.login",
    "cloudtasks.enqueuer": "cloudtasks.tasks.create",
    "cloudtrace.agent": "cloudtrace.traces.patch",
    "datastore.user": "datastore.entities.create",
    "datastore.viewer": "datastore.entities.get",
    "dns.admin": "dns.changes.create",
    "logging.logWriter": "logging.logEntries.create",
    "monitoring.metricWriter": "monitoring.timeSeries.create",
    "monitoring.viewer": "monitoring.timeSeries.list",
    "pubsub.admin": "pubsub.topics.setIamPolicy pubsub.subscriptions.setIamPolicy",
    "pubsub.editor": "pubsub.topics.update pubsub.subscriptions.update",
    "pubsub.publisher": "pubsub.topics.publish",
    "pubsub.subscriber": "pubsub.subscriptions.consume pubsub.topics.attachSubscription",
    "pubsub.viewer": "pubsub.topics.get pubsub.subscriptions.get",
    "run.invoker": "run.routes.invoke",
    "secretmanager.admin": "secretmanager.secrets.setIamPolicy secretmanager.versions.access",
    "secretmanager.secretAccessor": "secretmanager.versions.access",
    "secretmanager.secretVersionAdder": "secretmanager.versions.add",
    "secretmanager.viewer": "secretmanager.secrets.get",
    "spanner.databaseUser": "spanner.databases.write",
    "storage.admin": "storage.buckets.setIamPolicy storage.objects.get",
    "storage.legacyBucketReader": "storage.buckets.get storage.objects.list",
    "storage.legacyBucketWriter": "storage.objects.create storage.objects.delete storage.buckets.get",
    "storage.legacyObjectReader": "storage.objects.get",
    "storage.objectAdmin": "storage.objects.delete storage.objects.get storage.objects.list",
    "storage.objectCreator": "storage.objects.create",
    "storage.objectUser": "storage.objects.delete storage.objects.get storage.objects.list",
    "storage.objectViewer": "storage.objects.get storage.objects.list",
    "viewer": "resourcemanager.projects.get appengine.applications.get",
}
# Google refuses the whole test if one permission does not apply to the resource.
_PREFIXES = {
    "project": "",
    "bucket": "storage.",
    "secret": "secretmanager.",
    "topic": "pubsub.topics.",
    "subscription": "pubsub.subscriptions.",
}


def sample_permissions(role: str, kind: str) -> list[str]:
    """Some that the role gives on that kind of resource. Empty for a custom role, or one not listed here."""
    samples = _SAMPLES.get(role.removeprefix("roles/"), "").split()
    return [sample for sample in samples if sample.startswith(_PREFIXES[kind])]
