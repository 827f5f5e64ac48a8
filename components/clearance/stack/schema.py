"""The JSON Schema of stack files, generated from the models."""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from pydantic_core import core_schema

from clearance.cluster.model import ClusterConfig
from clearance.core.types import Json
from clearance.core.waivers import Waiver
from clearance.planning.domain import load_domain
from clearance.stack.config import DOMAINS, NAMESPACE

_SECURE = {
    "description": "A value from `pulumi config set --secret --path`.",
    "type": "object",
    "properties": {"secure": {"type": "string"}},
    "required": ["secure"],
    "additionalProperties": False,
}


def section_models() -> dict[str, type[BaseModel]]:
    """`waive` is a list of its model."""
    return {"cluster": ClusterConfig, "waive": Waiver, **{name: load_domain(name).model for name in DOMAINS}}


def schema() -> Json:
    models = section_models()
    refs, shared = models_json_schema(
        [(model, "validation") for model in models.values()], schema_generator=_Generator
    )
    sections = {f"{NAMESPACE}:{name}": refs[model, "validation"] for name, model in models.items()}
    sections[f"{NAMESPACE}:waive"] = {"type": "array", "items": sections[f"{NAMESPACE}:waive"]}
    config = {
        "type": "object",
        "properties": sections,
        "propertyNames": {"anyOf": [{"enum": list(sections)}, {"not": {"pattern": f"^{NAMESPACE}:"}}]},
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A Pulumi stack file for Clearance",
        "type": "object",
        "properties": {"config": config},
        **shared,
    }


def schema_text() -> str:
    return json.dumps(schema(), indent=2) + "\n"


class _Generator(GenerateJsonSchema):
    def str_schema(self, schema: core_schema.StringSchema) -> Json:
        return {"anyOf": [super().str_schema(schema), dict(_SECURE)]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False
