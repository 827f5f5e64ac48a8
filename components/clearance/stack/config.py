"""The sections of a stack's config, validated all at once."""

import json
from dataclasses import dataclass
from typing import Any

from clearance.cluster.model import ClusterConfig
from clearance.core.config import ConfigModel, parse, suggest
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, error
from clearance.core.types import Json
from clearance.core.waivers import Waiver, parse_waivers
from clearance.core.yamlfile import MAX_DEPTH, TOO_DEEP
from clearance.stack.file import StackFile
from clearance.stack.sections import DOMAINS, NAMESPACE, SECTIONS, model_of
from clearance.stack.slips import find_slips, resembles

__all__ = ["DOMAINS", "NAMESPACE", "SECTIONS", "StackConfig", "parse_stack"]


@dataclass(frozen=True)
class StackConfig:
    cluster: ClusterConfig
    waivers: tuple[Waiver, ...]
    domains: dict[str, ConfigModel]
    raw: Json
    """The sections as they were written, by their short names."""


def parse_stack(config: Json, file: StackFile | None = None) -> StackConfig:
    """`config` is by qualified key. Other namespaces than ours are left alone."""
    if file and (slips := find_slips(file)):
        raise ClearanceError(*slips)
    raw: Json = {}
    parsed: Json = {}
    problems: list[Finding] = []
    for key, value in config.items():
        try:
            if name := _section_name(key):
                raw[name] = _decoded(key, value, empty=[] if name == "waive" else {})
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
    return parse(model_of(name), value, f"{NAMESPACE}:{name}")


def _section_name(key: str) -> str | None:
    """A misspelt section must not pass for an absent one, since that would delete what it declares."""
    namespace, _, name = key.partition(":")
    if namespace == NAMESPACE and name in SECTIONS:
        return name
    if namespace == NAMESPACE or (name.lower() in SECTIONS and resembles(namespace, NAMESPACE)):
        remedy = suggest(key, [f"{NAMESPACE}:{section}" for section in SECTIONS])
        raise ClearanceError(error("config.unknown-key", key, "This section is not known.", remedy))
    return None


def _decoded(key: str, value: Any, empty: Any) -> Any:
    """The engine hands on every section as JSON text, and one without a value as empty text."""
    if value is None or value == "":
        return empty
    too_deep = ClearanceError(error("file.invalid", key, *TOO_DEEP))
    try:
        decoded = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value
    except RecursionError:
        raise too_deep from None
    if _is_deeper(decoded, MAX_DEPTH):
        raise too_deep
    return decoded


def _is_deeper(value: Any, limit: int) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return limit == 0 or any(_is_deeper(item, limit - 1) for item in items)
