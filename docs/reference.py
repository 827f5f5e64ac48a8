"""Prints config.md from the models. `make docs` runs it."""

import inspect
import json
from collections.abc import Callable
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
at the project folder. Any text but a name may be a `secure:` value. `clearance:waive` is a list.

The [components](components.md) take the same keys in snake_case. A value in a dictionary may be an Output,
but a value in a model may not, and a name, a number or a flag must be
[known in the preview](library.md#outputs-as-arguments).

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
            blocks += [
                heading,
                inspect.cleandoc(model.__doc__ or ""),
                table("Key Type Default Meaning", rows),
            ]
            pending += [
                inner for field in model.model_fields.values() for inner in models_in(field.annotation)
            ]
    return "\n\n".join(blocks) + "\n"


def table(columns: str, rows: list[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(columns.split()), "|---" * len(columns.split()) + "|", *map(line, rows)])


def default_of(field: FieldInfo, spell: Callable[[Any], str]) -> str:
    return f"`{spell(field.default)}`" if isinstance(field.default, str | int | float) else ""


def _row(key: str, field: FieldInfo) -> list[str]:
    assert field.description, f"{key} has no docstring"
    default = "required" if field.is_required() else default_of(field, json.dumps)
    return [f"`{field.alias or key}`", in_words(field.annotation, _link), default, field.description]


def _link(model: type[BaseModel]) -> str:
    return f"[{model.__name__}](#{model.__name__.lower()})"


def in_words(annotation: Any, link: Callable[[type[BaseModel]], str]) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return in_words(arguments[0], link)
    if origin is Literal:
        return ", ".join(f"`{value}`" for value in arguments)
    if origin in (Union, UnionType):
        return " or ".join(
            dict.fromkeys(in_words(argument, link) for argument in arguments if argument is not NoneType)
        )
    if origin in (list, tuple):
        return f"list of {in_words(arguments[0], link)}"
    if origin:
        return "mapping" if arguments[-1] is Any else f"mapping to {in_words(arguments[-1], link)}"
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return link(annotation)
    return _WORDS.get(annotation) or annotation.__name__


if __name__ == "__main__":
    print(reference(), end="")
