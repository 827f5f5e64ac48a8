"""The sections of a stack's config, validated all at once."""

import difflib
import json
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from clearance.cluster.model import ClusterConfig
from clearance.core.config import ConfigModel, parse, suggest
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, error
from clearance.core.types import Json
from clearance.core.waivers import Waiver, parse_waivers
from clearance.planning.domain import Domain
from clearance.stack.file import StackFile

NAMESPACE = "clearance"
DOMAINS = ("spinnaker", "gcp", "azure", "certificates")
SECTIONS = ("cluster", "waive", *DOMAINS)


def load_domain(domain: str) -> Domain[Any]:
    """Imported on demand, so that a stack pays only for the domains that it uses."""
    section: Domain[Any] = import_module(f"clearance.{domain}.domain").DOMAIN
    return section


@dataclass(frozen=True)
class StackConfig:
    cluster: ClusterConfig
    waivers: tuple[Waiver, ...]
    domains: dict[str, ConfigModel]
    raw: Json
    """The sections as they were written, by their short names."""


def parse_stack(config: Json, file: StackFile | None = None) -> StackConfig:
    """`config` is by qualified key. Other namespaces than ours are left alone."""
    raw: Json = {}
    parsed: Json = {}
    problems: list[Finding] = []
    for key, value in config.items():
        try:
            if name := _section_name(key):
                raw[name] = _decoded(value, empty=[] if name == "waive" else {})
                parsed[name] = _parse_section(name, raw[name])
        except ClearanceError as failure:
            problems += [file.locate(finding, key) if file else finding for finding in failure.findings]
    if problems:
        raise ClearanceError(*problems)
    domains = {name: parsed[name] for name in DOMAINS if name in parsed}
    return StackConfig(parsed.get("cluster") or ClusterConfig(), parsed.get("waive", ()), domains, raw)


def _parse_section(name: str, value: Any) -> Any:
    if name == "waive":
        return parse_waivers(value)
    return parse(
        ClusterConfig if name == "cluster" else load_domain(name).model, value, f"{NAMESPACE}:{name}"
    )


def _section_name(key: str) -> str | None:
    """A misspelt section must not pass for an absent one, since that would delete what it declares."""
    namespace, _, name = key.partition(":")
    if namespace == NAMESPACE and name in SECTIONS:
        return name
    is_near_miss = name.lower() in SECTIONS and difflib.get_close_matches(
        namespace.lower(), [NAMESPACE], cutoff=0.8
    )
    if namespace == NAMESPACE or is_near_miss:
        remedy = suggest(key, [f"{NAMESPACE}:{section}" for section in SECTIONS])
        raise ClearanceError(error("config.unknown-key", key, "This section is not known.", remedy))
    return None


def _decoded(value: Any, empty: Any) -> Any:
    """The engine hands on every section as JSON text, and one without a value as empty text."""
    if value is None or value == "":
        return empty
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value
