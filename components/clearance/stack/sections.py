"""The sections that a stack may have, and the model of each."""

from importlib import import_module
from typing import Any

from pydantic import BaseModel

from clearance.cluster.model import ClusterConfig
from clearance.core.waivers import Waiver
from clearance.planning.domain import Domain

NAMESPACE = "clearance"
DOMAINS = ("spinnaker", "gcp", "azure", "certificates")
SECTIONS = ("cluster", "waive", *DOMAINS)


def load_domain(domain: str) -> Domain[Any]:
    """Imported on demand, so that a stack pays only for the domains that it uses."""
    section: Domain[Any] = import_module(f"clearance.{domain}.domain").DOMAIN
    return section


def model_of(section: str) -> type[BaseModel]:
    """`waive` is a list of its model."""
    if section in DOMAINS:
        return load_domain(section).model
    return Waiver if section == "waive" else ClusterConfig
