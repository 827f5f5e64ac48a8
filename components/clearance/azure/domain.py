"""The steps of the Azure domain, in their order."""

from clearance.azure.decide.assembly import AzurePlan, assemble, first_changes, follow_identity
from clearance.azure.decide.declared import declared_identities
from clearance.azure.decide.migration import Migration
from clearance.azure.files import check_files
from clearance.azure.model.config import AzureConfig
from clearance.azure.prove.admission import rehearse
from clearance.azure.prove.verification import verify
from clearance.azure.read.observe import observe, observe_credentials
from clearance.planning.domain import Domain
from clearance.planning.run import Run


def plan(config: AzureConfig, run: Run) -> AzurePlan:
    seen = observe(config, run)
    changes = first_changes(config, seen)
    migration = Migration(config, seen, run.owner, run.now)
    observe_credentials(config, run, seen, migration.candidates(changes))

    changes, migrated = migration.decide(changes)
    declared = declared_identities(config, seen, changes, run.owner, run.now)
    identities = {identity.ref: identity for identity in verify([*declared, *migrated], config, seen, run)}
    changes = [rehearse(follow_identity(change, identities, seen), run) for change in changes]
    return assemble(config, seen, run.owner, changes, identities)


DOMAIN = Domain(AzureConfig, plan, check_files)
