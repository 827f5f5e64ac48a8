"""The steps of the Azure domain, in their order."""

from clearance.azure.admission import rehearse
from clearance.azure.decide import AzurePlan, assemble, first_links, follow_identity
from clearance.azure.declared import declared_identities
from clearance.azure.given import plan_given
from clearance.azure.migration import Migration
from clearance.azure.model import AzureConfig
from clearance.azure.observe import observe, observe_credentials
from clearance.azure.verification import verify
from clearance.cluster.section import Section
from clearance.cluster.site import Site


def plan(config: AzureConfig, site: Site) -> AzurePlan:
    seen = observe(config, site)
    links = first_links(config, seen)
    migration = Migration(config, seen, site.owner, site.now)
    observe_credentials(config, site, seen, migration.candidates(links))

    links, migrated = migration.decide(links)
    declared = declared_identities(config, seen, links, site.owner, site.now)
    identities = {identity.ref: identity for identity in verify([*declared, *migrated], config, seen, site)}
    links = [rehearse(follow_identity(link, identities, seen), site) for link in links]
    return assemble(config, seen, site.owner, links, identities)


SECTION = Section(AzureConfig, plan, plan_given)
