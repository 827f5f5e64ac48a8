"""Prints config.md from the models. `make docs` runs it."""

import inspect
import json
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from clearance.core.config import models_in
from clearance.stack.schema import section_models

_INTRODUCTION = """\
# Config reference

<!-- Generated from the models by `make docs`. -->

Every section is optional, and an absent one declares nothing. Unknown keys are errors. Relative paths start
at the project folder. Any text but a name may be a `secure:` value. Components take the same keys in
snake_case, and accept Outputs as values. `clearance:waive` is a list.

For completion in an editor, save the output of `clearance schema` beside the stack files, and start each with
`# yaml-language-server: $schema=clearance.schema.json`."""
_WORDS = {str: "text", bool: "boolean", int: "whole number", float: "number", Any: "any"}


def reference() -> str:
    blocks, described = [_INTRODUCTION], set()
    for name, section in section_models().items():
        pending = [section]
        while pending:
            if (model := pending.pop(0)) in described:
                continue
            described.add(model)
            heading = f"## `clearance:{name}`" if model is section else f"### {model.__name__}"
            rows = [_row(key, field) for key, field in model.model_fields.items()]
            table = "\n".join(["| Key | Type | Default | Meaning |", "|---|---|---|---|", *rows])
            blocks += [heading, inspect.cleandoc(model.__doc__ or ""), table]
            pending += [
                inner for field in model.model_fields.values() for inner in models_in(field.annotation)
            ]
    return "\n\n".join(blocks) + "\n"


def _row(key: str, field: FieldInfo) -> str:
    assert field.description, f"{key} has no docstring"
    default = f"`{json.dumps(field.default)}`" if isinstance(field.default, str | int | float) else ""
    cells = [
        f"`{field.alias or key}`",
        _type(field.annotation),
        "required" if field.is_required() else default,
        field.description,
    ]
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def _type(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type(arguments[0])
    if origin is Literal:
        return ", ".join(f"`{value}`" for value in arguments)
    if origin in (Union, UnionType):
        return " or ".join(
            dict.fromkeys(_type(argument) for argument in arguments if argument is not NoneType)
        )
    if origin in (list, tuple):
        return f"list of {_type(arguments[0])}"
    if origin:
        return "mapping" if arguments[-1] is Any else f"mapping to {_type(arguments[-1])}"
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return f"[{annotation.__name__}](#{annotation.__name__.lower()})"
    return _WORDS.get(annotation) or annotation.__name__


if __name__ == "__main__":
    print(reference(), end="")
